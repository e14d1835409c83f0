"""The default stage under quadratic losses. Its constants are explained in docs/certificates.md."""

import numpy as np

from pacblend._progressive.plan import Plan
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Floats


def gram_stage(gram: Floats, rows: float, start: Floats | None = None) -> Floats:
    """Weights from the summed outer products of the ``rows`` residual rows so far."""
    if rows == 0:
        return np.full(len(gram), 1 / len(gram))
    risks, spread = np.diag(gram), min(0.5, 3 / np.sqrt(rows))
    matrix = (1 - spread) * gram + 10 * risks.min() / rows * np.eye(len(gram))
    return minimise_quadratic(matrix, spread * risks, start).weights


def gram_stages(grams: Floats, counts: Floats, plan: Plan) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each fold's Gram matrix and size."""
    return np.array(
        [
            [gram_stage(grams[order[:k]].sum(axis=0), counts[order[:k]].sum()) for k in plan.refits]
            for order in plan.orders
        ]
    )
