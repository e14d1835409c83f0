"""The convex weights that minimise a PAC-Bayes bound on pairs of models."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend import bounds
from pacblend._types import Floats
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Prior, PriorRule, Problem, RuleFit, convex_fit
from pacblend.rules._checks import table
from pacblend.rules._convex import least_on_simplex
from pacblend.rules._entropic import minimise_entropic
from pacblend.rules._moments import check_models, error_gram, warn_unsolved
from pacblend.rules._scale import scale

MOST_MODELS = 2_000  # each Newton step solves a system of this size


class TradeOff(NamedTuple):
    lam: float
    weights: Floats
    excess_bound: float


class ProductSpaceResult(NamedTuple):
    lam: float
    weights: Floats
    excess_bound: float
    per_lam: list[TradeOff]


@dataclass(frozen=True)
class PacBayesConvex(PriorRule):
    """The minimiser of a computable bound on the excess over the best convex blend.

    With probability 1 − δ, for all weights θ and all N values λ = 1, 1/2, ..., about 1/√n, the
    excess is at most (1 + λ)(r(θ) − min r) + 2λV(θ) + A·B²·(2·KL(θ‖π) + log((N + 1)/δ))/n. Here r
    is the mean squared error, V the models' mean variance about the blend, B half the range and
    A = 8/λ + 18 + 12λ. It takes at most 2,000 models.

    Parameters
    ----------
    prior : sequence or mapping of float, optional
        One weight for each model, in order or by name; uniform by default.
    """

    name = "pac-bayes-convex"

    def fit(self, problem: Problem) -> RuleFit:
        found = self._minimise(problem)
        theorem = theorems.certificate(
            problem.loss, found.excess_bound, theorems.BEST_CONVEX, problem.delta
        )
        kl = float(bounds.kl_discrete(found.weights, self.prior_weights(problem.names)))
        return convex_fit(found.weights, theorem, lam=found.lam, kl=kl)

    def _minimise(self, problem: Problem) -> ProductSpaceResult:
        check_models(self.name, problem.d, MOST_MODELS)
        prior, errors = self.prior_weights(problem.names), error_gram(problem)
        least = least_on_simplex(errors)
        floor = max(0.0, least.objective - least.gap)
        lams = 0.5 ** np.arange(math.ceil(math.log2(problem.n) / 2) + 1)
        nats = math.log(len(lams) + 1) - math.log(problem.delta)
        per_row = scale(problem).half ** 2 / problem.n
        weights, per_lam = prior, []
        for lam in lams.tolist():
            price = (8 / lam + 18 + 12 * lam) * per_row
            matrix, linear = (1 - lam) * errors, 2 * lam * errors.diagonal()
            solution = minimise_entropic(matrix / (2 * price), linear / (2 * price), prior, weights)
            if not solution.converged:
                warn_unsolved(2 * price * solution.gap)
            weights = solution.weights
            risk = weights @ errors @ weights
            spread = weights @ errors.diagonal() - risk
            fit = max(0.0, (1 + lam) * (risk - floor) + 2 * lam * spread)
            complexity = price * (2 * bounds.kl_discrete(weights, prior) + nats)
            per_lam.append(TradeOff(lam, weights, float(fit + complexity)))
        return ProductSpaceResult(*min(per_lam, key=lambda found: found.excess_bound), per_lam)


def product_space_aggregate(
    G: ArrayLike, y: ArrayLike, prior: Prior = None, *, B: float, delta: float = 0.05
) -> ProductSpaceResult:
    """`PacBayesConvex`, with the minimiser at every trade-off λ.

    Parameters
    ----------
    G, y, prior, B
        As in `progressive_mixture`.
    delta : float

    Returns
    -------
    result
        ``lam``, ``weights`` and ``excess_bound`` for the least bound, and in ``per_lam`` the same
        three for each λ. All the bounds hold together with probability ``1 - delta``.
    """
    return PacBayesConvex(prior)._minimise(table(G, y, B, delta))
