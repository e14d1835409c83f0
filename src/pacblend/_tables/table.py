"""A table of any format: its columns by name, and its rows in checked batches."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from pacblend._columns import Reason, non_model_reason
from pacblend._errors import InputError, RowError
from pacblend._tables.cells import convert
from pacblend._tables.choosing import bookkeeping_reason
from pacblend._tables.file_names import role_and_name
from pacblend._tables.model_file import aliases_of
from pacblend._tables.names import Names
from pacblend._tables.refusing import refusal, unfinite_refusal
from pacblend._tables.source import Request, TableSource
from pacblend._tables.totals import RunningTotals
from pacblend._text import listed
from pacblend._types import Array


@dataclass(frozen=True)
class TableBatch:
    """Consecutive rows, from row ``start`` of the table. Arrays may be read-only."""

    start: int
    columns: dict[str, Array]
    kept: dict[str, pa.Array] = field(default_factory=dict)  # as the file has them

    @property
    def rows(self) -> int:
        return len(next(iter((self.columns or self.kept).values())))


class Table:
    """One source of rows, with the checks and messages that all formats share."""

    def __init__(
        self, source: TableSource, id: str | None = None, classes: Sequence[str] = ()
    ) -> None:
        self.source, self.name, self.names = source, source.name, source.names
        self.start, self.streams, self.remarks = source.start, source.streams, list(source.remarks)
        self._id, self._classes = None if id is None else Names(source).spelled(id), classes
        self.keys = list(source.keys) if self._id is None else [self._id]  # given, or joined on
        self._names = Names(source, partial(aliases_of, source, self.keys, classes))
        in_header = {name.rpartition(":")[2] for name in self.names if ":" in name}
        self._declared = frozenset(in_header.union(classes))

    def declare(self, labels: Iterable[object]) -> None:
        """Take these for real labels from now on, even if they are spelled NA or Total."""
        self._declared = self._declared.union(map(str, labels))

    @cached_property
    def id_column(self) -> str | None:
        """The column given as the id, or else the first whose name says that it is one."""
        named = (name for name in self.names if non_model_reason(name) == Reason.ID)
        return self._id or next((n for n in named if bookkeeping_reason(self.source, n)), None)

    @property
    def sample(self) -> dict[str, list[str]]:
        """The first cells of each column, as text. Columns of dates or lists may have none."""
        return self.source.first_cells

    @property
    def rows(self) -> int | None:
        """The number of rows, or None for text that has not been read through."""
        return self.source.rows

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self.source.files)

    def place(self, row: int) -> str:
        """Where the user's editor shows this row of data, counted from 0."""
        return self.source.place(row)

    def digest(self) -> str:
        """The file's SHA-256; for several files, that of their digests, one to a line."""
        digests = [file.digest() for file in self.source.files]
        self.check_unchanged()
        if len(digests) == 1:
            return digests[0]
        return hashlib.sha256("".join(f"{d}\n" for d in digests).encode()).hexdigest()

    def check_unchanged(self) -> None:
        self.source.check_unchanged()

    @property
    def aliases(self) -> Mapping[str, str]:
        """Further names for the columns, each with the one of ``names`` that it means."""
        return self._names.aliases

    @property
    def origins(self) -> list[str]:
        """The names that a join shortens: those of its files, and of the columns in them."""
        files = (role_and_name(file.name) for file in self.source.files)
        return list(dict.fromkeys([*files, *self.source.originals.values()]))

    def count_rows(self) -> int:
        if self.rows is not None:
            return self.rows
        return sum(batch.rows for batch in self.batches([], kept=self.names[:1]))

    def resolve(self, name: str) -> str:
        """The name to ask for, given one that may differ in case, spaces or underscores.

        Besides ``names``, a column answers to every name that a join could give it, such as the
        stem of a file with one model.
        """
        return self._names.resolve(name)

    def find(self, name: str) -> str | None:
        """The same, or None if there is no such column."""
        return self._names.find(name)

    def column(self, name: str) -> str:
        """The one of ``names`` that this name means."""
        return self._names.column(name)

    def batches(
        self,
        numeric: Sequence[str],
        labels: Sequence[str] = (),
        missing_ok: Sequence[str] = (),
        kept: Sequence[str] = (),
    ) -> Iterator[TableBatch]:
        """One pass in bounded memory. Missing cells are refused outside ``missing_ok``.

        Stored floats are not inspected, so NaN and infinity reach the caller. A ``RowError`` for
        one, raised under ``located``, gets the message that ``read`` gives.
        """
        return self._batches(numeric, labels, missing_ok, kept, at_once=False)

    def read(
        self, numeric: Sequence[str], labels: Sequence[str] = (), missing_ok: Sequence[str] = ()
    ) -> dict[str, Array]:
        """The whole of these columns, with every cell checked. They may be read-only."""
        pieces = defaultdict(list)
        for batch in self._batches(numeric, labels, missing_ok, (), at_once=True):
            for name, values in batch.columns.items():
                pieces[name].append(values)
        whole = ((name, pieces.pop(name)) for name in dict.fromkeys([*numeric, *labels]))
        return {name: runs[0] if len(runs) == 1 else np.concatenate(runs) for name, runs in whole}

    def cells(self, names: Iterable[str]) -> dict[str, pa.Array]:
        """The whole of these columns, unchecked and just as the file has them."""
        batches = [batch.kept for batch in self._batches((), (), (), list(names), at_once=True)]
        return {name: pa.concat_arrays([kept[name] for kept in batches]) for name in batches[0]}

    def parts(self) -> list["Table"]:
        """Picklable runs of rows, whose messages speak of the whole. Only Parquet splits."""
        self.check_unchanged()
        return [Table(piece, self._id, self._classes) for piece in self.source.pieces()] or [self]

    def _batches(
        self,
        numeric: Sequence[str],
        labels: Sequence[str],
        missing_ok: Sequence[str],
        kept: Sequence[str],
        at_once: bool,
    ) -> Iterator[TableBatch]:
        source = self.source
        column_of = {name: self.column(name) for name in (*numeric, *labels, *missing_ok, *kept)}
        if both := {column_of[name] for name in numeric} & {column_of[name] for name in labels}:
            raise InputError(f"{self.name}: {listed(sorted(both))} cannot have two roles at once.")
        request = Request(
            list(dict.fromkeys(column_of[name] for name in numeric)),
            list(dict.fromkeys(column_of[name] for name in labels)),
            frozenset(column_of[name] for name in missing_ok),
            list(dict.fromkeys(column_of[name] for name in kept)),
            self._declared,
            at_once,
        )
        totals = RunningTotals(request.numeric if source.edited else ())
        with self.located():
            for chunk in source.chunks(request):
                columns, faults = convert(chunk, request, source.edited, thorough=at_once)
                if faults:
                    raise refusal(source.whole(), request)
                if source.edited:
                    source.check_unchanged()
                totals.add(columns)
                yield TableBatch(
                    chunk.start,
                    {name: columns[column_of[name]] for name in (*numeric, *labels)},
                    {name: chunk.cells[column_of[name]] for name in kept},
                )
            totals.check()

    @contextmanager
    def located(self) -> Iterator[None]:
        """Give a ``RowError`` the file's own place, and refuse a file that changes meanwhile."""
        self.check_unchanged()
        try:
            yield
        except InputError as error:
            self.check_unchanged()
            if isinstance(error, RowError):
                raise self._placed(error) from None
            raise
        self.check_unchanged()

    def _placed(self, error: RowError) -> InputError:
        source, name = self.source.whole(), error.column or ""
        column = name if name in self._names.known else self.aliases.get(name)
        if column is None:
            return InputError(error.at(source.place(error.row)))
        if not source.edited and (refused := unfinite_refusal(source, error.row, column)):
            return refused
        return InputError(error.at(source.place_of_cell(error.row, column)))
