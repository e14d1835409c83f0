"""The estimate as plain data, and how it follows from a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pacblend._codec import PICKLED_ONLY
from pacblend._data.dataset import Dataset
from pacblend._estimate.intervals import Intervals, fit_intervals
from pacblend._estimate.metrics import Guesses, Metric, paired_metric
from pacblend._estimate.paired import share_saved
from pacblend._estimate.questions import Questions
from pacblend._estimate.record import Record, Rows, joined
from pacblend._estimate.thresholds import best_threshold, enough_of_each, unseen_thresholds
from pacblend._predictors import EVEN, likeliest
from pacblend._statements import Improvement
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Segment:
    """The blend against its rival on the rows that share one value of a column."""

    column: str
    name: str
    rows: int
    blend: float | None  # risks; None if no row of it was scored
    rival: float | None
    share: float | None  # as in `Improvement`
    low: float | None
    high: float | None

    @property
    def worse(self) -> bool:
        return self.high is not None and self.high < 0


@dataclass(frozen=True, eq=False)
class Estimate:
    """The blend, its rival and each model, measured on the same rows by what had not seen them."""

    improvement: Improvement
    basis: str | None = None  # "cross-validated", "forward" or "fresh"; None for too few rows
    risk: float | None = None
    rival_risk: float | None = None
    mean_risk: float | None = None  # of the plain mean of the models
    risks: tuple[float, ...] = ()
    error_rate: float | None = None
    base_rate: float | None = None  # of the second of two classes
    threshold: float = EVEN
    tuned: bool = False  # whether a metric chose the threshold, which takes rows of each class
    metrics: tuple[Metric, ...] = ()
    sampled: int | None = None  # the rows behind the metrics and the threshold, if not all
    segments: tuple[Segment, ...] = ()
    intervals: Intervals | None = None
    predictions: Array | None = field(default=None, repr=False, metadata=PICKLED_ONLY)


def unmeasured(data: Dataset, best: int, asked: Questions) -> Estimate:
    """For a table so short that no row can be predicted from the others."""
    task, unit, named = data.task, data.sampling.unit, data.task.baseline_name is not None
    rival = task.names[best] if task.baseline_name is None else task.baseline_name
    improvement = Improvement(rival, None, None, None, task.loss.name, 0, unit, named)
    return Estimate(improvement, threshold=asked.thresholds[0])


def improvement_of(records: Sequence[Record], data: Dataset) -> Improvement:
    """Over the record of one table, or those of its folds, which share one rival."""
    sums = np.hstack([np.vstack([own.sums, own.repicked_or_rival()]) for own in records])
    blend, rival, _, repicked = sums[:, sums[2] > 0]
    units = sum(own.units - own.plan.first for own in records)
    found = unmeasured(data, records[0].plan.best, records[0].asked).improvement
    share, low, high = share_saved(blend, rival)
    found = replace(found, share=share, low=low, high=high, rows=units)
    if np.allclose(repicked, rival, 1e-9, 0):  # as for a baseline, or copies of one model
        return found
    other = share_saved(blend, repicked)
    if low is not None and high is not None and other.low is not None and other.high is not None:
        found = replace(found, low=min(low, other.low), high=max(high, other.high))
    return replace(found, repicked=other.share)


def estimate_from(record: Record, data: Dataset, basis: str) -> Estimate:
    plan, loss, (blend, rival, mass) = record.plan, data.task.loss, record.sums.sum(axis=1)
    if not mass:
        return unmeasured(data, plan.best, record.asked)
    two_classes = data.schema.classes is not None and len(data.schema.classes) == 2
    found = Estimate(
        improvement_of([record], data),
        basis,
        risk=float(blend / mass),
        rival_risk=float(rival / mass),
        mean_risk=float((plan.plain_total or record.plain) / mass),
        risks=tuple(plan.risks.tolist()),
        error_rate=float(record.mistakes / mass) if loss.classifies else None,
        base_rate=float(record.positives / mass) if two_classes else None,
        threshold=record.asked.thresholds[0],
        segments=tuple(_segments(record)),
        intervals=fit_intervals(*np.concatenate(record.errors, axis=1)) if record.errors else None,
        predictions=np.concatenate(record.predictions) if record.in_memory else None,
    )
    return _with_rows(found, record, data) if record.keeps_rows else found


def _segments(record: Record) -> Iterator[Segment]:
    for asked, sums in zip(record.asked.segments, record.segment_sums, strict=True):
        for name, own in zip(asked.names, sums.swapaxes(0, 1), strict=True):
            yield _segment(asked.column, name, *own[:, own[2] > 0])


def _segment(
    column: str, name: str, blend: Floats, rival: Floats, weights: Floats, rows: Floats
) -> Segment:
    ours, theirs = (
        float(own.sum() / weights.sum()) if len(own) else None for own in (blend, rival)
    )
    return Segment(column, name, int(rows.sum()), ours, theirs, *share_saved(blend, rival))


def _with_rows(found: Estimate, record: Record, data: Dataset) -> Estimate:
    """What takes the rows themselves: metrics, and a threshold that one of them chooses."""
    rows, tune = joined(record.kept), record.asked.tune
    ours, theirs = _guesses(rows, record)
    if tune is not None:
        found = replace(
            found,
            threshold=best_threshold(tune, rows.y, rows.blend, rows.weights),
            tuned=enough_of_each(rows.y),
            error_rate=float(np.average(ours.classes != rows.y, weights=rows.weights)),
        )
    classes = 0 if data.schema.classes is None else len(data.schema.classes)
    metrics = tuple(
        paired_metric(
            name, rows.y, (ours, theirs), rows.weights, rows.parts, classes, data.task.seed
        )
        for name in record.asked.metrics
    )
    return replace(found, metrics=metrics, sampled=len(rows.y) if record.share_kept < 1 else None)


def _guesses(rows: Rows, record: Record) -> Iterator[Guesses]:
    """The blend's and the rival's. Each gets a threshold of its own, chosen without the block."""
    loss, tune = record.task.loss, record.asked.tune
    for values, fixed in zip((rows.blend, rows.rival), record.asked.thresholds, strict=True):
        if not loss.probabilities:
            yield Guesses(values, values)
        elif tune is None:
            yield Guesses(values, likeliest(values, fixed))
        else:
            forward = record.plan.forward
            cuts = unseen_thresholds(tune, rows.y, values, rows.weights, rows.blocks, forward)
            yield Guesses(values, likeliest(values, cuts))
