"""Fitting every stage of a schedule, from whichever summary of the rows suits the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pacblend._data.sources import GRAM_MODELS, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import Rank
from pacblend._engine.hashing import ASIDE
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import Grams, KeptRows
from pacblend._machine import in_threads, shares
from pacblend._stages.fitted import ConvexStages, SignedStages
from pacblend._stages.quadratic import gram_stages, with_aside
from pacblend._stages.schedule import Schedule
from pacblend._stages.signed import signed_stages
from pacblend._stages.smooth import smooth_stages
from pacblend._stages.support import choose_support, row_support
from pacblend._stages.vote import vote_stages
from pacblend._stages.wide import WideTable
from pacblend._types import Floats, Ints

_THREADED_MODELS = 200  # with fewer, solving a stage is mostly Python, which threads cannot share


class StageFitter(ABC):
    """It summarises the rows once, and can then fit any schedule."""

    counts: Floats  # the units in each bucket, bar those set aside

    @abstractmethod
    def fit(self, schedule: Schedule, size: int) -> ConvexStages:
        """Stages on ``size`` of the models. All the rows may choose which."""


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
        fitter = _FromGrams(grams, source.threads)
    return _Signed(fitter, source, task, cut) if signed else fitter


def _by_orders(solve: Callable[[Schedule], Floats], schedule: Schedule, threads: int) -> Floats:
    parts = shares(list(schedule.orders), threads)
    return np.concatenate(in_threads(solve, [replace(schedule, orders=np.array(p)) for p in parts]))


class _FromGrams(StageFitter):
    def __init__(self, summary: Grams, threads: int) -> None:
        self.task, self.threads = summary.task, threads
        self.grams, self.counts = summary.complete(), summary.counts
        every = np.arange(len(self.task.names))
        self.columns = every if summary.columns is None else summary.columns

    def fit(self, schedule: Schedule, size: int) -> ConvexStages:
        grams, counts, columns = self.grams, self.counts, self.columns
        if size < len(columns):
            whole = with_aside(grams[:ASIDE].sum(axis=0), grams[ASIDE], 1)
            columns = choose_support(whole, counts.sum(), size)
            grams = grams[:, columns[:, None], columns]
        solve = partial(gram_stages, grams, counts * self.task.free_terms)
        if self.task.loss.votes:
            solve = partial(vote_stages, grams, counts)
        weights = _by_orders(solve, schedule, self.threads if size >= _THREADED_MODELS else 1)
        return ConvexStages(schedule, len(self.task.names), columns, weights)


class _FromWide(StageFitter):
    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        self.source, self.task, self.cut = source, task, cut
        self.table = WideTable(source, task, cut)
        self.counts = self.table.counts

    def fit(self, schedule: Schedule, size: int) -> ConvexStages:
        if size == len(self.task.names):
            return self.table.stages(schedule)
        shortlist, gram = self.table.shortlist(size)
        columns = shortlist[choose_support(gram, self.counts.sum(), size)]
        grams = run_pass(self.source, self.task, partial(Grams, cut=self.cut, columns=columns))
        return _FromGrams(grams, self.source.threads).fit(schedule, size)


class _FromRows(StageFitter):
    def __init__(self, source: Source, task: Task, cut: Rank | None) -> None:
        rows = run_pass(source, task, partial(KeptRows, cut=cut, raw=False))
        self.terms, _, self.weights = map(list, zip(*rows.release(), strict=True))
        self.task, self.counts = task, rows.counts
        self.threads = source.threads if source.cells > 1e6 else 1

    def fit(self, schedule: Schedule, size: int) -> ConvexStages:
        loss, terms, models = self.task.loss, self.terms, len(self.task.names)
        columns: Ints = np.arange(models)
        if size < models:
            columns = row_support(loss, np.concatenate(terms), np.concatenate(self.weights), size)
            terms = [bucket[:, columns] for bucket in terms]
        solve = partial(smooth_stages, loss, terms, self.weights)
        return ConvexStages(schedule, models, columns, _by_orders(solve, schedule, self.threads))


class _Signed(StageFitter):
    def __init__(self, convex: StageFitter, source: Source, task: Task, cut: Rank | None) -> None:
        self.convex, self.counts = convex, convex.counts
        self.buckets = run_pass(source, task, partial(KeptRows, cut=cut, raw=True)).release()
        # Only inside the envelope is a stage's loss sure to stay below the row's score.
        self.limits = task.loss.clip if cut is None else None

    def fit(self, schedule: Schedule, size: int) -> ConvexStages:
        convex, buckets = self.convex.fit(schedule, size), self.buckets
        columns, weights = convex.columns, convex.weights
        if size < convex.models:
            buckets = [(values[:, columns], y, shares) for values, y, shares in buckets]
        else:  # a wide table's columns are those that any stage uses, which depends on later rows
            columns, weights = np.arange(size), convex.widened(weights)
        coefficients, intercepts = signed_stages(buckets, weights, schedule)
        return SignedStages(schedule, convex.models, columns, coefficients, intercepts, self.limits)
