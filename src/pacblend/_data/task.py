"""What is fixed before any row is read, and travels to whichever worker reads a batch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacblend._data.sources import Batch
from pacblend._losses import Loss
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Task:
    """The models, the loss that scores them, and the baseline to beat."""

    loss: Loss
    names: tuple[str, ...]  # of the models
    seed: int = 0
    target: str = "y"
    classes: tuple[str, ...] = ()  # names of the last axis of three-dimensional predictions
    baseline: int | None = None  # a model's position, if the baseline is one of them
    baseline_name: str | None = None
    absent: bool = False  # whether a missing prediction becomes the row's mean of the others
    compiled: bool = False

    @property
    def free_terms(self) -> int:
        """How many residuals a row adds to the evidence: one class's follows from the rest."""
        return max(1, len(self.classes) - 1)

    def filled(self, batch: Batch) -> Batch:
        """The batch with absent predictions filled, and the baseline picked out."""
        predictions = fill_absent(batch.predictions) if self.absent else batch.predictions
        baseline = batch.baseline if self.baseline is None else predictions[:, self.baseline]
        return replace(batch, predictions=predictions, baseline=baseline)


def fill_absent(predictions: Array) -> Floats:
    """Give a model that is absent on a row the mean of the models that are present."""
    values = np.asarray(predictions, dtype=np.float64)
    absent: Any = np.isnan(values)
    if values.ndim == 3:
        absent = absent.all(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"):
        means = np.where(absent, 0, values).sum(axis=1) / (~absent).sum(axis=1)
    return np.where(absent, means[:, None], values)
