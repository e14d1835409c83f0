"""A quadratic plus a KL divergence, minimised over the simplex by Newton's method on its dual."""

import numpy as np

from pacblend._solvers.simplex import Solution
from pacblend._types import Floats

_MOST_STEPS = 200
_SOLVED, _CLOSE = 1e-20, 1e-8  # duality gaps, in nats


def minimise_entropic(matrix: Floats, linear: Floats, prior: Floats, start: Floats) -> Solution:
    """Minimise θᵀ·matrix·θ + linear·θ + KL(θ‖prior); ``matrix`` is positive semi-definite.

    Replacing the quadratic by its tangent at a point v gives the weights θ(v) in closed form, and
    a lower bound that is concave and smooth in v. It is within (v − θ)ᵀ·matrix·(v − θ) of θ(v)'s
    objective. Weights too small for floating point do no harm there.
    """
    with np.errstate(divide="ignore"):
        offsets = np.log(prior) - linear

    def dual(point: Floats) -> tuple[float, Floats]:
        product = matrix @ point
        logits = offsets - 2 * product
        masses = np.exp(logits - (top := logits.max()))
        return point @ product + top + np.log(masses.sum()), masses / masses.sum()

    point, (value, weights) = start, dual(start)
    for steps in range(_MOST_STEPS + 1):
        pull = matrix @ (weights - point)
        gap = max(0.0, float((weights - point) @ pull))
        if gap <= _SOLVED or steps == _MOST_STEPS:
            break
        jacobian = np.eye(len(point)) + 2 * weights[:, None] * (matrix - weights @ matrix)
        move = np.linalg.solve(jacobian, weights - point)
        fall, rounding = pull @ move, 1e-14 * (1 + abs(value))
        while (trial := dual(point + move))[0] > value - 0.1 * fall + rounding:
            move, fall = move / 2, fall / 2
        point, (value, weights) = point + move, trial
    return Solution(weights, gap, steps, gap <= _CLOSE)
