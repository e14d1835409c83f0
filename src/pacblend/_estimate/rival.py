"""Each model's own score by the leading metric, where the loss does not give it."""

from functools import partial
from typing import Self

import numpy as np

from pacblend._combiners.calibration import judged_alone
from pacblend._data.dataset import Dataset
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.hashing import bucket_labels, tie_breaks
from pacblend._estimate.metrics import Targets
from pacblend._estimate.plan import Plan, row_weights
from pacblend._estimate.questions import Questions
from pacblend._estimate.tally import hash_sample
from pacblend._predictors import EVEN
from pacblend._types import Array

_MOST_CELLS, _FEWEST_UNITS = 2_000_000, 20_000  # a larger table gives a sample


def model_scores(data: Dataset, plan: Plan, asked: Questions) -> tuple[float | None, ...]:
    """On the rows that count. Each model has its own threshold, as the blend has."""
    metric, task, loss = asked.lead, data.task, data.task.loss
    assert metric is not None
    units = max(_FEWEST_UNITS, _MOST_CELLS // (len(task.names) * (len(task.classes) or 1)))
    pieces = data.source.reduce(partial(_JudgedRows, task, plan, units / (data.source.units or 1)))
    cells, y, weights, parts, blocks = map(np.concatenate, zip(*pieces.pieces, strict=True))
    if not len(y):
        return (None,) * len(task.names)
    targets = Targets(loss, y, weights, parts, blocks, plan.forward).for_questions(asked)
    tune = asked.tuned_for if metric.reads == "labels" else None
    fixed = EVEN if asked.thresholds is None else asked.thresholds[1]
    cells = judged_alone(task, cells)
    shipped = (loss.finish(loss.prepare(cells[:, [j]])[:, 0]) for j in range(cells.shape[1]))
    return tuple(targets.score(metric, targets.guesses(model, tune, fixed)) for model in shipped)


class _JudgedRows:
    def __init__(self, task: Task, plan: Plan, share: float) -> None:
        self.task, self.blocks, self.first, self.share = task, plan.blocks, plan.first, share
        self.pieces: list[tuple[Array, ...]] = []

    def batch_rows(self, width: int) -> int:
        return max(1, 1_000_000 // width)

    def add(self, batch: Batch) -> None:
        numbers, seed = np.arange(batch.start, batch.start + batch.units), self.task.seed
        numbers = numbers if batch.sizes is None else numbers.repeat(batch.sizes)
        weights = row_weights(batch) * (numbers >= self.first)
        at = hash_sample(tie_breaks(seed, numbers), weights, self.share)
        cells, numbers = self.task.fill(np.asarray(batch.predictions[at])), numbers[at]
        blocks = self.blocks.of_units(numbers, bucket_labels(seed, numbers))
        self.pieces.append((cells, batch.y[at], weights[at], numbers, blocks))

    def merge(self, later: Self) -> Self:
        self.pieces += later.pieces
        return self
