"""The one way in. Arrays, frames, files and Dask collections are each only a `Input`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple

from pacblend._data.dataset import Dataset, Noticed, Sampling
from pacblend._data.guessing import Glimpse, class_separator
from pacblend._data.noticing import with_odd_votes, with_oddities
from pacblend._data.per_row import FOLDS, sign_of_folds, with_per_row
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


class Shape(NamedTuple):
    names: Sequence[str] | None  # of the models' columns, if they have any
    shape: Sequence[int]


class InputRows(NamedTuple):
    source: Source
    baseline: int | None = None  # its position, if it is one of the models
    baseline_name: str | None = None
    per_row: Mapping[str, Array] = MappingProxyType({})  # by role


class Input(ABC):
    """Cells and targets in some container. With ``votes``, the cells are labels."""

    target = "y"
    numbered = False
    per_row: Mapping[str, Any]  # by role: what was given as groups, folds or row weights

    @abstractmethod
    def shape(self, votes: bool) -> Shape: ...

    @abstractmethod
    def glimpse(self) -> Glimpse: ...

    def class_separator(self) -> str:
        """What stands between model and class in the columns' names, if they have both."""
        return class_separator(self.shape(votes=False).names, self.glimpse)

    @abstractmethod
    def labels(self, votes: bool) -> Array:
        """The distinct labels of the target, and of any voters."""

    @abstractmethod
    def read(self, schema: Schema, intent: Intent) -> InputRows: ...

    @abstractmethod
    def noticed(self, votes: bool) -> Noticed: ...

    def check_order(self) -> None:  # noqa: B027
        """Refuse if the rows do not come in an order of their own."""

    def origins(self) -> Sequence[str]:
        """The names of any files."""
        return ()


def make_dataset(
    inputs: Input,
    intent: Intent,
    *,
    out_of_fold: bool = False,
    time_ordered: bool = False,
    trust_folds: bool = False,
    schema: Schema | None = None,
) -> Dataset:
    """Settle the columns, the classes, the loss and the sampling, unless ``schema`` has some."""
    loss, noticed = intent.loss, Noticed()
    if trust_folds and (FOLDS not in inputs.per_row or time_ordered):
        raise InputError(
            "--trust-folds (trust_folds=) needs each row's fold, from --fold (folds=), and rows "
            "that are not ordered in time."
        )
    if time_ordered:
        inputs.check_order()
    if inputs.per_row and intent.in_memory is None:
        intent = replace(intent, in_memory=f"A fit with {' and '.join(inputs.per_row)}")
    suspected, settled = None, schema is not None
    if schema is None:
        schema, noticed = _schema(inputs, intent), inputs.noticed(loss.votes)
        if not (out_of_fold or time_ordered or FOLDS in inputs.per_row):
            suspected = sign_of_folds(noticed.left_out, [*inputs.origins(), *schema.models])
    source, baseline, name, per_row = inputs.read(schema, intent)
    task = Task(
        schema.sized(loss),
        schema.models,
        intent.seed,
        schema.target,
        schema.class_axis,
        baseline,
        name,
        intent.absent,
        labels=() if schema.classes is None else tuple(map(str, schema.classes)),
    )
    if not settled and schema.classes is None:
        noticed = with_oddities(noticed, source, schema.models)
    elif not settled and schema.votes:
        noticed = with_odd_votes(noticed, source, task)
    sampling = Sampling(
        out_of_fold=bool(out_of_fold or suspected),
        time_ordered=bool(time_ordered),
        trusted=bool(trust_folds),
        suspected=suspected,
    )
    columns = {role: name for role, name in inputs.per_row.items() if isinstance(name, str)}
    return with_per_row(Dataset(source, schema, task, sampling, noticed), per_row, columns)


def _schema(inputs: Input, intent: Intent) -> Schema:
    votes = intent.loss.votes
    names, shape = inputs.shape(votes)
    make = regression_schema
    if intent.loss.classifies:
        separator = ":" if votes else inputs.class_separator()
        make = partial(
            classification_schema,
            seen=inputs.labels(votes),
            given=intent.classes,
            votes=votes,
            separator=separator,
        )
    return replace(make(names, shape), target=inputs.target, numbered=inputs.numbered)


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
