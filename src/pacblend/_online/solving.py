"""The small problems that every round solves, as loops that compile to microseconds."""

import numpy as np

from pacblend._online.memory import LOOPS
from pacblend._types import Array, Floats

FLOOR = 1e-9  # of each diagonal entry, so that copies of a model leave the matrix definite


@LOOPS.helper
def solve(matrix: Floats, sides: Floats, size: int) -> None:
    """Overwrite each row of ``sides`` with its solution, and the leading block with its factor."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if i == j:
                matrix[i, i] = np.sqrt(max(rest, 1e-14 * matrix[i, i], 1e-200))
            else:
                matrix[i, j] = rest / matrix[j, j]
    for side in range(len(sides)):
        for i in range(size):
            for k in range(i):
                sides[side, i] -= matrix[i, k] * sides[side, k]
            sides[side, i] /= matrix[i, i]
        for i in range(size - 1, -1, -1):
            for k in range(i + 1, size):
                sides[side, i] -= matrix[k, i] * sides[side, k]
            sides[side, i] /= matrix[i, i]


@LOOPS.helper
def _face_minimum(matrix: Floats, linear: Floats, free: Array, target: Floats) -> float:
    """Fill ``target`` with the minimiser whose free weights sum to 1; return its multiplier."""
    places, size = np.empty(len(free), np.intp), 0
    for j in range(len(free)):
        target[j] = 0.0
        if free[j]:
            places[size] = j
            size += 1
    block, sides = np.empty((size, size)), np.empty((2, size))
    for i in range(size):
        sides[0, i], sides[1, i] = 1.0, linear[places[i]]
        for j in range(i + 1):
            block[i, j] = matrix[places[i], places[j]]
    solve(block, sides, size)
    ones, pull = 0.0, 1.0
    for i in range(size):
        ones += sides[0, i]
        pull += sides[1, i]
    for i in range(size):
        target[places[i]] = pull / ones * sides[0, i] - sides[1, i]
    return pull / ones


@LOOPS.helper
def minimise(matrix: Floats, linear: Floats, allowed: Array, weights: Floats) -> None:
    """Move feasible ``weights`` to the least θᵀ·matrix·θ/2 + linear·θ, by active sets."""
    size = len(weights)
    free, target = np.empty(size, np.bool_), np.empty(size)
    for j in range(size):
        free[j] = weights[j] > 0
    for _ in range(20 + 5 * size):
        level = _face_minimum(matrix, linear, free, target)
        step, blocked = 1.0, -1
        for j in range(size):
            if target[j] < 0 and weights[j] < step * (weights[j] - target[j]):
                step, blocked = weights[j] / (weights[j] - target[j]), j
        for j in range(size):
            weights[j] = max(target[j] + (1 - step) * (weights[j] - target[j]), 0.0)
        if blocked >= 0:
            weights[blocked], free[blocked] = 0.0, False
            continue
        steepest, entering = level * (1 - 1e-12), -1
        for j in range(size):
            if allowed[j] and not free[j]:
                slope = linear[j]
                for k in range(size):
                    slope += matrix[j, k] * weights[k]
                if slope < steepest:
                    steepest, entering = slope, j
        if entering < 0:
            return
        free[entering] = True


@LOOPS.helper
def convex_weights(
    gram: Floats,
    count: float,
    ridge: float,
    spread: float,
    favour: Floats,
    allowed: Array,
    out: Floats,
) -> None:
    """The penalised best blend of the allowed ones among the last columns of ``gram``.

    ``favour`` is taken off the slope of each one's penalty. ``out`` comes in as the last round's
    answer, which is only a place to start.
    """
    size, least, most, total = len(out), np.inf, 0.0, 0.0
    first = len(gram) - size
    for j in range(size):
        if allowed[j]:
            least = min(least, gram[first + j, first + j])
            most = max(most, gram[first + j, first + j])
            total += out[j]
    if most == 0 or total == 0:
        total = 0.0
        for j in range(size):
            out[j] = 1.0
            total += allowed[j]
    for j in range(size):
        out[j] = out[j] / total if allowed[j] else 0.0
    if most == 0:
        return
    least = max(least, 1e-30 * most)
    share = min(0.5, spread / np.sqrt(count))
    matrix, linear, furthest = np.empty((size, size)), np.empty(size), 0.0
    for i in range(size):
        furthest = max(furthest, favour[i])
    for i in range(size):
        for j in range(size):
            matrix[i, j] = (1 - share) * gram[first + i, first + j] / least
        linear[i] = share / 2 * gram[first + i, first + i] / least + (furthest - favour[i])
        matrix[i, i] += ridge / count + FLOOR * matrix[i, i]
    minimise(matrix, linear, allowed, out)


@LOOPS.helper
def add_outer(total: Floats, vector: Floats, weight: float) -> None:
    """Add to the lower triangle, rounding alike whichever of two columns comes first."""
    for i in range(len(vector)):
        entry, line = vector[i], total[i]
        for j in range(i + 1):
            line[j] += weight * (entry * vector[j])


@LOOPS.helper
def fade(total: Floats, keep: float, lower: Floats, weight: float) -> None:
    """Discount a symmetric matrix, and add another that is given as its lower triangle."""
    for i in range(len(total)):
        for j in range(i + 1):
            total[i, j] = total[j, i] = keep * total[i, j] + weight * lower[i, j]


@LOOPS.helper
def mean_square(forecasts: Floats, aim: float) -> float:
    """The mean squared error of the forecasts that are present."""
    total, present = 0.0, 0
    for forecast in forecasts:
        if not np.isnan(forecast):
            total, present = total + (forecast - aim) * (forecast - aim), present + 1
    return total / present
