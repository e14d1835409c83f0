"""Fitted stages: how they score a batch, and the one predictor that they average to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import BUCKETS
from pacblend._predictors import Predictor, Weighted
from pacblend._stages.caps import Caps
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
class Stages(ABC):
    """One for each order and refit of a schedule."""

    schedule: Schedule

    @cached_property
    def scored(self) -> Array:
        return self.schedule.scoring_stage().T >= 0

    def by_bucket(self, values: Floats) -> Floats:
        """(orders, refits, ...) to (BUCKETS, orders, ...). Unscored pairs get a stand-in."""
        return values[np.arange(len(values)), self.schedule.scoring_stage().T]

    def pairs(self, counts: Floats) -> Floats:
        """(orders, refits): how many units each stage scores."""
        stage = self.schedule.scoring_stage()[:, None, :]
        return (stage == np.arange(len(self.schedule.refits))[:, None]) @ counts

    @property
    def blends(self) -> Floats | None:
        return None

    @abstractmethod
    def terms(self, bucketed: Bucketed) -> Floats: ...

    @abstractmethod
    def caps(self, caps: Caps) -> Floats:
        """(orders, refits): each stage's largest value on a region."""

    @abstractmethod
    def predictor(self, counts: Floats) -> Predictor:
        """The mean of the stages, each counted for the units that it scores."""


@dataclass(frozen=True, eq=False)
class ConvexStages(Stages):
    models: int
    columns: Ints  # the models that ``weights`` is for
    weights: Floats  # (orders, refits, columns)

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

    def caps(self, caps: Caps) -> Floats:
        return caps.blend(self.weights, self.columns)

    def early(self, order: int, buckets: int) -> Self:
        """Those of one order that saw no more than its first ``buckets``."""
        schedule = self.schedule.early(order, buckets)
        weights = self.weights[order : order + 1, : len(schedule.refits)]
        return replace(self, schedule=schedule, weights=weights)

    def widened(self, values: Floats) -> Floats:
        """From ``columns`` to all the models."""
        out = np.zeros((*values.shape[:-1], self.models))
        out[..., self.columns] = values
        return out

    def predictor(self, counts: Floats) -> Weighted:
        total = np.tensordot(self.pairs(counts), self.weights, 2)
        weights = total if total.any() else np.ones(len(total))
        return Weighted(self.widened(weights / weights.sum()))

    def spread(self, counts: Floats) -> Floats | None:
        """(2, models): the 10th and 90th percentile of each weight over the stages that score."""
        used = self.weights[self.pairs(counts) > 0]
        return self.widened(np.quantile(used, [0.1, 0.9], axis=0)) if len(used) else None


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
        return loss.compare(loss.linked(blend)[:, None], batch.y)[bucketed.rows]
