"""A table of any format: its columns by name, and its rows in checked batches."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pacblend._columns import AN_ID, non_model_reason
from pacblend._errors import InputError, RowError
from pacblend._tables.cells import convert
from pacblend._tables.choosing import Choice, reason_from_cells
from pacblend._tables.names import folded, not_found, qualified_names
from pacblend._tables.refusing import refusal, unfinite_refusal
from pacblend._tables.source import Request, Source
from pacblend._tables.totals import RunningTotals
from pacblend._text import listed
from pacblend._types import Array


@dataclass(frozen=True)
class TableBatch:
    """Consecutive rows, from row ``start`` of the table. Arrays may be read-only."""

    start: int
    columns: dict[str, Array]


class Table:
    """One source of rows, with the checks and messages that all formats share."""

    def __init__(self, source: Source, id: str | None = None) -> None:
        self._source, self.name, self.names = source, source.name, source.names
        self.start = source.start
        self._id = None if id is None else self._own_name(id)

    @cached_property
    def id_column(self) -> str | None:
        """The column given as the id, or else the first whose name says that it is one."""
        return self._id or next((n for n in self.names if non_model_reason(n) == AN_ID), None)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def rows(self) -> int | None:
        """The number of rows, or None for text that has not been read through."""
        return self._source.rows

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self._source.files)

    def place(self, row: int) -> str:
        """Where the user's editor shows this row of data, counted from 0."""
        return self._source.place(row)

    def digest(self) -> str:
        """The file's SHA-256; for several files, that of their digests, one to a line."""
        digests = [file.digest() for file in self._source.files]
        self.check_unchanged()
        if len(digests) == 1:
            return digests[0]
        return hashlib.sha256("".join(f"{d}\n" for d in digests).encode()).hexdigest()

    def check_unchanged(self) -> None:
        self._source.check_unchanged()

    def resolve(self, name: str) -> str:
        """The name to ask for, given one that may differ in case, spaces or underscores.

        Besides ``names``, a column answers to every name that a join could give it, such as the
        stem of a file with one model.
        """
        if name in self._known or (name in self._aliases and folded(name) not in self._by_key):
            return name
        if folded(name) not in self._by_key:
            for alias in self._aliases:
                if folded(alias) == folded(name):
                    return alias
        return self._own_name(name)

    def _own_name(self, name: str) -> str:
        matches = [name] if name in self._known else self._by_key.get(folded(name))
        if not matches:
            raise not_found(self.name, "column", name, self.names)
        if len(matches) > 1:
            raise InputError(f"{self.name}: {name!r} could be {listed(matches)}. Spell it exactly.")
        return matches[0]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[folded(name)].append(name)
        return names

    @cached_property
    def _aliases(self) -> Mapping[str, str]:
        values = [name for name in self.names if name != self._id]
        return self._source.aliases or qualified_names(self._source.path, values)

    def _column(self, name: str) -> str:
        """The source's own name for the column."""
        name = self.resolve(name)
        return name if name in self._known else self._aliases[name]

    def choose(
        self,
        reserved: Sequence[str],
        models: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        text_ok: bool = False,
    ) -> Choice:
        """The models among the columns that are not ``reserved``, such as the target."""
        taken = set(map(self._column, reserved))
        left_out = {self._column(name): "named in --ignore" for name in ignore}
        free = [name for name in self.names if name not in taken]
        if models:
            used = [
                name for name in dict.fromkeys(map(self._column, models)) if name not in left_out
            ]
            if clash := taken.intersection(used):
                raise InputError(
                    f"{listed(sorted(clash))} has another role, so it cannot be in --models."
                )
            left_out = dict.fromkeys(set(free) - set(used), "not named in --models") | left_out
        else:
            left_out = dict(self._reasons(free, taken, text_ok)) | left_out
            used = [name for name in free if name not in left_out]
        left_out = {name: left_out[name] for name in free if name in left_out}
        if not used:
            why = "; ".join(f"{name!r} ({reason})" for name, reason in list(left_out.items())[:6])
            hint = f" Left out: {why}. --models names the columns to use." if why else ""
            raise InputError(f"{self.name} has no columns to use besides {listed(reserved)}.{hint}")
        return Choice(used, left_out)

    def _reasons(
        self, names: Iterable[str], taken: set[str], text_ok: bool
    ) -> Iterator[tuple[str, str]]:
        sample = self._source.sample()
        targets = [sample[name] for name in taken]
        originals = self._source.originals
        roles = {folded(originals.get(name, name)) for name in taken}
        for name in names:
            original = originals.get(name, name)
            reason = non_model_reason(original) or self._source.marked.get(name)
            if name == self.id_column:
                reason = reason or AN_ID
            if name.endswith((f".{original}", f":{original}")) and folded(original) in roles:
                reason = f"another file's copy of {original!r}"
            if reason := reason or reason_from_cells(original, sample[name], targets, text_ok):
                yield name, reason

    def batches(
        self, numeric: Sequence[str], labels: Sequence[str] = (), missing_ok: Sequence[str] = ()
    ) -> Iterator[TableBatch]:
        """One pass in bounded memory. Missing cells are refused outside ``missing_ok``.

        Floats stored in Parquet are not inspected, so NaN and infinity reach the caller. A
        ``RowError`` for one, raised under ``located``, gets the message that ``read`` gives.
        """
        return self._batches(numeric, labels, missing_ok, thorough=False)

    def read(
        self, numeric: Sequence[str], labels: Sequence[str] = (), missing_ok: Sequence[str] = ()
    ) -> dict[str, Array]:
        """The whole of these columns, with every cell checked."""
        pieces = defaultdict(list)
        for batch in self._batches(numeric, labels, missing_ok, thorough=True):
            for name, values in batch.columns.items():
                pieces[name].append(values)
        return {
            name: np.concatenate(pieces.pop(name)) for name in dict.fromkeys([*numeric, *labels])
        }

    def parts(self) -> list["Part"]:
        """Picklable runs of rows for threads or workers. Only Parquet splits."""
        self.check_unchanged()
        return [Table(piece, self._id) for piece in self._source.pieces()] or [self]

    def _batches(
        self,
        numeric: Sequence[str],
        labels: Sequence[str],
        missing_ok: Sequence[str],
        thorough: bool,
    ) -> Iterator[TableBatch]:
        source = self._source
        own = {name: self._column(name) for name in (*numeric, *labels, *missing_ok)}
        if both := {own[name] for name in numeric}.intersection(own[name] for name in labels):
            raise InputError(f"{self.name}: {listed(sorted(both))} cannot have two roles at once.")
        request = Request(
            list(dict.fromkeys(own[name] for name in numeric)),
            list(dict.fromkeys(own[name] for name in labels)),
            frozenset(own[name] for name in missing_ok),
        )
        totals = RunningTotals(request.numeric if source.edited else ())
        with self.located():
            for chunk in source.chunks(request):
                columns, faults = convert(chunk, request, source.edited, thorough)
                if faults:
                    raise refusal(source.whole(), request)
                if source.edited:
                    source.check_unchanged()
                totals.add(columns)
                yield TableBatch(chunk.start, {n: columns[own[n]] for n in (*numeric, *labels)})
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
        source, name = self._source.whole(), error.column or ""
        column = name if name in self._known else self._aliases.get(name)
        if column is None:
            return InputError(error.at(source.place(error.row)))
        if not source.edited and (refused := unfinite_refusal(source, error.row, column)):
            return refused
        return InputError(error.at(source.place_of_cell(error.row, column)))


#: The rows of a larger table from its row ``start`` on. Messages speak of the larger table.
Part: TypeAlias = Table
