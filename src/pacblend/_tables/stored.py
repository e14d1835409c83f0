"""Formats that store each column with a type: what a type says, and a table held by Arrow."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._columns import Reason
from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.layout import check_distinct, check_width
from pacblend._tables.numbers import MARKS, Notation
from pacblend._tables.options import ReadOptions
from pacblend._tables.source import Chunk, Request, TableSource, sample_rows
from pacblend._tables.spelling import is_bytes, to_numpy

_PERIOD = b"pandas.period"


def marked_columns(schema: pa.Schema) -> dict[str, Reason]:
    """The columns that their type, or pandas' metadata, shows to be no model."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    marked = {name: Reason.INDEX for name in index if isinstance(name, str)}
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_temporal(kind) or _frequency(field):
            marked[field.name] = Reason.DATES
        elif kind == pa.uuid():
            marked[field.name] = Reason.ID
        elif is_bytes(kind):
            marked[field.name] = Reason.BYTES
        elif pa.types.is_nested(getattr(kind, "storage_type", kind)) and not _is_floats(kind):
            marked[field.name] = Reason.NESTED
    return marked


def numbered_index(schema: pa.Schema) -> dict[str, range]:
    """A named index that counts in steps, of which pandas stores only the ends."""
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }


def is_wrapped(field: pa.Field) -> bool:
    kind = field.type
    coded = pa.types.is_dictionary(kind) or pa.types.is_string_view(kind)
    return bool(coded or _is_floats(kind) or _frequency(field))


def unwrapped(cells: pa.Array, field: pa.Field) -> pa.Array:
    """The values themselves, out of a dictionary, a view, a list of one or a pandas period."""
    if frequency := _frequency(field):
        return _periods(getattr(cells, "storage", cells), frequency)
    if pa.types.is_dictionary(cells.type):
        values = cells.dictionary
        cells = unwrapped(values, pa.field("", values.type)).take(cells.indices)
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    if _is_floats(cells.type) and not cells.null_count:
        return cells.flatten() if (to_numpy(pc.list_value_length(cells)) == 1).all() else cells
    return cells


def shown_cells(cells: pa.Array) -> list[str]:
    return ["" if value is None else str(value).strip() for value in cells.to_pylist()]


def stored_notation(options: ReadOptions) -> Notation:
    """How numbers are written in the columns that hold text."""
    return MARKS[options.decimal] if options.decimal else Notation.PLAIN


def _is_floats(kind: pa.DataType) -> bool:
    """Whether this is a list of floats, as a model that predicts a column of one gives."""
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, lists) and pa.types.is_floating(kind.value_type)


def _frequency(field: pa.Field) -> str | None:
    """That of a pandas period. Until pandas has registered the type, it is only in metadata."""
    if getattr(field.type, "extension_name", "") == _PERIOD.decode():
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == _PERIOD:
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def _periods(ordinals: pa.Array, frequency: str) -> pa.Array:
    """Periods count from 1970, as NumPy's dates do. Those with no plain name stay numbers."""
    numbers, gaps = to_numpy(ordinals.fill_null(0)), to_numpy(ordinals.is_null())
    unit = frequency.partition("-")[0]
    if unit == "Q":
        names = np.array([f"{1970 + n // 4}Q{n % 4 + 1}" for n in numbers.tolist()], str)
    elif unit in ("Y", "M", "D"):
        names = numbers.astype(f"datetime64[{unit}]").astype(str)
    elif unit in ("h", "min", "s"):
        return pa.array(numbers.astype(f"datetime64[{unit[0]}]").astype("datetime64[s]"), mask=gaps)
    else:
        return ordinals
    return pa.array(names, pa.large_string(), mask=gaps)


class HeldSource(TableSource):
    """A typed table that is all in memory."""

    edited, streams = False, False

    def __init__(self, file: File, table: pa.Table, options: ReadOptions) -> None:
        check_width(table.num_columns, file.name)
        check_distinct(table.column_names, file.name)
        if not table.num_rows or not table.num_columns:
            raise InputError(f"{file.name} has no rows.")
        self.name, self.files, self.rows = file.name, [file], table.num_rows
        self._notation, self.marked = stored_notation(options), marked_columns(table.schema)
        for name, numbers in numbered_index(table.schema).items():
            if len(numbers) == self.rows:
                table, self.marked[name] = (
                    table.append_column(name, pa.array(numbers)),
                    Reason.INDEX,
                )
        self._table, self.names = table, table.column_names

    def _cells(self, name: str, rows: slice) -> pa.Array:
        column = self._table[name][rows]
        cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return unwrapped(cells, self._table.field(name))

    def sample(self) -> dict[str, list[str]]:
        rows = slice(sample_rows(len(self.names)))
        return {
            name: [] if name in self.marked else shown_cells(self._cells(name, rows))
            for name in self.names
        }

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for rows in request.runs(self._table.num_rows):
            cells = {name: self._cells(name, rows) for name in request.names}
            yield Chunk(rows.start, rows.stop - rows.start, cells, self._notation)

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1:,}"
