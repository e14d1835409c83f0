"""Minimising a bound that has no parameter, along a path of posteriors indexed by λ."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._divergence import Gibbs, tilt
from pacblend.bounds._result import UNIT, Bound, LossRange, Posterior, Range
from pacblend.bounds._two_sided import mcallester


def posterior(gibbs: Gibbs, bound: Bound, beta: float | None = None) -> Posterior:
    return Posterior(**vars(bound), **vars(gibbs), beta=beta)


def geometric(low: float, high: float, ratio: float) -> Floats:
    """From low to high, with neighbours at most this ratio apart."""
    return np.geomspace(low, high, max(2, math.ceil(math.log(high / low, ratio)) + 1))


def least_on_path(
    path: Callable[[float], Gibbs], bound: Callable[[ArrayLike, ArrayLike], Bound], lams: Floats
) -> Posterior:
    """Scan these λ, then refine the lowest dips: there can be several local minima.

    ``bound`` takes a risk and a divergence. It holds for all posteriors at once, so the search
    costs no confidence.
    """
    from scipy.optimize import minimize_scalar

    def solution(lam: float) -> Posterior:
        gibbs = path(lam)
        return posterior(gibbs, replace(bound(gibbs.risk, gibbs.kl), lam=float(lam)))

    values = bound(*np.array([(point.risk, point.kl) for point in map(path, lams)]).T).raw
    padded = np.pad(values, 1, constant_values=math.inf)
    dips = np.flatnonzero((values < padded[:-2]) & (values <= padded[2:]))
    found = [solution(lams[values.argmin()])]
    for dip in dips[values[dips].argsort()[:3]]:
        ends = np.log(lams[[max(dip - 1, 0), min(dip + 1, len(lams) - 1)]])
        best = minimize_scalar(lambda x: solution(math.exp(x)).raw, bounds=ends, method="bounded")
        found.append(solution(math.exp(best.x)))
    return min(found, key=lambda candidate: candidate.raw)


def mcallester_minimiser(
    risks: ArrayLike,
    prior: ArrayLike | None,
    n: int,
    delta: float = 0.05,
    *,
    loss_range: Range = UNIT,
) -> Posterior:
    """The posterior that minimises `mcallester`, exactly.

    With m = 2n − 1 and L = log(4n/δ), it is the Gibbs posterior at a root of
    λ = √(4m (KL(λ) + L)). Every root lies within 4m above √(4mL). There may be several, and the
    one with the least bound is returned. The bound has no λ in it, so this choice is free.

    Parameters
    ----------
    risks : array_like of shape (d,)
        Each hypothesis's empirical risk.
    prior : array_like of shape (d,), or None for uniform
    n, delta, loss_range
        As in `seeger`.

    Returns
    -------
    Posterior
        Its ``lam`` applies to the risks mapped to [0, 1].
    """
    from scipy.optimize import brentq

    scale = LossRange.of(loss_range)
    risks = check.filled("risks", scale.to_unit("risks", risks), (1,), "a vector")
    prior = check.distribution("prior", prior, len(risks))
    rows, delta = check.single("n", check.whole("n", n)), check.single("delta", check.level(delta))
    span, confidence = 4 * (2 * rows - 1), math.log(4 * rows) - math.log(delta)

    def excess(lam: float) -> float:
        return lam - math.sqrt(span * (tilt(risks, prior, lam).kl + confidence))

    def solution(lam: float) -> Posterior:
        gibbs = tilt(risks, prior, lam)
        gibbs = replace(gibbs, risk=scale.from_unit(gibbs.risk))
        bound = mcallester(gibbs.risk, gibbs.kl, rows, delta, loss_range=scale)
        return posterior(gibbs, replace(bound, lam=lam))

    # The divergence grows with λ, so its two limits bracket the roots more tightly still.
    low = math.sqrt(span * confidence)
    high = min(low + span, math.sqrt(span * (tilt(risks, prior, math.inf).kl + confidence)))
    lams = geometric(0.99 * low, 1.01 * high, 1.01)
    past = np.array([excess(lam) >= 0 for lam in lams])
    roots = (brentq(excess, lams[k], lams[k + 1]) for k in np.flatnonzero(~past[:-1] & past[1:]))
    return min(map(solution, roots), key=lambda candidate: candidate.raw)
