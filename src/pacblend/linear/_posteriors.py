"""Gibbs posteriors of the squared loss, and what the sampled estimators share."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from pacblend._errors import InputError, warn
from pacblend._statements import Theorem
from pacblend._text import confidence, round_up
from pacblend._types import Floats
from pacblend.linear._base import LinearModel
from pacblend.linear._checks import positive, probability, region_or_none, whole
from pacblend.linear._classical import ridge_theorem
from pacblend.linear._functions import effective_dimension, gaussian_gibbs
from pacblend.linear._gibbs_sampler import TRUSTED_SIZE, check_samplable, check_size, gibbs_mean
from pacblend.linear._promises import IID, Promises
from pacblend.linear._regions import ConvexSet, L2Ball

UNTRUSTED = "the sampler cannot be trusted"
FIXED = "The region and every promised constant were fixed before the data were seen."
_LARGEST = 1e70  # squared losses are squared again


class SampledModel(LinearModel):
    """A posterior under the uniform prior on a region, known through random draws."""

    region: ConvexSet | None
    random_state: Any
    monte_carlo_error_: Floats
    effective_size_: float

    def _setting(self, X: Any, y: Any) -> tuple[Floats, Floats, ConvexSet, np.random.Generator]:
        region = region_or_none(self.region) or L2Ball()
        G, y = self._read_with_ones(X, y)
        check_samplable(region, G.shape[1])
        if not region._dimension(G.shape[1]):
            raise InputError(
                "A simplex on 1 feature(s) is a single point: there is nothing to fit."
            )
        size = max(np.abs(y).max(), np.abs(G).max() * np.abs(region._limits(G.shape[1])).max())
        if size and not 1 / _LARGEST < size < _LARGEST:
            raise InputError(
                f"Targets or predictions of size {size:.0e} are out of range. Rescale."
            )
        seed = check_random_state(self.random_state).randint(2**31)
        return G, y, region, np.random.default_rng(seed)

    def _trust_sampling(self, G: Floats, y: Floats, mean: Floats, aim: int, remedy: str) -> bool:
        """Whether the mean can stand for the exact posterior's; warns if not."""
        if not check_size(self.effective_size_, aim, remedy, ConvergenceWarning):
            return False
        # The errors of collinear coefficients cancel, so the fit itself must be bad as well.
        noise, miss = np.linalg.norm(G * self.monte_carlo_error_), np.linalg.norm(y - G @ mean)
        if min(noise, miss) > 2 * np.linalg.norm(y) > 0:
            warn(
                "The Monte Carlo error of the predictions exceeds the target itself, because the "
                "region allows far larger ones. Rescale the columns, or choose a smaller region.",
                ConvergenceWarning,
            )
            return False
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # these posteriors are wide on a few hundred rows
        return tags


def approximation(
    subject: str, value: float, largest: float, delta: float, *promised: str
) -> Theorem:
    """A bound on an exact posterior, which is no certificate for a sample from it."""
    return Theorem(
        "approximation",
        f"With {confidence(delta)} confidence, {subject} has an excess risk of at most "
        f"{round_up(value)} over the best predictor in the region. The coefficients are sampled, "
        "so this does not certify them; monte_carlo_error_ says how far off they may be.",
        value,
        delta,
        vacuous=bool(value >= largest),
        assumptions=(IID, *promised, FIXED),
    )


@dataclass(eq=False, repr=False)
class GibbsRegression(SampledModel):
    """The mean of the posterior ∝ exp(−λ·mean squared error), under a uniform prior on a region.

    If the target and every prediction from the region are at most B in size and λ = n/(20B²),
    then with probability 1 − δ the exact mean has an excess risk of at most
    B²(107d + 98·log(1/δ))/n over the best predictor in the region. The mean is found by
    hit-and-run sampling, for up to 500 coefficients.

    Parameters
    ----------
    region : Box, L1Ball, L2Ball or Simplex, optional
        Bounded. By default the unit L2 ball.
    B : float, optional
        A promise about the population. Without it, the data's is used and no bound is claimed.
    delta : float
        The probability that the bound is false.
    lam : float, optional
        Another λ. No bound is claimed for it.
    effective_size : int
        How many independent draws' worth of precision to aim for.
    fit_intercept : bool
        Append a feature equal to 1. Its coefficient is the region's last coordinate.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    lam_ : float
    monte_carlo_error_ : ndarray of shape (d,)
        The standard error of each coordinate, between independent chains.
    effective_size_ : float
        That of the worst coordinate. If it falls short of the aim, there is a warning.
    theorem_ : Theorem
        An approximation, since the bound is for the exact mean: if ``B`` is given, the data do not
        contradict it and the sampler can be trusted. Otherwise a rate.
    """

    region: ConvexSet | None = None
    _: KW_ONLY
    B: float | None = None
    delta: float = 0.05
    lam: float | None = None
    effective_size: int = 2000
    fit_intercept: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises, delta = Promises({"B": self.B}), probability("delta", self.delta)
        wanted = whole("effective_size", self.effective_size, TRUSTED_SIZE, 100_000)
        G, y, region, rng = self._setting(X, y)
        n, d = len(y), region._dimension(G.shape[1])
        largest = max(np.abs(y).max(), region._support(G).max(), region._support(-G).max())
        B = promises.bound("B", largest, "a target or a prediction from the region") or 1.0
        self.lam_ = n / (20 * B**2) if self.lam is None else positive("lam", self.lam)
        if not math.isclose(self.lam_, n / (20 * B**2), rel_tol=1e-12):
            promises.withhold("lam is not n/(20B²)")
        mean, self.monte_carlo_error_, self.effective_size_ = gibbs_mean(
            G.T @ G / n, y @ G / n, self.lam_, region, rng, wanted
        )
        self._store(mean)
        remedy = "Raise effective_size, or use fewer columns."
        if not self._trust_sampling(G, y, mean, wanted, remedy):
            promises.withhold(UNTRUSTED)
        value = B**2 * (107 * d - 98 * math.log(delta)) / n
        promised = f"|Y| and every prediction from the region are at most {B}."
        theorem = approximation("the exact posterior mean", value, 4 * B**2, delta, promised)
        self.theorem_ = promises.claim(theorem, "For bounded data the excess risk is of order d/n.")
        return self


@dataclass(eq=False, repr=False)
class GaussianGibbsRegression(LinearModel):
    """The posterior ∝ exp(−lam·mean squared error) under the prior N(0, tau²·I), in closed form.

    Its mean is ridge regression with the penalty 1/(2·lam·tau²), and has that estimator's rate.
    The bound of `GibbsRegression` needs the uniform prior, and does not carry over.

    Parameters
    ----------
    lam : float, optional
        The total inverse temperature. By default n/2, as for Gaussian noise of variance 1.
    tau : float
        The prior's standard deviation.
    fit_intercept : bool
        Append a feature equal to 1. Its coefficient comes last, and has the same prior.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    covariance_ : ndarray of shape (d, d)
    kl_ : float
        The divergence of the posterior from the prior.
    posterior_risk_ : float
        The mean squared error on the training rows, averaged over the posterior.
    theorem_ : Theorem
        A rate.
    """

    lam: float | None = None
    tau: float = 1.0
    _: KW_ONLY
    fit_intercept: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        G, y = self._read_with_ones(X, y)
        lam = len(y) / 2 if self.lam is None else self.lam
        mean, self.covariance_, self.kl_ = gaussian_gibbs(G, y, lam, self.tau)
        self._store(mean)
        dimension = effective_dimension(G, 1 / (2 * lam * self.tau**2))
        self.posterior_risk_ = float(np.mean((y - G @ mean) ** 2)) + dimension / (2 * lam)
        self.theorem_ = ridge_theorem(dimension)
        return self
