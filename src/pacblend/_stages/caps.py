"""How large a predictor's loss can be on a region, given how large each model's can.

docs/theory/corrections.md derives each cap. One that is too low gives a false certificate.
"""

import math
from dataclasses import dataclass

import numpy as np

from pacblend._losses import Loss, Squared
from pacblend._types import Floats, Ints

_ALL = slice(None)
_USUAL_REACHES = (0.02, 0.06, 0.12, 0.25)  # of a correction, over the blend's largest error


def allows_shifts(loss: Loss) -> bool:
    """Whether a prediction that moves by a known amount raises the loss by a known amount."""
    return isinstance(loss, Squared) or loss.steepest is not None


@dataclass(frozen=True, eq=False)
class Caps:
    """A *value* is a unit's weighted loss or, for a gain, the ``excess`` over the baseline's."""

    loss: Loss
    values: Floats  # each model's largest, or one for all
    losses: Floats  # each model's largest weighted loss, likewise
    excess: bool = False
    heaviest: float = 1.0  # the largest weight of a unit

    @property
    def anywhere(self) -> float:
        """For any prediction that the loss allows."""
        return math.inf if self.loss.largest is None else self.loss.largest * self.heaviest

    def blend(self, weights: Floats, columns: Ints | slice = _ALL) -> Floats:
        """For each blend in (..., columns) of simplex weights."""
        return _mixed(self.values, weights, columns, self.loss.quadratic and not self.excess)

    def envelope(self, columns: Ints | slice) -> float:
        """For a number that lies between the least and the greatest of these models'."""
        return float((self.values if len(self.values) == 1 else self.values[columns]).max())

    def shifted(self, weights: Floats, columns: Ints | slice, reach: float) -> float:
        """For a number within ``reach`` of a blend, and inside any declared range."""
        cap, steepest = float(self.blend(weights, columns)), self.loss.steepest
        if not reach:
            return cap
        if steepest is not None:
            return min(cap + steepest * reach * self.heaviest, self.anywhere)
        assert allows_shifts(self.loss)
        error = math.sqrt(_mixed(self.losses, weights, columns, roots=True))
        step = reach * math.sqrt(self.heaviest)
        return min(cap + step * (2 * error + step), self.anywhere)

    def corrected(self, weights: Floats) -> Floats:
        """Guesses at the cap of this blend once it is corrected. They only place the stakes."""
        if self.loss.probabilities:
            return np.array([self.anywhere])
        if not allows_shifts(self.loss):
            return np.array([self.blend(weights), self.values.max()])
        worst = float(_mixed(self.losses, weights, _ALL, self.loss.quadratic)) / (
            self.heaviest or 1
        )
        error = math.sqrt(worst) if self.loss.steepest is None else worst / self.loss.steepest
        return np.array([self.shifted(weights, _ALL, share * error) for share in _USUAL_REACHES])


def _mixed(caps: Floats, weights: Floats, columns: Ints | slice, roots: bool) -> Floats:
    if caps.min() == caps.max():
        return np.full(weights.shape[:-1], caps[0])
    return np.square(weights @ np.sqrt(caps[columns])) if roots else weights @ caps[columns]
