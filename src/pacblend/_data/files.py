"""A table in files as an input: read into memory, streamed, or left to a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pacblend._columns import AN_ID
from pacblend._data.checks import outside_unit
from pacblend._data.dataset import Noticed
from pacblend._data.guessing import Glimpse, is_number
from pacblend._data.inputs import Input, InputRows, Intent, Shape
from pacblend._data.noticing import repeated_ids
from pacblend._data.per_row import GROUPS, WEIGHTS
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
from pacblend._tables import Choice, Table
from pacblend._text import listed
from pacblend._types import Array, Ints

MOST_CLASSES = 1000
_STREAMED_CELLS = 16_000_000  # a smaller table is read once and kept
_ID_CELLS = 1_000_000
_TEXT_BYTES_PER_CELL = 4  # on the low side, which allows for some compression


@dataclass(frozen=True)
class Reader:
    """A table's batches, as the engine takes them. It pickles, so a worker can run it."""

    table: Table
    schema: Schema
    rival: tuple[str, ...]  # the columns of a baseline that is not among the models
    absent: bool
    unread: frozenset[str] = frozenset()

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
        return cells, target, missing_ok

    def batch(self, start: int, columns: dict[str, Array]) -> Batch:
        unknown = np.broadcast_to(np.nan, len(columns[self.schema.target]))
        cells: Any = Columns([columns.get(name, unknown) for name in self.schema.columns])
        if len(self.schema.columns) > GRAM_MODELS:
            cells = np.stack(cells.columns, axis=1)  # wide tables are read a few rows at a time
        rival = Columns([columns[name] for name in self.rival]) if self.rival else None
        return self.schema.batch(start, cells, columns[self.schema.target], rival, self.absent)

    def __call__(self) -> Iterator[Batch]:
        return (self.batch(b.start, b.columns) for b in self.table.batches(*self.request()))


@dataclass(eq=False)
class InFiles(Input):
    """Names are as the user typed them, and are matched to the table's own."""

    table: Table
    target: str = field()
    models: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    per_row: Mapping[str, Any] = field(default_factory=dict)  # columns, or None, by role
    baseline: str | None = None
    on_cluster: bool = False

    def __post_init__(self) -> None:
        self.target = self.table.resolve(self.target)
        named = {role: name for role, name in self.per_row.items() if name is not None}
        self.per_row = {role: self.table.resolve(name) for role, name in named.items()}
        self._roles = [self.target, *self.per_row.values()]
        if twice := {name for name in self._roles if self._roles.count(name) > 1}:
            raise InputError(f"{self.table.name}: {listed(twice)} cannot have two roles at once.")
        self._choices: dict[bool, Choice] = {}

    def _columns_named(self, names: Sequence[str] | None) -> list[str]:
        """The columns that these names mean. A model's name stands for all its classes' columns."""
        found: list[str] = []
        for name in names or ():
            per_class = [column for column in self.table.names if column.startswith(f"{name}:")]
            whole = name in self.table.names or not per_class
            found += [self.table.resolve(name)] if whole else per_class
        return found

    def _choice(self, votes: bool) -> Choice:
        if votes not in self._choices:
            models, ignore = map(self._columns_named, (self.models, self.ignore))
            self._choices[votes] = self.table.choose(self._roles, models, ignore, votes)
        return self._choices[votes]

    def _first_rows(self, numeric: list[str], labels: list[str]) -> dict[str, Array]:
        with closing(self.table.batches(numeric, labels, [*numeric, *labels])) as batches:  # type: ignore[type-var]
            return next(batches).columns

    def _first_numbers(self, names: list[str]) -> Array | None:
        try:
            return np.column_stack(list(self._first_rows(names, []).values()))
        except InputError:
            return None

    def glimpse(self) -> Glimpse:
        try:
            names = self._choice(votes=False).used
        except InputError:  # no numbers at all: perhaps labels
            names = self._choice(votes=True).used
        y = self._first_numbers([self.target])
        y = None if y is None else y[:, 0]
        if y is not None and np.nansum(y % 1):  # no more is needed to see a regression
            return Glimpse(names, y, y, None)
        cells = self._first_numbers(names)
        if cells is None:  # one bad cell does not make a table of labels
            cells = self._first_numbers(names[:1])
        if y is None and cells is not None and self._has_voters(cells):
            names, cells = self._choice(votes=True).used, None
        return Glimpse(names, self._first_rows([], [self.target])[self.target], y, cells)

    def _has_voters(self, numbers: Array) -> bool:
        """Whether other columns hold the target's labels, and the numbers are no probabilities."""
        if (np.isfinite(numbers) & ~outside_unit(numbers)).mean(axis=0).max() > 0.5:
            return False
        sample = self.table.sample
        labels = set(sample[self.table.column(self.target)]) - {""}
        return any(labels.intersection(sample[name]) for name in self._choice(votes=True).used)

    def shape(self, votes: bool) -> Shape:
        used = self._choice(votes).used
        return Shape(used, (0, len(used)))

    def class_separator(self) -> str:
        if (separator := super().class_separator()) != ":":
            by_model = split_class_columns(self._choice(votes=False).used, separator) or {}
            self.table.declare(label for own in by_model.values() for label in own)
        return separator

    def labels(self, votes: bool) -> Array:
        """As integers, if they all are."""
        spellings: dict[str, str] = {}
        voters = self._choice(votes).used if votes else []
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
        whole = all(
            is_number(text) and key.lstrip("-").isdigit() and key == str(int(key))
            for key, text in spellings.items()
        )
        return labels_like(np.array([0] if whole else list(spellings.values())), list(spellings))

    def noticed(self, votes: bool) -> Noticed:
        left_out = self._choice(votes).left_out
        ids = [name for name, reason in left_out.items() if reason == AN_ID]
        first = self._early_ids(ids) if ids and GROUPS not in self.per_row else {}
        return Noticed(left_out, tuple(self.table.remarks), repeated_ids(first))

    def _early_ids(self, names: list[str]) -> dict[str, Array]:
        """All of them, unless reading the table once more would take long."""
        found = []
        with closing(self.table.batches([], names, names)) as batches:  # type: ignore[type-var]
            for batch in batches:
                found.append(batch.columns)
                if (batch.start + len(found[-1][names[0]])) * len(self.table.names) > _ID_CELLS:
                    break
        return {name: np.concatenate([own[name] for own in found]) for name in names}

    def origins(self) -> Sequence[str]:
        return self.table.origins

    def _rival(self, schema: Schema) -> tuple[int | None, str | None, tuple[str, ...]]:
        """The baseline's position among the models, its name, and any columns of its own."""
        if self.baseline is None:
            return None, None, ()
        name = self.baseline if schema.per_model > 1 else self.table.column(self.baseline)
        if name in schema.models:
            return schema.models.index(name), name, ()
        if name in self._roles:
            raise InputError(f"{name!r} has another role, so it cannot be the baseline.")
        own = tuple(self._columns_named([name]))
        if schema.classes is not None and schema.per_model > 1:
            classes = schema.classes
            own = classification_schema(own, (0, len(own)), classes, classes, False).columns
        if len(own) != schema.per_model:
            raise InputError(f"The baseline has the columns {listed(own)}, unlike the models.")
        return None, name, own

    def read(self, schema: Schema, intent: Intent) -> InputRows:
        table, width, reason = self.table, len(schema.columns), intent.in_memory
        if reason and self.on_cluster:
            raise InputError(
                f"{reason} needs every row in memory, so it cannot run on a cluster. Leave out "
                "--scheduler, or use the progressive blend under a quadratic loss."
            )
        cells = table.bytes / _TEXT_BYTES_PER_CELL if table.rows is None else table.rows * width
        in_place = not table.streams and width <= GRAM_MODELS  # reading it copies nothing
        needed = (8 if in_place else 16) * cells  # the columns, and one working copy
        if reason:
            remedy = "Use fewer rows or models, or the progressive blend under a quadratic loss."
            require_memory(needed, f"{reason} cannot stream, so it", remedy)
        position, name, rival = self._rival(schema)
        reader = Reader(table, schema, rival, intent.absent)
        # A wide table takes dozens of passes, so it is kept if it can be.
        small = cells <= _STREAMED_CELLS or (width > GRAM_MODELS and fits_in_memory(needed))
        small |= in_place and schema.per_model == 1 and not schema.votes
        if reason or (small and not self.on_cluster):
            numeric, labels, missing_ok = reader.request()
            for role, column in self.per_row.items():
                (numeric if role == WEIGHTS else labels).append(column)
            columns = table.read(numeric, labels, missing_ok)
            per_row = {role: columns[column] for role, column in self.per_row.items()}
            return InputRows(ArraySource(reader.batch(0, columns)), position, name, per_row)
        kind = Source
        if self.on_cluster:
            from pacblend._data.cluster import DaskSource as kind  # type: ignore[assignment]
        parts = [replace(reader, table=part) for part in table.parts()]
        return InputRows(kind(parts, table.rows, cells), position, name)
