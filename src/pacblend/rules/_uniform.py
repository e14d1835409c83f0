"""The plain average."""

from dataclasses import dataclass

import numpy as np

from pacblend._losses import Loss
from pacblend.rules._base import Problem, Rule, RuleFit, convex_fit


@dataclass(frozen=True)
class Uniform(Rule):
    """The same weight on every model, whatever the data."""

    name = "uniform"

    def supports(self, loss: Loss) -> bool:
        return True

    def fit(self, problem: Problem) -> RuleFit:
        return convex_fit(np.ones(problem.d))
