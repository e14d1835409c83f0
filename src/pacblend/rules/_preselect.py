"""Preselection on half the rows, then least squares over the simplex on the other half."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats, Ints
from pacblend.linear._checks import positive
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit
from pacblend.rules._checks import table, two_rows
from pacblend.rules._moments import check_models, error_gram, solve
from pacblend.rules._scale import scale


class Preselection(NamedTuple):
    kept: Ints
    weights: Floats
    gap: float


@dataclass(frozen=True)
class Preselect(Rule):
    """Drop the clearly worse models on half the rows, and fit convex weights on the rest.

    With φ = B·√(log(d/δ)/⌊n/2⌋), a model is kept if its squared error is within c·φ·max(Δ, φ) of
    the least, Δ being its root-mean-square distance from the leader. For a large enough c the
    excess over the best model has the rate log(d/δ)/n. At most 5,000 models may be kept.

    Parameters
    ----------
    c : float, default=2.0
        The width of the margin. No value is known to be large enough; 2 is a heuristic.
    """

    name = "preselect"
    c: float = 2.0

    def __post_init__(self) -> None:
        positive("c", self.c, zero_ok=True)

    def fit(self, problem: Problem) -> RuleFit:
        found = self._select(problem)
        theorem = theorems.rate(
            problem.loss, "log(d/δ)/n", theorems.BEST_MODEL, "The margin c is large enough."
        )
        kept = [problem.names[model] for model in found.kept]
        return convex_fit(found.weights, theorem, kept=kept, gap=found.gap)

    def _select(self, problem: Problem) -> Preselection:
        two_rows(self, problem)
        first, second = problem.halves()
        risks = problem.risks(first)
        leader = int(risks.argmin())
        squares = np.zeros(problem.d)
        for terms in problem.terms(first):
            squares += ((terms[:, 0] - terms[:, :, leader]) ** 2).sum(axis=0)
        nats = math.log(problem.d) - math.log(problem.delta)
        phi = scale(problem).half * math.sqrt(nats / len(first))
        margins = self.c * phi * np.maximum(np.sqrt(squares / len(first)), phi)
        kept = np.flatnonzero(risks <= risks[leader] + margins)
        check_models(self.name, len(kept))
        solution = solve(error_gram(problem, second, kept))
        weights = np.zeros(problem.d)
        weights[kept] = solution.weights
        return Preselection(kept, weights, solution.gap)


def preselect_then_convex_erm(
    G: ArrayLike, y: ArrayLike, B: float, delta: float = 0.05, c: float = 2.0
) -> Preselection:
    """`Preselect`, with the first ⌊n/2⌋ rows as the first half.

    Parameters
    ----------
    G, y, B
        As in `progressive_mixture`.
    delta, c : float

    Returns
    -------
    result
        ``kept`` (column numbers), ``weights`` over all d columns, and the solver's ``gap``.
    """
    return Preselect(c)._select(table(G, y, B, delta))
