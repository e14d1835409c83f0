"""A table that is ready to fit: its rows, what they mean, and how they were drawn."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pacblend._data.schema import Schema
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._data.task import Task
from pacblend._types import Array, Floats, Ints

Drawn = Literal["independent", "out-of-fold", "folds", "time", "dependent"]


@dataclass(frozen=True)
class Sampling:
    """How the rows were drawn. It decides which arguments can certify anything about them."""

    unit: str = "row"  # what is drawn: a "row", or a whole "group"
    out_of_fold: bool = False
    time_ordered: bool = False
    folds: tuple[str, ...] = ()  # their names, if each row's is known
    trusted: bool = False  # the user has confirmed what a certificate on folds assumes
    suspected: str | None = None  # why rows that nobody called out of fold are taken to be
    weighted: bool = False
    group: str | None = None  # the name of the column of groups, if it has one
    obstacle: str | None = None  # what shows that no argument can certify these rows
    baseline_unseen: bool = True  # unless it is a saved blend that may have been fitted on them
    averaged: str | None = None  # test predictions came as each model's "means" or its "copies"

    @property
    def kind(self) -> Drawn:
        if self.obstacle:
            return "dependent"
        if self.trusted:
            return "folds"
        if self.out_of_fold:
            return "out-of-fold"
        return "time" if self.time_ordered else "independent"


@dataclass(frozen=True)
class Noticed:
    """What was seen of a table while reading it, and its user should be told."""

    left_out: dict[str, str] = field(default_factory=dict)  # columns, each with the reason
    remarks: tuple[str, ...] = ()  # how it was read
    doubts: tuple[str, ...] = ()  # signs that a certificate's assumptions fail
    far: tuple[str, ...] = ()  # columns that are far from the target on most rows of a sample
    assumed: tuple[str, ...] = ()  # what was taken from the table, and the user may overrule


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    schema: Schema
    task: Task
    sampling: Sampling = field(default_factory=Sampling)
    noticed: Noticed = field(default_factory=Noticed)
    order: Ints | None = None  # where each row was given, if gathering groups has moved it
    costs: Floats | None = None  # of each model
    test: Floats | None = None  # unlabelled predictions: (copies, rows, models[, classes])

    @property
    def rows(self) -> Batch:
        """All the rows, of a table that is in memory."""
        assert isinstance(self.source, ArraySource)
        return self.source.data

    def with_rows(self, rows: Batch) -> "Dataset":
        source = ArraySource(rows)
        source.threads = self.source.threads
        return replace(self, source=source)

    def select(self, units: Array) -> "Dataset":
        """The units that a mask picks."""
        return replace(self.with_rows(self.rows.select(units)), order=None)

    def without_baseline(self) -> "Dataset":
        task = replace(self.task, baseline=None, baseline_name=None)
        return replace(self.with_rows(replace(self.rows, baseline=None)), task=task)
