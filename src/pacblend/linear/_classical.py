"""Least squares and its classical relatives, each with its theorem."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from pacblend._errors import warn
from pacblend._statements import Theorem
from pacblend._text import nearest, round_up
from pacblend._types import Floats
from pacblend.linear._base import LinearModel
from pacblend.linear._checks import positive, region_or_none
from pacblend.linear._constrained import solve
from pacblend.linear._design import Design
from pacblend.linear._functions import dimension_of, gram_root, project
from pacblend.linear._promises import IID, Promises, mean_exceeds
from pacblend.linear._regions import ConvexSet


@dataclass(eq=False, repr=False)
class LeastSquares(LinearModel):
    """Least squares, on all coefficients or on a region.

    If the regression function is linear and Var(Y | X) ≤ sigma², the expected excess risk at the
    training inputs is at most sigma²·rank/n. That says nothing of new inputs. On a bounded region,
    with exponential tails, the excess risk has the rate d·log(n/d)/n.

    Parameters
    ----------
    region : Box, L1Ball, L2Ball or Simplex, optional
        The set that ``coef_`` is confined to. The intercept is free.
    fit_intercept : bool
    sigma : float, optional
        A promise about the population. It affects only ``theorem_``, and only without a region.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Without a region, the solution of least norm if there are several.
    intercept_ : float
    theorem_ : Theorem
        An expectation if ``sigma`` is given and there is no region; otherwise a rate.
    """

    region: ConvexSet | None = None
    _: KW_ONLY
    fit_intercept: bool = True
    sigma: float | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises, region = Promises({"sigma": self.sigma}), region_or_none(self.region)
        X, y = self._read(X, y)
        if region is not None:
            self._store(solve(X, y, region, intercept=self.fit_intercept))
            bounded = not self.fit_intercept and np.isfinite(region._limits(X.shape[1])).all()
            self.theorem_ = _region_theorem(bool(bounded))
            return self
        design = Design(X, self.fit_intercept)
        solution, residuals = design.fit(y)
        self._store(solution)
        with np.errstate(over="ignore"):
            sigma = np.float64(promises.sigma(residuals))
            value = float(sigma**2 * dimension_of(design) / len(y))
        theorem = Theorem(
            "expectation",
            "At the training inputs only, the mean squared distance from the regression function "
            f"is at most {round_up(value)} on average over the noise.",
            value,
            assumptions=(IID, "The regression function is linear.", _variance(self.sigma)),
        )
        self.theorem_ = promises.claim(
            theorem, "At the training inputs the excess is of order d/n."
        )
        return self


@dataclass(eq=False, repr=False)
class TruncatedLeastSquares(LinearModel):
    """Least squares whose predictions are clipped to [−H, H].

    If Var(Y | X) ≤ σ² and the regression function is at most H in size, the expected excess risk
    over that function is at most 8 times that of the best linear predictor, plus a term of order
    max(σ², H²)·d·(1 + log n)/n.

    Parameters
    ----------
    H : float, optional
        By default, the largest size of the training targets; the rate is then not established.
    fit_intercept : bool

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    limit_ : float
        The H that is used.
    theorem_ : Theorem
        A rate.
    """

    H: float | None = None
    _: KW_ONLY
    fit_intercept: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises = Promises({"H": self.H})
        X, y = self._read(X, y)
        self._store(solve(X, y, None, intercept=self.fit_intercept))
        self.limit_ = float(np.abs(y).max() if self.H is None else self.H)
        rate = (
            "the expected excess risk over the regression function is at most 8 times that of the "
            "best linear predictor, plus a term of order d(1 + log n)/n."
        )
        assumptions = (IID, "The noise has bounded variance, given the features.", _size(self.H))
        theorem = Theorem("rate", f"With an unknown constant, {rate}", assumptions=assumptions)
        self.theorem_ = promises.claim(theorem, f"For a valid H, {rate}")
        return self

    def predict(self, X: Any) -> Floats:
        """The linear predictions, clipped. A frame's columns are matched by name."""
        return np.clip(super().predict(X), -self.limit_, self.limit_)


@dataclass(eq=False, repr=False)
class ProjectionRegression(LinearModel):
    """The projection estimator Q⁻¹Xᵀy/n, for features whose Gram matrix Q = E φφᵀ is known.

    If Var(Y | X) ≤ sigma² and the regression function is at most H in size, the expected excess
    risk over the best linear predictor is at most (sigma² + H²)·rank(Q)/n. The error does not
    vanish on noiseless data.

    Parameters
    ----------
    Q : array of shape (d, d), optional
        The population's matrix, not the sample's. By default the identity, which is right for
        orthonormal features; no bound is then claimed.
    sigma, H : float, optional
        Promises about the population. They affect only ``theorem_``.
    fit_intercept : bool
        Append a feature equal to 1. It has the last row and column of ``Q``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    theorem_ : Theorem
        An expectation if ``Q``, ``sigma`` and ``H`` are given and the data do not contradict them.
    """

    Q: ArrayLike | None = None
    _: KW_ONLY
    sigma: float | None = None
    H: float | None = None
    fit_intercept: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises = Promises({"sigma": self.sigma, "H": self.H})
        G, y = self._read_with_ones(X, y)
        if self.Q is None:
            promises.withhold("Q was not given")
            self._store(y @ G / len(y))
            rank = G.shape[1]
            if mean_exceeds(np.vecdot(G, G), rank):
                warn(
                    "The features are too large to be orthonormal, as they must be when Q is not "
                    "given, so the fit is wrong. Pass their Gram matrix as Q, or use LeastSquares."
                )
        else:
            root = gram_root(self.Q, G.shape[1])
            self._store(project(G, y, root))
            rank = len(root)
            if _too_long_for(G, root):
                promises.refute("Q", "the features are larger than it allows in some direction")
        power = (self.sigma or 0.0) ** 2 + (self.H or 0.0) ** 2
        if self.sigma and self.H and mean_exceeds(y**2, power):
            promises.refute("sigma and H", f"the mean of y² is {nearest(np.mean(y**2))}")
        value = power * rank / len(y)
        theorem = Theorem(
            "expectation",
            f"The excess risk over the best linear predictor is at most {round_up(value)} on "
            "average over training sets.",
            value,
            assumptions=(IID, "Q is the population's own.", _variance(self.sigma), _size(self.H)),
        )
        self.theorem_ = promises.claim(theorem, "The expected excess risk is of order d/n.")
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # unless Q suits the features
        return tags


@dataclass(eq=False, repr=False)
class RidgeRegression(LinearModel):
    """Minimise the mean squared error plus ``penalty``·‖coef‖².

    For large enough n, the excess penalised risk is of order (D + log(1/δ))/n, where D is the
    effective dimension. How large n must be is unknown, so this is a rate.

    Parameters
    ----------
    penalty : float
        At least 0. scikit-learn's ``alpha`` is n times this.
    region : Box, L1Ball, L2Ball or Simplex, optional
        The set that ``coef_`` is confined to. The intercept is free, and is not penalised.
    fit_intercept : bool

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    effective_dimension_ : float
        Σ ν/(ν + penalty) over the eigenvalues ν of the sample's Gram matrix, plus 1 for an
        intercept. It is a low estimate of D.
    theorem_ : Theorem
        A rate.
    """

    penalty: float = 0.001
    region: ConvexSet | None = None
    _: KW_ONLY
    fit_intercept: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        penalty, region = (
            positive("penalty", self.penalty, zero_ok=True),
            region_or_none(self.region),
        )
        X, y = self._read(X, y)
        design = Design(X, self.fit_intercept, len(y) * penalty)
        if region is None:
            self._store(design.fit(y)[0])
        else:
            self._store(solve(X, y, region, penalty, self.fit_intercept))
        self.effective_dimension_ = dimension_of(design)
        self.theorem_ = ridge_theorem(self.effective_dimension_)
        return self


def _region_theorem(bounded: bool) -> Theorem:
    gap = "" if bounded else " That is not established with a free intercept or an infinite limit."
    return Theorem(
        "rate",
        "On a bounded region, the excess risk over its best predictor is of order "
        f"(d log(2 + n/d) + log(1/δ))/n, with an unknown constant.{gap}",
        assumptions=(
            IID,
            "Predictions from the region are bounded.",
            "The noise has an exponential moment, given the features.",
        ),
    )


def ridge_theorem(dimension: float) -> Theorem:
    return Theorem(
        "rate",
        "From some unknown n on, ridge regression's excess penalised risk is of order "
        f"(D + log(1/δ))/n, where the effective dimension D is estimated at {nearest(dimension)}.",
        assumptions=(
            IID,
            "The penalty was fixed before the data were seen.",
            "The features have finite fourth moments.",
            "The best predictor's squared error is bounded on average, given the features.",
        ),
    )


def _too_long_for(G: Floats, root: Floats) -> bool:
    """Whether rows leave the span of Q, or refute that Q whitens them to unit mean square."""
    if not len(root):
        return bool(G.any())
    units = np.linalg.norm(root, axis=0)
    units[units == 0] = 1.0
    white = G / units @ np.linalg.pinv(root / units)
    outside = np.abs(white @ (root / units) - G / units).max() > 1e-6
    return bool(outside) or mean_exceeds(np.vecdot(white, white), len(root))


def _variance(sigma: float | None) -> str:
    return f"Var(Y | X) is at most sigma², with sigma = {sigma} fixed before the data were seen."


def _size(H: float | None) -> str:
    return f"The regression function is at most H = {H} in size, fixed before the data were seen."
