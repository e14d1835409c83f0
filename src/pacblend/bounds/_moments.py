"""Zhang's bound and the logarithmic transforms. Here λ applies to the loss in its own units."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value
from pacblend.bounds._grid import Domain
from pacblend.bounds._result import Bound, capped

Proxy = Callable[[Floats, float], Floats]  # (losses, λ) to each hypothesis's transformed risk


def moment_domain(n: Value, moment: Value) -> Domain:
    return Domain(n, unit=np.sqrt(moment))


def log_domain(n: Value, loss_max: Value) -> Domain:
    return Domain(n, below=n / loss_max, limit="below n/loss_max", unit=loss_max)


def zhang_second_moment(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    second_moment: ArrayLike,
    lam: ArrayLike | None = None,
) -> Bound:
    """Zhang's bound of 2005 for a nonnegative loss with no largest value: R ≤ b + aM/2.

    Here a = λ/n and b = r + (K + log(1/δ))/λ. For a bounded loss Zhang's bound is `catoni_2007`.

    Parameters
    ----------
    risk, kl, n, delta
        As in `seeger`.
    second_moment : float or array_like
        M, a promise made in advance that the posterior's mean of E ℓ² is no larger. An estimate
        from the sample does not qualify.
    lam : float or array_like, optional
        Fixed in advance. By default it is the best of `lambda_grid` divided by √M, paid for.

    Returns
    -------
    Bound
        One-sided, and not capped.
    """
    risk = check.nonnegative("risk", check.finite("risk", risk))
    return _zhang(risk, kl, n, delta, lam, check.positive("second_moment", second_moment))


def zhang_subgaussian(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance_proxy: ArrayLike,
    lam: ArrayLike | None = None,
) -> Bound:
    """Zhang's bound for a real loss with a sub-Gaussian lower tail: R ≤ b + as²/2.

    Parameters
    ----------
    risk, kl, n, delta, lam
        As in `zhang_second_moment`, with s² in place of M.
    variance_proxy : float or array_like
        s², a promise made in advance that log E exp(−t(ℓ − R)) ≤ t²s²/2 for every hypothesis and
        every t > 0.

    Returns
    -------
    Bound
        One-sided, and not capped.
    """
    moment = check.positive("variance_proxy", variance_proxy)
    return _zhang(check.finite("risk", risk), kl, n, delta, lam, moment)


def _zhang(
    risk: Floats,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    lam: ArrayLike | None,
    moment: Floats,
) -> Bound:
    kl, n, delta = check.divergence("kl", kl), check.whole("n", n), check.level(delta)
    check.common_shape(risk=risk, kl=kl, n=n, delta=delta, lam=lam, moment=moment)
    raw, lam = moment_domain(n, moment).least(
        lambda lam, cost: risk + (kl + cost) / lam + lam / n * moment / 2, lam, delta
    )
    return capped(raw, delta, math.inf, lam=lam)


def log_proxy(losses: Floats, lam: float) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.minimum(lam / len(losses) * losses, 1)).sum(axis=0) / lam


def soft_proxy(losses: Floats, lam: float) -> Floats:
    # Clipping lowers the logarithm, and so can only raise the bound.
    scaled = np.clip(lam / len(losses) * losses, -1e150, 1e150)
    return -np.log1p(scaled * (scaled / 2 - 1)).sum(axis=0) / lam


def log_transform(
    losses: ArrayLike,
    kl: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_max: float,
    lam: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Bound:
    """The bound on the logarithmic transform of the loss: R ≤ ř + (K + log(1/δ))/λ.

    Here ř is the posterior's mean of −(1/λ) Σᵢ log(1 − λℓᵢ/n). It adapts to the loss's second
    moment without being told it.

    Parameters
    ----------
    losses : array_like of shape (n,) or (n, d)
        The losses on each example, of one hypothesis (a point mass) or of d.
    kl, delta
        As in `seeger`.
    loss_max : float
        The loss lies in [0, loss_max] on every possible example. Without such a limit the bound
        is false, however small the observed losses are.
    lam : float or array_like, optional
        Fixed in advance, and below n/loss_max. By default it is the best of `lambda_grid` divided
        by ``loss_max``, paid for.
    weights : array_like of shape (d,)
        The posterior, for a matrix of losses.

    Returns
    -------
    Bound
        One-sided, with ř as ``proxy``.
    """
    largest = check.single("loss_max", check.positive("loss_max", loss_max))
    remedy = "loss_max must hold for every possible example, seen or not."
    values, weights = _columns(check.within("losses", losses, 0, largest, remedy), weights)
    domain = log_domain(len(values), largest)
    return _transformed(log_proxy, values, weights, kl, delta, lam, domain, 0.0, largest)


def soft_truncation(
    losses: ArrayLike,
    kl: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    second_moment: ArrayLike,
    lam: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Bound:
    """The bound for heavy tails: R ≤ r̃ + aM/2 + (K + log(1/δ))/λ, with a = λ/n.

    Here r̃ is the posterior's mean of −(1/λ) Σᵢ log(1 − aℓᵢ + (aℓᵢ)²/2), which a few huge losses
    barely move. For nonnegative losses it is never above `zhang_second_moment`.

    Parameters
    ----------
    losses, kl, delta, weights
        As in `log_transform`, but the losses may be any real numbers.
    second_moment, lam
        As in `zhang_second_moment`.

    Returns
    -------
    Bound
        One-sided and not capped, with r̃ as ``proxy``.
    """
    moment = check.positive("second_moment", second_moment)
    values, weights = _columns(check.finite("losses", losses), weights)
    domain = moment_domain(len(values), moment)
    return _transformed(soft_proxy, values, weights, kl, delta, lam, domain, moment, math.inf)


def _columns(losses: Floats, weights: ArrayLike | None) -> tuple[Floats, Floats]:
    """The losses and the weights of the hypotheses that have weight."""
    losses = check.filled("losses", losses, (1, 2), "a non-empty vector or matrix")
    losses = losses.reshape(len(losses), -1)
    if weights is None and losses.shape[1] > 1:
        raise InputError("A matrix of losses needs weights: the posterior over its columns.")
    weights = check.distribution("weights", weights, losses.shape[1])
    return losses[:, weights > 0], weights[weights > 0]


def _transformed(
    proxy: Proxy,
    losses: Floats,
    weights: Floats,
    kl: ArrayLike,
    delta: ArrayLike,
    lam: ArrayLike | None,
    domain: Domain,
    moment: Value,
    trivial: float,
) -> Bound:
    kl, delta = check.divergence("kl", kl), check.level(delta)
    check.common_shape(kl=kl, delta=delta, lam=lam, second_moment=moment)

    def mean_proxy(lams: Floats) -> Floats:
        distinct, index = np.unique(lams, return_inverse=True)
        means = np.array([proxy(losses, lam) @ weights for lam in distinct])
        return means[index].reshape(np.shape(lams))

    def formula(lam: Floats, cost: Floats) -> Floats:
        return mean_proxy(lam) + lam / len(losses) * moment / 2 + (kl + cost) / lam

    raw, lam = domain.least(formula, lam, delta)
    return capped(raw, delta, trivial, lam=lam, proxy=mean_proxy(lam))
