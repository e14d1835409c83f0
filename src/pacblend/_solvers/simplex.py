"""Convex quadratic programmes over the simplex, solved exactly.

An active-set method. Every iterate minimises the objective on a face whose corners are affinely
independent. An iteration first tries to exchange many coordinates at once, which usually ends
the search in two or three rounds. If that does not lower the objective it takes one ordinary
pivot, which always does, singular matrix or not.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from pacblend._types import Floats, Ints

# Both are relative to each coordinate's own size, so one huge model does not blur the others.
_SLOPE_TOLERANCE = 1e-12
_FLAT = 1e-14


class Solution(NamedTuple):
    weights: Floats
    gap: float  # bounds the distance from the optimal value
    iterations: int
    converged: bool


class _Point(NamedTuple):
    support: Ints  # sorted
    weights: Floats  # on the support
    slopes: Floats  # the rate of change towards each corner of the simplex
    value: float


def minimise_quadratic(
    matrix: Floats,
    linear: Floats | None = None,
    start: Floats | None = None,
    max_iterations: int | None = None,
) -> Solution:
    """Minimise θᵀ·matrix·θ + linear·θ over the simplex; ``matrix`` is positive semi-definite.

    ``start`` is a guess, of which only the support matters. Of identical coordinates, the first
    takes the weight. The weights are feasible even when the iterations run out.
    """
    size = len(matrix)
    problem = _Programme(matrix, np.zeros(size) if linear is None else linear)
    limit = 100 + 10 * size if max_iterations is None else max_iterations
    if start is None:
        point = problem.point(np.array([(problem.diagonal + problem.linear).argmin()]), np.ones(1))
    else:
        point = problem.shrink(start.nonzero()[0])
    iterations = 0
    while len(entering := problem.descents(point)) and iterations < limit:
        iterations += 1
        trial = problem.exchange(point, entering)
        point = trial if trial.value < point.value else problem.pivot(point, entering)
    weights = np.zeros(size)
    weights[point.support] = point.weights
    return Solution(weights, max(0.0, -float(point.slopes.min())), iterations, not len(entering))


class _Programme:
    def __init__(self, matrix: Floats, linear: Floats) -> None:
        self.matrix, self.linear = matrix, linear
        self.diagonal = matrix.diagonal()
        self.lengths = np.sqrt(np.abs(self.diagonal))
        self.sizes = np.abs(linear)

    def point(self, support: Ints, weights: Floats) -> _Point:
        product = weights @ self.matrix.take(support, 0)
        half = product + self.linear
        gradient = product + half
        slopes = gradient - gradient[support] @ weights
        return _Point(support, weights, slopes, float(half[support] @ weights))

    def descents(self, point: _Point) -> Ints:
        """The corners off the face towards which the objective falls by more than rounding."""
        falling = point.slopes < 0
        falling[point.support] = False
        found = falling.nonzero()[0]
        if not len(found):
            return found
        length = self.lengths[point.support] @ point.weights
        size = self.sizes[point.support] @ point.weights
        noise = (self.lengths[found] + length) * length + self.sizes[found] + size
        return found[point.slopes[found] < -_SLOPE_TOLERANCE * noise]

    def factor(self, support: Ints) -> tuple[Ints, int, Floats, Floats]:
        """Describe a face from its shortest corner, leaving out corners that depend on others.

        Returns the corners kept, the place of that origin among them, the Cholesky factor of the
        edges' inner products, and each edge's inner product with the origin.
        """
        while True:
            lengths = self.lengths[support]
            origin = int(lengths.argmin())
            edges = self.matrix.take(support, 0).take(support, 1)
            edges -= edges[origin].copy()
            cross = edges[:, origin].copy()
            edges -= cross[:, None]
            edges[origin, origin] = 1.0
            factor, failed = dpotrf(edges.T, lower=1, clean=0, overwrite_a=1)
            flat = factor.diagonal() <= _FLAT**0.5 * lengths
            flat[origin] = False
            if failed:
                flat[failed - 1] = True
            first = flat.argmax()
            if not flat[first]:
                return support, origin, factor, cross
            support = np.delete(support, first)

    def face_minimum(self, support: Ints) -> tuple[Ints, Floats]:
        """The minimiser on the affine hull of the independent corners; it may be infeasible."""
        support, origin, factor, cross = self.factor(support)
        linear = self.linear[support]
        weights = dpotrs(factor, (linear[origin] - linear) / 2 - cross, lower=1)[0]
        weights[origin] = 1 - weights.sum()
        return support, weights

    def shrink(self, support: Ints) -> _Point:
        """Drop every corner of negative weight until the face's minimiser is feasible."""
        while True:
            support, weights = self.face_minimum(support)
            kept = support[weights > 0]
            if len(kept) == len(support):
                return self.point(support, weights)
            support = kept

    def exchange(self, point: _Point, entering: Ints) -> _Point:
        """Let the steepest corners in together; the face at most doubles, to stay cheap."""
        room = len(point.support) + 8
        if len(entering) > room:
            entering = entering[point.slopes[entering].argsort(kind="stable")[:room]]
        support = np.concatenate((point.support, entering))
        support.sort()
        return self.shrink(support)

    def pivot(self, point: _Point, entering: Ints) -> _Point:
        """Let the steepest corner in, along the line on which the face stays at its minimum."""
        slopes = point.slopes[entering]
        new = entering[(slopes <= slopes.min() * (1 - 1e-9)).argmax()]
        support, origin, factor, _ = self.factor(point.support)
        base = support[origin]
        inner = self.matrix[new, support] - self.matrix[base, support]
        reach = inner[origin]
        inner -= reach
        shadow = dpotrs(factor, inner, lower=1)[0]
        curvature = self.diagonal[new] - self.matrix[base, new] - reach - shadow @ inner
        shadow[origin] = 1 - shadow.sum()
        weights, direction = np.zeros((2, len(self.matrix)))
        weights[support], direction[support], direction[new] = point.weights, -shadow, 1.0
        return self.settle(_advance(weights, direction, -point.slopes[new], 2 * curvature))

    def settle(self, weights: Floats) -> _Point:
        """Walk towards the face's minimiser, dropping each corner whose weight reaches zero."""
        while True:
            support, minimiser = self.face_minimum(weights.nonzero()[0])
            if minimiser.min() > 0:
                return self.point(support, minimiser)
            current = weights[support] / weights[support].sum()
            weights = np.zeros(len(weights))
            weights[support] = _advance(current, minimiser - current, 1.0, 1.0)


def _advance(weights: Floats, direction: Floats, fall: float, curvature: float) -> Floats:
    """Step by fall/curvature along a direction that sums to 0, or as far as the simplex allows."""
    falling = (direction < 0).nonzero()[0]
    room = weights[falling] / -direction[falling]
    nearest = room.argmin()
    if fall < curvature * room[nearest]:
        return weights + fall / curvature * direction
    moved = np.maximum(weights + room[nearest] * direction, 0)
    moved[falling[nearest]] = 0.0
    return moved
