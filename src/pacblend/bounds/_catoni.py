"""Catoni's bounds: one-sided, with an inverse temperature λ."""

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value
from pacblend.bounds._grid import Domain, on_grid, tempered
from pacblend.bounds._result import UNIT, Arguments, Bound, Range
from pacblend.bounds._scalar import phi_inverse, psi

_LIMIT_2002 = 1.2564312086261697  # the root of exp(a) = 1 + 2a


def catoni_2007(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """Catoni's bound of 2007: R ≤ (1 − exp(−ab))/(1 − e⁻ᵃ).

    Here a = λ/n and b = r + (K + log(1/δ))/λ. The Gibbs posterior at λ minimises it.

    Parameters
    ----------
    risk, kl, n, delta, loss_range
        As in `seeger`.
    lam : float or array_like, optional
        The total inverse temperature λ, for the loss mapped to [0, 1]. It must be fixed before the
        data are seen. By default it is the best of the N values in `lambda_grid` that the bound
        allows, each taken at δ/N.

    Returns
    -------
    Bound
        One-sided.

    Examples
    --------
    >>> round(catoni_2007(risk=0.1, kl=5.0, n=1000, lam=400).upper, 4)
    0.1421
    """
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam)
    return tempered(s, phi_inverse, lam, Domain(s.n))


def catoni_2007_grid(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lams: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """The least of `catoni_2007` over N values of λ, each taken at δ/N.

    Parameters
    ----------
    risk, kl, n, delta, loss_range
        As in `seeger`.
    lams : array_like of shape (N,), optional
        Fixed before the data are seen; `lambda_grid` by default.

    Returns
    -------
    Bound
        One-sided.
    """
    if lams is None:
        return catoni_2007(risk, kl, n, delta, loss_range=loss_range)
    return on_grid(catoni_2007, lams, risk=risk, kl=kl, n=n, delta=delta, loss_range=loss_range)


def domain_2002(n: Value) -> Domain:
    return Domain(n, below=_LIMIT_2002 * n, limit=f"below {_LIMIT_2002} n")


def catoni_2002(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """Catoni's bound of 2002: R ≤ b/(1 − aΨ(a)), for a below 1.2564.

    The arguments are as in `catoni_2007`, which defines a and b and is never looser at the same λ.
    The bound is one-sided.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam)
    return tempered(s, lambda a, b: b / np.maximum(1 - a * psi(a), 1e-300), lam, domain_2002(s.n))


def catoni_2002_sharp(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """`catoni_2002` sharpened by the loss being nonnegative: R ≤ ab/(1 − e⁻ᵃ), for any a.

    The arguments are as in `catoni_2007`, which defines a and b and is never looser at the same λ.
    The bound is one-sided.
    """
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam)
    return tempered(s, lambda a, b: b * (a / -np.expm1(-a)), lam, Domain(s.n))


def catoni_localised(
    risk: ArrayLike,
    kl_local: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    beta: ArrayLike,
    lam: ArrayLike | None = None,
    loss_range: Range = UNIT,
) -> Bound:
    """The localised bound, in which clearly bad hypotheses cost next to nothing.

    With u = 1 − exp(−λ/n) and v = exp(β/n) − 1, it is the root R of
    −n log((1 − uR)(1 + vR)) = (λ − β)r + K_loc + 2 log(1/δ). It can approach 0 only if u > v.
    `best_posterior` chooses λ and β, and pays for both.

    Parameters
    ----------
    risk, n, delta, loss_range
        As in `seeger`.
    kl_local : float or array_like
        K_loc, the divergence of the posterior from ``gibbs_weights(risks, prior, beta)``, with the
        risks mapped to [0, 1]. No other bound accepts it in place of K.
    beta : float or array_like
        At least 0, and fixed before the data are seen.
    lam : float or array_like, optional
        Above ``beta``; otherwise as in `catoni_2007`.

    Returns
    -------
    Bound
        One-sided.
    """
    beta = check.nonnegative("beta", check.finite("beta", beta))
    kl = check.divergence("kl_local", kl_local)
    s = Arguments.of(risk, kl, n, delta, loss_range, lam=lam, beta=beta)

    def formula(lam: Floats, cost: Floats) -> Floats:
        u, v = -np.expm1(-lam / s.n), np.expm1(np.minimum(beta / s.n, 700))
        t = (lam - beta) * s.risk + s.kl + 2 * cost
        return positive_root(u * v, u - v, -np.expm1(-t / s.n))

    raw, lam = Domain(s.n, above=beta, limit="above beta").least(formula, lam, s.delta)
    return s.scale.bound(raw, s.delta, lam=lam)


def positive_root(a: Floats, b: Floats, c: Floats) -> Floats:
    """The x ≥ 0 with ax² + bx = c, for a, c ≥ 0, by whichever form does not cancel."""
    total = abs(b) + np.hypot(b, 2 * np.sqrt(a) * np.sqrt(c))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(b > 0, 2 * c / total, total / (2 * a))
