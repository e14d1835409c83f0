"""The betting bound's arithmetic: stakes, and the level at which the bettor's wealth is enough."""

import math

import numpy as np

from pacblend._types import Floats

_SPREADS = 2 ** (-np.arange(21) / 2)  # standard deviations of the scaled loss, from 1 to 0.001
_LIKELIEST = 0.25
_BOLDEST, _BOLD_MASS = 0.999, 0.45


def default_stakes(n: float, delta: float) -> tuple[Floats, Floats]:
    """Stakes in (0, 1) and their prior masses. They depend on n and δ, never on the losses.

    Each stake suits one spread of the losses. The last is for losses far below their largest
    value, which is usual with a declared range.
    """
    ideal = math.sqrt(2 * max(-math.log(delta), 0.01) / n) / _SPREADS
    stakes = np.minimum(ideal / np.hypot(1, ideal), _BOLDEST)
    masses = np.minimum(_SPREADS / _LIKELIEST, (_LIKELIEST / _SPREADS) ** 4)
    masses *= (1 - _BOLD_MASS) / masses.sum()
    return np.append(stakes, _BOLDEST), np.append(masses, _BOLD_MASS)


def log_growth(values: Floats, masses: Floats, stakes: Floats) -> Floats:
    """A(λ) = Σ mass·log(1 − λ·value) at each stake λ, for values of at most 1."""
    return np.log1p(-stakes[:, None] * values) @ masses


def wealth_bound(
    growth: Floats, n: float, stakes: Floats, prior: Floats, log_threshold: float, low: float = 0.0
) -> float:
    """The least μ in [low, 1] where Σ prior·exp(A(λ) − n·log(1 − λμ)) reaches the threshold, or 1.

    The log of that sum is convex and increasing in μ, so Newton's method from above stays above
    the root: every iterate is a valid bound.
    """
    offset = np.log(prior) + growth - log_threshold
    with np.errstate(over="ignore"):
        # Where one stake alone reaches the threshold, the mixture has.
        level = min(1.0, float((-np.expm1(offset / n) / stakes).min()))
    for _ in range(60):
        terms = offset - n * np.log1p(-stakes * level)
        top = terms.max()
        if level <= low or not np.isfinite(top):
            break
        shares = np.exp(terms - top)
        excess = top + math.log(shares.sum())
        step = excess * shares.sum() / (n * shares @ (stakes / (1 - stakes * level)))
        if step <= 1e-13 * abs(level):
            break
        level -= step
    return float(min(1.0, max(low, level + 1e-12 * abs(level))))
