"""Flags that several commands share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from pacblend._data.roles import Roles

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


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
        squared, absolute or pinball for numbers; brier or log for probabilities; vote for labels.
        By default it is told from the table.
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
        A column of customers, patients or the like, whose rows are not independent.
    fold
        For out-of-fold predictions, the column that holds each row's fold.
    weight
        A column that says how much each row counts, such as an exposure.
    id
        The column on which several files are joined.
    models
        Blend only these columns.
    ignore
        Leave out these columns.
    seed
        The seed of every random choice. Do not try several and keep the best bound.
    """

    target: str
    range: tuple[float, float] | None = None
    coverage: float | None = None
    delta: float = 0.05
    loss: str | None = None
    quantile: float | None = None
    smoothing: float | None = None
    classes: Names = None
    absent: Literal["mean"] | None = None
    group: str | None = None
    fold: str | None = None
    weight: str | None = None
    id: str | None = None
    models: Names = None
    ignore: Names = None
    seed: int = 0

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


TableFlags = Annotated[TableOptions, Parameter(name="*")]
