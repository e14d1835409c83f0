"""Which of a method's blends to ship: the plain one, unless another leads on rows it never saw.

The choice may use all the rows, since the certificate pays for every candidate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacblend._combiners.base import RowStages
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.sample import Sample
from pacblend._losses import Loss
from pacblend._types import Array, Floats

_LEAD = 0.5  # in standard errors
_LEAST_GAIN = 1e-3  # a smaller share of the loss is not worth a correction
_FEWEST_UNITS = 20


@dataclass(frozen=True)
class Correction:
    """What the best corrected blend gains over the plain one, on rows that it had not seen."""

    gain: float  # a share of the plain blend's loss, or of its metric's distance from perfect
    shipped: bool
    models: int = 0  # how many more it reads
    withheld: bool = False  # it led, but the certificate that was asked for is for plain weights


class Lead(NamedTuple):
    stages: RowStages
    gain: float
    error: float  # the gain's standard error

    @property
    def margin(self) -> float:
        return self.gain - max(_LEAD * self.error, _LEAST_GAIN)


def best_lead(candidates: Sequence[RowStages], hidden: Array | None = None) -> Lead:
    """The candidate with the widest margin on the sample, bar its ``hidden`` buckets."""
    return max((_lead(stages, hidden) for stages in candidates), key=lambda lead: lead.margin)


def _lead(stages: RowStages, hidden: Array | None) -> Lead:
    sample, loss = stages.material.sample, stages.material.task.loss
    assert sample is not None
    places = np.argsort(stages.schedule.orders, axis=1)
    unseen = places[:, None, :] >= stages.schedule.refits[:, None]  # (orders, refits, BUCKETS)
    usable = unseen.any(axis=(0, 1)) & (True if hidden is None else ~hidden)
    rows = sample if usable.all() else sample[usable[sample.buckets]]
    if rows.units < _FEWEST_UNITS:
        return Lead(stages, 0.0, np.inf)
    plain, corrected = _unseen_predictions(stages, rows, unseen)
    return Lead(stages, *_by_loss(loss, rows, loss.finish(plain), loss.finish(corrected)))


def _unseen_predictions(stages: RowStages, rows: Sample, unseen: Array) -> tuple[Floats, Floats]:
    """On each row, the mean of the stages that did not see it: as they began, and corrected."""
    material, cells = stages.material, stages.cells(rows.predictions)
    shares = unseen * stages.pairs(np.ones(BUCKETS))[..., None]
    shares /= np.maximum(shares.sum(axis=(0, 1)), 1)
    starts = np.tensordot(shares, stages.starts, ([0, 1], [0, 1]))
    used = np.flatnonzero(starts.any(axis=0))
    prepared = material.task.loss.prepare(rows.predictions[:, material.allowed[used]])
    plain = np.einsum("ij...,ij->i...", prepared, starts[:, used][rows.buckets])
    corrected = np.zeros(plain.shape)
    for order, refit in np.ndindex(shares.shape[:2]):
        if len(at := np.flatnonzero(unseen[order, refit, rows.buckets])):
            found = stages.predicted(order, refit, cells[at], rows.context[at])
            corrected[at] += (found.T * shares[order, refit, rows.buckets[at]]).T
    return plain, corrected


def _by_loss(loss: Loss, rows: Sample, plain: Floats, corrected: Floats) -> tuple[float, float]:
    before, after = (rows.weights * loss.row_losses(p, rows.y) for p in (plain, corrected))
    if not (total := before.sum()) > 0:
        return 0.0, np.inf
    saved = np.add.reduceat(before - after, rows.starts) / total
    return float(saved.sum()), float(saved.std(ddof=1) * np.sqrt(len(saved)))
