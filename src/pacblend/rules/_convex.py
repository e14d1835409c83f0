"""Least squares over the simplex."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit
from pacblend.rules._checks import table
from pacblend.rules._moments import check_models, error_gram, solve


class Minimiser(NamedTuple):
    weights: Floats
    objective: float
    gap: float


@dataclass(frozen=True)
class Convex(Rule):
    """The convex weights with the least squared error, found exactly.

    Its excess over the best convex blend has the optimal rate, min(d/n, √(log(1 + d/√n)/n)),
    with an unknown constant. It takes at most 5,000 models.
    """

    name = "convex"

    def fit(self, problem: Problem) -> RuleFit:
        found = _minimiser(problem)
        order = "d/n" if problem.d**2 <= problem.n else "√(log(1 + d/√n)/n)"
        theorem = theorems.rate(problem.loss, order, theorems.BEST_CONVEX)
        return convex_fit(found.weights, theorem, objective=found.objective, gap=found.gap)


def convex_erm(G: ArrayLike, y: ArrayLike) -> Minimiser:
    """Minimise the mean squared error of ``G @ weights`` over the simplex.

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)

    Returns
    -------
    result
        ``weights``, their mean squared error ``objective``, and ``gap``, which bounds its
        distance from the least one.
    """
    return _minimiser(table(G, y))


def least_on_simplex(errors: Floats) -> Minimiser:
    solution = solve(errors)
    objective = max(0.0, float(solution.weights @ errors @ solution.weights))
    return Minimiser(solution.weights, objective, solution.gap)


def _minimiser(problem: Problem) -> Minimiser:
    check_models(Convex.name, problem.d)
    return least_on_simplex(error_gram(problem))
