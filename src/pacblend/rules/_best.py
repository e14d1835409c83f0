"""The single best model."""

from dataclasses import dataclass

from pacblend._losses import Loss
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit, vertex


@dataclass(frozen=True)
class Best(Rule):
    """All the weight on the model with the least mean loss; ties go to the first."""

    name = "best"

    def supports(self, loss: Loss) -> bool:
        return True

    def fit(self, problem: Problem) -> RuleFit:
        best = int(problem.risks().argmin())
        return convex_fit(vertex(best, problem.d), best=problem.names[best])
