"""A Parquet file, or a folder of them read as one table."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pacblend._columns import Reason
from pacblend._errors import InputError
from pacblend._tables.files import File, changed
from pacblend._tables.folders import partition_of, parts_of
from pacblend._tables.layout import check_distinct, check_width
from pacblend._tables.options import ReadOptions
from pacblend._tables.source import Chunk, Request, TableSource, sample_rows
from pacblend._tables.spelling import as_key, has_lost_digits
from pacblend._tables.stored import (
    is_wrapped,
    marked_columns,
    numbered_index,
    shown_cells,
    stored_notation,
    unwrapped,
)
from pacblend._text import listed

PART_ROWS = 500_000
_BATCH_ROWS = 65_536
_BATCH_CELLS = 4_000_000

Implied = str | range | None


class _RowGroups(TableSource):
    """A run of row groups in one file. It is small to pickle, however many files there are."""

    edited = False

    def __init__(self, table: "ParquetSource", part: int, groups: range, start: int, rows: int):
        self._file, self._implied = table.files[part], table.implied[part]
        self.name, self.names, self.files = table.name, table.names, [self._file]
        self.start, self.rows, self._groups = start, rows, list(groups)
        self._notation, self._mixed, self._reopen = table.notation, table.mixed, table.reopen
        self._first = start - table.starts[part]

    def whole(self) -> TableSource:
        return self._reopen()

    def place(self, row: int) -> str:
        return self.whole().place(row)

    def sample(self) -> dict[str, list[str]]:
        return self.whole().sample()

    def batches(self, names: Sequence[str], size: int) -> Iterator[dict[str, pa.Array]]:
        stored = [name for name in names if name not in self._implied]
        with _opened(self._file, len(names)) as parquet:
            schema, first = parquet.schema_arrow, self._first
            wanted = stored or schema.names[:1]  # some column must count the rows
            wrapped = [field for name in stored if is_wrapped(field := schema.field(name))]
            for batch in parquet.iter_batches(size, self._groups, wanted, use_threads=False):
                self._file.check_unchanged()
                cells = dict(zip(batch.schema.names, batch.columns, strict=True))
                cells |= {field.name: unwrapped(cells[field.name], field) for field in wrapped}
                for name in self._implied.keys() & names:
                    cells[name] = _implied_cells(self._implied[name], first, batch.num_rows)
                first += batch.num_rows
                yield cells

    def chunks(self, request: Request) -> Iterator[Chunk]:
        names, start = request.names, self.start
        for cells in self.batches(names, min(_BATCH_ROWS, max(256, _BATCH_CELLS // len(names)))):
            for name in self._mixed.keys() & {*request.labels, *request.kept} - {*request.numeric}:
                cells[name] = self._as_key(cells[name], name)
            rows = len(cells[names[0]])
            yield Chunk(start, rows, cells, self._notation)
            start += rows

    def _as_key(self, cells: pa.Array, name: str) -> pa.Array:
        """One spelling for a column that the parts store in several types, if there is one."""
        kinds = self._mixed[name]
        zoned = {kind.tz is not None for kind in kinds if pa.types.is_timestamp(kind)}
        if len(zoned) > 1 or has_lost_digits(cells) or pa.types.is_nested(cells.type):
            raise InputError(
                f"{self._file.name}, column {name!r}: the parts store it as "
                f"{listed(sorted(map(str, kinds)))}, whose values cannot be matched exactly. Save "
                "it as one type."
            )
        return as_key(cells)


def _implied_cells(values: Implied, first: int, rows: int) -> pa.Array:
    if isinstance(values, range):
        run = values[first : first + rows]
        return pa.array(np.arange(run.start, run.stop, run.step))
    return pa.repeat(pa.scalar(values, pa.large_string()), rows)


class ParquetSource(TableSource):
    edited = False

    def __init__(self, name: str, path: Path, options: ReadOptions) -> None:
        self.name, self._folder = name, path if path.is_dir() else None
        self.reopen: Callable[[], TableSource] = partial(ParquetSource, name, path, options)
        self._found = parts_of(path, name) if self._folder else []
        if self._folder and not self._found:
            raise InputError(
                f"{name} is a folder with no Parquet files. Name the table's file, or each "
                f"model's, as in {os.path.join(name, '*.npy')}."
            )
        self.files = [File.at(os.path.join(name, p), path / p) for p in self._found] or [
            File.at(name, path)
        ]
        schemas, sizes = zip(*map(_describe, self.files), strict=True)
        self.implied = list(map(_implied, self._found or [""], schemas, map(sum, sizes)))
        self.names = [*schemas[0].names, *self.implied[0]]
        self.mixed = self._compare(schemas)
        self.starts = [0, *accumulate(map(sum, sizes))]
        self.rows = self.starts[-1]
        if not self.rows or not schemas[0].names:
            raise InputError(f"{name} has no rows.")
        self.notation = stored_notation(options)
        self._pieces = [
            _RowGroups(self, part, groups, self.starts[part] + offset, rows)
            for part, counts in enumerate(sizes)
            for groups, offset, rows in _runs(counts)
        ]
        self.marked = {
            name: Reason.INDEX if isinstance(values, range) else Reason.PARTITION
            for name, values in self.implied[0].items()
        }
        for schema in reversed(schemas) if self.mixed else schemas[:1]:
            self.marked |= marked_columns(schema)

    def _compare(self, schemas: Sequence[pa.Schema]) -> dict[str, set[pa.DataType]]:
        """Refuse files with other columns; return the types of the columns that have several."""
        kinds: dict[str, set[pa.DataType]] = {name: set() for name in self.names}
        for file, schema, implied in zip(self.files, schemas, self.implied, strict=True):
            types = dict(zip(schema.names, schema.types, strict=True))
            types |= {name: _implied_cells(values, 0, 0).type for name, values in implied.items()}
            if odd := sorted(kinds.keys() ^ types.keys()):
                raise InputError(
                    f"{file.name} and {self.files[0].name} have different columns: only one has "
                    f"{listed(odd)}. The files of a folder must be pieces of one table."
                )
            for name, kind in types.items():
                kinds[name].add(kind)
        return {name: found for name, found in kinds.items() if len(found) > 1}

    def sample(self) -> dict[str, list[str]]:
        sample: dict[str, list[str]] = {name: [] for name in self.names}
        names = [name for name in self.names if name not in self.marked]
        wanted = sample_rows(len(names))
        for piece in self._pieces if names else ():
            for name, column in next(piece.batches(names, wanted)).items():
                sample[name] += shown_cells(column)
            if len(sample[names[0]]) >= wanted:
                break
        return sample

    def pieces(self) -> Sequence[TableSource]:
        return self._pieces

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for piece in self._pieces:
            yield from piece.chunks(request)

    def place(self, row: int) -> str:
        at = min(bisect_right(self.starts, row), len(self.files)) - 1
        return f"{self.files[at].name}, row {row - self.starts[at] + 1:,}"

    def check_unchanged(self) -> None:
        super().check_unchanged()
        if self._folder and parts_of(self._folder, self.name) != self._found:
            raise changed(self.name)


def _implied(part: str, schema: pa.Schema, rows: int) -> dict[str, Implied]:
    """The columns that a file does not store: its folders' names, and an index that counts."""
    implied: dict[str, Implied] = dict(partition_of(part))
    implied |= {name: run for name, run in numbered_index(schema).items() if len(run) == rows}
    return {name: values for name, values in implied.items() if name not in schema.names}


@contextmanager
def _opened(file: File, columns: int = 1) -> Iterator[pq.ParquetFile]:
    """Without a buffer size, or with pre-buffering, pyarrow holds a whole row group in memory."""
    buffer = max(2**10, min(2**16, 2**24 // columns))
    try:
        file.check_unchanged()
        with pq.ParquetFile(file.path, pre_buffer=False, buffer_size=buffer) as parquet:
            yield parquet
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        file.check_unchanged()
        raise InputError(f"Cannot read {file.name} as Parquet: {error}") from error


def _describe(file: File) -> tuple[pa.Schema, list[int]]:
    """The schema, and the rows in each row group."""
    with _opened(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        check_width(len(schema), file.name)
        check_distinct(schema.names, file.name)
        return schema, [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


def _runs(sizes: Sequence[int]) -> Iterator[tuple[range, int, int]]:
    """Runs of row groups, each with its first row and its number of rows."""
    first = offset = rows = 0
    for end, size in enumerate(sizes, 1):
        rows += size
        if rows >= PART_ROWS or (rows and end == len(sizes)):
            yield range(first, end), offset, rows
            first, offset, rows = end, offset + rows, 0
