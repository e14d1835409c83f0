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
from pacblend._stages.fitted import ConvexStages, SignedStages
from pacblend._stages.quadratic import gram_stages, with_aside
from pacblend._stages.schedule import Schedule
from pacblend._stages.signed import signed_stages
from pacblend._stages.smooth import smooth_stages
from pacblend._stages.support import choose_support, row_support
from pacblend._stages.vote import vote_stages
from pacblend._stages.wide import WideTable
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
    def fit(self, schedule: Schedule, size: int, hidden: Array = _NO_BUCKET) -> ConvexStages:
        """Stages on ``size`` of the models. All the rows may choose which, bar ``hidden`` buckets.

        Nor does a unit that was set aside from a hidden bucket have any say.
        """

    def blind_to(self, hidden: Array, stages: ConvexStages, order: int, size: int) -> ConvexStages:
        """One order's stages up to the ``hidden`` buckets, fitted again if those had a say."""
        early = _early_stages(stages, order, int(hidden[stages.schedule.orders[order]].argmax()))
        if size < stages.models:
            return self.fit(early.schedule, size, hidden)
        if self.learns_from_aside and self.aside[hidden].any():
            return self._without_aside(early, hidden)
        return early

    def _without_aside(self, early: ConvexStages, hidden: Array) -> ConvexStages:
        return self.fit(early.schedule, early.models, hidden)


def _early_stages(stages: ConvexStages, order: int, buckets: int) -> ConvexStages:
    """Those of one order that saw no more than its first ``buckets``."""
    schedule = stages.schedule
    own = np.ix_(np.array([order]), np.flatnonzero(schedule.refits <= buckets))
    early = Schedule(schedule.orders[[order]], schedule.refits[schedule.refits <= buckets])
    if isinstance(stages, SignedStages):
        stages = replace(stages, intercepts=stages.intercepts[own])
    return replace(stages, schedule=early, weights=stages.weights[own])


def _put_back(totals: Floats, aside: Array) -> Floats:
    return totals[:ASIDE] + aside[:, None] * totals[ASIDE]


def _buckets_aside(task: Task, units: int | None, counts: Floats) -> Array:
    labels = bucket_labels(task.seed, np.arange(units or 0))
    return np.bincount(labels, minlength=BUCKETS) > counts


def stage_fitter(
    source: Source, task: Task, cut: Rank | None, signed: bool, grams: Grams | None = None
) -> StageFitter:
    """Units that rank at ``cut`` or above are set aside. ``grams`` saves a pass."""
    fitter: StageFitter
    if not task.loss.quadratic:
        fitter = _FromRows(source, task, cut)
    elif len(task.names) > GRAM_MODELS:
        fitter = _FromWide(source, task, cut)
    else:
        grams = grams or run_pass(source, task, partial(Grams, cut=cut))
        fitter = _FromGrams(grams, source.threads, Stalls())
    return _Signed(fitter, source, task, cut) if signed else fitter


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

    def fit(self, schedule: Schedule, size: int, hidden: Array = _NO_BUCKET) -> ConvexStages:
        grams, counts, columns = self.grams, self.counts, self.columns
        if self.aside[hidden].any():
            grams = np.concatenate([grams[:ASIDE], np.zeros_like(grams[ASIDE:])])
        if size < len(columns):
            whole = with_aside(np.tensordot(~hidden, grams[:ASIDE], 1), grams[ASIDE], 1)
            rows = float(effective_rows(~hidden @ counts, ~hidden @ self.masses))
            support = choose_support(whole, rows, size, self.stalls)
            grams, columns = grams[:, support[:, None], support], columns[support]
        stages = vote_stages if self.task.loss.votes else gram_stages
        free = 1 if self.task.loss.votes else self.task.free_terms
        solve = partial(stages, grams, free * counts, stalls=self.stalls, masses=free * self.masses)
        weights = _by_orders(solve, schedule, self.threads if size >= _THREADED_MODELS else 1)
        return ConvexStages(schedule, len(self.task.names), columns, weights)


class _FromWide(StageFitter):
    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        self.source, self.task, self.cut, self.stalls = source, task, cut, Stalls()
        self.table = WideTable(source, task, cut, self.stalls)
        self.counts = self.table.counts
        self.aside = _buckets_aside(task, source.units, self.counts)
        self.totals = _put_back(self.table.totals, self.aside)

    def fit(self, schedule: Schedule, size: int, hidden: Array = _NO_BUCKET) -> ConvexStages:
        if hidden.any():  # one stage on all the other buckets finds the candidates
            seen_aside = self.aside[hidden].any()  # with no cut, that unit stays in its bucket
            table = WideTable(self.source, self.task, None) if seen_aside else self.table
            last = table.stages(replace(schedule, refits=schedule.refits[-1:]))
            return self._among(self._candidates(last, size, hidden), schedule, size, hidden)
        if size == len(self.task.names):
            return self.table.stages(schedule)
        shortlist, gram = self.table.shortlist(size)
        rows = float(effective_rows(self.counts.sum(), self.table.masses.sum(axis=0)))
        columns = shortlist[choose_support(gram, rows, size, self.stalls)]
        return self._among(columns, schedule, size, hidden)

    def _without_aside(self, early: ConvexStages, hidden: Array) -> ConvexStages:
        columns = self._candidates(early, 1, hidden)
        return self._among(columns, early.schedule, len(columns), hidden)

    def _candidates(self, stages: ConvexStages, size: int, hidden: Array) -> Ints:
        """The heaviest models of these stages, and the ``size`` best outside the hidden buckets."""
        heft = stages.weights.sum(axis=(0, 1))
        heaviest = np.argsort(-heft, kind="stable")[: min(_SHORTLIST, np.count_nonzero(heft))]
        best = np.argsort(~hidden @ self.totals, kind="stable")[: min(size, GRAM_MODELS)]
        return np.union1d(stages.columns[heaviest], best)

    def _among(self, columns: Ints, schedule: Schedule, size: int, hidden: Array) -> ConvexStages:
        grams = run_pass(self.source, self.task, partial(Grams, cut=self.cut, columns=columns))
        return _FromGrams(grams, self.source.threads, self.stalls).fit(schedule, size, hidden)


class _FromRows(StageFitter):
    learns_from_aside = False

    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        rows = run_pass(source, task, partial(KeptRows, cut=cut, raw=False))
        self.buckets, self.stalls = rows.release(), Stalls()
        self.task, self.counts = task, rows.counts
        self.threads = source.threads if source.cells > 1e6 else 1
        self.aside = _buckets_aside(task, source.units, self.counts)
        self.totals = np.array([task.loss.objective().totals(*own) for own in self.buckets])

    def fit(self, schedule: Schedule, size: int, hidden: Array = _NO_BUCKET) -> ConvexStages:
        loss, buckets, models = self.task.loss, self.buckets, len(self.task.names)
        columns: Ints = np.arange(models)
        if size < models:
            seen = list(compress(buckets, ~hidden))
            columns = row_support(loss, seen, self.counts[~hidden].sum(), size, self.stalls)
            buckets = [(terms[:, columns], y, masses) for terms, y, masses in buckets]
        solve = partial(smooth_stages, loss, buckets, self.counts, stalls=self.stalls)
        return ConvexStages(schedule, models, columns, _by_orders(solve, schedule, self.threads))


class _Signed(StageFitter):
    def __init__(self, convex: StageFitter, source: Source, task: Task, cut: Rank | None) -> None:
        self.convex, self.counts = convex, convex.counts
        self.totals, self.aside, self.stalls = convex.totals, convex.aside, convex.stalls
        self.buckets = run_pass(source, task, partial(KeptRows, cut=cut, raw=True)).release()
        # Only inside the envelope is a stage's loss sure to stay below the row's score.
        self.limits = task.loss.clip if cut is None else None

    def fit(self, schedule: Schedule, size: int, hidden: Array = _NO_BUCKET) -> ConvexStages:
        convex, buckets = self.convex.fit(schedule, size, hidden), self.buckets
        columns, weights = convex.columns, convex.weights
        if size < convex.models:
            buckets = [(values[:, columns], y, shares) for values, y, shares in buckets]
        else:  # a wide table's columns are those that any stage uses, which depends on later rows
            columns, weights = np.arange(size), convex.widened(weights)
        coefficients, intercepts = signed_stages(buckets, self.counts, weights, schedule)
        return SignedStages(schedule, convex.models, columns, coefficients, intercepts, self.limits)
