"""Posteriors built on a logarithmic transform of the losses."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from pacblend._errors import InputError
from pacblend._statements import Theorem
from pacblend._text import confidence, nearest, round_up
from pacblend.linear._checks import positive, probability, whole
from pacblend.linear._constrained import solve
from pacblend.linear._gibbs_sampler import CHAINS
from pacblend.linear._log_sampler import log_transform_particles
from pacblend.linear._posteriors import FIXED, UNTRUSTED, SampledModel, approximation
from pacblend.linear._promises import IID, Promises
from pacblend.linear._regions import ConvexSet
from pacblend.linear._truncation_sampler import MOST_PARTICLES, aimed_size, truncation_particles


@dataclass(eq=False, repr=False)
class AudibertCatoniRegression(SampledModel):
    """The Audibert–Catoni estimator: an excess risk of order d/n from a second moment alone.

    Suppose that two predictions from the region never differ by more than H, and that the best
    of them has E[(Y − f(X))² | X] ≤ sigma². Then with probability 1 − δ, the mean of the exact
    posterior, or one draw from it, has an excess risk of at most
    17(2·sigma + H)²(d + log(2/δ))/n. The posterior is that of `truncation_posterior`, with a
    uniform prior on the region and a = 0.32/(2·sigma + H)². It is wide: on clean data least
    squares is far more accurate.

    Parameters
    ----------
    region : Box, L1Ball, L2Ball or Simplex, optional
        Bounded, with at most 500 coefficients. By default the unit L2 ball.
    sigma, H : float, optional
        Promises about the population; ``sigma`` covers both noise and model error. One that is
        left out is read from the data, and no bound is claimed.
    delta : float
        The probability that the bound is false.
    draw : bool
        Return one draw in place of the mean, which has the lower risk on average.
    particles : int
        From 128 to 4,096. Time grows as n times its square.
    fit_intercept : bool
        Append a feature equal to 1. Its coefficient is the region's last coordinate.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    monte_carlo_error_ : ndarray of shape (d,)
        The standard error of each coordinate of the posterior mean.
    effective_size_ : float
        The least among the posterior's weights, those of the integral inside the energy, and the
        coordinates of the mean. Below 100, or an eighth of ``particles``, there is a warning.
    theorem_ : Theorem
        An approximation, since the bound is for the exact posterior: if ``sigma`` and ``H`` are
        given, the data do not contradict them and the sampler can be trusted. Otherwise a rate.
    """

    region: ConvexSet | None = None
    _: KW_ONLY
    sigma: float | None = None
    H: float | None = None
    delta: float = 0.05
    draw: bool = False
    particles: int = 1024
    fit_intercept: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises = Promises({"sigma": self.sigma, "H": self.H})
        delta = probability("delta", self.delta)
        count = whole("particles", self.particles, 4 * CHAINS, MOST_PARTICLES)
        G, y, region, rng = self._setting(X, y)
        widest = (region._support(G) + region._support(-G)).max()
        H = promises.bound("H", widest, "the gap between two predictions from the region")
        sigma = promises.sigma(y - G @ solve(G, y, region)[:-1])
        spread = (2 * sigma + H) ** 2 or 1.0
        points, weights, self.monte_carlo_error_, self.effective_size_ = truncation_particles(
            G, y, 0.32 / spread, region, count, rng
        )
        mean, remedy = weights @ points, "Raise particles, or check that sigma is large enough."
        self._store(rng.choice(points, p=weights) if self.draw else mean)
        if not self._trust_sampling(G, y, mean, aimed_size(count), remedy):
            promises.withhold(UNTRUSTED)
        value = (
            17 * spread * (region._dimension(G.shape[1]) + math.log(2) - math.log(delta)) / len(y)
        )
        subject = "a draw from the exact posterior" if self.draw else "the exact posterior mean"
        promised = (
            f"Two predictions from the region differ by at most {H}.",
            f"At every x, the best of them has a root mean squared error of at most {sigma}.",
        )
        theorem = approximation(subject, value, H * (2 * sigma + H), delta, *promised)
        rate = "With valid promises the excess risk is of order d/n."
        self.theorem_ = promises.claim(theorem, rate)
        return self


@dataclass(eq=False, repr=False)
class LogTransformRegression(SampledModel):
    """The mean of the posterior ∝ Πᵢ (1 − λ·ℓᵢ/n), under a uniform prior on a region.

    If no predictor in the region can have a squared error ℓ above ``max_loss`` < n/λ, the
    normalising constant of this posterior bounds its risk. The certificate is computed from the
    particles, and holds for exactly the coefficients returned, over the rows and the sampling
    together. It bounds the risk itself, not only the excess. It is false for unbounded losses,
    however small the observed ones are.

    Parameters
    ----------
    region : Box, L1Ball, L2Ball or Simplex, optional
        Bounded, with at most 500 coefficients. By default the unit L2 ball.
    max_loss : float, optional
        A promise about the population. If it is left out or the data contradict it, the data's
        own value is used and no bound is claimed.
    delta : float
        The probability that the certificate is false.
    lam : float, optional
        λ, fixed before the data are seen. By default min(n/2, 8√(n(d + log(1/δ))))/max_loss.
    particles : int
        From 128 to 4,096.
    fit_intercept : bool
        Append a feature equal to 1. Its coefficient is the region's last coordinate.
    random_state : int, RandomState or None
        Trying several and keeping the best bound voids it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    lam_ : float
    monte_carlo_error_ : ndarray of shape (d,)
        The standard error of each coordinate.
    effective_size_ : float
        That of the weights. Below 100 there is a warning.
    theorem_ : Theorem
        A certificate if ``max_loss`` is given and the data do not contradict it.
    """

    region: ConvexSet | None = None
    _: KW_ONLY
    max_loss: float | None = None
    delta: float = 0.05
    lam: float | None = None
    particles: int = 512
    fit_intercept: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        promises, delta = Promises({"max_loss": self.max_loss}), probability("delta", self.delta)
        count = whole("particles", self.particles, 4 * CHAINS, MOST_PARTICLES)
        G, y, region, rng = self._setting(X, y)
        n, d = G.shape
        seen = float(np.maximum(region._support(G) - y, region._support(-G) + y).max() ** 2)
        most = max(seen, promises.bound("max_loss", seen, "a squared error in the region")) or 1.0
        usual = min(n / 2, 8 * math.sqrt(n * (d - math.log(delta)))) / most
        self.lam_ = usual if self.lam is None else positive("lam", self.lam)
        if self.lam_ * most >= n * (1 - 1e-9):
            raise InputError(
                f"lam={nearest(self.lam_)} must be below n/max_loss = {nearest(n / most)}, or the "
                "logarithm is undefined. Lower it, or leave it out."
            )
        particles, complexity = log_transform_particles(G, y, self.lam_ / n, region, count, rng)
        points, weights, self.monte_carlo_error_, self.effective_size_ = particles
        self._store(mean := weights @ points)
        self._trust_sampling(G, y, mean, 0, "Raise particles.")  # the bound holds either way
        value = min(max((complexity - math.log(delta)) / self.lam_, 0.0), most)
        theorem = Theorem(
            "certificate",
            f"With {confidence(delta)} confidence, the returned predictor's mean squared error "
            f"on new rows, and so its excess risk, is at most {round_up(value)}. This covers the "
            "Monte Carlo error.",
            value,
            delta,
            vacuous=value >= most,
            assumptions=(
                IID,
                f"No squared error from the region can exceed {most}.",
                FIXED,
                "lam and random_state were not chosen by their results.",
            ),
        )
        rate = "For bounded losses the bound exceeds the training error by about √(d log n/n)."
        self.theorem_ = promises.claim(theorem, rate)
        return self
