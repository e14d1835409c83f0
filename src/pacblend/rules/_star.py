"""The empirical star: the best point on a segment from the best model to another."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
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

    Parameters
    ----------
    G : array of shape (n, d)
    y : array of shape (n,)

    Returns
    -------
    result
        ``centre`` and ``partner`` (column numbers, equal if no segment improves on the centre),
        ``weights`` and their mean squared error ``risk``.
    """
    return _star_of(table(G, y))


def star_excess(half: float, models: int, n: int, delta: float) -> float:
    return 600 * half**2 * (math.log(models) - math.log(delta)) / n


def _star_of(problem: Problem) -> StarResult:
    return star_of_errors(lambda: (terms[:, 0] for terms in problem.terms()), problem.n, problem.d)


def star_of_errors(errors: Callable[[], Iterable[Floats]], n: int, d: int) -> StarResult:
    """The star in two passes over blocks of prediction − y, which it overwrites."""
    losses, lengths, pulls = np.zeros((3, d))
    for block in errors():
        losses += np.einsum("ij,ij->j", block, block)
    centre = int(losses.argmin())
    for block in errors():
        own = block[:, centre].copy()
        block -= own[:, None]  # differences, not moments: a near copy would cancel to noise
        lengths += np.einsum("ij,ij->j", block, block)
        pulls -= own @ block
    shares = np.divide(pulls, lengths, out=np.zeros(d), where=lengths > 0).clip(0, 1)
    gains = shares * (2 * pulls - shares * lengths)
    partner = int((gains >= gains.max() * (1 - 1e-12)).argmax()) if gains.max() > 0 else centre
    weights = (1 - shares[partner]) * vertex(centre, d) + shares[partner] * vertex(partner, d)
    return StarResult(
        centre, partner, weights, max(0.0, float(losses[centre] - gains[partner])) / n
    )
