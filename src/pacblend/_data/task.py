"""What is fixed before any row is read, and travels to whichever worker reads a batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacblend._data.sources import Batch
from pacblend._losses import Loss
from pacblend._text import listed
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
    labels: tuple[str, ...] = ()  # a classifier's classes, of two as well
    categorical: tuple[bool, ...] = ()  # for each variable of context
    scores: tuple[int, ...] = ()  # the models that give margins or ranks, not probabilities

    @property
    def free_terms(self) -> int:
        """How many residuals a row adds to the evidence: one class's follows from the rest."""
        return max(1, len(self.classes) - 1)

    def assumptions(self) -> Iterator[str]:
        """What a certificate takes for granted about the target and the predictions."""
        if self.loss.probabilities:
            yield (
                f"The target only ever takes the values {listed(self.labels, 12)}, on new rows too."
            )
        yield from self.loss.assumptions()
        if self.absent:
            rule = (
                "An absent vote goes to the label that most of the other models give on that row "
                "(of tied labels, the first class)"
                if self.loss.votes
                else "An absent prediction is filled with the row's mean of the others"
            )
            yield f"{rule}, and models are absent on new rows in the same way as on these."

    def fill(self, predictions: Array) -> Array:
        """With absent predictions filled, if that was asked for. They must be all the models'."""
        if not self.absent:
            return predictions
        return fill_abstentions(predictions) if self.loss.votes else fill_absent(predictions)

    def filled(self, batch: Batch) -> Batch:
        """The batch with absent predictions filled, and the baseline picked out."""
        predictions = self.fill(batch.predictions)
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


def fill_abstentions(votes: Array) -> Floats:
    """Give a voter that abstains on a row the class number with the most votes, or the lowest."""
    filled = np.array(votes, dtype=np.float64)
    absent = np.isnan(filled)
    rows = np.flatnonzero(absent.any(axis=1) & ~absent.all(axis=1))
    if len(rows):
        cast = np.sort(filled[rows], axis=1)  # NaN goes last, and equals nothing
        places = np.arange(cast.shape[1])
        begins = np.where(np.diff(cast, prepend=-1) != 0, places, 0)
        so_far = places - np.maximum.accumulate(begins, axis=1)  # in each run of equal votes
        winners = np.take_along_axis(cast, so_far.argmax(axis=1)[:, None], axis=1)
        filled[rows] = np.where(absent[rows], winners, filled[rows])
    return filled
