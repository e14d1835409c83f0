"""Ways to predict rows that a fit has not seen: by its own stages, by refits, or on new rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pacblend._certify.progressive import Staged, with_kernels
from pacblend._data.dataset import Dataset
from pacblend._engine.hashing import bucket_labels
from pacblend._engine.passes import run_pass
from pacblend._errors import InputError
from pacblend._estimate.earlier import earlier
from pacblend._estimate.estimate import Estimate, estimate_from, improvement_of, unmeasured
from pacblend._estimate.plan import Blocks, BlockTotals, Plan, plan_of_stages, row_weights
from pacblend._estimate.predicting import plain_mean
from pacblend._estimate.questions import NO_MORE, Questions
from pacblend._estimate.record import Record, Recording
from pacblend._estimate.thresholds import best_threshold
from pacblend._predictors import Predictor
from pacblend._statements import Improvement
from pacblend._types import Array, Floats, Ints

_BLOCKS = 5
_PERIODS = 8

Refit = Callable[[Dataset], Predictor]


class ByStages:
    """Boards the progressive blend's scoring pass, so it takes no pass of its own."""

    def __init__(self, data: Dataset, asked: Questions = NO_MORE) -> None:
        self.data, self.asked = data, asked

    def __call__(self, staged: Staged) -> Record:
        self.shipped = staged.predictor
        self.record = Record(self.data, plan_of_stages(staged), self.shipped, self.asked)
        return self.record

    def estimate(self) -> Estimate:
        return estimate_from(self.record, self.data, "cross-validated")


def over_folds(folds: Sequence[ByStages]) -> Improvement:
    """For blends that were fitted on each fold alone, of the same models."""
    best = int(np.argmin(sum(f.record.plan.risks * f.record.sums[2].sum() for f in folds)))
    records = [
        own.record
        if own.record.plan.best == best
        else _record(own.data, replace(own.record.plan, best=best), own.shipped, own.asked)
        for own in folds
    ]
    return improvement_of(records, folds[0].data)


def by_refits(
    data: Dataset, refit: Refit, shipped: Predictor, asked: Questions, blocks: Blocks | None = None
) -> Estimate:
    """Fit again without each block, of a table that is in memory."""
    blocks, numbers = blocks or Blocks.at_random(_BLOCKS), np.arange(data.rows.units)
    labels = blocks.of_units(numbers, bucket_labels(data.task.seed, numbers))
    totals, masses = _totals(data, blocks)
    risks = _risks(totals, masses)
    if np.count_nonzero(masses) < 2:
        return unmeasured(data, int(risks.argmin()), asked)
    tables = [partial(data.select, labels != block) for block in range(blocks.count)]
    if (predictors := _refits(refit, tables)) is None:
        return unmeasured(data, int(risks.argmin()), asked)
    plan = Plan(blocks, predictors, _picks(totals), int(risks.argmin()), risks)
    return estimate_from(_record(data, plan, shipped, asked), data, "cross-validated")


def forward(data: Dataset, refit: Refit, shipped: Predictor, asked: Questions) -> Estimate:
    """Predict each period from those before it. The first has none, so it does not count."""
    units = data.source.units or 0
    starts = np.unique(np.arange(1, _PERIODS) * units // _PERIODS)
    blocks = Blocks.in_time(starts := starts[starts > 0])
    totals, masses = _totals(data, blocks)
    so_far = totals.cumsum(axis=0).argmin(axis=1)
    predictors = _refits(refit, [partial(earlier, data, start) for start in starts.tolist()])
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
    return estimate_from(_record(data, plan, shipped, asked), data, "forward")


def of_given(data: Dataset, shipped: Predictor, fresh: bool) -> Estimate:
    """For a predictor that was chosen elsewhere: on these very rows, unless they are ``fresh``."""
    asked = Questions(thresholds=(shipped.threshold, shipped.threshold)).about(data)
    found = _of_one(data, shipped, asked, None, pick_again=fresh)
    if fresh or found.basis is None:
        return found
    improvement = replace(found.improvement, low=None, high=None, optimistic=True)
    unfit: dict[str, Any] = {"segments": (), "intervals": None, "predictions": None}
    return replace(found, improvement=improvement, basis="same-rows", **unfit)


def _of_one(
    data: Dataset, shipped: Predictor, asked: Questions, best: int | None, pick_again: bool = False
) -> Estimate:
    """``best`` is the single model that other rows picked. Failing that, these rows pick it."""
    blocks = Blocks.at_random(_BLOCKS)
    totals, masses = _totals(data, blocks)
    risks = _risks(totals, masses)
    best = int(risks.argmin()) if best is None else best
    picks = _picks(totals) if pick_again else np.full(blocks.count, best)
    plan = Plan(blocks, [shipped] * blocks.count, picks, best, risks)
    return estimate_from(_record(data, plan, shipped, asked), data, "fresh")


def on_held_rows(
    data: Dataset, held: Array, shipped: Predictor, trained: Estimate, asked: Questions
) -> Estimate:
    """The other units gave the estimate ``trained``, and pick the rival and its threshold."""
    best = data.task.names.index(trained.improvement.rival)
    rows = held if data.rows.sizes is None else held.repeat(data.rows.sizes)
    if asked.tune is not None:
        theirs = _rival_threshold(data.select(~held), best, asked.tune)
        asked = replace(asked, thresholds=(shipped.threshold, theirs), tune=None)
    found = _of_one(data.select(held), shipped, asked.for_rows(rows), best)
    predictions = None
    if trained.predictions is not None and found.predictions is not None:
        predictions = np.empty((len(rows), *found.predictions.shape[1:]))
        predictions[rows], predictions[~rows] = found.predictions, trained.predictions
    return replace(found, predictions=predictions, tuned=trained.tuned)


def _rival_threshold(data: Dataset, best: int, metric: str) -> float:
    rows = data.task.filled(data.rows)
    rival = rows.predictions[:, best] if rows.baseline is None else rows.baseline
    return best_threshold(metric, rows.y, data.task.loss.prepare(rival), row_weights(rows))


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


def _record(data: Dataset, plan: Plan, shipped: Predictor, asked: Questions) -> Record:
    start = partial(Recording, record=Record(data, plan, shipped, asked))
    return run_pass(data.source, with_kernels(data.task, data.source), start).record
