"""One pass that predicts each row as a plan says, and keeps what the estimate needs."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self, TypeVar

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.sources import ArraySource, Batch
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import tie_breaks
from pacblend._engine.passes import Pass
from pacblend._estimate.intervals import disagreement
from pacblend._estimate.plan import Plan, row_weights
from pacblend._estimate.predicting import BlockPredictions, Predicted
from pacblend._estimate.questions import Questions
from pacblend._improvement import FEWEST
from pacblend._metrics.labelling import LabelRule
from pacblend._predictors import EVEN, Predictor, likeliest
from pacblend._types import Array, Floats, Ints

PARTS = 4096  # beyond this many, units are pooled at random into parts, which stay independent
_SAMPLED_ROWS, _SAMPLED_CELLS = 20_000, 1_000_000  # for a row's interval, and for the monitor
_SAMPLED_LOSSES = 200_000
_STREAMED_ROWS = 1_000_000  # a table that streams gives its metrics a sample of about this size
_SHORTEST_RUN = 5


class Unseen(NamedTuple):
    """Predictions that were made without their rows."""

    blend: Array
    rival: Array
    places: Ints  # of the rows in the table
    y: Floats
    weights: Floats
    parts: Ints  # rows of different parts are taken as independent
    blocks: Ints


class WithModels(NamedTuple):
    """The same, beside the raw predictions of the models that ship."""

    cells: Array
    y: Floats
    blend: Array
    rival: Array
    units: Ints


class Tally:
    """It shares the scoring pass. Its sums are exact, and its samples depend on no batching."""

    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        shipped: Predictor,
        asked: Questions,
        model_scores: tuple[float | None, ...] = (),
    ) -> None:
        self.task, self.plan, self.asked, self.model_scores = data.task, plan, asked, model_scores
        self.units, self.in_memory = data.source.units or 0, isinstance(data.source, ArraySource)
        sizes = data.rows.sizes if self.in_memory else None
        self.first_rows = None if sizes is None else sizes.cumsum() - sizes
        self.rows = self.units if sizes is None else int(sizes.sum())
        self.columns = shipped.columns
        self.shipped = shipped.summary_weights(len(self.task.names))
        self.predicting = BlockPredictions(self.task, plan)
        self.blends, self.models = self.predicting.blends, self.predicting.models
        self.runs = _runs(self.units - plan.first) if data.sampling.time_ordered else None
        self.keeps_rows = bool(asked.metrics or asked.tuned_for)
        self.share_kept = 1.0 if self.in_memory else min(1.0, _STREAMED_ROWS / self.rows)
        self._empty()

    def _empty(self) -> None:
        self.sums = np.zeros((3, PARTS))  # the blend's loss, the rival's, and the rows' weight
        self.repicked = np.zeros(PARTS)  # the loss of the best model without each block
        self.segment_sums = [  # the same, and how many rows
            np.zeros((4, len(column.names), PARTS)) for column in self.asked.segments
        ]
        self.plain = self.mistakes = self.positives = 0.0
        self.predictions: list[Array] = []
        self.kept: list[Unseen] = []
        self.with_models: list[WithModels] = []
        self.errors: list[Floats] = []  # targets, predictions and the models' disagreement
        self.unit_losses: list[Floats] = []  # of a sample of units: their loss and their weight

    def fresh(self) -> Self:
        self = copy(self)
        self._empty()
        return self

    def take(self, bucketed: Bucketed, blended: Floats | None) -> None:
        batch, found = bucketed.batch, self.predicting(bucketed, blended)
        numbers, weights = np.arange(batch.start, batch.start + batch.units), row_weights(batch)
        if batch.sizes is not None:
            numbers = numbers.repeat(batch.sizes)
        if self.plan.first > batch.start:
            weights[numbers < self.plan.first] = 0
        hashes = tie_breaks(self.task.seed, numbers)
        parts = self._parts(numbers, hashes)
        first = batch.start if self.first_rows is None else int(self.first_rows[batch.start])
        self._add_up(batch, found, first, parts, weights)
        self._take_samples(batch, found, numbers, hashes, weights)
        if self.in_memory:
            self.predictions.append(found.blend)
        if self.keeps_rows:
            at = hash_sample(hashes, weights, self.share_kept)
            parts = numbers if self.runs is None else parts
            blocks = self.plan.blocks.of_rows(bucketed)
            columns: tuple[Array, ...] = batch.y, weights, parts, blocks
            more = (column[at] for column in columns)
            self.kept.append(Unseen(found.blend[at], found.rival[at], first + at, *more))

    def merge(self, later: Self) -> None:
        self.sums += later.sums
        self.repicked += later.repicked
        for sums, more in zip(self.segment_sums, later.segment_sums, strict=True):
            sums += more
        self.plain += later.plain
        self.mistakes += later.mistakes
        self.positives += later.positives
        self.predictions += later.predictions
        self.kept += later.kept
        self.with_models += later.with_models
        self.errors += later.errors
        self.unit_losses += later.unit_losses

    def repicked_or_rival(self) -> Floats:
        return self.repicked if self.predicting.other_picks else self.sums[1]

    def _parts(self, numbers: Ints, hashes: Array) -> Ints:
        if self.runs is not None:
            first = self.plan.first
            return np.maximum(numbers - first, 0) * self.runs // (self.units - first)
        return numbers if self.units <= PARTS else (hashes & np.uint64(PARTS - 1)).view(np.int64)

    def _add_up(
        self, batch: Batch, found: Predicted, first: int, parts: Ints, weights: Floats
    ) -> None:
        values = found.blend_losses * weights, found.rival_losses * weights, weights
        for total, column in zip(self.sums, values, strict=True):
            total += np.bincount(parts, column, PARTS)
        for segments, sums in zip(self.asked.segments, self.segment_sums, strict=True):
            places = segments.of_rows[first : first + len(parts)].astype(np.intp) * PARTS + parts
            for total, column in zip(sums, (*values, np.sign(weights)), strict=True):
                np.add.at(total.reshape(-1), places, column)
        if found.repicked_losses is not None:
            self.repicked += np.bincount(parts, found.repicked_losses * weights, PARTS)
        if found.plain_losses is not None:
            self.plain += float(found.plain_losses @ weights)
        if self.task.loss.classifies:
            self.mistakes += (self._labels(found.blend) != batch.y) @ weights
            self.positives += (batch.y == 1) @ weights

    def _labels(self, blend: Array) -> Array:
        fixed = EVEN if self.asked.thresholds is None else self.asked.thresholds[0]
        if self.task.loss.votes:
            return blend
        return fixed.numbers(blend) if isinstance(fixed, LabelRule) else likeliest(blend, fixed)

    def _take_samples(
        self, batch: Batch, found: Predicted, numbers: Ints, hashes: Array, weights: Floats
    ) -> None:
        loss, width = self.task.loss, max(1, len(self.columns) * len(self.task.classes or "_"))
        if len(at := hash_sample(hashes, weights, _SAMPLED_LOSSES / self.units)):
            starts = np.flatnonzero(np.diff(numbers[at], prepend=-1))
            rows = np.array([found.blend_losses[at] * weights[at], weights[at]])
            self.unit_losses.append(np.add.reduceat(rows, starts, axis=1))
        if not len(at := hash_sample(hashes, weights, _SAMPLED_ROWS / self.rows)):
            return
        cells, y, blend = batch.predictions[at][:, self.columns], batch.y[at], found.blend[at]
        if not loss.classifies:
            shipped = self.shipped[self.columns]
            spread = disagreement(loss.prepare(cells), loss.linked(blend), shipped)
            self.errors.append(np.array([y, blend, spread]))
        few = hash_sample(hashes[at], weights[at], _SAMPLED_CELLS / width / self.rows)
        sample: tuple[Array, ...] = cells, y, blend, found.rival[at], numbers[at]
        self.with_models.append(WithModels(*(column[few] for column in sample)))


class Tallying(Pass):
    """A pass for a tally alone."""

    def __init__(self, task: Task, tally: Tally) -> None:
        super().__init__(task)
        self.tally = tally.fresh()
        if tally.blends.size and task.compiled:  # the plain mean goes through the kernel too
            plain = np.full_like(tally.blends, 1 / len(task.names))
            self.blends = np.concatenate([tally.blends, plain], axis=1)

    def take(self, bucketed: Bucketed) -> None:
        if self.blends is None:
            self.tally.take(bucketed, None)
            return
        terms = bucketed.terms if bucketed.blended else bucketed.blend(bucketed.terms, self.blends)
        self.tally.plain += float(bucketed.total(np.square(terms[:, 0, 1])))
        self.tally.take(bucketed, terms)

    def absorb(self, later: Self) -> None:
        self.tally.merge(later.tally)


Columns = TypeVar("Columns", Unseen, WithModels)


def joined(pieces: Sequence[Columns]) -> Columns:
    return type(pieces[0])(*map(np.concatenate, zip(*pieces, strict=True)))


def hash_sample(hashes: Array, weights: Floats, share: float) -> Ints:
    """About this share of the rows that have weight. A group's rows share one hash."""
    if share >= 1:
        return np.flatnonzero(weights)
    rows = np.flatnonzero(hashes < np.uint64(share * 2.0**64))
    return rows[weights[rows] > 0]


def _runs(units: int) -> int:
    """Neighbours in time are not independent, but long runs of them nearly are."""
    return max(1, min(units // _SHORTEST_RUN, PARTS, max(FEWEST, math.isqrt(units) // 2)))
