"""Gibbs weights at the temperature that minimises McAllester's bound."""

import math
from dataclasses import dataclass, replace

from pacblend import bounds
from pacblend._losses import Loss, ResidualLoss
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import PriorRule, Problem, RuleFit, convex_fit
from pacblend.rules._scale import working_range


@dataclass(frozen=True)
class Gibbs(PriorRule):
    """Weights proportional to prior·exp(−λ·mean loss), with λ minimising McAllester's bound.

    For a convex loss of at most L, with probability 1 − δ the risk exceeds that of model j by at
    most 2L·√((log(1/πⱼ) + log(4n/δ))/(2n − 1)). A majority vote gets no such theorem.

    Parameters
    ----------
    prior : sequence or mapping of float, optional
        One weight for each model, in order or by name; uniform by default.
    """

    name = "gibbs"

    def supports(self, loss: Loss) -> bool:
        return not loss.positive  # no range bounds such a loss, so it has no temperature

    def fit(self, problem: Problem) -> RuleFit:
        prior, risks = self.prior_weights(problem.names), problem.risks()
        largest = _largest(problem)
        # Only differences of risks matter, and a model further off than this gets no weight.
        scaled = ((risks - risks[prior > 0].min()) / largest).clip(0, 1)
        found = bounds.mcallester_minimiser(scaled, prior, problem.n, problem.delta)
        rival = theorems.best_under(prior)
        nats = rival.nats + math.log(4 * problem.n) - math.log(problem.delta)
        excess = 2 * largest * math.sqrt(nats / (2 * problem.n - 1))
        theorem = theorems.certificate(problem.loss, excess, rival.name, problem.delta)
        return convex_fit(
            found.weights,
            None if problem.loss.votes else theorem,
            lam=float(found.lam) / largest,
            kl=float(bounds.kl_discrete(found.weights, prior)),
        )


def _largest(problem: Problem) -> float:
    loss = problem.loss
    if isinstance(loss, ResidualLoss):
        loss = replace(loss, y_range=working_range(problem))
    return loss.largest or 1.0
