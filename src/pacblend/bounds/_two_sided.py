"""The bounds with no parameter. Each holds on both sides, and for all posteriors, at once."""

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.bounds._result import UNIT, Arguments, Bound, Range
from pacblend.bounds._scalar import kl_inverse_lower, kl_inverse_upper


def mcallester(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: Range = UNIT,
) -> Bound:
    """McAllester's bound: |R − r| ≤ √((K + log(4n/δ))/(2n − 1)).

    The arguments are as in `seeger`, which is never looser. ``upper`` and ``lower`` hold together.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range)
    return _around(s, np.sqrt((s.kl + np.log(4 * s.n) - np.log(s.delta)) / (2 * s.n - 1)))


def seeger(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: Range = UNIT,
) -> Bound:
    """Seeger's bound, with Maurer's constant: kl(r‖R) ≤ (K + log(2√n/δ))/n.

    R is the true risk of a hypothesis drawn from the posterior ρ. For a convex loss it is at least
    the risk of the ρ-mean predictor. The examples must be i.i.d.; the prior, δ and the range must
    not depend on them, but ρ may.

    Parameters
    ----------
    risk : float or array_like
        r, the mean under ρ of the hypotheses' empirical risks.
    kl : float or array_like
        K = KL(ρ‖prior), in nats. Infinity gives the trivial bound.
    n : int or array_like
        The number of examples, not counting any that shaped the prior or the hypotheses.
    delta : float or array_like, default=0.05
        The probability that the bound fails.
    loss_range : (float, float), default=(0, 1)
        Where the loss lies on every possible example. The formula applies to the loss mapped to
        [0, 1]; arguments and results are in the loss's own units.

    Returns
    -------
    Bound
        ``upper`` and ``lower`` hold together.

    Examples
    --------
    >>> round(seeger(risk=0.1, kl=5.0, n=1000, delta=0.05).upper, 4)
    0.1531
    """
    s = Arguments.of(risk, kl, n, delta, loss_range)
    c = _budget(s)
    return s.scale.bound(kl_inverse_upper(s.risk, c), s.delta, kl_inverse_lower(s.risk, c))


def seeger_pinsker(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: Range = UNIT,
) -> Bound:
    """Seeger's bound relaxed by Pinsker's inequality: |R − r| ≤ √(c/2).

    Here c = (K + log(2√n/δ))/n. It holds whenever `seeger` does.

    The arguments are as in `seeger`. ``upper`` and ``lower`` hold together.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range)
    return _around(s, np.sqrt(_budget(s) / 2))


def seeger_bernstein(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: Range = UNIT,
) -> Bound:
    """Seeger's bound relaxed to Bernstein's form: |R − r| ≤ √(2r(1 − r)c) + 4c/3.

    Here c = (K + log(2√n/δ))/n. It holds whenever `seeger` does.

    The arguments are as in `seeger`. ``upper`` and ``lower`` hold together.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range)
    c = _budget(s)
    # Past c = 1 the last term alone is trivial, and 0·∞ must not make it NaN.
    spread = 2 * s.risk * (1 - s.risk) * np.minimum(c, 1e300)
    return _around(s, np.sqrt(spread) + c / 0.75)


def _budget(s: Arguments) -> Floats:
    return (s.kl + np.log(2 * np.sqrt(s.n)) - np.log(s.delta)) / s.n


def _around(s: Arguments, radius: Floats) -> Bound:
    return s.scale.bound(s.risk + radius, s.delta, s.risk - radius)
