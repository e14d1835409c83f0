"""One pass that predicts each row as a plan says, and keeps what the estimate needs."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.sources import ArraySource
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import BUCKETS, tie_breaks
from pacblend._engine.passes import Pass
from pacblend._estimate.intervals import disagreement
from pacblend._estimate.paired import FEWEST
from pacblend._estimate.plan import Plan, row_weights
from pacblend._estimate.questions import Questions
from pacblend._losses import Loss
from pacblend._predictors import Predictor, Weighted, likeliest, predicted_classes
from pacblend._types import Array, Floats, Ints

PARTS = 4096  # beyond this many, units are pooled at random into parts, which stay independent
_INTERVAL_ROWS = 20_000
_STREAMED_ROWS = 1_000_000  # a table that streams gives its metrics a sample of about this size
_SHORTEST_RUN = 5


class Rows(NamedTuple):
    """Predictions that were made without their rows."""

    y: Floats
    blend: Array
    rival: Array
    weights: Floats
    parts: Ints  # rows of different parts are taken as independent
    blocks: Ints


class Record:
    """A rider for the scoring pass. Its sums are exact, and its samples depend on no batching."""

    def __init__(self, data: Dataset, plan: Plan, shipped: Predictor, asked: Questions) -> None:
        self.task, self.plan, self.asked = data.task, plan, asked
        self.units, self.in_memory = data.source.units or 0, isinstance(data.source, ArraySource)
        sizes = data.rows.sizes if self.in_memory else None
        self.first_rows = None if sizes is None else sizes.cumsum() - sizes
        self.rows = self.units if sizes is None else int(sizes.sum())
        self.shipped = shipped.summary_weights(len(self.task.names))
        baseline = self.task.baseline
        self.picks = plan.picks if baseline is None else np.full_like(plan.picks, baseline)
        self.outsider = baseline is None and self.task.baseline_name is not None
        self.blends = _residual_blends(self.task, plan, self.picks)
        self.runs = _runs(self.units - plan.first) if data.sampling.time_ordered else None
        self.keeps_rows = bool(asked.metrics or asked.tune)
        self.share_kept = 1.0 if self.in_memory else min(1.0, _STREAMED_ROWS / self.rows)
        self._empty()

    def _empty(self) -> None:
        self.sums = np.zeros((3, PARTS))  # the blend's loss, the rival's, and the rows' weight
        self.segment_sums = [  # the same, and how many rows
            np.zeros((4, len(own.names), PARTS)) for own in self.asked.segments
        ]
        self.plain = self.mistakes = self.positives = 0.0
        self.predictions: list[Array] = []
        self.kept: list[Rows] = []
        self.errors: list[Floats] = []  # targets, predictions and the models' disagreement

    def fresh(self) -> Self:
        self = copy(self)
        self._empty()
        return self

    def take(self, bucketed: Bucketed, blended: Floats | None) -> None:
        batch, loss, blocks = bucketed.batch, self.task.loss, self.plan.blocks.of_rows(bucketed)
        guesses, losses = self._predict(bucketed, blended, blocks)
        numbers, weights = np.arange(batch.start, batch.start + batch.units), row_weights(batch)
        if batch.sizes is not None:
            numbers = numbers.repeat(batch.sizes)
        if self.plan.first > batch.start:
            weights[numbers < self.plan.first] = 0
        hashes = tie_breaks(self.task.seed, numbers)
        parts = self._parts(numbers, hashes)
        self._add_up(batch.start, parts, (losses[0] * weights, losses[1] * weights, weights))
        self.plain += losses[2] @ weights
        if self.in_memory:
            self.predictions.append(guesses[0].copy())
        if loss.classifies:
            picked = guesses[0] if loss.votes else likeliest(guesses[0], self.asked.thresholds[0])
            self.mistakes += (picked != batch.y) @ weights
            self.positives += (batch.y == 1) @ weights
        elif len(at := _sample(hashes, weights, _INTERVAL_ROWS / self.rows)):
            spread = disagreement(loss.prepare(batch.predictions[at]), guesses[0, at], self.shipped)
            self.errors.append(np.array([batch.y[at], guesses[0, at], spread]))
        if self.keeps_rows:
            at = _sample(hashes, weights, self.share_kept)
            parts = numbers if self.runs is None else parts
            columns = (batch.y, guesses[0], guesses[1], weights, parts, blocks)
            self.kept.append(Rows(*(column[at] for column in columns)))

    def merge(self, later: Self) -> None:
        self.sums += later.sums
        for own, more in zip(self.segment_sums, later.segment_sums, strict=True):
            own += more
        self.plain += later.plain
        self.mistakes += later.mistakes
        self.positives += later.positives
        self.predictions += later.predictions
        self.kept += later.kept
        self.errors += later.errors

    def _parts(self, numbers: Ints, hashes: Array) -> Ints:
        if self.runs is not None:
            first = self.plan.first
            return np.maximum(numbers - first, 0) * self.runs // (self.units - first)
        return numbers if self.units <= PARTS else (hashes & np.uint64(PARTS - 1)).view(np.int64)

    def _add_up(self, start: int, parts: Ints, values: tuple[Floats, Floats, Floats]) -> None:
        for total, own in zip(self.sums, values, strict=True):
            total += np.bincount(parts, own, PARTS)
        first = start if self.first_rows is None else self.first_rows[start]
        for segments, sums in zip(self.asked.segments, self.segment_sums, strict=True):
            places = segments.of_rows[first : first + len(parts)], parts
            for total, own in zip(sums, (*values, 1.0 * (values[2] > 0)), strict=True):
                np.add.at(total, places, own)

    def _predict(
        self, bucketed: Bucketed, blended: Floats | None, blocks: Ints
    ) -> tuple[Array, Floats]:
        """The predictions and losses of the blend, its rival and the plain mean, as (3, rows)."""
        batch, loss = bucketed.batch, self.task.loss
        if self.blends.size and bucketed.task.compiled:
            residuals = _residuals(bucketed, self.blends, blended)
            if self.outsider and batch.baseline is not None:
                residuals[1] = loss.terms(batch.baseline[:, None], batch.y)[:, 0, 0]
            return residuals[:2] + batch.y, loss.value(residuals[:, None])
        cells = np.asarray(batch.predictions)
        rival = batch.baseline
        if not self.outsider or rival is None:
            rival = cells[np.arange(len(cells)), self.picks[blocks]]
        guesses = np.empty((3, *rival.shape))
        for block, predictor in enumerate(self.plan.predictors):
            if len(rows := np.flatnonzero(blocks == block)):
                guesses[0, rows] = _guess(predictor, loss, cells[rows][:, predictor.columns])
        guesses[1] = loss.prepare(rival[:, None])[:, 0]
        guesses[2] = _guess(plain_mean(cells.shape[1]), loss, cells)
        return guesses, loss.value(loss.compare(guesses.swapaxes(0, 1), batch.y)).T


class Recording(Pass):
    """A pass for a record alone."""

    def __init__(self, task: Task, record: Record) -> None:
        super().__init__(task)
        self.record = record.fresh()

    def take(self, bucketed: Bucketed) -> None:
        self.record.take(bucketed, None)

    def absorb(self, later: Self) -> None:
        self.record.merge(later.record)


def plain_mean(models: int) -> Weighted:
    return Weighted(np.full(models, 1 / models))


def joined(pieces: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*pieces, strict=True)))


def _guess(predictor: Predictor, loss: Loss, cells: Array) -> Array:
    return predicted_classes(predictor, loss, cells) if loss.votes else predictor.apply(loss, cells)


def _runs(units: int) -> int:
    """Neighbours in time are not independent, but long runs of them nearly are."""
    return max(1, min(units // _SHORTEST_RUN, PARTS, max(FEWEST, math.isqrt(units) // 2)))


def _sample(hashes: Array, weights: Floats, share: float) -> Ints:
    if share >= 1:
        return np.flatnonzero(weights)
    rows = np.flatnonzero(hashes < np.uint64(share * 2.0**64))
    return rows[weights[rows] > 0]


def _residual_blends(task: Task, plan: Plan, picks: Ints) -> Floats:
    """(BUCKETS, 3, models) weights, if residuals can give the predictions; or else none.

    Probabilities may not come that way: rounding would break their ties by the label.
    """
    models, by_bucket = len(task.names), plan.blocks.by_bucket
    convex = [p.weights for p in plan.predictors if isinstance(p, Weighted) and p.convex]
    if task.loss.classifies or by_bucket is None or len(convex) < len(plan.predictors):
        return np.empty((BUCKETS, 0, models))
    rivals = np.arange(models) == picks[:, None]
    return np.stack([convex, rivals, np.full(rivals.shape, 1 / models)], axis=1)[by_bucket]


def _residuals(bucketed: Bucketed, blends: Floats, blended: Floats | None) -> Floats:
    """(blends, rows), in the order of the batch."""
    if blended is None:
        blended = np.empty((len(bucketed.rows), 1, blends.shape[1]))
        for bucket, rows in bucketed.spans():
            blended[rows, 0] = bucketed.terms[rows, 0] @ blends[bucket].T
    residuals = np.empty((blends.shape[1], len(blended)))
    for own, by_bucket in zip(residuals, blended[:, 0].T, strict=True):
        own[bucketed.rows] = by_bucket
    return residuals
