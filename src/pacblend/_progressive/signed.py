"""Stages with free weights and an intercept."""

from collections.abc import Sequence

import numpy as np

from pacblend._losses import Squared
from pacblend._progressive.plan import Plan
from pacblend._progressive.stage import gram_stages
from pacblend._types import Array, Floats

Fold = tuple[Array, Array, Floats | None]


def signed_stages(folds: Sequence[Fold], loss: Squared, plan: Plan) -> tuple[Floats, Floats]:
    """Coefficients (orders, refits, models) and intercepts (orders, refits) of every stage."""
    grams, counts = [], []
    for predictions, y, shares in folds:
        residuals = loss.terms(predictions, y)[:, 0]
        shares = np.ones(len(y)) if shares is None else shares
        grams.append(residuals.T * shares @ residuals)
        counts.append(shares.sum())
    weights = gram_stages(np.array(grams), np.array(counts), plan)
    return weights, np.zeros(weights.shape[:2])
