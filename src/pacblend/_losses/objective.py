"""What a stage minimises under a loss that no Gram matrix serves.

On the m rows so far, the objective is

    the blend's summed loss + (pull/√m)·Σ θⱼ·(model j's summed loss) + ridge·‖θ‖².

The second term favours models that are good alone. It should outweigh chance patterns and not
the real gain from blending, so ``pull`` is the ratio of the noise to the models' disagreement.
"""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pacblend._solvers.smooth import Curve, Problem
from pacblend._types import Floats

if TYPE_CHECKING:
    from pacblend._losses.base import Loss

_NOISE_RATIOS = 0.5, 8.0  # so that neither copies nor a wild model can set the scale


class Evidence(NamedTuple):
    """Some rows' terms, with sums over them that add across buckets."""

    terms: Floats  # (rows, models)
    y: Floats
    masses: Floats
    totals: Floats  # each model's loss
    disagreement: float

    def scaled(self, factor: float) -> "Evidence":
        """With every row's mass multiplied by ``factor``."""
        sums = factor * self.masses, factor * self.totals, factor * self.disagreement
        return Evidence(self.terms, self.y, *sums)


class Objective(ABC):
    def __init__(self, loss: "Loss") -> None:
        self.loss = loss

    def rows(self, terms: Floats, y: Floats, masses: Floats) -> Evidence:
        ordered, quartile = np.sort(terms, axis=1), terms.shape[1] // 4
        disagreement = self._disagreement(ordered[:, quartile], ordered[:, -1 - quartile])
        totals = self.totals(terms, y, masses)
        return Evidence(terms, y, masses, totals, float(masses @ disagreement))

    def totals(self, terms: Floats, y: Floats, masses: Floats) -> Floats:
        """The summed loss of each model or blend, from its first term on each row."""
        return masses @ self.loss.value(self.loss.with_target(terms, y))

    @abstractmethod
    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        """From the quartiles of the models' terms on each row."""

    @abstractmethod
    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        """The stage's problem, given the weights before it. No model may be perfect."""


def noise_ratio(relative_disagreement: float) -> float:
    least, most = _NOISE_RATIOS
    return max(least, 1 / max(relative_disagreement, 1 / most))


def penalised(curve: Curve, rows: Evidence, pull: float, ridge: float, unit: float) -> Problem:
    """``unit`` is about what fitting one weight to noise gains."""
    linear = pull / math.sqrt(rows.masses.sum()) * (rows.totals - rows.totals.min())
    return Problem(curve, rows.terms, rows.masses, linear, ridge, unit)
