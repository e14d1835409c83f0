"""The one way in: arrays, frames, files and Dask collections are each an `Input` to a `Dataset`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pacblend._columns import Reason
from pacblend._data.context import Variable
from pacblend._data.dataset import Dataset, Noticed, Sampling
from pacblend._data.guessing import Glimpse, class_separator
from pacblend._data.noticing import inspected
from pacblend._data.per_row import FOLDS, GROUPS, WEIGHTS, sign_of_folds, with_groups, with_per_row
from pacblend._data.repeats import groups_in, ids_of, may_repeat
from pacblend._data.roles import Roles
from pacblend._data.schema import Schema, classification_schema, regression_schema
from pacblend._data.sources import Source
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._text import counted, listed
from pacblend._types import Array, Ints

if TYPE_CHECKING:
    from pacblend._tables.choosing import Holds

T = TypeVar("T")


@dataclass(frozen=True)
class Intent:
    """What the parameters say about a table, before it is opened."""

    loss: Loss  # for two classes, if it classifies
    classes: Any = None
    absent: bool = False
    seed: int = 0
    in_memory: str | None = None  # what needs every row at once, if anything
    corrects: bool = False  # whether the method can use context, and scores beside probabilities

    @property
    def holds(self) -> "Holds":
        if self.loss.votes:
            return "labels"
        return "quantiles" if self.loss.name == "pinball" else "numbers"


class Shape(NamedTuple):
    names: Sequence[str] | None  # of the models' columns, if they have any
    shape: Sequence[int]


class InputRows(NamedTuple):
    source: Source
    baseline: int | None = None  # its position, if it is one of the models
    baseline_name: str | None = None
    per_row: Mapping[str, Array] = MappingProxyType({})  # by role


class Input(ABC):
    """Predictions and targets in some container."""

    target = "y"
    numbered = False
    segments: str | None = None  # a column to report by
    group_name: str | None = None  # of the groups that were given, if they have one
    per_row: Mapping[str, Any]  # by role: what was given as groups, folds or row weights
    #: How the user names the groups, and leaves a column out.
    naming_groups: str
    leaving_out: str

    @abstractmethod
    def roles(self, holds: "Holds") -> Roles:
        """Those of its columns. An array has none."""

    @abstractmethod
    def shape(self, holds: "Holds") -> Shape: ...

    @abstractmethod
    def glimpse(self) -> Glimpse: ...

    @abstractmethod
    def labels(self, votes: bool) -> Array:
        """The distinct labels of the target, and of any voters."""

    @abstractmethod
    def context(self) -> tuple[Variable, ...]: ...

    @abstractmethod
    def ids(self, roles: Roles) -> tuple[list[str], list[str]]:
        """The columns of ids, and those that only number the rows."""

    @abstractmethod
    def scan(self, names: Sequence[str], summarise: Callable[[dict[str, Array]], T]) -> Iterable[T]:
        """The summary of each run of rows of these columns, as the table spells them."""

    @abstractmethod
    def whole(self, names: Sequence[str], need: str) -> dict[str, Array]:
        """These columns in memory, and the target under its name. A refusal gives the ``need``."""

    @abstractmethod
    def first_rows(self, name: str) -> Array:
        """At least some thousands of a column's values, if it has so many."""

    @abstractmethod
    def read(self, schema: Schema, intent: Intent) -> InputRows: ...

    @abstractmethod
    def named_models(self, roles: Roles) -> Sequence[str] | None:
        """The columns that the user has called models; None for all of them."""

    def dates(self, roles: Roles) -> list[str]:
        """The columns that may be each row's time."""
        return roles.having(Reason.DATES)

    def class_separator(self) -> str:
        """What stands between model and class in the columns' names, if they have both."""
        return class_separator(self.shape("numbers").names, self.glimpse)

    def check_order(self) -> None:  # noqa: B027
        """Refuse if the rows do not come in an order of their own."""

    def origins(self) -> Sequence[str]:
        """The names of any files."""
        return ()

    def left_out(self, roles: Roles) -> dict[str, str]:
        return {name: why for name, why in roles.reasons.items() if name != self.segments}

    def _without_segments(self, roles: Roles) -> Roles:
        """They are no model, even if they are numbered, unless the user has said so."""
        models = tuple(name for name in roles.models if roles.named or name != self.segments)
        return replace(roles, models=models)

    def remarks(self) -> Sequence[str]:
        """On how it was read."""
        return ()

    def tell(self, noticed: Noticed) -> None:  # noqa: B027
        """Warn of what was assumed, where no verdict will be printed."""


def make_dataset(
    inputs: Input,
    intent: Intent,
    *,
    out_of_fold: bool = False,
    time_ordered: bool = False,
    trust_folds: bool = False,
    schema: Schema | None = None,
    fitted: Schema | None = None,
) -> Dataset:
    """Settle the columns, the classes, the loss and the sampling.

    With a ``schema``, the table holds further rows of a known kind, and nothing is guessed. If the
    rows are to score a blend that reads context or scores, ``fitted`` is that blend's schema.
    """
    if trust_folds and (FOLDS not in inputs.per_row or time_ordered):
        raise InputError(
            "--trust-folds (trust_folds=) needs each row's fold, from --fold (folds=), and rows "
            "that are not ordered in time."
        )
    if time_ordered:
        inputs.check_order()
    sampling = Sampling(
        out_of_fold=bool(out_of_fold), time_ordered=bool(time_ordered), trusted=bool(trust_folds)
    )
    if schema is not None:
        return with_groups(*_read(inputs, intent, schema, sampling, Noticed()))
    schema, roles = _schema(inputs, intent), inputs.roles(intent.holds)
    if fitted is None:
        schema = with_context(schema, inputs, intent)
    else:
        scores = [fitted.models[j] for j in fitted.scores]
        places = tuple(j for j, name in enumerate(schema.models) if name in scores)
        schema = replace(schema, context=fitted.context, scores=places)
    if not (out_of_fold or time_ordered or FOLDS in inputs.per_row):
        suspected = sign_of_folds(roles, [*inputs.origins(), *schema.models])
        sampling = replace(sampling, out_of_fold=bool(suspected), suspected=suspected)
    grouped = None if time_ordered or GROUPS in inputs.per_row else repeated_ids(inputs, roles)
    noticed = _noticed(inputs, roles, grouped)
    inputs.tell(noticed)
    if grouped is not None:
        intent = replace(intent, in_memory=intent.in_memory or _grouping([grouped[0]]))
    data, groups = _read(inputs, intent, schema, sampling, noticed)
    name, groups = grouped or (inputs.group_name, groups)
    data = replace(data, sampling=replace(data.sampling, group=name))
    return with_groups(inspected(data, inputs, intent, groups is not None), groups)


def _read(
    inputs: Input, intent: Intent, schema: Schema, sampling: Sampling, noticed: Noticed
) -> tuple[Dataset, Array | None]:
    """The rows as they were given, and any groups, which will move them."""
    if inputs.per_row and intent.in_memory is None:
        intent = replace(intent, in_memory=f"A fit with {' and '.join(inputs.per_row)}")
    source, baseline, name, per_row = inputs.read(schema, intent)
    task = schema.task_for(schema.sized(intent.loss), absent=intent.absent)
    task = replace(task, seed=intent.seed, baseline=baseline, baseline_name=name)
    columns = {role: name for role, name in inputs.per_row.items() if isinstance(name, str)}
    data = Dataset(source, schema, task, sampling, noticed)
    return with_per_row(data, per_row, columns), per_row.get(GROUPS)


def _schema(inputs: Input, intent: Intent) -> Schema:
    votes = intent.loss.votes
    names, shape = inputs.shape(intent.holds)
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


def with_context(schema: Schema, inputs: Input, intent: Intent) -> Schema:
    context = inputs.context()
    if context and (intent.loss.votes or not intent.corrects):
        raise InputError(
            "Context is for the default method, 'auto', and not for a vote: other blends have one "
            "set of weights for all rows."
        )
    return replace(schema, context=context)


def repeated_ids(inputs: Input, roles: Roles) -> tuple[str, Ints] | None:
    """The column of ids that repeat, if there is one, and each row's group."""
    ids, row_numbers = inputs.ids(roles)
    repeats = roles.having(Reason.REPEAT)
    if not (names := [*ids, *row_numbers, *repeats]):
        return None
    names = may_repeat(inputs.scan(names, ids_of))
    found, remedy = None, f"{inputs.naming_groups}, or {inputs.leaving_out}."
    if suspects := [name for name in names if name not in repeats]:
        columns = inputs.whole(suspects, _grouping(suspects))
        y = columns.pop(inputs.target)
        found = groups_in(columns, row_numbers, y, remedy)
    if found is None and (repeats := [name for name in names if name in repeats]):
        raise InputError(
            f"{listed(repeats)} shows that each row is there several times, and no id says which "
            f"rows are the same. {remedy}"
        )
    return found


def _grouping(names: Sequence[str]) -> str:
    return f"The ids in {listed(names)} repeat, so they make groups. A fit with groups"


def grouping_told(inputs: Input, name: str, groups: Ints) -> str:
    return (
        f"The ids in {name!r} repeat, so the rows count as {counted(groups.max() + 1, 'group')}. "
        f"If they are independent after all, {inputs.leaving_out}."
    )


def _noticed(inputs: Input, roles: Roles, grouped: tuple[str, Ints] | None) -> Noticed:
    left_out, assumed = inputs.left_out(roles), []
    if grouped is not None:
        left_out.pop(grouped[0], None)
        assumed.append(grouping_told(inputs, *grouped))
    if (weights := roles.having(Reason.WEIGHTS)) and WEIGHTS not in inputs.per_row:
        assumed.append(
            f"{listed(weights)} is taken for no model, and every row counts the same. To weight "
            "the rows by it, pass --weight (sample_weight=)."
        )
    return Noticed(left_out, tuple(inputs.remarks()), assumed=tuple(assumed))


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
