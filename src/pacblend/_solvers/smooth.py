"""Newton's method on the simplex, for a smooth convex loss of one linear term per row."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Floats, Ints

_MOST_STEPS = 12
_MOST_HALVINGS = 20
_ENTERING = 32  # models that may join the support in one step
_CURVATURE_ROWS = 4000


class Curve(Protocol):
    """A smooth convex function of each row's blended term."""

    def value(self, blend: Floats) -> Floats: ...

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        """The first and the second."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise masses·curve(terms @ θ) + linear·θ + ridge·‖θ‖² over the simplex."""

    curve: Curve
    terms: Floats  # (rows, models)
    masses: Floats
    linear: Floats
    ridge: float
    tolerance: float  # a step that gains no more than this is the last

    def value(self, weights: Floats, blend: Floats) -> float:
        penalty = (self.linear + self.ridge * weights) @ weights
        return float(self.masses @ self.curve.value(blend) + penalty)


def minimise_smooth(problem: Problem, start: Floats) -> Floats:
    """Take damped Newton steps from ``start`` until they stop paying. No step goes uphill.

    The gradient is exact. The curvature only steers, so it comes from evenly spaced rows and from
    the models that can enter: a step costs two passes over the terms, however wide they are.
    """
    weights, blend = start, problem.terms @ start
    value = problem.value(weights, blend)
    for _ in range(_MOST_STEPS):
        target, slope = _newton_point(problem, weights, blend)
        target_blend = problem.terms @ target
        for _ in range(_MOST_HALVINGS):
            reached = problem.value(target, target_blend)
            if reached <= value + slope / 4:
                break
            target, target_blend = (weights + target) / 2, (blend + target_blend) / 2
            slope /= 2
        else:
            break
        gain = value - reached
        weights, blend, value = target, target_blend, reached
        if gain <= problem.tolerance:
            break
    return weights


def _newton_point(problem: Problem, weights: Floats, blend: Floats) -> tuple[Floats, float]:
    """The minimiser of the local quadratic model, and the objective's slope towards it."""
    first, second = problem.curve.derivatives(blend)
    linear = (problem.masses * first) @ problem.terms + problem.linear
    gradient = linear + 2 * problem.ridge * weights
    columns = _working_set(weights, gradient)

    stride = -(-len(blend) // _CURVATURE_ROWS)
    # Measured from the current blend, the terms give a model with no cross term in the weights.
    moves = problem.terms[::stride, columns] - blend[::stride, None]
    moves *= np.sqrt(problem.masses[::stride] * second[::stride] * (stride / 2))[:, None]
    matrix = moves.T @ moves + problem.ridge * np.eye(len(columns))
    point = np.zeros(len(weights))
    point[columns] = minimise_quadratic(
        matrix, linear[columns] - linear @ weights, weights[columns]
    ).weights
    return point, float(gradient @ (point - weights))


def _working_set(weights: Floats, gradient: Floats) -> Ints:
    """The support, and the models outside it towards which the objective falls fastest."""
    chosen = weights > 0
    falling = np.flatnonzero(~chosen & (gradient < gradient @ weights))
    chosen[falling[np.argsort(gradient[falling], kind="stable")[:_ENTERING]]] = True
    return np.flatnonzero(chosen)
