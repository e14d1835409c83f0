"""With row weights the risk is E[weight × loss] / E[weight]. This bounds the denominator."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from pacblend._certify.cuts import Cuts, Cutting, SingleCutter
from pacblend._engine.extremes import LOSS
from pacblend._engine.histogram import Histogram, bet
from pacblend._types import Floats

NO_WEIGHT = (
    "There is no certificate, because the few rows that a weighted bound must set aside hold "
    "nearly all the weight."
)
WEIGHTS_ASSUMED = (
    "Each row's weight is drawn with the row, as an exposure is. Counts of repeated rows, and "
    "weights worked out from the table (to balance classes, say), void the certificate."
)
_STAKES = 16


def with_heaviest(cut: Cutting, side: int, count: int) -> tuple[Cuts, float]:
    """Spend the last of ``count`` cuts on the heaviest unit left, whose weight caps the others'."""
    numbers, *caps = cut(side, count - 1)
    left = np.array(cut.weights)
    left[numbers] = -1
    heaviest = SingleCutter(cut.seed, left[None])(LOSS, 1)
    return Cuts(np.union1d(numbers, heaviest.numbers), *caps), float(heaviest.caps[0])


def least_mean(weights: Floats, log_delta: float) -> float:
    """The largest m at which a bet that the weights exceed m has won enough. It needs no cap."""
    if not weights.any():
        return 0.0
    # The factor is concave in the weight, so splitting each between its bin's edges is safe.
    values, masses = Histogram(weights.max()).add(weights).atoms()
    stakes = np.geomspace(0.999, min(0.5, 0.5 / math.sqrt(len(weights))), _STAKES)[:, None]

    def surplus(log_mean: float) -> float:
        growth = np.log1p(stakes * (values * math.exp(-log_mean) - 1)) @ masses
        return float(logsumexp(growth)) - math.log(_STAKES) + log_delta

    high = math.log(weights.mean() / weights.max())
    if surplus(high - 30) <= 0:
        return 0.0
    return float(weights.max() * math.exp(brentq(surplus, high - 30, high, xtol=1e-12) - 1e-11))


def greatest_mean(weights: Floats, cap: float, log_delta: float) -> float:
    return cap * bet(*Histogram(cap).add(weights).atoms(), len(weights), log_delta)
