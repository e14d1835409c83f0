"""Exponentiated gradient, with a constant step."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._statements import Theorem
from pacblend._types import Floats
from pacblend.linear._checks import positive, whole
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, SequentialRule
from pacblend.rules._checks import table
from pacblend.rules._exponential_weights import ExponentialWeights, need_range
from pacblend.rules._scale import scale


class GradientResult(NamedTuple):
    eta: float
    weights: Floats
    last_iterate: Floats


class GradientLearner(ExponentialWeights):
    by_gradient = True

    def theorem(self) -> Theorem | None:
        if (largest := self.loss.largest) is None:
            return None
        excess = 0.0
        if nats := math.log(len(self.prior)):
            excess = nats / self.eta / (self.rows + 1) + self.eta * largest * largest / 2
        return theorems.expectation(self.loss, excess, theorems.BEST_CONVEX)


@dataclass(frozen=True)
class ExponentiatedGradient(SequentialRule):
    """One pass of multiplicative gradient steps from uniform weights, averaged over time.

    The expected risk exceeds that of the best convex blend by at most log(d)/(η(n + 1)) + 8ηB⁴,
    B being half the range. At the best step that is 4√2·B²·√(log(d)/(n + 1)).

    Parameters
    ----------
    horizon : int, optional
        The number of rows that the step is tuned for; by default, those of the table.
        ``partial_fit`` needs it or ``eta``. The theorem is for the rows actually seen.
    eta : float, optional
        The step, in units of 1/y². Give at most one of the two.
    """

    name = "exponentiated-gradient"
    horizon: int | None = None
    eta: float | None = None

    def __post_init__(self) -> None:
        if self.horizon is not None:
            whole("horizon", self.horizon)
        if self.eta is not None:
            positive("eta", self.eta)
        if self.horizon and self.eta:
            raise InputError("horizon only serves to choose eta. Give one of them, not both.")

    def _learner(self, problem: Problem) -> GradientLearner:
        rows = self.horizon or problem.n
        tuned = math.sqrt(math.log(problem.d) / (8 * (rows + 1))) / scale(problem).half ** 2
        return GradientLearner(problem, self.prior_weights(problem.names), float(self.eta or tuned))

    def _check_stream(self, problem: Problem) -> None:
        if self.eta is not None:
            return
        need_range(self, problem)
        if self.horizon is None:
            raise InputError(
                "To take rows batch by batch, the method 'exponentiated-gradient' must know their "
                "number in advance. Pass method=pacblend.rules.ExponentiatedGradient(horizon=...), "
                "or use 'mirror-descent'."
            )


def exponentiated_gradient(G: ArrayLike, y: ArrayLike, B: float) -> GradientResult:
    """`ExponentiatedGradient` on the rows in their order, at the best step for this n.

    Parameters
    ----------
    G, y, B
        As in `progressive_mixture`.

    Returns
    -------
    result
        The step ``eta``, the averaged ``weights``, and ``last_iterate``, which has no guarantee.
    """
    learner = ExponentiatedGradient().learn(table(G, y, B))
    return GradientResult(learner.result().details["eta"], learner.average, learner.path[-1])
