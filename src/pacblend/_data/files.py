"""A table in files as an input: read into memory, streamed, or left to a cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa

from pacblend._columns import Reason
from pacblend._data import context as contexts
from pacblend._data.checks import outside_unit
from pacblend._data.context import Variable
from pacblend._data.guessing import Glimpse, is_number
from pacblend._data.header import Header
from pacblend._data.inputs import Input, InputRows, Intent, Shape, T
from pacblend._data.per_row import FOLDS, GROUPS, WEIGHTS
from pacblend._data.repeats import ROW_NUMBERS
from pacblend._data.roles import Roles, find_roles, spelled_roles
from pacblend._data.schema import (
    Schema,
    classification_schema,
    label_key,
    labels_like,
    split_class_columns,
)
from pacblend._data.sources import GRAM_MODELS, ArraySource, Batch, Columns, Source
from pacblend._errors import InputError
from pacblend._machine import fits_in_memory, require_memory
from pacblend._missing import is_missing_number
from pacblend._tables import Table, TableBatch
from pacblend._tables.choosing import Holds, reason_from_cells
from pacblend._tables.numbers import is_number as is_written_number
from pacblend._tables.spelling import as_text, to_numpy
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

MOST_CLASSES = 1000
_STREAMED_CELLS = 16_000_000  # a smaller table is read once and kept
_TEXT_BYTES_PER_CELL = 4  # on the low side, which allows for some compression


@dataclass(frozen=True)
class ContextColumns:
    """A schema's context in a table: numbers are parsed, and categories are taken as written."""

    variables: tuple[Variable, ...] = ()
    names: tuple[str, ...] = ()  # the table's

    @classmethod
    def of(cls, schema: Schema, table: Table) -> "ContextColumns":
        if absent := [v.name for v in schema.context if not table.find(v.name)]:
            raise InputError(
                f"The blend's weights depend on {listed(absent)}, and {table.name} has no such "
                f"column. Its columns are {listed(table.names, 12)}."
            )
        return cls(schema.context, tuple(table.column(v.name) for v in schema.context))

    @property
    def numeric(self) -> list[str]:
        """To be asked for as numbers, which may be missing."""
        return [n for n, v in zip(self.names, self.variables, strict=True) if v.levels is None]

    @property
    def kept(self) -> list[str]:
        return [name for name in self.names if name not in self.numeric]

    def encoded(self, batch: TableBatch) -> Floats | None:
        columns = {n: _as_written(batch.kept[n]) for n in self.kept}
        columns |= {name: batch.columns[name] for name in self.numeric}
        return contexts.encoded(self.variables, [columns[n] for n in self.names], batch.start)


def _as_written(cells: pa.Array) -> Array:
    """Whole numbers or text, in which a gap is empty and NA is a name like any other."""
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return to_numpy(cells)
    return to_numpy(as_text(cells).fill_null(""))


@dataclass(frozen=True)
class Reader:
    """A table's batches, as the engine takes them. It pickles, so a worker can run it."""

    table: Table
    schema: Schema
    rival: tuple[str, ...]  # the columns of a baseline that is not among the models
    absent: bool
    unread: frozenset[str] = frozenset()
    context: ContextColumns = ContextColumns()

    def only(self, models: Ints) -> Self:
        if self.schema.per_model > 1:  # a model's columns are checked against each other
            return self
        return replace(
            self, unread=frozenset(self.schema.columns) - {*self.schema.columns_of(models)}
        )

    def request(self) -> tuple[list[str], list[str], list[str]]:
        cells = [name for name in self.schema.columns if name not in self.unread]
        cells, target = [*cells, *self.rival], [self.schema.target]
        if self.schema.classes is None:
            cells, target = cells + target, []
        missing_ok = list(self.schema.columns) if self.absent else []
        if self.schema.votes:
            return [], [*cells, *target], missing_ok
        return [*cells, *self.context.numeric], target, [*missing_ok, *self.context.numeric]

    def batch(
        self, start: int, columns: dict[str, Array], kept: dict[str, pa.Array] | None = None
    ) -> Batch:
        """``kept`` has the columns that ``context.kept`` names."""
        unknown = np.broadcast_to(np.nan, len(columns[self.schema.target]))
        cells: Any = Columns([columns.get(name, unknown) for name in self.schema.columns])
        if len(self.schema.columns) > GRAM_MODELS:
            cells = np.stack(cells.columns, axis=1)  # wide tables are read a few rows at a time
        rival = Columns([columns[name] for name in self.rival]) if self.rival else None
        context = self.context.encoded(TableBatch(start, columns, kept or {}))
        y = columns[self.schema.target]
        return self.schema.batch(start, cells, y, rival, self.absent, context)

    def __call__(self) -> Iterator[Batch]:
        batches = self.table.batches(*self.request(), self.context.kept)
        return (self.batch(batch.start, batch.columns, batch.kept) for batch in batches)


class InFiles(Input):
    """``given`` has names as the user typed them. ``segments`` is a column to report by."""

    naming_groups = "Name that column with --group"
    leaving_out = "--ignore the column"

    def __init__(
        self,
        table: Table,
        given: Roles,
        baseline: str | None = None,
        segments: str | None = None,
        on_cluster: bool = False,
    ) -> None:
        self.table, self.baseline, self.on_cluster = table, baseline, on_cluster
        self._header = Header.of(table)
        self.given = given = spelled_roles(given, self._header)
        self.segments = None if segments is None else table.column(segments)
        self.target, self.group_name = str(given.target), given.group
        named = {GROUPS: given.group, FOLDS: given.fold, WEIGHTS: given.weight}
        self.per_row = {role: name for role, name in named.items() if name is not None}
        self._roles: dict[str, Roles] = {}

    def roles(self, holds: Holds) -> Roles:
        if holds not in self._roles:
            self._roles[holds] = self._without_segments(find_roles(self._header, self.given, holds))
        return self._roles[holds]

    def _models(self, holds: Holds) -> list[str]:
        return list(self.roles(holds).require_models(self.table.name).models)

    def named_models(self, roles: Roles) -> Sequence[str]:
        return [*self.given.models, *self._header.model_files]

    def _first_batch(self, numeric: list[str], labels: list[str]) -> dict[str, Array]:
        with closing(self.table.batches(numeric, labels, [*numeric, *labels])) as batches:  # type: ignore[type-var]
            return next(batches).columns

    def _first_numbers(self, names: list[str]) -> Array | None:
        try:
            return np.column_stack(list(self._first_batch(names, []).values()))
        except InputError:
            return None

    def glimpse(self) -> Glimpse:
        try:
            names = self._models("numbers")
        except InputError:  # no numbers at all: perhaps labels
            names = self._models("labels")
        y = self._first_numbers([self.target])
        y = None if y is None else y[:, 0]
        if y is not None and np.nansum(y % 1):  # no more is needed to see a regression
            return Glimpse(names, y, y, None)
        cells = self._first_numbers(names)
        if cells is None:  # one bad cell does not make a table of labels
            cells = self._first_numbers(names[:1])
        if y is None and cells is not None and self._has_voters(cells):
            names, cells = self._models("labels"), None
        return Glimpse(names, self._first_batch([], [self.target])[self.target], y, cells)

    def _has_voters(self, numbers: Array) -> bool:
        """Whether other columns hold the target's labels, and the numbers are no probabilities."""
        if (np.isfinite(numbers) & ~outside_unit(numbers)).mean(axis=0).max() > 0.5:
            return False
        sample = self.table.sample
        labels = set(sample[self.table.column(self.target)]) - {""}
        return any(labels.intersection(sample[name]) for name in self._models("labels"))

    def shape(self, holds: Holds) -> Shape:
        models = self._models(holds)
        return Shape(models, (0, len(models)))

    def class_separator(self) -> str:
        if (separator := super().class_separator()) != ":":
            by_model = split_class_columns(self._models("numbers"), separator) or {}
            self.table.declare(label for columns in by_model.values() for label in columns)
        return separator

    def labels(self, votes: bool) -> Array:
        """As integers if they all are, unless an array's columns are in the order of their text."""
        spellings: dict[str, str] = {}
        voters = self._models("labels") if votes else []
        for batch in self.table.batches([], [self.target, *voters], missing_ok=voters):
            for name, values in batch.columns.items():
                cast = filter(None, map(str, np.unique(values)))
                spellings = {label_key(one): one for one in cast} | spellings
                if len(spellings) > MOST_CLASSES:
                    raise InputError(
                        f"{self.table.name}: column {name!r} has more than {MOST_CLASSES:,} "
                        "distinct values, so it is not a column of class labels. For numbers, "
                        "pass --loss squared."
                    )
        whole = not self._header.labels_are_text and all(
            is_number(text) and key.lstrip("-").isdigit() and key == str(int(key))
            for key, text in spellings.items()
        )
        return labels_like(np.array([0] if whole else list(spellings.values())), list(spellings))

    def context(self) -> tuple[Variable, ...]:
        names, sample, marked = self.given.context, self._header.first_cells, self._header.marked
        kinds = {n: marked.get(n) or reason_from_cells(n, sample[n], [], "numbers") for n in names}
        contexts.refuse_dates([name for name in names if kinds[name] == Reason.DATES])
        as_labels = {self.given.group, self.given.fold}
        numeric = [
            name
            for name in names
            if name not in as_labels and all(map(_is_number_or_gap, sample[name] or ["text"]))
        ]
        categories = [name for name in names if contexts.is_category(name, name in numeric)]
        levels = self.scan(categories, contexts.levels_of) if categories else ()
        return contexts.variables(names, levels)

    def ids(self, roles: Roles) -> tuple[list[str], list[str]]:
        """The parts of a large table often number their rows anew, so there only ids count."""
        small = self._cells(len(roles.models)) <= _STREAMED_CELLS
        if small:
            return roles.having(Reason.ID), roles.having(*ROW_NUMBERS)
        return [name for name in roles.having(Reason.ID) if not self._only_rises(name)], []

    def _only_rises(self, name: str) -> bool:
        """The usual id of a large table, which needs no search for repeats."""
        last = None
        for values in self.scan([name], itemgetter(name)):
            rises = values.dtype.kind in "iu" and (values[1:] > values[:-1]).all()
            if not rises or (last is not None and values[0] <= last):
                return False
            last = values[-1]
        return True

    def scan(self, names: Sequence[str], summarise: Callable[[dict[str, Array]], T]) -> Iterator[T]:
        for batch in self.table.batches([], kept=names):
            yield summarise({name: _as_written(cells) for name, cells in batch.kept.items()})

    def whole(self, names: Sequence[str], need: str) -> dict[str, Array]:
        self._check_room(need, 16 * self._cells(len(self.table.names)))
        columns = self.table.read([], names, names)
        return columns | {self.target: _as_written(self.table.cells([self.target])[self.target])}

    def first_rows(self, name: str) -> Array:
        with closing(self.scan([name], itemgetter(name))) as runs:  # type: ignore[type-var]
            return next(runs)  # type: ignore[no-any-return]

    def remarks(self) -> Sequence[str]:
        return self.table.remarks

    def origins(self) -> Sequence[str]:
        return self.table.origins

    def _rival(self, schema: Schema) -> tuple[int | None, str | None, tuple[str, ...]]:
        """The baseline's position among the models, its name, and any columns of its own."""
        if self.baseline is None:
            return None, None, ()
        name = self.baseline if schema.per_model > 1 else self.table.column(self.baseline)
        if name in schema.models:
            return schema.models.index(name), name, ()
        if name in self.given.reserved:
            raise InputError(f"{name!r} has another role, so it cannot be the baseline.")
        columns = tuple(self._header.columns_of(name))
        if schema.classes is not None and schema.per_model > 1:
            classes = schema.classes
            columns = classification_schema(
                columns, (0, len(columns)), classes, classes, False
            ).columns
        if len(columns) != schema.per_model:
            raise InputError(f"The baseline has the columns {listed(columns)}, unlike the models.")
        return None, name, columns

    def _cells(self, width: int) -> float:
        """Roughly how many there are in so many columns."""
        table = self.table
        return table.bytes / _TEXT_BYTES_PER_CELL if table.rows is None else table.rows * width

    def _check_room(self, need: str, size: float) -> None:
        """Refuse if what has this ``need`` cannot have every row in memory."""
        if self.on_cluster:
            raise InputError(
                f"{need} needs every row in memory, so it cannot run on a cluster. Leave out "
                "--scheduler, or use the default method under a quadratic loss."
            )
        remedy = "Use fewer rows or models, or the default method under a quadratic loss."
        require_memory(size, f"{need} cannot stream, so it", remedy)

    def read(self, schema: Schema, intent: Intent) -> InputRows:
        table, width, reason = self.table, len(schema.columns), intent.in_memory
        cells = self._cells(width)
        in_place = not table.streams and width <= GRAM_MODELS  # reading it copies nothing
        needed = (8 if in_place else 16) * cells  # the columns, and one working copy
        if reason:
            self._check_room(reason, needed)
        position, name, rival = self._rival(schema)
        reader = Reader(
            table, schema, rival, intent.absent, context=ContextColumns.of(schema, table)
        )
        # A wide table takes dozens of passes, so it is kept if it can be.
        small = cells <= _STREAMED_CELLS or (width > GRAM_MODELS and fits_in_memory(needed))
        small |= in_place and schema.per_model == 1 and not schema.votes
        if reason or (small and not self.on_cluster):
            numeric, labels, missing_ok = reader.request()
            for role, column in self.per_row.items():
                (numeric if role == WEIGHTS else labels).append(column)
            columns = table.read(numeric, labels, missing_ok)
            per_row = {role: columns[column] for role, column in self.per_row.items()}
            kept = table.cells(reader.context.kept) if reader.context.kept else {}
            return InputRows(ArraySource(reader.batch(0, columns, kept)), position, name, per_row)
        kind = Source
        if self.on_cluster:
            from pacblend._data.cluster import DaskSource as kind  # type: ignore[assignment]
        parts = [replace(reader, table=part) for part in table.parts()]
        return InputRows(kind(parts, table.rows, cells), position, name)


def _is_number_or_gap(cell: str) -> bool:
    """Codes with leading zeros, such as postcodes, are no numbers."""
    return is_missing_number(cell) or (is_written_number(cell) and not re.match(r"0\d", cell))
