"""Bounds for one fixed predictor, from examples that played no part in choosing it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc

from pacblend._types import Array, Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._result import UNIT, Bound, LossRange, Range
from pacblend.bounds._wealth import default_stakes, log_growth, wealth_bound

_TAIL_ERROR = 1e-12  # relative room for rounding in the tail probabilities
_BLOCK = 16_384


def binomial(errors: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05) -> Bound:
    """The exact (Clopper–Pearson) bound on an error rate.

    ``upper`` is the rate at which so few errors have probability δ, and ``lower`` the rate at which
    so many have. Each is one-sided: alone it holds with probability 1 − δ, and the two hold
    together with probability 1 − 2δ.

    Parameters
    ----------
    errors : int or array_like
        How many of the examples the predictor got wrong.
    n : int or array_like
        The number of i.i.d. examples, none of them used to choose the predictor.
    delta : float or array_like, default=0.05

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(binomial(errors=0, n=100).upper, 4)
    0.0295
    """
    errors, n, delta = check.whole("errors", errors, 0), check.whole("n", n), check.level(delta)
    check.common_shape(errors=errors, n=n, delta=delta)
    check.require("errors", errors, errors <= n, "at most n")
    # SciPy's beta quantiles can be far off (at 1,000 errors in 10⁹), so invert its tails instead.
    upper = _bracket(lambda q: betaincc(errors + 1, np.maximum(n - errors, 1), q) <= delta)[1]
    lower = _bracket(lambda q: betainc(np.maximum(errors, 1), n - errors + 1, q) > delta)[0]
    upper = np.where(errors < n, np.minimum(upper * (1 + _TAIL_ERROR), 1), 1)
    return LossRange(*UNIT).bound(upper, delta, np.where(errors > 0, lower * (1 - _TAIL_ERROR), 0))


def _bracket(is_past: Callable[[Floats], Array]) -> tuple[Floats, Floats]:
    """The neighbouring floats in [0, 1] between which a condition turns true.

    Positive floats are ordered as their bit patterns are, so bisecting those takes 62 steps.
    """
    low, high = np.array(0.0).view(np.int64), np.array(1.0).view(np.int64)
    for _ in range(62):
        middle = (low + high) // 2
        past = is_past(middle.view(np.float64))
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return low.view(np.float64), high.view(np.float64)


def betting(losses: ArrayLike, delta: float = 0.05, loss_range: Range = UNIT) -> Bound:
    """The betting bound on the mean of a bounded loss. It adapts to the loss's variance.

    With the losses mapped to [0, 1], it is the least μ at which the wealth
    Σₖ pₖ Πᵢ (1 − λₖℓᵢ)/(1 − λₖμ) reaches 1/δ. The stakes λₖ and their masses pₖ depend on n and δ
    alone. At the true mean the wealth has expectation 1, so Markov's inequality gives the bound.

    Parameters
    ----------
    losses : array_like of shape (n,)
        The predictor's loss on i.i.d. examples, none of them used to choose it.
    delta : float, default=0.05
    loss_range : (float, float), default=(0, 1)
        Where the loss lies on every possible example.

    Returns
    -------
    Bound
        One-sided. For a lower bound, negate the losses and the range.
    """
    scale, delta = LossRange.of(loss_range), check.single("delta", check.level(delta))
    values = check.filled("losses", scale.to_unit("losses", losses), (1,), "a non-empty vector")
    n = len(values)
    stakes, prior = default_stakes(n, delta)
    growth = np.zeros(len(stakes))
    for block in np.array_split(values, math.ceil(n / _BLOCK)):
        growth += log_growth(block, np.ones(len(block)), stakes)
    return scale.bound(np.asarray(wealth_bound(growth, n, stakes, prior, -math.log(delta))), delta)
