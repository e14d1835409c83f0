"""The log loss of class probabilities."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import entr

from pacblend._arguments import share
from pacblend._formula import Term
from pacblend._losses.base import ClassLoss, normalised
from pacblend._losses.objective import Evidence, Objective, noise_ratio, penalised
from pacblend._solvers.smooth import Problem
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class LogLoss(ClassLoss):
    """−log of the true class's probability, after mixing in a share of the uniform law.

    Predictions are (rows, models, classes), or (rows, models) for class 1 of two.
    """

    name = "log"
    measure = "log loss"
    classes: int = 2
    smoothing: float = 1e-3

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(2, share("smoothing", parameters.get("smoothing", cls.smoothing)))

    def for_classes(self, count: int) -> Self:
        return replace(self, classes=count)

    @property
    def largest(self) -> float:
        return math.log(self.classes / self.smoothing)

    @property
    def least(self) -> float:
        return -math.log1p(self.smoothing / self.classes - self.smoothing)

    @property
    def handicap(self) -> float:
        return -math.log1p(-self.smoothing)

    def assumptions(self) -> Iterator[str]:
        yield from super().assumptions()
        yield f"A share {self.smoothing:g} of each probability is spread evenly."

    def prepare(self, predictions: Array) -> Floats:
        return (1 - self.smoothing) * normalised(predictions) + self.smoothing / self.classes

    def prepare_formula(self, cells: list[Term]) -> list[Term]:
        even = self.smoothing / self.classes
        return [cell * (1 - self.smoothing) + even for cell in super().prepare_formula(cells)]

    def compare(self, prepared: Array, y: Array) -> Floats:
        if prepared.ndim == 2:
            return np.where(y[:, None] == 1, prepared, 1 - prepared)[:, None, :]
        return prepared[np.arange(len(y)), :, y.astype(np.intp)][:, None, :]

    def value(self, terms: Floats) -> Floats:
        return -np.log(terms[:, 0])

    def slope(self, terms: Floats) -> Floats:
        return -1 / terms

    def gradient(self, blend: Floats, y: Array) -> Floats:
        slopes = super().gradient(blend, y)
        if blend.ndim == 1:
            return np.where(y == 1, slopes, -slopes)
        return slopes[:, None] * (y[:, None] == np.arange(blend.shape[1]))

    def errors(self, terms: Floats) -> Floats:
        return 1 - terms

    def risk_of_shares(self, shares: Floats) -> float:
        return float(entr(shares).sum())

    def objective(self) -> Objective:
        return LogObjective(self)


class LogObjective(Objective):
    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        return np.log(high / low) ** 2

    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        ratio = noise_ratio(math.sqrt(rows.disagreement / rows.masses.sum()))
        return penalised(_Log(), rows, pull=2.2 * ratio, ridge=5.0, unit=1.0)


class _Log:
    def value(self, blend: Floats) -> Floats:
        return -np.log(blend)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        first = -1 / blend
        return first, first * first
