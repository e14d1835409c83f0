"""Fitted stages: how they score a batch, and the one predictor that they average to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pacblend._losses import Range
from pacblend._predictors import ClippedMean, Predictor, Weighted
from pacblend._progressive.job import Folded
from pacblend._progressive.plan import FOLDS, Plan
from pacblend._types import Array, Floats, Ints


class Scorer(Protocol):
    @property
    def scored(self) -> Array:
        """(FOLDS, orders): whether that order scores that fold."""

    @property
    def blends(self) -> Floats | None:
        """(FOLDS, orders, models), if `terms` is the models' terms times these."""

    def terms(self, folded: Folded) -> Floats:
        """(rows, terms per row, orders): each row under the stage that scores it in each order."""


@dataclass(frozen=True, eq=False)
class ConvexStages:
    plan: Plan
    models: int
    columns: Ints  # the models that ``weights`` is for
    weights: Floats  # (orders, refits, columns)

    @cached_property
    def scored(self) -> Array:
        return self.plan.scoring_stage().T >= 0

    def _by_fold(self, values: Floats) -> Floats:
        """(orders, refits, ...) to (FOLDS, orders, ...). Unscored pairs get a stand-in."""
        return values[np.arange(len(values)), self.plan.scoring_stage().T]

    @cached_property
    def _fold_weights(self) -> Floats:
        return self._by_fold(self.weights)

    @property
    def blends(self) -> Floats | None:
        every = len(self.columns) == self.models
        return np.ascontiguousarray(self._fold_weights) if every else None

    def terms(self, folded: Folded) -> Floats:
        terms, weights = folded.terms, self._fold_weights
        if len(self.columns) < self.models:
            terms = terms[:, :, self.columns]
        out = np.empty((*terms.shape[:2], len(self.weights)))
        for fold, rows in folded.spans():
            flat = terms[rows].reshape(-1, terms.shape[2])
            np.matmul(flat, weights[fold].T, out=out[rows].reshape(len(flat), -1))
        return out

    def pairs(self, counts: Floats) -> Floats:
        """(orders, refits): how many units each stage scores."""
        stage = self.plan.scoring_stage()[:, None, :]
        return (stage == np.arange(len(self.plan.refits))[:, None]) @ counts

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

    def terms(self, folded: Folded) -> Floats:
        prepared = folded.job.loss.prepare(folded.batch.predictions[:, self.columns][folded.rows])
        out, intercepts = (
            np.empty((len(prepared), len(self.weights))),
            self._by_fold(self.intercepts),
        )
        for fold, rows in folded.spans():
            out[rows] = prepared[rows] @ self._fold_weights[fold].T + intercepts[fold]
        limits = self.limits or (prepared.min(axis=1)[:, None], prepared.max(axis=1)[:, None])
        return folded.job.loss.compare(np.clip(out, *limits), folded.y)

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
        return np.ones((FOLDS, 1), dtype=bool)

    def terms(self, folded: Folded) -> Floats:
        if isinstance(self.predictor, Weighted) and self.predictor.convex:
            flat = folded.terms.reshape(-1, folded.terms.shape[2])
            return (flat @ self.predictor.weights).reshape(len(folded.terms), -1, 1)
        loss, batch = folded.job.loss, folded.batch
        blend = self.predictor.apply(loss, batch.predictions[:, self.predictor.columns])
        return loss.compare(blend[:, None], batch.y)[folded.rows]
