"""From two-class models' outputs to probabilities, by Platt's map for those that need one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from pacblend._data.checks import ROUNDING
from pacblend._data.task import Task
from pacblend._engine.sample import Sample
from pacblend._formula import Term, clipped, log, sigmoid
from pacblend._losses import Loss
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._types import Array, Floats, Ints

LEAST_SMOOTHING = 1e-3  # keeps the logarithms of probabilities in bounds
BIAS = 5.0  # in standard errors: probabilities whose mean is this far off are scores
_STEPS = 12


def log_odds(chances: Floats) -> Floats:
    return np.log(chances / (1 - chances))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A model with a slope gets the sigmoid of a line. Every probability is then smoothed."""

    smoothing: float
    slopes: Floats
    intercepts: Floats
    of_odds: Array  # whether a model's line is in its log odds, and not in its output

    @classmethod
    def of(cls, rows: Sample, loss: Loss) -> Self:
        """Scores are the columns that leave [0, 1] on these rows, or whose mean is far off."""
        outputs, zeros = rows.predictions, np.zeros(rows.predictions.shape[1])
        smoothing = max(LEAST_SMOOTHING, getattr(loss, "smoothing", 0))
        inside = np.asarray(((outputs >= -ROUNDING) & (outputs <= 1 + ROUNDING)).all(axis=0))
        plain = cls(smoothing, zeros, zeros, inside)
        if not len(rows):
            return plain
        weights = to_effective(rows.units, mass_sums(rows.weights)) * rows.weights
        errors = plain(outputs) - rows.y[:, None]
        biased = np.square(weights @ errors) > BIAS**2 * (weights @ np.square(errors))
        if not len(mapped := np.flatnonzero(biased | ~inside)):
            return plain
        slopes, intercepts = zeros.copy(), zeros.copy()
        slopes[mapped], intercepts[mapped] = _lines(plain._inputs(outputs, mapped), rows.y, weights)
        return replace(plain, slopes=slopes, intercepts=intercepts)

    def of_models(self, models: Ints) -> Self:
        lines = self.slopes[models], self.intercepts[models], self.of_odds[models]
        return type(self)(self.smoothing, *lines)

    def _smoothed(self, chances: Floats) -> Floats:
        return (1 - self.smoothing) * chances + self.smoothing / 2

    def _inputs(self, outputs: Floats, models: Ints) -> Floats:
        odds = log_odds(self._smoothed(np.clip(outputs[:, models], 0, 1)))
        return np.where(self.of_odds[models], odds, outputs[:, models])

    def __call__(self, outputs: Floats) -> Floats:
        chances = np.clip(outputs, 0, 1)
        if len(at := np.flatnonzero(self.slopes)):
            chances[:, at] = expit(
                self._inputs(outputs, at) * self.slopes[at] + self.intercepts[at]
            )
        return self._smoothed(chances)

    def formula(self, outputs: list[Term]) -> list[Term]:
        def smoothed(chance: Term) -> Term:
            return (1 - self.smoothing) * chance + self.smoothing / 2

        found = [smoothed(clipped(output, (0, 1))) for output in outputs]
        for j in np.flatnonzero(self.slopes):
            given = log(found[j] / (1 - found[j])) if self.of_odds[j] else outputs[j]
            found[j] = smoothed(sigmoid(self.slopes[j] * given + self.intercepts[j]))
        return found


@dataclass(frozen=True)
class TaskWithScores(Task):
    """A model that gives scores has no loss by itself, so as a rival it is calibrated first.

    This calibration has seen every bucket. It serves the estimate, and must never reach a stage.
    """

    calibration: Calibration | None = None


def judged_alone(task: Task, cells: Array) -> Array:
    """All the models' predictions, as each would be shipped by itself."""
    if not isinstance(task, TaskWithScores) or task.calibration is None:
        return cells
    found, at = np.array(cells, dtype=np.float64), np.array(task.scores)
    found[:, at] = task.calibration.of_models(at)(found[:, at])
    return found


def _lines(inputs: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A rising logistic regression on each column, with Platt's softened labels."""
    ones, zeros = weights @ y, weights @ (1 - y)
    soft = np.where(y == 1, (ones + 1) / (ones + 2), 1 / (zeros + 2))[:, None]
    low, centre, high = np.quantile(inputs, [0.05, 0.5, 0.95], axis=0)
    widths = np.where(high > low, high - low, np.ptp(inputs, axis=0)) / 3
    widths[widths == 0] = np.inf
    x = np.clip((inputs - centre) / widths, -10, 10)
    slopes, levels = np.zeros(len(centre)), np.full(len(centre), np.log((ones + 1) / (zeros + 1)))
    for _ in range(_STEPS):
        chances = expit(x * slopes + levels)
        misses, bends = soft - chances, chances * (1 - chances)
        g0, g1 = weights @ misses, weights @ (misses * x) - 0.1 * slopes
        h00, h01, h11 = (
            weights @ bends + 0.1,
            weights @ (bends * x),
            weights @ (bends * x * x) + 0.1,
        )
        step = np.array([h11 * g0 - h01 * g1, h00 * g1 - h01 * g0]) / (h00 * h11 - h01 * h01)
        step /= np.maximum(np.abs(step).max(axis=0) / 1.5, 1)
        held = slopes + step[1] < 0  # a falling map is flattened
        levels += np.where(held, np.clip(g0 / h00, -1, 1), step[0])
        slopes = np.maximum(slopes + step[1], 0)
    slopes = np.maximum(slopes / widths, 1e-200)  # a slope of 0 would mean that there is no map
    return slopes, levels - slopes * centre
