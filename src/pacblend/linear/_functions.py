"""The estimators as plain functions of a design matrix G, which has no implied intercept."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax

from pacblend._errors import InputError
from pacblend._types import Floats
from pacblend.linear._checks import matrix, points_for, positive, problem, region_or_none
from pacblend.linear._constrained import solve
from pacblend.linear._design import EPS, Design
from pacblend.linear._minmax import criterion
from pacblend.linear._regions import ConvexSet
from pacblend.linear._truncation_sampler import MOST_PARTICLES, comparisons


class TruncatedFit(NamedTuple):
    coef: Floats
    predictions: Floats


class GaussianPosterior(NamedTuple):
    mean: Floats
    covariance: Floats
    kl: float


class FinitePosterior(NamedTuple):
    energy: Floats
    weights: Floats


def least_squares(G: ArrayLike, y: ArrayLike, region: ConvexSet | None = None) -> Floats:
    """Minimise ‖y − Gθ‖², with an accuracy that does not depend on the columns' units.

    Parameters
    ----------
    G, y, region
        As in `ridge`.

    Returns
    -------
    ndarray of shape (d,)
        Without a region, the solution of least norm if there are several.

    Examples
    --------
    >>> least_squares([[1, 0], [1, 1], [1, 2]], [1, 3, 5]).round(9)
    array([1., 2.])
    """
    return ridge(G, y, 0.0, region)


def ridge(G: ArrayLike, y: ArrayLike, penalty: float, region: ConvexSet | None = None) -> Floats:
    """Minimise ‖y − Gθ‖²/n + ``penalty``·‖θ‖².

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    penalty : float
        At least 0. scikit-learn's ``alpha`` is n times this.
    region : Box, L1Ball, L2Ball or Simplex, optional
        The set that θ is confined to.

    Returns
    -------
    ndarray of shape (d,)
    """
    penalty = positive("penalty", penalty, zero_ok=True)
    return solve(*problem(G, y), region_or_none(region), penalty)[:-1]


def effective_dimension(G: ArrayLike, penalty: float) -> float:
    """Σ ν/(ν + ``penalty``) over the positive eigenvalues ν of GᵀG/n.

    It estimates the same sum for the population, and is too low on average.

    Parameters
    ----------
    G : array of shape (n, d)
    penalty : float
        At 0, the result is the rank.

    Returns
    -------
    float
    """
    G, penalty = matrix(G, "G"), positive("penalty", penalty, zero_ok=True)
    return dimension_of(Design(G, ridge=len(G) * penalty))


def dimension_of(design: Design) -> float:
    penalised = len(design.basis) > design.rows
    return float(design.leverages.sum() if penalised else design.basis.shape[1])


def truncated_ols(G: ArrayLike, y: ArrayLike, H: float, G_new: ArrayLike) -> TruncatedFit:
    """Fit least squares, and clip its predictions to [−H, H].

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    H : float
        A bound on the size of the regression function.
    G_new : array of shape (m, d)
        The rows to predict.

    Returns
    -------
    coef : ndarray of shape (d,)
    predictions : ndarray of shape (m,)
    """
    (G, y), H = problem(G, y), positive("H", H)
    coef = solve(G, y, None)[:-1]
    return TruncatedFit(coef, np.clip(points_for(G, G_new, "G_new") @ coef, -H, H))


def projection_estimator(G: ArrayLike, y: ArrayLike, Q: ArrayLike) -> Floats:
    """Q⁻¹Gᵀy/n, where Q = E φφᵀ is the features' known Gram matrix.

    If Var(Y | X) ≤ σ² and the regression function is at most H in size, the expected excess risk
    is at most (σ² + H²)·rank(Q)/n. That fails for a Q estimated from the same rows.

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    Q : array of shape (d, d)
        Symmetric and positive semi-definite. If it is singular, its pseudo-inverse is used.

    Returns
    -------
    ndarray of shape (d,)
    """
    G, y = problem(G, y)
    return project(G, y, gram_root(Q, G.shape[1]))


def project(G: Floats, y: Floats, root: Floats) -> Floats:
    if not len(root):
        return np.zeros(G.shape[1])
    return solve(root, solve(root.T, y @ G / len(y), None)[:-1], None)[:-1]


def gram_root(Q: ArrayLike, d: int) -> Floats:
    """A matrix with independent rows and rootᵀ·root = Q."""
    Q = matrix(Q, "Q")
    if Q.shape != (d, d):
        raise InputError(f"Q must have shape {(d, d)}, one row per coefficient; got {Q.shape}.")
    norms = np.sqrt(np.abs(np.diag(Q)))
    units = np.where(norms > 0, norms, 1.0)
    scaled = Q / units / units[:, None]
    values, vectors = np.linalg.eigh(scaled)
    if values[0] < -1e-8 or np.abs(scaled - scaled.T).max() > 1e-8:
        raise InputError("Q must be symmetric and positive semi-definite: the mean of φφᵀ.")
    kept = values > 8 * d * EPS * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T * norms


def gaussian_gibbs(G: ArrayLike, y: ArrayLike, lam: float, tau: float) -> GaussianPosterior:
    """The posterior ∝ exp(−lam·‖y − Gθ‖²/n) under the prior N(0, tau²·I), in closed form.

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    lam : float
        The total inverse temperature, not the one per row.
    tau : float
        The prior's standard deviation.

    Returns
    -------
    mean : ndarray of shape (d,)
        Ridge regression with the penalty 1/(2·lam·tau²).
    covariance : ndarray of shape (d, d)
    kl : float
        The divergence of the posterior from the prior.
    """
    (G, y), lam, tau = problem(G, y), positive("lam", lam), positive("tau", tau)
    n, d = G.shape
    mean = solve(G, y, None, 1 / (2 * lam * tau**2))[:-1]
    triangle = np.linalg.qr(np.vstack([math.sqrt(2 * lam / n) * tau * G, np.eye(d)]), mode="r")
    root = solve_triangular(triangle, np.eye(d))
    kl = ((root**2).sum() - d + mean @ mean / tau**2) / 2 + np.log(np.abs(np.diag(triangle))).sum()
    return GaussianPosterior(mean, tau**2 * root @ root.T, max(float(kl), 0.0))


def truncation_posterior(
    G: ArrayLike, y: ArrayLike, points: ArrayLike, a: float
) -> FinitePosterior:
    """The Audibert–Catoni posterior, under a uniform prior on a finite set.

    With Wᵢ = a·(ℓᵢ(θ) − ℓᵢ(θ′)) for the squared losses ℓᵢ, the energy of θ is the logarithm of the
    mean over θ′ of Πᵢ 1/(1 − Wᵢ + Wᵢ²/2). The weights are proportional to exp(−energy).

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    points : array of shape (m, d)
        At most 4,096 coefficient vectors.
    a : float
        The inverse temperature per row.

    Returns
    -------
    energy, weights : ndarray of shape (m,)
    """
    G, y = problem(G, y)
    points = points_for(G, points, "points")
    if len(points) > MOST_PARTICLES:
        raise InputError(f"Every pair of points is compared, so give at most {MOST_PARTICLES:,}.")
    energy = logsumexp(comparisons(G, y, points, positive("a", a)), axis=1) - math.log(len(points))
    return FinitePosterior(energy, softmax(-energy))


def minmax_criterion(
    G: ArrayLike,
    y: ArrayLike,
    coef: ArrayLike,
    rival: ArrayLike,
    alpha: float,
    penalty: float = 0.0,
) -> float:
    """How much worse ``coef`` is than ``rival``, with each row's say limited to log 2.

    The value is n·α·penalty·(‖coef‖² − ‖rival‖²) + Σᵢ ψ(α(ℓᵢ(coef) − ℓᵢ(rival))), where ℓᵢ is the
    squared loss and ψ is odd, equal to −log(1 − x + x²/2) on [0, 1] and to log 2 beyond.

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    coef, rival : array of shape (d,)
    alpha : float
        In units of 1/y². Towards 0, the value is n·α times the gap in penalised squared error.
    penalty : float

    Returns
    -------
    float
    """
    G, y = problem(G, y)
    one, other = points_for(G, coef, "coef")[0], points_for(G, rival, "rival")[0]
    alpha, penalty = positive("alpha", alpha), positive("penalty", penalty, zero_ok=True)
    shrinkage = len(y) * alpha * penalty * float((one - other) @ (one + other))
    return shrinkage + criterion(y, G @ one, G @ other, alpha)
