"""Kullback–Leibler divergences, and the Gibbs distributions that trade them against risk."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, rel_entr

from pacblend._errors import InputError
from pacblend._types import Array, Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value, plain


@dataclass(frozen=True, eq=False)
class Gibbs:
    """A Gibbs distribution ρ on d hypotheses.

    Attributes
    ----------
    weights : ndarray of shape (..., d)
    risk : float or ndarray
        The mean of the risks under ρ.
    kl : float or ndarray
        KL(ρ‖prior).
    """

    weights: Floats
    risk: Value
    kl: Value


def kl_discrete(rho: ArrayLike, prior: ArrayLike | None = None) -> Value:
    """KL(ρ‖π) = Σ ρⱼ log(ρⱼ/πⱼ) on a finite set.

    Parameters
    ----------
    rho, prior : array_like of shape (..., d)
        Probabilities along the last axis. The prior is uniform by default.

    Returns
    -------
    float or ndarray
        Infinite if ρ has weight where the prior has none.
    """
    rho = check.distribution("rho", rho)
    several = prior is not None and np.shape(prior)[1:][-1:] == rho.shape[-1:]
    prior = check.distribution("prior", prior, None if several else rho.shape[-1])
    check.common_shape(rho=rho, prior=prior)
    return plain(np.maximum(rel_entr(rho, prior).sum(axis=-1), 0))


def kl_gaussian(
    mean: ArrayLike,
    covariance: ArrayLike,
    prior_mean: ArrayLike = 0.0,
    prior_covariance: ArrayLike = 1.0,
) -> float:
    """KL(N(m, Σ)‖N(m₀, Σ₀)) = ½ [tr(Σ₀⁻¹Σ) + (m − m₀)ᵀΣ₀⁻¹(m − m₀) − d + log det(Σ₀Σ⁻¹)].

    Parameters
    ----------
    mean, prior_mean : float or array_like of shape (d,)
        ``mean`` sets the dimension d.
    covariance, prior_covariance : float, or array_like of shape (d,) or (d, d)
        One variance for every coordinate, a variance for each, or a positive definite matrix.
        Without a matrix, time and memory are linear in d.

    Returns
    -------
    float
    """
    mean = check.filled("mean", np.atleast_1d(check.finite("mean", mean)), (1,), "a vector")
    prior_mean = check.finite("prior_mean", prior_mean)
    if prior_mean.shape not in ((), mean.shape):
        raise InputError(f"prior_mean has shape {prior_mean.shape}, but mean has {mean.shape}.")
    root = _square_root("covariance", covariance, len(mean))
    prior_root = _square_root("prior_covariance", prior_covariance, len(mean))
    shift: Array
    ratio: Array
    if root.ndim == prior_root.ndim == 1:
        shift = (mean - prior_mean) / prior_root
        ratio = diagonal = root / prior_root
    else:
        root, prior_root = (np.diag(r) if r.ndim == 1 else r for r in (root, prior_root))
        shift = np.linalg.solve(prior_root, mean - prior_mean)
        ratio, diagonal = np.linalg.solve(prior_root, root), np.diag(root) / np.diag(prior_root)
    total = (ratio**2).sum() + shift @ shift - len(mean) - 2 * np.log(diagonal).sum()
    return max(float(total) / 2, 0.0)


def _square_root(name: str, covariance: ArrayLike, d: int) -> Floats:
    """Standard deviations, or a lower Cholesky factor."""
    values = check.finite(name, covariance)
    if values.shape in ((), (d,)):
        return np.broadcast_to(np.sqrt(check.positive(name, values)), d)
    if values.shape != (d, d):
        raise InputError(f"{name} must have shape (), ({d},) or ({d}, {d}), not {values.shape}.")
    if abs(values - values.T).max() > 1e-6 * abs(values).max():
        raise InputError(f"{name} must be symmetric.")
    try:
        return np.asarray(np.linalg.cholesky(values), dtype=np.float64)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite.") from None


def gibbs_weights(risks: ArrayLike, prior: ArrayLike | None, lam: ArrayLike) -> Gibbs:
    """The Gibbs posterior ρⱼ ∝ πⱼ exp(−λ rⱼ), which minimises ρ·r + KL(ρ‖π)/λ.

    Parameters
    ----------
    risks : array_like of shape (d,)
    prior : array_like of shape (d,), or None for uniform
    lam : float or array_like
        The total inverse temperature, from 0 (the prior) to infinity (the least risks that the
        prior allows). An array gives one posterior for each value.

    Returns
    -------
    Gibbs

    Examples
    --------
    >>> gibbs_weights([0.1, 0.2], None, 10).weights.round(3)
    array([0.731, 0.269])
    """
    risks = check.filled("risks", check.finite("risks", risks), (1,), "a vector")
    prior = check.distribution("prior", prior, len(risks))
    return tilt(risks, prior, check.nonnegative("lam", lam))


def tilt(risks: Floats, prior: Floats, lam: ArrayLike) -> Gibbs:
    """`gibbs_weights` on checked arguments."""
    support = prior > 0
    gaps = risks - risks.min(where=support, initial=math.inf)
    with np.errstate(all="ignore"):
        energy = np.where(support & (gaps > 0), np.multiply.outer(lam, gaps), 0)
        logs = np.log(prior) - energy
        top = logs.max(axis=-1, keepdims=True)
        masses = np.exp(logs - top)
        total = masses.sum(axis=-1, keepdims=True)
        weights = masses / total
        mean_energy = (weights * energy).sum(axis=-1, where=weights > 0)
    kl = -mean_energy - (top + np.log(total))[..., 0]
    return Gibbs(weights, plain(weights @ risks), plain(np.maximum(kl, 0)))


def log_partition(h: ArrayLike, prior: ArrayLike | None = None) -> Value:
    """log E_π exp(h), the Legendre transform of the divergence from π.

    It is the greatest value of ρ·h − KL(ρ‖π) over all ρ (Donsker and Varadhan), and
    ``gibbs_weights(-h, prior, 1)`` attains it.

    Parameters
    ----------
    h : array_like of shape (..., d)
    prior : array_like of shape (d,), optional
        Uniform by default.

    Returns
    -------
    float or ndarray
    """
    h = check.filled("h", check.finite("h", h), tuple(range(1, 33)), "at least a vector")
    with np.errstate(divide="ignore"):
        log_prior = np.log(check.distribution("prior", prior, h.shape[-1]))
    return plain(logsumexp(h + log_prior, axis=-1))
