"""The Bernoulli divergence and its inverses, Ψ and Φ."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value, plain

_EPS = float(np.finfo(np.float64).eps)
_TINY = 1e-300
_UNDERFLOW = 750.0  # exp(−t) is 0 from here on
_NEWTON_STEPS = 5
_BLOCK = 8192  # the temporaries of a block stay in cache


def kl_bernoulli(p: ArrayLike, q: ArrayLike) -> Value:
    """kl(p‖q) = p log(p/q) + (1 − p) log((1 − p)/(1 − q)).

    Parameters
    ----------
    p, q : float or array_like
        Means in [0, 1].

    Returns
    -------
    float or ndarray
        Infinite if q is 0 or 1 and p differs from it.
    """
    p, q = check.within("p", p, 0, 1), check.within("q", q, 0, 1)
    check.common_shape(p=p, q=q)
    return plain(np.maximum(_term(p, q, q - p) + _term(1 - p, 1 - q, p - q), 0))


def _term(p: Floats, q: Floats, gap: Floats) -> Floats:
    """p log(p/q), from the unrounded gap q − p where the two are close."""
    with np.errstate(all="ignore"):
        return np.where(abs(gap) < p / 2, -p * np.log1p(gap / p), rel_entr(p, q))


def kl_inverse_upper(p: ArrayLike, c: ArrayLike) -> Value:
    """The greatest q in [p, 1] with kl(p‖q) ≤ c. Rounding errs upwards.

    Parameters
    ----------
    p : float or array_like
        In [0, 1].
    c : float or array_like
        At least 0, and possibly infinite.

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> round(kl_inverse_upper(p=0.1, c=0.01), 6)
    0.147676
    """
    return _in_blocks(_upper, p, c)


def kl_inverse_lower(p: ArrayLike, c: ArrayLike) -> Value:
    """The least q in [0, p] with kl(p‖q) ≤ c. Rounding errs downwards.

    The arguments are as in `kl_inverse_upper`.
    """
    return _in_blocks(_lower, p, c)


def _in_blocks(invert: Callable[[Floats, Floats], Floats], p: ArrayLike, c: ArrayLike) -> Value:
    p, c = check.within("p", p, 0, 1), check.nonnegative("c", c)
    shape = check.common_shape(p=p, c=c)
    p, c = np.broadcast_to(p, shape).ravel(), np.broadcast_to(c, shape).ravel()
    q = np.empty(p.size)
    with np.errstate(over="ignore", under="ignore"):
        for start in range(0, q.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            q[block] = invert(p[block], c[block])
    return plain(np.where(c == 0, p, q).reshape(shape))


def _upper(p: Floats, c: Floats) -> Floats:
    q = p - (1 - p) * np.expm1(-_shrinkage(1 - p, p, c))
    return np.minimum(q * (1 + 4 * _EPS), 1)


def _lower(p: Floats, c: Floats) -> Floats:
    q = p * np.exp(-_shrinkage(p, 1 - p, c)) * (1 - 4 * _EPS)
    return np.where(q < _TINY, 0, q)


def _shrinkage(mass: Floats, rest: Floats, c: Floats) -> Floats:
    """The t at which shrinking one of two masses by the factor exp(−t) costs a divergence of c.

    In t the divergence is convex and increasing on the whole half-line, so a Newton step from
    anywhere lands past the root, on the safe side. Each step also adds the most that rounding can
    have taken from the divergence. The start joins the root's limits for small and for large c.
    """
    mass, rest, c = np.maximum(mass, _TINY), np.maximum(rest, _TINY), np.maximum(c, _TINY)
    t = np.minimum(np.sqrt(2 * rest / mass) * np.sqrt(c) + c / mass, _UNDERFLOW)
    target, safe_mass = c * (1 + 8 * _EPS), mass * (1 - 8 * _EPS)
    for _ in range(_NEWTON_STEPS):
        moved = -mass * np.expm1(-t)
        shortfall = target - (safe_mass * t - rest * np.log1p(moved / rest))
        t = np.minimum(t + shortfall * (1 + rest / moved), _UNDERFLOW)
    return t


def psi(t: ArrayLike) -> Value:
    """Ψ(t) = (eᵗ − 1 − t)/t², with Ψ(0) = 1/2: the factor in Bennett's inequality.

    Parameters
    ----------
    t : float or array_like

    Returns
    -------
    float or ndarray
        Infinite where eᵗ overflows.
    """
    t = check.finite("t", t)
    with np.errstate(all="ignore"):
        series = 1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t / 5040))))
        return plain(np.where(abs(t) < 0.01, series, (np.expm1(t) - t) / t / t))


def phi(a: ArrayLike, p: ArrayLike) -> Value:
    """Φ_a(p) = −log(1 − (1 − e⁻ᵃ)p)/a: the log-Laplace transform of a Bernoulli loss.

    Parameters
    ----------
    a : float or array_like
        The inverse temperature per example, λ/n; above 0.
    p : float or array_like
        In [0, 1].

    Returns
    -------
    float or ndarray
    """
    a, p = check.positive("a", a), check.within("p", p, 0, 1)
    check.common_shape(a=a, p=p)
    drop = np.expm1(-a) * p
    with np.errstate(divide="ignore"):
        far = np.logaddexp(np.log1p(-p), np.log(p) - a)
        return plain(-np.where(drop > -0.5, np.log1p(drop), far) / a)


def phi_inverse(a: ArrayLike, q: ArrayLike) -> Value:
    """The inverse of `phi`: (1 − exp(−aq))/(1 − e⁻ᵃ).

    Parameters
    ----------
    a : float or array_like
        The inverse temperature per example, λ/n; above 0.
    q : float or array_like
        At least 0. Above 1 it gives a value above 1.

    Returns
    -------
    float or ndarray
    """
    a, q = check.positive("a", a), check.nonnegative("q", q)
    check.common_shape(a=a, q=q)
    with np.errstate(over="ignore"):
        return plain(np.expm1(-a * q) / np.expm1(-a))
