"""Which models to keep when only so many may be shipped. This choice may use all the rows."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pacblend._losses import Loss
from pacblend._losses.objective import Evidence, Objective
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.quadratic import Seen, curvatures, objective
from pacblend._stages.smooth import Bucket, lone_stage
from pacblend._types import Floats, Ints


class _Blend(NamedTuple):
    columns: Ints
    weights: Floats
    value: float


class _Pool(Protocol):
    """Models to choose from. Less is better in every figure."""

    alone: Floats  # each model's value by itself

    def blend(self, columns: Ints) -> _Blend: ...

    def prospects(self, blend: _Blend) -> Floats:
        """For every model, a figure that ranks how much it would add to this blend."""


def choose_support(gram: Floats, rows: float, size: int, stalls: Stalls | None = None) -> Ints:
    """Exactly ``size`` models, sorted, that blend well under a quadratic loss."""
    return _search(_GramPool(gram, rows, stalls or Stalls()), size)


def row_support(
    loss: Loss, buckets: Sequence[Bucket], units: float, size: int, stalls: Stalls | None = None
) -> Ints:
    """The same under any other loss, from the rows of these buckets."""
    objective = loss.objective()
    rows = objective.rows(*map(np.concatenate, zip(*buckets, strict=True)))
    if not rows.masses.any():
        return np.arange(size)
    rows = rows.scaled(to_effective(units, mass_sums(rows.masses)))
    return _search(_RowPool(objective, rows, stalls or Stalls()), size)


def _search(pool: _Pool, size: int) -> Ints:
    best = min(_grown(pool, size), _pruned(pool, size), key=lambda blend: blend.value)
    return np.sort(best.columns)


def _grown(pool: _Pool, size: int) -> _Blend:
    """Forward selection."""
    blend = pool.blend(np.argmin(pool.alone, keepdims=True))
    while (count := len(blend.columns)) < size:
        prospects = pool.prospects(blend)
        prospects[blend.columns] = np.inf
        # Past a handful, models join several at a time, which keeps the rounds few.
        joining = np.argsort(prospects, kind="stable")[: min(1 + count // 8, size - count)]
        blend = pool.blend(np.append(blend.columns, joining))
    return blend


def _pruned(pool: _Pool, size: int) -> _Blend:
    """Backward selection, dropping the lighter half of the surplus in each round."""
    blend = pool.blend(np.arange(len(pool.alone)))
    while (count := len(blend.columns)) > size:
        ranks = np.lexsort((pool.alone[blend.columns], -blend.weights))
        blend = pool.blend(blend.columns[ranks[: (count + size) // 2]])
    return blend


class _GramPool:
    def __init__(self, gram: Floats, rows: float, stalls: Stalls) -> None:
        seen = Seen(gram, rows, share=1.0, swings=np.zeros((0, len(gram))))
        self.matrix, self.linear = objective(seen, past=np.zeros(len(gram)))
        self.alone = self.matrix.diagonal() + self.linear
        self.stalls, self.least = stalls, gram.diagonal().min()

    def blend(self, columns: Ints) -> _Blend:
        matrix, linear = self.matrix[np.ix_(columns, columns)], self.linear[columns]
        weights = self.stalls.weights_of(minimise_quadratic(matrix, linear), self.least)
        return _Blend(columns, weights, float(weights @ (matrix @ weights + linear)))

    def prospects(self, blend: _Blend) -> Floats:
        """How far the objective falls on the way to each model, or else how fast it rises."""
        weights = np.zeros(len(self.linear))
        weights[blend.columns] = blend.weights
        gradient = 2 * self.matrix @ weights + self.linear
        slopes = gradient - gradient @ weights
        bends = np.maximum(2 * curvatures(self.matrix, weights), -slopes)
        return slopes * np.divide(-slopes, bends, out=np.ones(len(slopes)), where=slopes < 0)


class _RowPool:
    def __init__(self, objective: Objective, rows: Evidence, stalls: Stalls) -> None:
        self.objective, self.rows, self.stalls = objective, rows, stalls
        self.alone = rows.totals

    def _totals(self, terms: Floats) -> Floats:
        return self.objective.totals(terms, self.rows.y, self.rows.masses)

    def blend(self, columns: Ints) -> _Blend:
        part = self.rows._replace(terms=self.rows.terms[:, columns], totals=self.alone[columns])
        weights = lone_stage(self.objective, part, self.stalls)
        return _Blend(columns, weights, float(self._totals(part.terms @ weights)))

    def prospects(self, blend: _Blend) -> Floats:
        """The loss with each model let in at half of an equal share."""
        terms, share = self.rows.terms, 0.5 / (len(blend.columns) + 1)
        blended = terms[:, blend.columns] @ blend.weights
        return self._totals(share * terms + (1 - share) * blended[:, None])
