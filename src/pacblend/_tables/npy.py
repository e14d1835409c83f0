"""An array that np.save wrote, mapped into memory. Nothing is ever unpickled."""

from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.layout import check_width, unnamed_columns
from pacblend._tables.options import ReadOptions
from pacblend._tables.source import Chunk, Request, TableSource, sample_rows
from pacblend._tables.stored import marked_columns, shown_cells, stored_notation
from pacblend._types import Array

_MAPPED_BYTES = 2**20  # a map keeps its file open, so the many small files of a join are read


class NpySource(TableSource):
    edited, streams = False, False

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.name, self.files, self._notation = file.name, [file], stored_notation(options)
        array = _load(file)
        self.rows, self._columns = len(array), _columns(array, file.name)
        self.names = list(self._columns)
        if array.dtype.names is None:
            self.nameless = f"{file.name} is an array of shape {array.shape}, with no column names."
        first = pa.table({name: self._cells(name, slice(1)) for name in self.names})
        self.marked = marked_columns(first.schema)

    def _cells(self, name: str, rows: slice) -> pa.Array:
        values = self._columns[name][rows]
        if values.dtype.kind == "f":
            return pa.array(np.ascontiguousarray(values, "f4" if values.itemsize <= 4 else "f8"))
        try:
            cells = pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
            return cells.cast(pa.large_string()) if values.dtype.kind in "SU" else cells
        except pa.ArrowException:
            raise InputError(f"{self.name} holds {values.dtype}, not numbers or text.") from None

    def sample(self) -> dict[str, list[str]]:
        rows = slice(sample_rows(len(self.names)))
        return {name: shown_cells(self._cells(name, rows)) for name in self.names}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        assert self.rows is not None
        for rows in request.runs(self.rows):
            cells = {name: self._cells(name, rows) for name in request.names}
            yield Chunk(rows.start, rows.stop - rows.start, cells, self._notation)

    def place(self, row: int) -> str:
        return f"{self.name}, row {row:,} (counting from 0)"


def _load(file: File) -> Array:
    try:
        array = np.asarray(np.lib.format.open_memmap(file.path, "r"))
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        if "Python objects" in str(error):
            raise InputError(
                f"{file.name} holds pickled Python objects, which could run code and are never "
                "loaded. Save it again after .astype(float), or .astype(str) for labels."
            ) from error
        raise InputError(
            f"Cannot read {file.name} as a NumPy array: it is damaged, cut short or something "
            f"else ({error})."
        ) from error
    if not array.ndim or not array.size:
        raise InputError(f"{file.name} has no rows: its shape is {array.shape}.")
    return array if file.size > _MAPPED_BYTES else array.copy()


def _columns(array: Array, name: str) -> dict[str, Array]:
    """Rows × models, rows × classes, rows × models × classes, or records with named fields."""
    fields = array.dtype.names
    if array.ndim > (1 if fields else 3) or any(array[field].ndim > 1 for field in fields or ()):
        raise InputError(f"{name} has the shape {array.shape}, which is not that of a table.")
    if fields:
        return {field: array[field] for field in fields}
    check_width(array[0].size, f"{name}, of shape {array.shape}")
    if array.ndim == 3 and array.shape[2] > 1:
        return {f"x{j}:{k}": array[:, j, k] for j, k in np.ndindex(array.shape[1:])}
    columns = array.reshape(len(array), -1).T
    return dict(zip(unnamed_columns(name, len(columns)), columns, strict=True))
