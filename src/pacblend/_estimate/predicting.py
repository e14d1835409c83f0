"""What the blend, its rival and the plain mean predict on a batch, under a plan."""

from typing import Any, NamedTuple

import numpy as np

from pacblend._combiners.calibration import judged_alone
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed, pieces_of
from pacblend._engine.hashing import BUCKETS
from pacblend._estimate.plan import Plan
from pacblend._losses import Loss
from pacblend._predictors import Predictor, Weighted, predicted_classes
from pacblend._types import Array, Floats, Ints


class Predicted(NamedTuple):
    """In the order of the batch. A vote's predictions are class numbers."""

    blend: Array
    rival: Array
    blend_losses: Floats
    rival_losses: Floats
    repicked_losses: Floats | None  # of the best model without each block, if that varies
    plain_losses: Floats | None  # None if the plan knows their total


class BlockPredictions:
    def __init__(self, task: Task, plan: Plan) -> None:
        self.loss, self.plan, models = task.loss, plan, len(task.names)
        self.outsider = task.baseline is None and task.baseline_name is not None
        self.rival = plan.best if task.baseline is None else task.baseline
        others = set(plan.picks.tolist()) - {plan.best}
        self.other_picks = sorted(others) if task.baseline_name is None else []
        # On a large table the scoring kernel blends the residuals in passing, which is far quicker.
        convex = [p.weights for p in plan.predictors if isinstance(p, Weighted) and p.convex]
        self.blends = np.empty((BUCKETS, 0, models))
        if plan.plain_total is not None and len(convex) == len(plan.predictors):
            self.blends = np.array(convex)[plan.blocks.by_bucket, None]

    @property
    def models(self) -> Ints | None:
        """The only ones that it looks at where a kernel blends them, or None for all."""
        if not self.blends.size:
            return None
        used = np.flatnonzero(self.blends.any(axis=(0, 1)))
        return np.union1d(used, [self.rival, *self.other_picks])

    def __call__(self, bucketed: Bucketed, blended: Floats | None) -> Predicted:
        loss, batch, y = self.loss, bucketed.batch, bucketed.batch.y
        alone = judged_alone(bucketed.task, batch.predictions)
        rival = self._prepared(batch.baseline if self.outsider else alone[:, self.rival])
        theirs = loss.row_losses(rival, y)
        repicked = self._repicked(bucketed, alone, theirs) if self.other_picks else None
        if self.blends.size and bucketed.task.compiled:
            residuals = self._residuals(bucketed, blended)
            blend = residuals + y
            if loss.classifies:  # or else rounding errors would break ties by the label
                blend = blend.round(12).clip(0, 1)
            return Predicted(blend, rival, np.square(residuals), theirs, repicked, None)
        blocks, blend = self.plan.blocks.of_rows(bucketed), np.empty(rival.shape)
        for block, predictor in enumerate(self.plan.predictors):
            rows = np.flatnonzero(blocks == block)
            for at, cells, context in pieces_of(batch, rows, predictor.columns):
                blend[at] = _guess(predictor, loss, cells, context)
        plain = None
        if self.plan.plain_total is None:
            plain = loss.row_losses(_guess(plain_mean(alone.shape[1]), loss, np.asarray(alone)), y)
        return Predicted(blend, rival, loss.row_losses(blend, y), theirs, repicked, plain)

    def _prepared(self, model: Any) -> Array:
        return self.loss.finish(self.loss.prepare(model[:, None])[:, 0])

    def _repicked(self, bucketed: Bucketed, alone: Array, rival_losses: Floats) -> Floats:
        batch, losses = bucketed.batch, rival_losses.copy()
        picked = self.plan.picks[self.plan.blocks.of_rows(bucketed)]
        for model in self.other_picks:
            rows = np.flatnonzero(picked == model)
            picked_model = self._prepared(alone[:, model][rows])
            losses[rows] = self.loss.row_losses(picked_model, batch.y[rows])
        return losses

    def _residuals(self, bucketed: Bucketed, blended: Floats | None) -> Floats:
        residuals = np.empty(len(bucketed.rows))
        if blended is not None:
            residuals[bucketed.rows] = blended[:, 0, 0]
            return residuals
        for bucket, rows in bucketed.spans():
            residuals[bucketed.rows[rows]] = bucketed.terms[rows, 0] @ self.blends[bucket, 0]
        return residuals


def plain_mean(models: int) -> Weighted:
    return Weighted(np.full(models, 1 / models))


def _guess(predictor: Predictor, loss: Loss, cells: Array, context: Floats | None = None) -> Array:
    if loss.votes:
        return predicted_classes(predictor, loss, cells)
    return predictor.apply(loss, cells, context)
