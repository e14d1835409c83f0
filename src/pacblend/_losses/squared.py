"""The squared error, and the Brier score."""

from dataclasses import dataclass

import numpy as np

from pacblend._losses.base import ClassLoss, Loss, Range, ResidualLoss, normalised
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Squared(ResidualLoss):
    name = "squared"
    measure = "mean squared error"
    root = "RMSE"
    lighter = "absolute"
    quadratic = True
    squared_residual = True

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Two points with the targets' mean and variance."""
        mean = self.best_constant(y, weights)
        spread = np.sqrt(weights @ np.square(y - mean) / weights.sum())
        return np.array([mean - spread, mean + spread]), np.full(2, weights.sum() / 2)


@dataclass(frozen=True)
class BinaryBrier(Squared):
    """(p − y)², from the probability of class 1."""

    name = "brier"
    measure = "Brier score"
    root = lighter = None  # type: ignore[assignment]
    suspect = ClassLoss.suspect
    classifies = True
    probabilities = True
    y_range: Range | None = (0.0, 1.0)

    def for_classes(self, count: int) -> Loss:
        return Brier()


@dataclass(frozen=True)
class Brier(ClassLoss):
    """The squared error summed over classes, from (rows, models, classes) and class numbers."""

    name = BinaryBrier.name
    measure = BinaryBrier.measure
    quadratic = True

    @property
    def largest(self) -> float:
        return 2.0

    def prepare(self, predictions: Array) -> Floats:
        return normalised(predictions)

    def compare(self, prepared: Array, y: Array) -> Floats:
        terms = prepared.transpose(0, 2, 1).copy()
        terms[np.arange(len(y)), y.astype(np.intp)] -= 1
        return terms

    def gradient(self, blend: Floats, y: Array) -> Floats:
        return self.slope(self.compare(blend[:, None], y))[:, :, 0]

    def risk_of_shares(self, shares: Floats) -> float:
        return float(1 - shares @ shares)
