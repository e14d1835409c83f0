"""The empirical star: the best point on a segment from the best model to another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend._types import Floats
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit, vertex
from pacblend.rules._checks import table
from pacblend.rules._scale import scale


class StarResult(NamedTuple):
    centre: int
    partner: int
    weights: Floats
    risk: float


@dataclass(frozen=True)
class Star(Rule):
    """The best model, mixed with the one other model that lowers its squared error most.

    With probability 1 − δ the risk exceeds the best model's by at most 600·B²·log(d/δ)/n, where
    B is half the declared range. It ships at most two models, and needs no range to fit.
    """

    name = "star"

    def fit(self, problem: Problem) -> RuleFit:
        star = _star_of(problem)
        excess = star_excess(scale(problem).half, problem.d, problem.n, problem.delta)
        return convex_fit(
            star.weights,
            theorems.certificate(problem.loss, excess, theorems.BEST_MODEL, problem.delta),
            centre=problem.names[star.centre],
            partner=None if star.partner == star.centre else problem.names[star.partner],
        )


def empirical_star(G: ArrayLike, y: ArrayLike) -> StarResult:
    """Minimise the squared error on the segments from the best column to each other one.

    For ``G`` of shape (n, d) and y of shape (n,), the result has ``centre`` and ``partner``
    (column numbers, equal if no segment improves on the centre), ``weights`` and their mean squared
    error ``risk``.
    """
    return _star_of(table(G, y))


def star_excess(half: float, models: int, n: int, delta: float) -> float:
    return 600 * half**2 * (math.log(models) - math.log(delta)) / n


def _star_of(problem: Problem) -> StarResult:
    def differences(centre: int) -> Iterator[tuple[Floats, Floats]]:
        for batch in problem._batches():
            central = problem.loss.prepare(batch.predictions[:, centre])
            yield central - batch.y, problem._terms(replace(batch, y=central))[:, 0]

    return star_of(problem.risks(), differences, problem.n)


def star_of(
    risks: Floats, differences: Callable[[int], Iterator[tuple[Floats, Floats]]], n: int
) -> StarResult:
    """The star, from blocks of the centre's errors and of all predictions minus the centre's.

    Differences keep their precision for a near copy of the centre, where moments would cancel.
    """
    centre, d = int(risks.argmin()), len(risks)
    lengths, pulls = np.zeros((2, d))
    for errors, block in differences(centre):
        lengths += np.einsum("ij,ij->j", block, block)
        pulls -= errors @ block
    shares = np.divide(pulls, lengths, out=np.zeros(d), where=lengths > 0).clip(0, 1)
    gains = shares * (2 * pulls - shares * lengths)
    partner = int((gains >= gains.max() * (1 - 1e-12)).argmax()) if gains.max() > 0 else centre
    weights = (1 - shares[partner]) * vertex(centre, d) + shares[partner] * vertex(partner, d)
    return StarResult(centre, partner, weights, max(0.0, float(risks[centre] - gains[partner] / n)))
