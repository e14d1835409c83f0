"""Audibert's bound, R ≤ b + aΨ(a)V, with the three sound ways to get the true variance V."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._catoni import positive_root
from pacblend.bounds._checks import Value, plain
from pacblend.bounds._grid import Domain, tempered
from pacblend.bounds._result import UNIT, Arguments, Bound, LossRange, Range, capped
from pacblend.bounds._scalar import psi


def variance_price(a: ArrayLike) -> Floats:
    """aΨ(a), kept finite so that it can multiply a variance of 0."""
    return np.minimum(a * psi(a), 1e300)


def audibert_known_variance(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance: ArrayLike,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """Audibert's bound of 2004 with a promised variance: R ≤ b + aΨ(a)V.

    Parameters
    ----------
    risk, kl, n, delta, lam, loss_range
        As in `catoni_2007`, which defines a and b.
    variance : float or array_like
        V, at least the posterior's mean of the loss's **true** variance over examples, in the
        loss's units squared. A sample variance makes the bound false: give that to
        `audibert_sample_variance`.

    Returns
    -------
    Bound
        One-sided.
    """
    variance = LossRange.of(loss_range).variance_to_unit("variance", variance)
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam, variance=variance)
    return tempered(s, lambda a, b: b + variance_price(a) * variance, lam, Domain(s.n))


def audibert_bernoulli_variance(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """Audibert's bound with the greatest possible variance: the root of R = b + aΨ(a)R(1 − R).

    The arguments are as in `catoni_2007`, which defines a and b and is never looser at the same λ.
    The bound is one-sided.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam)

    def formula(a: Floats, b: Floats) -> Floats:
        price = variance_price(a)
        return np.where(b < 1, positive_root(price, 1 - price, np.minimum(b, 1)), 1)

    return tempered(s, formula, lam, Domain(s.n))


def variance_domain(n: Value) -> Domain:
    return Domain(n, below=2 * (n - 1), limit="below 2(n − 1)")


def variance_upper(
    sample_variance: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """A bound on the true variance: V ≤ (v + (K + log(1/δ))/λ)/(1 − λ/(2(n − 1))).

    Due to Tolstikhin and Seldin (2013). V is the posterior's mean of the loss's variance.

    Parameters
    ----------
    sample_variance : float or array_like
        v, the posterior's mean of each hypothesis's sample variance (divisor n − 1).
    kl, n, delta, lam, loss_range
        As in `catoni_2007`, with n at least 2 and λ below 2(n − 1).

    Returns
    -------
    Bound
        In the loss's units squared, capped at a quarter of the squared range.
    """
    scale = LossRange.of(loss_range)
    sample = scale.variance_to_unit("sample_variance", sample_variance)
    n = check.whole("n", n, 2)
    s = Arguments.of(scale.low, kl, n, delta, scale, lam=lam, sample_variance=sample)

    def formula(lam: Floats, cost: Floats) -> Floats:
        return (sample + (s.kl + cost) / lam) / ((2 * (n - 1) - lam) / (2 * (n - 1)))

    raw, lam = variance_domain(n).least(formula, lam, s.delta)
    square = scale.width * scale.width
    return capped(raw * square, s.delta, square / 4, lam=lam)


def audibert_sample_variance(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    sample_variance: ArrayLike,
    lam: ArrayLike | None = None,
    lam_variance: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """Audibert's bound with a certified variance. It gains when the loss varies little.

    Half of δ goes to `variance_upper`, and half to `audibert_known_variance` with its result.

    Parameters
    ----------
    risk, kl, n, delta, lam, loss_range
        As in `catoni_2007`.
    sample_variance, lam_variance
        The ``sample_variance`` and ``lam`` of `variance_upper`.

    Returns
    -------
    Bound
        One-sided.
    """
    delta = check.level(delta)
    if lam_variance is not None:
        variance_domain(check.whole("n", n, 2)).checked(lam_variance, "lam_variance")
    variance = variance_upper(
        sample_variance, kl, n, delta / 2, lam=lam_variance, loss_range=loss_range
    )
    bound = audibert_known_variance(
        risk, kl, n, delta / 2, variance=variance.upper, lam=lam, loss_range=loss_range
    )
    return replace(bound, delta=plain(delta))
