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
from pacblend._engine.hashing import tie_breaks
from pacblend._engine.passes import Pass
from pacblend._estimate.intervals import disagreement
from pacblend._estimate.plan import Plan, row_weights
from pacblend._estimate.predicting import Predicting
from pacblend._estimate.questions import Questions
from pacblend._predictors import Predictor, likeliest
from pacblend._statements import FEWEST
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
        weights = shipped.summary_weights(len(self.task.names))
        self.used, self.shipped = np.flatnonzero(weights), weights[weights != 0]
        self.predicting = Predicting(self.task, plan)
        self.blends, self.models = self.predicting.blends, self.predicting.models
        self.runs = _runs(self.units - plan.first) if data.sampling.time_ordered else None
        self.keeps_rows = bool(asked.metrics or asked.tune)
        self.share_kept = 1.0 if self.in_memory else min(1.0, _STREAMED_ROWS / self.rows)
        self._empty()

    def _empty(self) -> None:
        self.sums = np.zeros((3, PARTS))  # the blend's loss, the rival's, and the rows' weight
        self.repicked = np.zeros(PARTS)  # the loss of the best model without each block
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
        batch, loss, found = bucketed.batch, self.task.loss, self.predicting(bucketed, blended)
        numbers, weights = np.arange(batch.start, batch.start + batch.units), row_weights(batch)
        if batch.sizes is not None:
            numbers = numbers.repeat(batch.sizes)
        if self.plan.first > batch.start:
            weights[numbers < self.plan.first] = 0
        hashes = tie_breaks(self.task.seed, numbers)
        parts = self._parts(numbers, hashes)
        losses = found.blend_losses * weights, found.rival_losses * weights
        self._add_up(batch.start, parts, (*losses, weights))
        if found.repicked_losses is not None:
            self.repicked += np.bincount(parts, found.repicked_losses * weights, PARTS)
        if found.plain_losses is not None:
            self.plain += float(found.plain_losses @ weights)
        if self.in_memory:
            self.predictions.append(found.blend)
        if loss.classifies:
            picked = found.blend if loss.votes else likeliest(found.blend, self.asked.thresholds[0])
            self.mistakes += (picked != batch.y) @ weights
            self.positives += (batch.y == 1) @ weights
        elif len(at := _sample(hashes, weights, _INTERVAL_ROWS / self.rows)):
            cells, blend = loss.prepare(batch.predictions[at][:, self.used]), found.blend[at]
            self.errors.append(
                np.array([batch.y[at], blend, disagreement(cells, blend, self.shipped)])
            )
        if self.keeps_rows:
            at, blocks = (
                _sample(hashes, weights, self.share_kept),
                self.plan.blocks.of_rows(bucketed),
            )
            parts = numbers if self.runs is None else parts
            columns: tuple[Array, ...] = (batch.y, found.blend, found.rival, weights, parts, blocks)
            self.kept.append(Rows(*(column[at] for column in columns)))

    def merge(self, later: Self) -> None:
        self.sums += later.sums
        self.repicked += later.repicked
        for own, more in zip(self.segment_sums, later.segment_sums, strict=True):
            own += more
        self.plain += later.plain
        self.mistakes += later.mistakes
        self.positives += later.positives
        self.predictions += later.predictions
        self.kept += later.kept
        self.errors += later.errors

    def repicked_or_rival(self) -> Floats:
        return self.repicked if self.predicting.other_picks else self.sums[1]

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
            places = segments.of_rows[first : first + len(parts)].astype(np.intp) * PARTS + parts
            for total, own in zip(sums, (*values, np.sign(values[2])), strict=True):
                np.add.at(total.reshape(-1), places, own)


class Recording(Pass):
    """A pass for a record alone."""

    def __init__(self, task: Task, record: Record) -> None:
        super().__init__(task)
        self.record = record.fresh()

    def take(self, bucketed: Bucketed) -> None:
        self.record.take(bucketed, None)

    def absorb(self, later: Self) -> None:
        self.record.merge(later.record)


def joined(pieces: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*pieces, strict=True)))


def _runs(units: int) -> int:
    """Neighbours in time are not independent, but long runs of them nearly are."""
    return max(1, min(units // _SHORTEST_RUN, PARTS, max(FEWEST, math.isqrt(units) // 2)))


def _sample(hashes: Array, weights: Floats, share: float) -> Ints:
    if share >= 1:
        return np.flatnonzero(weights)
    rows = np.flatnonzero(hashes < np.uint64(share * 2.0**64))
    return rows[weights[rows] > 0]
