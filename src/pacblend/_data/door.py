"""The one way in. Arrays, frames, files and Dask collections are each only a `Supply`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from pacblend._data.arrays import gather_groups
from pacblend._data.checks import refuse_bad_cells
from pacblend._data.dataset import Dataset, Noticed, Sampling
from pacblend._data.schema import Schema, classification_schema, regression_schema
from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._text import counted, listed
from pacblend._types import Array


@dataclass(frozen=True)
class Intent:
    """What the parameters say about a table, before it is opened."""

    loss: Loss  # for two classes, if it classifies
    classes: Any = None
    absent: bool = False
    seed: int = 0
    in_memory: str | None = None  # what needs every row at once, if anything


class Layout(NamedTuple):
    names: Sequence[str] | None  # of the models' columns, if they have any
    shape: Sequence[int]


class Supplied(NamedTuple):
    source: Source
    baseline: int | None = None  # its position, if it is one of the models
    baseline_name: str | None = None
    groups: Array | None = None


class Supply(ABC):
    """Cells and targets in some container. With ``votes``, the cells are labels."""

    target = "y"
    grouped = False
    numbered = False

    @abstractmethod
    def layout(self, votes: bool) -> Layout: ...

    @abstractmethod
    def labels(self, votes: bool) -> Array:
        """The distinct labels of the target, and of any voters."""

    @abstractmethod
    def read(self, schema: Schema, intent: Intent) -> Supplied: ...

    @abstractmethod
    def noticed(self, votes: bool) -> Noticed: ...


def admit(
    supply: Supply,
    intent: Intent,
    *,
    out_of_fold: bool = False,
    time_ordered: bool = False,
    schema: Schema | None = None,
) -> Dataset:
    """Settle the columns, the classes, the loss and the sampling, unless ``schema`` has some."""
    loss, noticed = intent.loss, Noticed()
    if supply.grouped and intent.in_memory is None:
        intent = replace(intent, in_memory="A fit with groups")
    if schema is None:
        schema, noticed = _schema(supply, intent), supply.noticed(loss.votes)
    source, baseline, name, groups = supply.read(schema, intent)
    task = Task(
        schema.sized(loss),
        schema.models,
        intent.seed,
        schema.target,
        schema.class_axis,
        baseline,
        name,
        intent.absent,
    )
    sampling = Sampling("row" if groups is None else "group", bool(out_of_fold), bool(time_ordered))
    data = Dataset(source, schema, task, sampling, noticed)
    return data if groups is None else _grouped(data, groups)


def _schema(supply: Supply, intent: Intent) -> Schema:
    votes = intent.loss.votes
    names, shape = supply.layout(votes)
    make = regression_schema
    if intent.loss.classifies:
        labels = supply.labels(votes)
        make = partial(classification_schema, seen=labels, given=intent.classes, votes=votes)
    return replace(make(names, shape), target=supply.target, numbered=supply.numbered)


def _grouped(data: Dataset, groups: Array) -> Dataset:
    order, sizes = gather_groups(groups)
    refuse_bad_cells(data.source, data.task)  # while the rows still have their own numbers
    return replace(data.with_rows(replace(data.rows.rows(order), sizes=sizes)), order=order)


def baseline_position(schema: Schema, baseline: Any) -> int | None:
    """The baseline's place among the models; None if there is none, or it is given as numbers."""
    if isinstance(baseline, str):
        if baseline not in schema.models:
            raise InputError(
                f"The baseline {baseline!r} is not one of the models: {listed(schema.models)}."
            )
        return schema.models.index(baseline)
    if isinstance(baseline, Integral) and (name := str(baseline)) in schema.models:
        position = schema.models.index(name)
        if position != baseline and 0 <= int(baseline) < len(schema.models):
            raise InputError(
                f"The baseline {name} is the name of one column and the position of another. "
                f"Pass its name as text, such as {name!r}."
            )
        return position
    if isinstance(baseline, Integral):
        if not 0 <= int(baseline) < len(schema.models):
            raise InputError(
                f"The baseline {baseline} is no position among "
                f"{counted(len(schema.models), 'model')}."
            )
        return int(baseline)
    return None
