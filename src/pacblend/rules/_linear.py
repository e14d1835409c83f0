"""The mean of the Gibbs posterior under a uniform prior on a bounded set of coefficients."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pacblend._data.sources import Batch
from pacblend._errors import PacblendWarning
from pacblend._types import Floats, Ints
from pacblend.linear._checks import a_region, positive
from pacblend.linear._gibbs_sampler import MOST_COEFFICIENTS, USUAL_SIZE, check_size, gibbs_mean
from pacblend.linear._regions import ConvexSet, L1Ball, Simplex
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit
from pacblend.rules._moments import check_models
from pacblend.rules._scale import about_middle, scale


@dataclass(frozen=True)
class Linear(Rule):
    """The mean of exp(−λ·mean squared error) over a bounded, convex set of coefficients.

    The blend is middle + Σθⱼ(gⱼ − middle), about the middle of the range. Let B be half the range,
    times the largest Σ|θⱼ| in the set if that exceeds 1. At λ = n/(20B²), with probability 1 − δ,
    the exact mean's risk exceeds the least in the set by at most B²(107d + 98·log(1/δ))/n. The
    mean is found by sampling, for at most 500 models, so the theorem is an approximation.

    Parameters
    ----------
    region : Box, L1Ball, L2Ball or Simplex, default=L1Ball(1)
        A set from `pacblend.linear`. The default holds every convex blend.
    lam : float, optional
        Another inverse temperature, in units of 1/y². It has no theorem.
    """

    name = "linear"
    region: ConvexSet = field(default_factory=L1Ball)
    lam: float | None = None

    def __post_init__(self) -> None:
        a_region(self.region)
        if self.lam is not None:
            positive("lam", self.lam)

    def is_slow(self, n: int, d: int) -> bool:
        return 100 < d <= MOST_COEFFICIENTS

    def fit(self, problem: Problem) -> RuleFit:
        check_models(self.name, problem.d, MOST_COEFFICIENTS)
        half, reach = scale(problem).half, _reach(self.region, problem.d)
        lam = self.lam * half**2 if self.lam else temperature(problem.n, reach)
        moments = standard_moments(problem)
        rng = np.random.default_rng(problem.seed)
        found = gibbs_mean(moments[:-1, :-1], moments[-1, :-1], lam, self.region, rng)
        mixed = check_mixing(found.effective_size)
        excess = gibbs_excess(half * reach, problem.d, problem.n, problem.delta)
        rival = f"the best linear blend in {self.region}, about the middle of the range,"
        theorem = theorems.approximation(problem.loss, excess, rival, problem.delta)
        theorem = theorem if mixed and not self.lam else None
        details = {
            "lam": lam / half**2,
            "monte_carlo_error": float(found.error.max()),
            "effective_size": found.effective_size,
        }
        if isinstance(self.region, Simplex):
            return convex_fit(found.mean.clip(0), theorem, **details)
        return RuleFit(about_middle(problem, found.mean), theorem, details)


def standardiser(problem: Problem, models: Ints | None = None) -> Callable[[Batch], Floats]:
    """A batch's predictions with y as a last column, where the range has become [−1, 1]."""
    (middle, half), columns = scale(problem), slice(None) if models is None else models

    def standardise(batch: Batch) -> Floats:
        prepared = problem.loss.prepare(batch.predictions[:, columns])
        return (np.column_stack([prepared, batch.y]) - middle) / half

    return standardise


def standard_moments(
    problem: Problem, rows: Ints | None = None, models: Ints | None = None
) -> Floats:
    """The mean products of those columns."""
    standardise = standardiser(problem, models)
    return problem._mean_gram(lambda batch: standardise(batch)[:, None], rows)


def temperature(n: int, bound: float) -> float:
    return n / (20 * bound**2)


def gibbs_excess(bound: float, d: int, n: int, delta: float) -> float:
    return bound**2 * (107 * d - 98 * math.log(delta)) / n


def check_mixing(effective_size: float) -> bool:
    """Whether the draws can stand for the posterior. If not, no theorem about it is claimed."""
    return check_size(effective_size, USUAL_SIZE, "Use fewer models.", PacblendWarning)


def _reach(region: ConvexSet, d: int) -> float:
    """The largest Σ|θⱼ| in the region, or 1: how far past the range a blend can go."""
    region._check_bounded(d)
    low, high = region._limits(d)
    return max(1.0, float(region._support(np.where(high >= -low, 1.0, -1.0)[None])[0]))
