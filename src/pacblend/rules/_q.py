"""Q-aggregation: between choosing one model and least squares over the simplex."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._types import Floats
from pacblend.linear._checks import positive, whole
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Prior, PriorRule, Problem, RuleFit, convex_fit
from pacblend.rules._checks import table
from pacblend.rules._convex import Minimiser
from pacblend.rules._moments import check_models, error_gram, solve
from pacblend.rules._scale import scale


@dataclass(frozen=True)
class QAggregation(PriorRule):
    """Minimise (1 − ν)·r(θ) + ν·Σθⱼrⱼ + (β/n)·Σθⱼlog(1/πⱼ) over the simplex.

    r(θ) is the blend's mean squared error and rⱼ that of model j. For 0 < ν < 1 the excess over
    model j has the rate log(1/(πⱼδ))/n. It takes at most 5,000 models.

    Parameters
    ----------
    prior : sequence or mapping of float, optional
        One weight for each model, in order or by name; uniform by default.
    nu : float, default=0.5
        0 gives `Convex`, and 1 picks one model.
    beta : float, optional
        The weight of the prior, in units of the squared error; B² by default, B being half the
        range. It has no effect under a uniform prior.
    steps : int, optional
        Take this many greedy steps in place of solving exactly. At most that many models are used.
    """

    name = "q"
    nu: float = 0.5
    beta: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.nu, Real) and 0 <= self.nu <= 1):
            raise InputError(f"nu must lie between 0 and 1; got {self.nu!r}.")
        if self.beta is not None:
            positive("beta", self.beta, zero_ok=True)
        if self.steps is not None:
            whole("steps", self.steps)

    def fit(self, problem: Problem) -> RuleFit:
        found = self._minimise(problem)
        prior = self.prior_weights(problem.names)
        order, needs = "log(d/δ)/n", []
        if np.ptp(prior) > 0:
            order, needs = "log(1/(πδ))/n, π being its prior", ["beta is a large multiple of B²."]
        if self.steps is not None:
            order = f"1/{self.steps} + {order}"
        theorem = theorems.rate(problem.loss, order, theorems.best_under(prior).name, *needs)
        return convex_fit(
            found.weights,
            theorem if 0 < self.nu < 1 else None,
            objective=found.objective,
            gap=found.gap,
        )

    def _minimise(self, problem: Problem) -> Minimiser:
        prior = self.prior_weights(problem.names)
        models = np.flatnonzero(prior)
        check_models(self.name, len(models))
        errors = error_gram(problem, models=models)
        beta = scale(problem).half ** 2 if self.beta is None else self.beta
        costs = -beta / problem.n * np.log(prior[models])
        # The part of the cost that all models share would only add rounding to the solver's work.
        matrix, linear = (1 - self.nu) * errors, self.nu * errors.diagonal() + (costs - costs.min())
        found = _greedy(matrix, linear, self.steps) if self.steps else solve(matrix, linear).weights
        product = matrix @ found
        gradient = 2 * product + linear
        weights = np.zeros(problem.d)
        weights[models] = found
        objective = float((product + linear) @ found + costs.min())
        return Minimiser(weights, objective, max(0.0, float(gradient @ found - gradient.min())))


def _greedy(matrix: Floats, linear: Floats, steps: int) -> Floats:
    weights = np.zeros(len(linear))
    for step in range(1, steps + 1):
        share = 2 / (step + 1)
        weights *= 1 - share
        weights[(2 * matrix @ weights + share * matrix.diagonal() + linear).argmin()] += share
    return weights


def q_aggregation(
    G: ArrayLike, y: ArrayLike, prior: Prior = None, nu: float = 0.5, beta: float = 0.0
) -> Minimiser:
    """The exact minimiser of `QAggregation`'s objective.

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)
    prior : sequence of float, optional
    nu, beta : float

    Returns
    -------
    result
        ``weights``, their ``objective``, and ``gap``, which bounds its distance from the least.
    """
    return QAggregation(prior, nu, beta)._minimise(table(G, y))
