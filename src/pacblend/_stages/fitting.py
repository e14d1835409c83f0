"""Fitting every stage of a schedule, from whichever summary of the rows suits the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from pacblend._data.sources import GRAM_MODELS, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import Rank
from pacblend._engine.hashing import ASIDE, BUCKETS, bucket_labels
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import Grams, GramsAndRisks, KeptRows
from pacblend._machine import in_threads, shares
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import effective_rows
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.quadratic import gram_stages, with_aside
from pacblend._stages.schedule import Schedule
from pacblend._stages.smooth import smooth_stages
from pacblend._stages.support import GramPool, Limit, Pool, row_pool
from pacblend._stages.vote import vote_stages
from pacblend._stages.wide import ENTERING, WideTable
from pacblend._types import Array, Floats, Ints

_THREADED_MODELS = 200  # with fewer, solving a stage is mostly Python, which threads cannot share
_SHORTLIST = 256
_NO_BUCKET = np.zeros(BUCKETS, dtype=bool)


class StageFitter(ABC):
    """It summarises the rows once, and can then fit any schedule."""

    counts: Floats  # the units in each bucket, bar those set aside
    totals: Floats  # (BUCKETS, models): each model's loss, as far as the stages learn from it
    aside: Array  # which buckets a unit was set aside from
    stalls: Stalls
    learns_from_aside = True

    @abstractmethod
    def fit(
        self, schedule: Schedule, limit: Limit | None = None, hidden: Array = _NO_BUCKET
    ) -> ConvexStages:
        """Stages on the models that ``limit`` picks from all the rows, bar ``hidden`` buckets.

        Nor does a unit that was set aside from a hidden bucket have any say.
        """

    @abstractmethod
    def pool(self, hidden: Array = _NO_BUCKET) -> tuple[Ints, Pool]:
        """The models, or on a wide table the promising ones, judged without ``hidden`` buckets."""

    def blind_to(
        self, hidden: Array, stages: ConvexStages, order: int, limit: Limit | None
    ) -> ConvexStages:
        """One order's stages up to the ``hidden`` buckets, fitted again if those had a say."""
        early = stages.early(order, int(hidden[stages.schedule.orders[order]].argmax()))
        if limit is not None:
            return self.fit(early.schedule, limit, hidden)
        return self._without_aside(early, hidden) if self.heard_from(hidden) else early

    def heard_from(self, hidden: Array) -> bool:
        """Whether every stage has learnt from a unit that was set aside from these buckets."""
        return self.learns_from_aside and bool(self.aside[hidden].any())

    def _without_aside(self, early: ConvexStages, hidden: Array) -> ConvexStages:
        return self.fit(early.schedule, None, hidden)


def _put_back(totals: Floats, aside: Array) -> Floats:
    return totals[:ASIDE] + aside[:, None] * totals[ASIDE]


def _buckets_aside(task: Task, units: int | None, counts: Floats) -> Array:
    labels = bucket_labels(task.seed, np.arange(units or 0))
    return np.bincount(labels, minlength=BUCKETS) > counts


def stage_fitter(
    source: Source, task: Task, cut: Rank | None, grams: Grams | None = None
) -> StageFitter:
    """Units that rank at ``cut`` or above are set aside. ``grams`` saves a pass."""
    if not task.loss.quadratic:
        return _FromRows(source, task, cut)
    if len(task.names) > GRAM_MODELS:
        return _FromWide(source, task, cut)
    grams = grams or run_pass(source, task, partial(Grams, cut=cut))
    return _FromGrams(grams, source.threads, Stalls())


def _by_orders(solve: Callable[[Schedule], Floats], schedule: Schedule, threads: int) -> Floats:
    parts = shares(list(schedule.orders), threads)
    return np.concatenate(in_threads(solve, [replace(schedule, orders=np.array(p)) for p in parts]))


class _FromGrams(StageFitter):
    def __init__(self, summary: Grams, threads: int, stalls: Stalls) -> None:
        self.task, self.threads, self.stalls = summary.task, threads, stalls
        self.grams, self.counts, self.masses = summary.complete(), summary.counts, summary.masses
        every = np.arange(len(self.task.names))
        self.columns = every if summary.columns is None else summary.columns
        if isinstance(summary, GramsAndRisks):
            self.aside = np.arange(BUCKETS) == (-1 if summary.held is None else summary.held.bucket)
        else:
            self.aside = _buckets_aside(self.task, summary.units, self.counts)
        self.totals = _put_back(self.grams.diagonal(axis1=1, axis2=2), self.aside)

    def fit(
        self, schedule: Schedule, limit: Limit | None = None, hidden: Array = _NO_BUCKET
    ) -> ConvexStages:
        grams, counts, columns = self._without(hidden), self.counts, self.columns
        if limit is not None:
            kept = limit.choose(self.pool(hidden)[1], columns)
            grams, columns = grams[:, kept[:, None], kept], columns[kept]
        stages = vote_stages if self.task.loss.votes else gram_stages
        free = 1 if self.task.loss.votes else self.task.free_terms
        solve = partial(stages, grams, free * counts, stalls=self.stalls, masses=free * self.masses)
        threads = self.threads if len(columns) >= _THREADED_MODELS else 1
        weights = _by_orders(solve, schedule, threads)
        return ConvexStages(schedule, len(self.task.names), columns, weights)

    def _without(self, hidden: Array) -> Floats:
        if not self.aside[hidden].any():
            return self.grams
        return np.concatenate([self.grams[:ASIDE], np.zeros_like(self.grams[ASIDE:])])

    def pool(self, hidden: Array = _NO_BUCKET) -> tuple[Ints, Pool]:
        grams = self._without(hidden)
        whole = with_aside(np.tensordot(~hidden, grams[:ASIDE], 1), grams[ASIDE], 1)
        rows = float(effective_rows(~hidden @ self.counts, ~hidden @ self.masses))
        return self.columns, GramPool(whole, rows, self.stalls)


class _FromWide(StageFitter):
    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        self.source, self.task, self.cut, self.stalls = source, task, cut, Stalls()
        self.table = WideTable(source, task, cut, self.stalls)
        self.counts = self.table.counts
        self.aside = _buckets_aside(task, source.units, self.counts)
        self.totals = _put_back(self.table.totals, self.aside)

    def fit(
        self, schedule: Schedule, limit: Limit | None = None, hidden: Array = _NO_BUCKET
    ) -> ConvexStages:
        if hidden.any():  # one stage on all the other buckets finds the candidates
            seen_aside = self.aside[hidden].any()  # with no cut, that unit stays in its bucket
            table = WideTable(self.source, self.task, None) if seen_aside else self.table
            last = table.stages(replace(schedule, refits=schedule.refits[-1:]))
            return self._among(self._candidates(last, limit, hidden), schedule, limit, hidden)
        if limit is None:
            return self.table.stages(schedule)
        shortlist, pool = self.pool(limit=limit)
        return self._among(shortlist[limit.choose(pool, shortlist)], schedule, None, hidden)

    def pool(self, hidden: Array = _NO_BUCKET, limit: Limit | None = None) -> tuple[Ints, Pool]:
        shortlist, gram = self.table.shortlist(self._best(limit, hidden), ~hidden)
        rows = float(effective_rows(~hidden @ self.counts, ~hidden @ self.table.masses))
        return shortlist, GramPool(gram, rows, self.stalls)

    def _without_aside(self, early: ConvexStages, hidden: Array) -> ConvexStages:
        columns = self._candidates(early, None, hidden)
        return self._among(columns, early.schedule, None, hidden)

    def _candidates(self, stages: ConvexStages, limit: Limit | None, hidden: Array) -> Ints:
        """The heaviest models of these stages, and the best outside the hidden buckets."""
        heft = stages.weights.sum(axis=(0, 1))
        heaviest = np.argsort(-heft, kind="stable")[: min(_SHORTLIST, np.count_nonzero(heft))]
        return np.union1d(stages.columns[heaviest], self._best(limit, hidden, 1))

    def _best(self, limit: Limit | None, hidden: Array, fewest: int = ENTERING) -> Ints:
        """Enough models to fill the limit, from those that do best alone and that it allows."""
        models = len(self.task.names)
        allowed = np.arange(models) if limit is None else limit.affordable(models)
        size = max(fewest, 1 if limit is None else limit.most(models))
        return allowed[np.argsort(~hidden @ self.totals[:, allowed], kind="stable")[:size]]

    def _among(
        self, columns: Ints, schedule: Schedule, limit: Limit | None, hidden: Array
    ) -> ConvexStages:
        grams = run_pass(self.source, self.task, partial(Grams, cut=self.cut, columns=columns))
        return _FromGrams(grams, self.source.threads, self.stalls).fit(schedule, limit, hidden)


class _FromRows(StageFitter):
    learns_from_aside = False

    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        rows = run_pass(source, task, partial(KeptRows, cut=cut))
        self.buckets, self.stalls = rows.release(), Stalls()
        self.task, self.counts = task, rows.counts
        self.threads = source.threads if source.cells > 1e6 else 1
        self.aside = _buckets_aside(task, source.units, self.counts)
        self.totals = np.array([task.loss.objective().totals(*bucket) for bucket in self.buckets])

    def fit(
        self, schedule: Schedule, limit: Limit | None = None, hidden: Array = _NO_BUCKET
    ) -> ConvexStages:
        loss, buckets, models = self.task.loss, self.buckets, len(self.task.names)
        columns: Ints = np.arange(models)
        if limit is not None:
            columns = limit.choose(self.pool(hidden)[1], columns)
            buckets = [(terms[:, columns], y, masses) for terms, y, masses in buckets]
        solve = partial(smooth_stages, loss, buckets, self.counts, stalls=self.stalls)
        return ConvexStages(schedule, models, columns, _by_orders(solve, schedule, self.threads))

    def pool(self, hidden: Array = _NO_BUCKET) -> tuple[Ints, Pool]:
        seen = list(compress(self.buckets, ~hidden))
        pool = row_pool(self.task.loss, seen, self.counts[~hidden].sum(), self.stalls)
        return np.arange(len(self.task.names)), pool
