"""Greedy selection with replacement."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pacblend._losses import Loss
from pacblend._types import Floats
from pacblend.linear._checks import whole
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit
from pacblend.rules._moments import error_gram

_MOST_FOR_GRAM = 2_000  # past this many models, a pass for each step is cheaper than their matrix


@dataclass(frozen=True)
class Greedy(Rule):
    """Add models one at a time, with replacement, and keep the best of the running averages.

    Each step adds the model that gives the average its least mean loss. There is no theorem.

    Parameters
    ----------
    steps : int, default=25
    """

    name = "greedy"
    steps: int = 25

    def __post_init__(self) -> None:
        whole("steps", self.steps)

    def supports(self, loss: Loss) -> bool:
        return True

    def fit(self, problem: Problem) -> RuleFit:
        risks_after: Callable[[Floats], Floats] = partial(_by_rows, problem)
        if problem.loss.quadratic and problem.d <= _MOST_FOR_GRAM:
            risks_after = partial(_by_gram, error_gram(problem))
        counts = np.zeros(problem.d)
        kept, least = counts, np.inf
        for _ in range(self.steps):
            risks = risks_after(counts)
            counts[risks.argmin()] += 1
            if risks.min() < least * (1 - 1e-12):
                kept, least = counts.copy(), risks.min()
        return convex_fit(kept, steps_kept=int(kept.sum()))


def _by_gram(errors: Floats, counts: Floats) -> Floats:
    product = errors @ counts
    return (
        np.maximum(counts @ product + 2 * product + errors.diagonal(), 0) / (counts.sum() + 1) ** 2
    )


def _by_rows(problem: Problem, counts: Floats) -> Floats:
    total = np.zeros(problem.d)
    for terms in problem.terms():
        averages = (terms + (terms @ counts)[..., None]) / (counts.sum() + 1)
        total += problem.loss.value(averages).sum(axis=0)
    return total / problem.n
