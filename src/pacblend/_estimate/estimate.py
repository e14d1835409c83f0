"""The estimate as plain data, and how it follows from a tally."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pacblend._codec import PICKLED_ONLY
from pacblend._data.dataset import Dataset
from pacblend._estimate.intervals import Intervals, fit_intervals
from pacblend._estimate.metrics import RESAMPLES, Guesses, MetricScore, Targets
from pacblend._estimate.paired import Share, share_saved, standard_error
from pacblend._estimate.questions import Questions
from pacblend._estimate.tally import Tally, Unseen, joined
from pacblend._estimate.usual import Usual, usual_of
from pacblend._improvement import Improvement
from pacblend._losses import Loss
from pacblend._metrics import Metric
from pacblend._metrics.labelling import LabelRule
from pacblend._metrics.tuning import enough_to_tune
from pacblend._pickles import Portable
from pacblend._predictors import EVEN
from pacblend._statements import shown, shown_measure
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class SegmentScore(Portable):
    """The blend against its rival on the rows that share one value of a column.

    Attributes
    ----------
    column, name : str
        The column, and its value on these rows.
    rows : int
    blend, rival : float or None
        Their mean losses or, where a metric that is not the loss leads, their scores by it. None
        if that is not defined on these rows.
    share, low, high : float or None
        As in `Improvement`.
    """

    column: str
    name: str
    rows: int
    blend: float | None
    rival: float | None
    share: float | None
    low: float | None
    high: float | None

    @property
    def worse(self) -> bool:
        """Whether the whole interval is on the rival's side."""
        return self.high is not None and self.high < 0


@dataclass(frozen=True, eq=False)
class Estimate:
    """The blend, its rival and each model, measured on the same rows by what had not seen them."""

    improvement: Improvement
    basis: str | None = None  # which rows, scored how; None for too few rows
    risk: float | None = None
    risk_error: float | None = None  # its standard error
    rival_risk: float | None = None
    mean_risk: float | None = None  # of the plain mean of the models
    risks: tuple[float, ...] = ()
    scores: tuple[float | None, ...] = ()  # each model's, if a metric that is not the loss leads
    by_loss: Improvement | None = None  # in that case, the improvement in the loss
    error_rate: float | None = None
    base_rate: float | None = None  # of the second of two classes
    threshold: float = EVEN
    labelling: LabelRule | None = None  # where a threshold is not enough
    tuned: bool = False  # whether a metric chose them, which takes rows of each class
    metrics: tuple[MetricScore, ...] = ()
    sampled: int | None = None  # the rows behind the metrics and the threshold, if not all
    segments: tuple[SegmentScore, ...] = ()
    intervals: Intervals | None = None
    usual: Usual | None = None
    predictions: Array | None = field(default=None, repr=False, metadata=PICKLED_ONLY)
    # The loss and the weight of a sample of units, until the result is made.
    unit_losses: Floats | None = field(default=None, repr=False, metadata=PICKLED_ONLY)

    def averaged(self, by_loss: Improvement) -> Self:
        """With the improvement in the loss that is left once each model's folds are averaged.

        Another metric still compares single copies, so its lead counts only if this one does.
        """
        by_loss = replace(by_loss, out_of_fold=False, averaged=True)
        if self.by_loss is None:
            return replace(self, improvement=by_loss)
        improvement = replace(self.improvement, out_of_fold=not by_loss.ships)
        return replace(self, improvement=improvement, by_loss=by_loss)

    def trimmed_risk(self, coverage: float) -> float | None:
        """The mean loss on the best share of units."""
        if self.unit_losses is None:
            return None
        losses, weights = self.unit_losses[:, np.argsort(self.unit_losses[0])]
        inside = np.clip(coverage * len(losses) - np.arange(len(losses)), 0, 1)
        return float(inside @ losses / (inside @ weights)) if inside.any() else None


def other_than_loss(metric: Metric | None, loss: Loss) -> Metric | None:
    """The metric, unless the sums of the loss already rank predictors as it does."""
    return None if metric is None or (metric.exact and metric.loss == loss.name) else metric


def unmeasured(data: Dataset, best: int, asked: Questions) -> Estimate:
    """For a table so short that no row can be predicted from the others."""
    task, unit, named = data.task, data.sampling.unit, data.task.baseline_name is not None
    rival = task.names[best] if task.baseline_name is None else task.baseline_name
    improvement = Improvement(rival, None, None, None, task.loss.name, 0, unit, named)
    improvement = replace(improvement, out_of_fold=data.sampling.out_of_fold)
    fixed = EVEN if asked.thresholds is None else asked.thresholds[0]
    if isinstance(fixed, LabelRule):
        return Estimate(improvement, labelling=fixed)
    return Estimate(improvement, threshold=fixed)


def compared(tallies: Sequence[Tally], data: Dataset) -> Estimate:
    """Against the rival, over the tally of one table or those of its folds, which share one."""
    first, loss = tallies[0], data.task.loss
    sums = np.hstack([np.vstack([tally.sums, tally.repicked_or_rival()]) for tally in tallies])
    blend, rival, weights, repicked = sums[:, sums[2] > 0]
    found = unmeasured(data, first.plan.best, first.asked)
    if not len(weights):
        return found
    risk, rival_risk = (float(side.sum() / weights.sum()) for side in (blend, rival))
    improvement = replace(
        found.improvement,
        rows=sum(tally.units - tally.plan.first for tally in tallies),
        score=shown(loss.name, risk),
        rival_score=shown(loss.name, rival_risk),
        **share_saved(blend, rival)._asdict(),
    )
    if not np.allclose(repicked, rival, 1e-9, 0):  # they are equal for a baseline, or for copies
        improvement = _spanning(improvement, share_saved(blend, repicked))
    found = replace(
        found,
        improvement=improvement,
        risk=risk,
        risk_error=standard_error(blend, weights),
        rival_risk=rival_risk,
        segments=tuple(_segments(first)),
        unit_losses=np.hstack([piece for tally in tallies for piece in tally.unit_losses]),
    )
    return _with_rows(found, tallies) if first.keeps_rows else found


def _spanning(found: Improvement, other: Share) -> Improvement:
    """With an interval that also holds the one against a rival picked without each block."""
    if found.low is None or found.high is None or other.low is None or other.high is None:
        return replace(found, repicked=other.share)
    low, high = min(found.low, other.low), max(found.high, other.high)
    return replace(found, low=low, high=high, repicked=other.share)


def estimate_from(tally: Tally, data: Dataset, basis: str) -> Estimate:
    found, plan, mass = compared([tally], data), tally.plan, tally.sums[2].sum()
    if found.risk is None:
        return found
    task, classes, usual = data.task, data.schema.classes, None
    if tally.with_models:
        cells, y, blend, rival, units = joined(tally.with_models)
        groups = units if data.sampling.unit == "group" else None
        usual = (
            usual_of(task, tally.columns, cells, y, blend, rival, groups) if cells.size else None
        )
    if task.loss.classifies and found.error_rate is None:
        found = replace(found, error_rate=float(tally.mistakes / mass))
    return replace(
        found,
        basis=basis,
        mean_risk=float((plan.plain_total or tally.plain) / mass),
        risks=tuple(plan.risks.tolist()),
        base_rate=float(tally.positives / mass)
        if classes is not None and len(classes) == 2
        else None,
        intervals=fit_intervals(*np.concatenate(tally.errors, axis=1)) if tally.errors else None,
        usual=usual,
        predictions=np.concatenate(tally.predictions) if tally.in_memory else None,
    )


def _segments(tally: Tally) -> Iterator[SegmentScore]:
    for asked, sums in zip(tally.asked.segments, tally.segment_sums, strict=True):
        for name, parts in zip(asked.names, sums.swapaxes(0, 1), strict=True):
            blend, rival, weights, rows = parts[:, parts[2] > 0]
            risks = (float(s.sum() / weights.sum()) if len(s) else None for s in (blend, rival))
            yield SegmentScore(
                asked.column, name, int(rows.sum()), *risks, *share_saved(blend, rival)
            )  # type: ignore[call-arg]


def _with_rows(found: Estimate, tallies: Sequence[Tally]) -> Estimate:
    """What takes the rows themselves: metrics, and the labels that one of them tunes."""
    first, rows = tallies[0], _kept(tallies)
    asked, loss, seed, tune = first.asked, first.task.loss, first.task.seed, first.asked.tuned_for
    targets = Targets(loss, rows.y, rows.weights, rows.parts, rows.blocks, first.plan.forward)
    targets = targets.for_questions(asked)
    fixed = asked.thresholds or (EVEN, EVEN)
    sides = targets.guesses(rows.blend, tune, fixed[0]), targets.guesses(rows.rival, tune, fixed[1])
    if tune is not None and (rule := targets.rule(rows.blend, tune)) is not None:
        two_classes = loss.classifies and rows.blend.ndim == 1
        found = (
            replace(found, threshold=rule.cuts[0])
            if two_classes
            else replace(found, labelling=rule)
        )
        wrong = np.average(sides[0].labels != targets.classes, weights=rows.weights)
        error_rate = float(wrong) if loss.classifies else None
        found = replace(found, tuned=enough_to_tune(targets.classes), error_rate=error_rate)
    found = replace(found, sampled=len(rows.y) if first.share_kept < 1 else None)
    if not asked.metrics:
        return found
    lead, *others = asked.metrics
    if other_than_loss(lead, loss):
        score = targets.paired(lead, sides, seed)
        segments = _segments_by(lead, found.segments, asked, targets, sides, rows, seed)
        improvement = replace(found.improvement, repicked=None, **score.saved(lead)._asdict())
        found = replace(
            found,
            improvement=improvement,
            by_loss=found.improvement,
            segments=tuple(segments),
            scores=_with_rivals(first, score.rival),
        )
    else:
        score = _from_sums(lead, found, [targets.score(lead, side) for side in sides])
    if score.blend is not None and score.rival is not None:
        found = replace(found, improvement=_in_terms_of(lead, score, found.improvement))
    return replace(found, metrics=(score, *(targets.paired(m, sides, seed) for m in others)))


def _kept(tallies: Sequence[Tally]) -> Unseen:
    """Those of several folds get parts of their own."""
    folds = [joined(tally.kept) for tally in tallies]
    return joined([f._replace(parts=f.parts * len(folds) + k) for k, f in enumerate(folds)])


def _with_rivals(tally: Tally, score: float | None) -> tuple[float | None, ...]:
    """Each model's score. The others' may come from a sample, but the rival's is shown twice."""
    task = tally.task
    rival = tally.plan.best if task.baseline_name is None else task.baseline
    return tuple(score if j == rival else alone for j, alone in enumerate(tally.model_scores))


def _from_sums(metric: Metric, found: Estimate, on_rows: list[float | None]) -> MetricScore:
    """For a metric that is the mean loss, its root, or one less a multiple of it."""
    blend, rival = on_rows
    gain, root = found.improvement, metric.label == shown_measure(found.improvement.loss)
    if not metric.higher_is_better:
        blend, rival = (gain.score, gain.rival_score) if root else (found.risk, found.rival_risk)
    if rival is None or gain.share is None or gain.low is None or gain.high is None:
        return MetricScore.of(metric, blend, rival)

    def score(share: float) -> float:
        left = shown(gain.loss, 1 - share) if root else 1 - share
        return metric.perfect + (rival - metric.perfect) * left

    low, high = sorted(score(end) - rival for end in (gain.low, gain.high))
    return MetricScore.of(metric, score(gain.share), rival, low, high)


def _in_terms_of(metric: Metric, score: MetricScore, found: Improvement) -> Improvement:
    relative = not metric.higher_is_better and metric.perfect == 0
    perfect = None if relative else metric.perfect
    scores = {"score": score.blend, "rival_score": score.rival}
    return replace(found, metric=metric.label, perfect=perfect, **scores)  # type: ignore[arg-type]


def _segments_by(
    metric: Metric,
    by_loss: Sequence[SegmentScore],
    asked: Questions,
    targets: Targets,
    sides: tuple[Guesses, Guesses],
    rows: Unseen,
    seed: int,
) -> Iterator[SegmentScore]:
    codes = (column.of_rows[rows.places] for column in asked.segments)
    members = (
        np.flatnonzero(of_rows == k)
        for column, of_rows in zip(asked.segments, codes, strict=True)
        for k in range(len(column.names))
    )
    for segment, at in zip(by_loss, members, strict=True):
        score = MetricScore.of(metric, None, None)
        if len(at):
            theirs = sides[0].at(at), sides[1].at(at)
            score = targets.at(at).paired(metric, theirs, seed, RESAMPLES // 2)
        yield replace(
            segment, blend=score.blend, rival=score.rival, **score.saved(metric)._asdict()
        )
