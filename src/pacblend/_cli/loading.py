"""From files and flags to an estimator and its rows: in memory, streamed, or on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pacblend._cli.flags import TaskOptions
from pacblend._cli.recognise import distinct_labels, recognise
from pacblend._data.schema import Schema
from pacblend._data.sources import ArraySource, Batch, Columns, Source
from pacblend._engine.passes import GRAM_MODELS
from pacblend._errors import InputError
from pacblend._estimators.blend_base import Blend, Rows
from pacblend._estimators.classifier import CLASSIFICATION_LOSSES, BlendClassifier
from pacblend._estimators.regressor import BlendRegressor
from pacblend._estimators.settings import Settings
from pacblend._machine import fits_in_memory, require_memory
from pacblend._tables import Choice, ReadOptions, Table, open_table
from pacblend._text import listed
from pacblend._types import Array

_STREAMED_CELLS = 16_000_000  # a smaller table is read once and kept
_TEXT_BYTES_PER_CELL = 4  # on the low side, which allows for some compression
_FLAGS = {"y_range": "--range", "random_state": "--seed"}


@dataclass(frozen=True)
class Reader:
    """A table's batches, as the core takes them. It pickles, so a worker can run it."""

    table: Table
    schema: Schema
    rival: tuple[str, ...]  # the columns of a baseline that is not among the models
    absent: bool

    def request(self, *labels: str) -> tuple[list[str], list[str], list[str]]:
        cells, target = [*self.schema.columns, *self.rival], [self.schema.target]
        if self.schema.classes is None:
            cells, target = cells + target, []
        missing_ok = list(self.schema.columns) if self.absent else []
        if self.schema.votes:
            return [], [*cells, *target, *labels], missing_ok
        return cells, [*target, *labels], missing_ok

    def batch(self, start: int, columns: dict[str, Array]) -> Batch:
        cells: Any = Columns([columns[name] for name in self.schema.columns])
        if len(self.schema.columns) > GRAM_MODELS:
            cells = np.stack(cells.columns, axis=1)  # wide tables are read a few rows at a time
        rival = Columns([columns[name] for name in self.rival]) if self.rival else None
        return self.schema.batch(start, cells, columns[self.schema.target], rival, self.absent)

    def __call__(self) -> Iterator[Batch]:
        return (self.batch(b.start, b.columns) for b in self.table.batches(*self.request()))


class Loaded:
    """An open table with its target, its models and its loss."""

    def __init__(self, paths: Sequence[str], task: TaskOptions, reading: ReadOptions) -> None:
        if not paths:
            raise InputError(
                "Name the table: a CSV, Parquet or xlsx file, or - for standard input."
            )
        self.task, self.table = task, open_table(paths, reading, task.id)
        self.target = self.table.resolve(task.target)
        self.group = None if task.group is None else self.table.resolve(task.group)

    def columns_named(self, names: Sequence[str] | None) -> list[str]:
        """The columns that these names mean. A model's name stands for all its classes' columns."""
        found: list[str] = []
        for name in names or ():
            per_class = [column for column in self.table.names if column.startswith(f"{name}:")]
            found += (
                per_class
                if per_class and name not in self.table.names
                else [self.table.resolve(name)]
            )
        return found

    def _choose(self, text_ok: bool) -> Choice:
        reserved = [self.target] if self.group is None else [self.target, self.group]
        models, ignore = map(self.columns_named, (self.task.models, self.task.ignore))
        return self.table.choose(reserved, models, ignore, text_ok)

    @cached_property
    def _numeric_choice(self) -> Choice:
        return self._choose(text_ok=False)

    @cached_property
    def loss(self) -> str:
        task = self.task
        if task.loss is not None:
            return task.loss
        if task.range is not None or task.quantile is not None:
            return "squared" if task.quantile is None else "pinball"
        try:
            columns = self._numeric_choice.used
        except InputError:  # no numbers at all: perhaps labels
            columns = self._choose(text_ok=True).used
        found = recognise(self.table, self.target, columns)
        return "brier" if task.classes and found == "squared" else found

    @cached_property
    def choice(self) -> Choice:
        return self._choose(text_ok=True) if self.loss == "vote" else self._numeric_choice

    @property
    def recognised(self) -> bool:
        """Whether the table was taken for a classification without being told."""
        return self.task.loss is None and self.loss in CLASSIFICATION_LOSSES

    def blend(self, **more: Any) -> Blend:
        kind = BlendClassifier if self.loss in CLASSIFICATION_LOSSES else BlendRegressor
        parameters: dict[str, Any] = self.task.parameters() | {"loss": self.loss} | more
        if odd := sorted(set(parameters) - set(kind().get_params())):
            raise InputError(
                f"{_FLAGS.get(odd[0], f'--{odd[0]}')} does not go with the {self.loss} loss."
            )
        return kind(**parameters)

    def _reader(self, blend: Blend, baseline: str | None) -> tuple[Reader, int | None, str | None]:
        used = self.choice.used
        labelled = [self.target, *used] if self.loss == "vote" else [self.target]
        schema = blend._make_schema(
            used, (0, len(used)), lambda: distinct_labels(self.table, labelled)
        )
        schema = replace(schema, target=self.target)
        reader = Reader(self.table, schema, (), blend.absent is not None)
        if baseline is None:
            return reader, None, None
        name = baseline if schema.per_model > 1 else self.table.resolve(baseline)
        if name in schema.models:
            return reader, schema.models.index(name), name
        if name in (self.target, self.group):
            raise InputError(f"{name!r} has another role, so it cannot be the baseline.")
        rival = self.columns_named([name])
        if schema.per_model > 1:
            rival = list(blend._make_schema(rival, (0, len(rival)), lambda: schema.classes).columns)  # type: ignore[arg-type,return-value]
        if len(rival) != schema.per_model:
            raise InputError(f"The baseline has the columns {listed(rival)}, unlike the models.")
        return replace(reader, rival=tuple(rival)), None, name

    def rows(
        self,
        blend: Blend,
        settings: Settings,
        baseline: str | None = None,
        in_memory: str | None = None,
        on_cluster: bool = False,
    ) -> Rows:
        """``in_memory`` names what needs all the rows at once, if the settings do not."""
        reason = in_memory or settings.why_in_memory(blend._make_loss(None), self.group is not None)
        if reason and on_cluster:
            raise InputError(
                f"{reason} needs every row in memory, so it cannot run on a cluster. Leave out "
                "--scheduler, or use the progressive blend under a quadratic loss."
            )
        table, width = self.table, len(self.choice.used)
        cells = table.bytes / _TEXT_BYTES_PER_CELL if table.rows is None else table.rows * width
        needed = 16 * cells  # the columns, and one working copy
        if reason:
            remedy = "Use fewer rows or models, or the progressive blend under a quadratic loss."
            require_memory(needed, f"{reason} cannot stream, so it", remedy)
        reader, position, name = self._reader(blend, baseline)
        rows = Rows(Source([], None, 0), reader.schema, position, name)
        # A wide table takes dozens of passes, so it is kept if it can be.
        small = cells <= _STREAMED_CELLS or (width > GRAM_MODELS and fits_in_memory(needed))
        if reason or (small and not on_cluster):
            columns = table.read(*reader.request(*filter(None, [self.group])))
            rows = rows._replace(source=ArraySource(reader.batch(0, columns)))
            return (
                rows if self.group is None else blend._grouped(rows, settings, columns[self.group])
            )
        kind = Source
        if on_cluster:
            from pacblend._data.cluster import DaskSource as kind  # type: ignore[assignment]
        parts = [replace(reader, table=part) for part in table.parts()]
        return rows._replace(source=kind(parts, table.rows, cells))
