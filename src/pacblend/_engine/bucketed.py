"""What every pass does first: check a batch, label its buckets, and turn it into loss terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.hashing import BUCKETS, bucket_labels, tie_breaks
from pacblend._engine.residuals import Room, Wanted, by_column, by_row, checksums_of, is_row_major
from pacblend._errors import InputError
from pacblend._types import Array, Floats, Ints

COMPILED_CELLS = 4_000_000  # from here on, the kernels repay the time that numba takes to load
LARGEST_SCORE = 1e290  # leaves room to sum losses without overflow
_PIECE_CELLS = 65_000
_ALL = Wanted()


class BadCellsError(InputError):
    """A batch cannot be used. The audit finds the first cause in the table, and counts it."""


class Rank(NamedTuple):
    """Units are ranked by score, the largest loss of any model on them, and then by a hash."""

    score: float
    tie: int


@dataclass(frozen=True, eq=False)
class Bucketed:
    """A batch sorted by bucket. All of its arrays, bar ``batch``, are in that order."""

    task: Task
    batch: Batch
    rows: Ints  # where each row was in the batch
    units: Ints  # where each unit was in the batch
    buckets: Array  # of each unit
    sizes: Ints | None
    y: Floats
    terms: Floats  # (rows, terms per row, models); a pass may overwrite them, and not keep them
    blended: bool  # whether ``terms`` has blends in place of the models
    row_scores: Floats
    row_baseline: Floats | None  # the baseline's loss
    model_checksums: Array | None = None  # if a kernel made them
    reached: Array | None = None  # whether a row has a loss at the pass's floors, likewise

    @cached_property
    def _first_rows(self) -> Ints | None:
        return None if self.sizes is None else self.sizes.cumsum() - self.sizes

    @cached_property
    def scores(self) -> Floats:
        starts, scores = self._first_rows, self.weighted(self.row_scores)
        return scores if starts is None else np.maximum.reduceat(scores, starts)

    @cached_property
    def counts(self) -> Ints:
        """The units in each bucket."""
        return np.diff(np.searchsorted(self.buckets, np.arange(BUCKETS + 1, dtype=np.uint8)))

    @cached_property
    def shares(self) -> Floats | None:
        """With groups: each row's share of its group."""
        return None if self.sizes is None else np.repeat(1 / self.sizes, self.sizes)

    @cached_property
    def row_weights(self) -> Floats | None:
        return None if self.batch.weights is None else self.batch.weights[self.rows]

    @cached_property
    def weights(self) -> Floats | None:
        """How much each row counts: its share of its group, times its own weight."""
        return self.row_weights if self.shares is None else self.weighted(self.shares)

    @cached_property
    def masses(self) -> Floats:
        """How much each bucket counts."""
        if self.row_weights is None:
            return self.counts.astype(np.float64)
        means = self.mean(np.ones(len(self.rows)))
        return np.bincount(self.buckets, means, BUCKETS).astype(np.float64)

    def weighted(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Values that are given for ``rows``, times each row's own weight."""
        return values if self.row_weights is None else (values.T * self.row_weights[rows]).T

    def model_terms(self, rows: Ints) -> Floats:
        if not self.blended:
            return self.terms[rows]
        return self.task.loss.terms(self.batch.predictions[self.rows[rows]], self.y[rows])

    def spans(self) -> list[tuple[int, slice]]:
        """Each bucket that is present, with its rows."""
        edges = np.concatenate([[0], self.counts.cumsum()])
        if self._first_rows is not None:
            edges = np.append(self._first_rows, len(self.rows))[edges]
        return [(f, slice(a, b)) for f, (a, b) in enumerate(pairwise(edges.tolist())) if b > a]

    def mean(self, values: Floats) -> Floats:
        """From rows to units: the mean of weight times value."""
        if self.weights is None:
            return values
        values = (values.T * self.weights).T
        return values if self._first_rows is None else np.add.reduceat(values, self._first_rows)

    def total(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The sum over units of values that are given for ``rows``."""
        return (np.ones(len(values)) if self.weights is None else self.weights[rows]) @ values

    def rows_of(self, units: Ints) -> Ints:
        if self.sizes is None:
            return units
        chosen = np.zeros(len(self.sizes), dtype=bool)
        chosen[units] = True
        return np.flatnonzero(np.repeat(chosen, self.sizes))

    def counts_without(self, units: Ints) -> Ints:
        return self.counts - np.bincount(self.buckets[units], minlength=BUCKETS)

    def numbers(self, units: Ints) -> Ints:
        """Their places in the whole table."""
        return self.batch.start + self.units[units]

    def ties(self, units: Ints) -> Array:
        return tie_breaks(self.task.seed, self.numbers(units))

    def among(self, numbers: Ints) -> Ints:
        """The units that have one of these sorted numbers."""
        first, end = np.searchsorted(numbers, self.batch.start + np.array([0, len(self.units)]))
        if first == end:
            return np.empty(0, dtype=np.intp)
        chosen = np.zeros(len(self.units), dtype=bool)
        chosen[numbers[first:end] - self.batch.start] = True
        return np.flatnonzero(chosen[self.units])

    def values(self, units: Ints) -> Floats:
        """(units, sides, models): each model's largest loss and, given a baseline, excess loss."""
        rows = self.rows_of(units)
        values = self.task.loss.value(self.model_terms(rows))[:, None]
        if self.row_baseline is not None:
            values = np.hstack([values, values - self.row_baseline[rows, None, None]])
        values = self.weighted(values, rows)
        if self.sizes is None or not len(units):
            return values
        return np.maximum.reduceat(values, self.sizes[units].cumsum() - self.sizes[units])

    def reaching(self, floors: Floats, start: int, end: int) -> Ints:
        """The units from ``start`` to ``end`` that have any of `values` at its floor or over."""
        if self.task.compiled and self.task.loss.squared_residual and self.weights is None:
            from pacblend._engine.kernels import reaching

            rival = np.empty(0) if self.row_baseline is None else self.row_baseline
            return reaching(self.terms[:, 0], self.row_scores, rival, floors, start, end)
        units = start + np.flatnonzero(self.scores[start:end] >= floors.min())
        return units[(self.values(units)[:, : len(floors)] >= floors).any(axis=(1, 2))]

    def from_rank(self, cut: Rank | None) -> Ints:
        """The units that are set aside: those that rank at ``cut`` or above."""
        if cut is None:
            return np.empty(0, dtype=np.intp)
        units = np.flatnonzero(self.scores >= cut.score)
        return units[(self.scores[units] > cut.score) | (self.ties(units) >= np.uint64(cut.tie))]

    def blend(self, terms: Floats, weights: Floats) -> Floats:
        """Each row's terms under each of its bucket's (BUCKETS, blends, models) ``weights``."""
        out = np.empty((*terms.shape[:2], weights.shape[1]))
        for bucket, rows in self.spans():
            flat = terms[rows].reshape(-1, terms.shape[2])
            np.matmul(flat, weights[bucket].T, out=out[rows].reshape(len(flat), -1))
        return out

    def checksums(self) -> Array:
        """Of each model, then the baseline and the target. They add up over batches."""
        numbers, models = self.rows + self.batch.start, self.model_checksums
        rival = np.zeros(1, np.uint64)
        if self.row_baseline is not None:
            rival = checksums_of(self.row_baseline[:, None, None], numbers)
        if models is None:
            models = checksums_of(self.terms, numbers)
        return np.concatenate([models, rival, checksums_of(self.y[:, None, None], numbers)])


def pieces_of(
    batch: Batch, rows: Ints, models: Ints
) -> Iterator[tuple[Ints, Array, Floats | None]]:
    """Some of a batch's rows, with those models' cells and the context, a cacheful at a time."""
    step = max(256, _PIECE_CELLS // batch.width)
    for first in range(0, len(rows), step):
        at = rows[first : first + step]
        cells = batch.predictions[at]
        cells = cells[:, models] if len(models) < cells.shape[1] else np.asarray(cells)
        yield at, cells, None if batch.context is None else batch.context[at]


def into_buckets(
    task: Task, batch: Batch, sort: bool = True, wanted: Wanted = _ALL, room: Room | None = None
) -> Bucketed:
    """If blends are ``wanted``, the terms may be theirs."""
    batch, room = task.filled(batch), room or Room()
    clip = task.loss.clip if task.compiled and task.loss.quadratic else None
    in_rows = is_row_major(batch.predictions)
    if clip is None or batch.sizes is not None or (in_rows and wanted.checksums):
        wanted = wanted._replace(blends=None, models=None)
    buckets = np.zeros(batch.units, np.uint8)
    if sort:
        buckets = bucket_labels(task.seed, np.arange(batch.start, batch.start + batch.units))
    rows = units = np.argsort(buckets, kind="stable")
    if batch.sizes is not None:
        rows = np.argsort(np.repeat(buckets, batch.sizes), kind="stable")
    y, reached, checksums = batch.y.take(rows), None, None
    with np.errstate(all="ignore"):
        if clip is None:
            terms, scores = _terms(task, batch, rows, y)
        else:
            residuals, peaks, reached, checksums = (
                by_row(batch, rows, clip, buckets, wanted, room)
                if in_rows
                else by_column(batch, rows, clip, wanted, room)
            )
            terms, scores = residuals[:, None, :], np.square(peaks)
        baseline = None
        if batch.baseline is not None:
            baseline = task.loss.value(task.loss.terms(batch.baseline[rows, None], y))[:, 0]
    if not all(part.max() <= LARGEST_SCORE for part in (scores, baseline) if part is not None):
        raise BadCellsError
    baseline = None if task.baseline_name is None else baseline  # it serves the estimate alone
    if batch.weights is not None and scores.max() > LARGEST_SCORE / max(1, batch.weights.max()):
        raise InputError("The row weights times the losses are too large to add. Change the units.")
    sizes = None if batch.sizes is None else batch.sizes[units]
    ordered, blended = (rows, units, buckets.take(units), sizes, y), wanted.blends is not None
    found = Bucketed(task, batch, *ordered, terms, blended, scores, baseline, checksums, reached)
    if wanted.blends is None or in_rows:
        return found
    blends = wanted.blends if wanted.models is None else wanted.blends.take(wanted.models, axis=2)
    return replace(found, terms=found.blend(terms, blends))


def _terms(task: Task, batch: Batch, rows: Ints, y: Floats) -> tuple[Floats, Floats]:
    predictions = np.asarray(batch.predictions)[rows]
    if not np.isfinite(predictions).all():
        raise BadCellsError
    terms = np.ascontiguousarray(task.loss.terms(predictions, y))
    if terms.shape[1] > 1:
        return terms, task.loss.value(terms).max(axis=1)
    if task.loss.quadratic:
        return terms, task.loss.value(np.abs(terms).max(axis=2))
    # A convex function of one term is greatest at an end.
    ends = np.stack([terms.min(axis=2), terms.max(axis=2)], axis=2)
    return terms, task.loss.value(ends).max(axis=1)
