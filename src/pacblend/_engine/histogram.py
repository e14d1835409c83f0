"""A mergeable histogram of losses, from which the betting bound follows on the safe side."""

import math
from typing import Self

import numpy as np

from pacblend._types import Floats
from pacblend.bounds._wealth import default_stakes, log_growth, wealth_bound

# A bin is a float64's exponent and leading six bits: 64 bins an octave, from 2⁻⁴⁸ up to 1.
_SHIFT = 52 - 6
_BASE = ((1023 - 48) << 6) - 1
_BINS = 48 * 64 + 2
_EDGES = ((np.arange(_BINS + 1, dtype=np.int64) + _BASE) << _SHIFT).view(np.float64)
_EDGES[0] = 0.0


class Histogram:
    """Values in [−scale, scale]. Zeros add nothing to a bound, so unscored pairs may enter as 0."""

    def __init__(self, scale: float, compiled: bool = False) -> None:
        self.scale, self.compiled = scale, compiled
        self.bins = np.zeros((2, _BINS, 2))  # sign, bin, (count, sum of sizes)

    def add(self, values: Floats) -> Self:
        values, scale = values.ravel(), self.scale or 1.0
        if self.compiled:
            from pacblend._engine.kernels import tally

            tally(values, scale, _SHIFT, _BASE, self.bins)
            return self
        sizes = np.minimum(np.abs(values) / scale, 1.0)  # only rounding can take a size past 1
        places = np.maximum((sizes.view(np.int64) >> _SHIFT) - _BASE, 0) + _BINS * (values < 0)
        self.bins[..., 0] += np.bincount(places, minlength=2 * _BINS).reshape(2, -1)
        self.bins[..., 1] += np.bincount(places, sizes, 2 * _BINS).reshape(2, -1)
        return self

    def merge(self, other: Self, times: float = 1.0) -> Self:
        self.bins += times * other.bins
        return self

    def atoms(self) -> tuple[Floats, Floats]:
        """Scaled values and their masses, with each value split between the edges of its bin.

        The split keeps the mean, and −log(1 − λx) is convex, so it can only raise a bound.
        """
        counts, sums = self.bins[..., 0], self.bins[..., 1]
        above = np.clip((sums - counts * _EDGES[:-1]) / np.diff(_EDGES), 0, counts)
        masses = counts - above
        masses[:, 1:] += above[:, :-1]  # the last bin holds exactly 1
        values = np.array([_EDGES[:-1], -_EDGES[:-1]])
        return values[masses > 0], masses[masses > 0]


def bet(values: Floats, masses: Floats, n: float, log_delta: float, low: float = 0.0) -> float:
    """The betting bound on the mean of ``n`` values in [low, 1], given as atoms."""
    if n <= 0:
        return 1.0
    stakes, prior = default_stakes(n, math.exp(max(log_delta, -700)))
    return wealth_bound(log_growth(values, masses, stakes), n, stakes, prior, -log_delta, low)
