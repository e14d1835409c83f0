"""Newton's method on the simplex, for a smooth convex loss of one linear term per row."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pacblend._solvers.simplex import Solution, minimise_quadratic
from pacblend._types import Floats, Ints

_MOST_STEPS = 40
_MOST_HALVINGS = 20
_ENTERING = 32  # models that may join the support in one step
_CURVATURE_ROWS = 4000


class Curve(Protocol):
    """A smooth convex function of each row's blended term."""

    def value(self, blend: Floats) -> Floats: ...

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        """The first and the second."""


@dataclass(frozen=True, eq=False)
class SmoothProblem:
    """Minimise masses·curve(terms @ θ) + linear·θ + ridge·‖θ‖² over the simplex."""

    curve: Curve
    terms: Floats  # (rows, models)
    masses: Floats
    linear: Floats
    ridge: float
    unit: float  # about what fitting one weight to noise gains

    @property
    def tolerance(self) -> float:
        """A step that gains no more than this is the last."""
        return self.unit / 10

    def value(self, weights: Floats, blend: Floats) -> float:
        penalty = (self.linear + self.ridge * weights) @ weights
        return float(self.masses @ self.curve.value(blend) + penalty)

    def completing(self, fixed: Floats) -> "SmoothProblem":
        """The problem in θ, up to a constant, for the weights fixed + (1 − Σ fixed)·θ."""
        rest = 1 - fixed.sum()
        return replace(
            self,
            curve=_AlongLine(self.curve, self.terms @ fixed, rest),
            linear=rest * (self.linear + 2 * self.ridge * fixed),
            ridge=rest**2 * self.ridge,
        )

    def curvatures(self, weights: Floats) -> Floats:
        """Half the second derivative on the way to each model that has weight; 0 for the rest."""
        blend, used, found = self.terms @ weights, np.flatnonzero(weights), np.zeros(len(weights))
        moves = _moves(self, blend, self.curve.derivatives(blend)[1], used)
        distances = 1 - 2 * weights[used] + weights @ weights
        found[used] = np.square(moves).sum(axis=0) + self.ridge * distances
        return found


@dataclass(frozen=True, eq=False)
class _AlongLine:
    curve: Curve
    offset: Floats
    scale: float

    def value(self, blend: Floats) -> Floats:
        return self.curve.value(self.offset + self.scale * blend)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        first, second = self.curve.derivatives(self.offset + self.scale * blend)
        return self.scale * first, self.scale**2 * second


def minimise_smooth(problem: SmoothProblem, start: Floats) -> Solution:
    """Take damped Newton steps from ``start`` until they stop paying. No step goes uphill.

    The gradient is exact. The curvature only steers, so it comes from evenly spaced rows and from
    the models that can enter: a step costs two passes over the terms, however wide they are.
    """
    weights, blend = start, problem.terms @ start
    value = problem.value(weights, blend)
    for step in range(1, _MOST_STEPS + 1):
        target, gradient = _newton_point(problem, weights, blend)
        # By convexity, this bounds how far the value is from the least, now and after any step.
        slope, gap = gradient @ (target - weights), float(gradient @ weights - gradient.min())
        target_blend = problem.terms @ target
        for _ in range(_MOST_HALVINGS):
            reached = problem.value(target, target_blend)
            if reached <= value + slope / 4:
                break
            target, target_blend = (weights + target) / 2, (blend + target_blend) / 2
            slope /= 2
        else:
            return Solution(weights, gap, step, gap <= problem.tolerance)
        gain = value - reached
        weights, blend, value = target, target_blend, reached
        if gain <= problem.tolerance:
            return Solution(weights, gap, step, True)
    return Solution(weights, gap, _MOST_STEPS, False)


def _newton_point(problem: SmoothProblem, weights: Floats, blend: Floats) -> tuple[Floats, Floats]:
    """The minimiser of the local quadratic model, and the objective's gradient."""
    first, second = problem.curve.derivatives(blend)
    linear = (problem.masses * first) @ problem.terms + problem.linear
    gradient = linear + 2 * problem.ridge * weights
    columns = _working_set(weights, gradient)
    moves = _moves(problem, blend, second, columns)
    matrix = moves.T @ moves + problem.ridge * np.eye(len(columns))
    point = np.zeros(len(weights))
    point[columns] = minimise_quadratic(
        matrix, linear[columns] - linear @ weights, weights[columns]
    ).weights
    return point, gradient


def _moves(problem: SmoothProblem, blend: Floats, second: Floats, columns: Ints) -> Floats:
    """Columns whose Gram matrix is half the curvature, from evenly spaced rows."""
    stride = -(-len(blend) // _CURVATURE_ROWS)
    # Measured from the current blend, the terms give a model with no cross term in the weights.
    moves = problem.terms[::stride, columns] - blend[::stride, None]
    moves *= np.sqrt(problem.masses[::stride] * second[::stride] * (stride / 2))[:, None]
    return moves


def _working_set(weights: Floats, gradient: Floats) -> Ints:
    """The support, and the models outside it towards which the objective falls fastest."""
    chosen = weights > 0
    falling = np.flatnonzero(~chosen & (gradient < gradient @ weights))
    chosen[falling[np.argsort(gradient[falling], kind="stable")[:_ENTERING]]] = True
    return np.flatnonzero(chosen)


Problem = SmoothProblem
