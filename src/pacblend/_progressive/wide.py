"""Stages for thousands of models: each order solves on a working set that it grows by itself.

The orders move in step, so that one pass serves them all. An order's sums leave out every fold that
its stage may not see, and its working set depends on nothing else.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pacblend._progressive.job import Folded, Job, Rank
from pacblend._progressive.passes import Pass, run_pass
from pacblend._progressive.plan import FOLDS, Plan
from pacblend._progressive.sources import Source
from pacblend._progressive.stage import gram_stage
from pacblend._progressive.stages import ConvexStages
from pacblend._progressive.survey import gram, weighted_terms
from pacblend._types import Array, Floats, Ints

_ENTERING = 48  # models that may join a working set in one round
_STAYING = 128  # of the models that carry weight, the heaviest stay in it
_ROUNDS = 2


class WorkingSet(NamedTuple):
    columns: Ints
    weights: Floats


class _Sums(Pass):
    """Sums over the units that are not set aside."""

    def __init__(
        self, job: Job, cut: Rank | None, add: Callable[[Floats, Ints], list[Floats]]
    ) -> None:
        super().__init__(job)
        self.cut, self.summands = cut, add
        self.counts = np.zeros(FOLDS)
        self.sums: list[Floats] = []

    def batch_rows(self, width: int) -> int:
        return max(1, 2_000_000 // width)

    def take(self, folded: Folded) -> None:
        aside, terms = folded.from_rank(self.cut), weighted_terms(folded)
        self.counts += folded.counts_without(aside)
        terms[folded.rows_of(aside)] = 0
        folds = folded.folds if folded.sizes is None else np.repeat(folded.folds, folded.sizes)
        self._add(
            self.summands(terms.reshape(-1, terms.shape[2]), np.repeat(folds, terms.shape[1]))
        )

    def _add(self, sums: list[Floats]) -> None:
        for own, more in zip(self.sums, sums, strict=False):
            own += more
        self.sums = self.sums or sums

    def absorb(self, later: Self) -> None:
        self.counts += later.counts
        self._add(later.sums)


def _diagonals(terms: Floats, folds: Ints) -> list[Floats]:
    return [(np.arange(FOLDS)[:, None] == folds) @ np.square(terms, out=terms)]


def _products(seen: Array, sets: Sequence[WorkingSet], terms: Floats, folds: Ints) -> list[Floats]:
    """Each order's Gram matrix times its weights, without the matrix."""
    blends = np.array([terms[:, own.columns] @ own.weights for own in sets])
    return [np.where(seen[:, folds], blends, 0) @ terms]


def _grams(seen: Array, columns: Sequence[Ints], terms: Floats, folds: Ints) -> list[Floats]:
    return [
        gram(terms[:, own][rows, None]) for own, rows in zip(columns, seen[:, folds], strict=True)
    ]


class WideTable:
    def __init__(self, source: Source, job: Job, cut: Rank | None) -> None:
        self._source, self._job, self._cut = source, job, cut
        first = self._pass(_diagonals)
        self.counts, self._diagonals = first.counts, first.sums[0]

    def _pass(self, add: Callable[[Floats, Ints], list[Floats]]) -> _Sums:
        return run_pass(self._source, self._job, partial(_Sums, cut=self._cut, add=add))

    def _refit(self, seen: Array, sets: list[WorkingSet] | None) -> list[WorkingSet]:
        """Each order's stage on the folds in its row of ``seen``, from its previous stage."""
        rows = seen @ self.counts
        diagonals = [self._diagonals[folds].sum(axis=0) for folds in seen]
        sets = sets or [WorkingSet(own.argmin(keepdims=True), np.ones(1)) for own in diagonals]
        for _ in range(_ROUNDS):
            products = self._pass(partial(_products, seen, sets)).sums[0]
            grown = list(map(_grow, sets, products, diagonals, rows))
            grams = self._pass(partial(_grams, seen, [own.columns for own in grown])).sums
            sets = list(map(_solve, grown, grams, rows))
        return sets

    def stages(self, plan: Plan) -> ConvexStages:
        places = np.argsort(plan.orders, axis=1)
        path: list[list[WorkingSet]] = []
        for refit in plan.refits:
            path.append(self._refit(places < refit, path[-1] if path else None))
        columns = np.unique(np.concatenate([own.columns for sets in path for own in sets]))
        weights = np.zeros((len(plan.orders), len(plan.refits), len(columns)))
        for stage, sets in enumerate(path):
            for order, own in enumerate(sets):
                weights[order, stage, np.searchsorted(columns, own.columns)] = own.weights
        return ConvexStages(plan, len(self._job.names), columns, weights)

    def shortlist(self, size: int) -> tuple[Ints, Floats]:
        """At least ``size`` promising models, judged on all the rows, and their Gram matrix."""
        seen = np.ones((1, FOLDS), dtype=bool)
        (found,) = self._refit(seen, self._refit(seen, None))
        best = np.argsort(self._diagonals.sum(axis=0), kind="stable")[: max(size, _ENTERING)]
        columns = np.union1d(found.columns, best)
        return columns, self._pass(partial(_grams, seen, [columns])).sums[0]


def _grow(own: WorkingSet, product: Floats, diagonal: Floats, rows: float) -> WorkingSet:
    """Add the models with the least gradient of the risk plus a penalty on poor single models."""
    spread = min(0.5, 3 / np.sqrt(max(rows, 1)))
    gradient = 2 * (1 - spread) * product + spread * diagonal
    staying = np.argsort(-own.weights, kind="stable")[:_STAYING]
    gradient[own.columns[staying]] = np.inf
    columns = np.union1d(own.columns[staying], np.argsort(gradient, kind="stable")[:_ENTERING])
    weights = np.zeros(len(columns))
    weights[np.searchsorted(columns, own.columns[staying])] = own.weights[staying]
    return WorkingSet(columns, weights / weights.sum())


def _solve(own: WorkingSet, matrix: Floats, rows: float) -> WorkingSet:
    weights = gram_stage(matrix, rows, own.weights)
    return WorkingSet(own.columns[weights > 0], weights[weights > 0])
