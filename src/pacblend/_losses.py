"""Losses. Each knows its value, its slope and its largest value.

Every loss here is a convex function of a few *terms* per row, and the terms are linear in the
weights: residuals, the probability of the true class, or whether a voter is wrong. So
``loss.value(loss.terms(predictions, y) @ weights)`` is the loss of a blend on each row, and
``loss.value(terms)`` is the loss of each model.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pacblend._types import Array, Floats

Range = tuple[float, float]


@dataclass(frozen=True)
class Loss(ABC):
    name: ClassVar[str]
    quadratic: ClassVar[bool] = False  # the sum of the squared terms, so a Gram matrix suffices
    probabilities: ClassVar[bool] = False  # whether predictions are class probabilities

    @property
    @abstractmethod
    def largest(self) -> float | None:
        """The largest possible loss on a row, or None if there is none."""

    @property
    def least(self) -> float:
        """The loss of a prediction that is exactly right."""
        return 0.0

    @abstractmethod
    def prepare(self, predictions: Array) -> Array:
        """The models' predictions as they enter a blend, in fitting and in predicting alike."""

    @abstractmethod
    def compare(self, prepared: Array, y: Array) -> Floats:
        """The terms, as (rows, terms per row, models), from prepared predictions."""

    def terms(self, predictions: Array, y: Array) -> Floats:
        """The terms from raw predictions."""
        return self.compare(self.prepare(predictions), y)

    def value(self, terms: Floats) -> Floats:
        """(rows, terms per row, ...) to (rows, ...)."""
        return np.square(terms[:, 0]) if terms.shape[1] == 1 else np.square(terms).sum(axis=1)

    def slope(self, terms: Floats) -> Floats:
        """The derivative of `value` in each term."""
        return 2 * terms

    @property
    def classifies(self) -> bool:
        return self.probabilities or self.clip is None

    @property
    def clip(self) -> Range | None:
        """If the only term is a prediction clipped to a range, minus y: that range."""
        return None


@dataclass(frozen=True)
class ResidualLoss(Loss):
    """A loss of prediction − y, with predictions clipped to the declared range if there is one."""

    y_range: Range | None = None

    @property
    def largest(self) -> float | None:
        if self.y_range is None:
            return None
        width = self.y_range[1] - self.y_range[0]
        return float(self.value(np.array([[width], [-width]])).max())

    @property
    def clip(self) -> Range:
        return self.y_range or (-math.inf, math.inf)

    def prepare(self, predictions: Array) -> Floats:
        values = np.asarray(predictions, dtype=np.float64)
        return values if self.y_range is None else np.clip(values, *self.y_range)

    def compare(self, prepared: Array, y: Array) -> Floats:
        return (prepared - y[:, None])[:, None, :]


@dataclass(frozen=True)
class Squared(ResidualLoss):
    name = "squared"
    quadratic = True


@dataclass(frozen=True)
class Pinball(ResidualLoss):
    name = "pinball"
    quantile: float = 0.5

    @property
    def slopes(self) -> tuple[float, float]:
        """The slopes for a prediction below and above y."""
        return -self.quantile, 1 - self.quantile

    def value(self, terms: Floats) -> Floats:
        below, above = self.slopes
        return np.maximum(below * terms[:, 0], above * terms[:, 0])

    def slope(self, terms: Floats) -> Floats:
        return np.where(terms < 0, *self.slopes)


@dataclass(frozen=True)
class Absolute(Pinball):
    name = "absolute"

    @property
    def slopes(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclass(frozen=True)
class BinaryBrier(Squared):
    """(p − y)², from the probability of class 1."""

    name = "brier"
    probabilities = True
    y_range: Range | None = (0.0, 1.0)


def _normalised(probabilities: Array) -> Floats:
    """Undo rounding, so that no loss can pass its largest value."""
    values = np.clip(np.asarray(probabilities, dtype=np.float64), 0, 1)
    return values / values.sum(axis=2, keepdims=True) if values.ndim == 3 else values


@dataclass(frozen=True)
class Brier(Loss):
    """The squared error summed over classes, from (rows, models, classes) and class numbers."""

    name = "brier"
    probabilities = True
    quadratic = True

    @property
    def largest(self) -> float:
        return 2.0

    def prepare(self, predictions: Array) -> Floats:
        return _normalised(predictions)

    def compare(self, prepared: Array, y: Array) -> Floats:
        terms = prepared.transpose(0, 2, 1).copy()
        terms[np.arange(len(y)), y.astype(np.intp)] -= 1
        return terms


@dataclass(frozen=True)
class LogLoss(Loss):
    """−log of the true class's probability, after mixing in a share of the uniform law.

    Predictions are (rows, models, classes), or (rows, models) for class 1 of two.
    """

    name = "log"
    probabilities = True
    classes: int = 2
    smoothing: float = 1e-3

    @property
    def largest(self) -> float:
        return math.log(self.classes / self.smoothing)

    @property
    def least(self) -> float:
        return -math.log1p(self.smoothing / self.classes - self.smoothing)

    def prepare(self, predictions: Array) -> Floats:
        return (1 - self.smoothing) * _normalised(predictions) + self.smoothing / self.classes

    def compare(self, prepared: Array, y: Array) -> Floats:
        if prepared.ndim == 2:
            return np.where(y[:, None] == 1, prepared, 1 - prepared)[:, None, :]
        return prepared[np.arange(len(y)), :, y.astype(np.intp)][:, None, :]

    def value(self, terms: Floats) -> Floats:
        return -np.log(terms[:, 0])

    def slope(self, terms: Floats) -> Floats:
        return -1 / terms


@dataclass(frozen=True)
class Tandem(Loss):
    """The squared weight of the voters that are wrong. Four times it bounds a vote's error."""

    name = "vote"
    quadratic = True

    @property
    def largest(self) -> float:
        return 1.0

    def prepare(self, predictions: Array) -> Array:
        return predictions

    def compare(self, prepared: Array, y: Array) -> Floats:
        return (prepared != y[:, None]).astype(np.float64)[:, None, :]
