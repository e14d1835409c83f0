"""Which models to keep when only so many, or so costly, may be shipped.

The certificate pays for this choice, so it may use all the rows.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from pacblend._losses import Loss
from pacblend._losses.objective import Evidence, Objective
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.quadratic import SoFar, curvatures, objective
from pacblend._stages.smooth import Bucket, lone_stage
from pacblend._types import Array, Floats, Ints

_MOST_SETS = 128  # up to this many affordable sets are all tried
_RIVALS = 4  # how many outsiders are tried in place of a set's members


class Subset(NamedTuple):
    columns: Ints
    weights: Floats
    value: float  # what a stage minimises


class Pool(Protocol):
    """Models to choose from."""

    alone: Floats  # each model's value by itself

    def blend(self, columns: Ints) -> Subset: ...

    def gains(self, blend: Subset) -> Floats:
        """For every model, about how much it would add to this blend; negative if nothing."""

    def total_loss(self, blend: Subset) -> float: ...


@dataclass(frozen=True, eq=False)
class Limit:
    """How many models may be shipped, and what they may cost together."""

    size: int | None = None
    costs: Floats | None = None  # of every model
    budget: float | None = None

    def binds(self, models: int) -> bool:
        return self.most(models) < models

    def most(self, models: int) -> int:
        """No allowed set is larger."""
        most = min(self.size or models, models)
        if self.budget is None or self.costs is None:
            return most
        return min(most, int(self.allows(np.sort(self.costs).cumsum()).sum()))

    def log_choices(self, models: int, chosen: int) -> float:
        """The price of a set of ``chosen`` models. Under a budget, the rows pick its size too."""
        if not self.binds(models):
            return 0.0
        sizes = 1 if self.budget is None else self.most(models)
        return math.log(sizes * math.comb(models, chosen))

    def affordable(self, models: int) -> Ints:
        """The models that some allowed set holds."""
        if self.budget is None or self.costs is None:
            return np.arange(models)
        return np.flatnonzero(self.allows(self.costs))

    def choose(self, pool: Pool, columns: Ints) -> Ints:
        """Places in a pool of the models ``columns``, sorted. With no budget, exactly ``size``."""
        if self.budget is None or self.costs is None:
            return _search(pool, min(self.size or len(columns), len(columns)))
        return np.sort(_WithinBudget(pool, self, self.costs[columns]).best().columns)

    def allows(self, costs: Floats) -> Array:
        assert self.budget is not None
        return costs <= self.budget * (1 + 1e-12)  # so that 0.1 + 0.2 fits in 0.3


NO_LIMIT = Limit()


class _WithinBudget:
    """Every full set if there are few. Otherwise, greedy sets that are improved by exchanges."""

    def __init__(self, pool: Pool, limit: Limit, costs: Floats) -> None:
        self.pool, self.limit, self.costs = pool, limit, costs

    def best(self) -> Subset:
        sets = list(islice(self._sets(np.empty(0, np.intp)), _MOST_SETS + 1))
        if len(sets) <= _MOST_SETS:
            return _least(self.pool.blend(one) for one in sets if not self._room(one).any())
        first = np.flatnonzero(self._room(np.empty(0, np.intp)))
        starts = {first[self.pool.alone[first].argmin()], first[self.costs[first].argmin()]}
        blends = (self.pool.blend(np.array([start])) for start in sorted(starts))
        return self._exchanged(_least(self._filled(b, by) for b in blends for by in (False, True)))

    def _room(self, columns: Ints) -> Array:
        """Which other models could join these."""
        room = self.limit.allows(self.costs + self.costs[columns].sum())
        room[columns] = False
        return room & (len(columns) < (self.limit.size or len(room)))

    def _sets(self, columns: Ints) -> Iterator[Ints]:
        for model in np.flatnonzero(self._room(columns)):
            if model > columns.max(initial=-1):
                yield (larger := np.append(columns, model))
                yield from self._sets(larger)

    def _filled(self, blend: Subset, by_cost: bool = True) -> Subset:
        while (room := np.flatnonzero(self._room(blend.columns))).size:
            gains = self.pool.gains(blend)[room]
            if gains.max() <= 0:
                break
            ranks = gains / np.maximum(self.costs[room], 1e-300) if by_cost else gains
            blend = self.pool.blend(np.append(blend.columns, room[ranks.argmax()]))
        return blend

    def _exchanged(self, blend: Subset) -> Subset:
        for _ in self.costs:
            other = _least([blend, *map(self._filled, self._neighbours(blend))])
            if other is blend:
                break
            blend = other
        return blend

    def _neighbours(self, blend: Subset) -> Iterator[Subset]:
        """With an outsider in place of one member, and of as many light ones as it then takes."""
        outside = np.setdiff1d(np.flatnonzero(self._room(np.empty(0, np.intp))), blend.columns)
        by_weight = blend.columns[np.argsort(-blend.weights, kind="stable")]
        for model in outside[np.argsort(-self.pool.gains(blend)[outside])[:_RIVALS]]:
            for leaving in by_weight[-2 * _RIVALS :]:
                kept = by_weight[by_weight != leaving]
                while not self._room(kept)[model]:
                    kept = kept[:-1]
                yield self.pool.blend(np.append(kept, model))


def _least(blends: Iterable[Subset]) -> Subset:
    return min(blends, key=lambda blend: blend.value)


def choose_support(gram: Floats, rows: float, size: int, stalls: Stalls | None = None) -> Ints:
    """Exactly ``size`` models, sorted, that blend well under a quadratic loss."""
    return _search(GramPool(gram, rows, stalls or Stalls()), size)


def row_support(
    loss: Loss, buckets: Sequence[Bucket], units: float, size: int, stalls: Stalls | None = None
) -> Ints:
    """The same under any other loss, from the rows of these buckets."""
    return _search(row_pool(loss, buckets, units, stalls or Stalls()), size)


def row_pool(loss: Loss, buckets: Sequence[Bucket], units: float, stalls: Stalls) -> Pool:
    """For a loss that no Gram matrix serves."""
    objective = loss.objective()
    rows = objective.rows(*map(np.concatenate, zip(*buckets, strict=True)))
    if not rows.masses.any():  # every set is as good as another
        return GramPool(np.zeros((len(rows.totals),) * 2), 0, stalls)
    return RowPool(objective, rows.scaled(to_effective(units, mass_sums(rows.masses))), stalls)


def _search(pool: Pool, size: int) -> Ints:
    return np.sort(_least([_grown(pool, size), _pruned(pool, size)]).columns)


def _grown(pool: Pool, size: int) -> Subset:
    """Forward selection."""
    blend = pool.blend(np.argmin(pool.alone, keepdims=True))
    while (count := len(blend.columns)) < size:
        prospects = -pool.gains(blend)
        prospects[blend.columns] = np.inf
        # Past a handful, models join several at a time, which keeps the rounds few.
        joining = np.argsort(prospects, kind="stable")[: min(1 + count // 8, size - count)]
        blend = pool.blend(np.append(blend.columns, joining))
    return blend


def _pruned(pool: Pool, size: int) -> Subset:
    """Backward selection, dropping the lighter half of the surplus in each round."""
    blend = pool.blend(np.arange(len(pool.alone)))
    while (count := len(blend.columns)) > size:
        ranks = np.lexsort((pool.alone[blend.columns], -blend.weights))
        blend = pool.blend(blend.columns[ranks[: (count + size) // 2]])
    return blend


class GramPool:
    def __init__(self, gram: Floats, rows: float, stalls: Stalls) -> None:
        seen = SoFar(gram, rows, share=1.0, swings=np.zeros((0, len(gram))))
        self.matrix, self.linear = objective(seen, past=np.zeros(len(gram)))
        self.alone = self.matrix.diagonal() + self.linear
        self.gram, self.stalls, self.least = gram, stalls, gram.diagonal().min()

    def blend(self, columns: Ints) -> Subset:
        matrix, linear = self.matrix[np.ix_(columns, columns)], self.linear[columns]
        weights = self.stalls.weights_of(minimise_quadratic(matrix, linear), self.least)
        return Subset(columns, weights, float(weights @ (matrix @ weights + linear)))

    def gains(self, blend: Subset) -> Floats:
        """How far the objective falls on the way to each model, or minus how fast it rises."""
        weights = np.zeros(len(self.linear))
        weights[blend.columns] = blend.weights
        gradient = 2 * self.matrix @ weights + self.linear
        slopes = gradient - gradient @ weights
        bends = np.maximum(2 * curvatures(self.matrix, weights), -slopes)
        return -slopes * np.divide(-slopes, bends, out=np.ones(len(slopes)), where=slopes < 0)

    def total_loss(self, blend: Subset) -> float:
        gram = self.gram[np.ix_(blend.columns, blend.columns)]
        return float(blend.weights @ gram @ blend.weights)


class RowPool:
    def __init__(self, objective: Objective, rows: Evidence, stalls: Stalls) -> None:
        self.objective, self.rows, self.stalls = objective, rows, stalls
        self.alone = rows.totals

    def _totals(self, terms: Floats) -> Floats:
        return self.objective.totals(terms, self.rows.y, self.rows.masses)

    def blend(self, columns: Ints) -> Subset:
        part = self.rows._replace(terms=self.rows.terms[:, columns], totals=self.alone[columns])
        weights = lone_stage(self.objective, part, self.stalls)
        return Subset(columns, weights, float(self._totals(part.terms @ weights)))

    def gains(self, blend: Subset) -> Floats:
        """With each model let in at half of an equal share."""
        terms, share = self.rows.terms, 0.5 / (len(blend.columns) + 1)
        blended = terms[:, blend.columns] @ blend.weights
        return self._totals(blended) - self._totals(share * terms + (1 - share) * blended[:, None])

    def total_loss(self, blend: Subset) -> float:
        return float(self._totals(self.rows.terms[:, blend.columns] @ blend.weights))
