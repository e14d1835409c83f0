"""A Parquet file, or a folder of them read as one table."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pacblend._columns import AN_INDEX
from pacblend._errors import InputError
from pacblend._tables.arrays import is_text
from pacblend._tables.files import File, changed
from pacblend._tables.layout import check_distinct, check_width
from pacblend._tables.numbers import MARKS, Notation
from pacblend._tables.options import PARQUET_SUFFIXES, ReadOptions
from pacblend._tables.source import Chunk, Request, Source, sample_rows
from pacblend._text import listed

PART_ROWS = 500_000
_BATCH_ROWS = 32_768
_BATCH_CELLS = 4_000_000


class _Piece(Source):
    """A run of row groups in one file. It is small to pickle, however many files there are."""

    edited = False

    def __init__(
        self, table: "ParquetSource", file: File, groups: range, start: int, rows: int
    ) -> None:
        self.name, self.names, self.files = table.name, table.names, [file]
        self.start, self.rows, self._file, self._groups = start, rows, file, list(groups)
        self._notation, self._mixed, self._reopen = table.notation, table.mixed, table.reopen

    def whole(self) -> Source:
        return self._reopen()

    def place(self, row: int) -> str:
        return self.whole().place(row)

    def sample(self) -> dict[str, list[str]]:
        return self.whole().sample()

    def batches(self, names: Sequence[str], size: int) -> Iterator[dict[str, pa.Array]]:
        with _opened(self._file, len(names)) as parquet:
            for batch in parquet.iter_batches(size, self._groups, names, use_threads=False):
                self._file.check_unchanged()
                yield dict(zip(batch.schema.names, batch.columns, strict=True))

    def chunks(self, request: Request) -> Iterator[Chunk]:
        names = [*request.numeric, *request.labels]
        start = self.start
        for columns in self.batches(names, min(_BATCH_ROWS, max(256, _BATCH_CELLS // len(names)))):
            numeric = {name: self._cells(columns[name], name) for name in request.numeric}
            labels = {name: self._cells(columns[name], name) for name in request.labels}
            for name in self._mixed.intersection(labels):
                labels[name] = labels[name].cast(pa.string())
            rows = len(columns[names[0]])
            yield Chunk(start, rows, numeric, labels, self._notation)
            start += rows

    def _cells(self, array: pa.Array, name: str) -> pa.Array:
        """The column as numbers or as text."""
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if (
            pa.types.is_floating(array.type)
            or pa.types.is_integer(array.type)
            or is_text(array.type)
        ):
            return array
        try:
            return array.cast(pa.string())
        except pa.ArrowException:
            raise InputError(
                f"{self._file.name}, column {name!r}: it holds {array.type}, not numbers or text."
            ) from None


class ParquetSource(Source):
    edited = False

    def __init__(self, name: str, path: Path, options: ReadOptions) -> None:
        self.name, self._folder = name, path if path.is_dir() else None
        self.reopen: Callable[[], Source] = partial(ParquetSource, name, path, options)
        self._found = _files_in(self._folder) if self._folder else []
        if self._folder and not self._found:
            raise InputError(f"{name} is a folder with no Parquet files. Name the table's file.")
        self.files = [File.at(os.path.join(name, p), path / p) for p in self._found] or [
            File.at(name, path)
        ]
        schemas, sizes = zip(*map(_describe, self.files), strict=True)
        self._schema, self.names = schemas[0], schemas[0].names
        self.mixed = self._compare(schemas)
        self._starts = [0, *accumulate(map(sum, sizes))]
        self.rows = self._starts[-1]
        if not self.rows or not self.names:
            raise InputError(f"{name} has no rows.")
        self.notation = MARKS[options.decimal] if options.decimal else Notation.PLAIN
        self._pieces = [
            _Piece(self, file, groups, start + offset, rows)
            for file, start, counts in zip(self.files, self._starts, sizes, strict=False)
            for groups, offset, rows in _runs(counts)
        ]
        self.marked = _marked(self._schema)

    def _compare(self, schemas: Sequence[pa.Schema]) -> frozenset[str]:
        """Refuse files with other columns; return the columns that have several types."""
        mixed = set()
        kinds = dict(zip(self.names, self._schema.types, strict=True))
        for file, schema in zip(self.files[1:], schemas[1:], strict=True):
            if odd := sorted(kinds.keys() ^ set(schema.names)):
                raise InputError(
                    f"{file.name} and {self.files[0].name} have different columns: only one has "
                    f"{listed(odd)}. The files of a folder must be pieces of one table."
                )
            mixed |= {field.name for field in schema if field.type != kinds[field.name]}
        return frozenset(mixed)

    def sample(self) -> dict[str, list[str]]:
        sample: dict[str, list[str]] = {name: [] for name in self.names}
        names = [name for name in self.names if name not in self.marked]
        wanted = sample_rows(len(names))
        for piece in self._pieces if names else ():
            for name, column in next(piece.batches(names, wanted)).items():
                sample[name] += ["" if v is None else str(v).strip() for v in column.to_pylist()]
            if len(sample[names[0]]) >= wanted:
                break
        return sample

    def pieces(self) -> Sequence[Source]:
        return self._pieces

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for piece in self._pieces:
            yield from piece.chunks(request)

    def place(self, row: int) -> str:
        at = min(bisect_right(self._starts, row), len(self.files)) - 1
        return f"{self.files[at].name}, row {row - self._starts[at] + 1:,}"

    def check_unchanged(self) -> None:
        super().check_unchanged()
        if self._folder and _files_in(self._folder) != self._found:
            raise changed(self.name)


def _files_in(folder: Path) -> list[str]:
    """The data files, without the markers and checksums that Spark and Dask leave beside them."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        str(path)
        for path in paths
        if path.suffix.lower() in PARQUET_SUFFIXES
        and not any(p.startswith(("_", ".")) for p in path.parts)
    )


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


def _marked(schema: pa.Schema) -> dict[str, str]:
    """The columns that their type, or pandas' metadata, shows to be no model."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    marked = {name: AN_INDEX for name in index if isinstance(name, str)}  # a range is not stored
    for field in schema:
        if pa.types.is_temporal(field.type):
            marked[field.name] = "dates or times"
        elif pa.types.is_nested(field.type) or "binary" in str(field.type):
            marked[field.name] = "neither numbers nor text"
    return marked
