"""What a fit keeps of its rows, for `predict` and the monitor to compare new rows with."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pacblend._data.task import Task
from pacblend._estimate.usual_inputs import UsualInputs, usual_inputs
from pacblend._losses import Loss
from pacblend._types import Array, Floats, Ints

Harm = Literal["worse", "biased", "behind"]

_FEWEST_UNITS = 50
_RIVALS = 2  # since the best single model may be the one that breaks
_RISE = 0.1  # of the loss, and of a residual's standard deviation, that is let pass
_LAG = 0.02  # of the loss, by which the blend may trail a model that nobody named as a baseline
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ErrorLimit:
    """A measure of each unit, put on a scale of 0 to 1, whose mean should not pass ``ceiling``."""

    harm: Harm
    measure: int  # its column in `measures`
    zero: float  # the measure's values at the ends of the scale
    one: float
    ceiling: float
    deviation: float  # the standard deviation, on that scale

    def scaled(self, table: Floats) -> Floats:
        return _scaled(table[:, self.measure], self.zero, self.one)


@dataclass(frozen=True, eq=False)
class Usual:
    inputs: UsualInputs | None
    limits: tuple[ErrorLimit, ...] = ()
    baseline: str | None = None  # the one that the user named
    rivals: tuple[int, ...] = ()  # the best single models of those that the predictor reads


def usual_of(
    task: Task,
    columns: Ints,
    cells: Array,
    y: Floats,
    blend: Array,
    rival: Array,
    units: Ints | None = None,
) -> Usual:
    """From a sample of whole units, whose rows ``units`` numbers if they are groups.

    ``cells`` are the raw predictions of the shipped predictor's ``columns``, with absent ones
    filled. ``blend`` and ``rival`` are predictions as shipped, made without the row.
    """
    loss = task.loss
    inputs = usual_inputs(cells, len(task.labels) if loss.votes else 0)
    places = np.arange(len(y)) if units is None else np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(places)
    if len(sizes) < _FEWEST_UNITS:
        return Usual(inputs)
    models = loss.model_losses(cells, y)
    ranked = columns[np.argsort(models.sum(axis=0), kind="stable")].tolist()
    rivals = [j for j in ranked if j != task.baseline][:_RIVALS]
    theirs = list(models[:, np.searchsorted(columns, rivals)].T)
    if task.baseline_name is not None:
        theirs.insert(0, loss.row_losses(rival, y))
    table = measures(loss, blend, y, loss.row_losses(blend, y), theirs)
    table = np.column_stack([np.bincount(places, column) / sizes for column in table.T])
    size = float(np.abs(y).mean())
    limits = _limits(loss, table, len(theirs), task.baseline_name is not None, size)
    return Usual(inputs, tuple(limits), task.baseline_name, tuple(rivals))


def measures(loss: Loss, blend: Array, y: Floats, losses: Floats, rivals: list[Floats]) -> Floats:
    """Columns of the blend's loss, of that less each rival's, and of its residuals."""
    residuals = []
    if blend.ndim == 2:
        residuals = list((blend - (y[:, None] == np.arange(blend.shape[1]))).T)
    elif not loss.votes:
        residuals = [loss.linked(blend) - loss.linked(y)]
    return np.array([losses, *(losses - rival for rival in rivals), *residuals]).T


def _limits(
    loss: Loss, table: Floats, rivals: int, named: bool, size: float
) -> Iterator[ErrorLimit]:
    """A measure that is 0 but for rounding gets none."""

    def seen(measure: int, zero: float, one: float) -> tuple[float, float]:
        """The most that the mean is likely to be, and the standard deviation."""
        values = _scaled(table[:, measure], zero, one)
        return float(values.mean() + 3 * values.std() / np.sqrt(len(values))), float(values.std())

    sizes = np.abs(table)
    if not loss.votes and np.quantile(sizes[:, 1 + rivals :], 0.99) <= _ROUNDING * size:
        return
    if (top := float(np.quantile(sizes[:, 0], 0.99))) > 0:
        mean, deviation = seen(0, 0, top)
        yield ErrorLimit("worse", 0, 0.0, top, (1 + _RISE) * mean, deviation)
    for k in range(1, 1 + rivals):
        if (reach := float(np.quantile(sizes[:, k], 0.99))) > _ROUNDING * top:
            mean, deviation = seen(k, -reach, reach)
            lag = 0.0 if named and k == 1 else _LAG * float(table[:, 0].mean()) / (2 * reach)
            yield ErrorLimit("behind", k, -reach, reach, max(mean, 0.5 + lag), deviation)
    for k in range(1 + rivals, table.shape[1]):
        # Unclipped, a calibrated probability's residual has a mean of 0 in any population.
        reach = 1.0 if loss.probabilities else float(np.quantile(sizes[:, k], 0.9))
        for one in (reach, -reach) if reach > _ROUNDING * size else ():
            mean, deviation = seen(k, -one, one)
            floor = 0.5 if loss.probabilities else 0.0
            yield ErrorLimit(
                "biased", k, -one, one, max(mean, floor) + _RISE * deviation, deviation
            )


def _scaled(values: Floats, zero: float, one: float) -> Floats:
    return (values.clip(min(zero, one), max(zero, one)) - zero) / (one - zero)
