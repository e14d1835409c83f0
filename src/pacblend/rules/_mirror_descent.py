"""Mirror descent with averaging, at a temperature that grows with the rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend._statements import Theorem
from pacblend._types import Floats
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, SequentialRule
from pacblend.rules._checks import table
from pacblend.rules._exponential_weights import ExponentialWeights, need_range
from pacblend.rules._scale import scale


class MirrorResult(NamedTuple):
    beta0: float
    weights: Floats
    last_iterate: Floats


class MirrorLearner(ExponentialWeights):
    by_gradient = True

    def theorem(self) -> Theorem | None:
        if (largest := self.loss.largest) is None:
            return None
        excess = 2 * largest * math.sqrt(math.log(len(self.prior)) / (self.rows + 1))
        return theorems.expectation(self.loss, excess, theorems.BEST_CONVEX)

    def _steps(self, rows: int) -> Floats:
        return self.eta / np.sqrt(np.arange(self.rows + 2, self.rows + 2 + rows))


@dataclass(frozen=True)
class MirrorDescent(SequentialRule):
    """The mean over time of softmax(−sum of i gradients/(β₀√(i + 1))), with β₀ = 4B²/√(log d).

    The expected risk exceeds that of the best convex blend by at most 8B²·√(log(d)/(n + 1)), B
    being half the range. It does not need n in advance, so it is the convex rule to stream.
    """

    name = "mirror-descent"

    def _learner(self, problem: Problem) -> MirrorLearner:
        eta = math.sqrt(math.log(problem.d)) / (4 * scale(problem).half ** 2)
        return MirrorLearner(problem, self.prior_weights(problem.names), eta)

    def _check_stream(self, problem: Problem) -> None:
        need_range(self, problem)


def mirror_descent(G: ArrayLike, y: ArrayLike, B: float) -> MirrorResult:
    """`MirrorDescent` on the rows in their order.

    The arguments and the result are as in `exponentiated_gradient`, with the first temperature
    ``beta0`` in place of the step.
    """
    learner = MirrorDescent().learn(table(G, y, B))
    eta = learner.result().details["eta"]
    return MirrorResult(1 / eta if eta else math.inf, learner.average, learner.path[-1])
