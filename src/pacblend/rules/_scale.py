"""The range of the targets, which sets a rule's temperature and its theorem's constant."""

from typing import NamedTuple

import numpy as np

from pacblend._losses import Range
from pacblend._predictors import Weighted
from pacblend._types import Floats
from pacblend.rules._base import Problem


class TargetScale(NamedTuple):
    middle: float
    half: float  # B in the theorems: after subtracting the middle, targets lie in [−B, B]


def declared_range(problem: Problem) -> Range | None:
    return getattr(problem.loss, "y_range", None)


def working_range(problem: Problem) -> Range:
    """The declared range, or else the sample's, on which no theorem may rest."""
    if (declared := declared_range(problem)) is not None:
        return declared
    low, high = float(problem.y.min()), float(problem.y.max())
    if low < high:
        return low, high
    reach = max(high - float(problem.predictions.min()), float(problem.predictions.max()) - low)
    reach = reach or abs(low) or 1.0
    return low - reach, high + reach


def scale(problem: Problem) -> TargetScale:
    low, high = working_range(problem)
    return TargetScale(low / 2 + high / 2, high / 2 - low / 2)


def about_middle(problem: Problem, coefficients: Floats) -> Weighted:
    """middle + Σ coefficient·(prediction − middle), clipped to the range if one is declared."""
    declared = declared_range(problem)
    intercept = scale(problem).middle * (1 - float(coefficients.sum()))
    return Weighted(
        coefficients, intercept, None if declared is None else np.array(declared, float)
    )
