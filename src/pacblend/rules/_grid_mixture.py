"""The progressive mixture over a grid of convex weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from pacblend._errors import InputError
from pacblend._statements import Theorem
from pacblend._types import Floats, Ints
from pacblend.linear._checks import whole
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, SequentialRule, spans
from pacblend.rules._checks import table
from pacblend.rules._counting import refusable_count, subsets
from pacblend.rules._exponential_weights import ExponentialWeights, need_range
from pacblend.rules._scale import scale

MOST_POINTS = 1_000_000
DEFAULT_POINTS = 10_000  # the most that the rule takes on unasked: each costs an exp on every row


class GridResult(NamedTuple):
    grid_size: int
    weights: Floats


class GridLearner(ExponentialWeights):
    def __init__(self, problem: Problem, m: int) -> None:
        self.m, self._grid, self._half = m, _grid(problem.d, m), scale(problem).half
        self._vertices = np.flatnonzero(np.diff(self._grid.indptr) == 1)
        points = self._grid.shape[0]
        super().__init__(problem, np.full(points, 1 / points), 1 / (8 * self._half**2))

    def _run(self, batch: Problem, order: Ints | None) -> Iterator[Floats]:
        for terms in batch.terms(order):
            for span in spans(len(terms), len(self.prior)):
                yield self._take((self._grid @ terms[span, 0].T).T)

    def theorem(self) -> Theorem | None:
        excess = self._half**2 * _bound(self.rows, self._grid.shape[1], self.m)
        return theorems.expectation(self.loss, excess, theorems.BEST_CONVEX)

    @property
    def _model_losses(self) -> Floats:
        return super()._model_losses[self._vertices]

    def _details(self) -> dict[str, Any]:
        return super()._details() | {"m": self.m, "grid_size": len(self.prior)}

    def _on_models(self, weights: Floats) -> Floats:
        return weights @ self._grid


@dataclass(frozen=True)
class GridMixture(SequentialRule):
    """`Mixture` over all N = C(d + m − 1, m) convex weights that are multiples of 1/m.

    The expected risk exceeds that of the best convex blend by at most
    B²·min(m, d − 1)/m² + 8B²·log(N)/(n + 1), B being half the range.

    Parameters
    ----------
    m : int, optional
        The fineness. A grid of more than 1,000,000 points is refused. The default minimises the
        bound among grids of at most 10,000 points; it depends on n, so ``partial_fit`` needs m.
    """

    name = "grid-mixture"
    m: int | None = None

    def __post_init__(self) -> None:
        if self.m is not None:
            whole("m", self.m)

    def is_slow(self, n: int, d: int) -> bool:
        return n * math.comb(d + self._fineness(n, d) - 1, d - 1) > 3e7

    def _fineness(self, n: int, d: int) -> int:
        fitting = range(1, _finest(d, DEFAULT_POINTS) + 1)
        return int(self.m or min(fitting, key=lambda m: _bound(n, d, m)))

    def _learner(self, problem: Problem) -> GridLearner:
        d, m = problem.d, self._fineness(problem.n, problem.d)
        if count := refusable_count(d + m - 1, m, MOST_POINTS):
            raise InputError(
                f"A grid with m={m} over {d:,} models has {count} points, and the most allowed is "
                f"{MOST_POINTS:,}. Use m={_finest(d, MOST_POINTS)} or less, or the method "
                "'mirror-descent', which needs no grid."
            )
        return GridLearner(problem, m)

    def _check_stream(self, problem: Problem) -> None:
        need_range(self, problem)
        if self.m is None:
            raise InputError(
                "To take rows batch by batch, the method 'grid-mixture' must know its grid in "
                "advance. Pass method=pacblend.rules.GridMixture(m=...), or use 'mirror-descent'."
            )


def _bound(n: int, d: int, m: int) -> float:
    return min(m, d - 1) / m**2 + 8 * math.log(math.comb(d + m - 1, m)) / (n + 1)


def _finest(d: int, most: int) -> int:
    m = 1
    while d > 1 and math.comb(d + m, m + 1) <= most:
        m += 1
    return m


def _grid(d: int, m: int) -> csr_array:
    """One row for each point, listed by whichever is shorter: its m picks or its d counts."""
    if d == 1:
        return csr_array(np.ones((1, 1)))
    if d <= m:
        bars = subsets(d + m - 1, d - 1)
        return csr_array((np.diff(bars, prepend=-1, append=d + m - 1) - 1) / m)
    picks = subsets(d + m - 1, m) - np.arange(m)
    points = np.repeat(np.arange(len(picks)), m)
    return csr_array((np.ones(picks.size), (points, picks.ravel())), (len(picks), d)) / m


def grid_progressive_mixture(
    G: ArrayLike, y: ArrayLike, B: float, m: int | None = None
) -> GridResult:
    """`GridMixture` on the rows in their order.

    Parameters
    ----------
    G, y, B
        As in `progressive_mixture`.
    m : int, optional

    Returns
    -------
    result
        ``grid_size``, and the ``weights`` folded back onto the d columns.
    """
    learner = GridMixture(m).learn(table(G, y, B))
    return GridResult(learner.result().details["grid_size"], learner.average)
