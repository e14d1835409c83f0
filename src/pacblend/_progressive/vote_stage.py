"""Stages for a weighted majority vote."""

import numpy as np

from pacblend._progressive.plan import Plan
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Floats


def vote_stages(grams: Floats, counts: Floats, plan: Plan) -> Floats:
    """Every stage's weights, as (orders, refits, voters), from each fold's joint error counts."""
    return np.array(
        [
            [_stage(grams[order[:k]].sum(axis=0), counts[order[:k]].sum()) for k in plan.refits]
            for order in plan.orders
        ]
    )


def _stage(gram: Floats, rows: float) -> Floats:
    return minimise_quadratic(gram + len(gram) * np.eye(len(gram))).weights
