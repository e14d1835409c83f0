"""Stages for thousands of models: each order solves on a working set that it grows by itself.

The orders move in step, so that one pass serves them all. An order's sums leave out the buckets
that its stage may not see, and its working set depends on nothing else.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed, Rank
from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._engine.passes import Pass, run_pass
from pacblend._engine.summaries import bucket_masses, gram, weighted_terms
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import effective_rows
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.quadratic import (
    SoFar,
    aside_weight,
    bucket_swings,
    gram_stage,
    own_risk_weight,
)
from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats, Ints

ENTERING = 48  # models that may join a working set in one round
_STAYING = 256  # of the models that carry weight, the heaviest stay in it
_ROUNDS = 2


class WorkingSet(NamedTuple):
    columns: Ints
    past: Floats  # the mean of the order's earlier stages
    weights: Floats  # the stage as far as it is solved

    def mean(self, settled: float) -> Floats:
        return settled * self.past + (1 - settled) * self.weights


class _Sums(Pass):
    """Sums by bucket, in which the units set aside have the bucket `ASIDE`."""

    def __init__(
        self, task: Task, cut: Rank | None, add: Callable[[Floats, Ints], list[Floats]]
    ) -> None:
        super().__init__(task)
        self.cut, self.summands = cut, add
        self.counts, self.masses = np.zeros(BUCKETS), np.zeros((BUCKETS, 2))
        self.sums: list[Floats] = []

    def batch_rows(self, width: int) -> int:
        return max(1, 2_000_000 // width)

    def take(self, bucketed: Bucketed) -> None:
        aside, terms = bucketed.from_rank(self.cut), weighted_terms(bucketed)
        self.counts += bucketed.counts_without(aside)
        self.masses += bucket_masses(bucketed)
        buckets = (
            bucketed.buckets
            if bucketed.sizes is None
            else np.repeat(bucketed.buckets, bucketed.sizes)
        )
        buckets = buckets.copy()
        buckets[bucketed.rows_of(aside)] = ASIDE
        self._add(
            self.summands(terms.reshape(-1, terms.shape[2]), np.repeat(buckets, terms.shape[1]))
        )

    def _add(self, sums: list[Floats]) -> None:
        for total, more in zip(self.sums, sums, strict=False):
            total += more
        self.sums = self.sums or sums

    def absorb(self, later: Self) -> None:
        self.counts += later.counts
        self.masses += later.masses
        self._add(later.sums)


def _diagonals(terms: Floats, buckets: Ints) -> list[Floats]:
    return [(np.arange(ASIDE + 1)[:, None] == buckets) @ np.square(terms, out=terms)]


def _products(
    seen: Floats, sets: Sequence[WorkingSet], settled: float, terms: Floats, buckets: Ints
) -> list[Floats]:
    """Each order's Gram matrix times its mean weights, without the matrix."""
    blends = np.array([terms[:, working.columns] @ working.mean(settled) for working in sets])
    return [(seen[:, buckets] * blends) @ terms]


def _grams(seen: Floats, columns: Sequence[Ints], terms: Floats, buckets: Ints) -> list[Floats]:
    return [
        gram((terms[:, chosen] * roots[:, None])[roots > 0, None])
        for chosen, roots in zip(columns, np.sqrt(seen[:, buckets]), strict=True)
    ]


class WideTable:
    def __init__(
        self, source: Source, task: Task, cut: Rank | None, stalls: Stalls | None = None
    ) -> None:
        self._source, self._task, self._cut, self._stalls = source, task, cut, stalls
        first = self._pass(_diagonals)
        self.counts, self.masses, self.totals = first.counts, first.masses, first.sums[0]

    def _pass(self, add: Callable[[Floats, Ints], list[Floats]]) -> _Sums:
        return run_pass(self._source, self._task, partial(_Sums, cut=self._cut, add=add))

    def _seen(self, chosen: Array) -> Floats:
        """From a mask of each order's buckets so far to the weight of each and of `ASIDE`."""
        kept, aside = chosen @ self.totals[:ASIDE], self.totals[ASIDE]
        return np.c_[chosen, aside_weight(kept, aside, chosen[0].mean())]

    def _refit(
        self, chosen: Array, sets: list[WorkingSet] | None, settled: float
    ) -> list[WorkingSet]:
        """Each order's stage on the buckets in its row of ``chosen``, from its previous stage."""
        seen, share = self._seen(chosen), chosen[0].mean()
        rows = effective_rows(chosen @ self.counts, chosen @ self.masses) * self._task.free_terms
        diagonals = seen @ self.totals
        own_risks = own_risk_weight(rows, share)[:, None] * diagonals
        swings = [
            bucket_swings(self.totals[:ASIDE][mask], self.totals[ASIDE], weight)
            for mask, weight in zip(chosen, seen[:, ASIDE], strict=True)
        ]
        sets = sets or [
            WorkingSet(risks.argmin(keepdims=True), np.zeros(1), np.ones(1)) for risks in diagonals
        ]
        for _ in range(_ROUNDS):
            products = self._pass(partial(_products, seen, sets, settled)).sums[0]
            grown = list(map(_grow, sets, 2 * products + own_risks))
            grams = self._pass(partial(_grams, seen, [working.columns for working in grown])).sums
            sets = [
                self._solved(working, SoFar(matrix, m, share, swing[:, working.columns]), settled)
                for working, matrix, m, swing in zip(grown, grams, rows, swings, strict=True)
            ]
        return sets

    def _solved(self, working: WorkingSet, seen: SoFar, settled: float) -> WorkingSet:
        weights = gram_stage(seen, working.past, settled, working.weights, stalls=self._stalls)
        return working._replace(weights=weights)

    def stages(self, schedule: Schedule) -> ConvexStages:
        places = np.argsort(schedule.orders, axis=1)
        path: list[list[WorkingSet]] = []
        sets = None
        for refit, settled in zip(schedule.refits, schedule.settled(), strict=True):
            path.append(self._refit(places < refit, sets, settled))
            sets = [working._replace(past=working.mean(settled)) for working in path[-1]]
        used = [working.columns[working.weights > 0] for sets in path for working in sets]
        columns = np.unique(np.concatenate(used))
        weights = np.zeros((len(schedule.orders), len(schedule.refits), len(columns)))
        for stage, sets in enumerate(path):
            for order, working in enumerate(sets):
                held = working.weights > 0
                at = np.searchsorted(columns, working.columns[held])
                weights[order, stage, at] = working.weights[held]
        return ConvexStages(schedule, len(self._task.names), columns, weights)

    def shortlist(self, best: Ints, buckets: Array) -> tuple[Ints, Floats]:
        """The ``best`` models and others that do well on these buckets, and their Gram matrix."""
        chosen = buckets[None]
        (found,) = self._refit(chosen, self._refit(chosen, None, 0), 0)
        seen = self._seen(chosen)
        columns = np.union1d(found.columns, best)
        return columns, self._pass(partial(_grams, seen, [columns])).sums[0]


def _grow(working: WorkingSet, gradient: Floats) -> WorkingSet:
    """Keep the heaviest models, and add those with the least gradient."""
    heft = working.past + working.weights
    staying = np.argsort(-heft, kind="stable")[: min(_STAYING, np.count_nonzero(heft))]
    staying = np.union1d(staying, working.weights.argmax())
    gradient[working.columns[staying]] = np.inf
    columns = np.union1d(working.columns[staying], np.argsort(gradient, kind="stable")[:ENTERING])
    both = np.zeros((2, len(columns)))
    both[:, np.searchsorted(columns, working.columns[staying])] = (
        working.past[staying],
        working.weights[staying],
    )
    totals = both.sum(axis=1, keepdims=True)
    return WorkingSet(columns, *(both / np.where(totals > 0, totals, 1)))
