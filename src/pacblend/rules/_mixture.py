"""The progressive mixture."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from pacblend._statements import Theorem
from pacblend._types import Floats
from pacblend.linear._checks import positive
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Prior, PriorRule, Problem, SequentialRule
from pacblend.rules._checks import table
from pacblend.rules._exponential_weights import ExponentialWeights, need_range
from pacblend.rules._scale import scale


class MixtureResult(NamedTuple):
    weights: Floats


class MixtureLearner(ExponentialWeights):
    def theorem(self) -> Theorem | None:
        if self.loss.largest is None or 2 * self.eta * self.loss.largest > 1 + 1e-12:
            return None
        rival = theorems.best_under(self.prior)
        return theorems.expectation(self.loss, rival.nats / self.eta / (self.rows + 1), rival.name)


@dataclass(frozen=True)
class Mixture(PriorRule, SequentialRule):
    """The mean, over i = 0, ..., n, of the weights prior·exp(−η·total squared error on i rows).

    For η ≤ 1/(8B²), B being half the range, the expected risk exceeds that of model j by at most
    log(1/πⱼ)/(η(n + 1)). That holds on average only: single fits can be far worse.

    Parameters
    ----------
    prior : sequence or mapping of float, optional
        One weight for each model, in order or by name; uniform by default.
    eta : float, optional
        In units of 1/y²; 1/(8B²) by default. A larger one learns faster and has no theorem.
    """

    name = "mixture"
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eta is not None:
            positive("eta", self.eta)

    def _learner(self, problem: Problem) -> MixtureLearner:
        eta = float(self.eta or 1 / (8 * scale(problem).half ** 2))
        return MixtureLearner(problem, self.prior_weights(problem.names), eta)

    def _check_stream(self, problem: Problem) -> None:
        if self.eta is None:
            need_range(self, problem)


def progressive_mixture(
    G: ArrayLike, y: ArrayLike, prior: Prior = None, *, B: float
) -> MixtureResult:
    """`Mixture` on the rows in their order, at η = 1/(8B²).

    Parameters
    ----------
    G : array of shape (n, d)
        Clipped to [−B, B].
    y : array of shape (n,)
    prior : sequence of float, optional
    B : float
        A bound on ``abs(y)``, promised in advance.

    Returns
    -------
    result
        ``weights``.
    """
    return MixtureResult(Mixture(prior).learn(table(G, y, B)).average)
