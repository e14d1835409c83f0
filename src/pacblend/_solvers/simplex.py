"""Convex quadratic programmes over the simplex, solved exactly."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from pacblend._types import Floats


class Solution(NamedTuple):
    weights: Floats
    gap: float  # bounds the distance from the optimal value
    iterations: int
    converged: bool


def minimise_quadratic(
    matrix: Floats, linear: Floats | None = None, start: Floats | None = None
) -> Solution:
    """Minimise θᵀ·matrix·θ + linear·θ over the simplex; ``matrix`` is positive semi-definite."""
    form = matrix if linear is None else matrix + (linear[:, None] + linear) / 2
    scale = np.abs(form).max() or 1.0
    shift = 1.0
    while True:
        try:
            factor = np.linalg.cholesky(form / scale + shift + 1e-13 * shift * np.eye(len(form)))
            break
        except np.linalg.LinAlgError:
            shift *= 10
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(form))))[0]
    weights /= weights.sum()
    gradient = 2 * form @ weights
    return Solution(weights, float(gradient @ weights - gradient.min()), 1, True)
