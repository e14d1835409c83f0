"""Which of a method's blends to ship: the plain one, unless another leads on rows it never saw.

The choice may use all the rows, since the certificate pays for every candidate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pacblend._combiners.base import RowStages, Start, limits_of
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.sample import Sample
from pacblend._losses import Loss
from pacblend._metrics import Metric
from pacblend._metrics.tuning import best_score
from pacblend._types import Array, Floats

LEAD = 0.75  # in standard errors
_LEAST_GAIN = 2e-3  # a smaller share of the loss is not worth a correction
_FEWEST_UNITS = 20
_LATE_SHARE = 1 / 3
_PARTS = 4  # a metric's standard error comes from leaving out each of this many


@dataclass(frozen=True)
class Correction:
    """What the best corrected blend gains over the plain one, on rows that it had not seen."""

    gain: float  # a share of the plain blend's loss, or of its metric's distance from perfect
    shipped: bool
    models: int = 0  # how many more it reads
    withheld: bool = False  # it led, but the certificate that was asked for is for plain weights
    metric: str | None = None  # what the gain is in, if not the loss


class Lead(NamedTuple):
    stages: RowStages
    gain: float
    margin: float  # above 0 if it is worth shipping
    metric: str | None = None


def best_lead(
    candidates: Sequence[RowStages],
    metric: Metric | None,
    in_time: bool = False,
    hidden: Array | None = None,
) -> Lead:
    """The candidate with the widest margin on the sample, bar its ``hidden`` buckets."""
    leads = [_judged(stages, metric, *_by_buckets(stages, hidden)) for stages in candidates]
    if in_time:  # neighbours in time are alike, so rows of other buckets are not quite unseen
        later = (_judged(stages, metric, *_by_time(stages)) for stages in candidates)
        leads = [min(pair, key=lambda lead: lead.margin) for pair in zip(leads, later, strict=True)]
    return max(leads, key=lambda lead: lead.margin)


def _judged(
    stages: RowStages, metric: Metric | None, rows: Sample, plain: Floats, corrected: Floats
) -> Lead:
    if rows.with_weight().units < _FEWEST_UNITS:
        return Lead(stages, 0.0, -np.inf)
    loss = stages.material.task.loss
    plain, corrected = loss.finish(plain), loss.finish(corrected)
    gain, error = _gain_in_loss(loss, rows, plain, corrected)
    lead = Lead(stages, gain, gain - max(LEAD * error, _LEAST_GAIN))
    if metric is None or (found := _gain_in_metric(metric, rows, plain, corrected)) is None:
        return lead
    gain, error = found
    if (margin := gain - max(LEAD * error, _LEAST_GAIN)) > 0:
        return Lead(stages, gain, margin, metric.label)
    # A metric is noisier than the loss, so where it sees no difference, the loss decides.
    if (margin := gain + LEAD * error) < 0:
        return Lead(stages, gain, margin, metric.label)
    return lead


def _by_buckets(stages: RowStages, hidden: Array | None) -> tuple[Sample, Floats, Floats]:
    sample = stages.material.sample
    assert sample is not None
    places = np.argsort(stages.schedule.orders, axis=1)
    unseen = places[:, None, :] >= stages.schedule.refits[:, None]  # (orders, refits, BUCKETS)
    usable = np.asarray(unseen.any(axis=(0, 1)) & (True if hidden is None else ~hidden))
    rows = sample if usable.all() else sample[usable[sample.buckets]]
    return rows, *_unseen_predictions(stages, rows, unseen)


def _by_time(stages: RowStages) -> tuple[Sample, Floats, Floats]:
    """The last rows, under the plain blend and under one stage that is fitted on the others."""
    material, combiner, loss = stages.material, stages.combiner, stages.material.task.loss
    assert material.sample is not None
    sample = material.sample[np.argsort(material.sample.numbers, kind="stable")]
    sample = sample.of_models(material.allowed)
    cells = replace(sample, predictions=combiner.cells(loss, sample.predictions))
    late = sample.numbers >= (1 - _LATE_SHARE) * sample.numbers.max(initial=0)
    weights = material.plain.predictor(np.ones(BUCKETS)).weights[material.allowed]
    stage = combiner.stage(
        cells[~late], Start(material.task, material.rows_aside, weights, weights)
    )
    plain = np.moveaxis(loss.prepare(sample.predictions[late]), 1, -1) @ weights
    corrected = stage.predict(cells[late].of_models(stage.models).predictions, cells.context[late])
    return sample[late], plain, np.clip(corrected, *limits_of(loss))


def _unseen_predictions(stages: RowStages, rows: Sample, unseen: Array) -> tuple[Floats, Floats]:
    """On each row, the plain blend and the mean of the stages, as far as they did not see it.

    The plain blend has seen more rows than the stages, so a lead over it is hard to earn by luck.
    """
    convex, cells = stages.material.plain, stages.cells(rows.predictions)
    places, every = np.argsort(convex.schedule.orders, axis=1), np.ones(BUCKETS)
    weights = np.zeros((BUCKETS, convex.models))
    for bucket in np.unique(rows.buckets):
        order = int(places[:, bucket].argmax())
        weights[bucket] = convex.early(order, places[order, bucket]).predictor(every).weights
    used = np.flatnonzero(weights.any(axis=0))
    prepared = stages.material.task.loss.prepare(rows.predictions[:, used])
    plain = np.einsum("ij...,ij->i...", prepared, weights[:, used][rows.buckets])
    shares = unseen * stages.pairs(every)[..., None]
    shares /= np.maximum(shares.sum(axis=(0, 1)), 1)
    corrected = np.zeros(plain.shape)
    for order, refit in np.ndindex(shares.shape[:2]):
        if len(at := np.flatnonzero(unseen[order, refit, rows.buckets])):
            found = stages.predicted(order, refit, cells[at], rows.context[at])
            corrected[at] += (found.T * shares[order, refit, rows.buckets[at]]).T
    return plain, corrected


def _gain_in_loss(
    loss: Loss, rows: Sample, plain: Floats, corrected: Floats
) -> tuple[float, float]:
    before, after = (rows.weights * loss.row_losses(p, rows.y) for p in (plain, corrected))
    if not (total := before.sum()) > 0:
        return 0.0, 0.0
    saved = np.add.reduceat(before - after, rows.starts) / total
    return float(saved.sum()), float(saved.std(ddof=1) * np.sqrt(len(saved)))


def _gain_in_metric(
    metric: Metric, rows: Sample, plain: Floats, corrected: Floats
) -> tuple[float, float] | None:
    """None if the metric is not defined on these rows."""
    parts, shortfalls = np.unique(rows.buckets, return_inverse=True)[1] % _PARTS, []
    for left_out in range(-1, _PARTS):
        at = (parts != left_out) & (rows.weights > 0)
        for predictions in (plain, corrected):
            if (score := best_score(metric, rows.y[at], predictions[at], rows.weights[at])) is None:
                return None
            shortfalls.append(metric.shortfall(score))
    before, after = np.reshape(shortfalls, (-1, 2)).T
    if not before[0]:
        return None
    gains = (before - after) / abs(before[0])
    return float(gains[0]), float(gains[1:].std() * np.sqrt(_PARTS - 1))
