"""Flags that several commands share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from pacblend._data.roles import Roles

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def _in_group(title: str, place: int) -> Parameter:
    return Parameter(group=Group(title, sort_key=place))


# The sections of --help, in order.
MOST = _in_group("Most often needed", 1)
COLUMNS = _in_group("The columns", 2)
ROWS = _in_group("How the rows were drawn", 3)
BLEND = _in_group("What to ship", 4)
CLAIM = _in_group("The certificate", 5)
OUTPUT = _in_group("Output", 6)
LARGE = _in_group("Large tables", 7)


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the table holds, and what is to be claimed.

    Parameters
    ----------
    target
        The column of true values.
    range
        LO HI: a promise that every target, new ones too, lies in this range. The bound then covers
        every new row.
    coverage
        The share of new rows that the bound must cover. 0.99 tightens it on heavy tails.
    delta
        The probability that the certificate is false.
    loss
        squared, absolute, pinball, poisson, squared-log or percentage for numbers; brier or log for
        probabilities; vote for labels. By default it follows --metric, or else the table.
    quantile
        The level of the pinball loss.
    smoothing
        Under log loss, the share of each probability that is spread evenly. By default 0.001.
    classes
        The labels. With one column for each model, that column is the second label's probability.
    absent
        Fill a missing prediction with the row's mean of the other models, or a missing vote with
        their most common label.
    group
        A column of customers, patients or the like, whose rows are not independent. By default, an
        id that repeats.
    fold
        For out-of-fold predictions, the column that holds each row's fold.
    weight
        A column that says how much each row counts, such as an exposure.
    id
        The column on which several files are joined.
    models
        Blend only these columns. Naming a column of margins or ranks lets it in.
    ignore
        Leave out these columns.
    seed
        The seed of every random choice. Do not try several and keep the best bound.
    """

    target: Annotated[str, MOST]
    range: Annotated[tuple[float, float] | None, CLAIM] = None
    coverage: Annotated[float | None, CLAIM] = None
    delta: Annotated[float, CLAIM] = 0.05
    loss: Annotated[str | None, BLEND] = None
    quantile: Annotated[float | None, BLEND] = None
    smoothing: Annotated[float | None, BLEND] = None
    classes: Annotated[Names, COLUMNS] = None
    absent: Annotated[Literal["mean"] | None, COLUMNS] = None
    group: Annotated[str | None, ROWS] = None
    fold: Annotated[str | None, MOST] = None
    weight: Annotated[str | None, COLUMNS] = None
    id: Annotated[str | None, COLUMNS] = None
    models: Annotated[Names, COLUMNS] = None
    ignore: Annotated[Names, COLUMNS] = None
    seed: Annotated[int, CLAIM] = 0

    def roles(self) -> "Roles":
        from pacblend._data.roles import Roles

        models, ignored = tuple(self.models or ()), tuple(self.ignore or ())
        per_row = {"group": self.group, "fold": self.fold, "weight": self.weight}
        return Roles(self.target, models, ignored=ignored, **per_row)  # type: ignore[arg-type]

    def parameters(self) -> dict[str, Any]:
        """The estimator parameters that were given, bar the loss."""
        names = ("coverage", "delta", "quantile", "smoothing", "classes", "absent")
        given = {name: getattr(self, name) for name in names}
        given |= {"y_range": self.range, "random_state": self.seed}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class FitOptions(TableOptions):
    """The same, for any number of targets.

    Parameters
    ----------
    target
        The column of true values. Several get a blend each, from the columns that have their name
        in theirs, such as lgbm:price, or from model files with a column for each.
    """

    target: Annotated[list[str], Parameter(consume_multiple=True), MOST]  # type: ignore[assignment]

    def for_target(self, target: str, delta: float) -> TableOptions:
        given: dict[str, Any] = vars(self) | {"target": target, "delta": delta}
        return TableOptions(**given)


TableFlags = Annotated[TableOptions, Parameter(name="*")]
FitFlags = Annotated[FitOptions, Parameter(name="*")]
