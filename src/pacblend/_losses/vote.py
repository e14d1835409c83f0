"""The loss that stands in for the error rate of a weighted majority vote."""

from dataclasses import dataclass

import numpy as np

from pacblend._losses.base import ClassLoss
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Tandem(ClassLoss):
    """The squared weight of the voters that are wrong. A wrong vote needs a weight of a half."""

    name = "vote"
    measure = "error rate"
    suspect = "That is common when one class is rare. Otherwise check the labels"
    probabilities = False
    votes = True
    quadratic = True
    blend_factor = 4.0
    drawn_factor = 2.0

    @property
    def largest(self) -> float:
        return 1.0

    def prepare(self, predictions: Array) -> Array:
        return predictions

    def compare(self, prepared: Array, y: Array) -> Floats:
        return (prepared != y[:, None]).astype(np.float64)[:, None, :]

    def risk_of_shares(self, shares: Floats) -> float:
        return float(1 - shares.max())
