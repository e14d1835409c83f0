"""Ways to predict rows that a fit has not seen: by its own stages, by refits, or on new rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pacblend._certify.staged import Staged, with_calibration, with_kernels
from pacblend._combiners.calibration import judged_alone
from pacblend._data.dataset import Dataset
from pacblend._engine.hashing import bucket_labels
from pacblend._engine.passes import run_pass
from pacblend._errors import InputError
from pacblend._estimate.earlier import earlier
from pacblend._estimate.estimate import (
    Estimate,
    compared,
    estimate_from,
    other_than_loss,
    unmeasured,
)
from pacblend._estimate.metrics import Targets
from pacblend._estimate.plan import Blocks, BlockTotals, Plan, plan_of_stages, row_weights
from pacblend._estimate.predicting import plain_mean
from pacblend._estimate.questions import NO_MORE, Questions, Threshold
from pacblend._estimate.rival import model_scores
from pacblend._estimate.tally import Tally, Tallying
from pacblend._metrics import Metric
from pacblend._predictors import EVEN, Predictor, Weighted
from pacblend._types import Array, Floats, Ints

_BLOCKS = 5
_PERIODS = 8
_MANY_UNITS = 100_000  # below this, refits are quick
_MOST_FLATTERY = 0.002  # of the risk; well under the least gain that is said to matter

Refit = Callable[[Dataset], Predictor]


class ByStages:
    """It shares the progressive blend's scoring pass, and so takes no pass of its own."""

    def __init__(self, data: Dataset, asked: Questions = NO_MORE) -> None:
        self.data, self.asked = data, asked

    def __call__(self, staged: Staged) -> Tally:
        self.shipped, self.data = staged.predictor, _calibrated(self.data)
        self.tally = _empty_tally(self.data, plan_of_stages(staged), self.shipped, self.asked)
        return self.tally

    def estimate(self) -> Estimate:
        return estimate_from(self.tally, self.data, "cross-validated")


def estimate_over_folds(folds: Sequence[ByStages]) -> Estimate:
    """For blends that were fitted on each fold alone, of the same models."""
    tallies = [fold.tally for fold in folds]
    each = (_shortfalls(t.plan.risks, t.asked.lead, t.model_scores) for t in tallies)
    best = int(np.average(list(each), 0, [tally.sums[2].sum() for tally in tallies]).argmin())
    for k, fold in enumerate(folds):
        if fold.tally.plan.best != best:
            plan = replace(fold.tally.plan, best=best)
            tallies[k] = _tally(fold.data, plan, fold.shipped, fold.asked, keep_best=True)
    found = compared(tallies, folds[0].data)
    return replace(found, improvement=replace(found.improvement, out_of_fold=True))


def by_refits(
    data: Dataset,
    refit: Refit,
    shipped: Predictor,
    asked: Questions,
    blocks: Blocks | None = None,
    risks: Sequence[float] | None = None,
) -> Estimate:
    """Fit again without each block, of a table that is in memory.

    The models' ``risks``, if they are known, save a pass where no refit is needed.
    """
    table, data = data, _calibrated(data)  # a refit must not see that calibration
    if blocks is None and (found := _of_many_rows(data, shipped, asked, risks)) is not None:
        return found
    blocks, numbers = blocks or Blocks.at_random(_BLOCKS), np.arange(data.rows.units)
    labels = blocks.of_units(numbers, bucket_labels(data.task.seed, numbers))
    totals, masses = _totals(data, blocks)
    alone = _risks(totals, masses)
    if np.count_nonzero(masses) < 2:
        return unmeasured(data, int(alone.argmin()), asked)
    tables = [partial(table.select, labels != block) for block in range(blocks.count)]
    if (predictors := _refits(refit, tables)) is None:
        return unmeasured(data, int(alone.argmin()), asked)
    plan = Plan(blocks, predictors, _picks(totals), int(alone.argmin()), alone)
    return estimate_from(_tally(data, plan, shipped, asked), data, "cross-validated")


def _of_many_rows(
    data: Dataset, shipped: Predictor, asked: Questions, risks: Sequence[float] | None
) -> Estimate | None:
    """Score convex weights on the rows that chose them, if those are too many to flatter them.

    Fitting d weights flatters a risk by at most about d times its squared relative standard error,
    which is 2d/n under normal errors, and more on heavy tails.
    """
    models, blocks = len(data.task.names), Blocks.at_random(_BLOCKS)
    many = data.rows.units >= max(_MANY_UNITS, 2 * models / _MOST_FLATTERY)
    if not (many and isinstance(shipped, Weighted) and shipped.convex):
        return None
    alone = _risks(*_totals(data, blocks)) if risks is None else np.array(risks)
    best, plain = int(alone.argmin()), 0.0 if data.task.loss.squared_residual else None
    plan = Plan(blocks, [shipped] * _BLOCKS, np.full(_BLOCKS, best), best, alone, plain_total=plain)
    found = estimate_from(_tally(data, plan, shipped, asked), data, "many-rows")
    flattery = models * ((found.risk_error or 0.0) / (found.risk or 1.0)) ** 2
    if flattery > _MOST_FLATTERY or (low := found.improvement.low) is None:
        return None
    return replace(found, improvement=replace(found.improvement, low=low - flattery))


def forward(data: Dataset, refit: Refit, shipped: Predictor, asked: Questions) -> Estimate:
    """Predict each period from those before it. The first has none, so it does not count."""
    table, data, units = data, _calibrated(data), data.source.units or 0
    starts = np.unique(np.arange(1, _PERIODS) * units // _PERIODS)
    blocks = Blocks.in_time(starts := starts[starts > 0])
    totals, masses = _totals(data, blocks)
    so_far = totals.cumsum(axis=0).argmin(axis=1)
    predictors = _refits(refit, [partial(earlier, table, start) for start in starts.tolist()])
    if not predictors:
        return unmeasured(data, int(so_far[-1]), asked)
    risks = _risks(totals[1:], masses[1:])
    plan = Plan(
        blocks,
        [plain_mean(len(data.task.names)), *predictors],
        picks=np.r_[so_far[0], so_far[:-1]],
        best=int(risks.argmin()),
        risks=risks,
        first=int(starts[0]),
        forward=True,
    )
    return estimate_from(_tally(data, plan, shipped, asked), data, "forward")


def of_given(
    data: Dataset, shipped: Predictor, fresh: bool, metrics: Sequence[Any] = ()
) -> Estimate:
    """For a predictor that was chosen elsewhere: on these very rows, unless they are ``fresh``."""
    data, fixed = _calibrated(data), shipped.labelling or shipped.threshold
    asked = Questions(tuple(metrics), thresholds=(fixed, fixed)).about(data)
    found = _of_one(data, shipped, asked, None, pick_again=fresh)
    if fresh or found.basis is None:
        return found
    improvement = replace(found.improvement, low=None, high=None, optimistic=True)
    unfit: dict[str, Any] = {"segments": (), "intervals": None, "predictions": None}
    scores = tuple(replace(score, low=None, high=None) for score in found.metrics)
    return replace(found, improvement=improvement, basis="same-rows", metrics=scores, **unfit)


def _of_one(
    data: Dataset, shipped: Predictor, asked: Questions, best: int | None, pick_again: bool = False
) -> Estimate:
    """``best`` is the single model that other rows picked. Failing that, these rows pick it."""
    blocks = Blocks.at_random(_BLOCKS)
    totals, masses = _totals(data, blocks)
    risks = _risks(totals, masses)
    keep_best, best = best is not None, int(risks.argmin()) if best is None else best
    picks = _picks(totals) if pick_again else np.full(blocks.count, best)
    plan = Plan(blocks, [shipped] * blocks.count, picks, best, risks)
    return estimate_from(_tally(data, plan, shipped, asked, keep_best), data, "fresh")


def on_held_rows(
    data: Dataset, held: Array, shipped: Predictor, trained: Estimate, asked: Questions
) -> Estimate:
    """The other units gave the estimate ``trained``, and pick the rival and its threshold."""
    data = _calibrated(data)
    best = data.task.names.index(trained.improvement.rival)
    rows = held if data.rows.sizes is None else held.repeat(data.rows.sizes)
    if asked.tuned_for is not None:
        theirs = _rival_threshold(data.select(~held), best, asked)
        ours = shipped.labelling or shipped.threshold
        asked = replace(asked, thresholds=(ours, theirs), tune=None)
    found = _of_one(data.select(held), shipped, asked.for_rows(rows), best)
    predictions = None
    if trained.predictions is not None and found.predictions is not None:
        predictions = np.empty((len(rows), *found.predictions.shape[1:]))
        predictions[rows], predictions[~rows] = found.predictions, trained.predictions
    return replace(found, predictions=predictions, tuned=trained.tuned)


def _rival_threshold(data: Dataset, best: int, asked: Questions) -> Threshold:
    rows, loss = data.task.filled(data.rows), data.task.loss
    alone = judged_alone(data.task, rows.predictions)
    rival = alone[:, best if data.task.baseline is None else data.task.baseline]
    if data.task.baseline is None and rows.baseline is not None:
        rival = rows.baseline
    values, numbers = loss.finish(loss.prepare(rival[:, None])[:, 0]), np.arange(len(rival))
    targets = Targets(loss, rows.y, row_weights(rows), numbers, numbers).for_questions(asked)
    return targets.rule(values, asked.tuned_for) or EVEN


def _totals(data: Dataset, blocks: Blocks) -> tuple[Floats, Floats]:
    task = with_kernels(data.task, data.source)
    found = run_pass(data.source, task, partial(BlockTotals, blocks=blocks))
    return found.totals, found.masses


def _picks(totals: Floats) -> Ints:
    """For each block, the best model on the others."""
    return (~np.eye(len(totals), dtype=bool) @ totals).argmin(axis=1)


def _risks(totals: Floats, masses: Floats) -> Floats:
    return totals.sum(axis=0) / (masses.sum() or 1)


def _refits(refit: Refit, tables: Sequence[Callable[[], Dataset]]) -> list[Predictor] | None:
    """None if the method refuses so few rows. Its warnings would be about tables nobody has."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return [refit(table()) for table in tables]
        except InputError:
            return None


def _calibrated(data: Dataset) -> Dataset:
    """So that a model that gives margins or ranks can be judged by itself."""
    return replace(data, task=with_calibration(data.source, data.task))


def _shortfalls(risks: Floats, metric: Metric | None, scores: Sequence[float | None]) -> Floats:
    """Of each model, by the leading metric or else by the loss."""
    if metric is None or all(score is None for score in scores):
        return risks
    return np.array([np.inf if score is None else metric.shortfall(score) for score in scores])


def _empty_tally(
    data: Dataset, plan: Plan, shipped: Predictor, asked: Questions, keep_best: bool = False
) -> Tally:
    """A leading metric picks the rival, unless other rows have done so."""
    if (metric := other_than_loss(asked.lead, data.task.loss)) is None:
        return Tally(data, plan, shipped, asked)
    scores = model_scores(data, plan, asked)
    ranks = np.lexsort((plan.risks, _shortfalls(plan.risks, metric, scores)))
    best = plan.best if keep_best else int(ranks[0])
    plan = replace(plan, best=best, picks=np.full_like(plan.picks, best))
    return Tally(data, plan, shipped, asked, scores)


def _tally(
    data: Dataset, plan: Plan, shipped: Predictor, asked: Questions, keep_best: bool = False
) -> Tally:
    start = partial(Tallying, tally=_empty_tally(data, plan, shipped, asked, keep_best))
    return run_pass(data.source, with_kernels(data.task, data.source), start).tally
