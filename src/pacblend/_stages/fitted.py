"""Fitted stages: how they score a batch, and the one predictor that they average to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import BUCKETS
from pacblend._losses import Range
from pacblend._predictors import ClippedMean, Predictor, Weighted
from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats, Ints


class Scorer(Protocol):
    @property
    def scored(self) -> Array:
        """(BUCKETS, orders): whether that order scores that bucket."""

    @property
    def blends(self) -> Floats | None:
        """(BUCKETS, orders, models), if `terms` is the models' terms times these."""

    def terms(self, bucketed: Bucketed) -> Floats:
        """(rows, terms per row, orders): each row under the stage that scores it in each order."""


@dataclass(frozen=True, eq=False)
class ConvexStages:
    schedule: Schedule
    models: int
    columns: Ints  # the models that ``weights`` is for
    weights: Floats  # (orders, refits, columns)

    @cached_property
    def scored(self) -> Array:
        return self.schedule.scoring_stage().T >= 0

    def by_bucket(self, values: Floats) -> Floats:
        """(orders, refits, ...) to (BUCKETS, orders, ...). Unscored pairs get a stand-in."""
        return values[np.arange(len(values)), self.schedule.scoring_stage().T]

    @cached_property
    def _bucket_weights(self) -> Floats:
        return self.by_bucket(self.weights)

    @property
    def blends(self) -> Floats | None:
        every = len(self.columns) == self.models
        return np.ascontiguousarray(self._bucket_weights) if every else None

    def terms(self, bucketed: Bucketed) -> Floats:
        terms = bucketed.terms
        if len(self.columns) < self.models:
            terms = terms[:, :, self.columns]
        return bucketed.blend(terms, self._bucket_weights)

    def pairs(self, counts: Floats) -> Floats:
        """(orders, refits): how many units each stage scores."""
        stage = self.schedule.scoring_stage()[:, None, :]
        return (stage == np.arange(len(self.schedule.refits))[:, None]) @ counts

    def widened(self, values: Floats) -> Floats:
        """From ``columns`` to all the models."""
        out = np.zeros((*values.shape[:-1], self.models))
        out[..., self.columns] = values
        return out

    def predictor(self, counts: Floats) -> Predictor:
        total = np.tensordot(self.pairs(counts), self.weights, 2)
        weights = total if total.any() else np.ones(len(total))
        return Weighted(self.widened(weights / weights.sum()))

    def spread(self, counts: Floats) -> Floats | None:
        """(2, models): the 10th and 90th percentile of each weight over the stages that score."""
        used = self.weights[self.pairs(counts) > 0]
        return self.widened(np.quantile(used, [0.1, 0.9], axis=0)) if len(used) else None


@dataclass(frozen=True, eq=False)
class SignedStages(ConvexStages):
    intercepts: Floats  # (orders, refits)
    limits: Range | None  # None clips each row to its envelope
    blends = None

    def terms(self, bucketed: Bucketed) -> Floats:
        prepared = bucketed.task.loss.prepare(
            bucketed.batch.predictions[:, self.columns][bucketed.rows]
        )
        out, intercepts = (
            np.empty((len(prepared), len(self.weights))),
            self.by_bucket(self.intercepts),
        )
        for bucket, rows in bucketed.spans():
            out[rows] = prepared[rows] @ self._bucket_weights[bucket].T + intercepts[bucket]
        limits = self.limits or (prepared.min(axis=1)[:, None], prepared.max(axis=1)[:, None])
        return bucketed.task.loss.compare(np.clip(out, *limits), bucketed.y)

    def predictor(self, counts: Floats) -> Predictor:
        pairs = self.pairs(counts)
        if not pairs.any():
            return super().predictor(counts)
        return ClippedMean(
            self.widened(self.weights[pairs > 0]),
            self.intercepts[pairs > 0],
            pairs[pairs > 0] / pairs.sum(),
            limits=None if self.limits is None else np.array(self.limits),
            envelope=self.widened(np.ones(len(self.columns))) if self.limits is None else None,
        )


@dataclass(frozen=True, eq=False)
class Shipped:
    """One predictor that scores every row."""

    predictor: Predictor
    blends = None

    @property
    def scored(self) -> Array:
        return np.ones((BUCKETS, 1), dtype=bool)

    def terms(self, bucketed: Bucketed) -> Floats:
        if isinstance(self.predictor, Weighted) and self.predictor.convex:
            flat = bucketed.terms.reshape(-1, bucketed.terms.shape[2])
            return (flat @ self.predictor.weights).reshape(len(bucketed.terms), -1, 1)
        loss, batch = bucketed.task.loss, bucketed.batch
        blend = self.predictor.apply(loss, batch.predictions[:, self.predictor.columns])
        return loss.compare(blend[:, None], batch.y)[bucketed.rows]
