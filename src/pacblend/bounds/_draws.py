"""Paying for an empirical risk that was itself estimated from posterior draws."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import plain
from pacblend.bounds._result import UNIT, Bound, LossRange, Range
from pacblend.bounds._scalar import kl_inverse_upper


def sampled_risk(
    estimate: ArrayLike, draws: ArrayLike, delta: ArrayLike, *, loss_range: Range = UNIT
) -> Bound:
    """A bound on a posterior's empirical risk from m draws of it: kl⁺(estimate, log(1/δ)/m).

    Its ``upper`` may stand for ``risk`` in any upper bound, whose failure probability then grows
    by this δ. `from_draws` does both steps.

    Parameters
    ----------
    estimate : float or array_like
        The mean empirical risk of the drawn hypotheses.
    draws : int or array_like
        m. The draws must be independent; those of a Markov chain do not qualify.
    delta, loss_range
        As in `seeger`.

    Returns
    -------
    Bound
        One-sided.
    """
    scale, draws, delta = LossRange.of(loss_range), check.whole("draws", draws), check.level(delta)
    estimate = scale.to_unit("risk", estimate)
    check.common_shape(risk=estimate, draws=draws, delta=delta)
    return scale.bound(kl_inverse_upper(estimate, -np.log(delta) / draws), delta)


def from_draws(
    bound: Callable[..., Bound],
    risk: ArrayLike,
    draws: ArrayLike,
    *,
    delta: ArrayLike = 0.05,
    **arguments: Any,
) -> Bound:
    """A bound whose empirical risk is estimated from posterior draws. Each step takes δ/2.

    Parameters
    ----------
    bound : callable
        A bound of this module for a bounded loss, such as `seeger`.
    risk, draws
        The ``estimate`` and ``draws`` of `sampled_risk`.
    delta : float or array_like, default=0.05
        The failure probability of the result.
    **arguments
        The bound's other arguments. They must be exact, not estimated from the draws.

    Returns
    -------
    Bound
        One-sided, even if ``bound`` is not.

    Examples
    --------
    >>> from pacblend.bounds import seeger
    >>> round(from_draws(seeger, risk=0.1, draws=10_000, kl=5.0, n=1000).upper, 3)
    0.165
    """
    delta = check.level(delta)
    sampled = sampled_risk(risk, draws, delta / 2, loss_range=arguments.get("loss_range", UNIT))
    result = bound(risk=sampled.upper, delta=delta / 2, **arguments)
    if math.isinf(result.trivial):
        raise InputError("A risk estimated from draws needs a bound for a bounded loss.")
    return replace(result, lower=None, delta=plain(delta))
