"""What a kind of blend must say: what its stages need, how one is fitted, its cap, its formula.

A `RowCombiner` is handed the rows of earlier buckets and nothing else, so it cannot leak.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed, pieces_of
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.sample import Sample
from pacblend._formula import Term, clipped, weighted_sum
from pacblend._losses import Loss
from pacblend._machine import in_threads, shares
from pacblend._predictors import Predictor
from pacblend._stages.caps import Caps
from pacblend._stages.fitted import ConvexStages, Stages
from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats, Ints

_SAMPLE_ROWS, _SAMPLE_CELLS = 32_768, 8_000_000
_FEW_UNITS = 1500  # with fewer, a stage on a quarter of them learns too little
_THREADED_CELLS = 20_000  # with fewer, a stage is mostly Python, which threads cannot share


@dataclass(frozen=True, eq=False)
class Stage(Predictor):
    """A predictor that knows how large its loss can be."""

    kind = "stage"
    models: Ints  # those that it reads, sorted

    @property
    def columns(self) -> Ints:
        return self.models

    @abstractmethod
    def cap(self, caps: Caps) -> float:
        """Its largest value on any row of a region, seen or not."""


@dataclass(frozen=True, eq=False)
class StageMean(Predictor):
    """The mean of some stages' predictions, each clipped to the values that the loss allows."""

    kind = "stage-mean"
    stages: tuple[Stage, ...]
    shares: Floats
    limits: tuple[float, float]
    plain: Floats  # the plain blend's weights, to show

    @cached_property
    def columns(self) -> Ints:
        read = [stage.models for stage in self.stages]
        return np.unique(np.concatenate([np.flatnonzero(self.plain), *read]))

    @property
    def raw(self) -> bool:
        return self.stages[0].raw

    @property
    def reads_context(self) -> bool:
        return any(stage.reads_context for stage in self.stages)

    def summary_weights(self, models: int) -> Floats:
        return self.plain

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        return sum(  # type: ignore[return-value]
            share * _clipped(stage, self.columns, self.limits, predictions, context)
            for share, stage in zip(self.shares, self.stages, strict=True)
        )

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        by_stage = [
            stage.formula([models[j] for j in self.columns.searchsorted(stage.models)], context)
            for stage in self.stages
        ]
        return [
            weighted_sum(self.shares, [clipped(output, self.limits) for output in outputs])
            for outputs in zip(*by_stage, strict=True)
        ]


def _clipped(
    stage: Stage, columns: Ints, limits: tuple[float, float], cells: Array, context: Floats | None
) -> Floats:
    """A stage's prediction from the cells of these ``columns``."""
    if len(stage.models) < len(columns):
        cells = cells[:, columns.searchsorted(stage.models)]
    return np.clip(stage.predict(cells, context), *limits)


def limits_of(loss: Loss) -> tuple[float, float]:
    """The least and the greatest that a prepared prediction can be."""
    low, high = loss.prepare(np.array([[-np.inf, np.inf]]))[0]
    return float(low), float(high)


class Start(NamedTuple):
    """What a stage knows besides its rows. The weights have seen no other bucket."""

    task: Task
    rows_aside: bool  # whether the certificate is for a region, and not for every row
    weights: Floats  # the plain blend so far: the mean of its order's convex stages
    latest: Floats  # the last of those stages
    # Of all the buckets so far, of which its rows may be a sample:
    gram: Floats | None = None  # of the residuals, if the fit has one
    units: float = 0.0


@dataclass(frozen=True, eq=False)
class Material:
    """What stages are made from."""

    task: Task
    plain: ConvexStages
    allowed: Ints  # the models that they may read
    sample: Sample | None
    rows_aside: bool
    units: int  # of the table. Those of a sample would depend on the sizes of later groups
    threads: int = 1
    grams: Floats | None = None  # of each bucket's residuals, for all the models
    counts: Floats | None = None  # each bucket's units


class Combiner(ABC):
    """One kind of blend. `METHODS` lists the kinds that each method chooses among."""

    name: ClassVar[str]
    beyond_envelope: ClassVar[bool] = False  # whether it may predict beyond all the models
    caps_by_model: ClassVar[bool] = True  # whether a cap for each model can lower its stages'
    every_row: ClassVar[bool] = False  # whether a sample will not do, so that it cannot stream

    def suits(self, loss: Loss) -> bool:
        return True

    def suits_table(self, task: Task) -> bool:
        return self.suits(task.loss)

    def rows_wanted(self, task: Task) -> int:
        """How many rows of each bucket its stages need."""
        return 0

    @abstractmethod
    def stages(self, material: Material) -> Stages: ...


class Plain(Combiner):
    """Weights on the simplex. `_stages` fits them, as every other combiner starts from them."""

    name = "convex"

    def stages(self, material: Material) -> ConvexStages:
        return material.plain


class RowCombiner(Combiner):
    """A combiner whose stages learn from rows."""

    beyond_envelope = True
    raw: ClassVar[bool] = False  # as its stages' `Predictor.raw`

    def suits(self, loss: Loss) -> bool:
        return not loss.votes

    def rows_wanted(self, task: Task) -> int:
        width = len(task.names) * (len(task.classes) or 1)
        return max(8, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width) // BUCKETS)

    def schedule(self, plain: Schedule, units: int) -> Schedule:
        """Every stage is shipped, so there are few. Its orders are among the plain blend's.

        The buckets before the first refit are not scored, so a later one widens the bound.
        """
        orders = plain.orders[:: max(1, len(plain.orders) // 4)]
        refits = [12, 19, 26] if units < _FEW_UNITS else [8, 16, 24]
        refits = {4: [8, 20], 2: [12]}.get(len(plain.orders), refits)  # a long table has few orders
        return Schedule(orders, np.unique(np.maximum(refits, plain.refits[0])))

    @abstractmethod
    def stage(self, rows: Sample, start: Start) -> Stage:
        """Fit on the rows so far, of which there may be none. Models count from 0 in ``rows``."""

    def mean(self, stages: Sequence[Stage], shares: Floats, plain: Floats, loss: Loss) -> Predictor:
        return StageMean(tuple(stages), shares, limits_of(loss), plain)

    def cells(self, loss: Loss, predictions: Array) -> Floats:
        return np.asarray(predictions, np.float64) if self.raw else loss.prepare(predictions)

    def stages(self, material: Material, schedule: Schedule | None = None) -> "RowStages":
        schedule = schedule or self.schedule(material.plain.schedule, material.units)
        assert material.sample is not None
        sample = material.sample.of_models(material.allowed)
        sample = replace(sample, predictions=self.cells(material.task.loss, sample.predictions))
        threads = material.threads if sample.predictions.size > _THREADED_CELLS else 1
        fit = partial(self._order, material, sample, schedule.refits)
        runs = in_threads(lambda run: list(map(fit, run)), shares(list(schedule.orders), threads))
        return RowStages(schedule, self, material, [order for run in runs for order in run])

    def _order(self, material: Material, sample: Sample, refits: Ints, order: Ints) -> list[Stage]:
        plain, allowed = material.plain, material.allowed
        place = plain.schedule.place_of(order)
        ranks = np.argsort(order)[sample.buckets]
        by_rank = np.argsort(ranks, kind="stable")
        ends = ranks[by_rank].searchsorted(refits)
        rows, stages = sample[by_rank[: ends[-1]]], []
        for refit, end in zip(refits, ends, strict=True):
            early = plain.early(place, refit)
            so_far = early.predictor(np.ones(BUCKETS)).weights[allowed]
            latest = early.widened(early.weights[0, -1])[allowed]
            start = Start(material.task, material.rows_aside, so_far, latest)
            if material.grams is not None and material.counts is not None:
                gram, units = (
                    x[order[:refit]].sum(axis=0) for x in (material.grams, material.counts)
                )
                start = start._replace(gram=gram[np.ix_(allowed, allowed)], units=units)
            stage = self.stage(rows[:end], start)
            stages.append(replace(stage, models=allowed[stage.models]))
        return stages


@dataclass(frozen=True, eq=False)
class RowStages(Stages):
    combiner: RowCombiner
    material: Material
    stages: Sequence[Sequence[Stage]]  # by order, then refit

    @cached_property
    def columns(self) -> Ints:
        return np.unique(np.concatenate([s.models for order in self.stages for s in order]))

    @cached_property
    def _limits(self) -> tuple[float, float]:
        return limits_of(self.material.task.loss)

    def cells(self, predictions: Array) -> Floats:
        """What `predicted` takes, from all the models' raw predictions."""
        if len(self.columns) < predictions.shape[1]:
            predictions = predictions[:, self.columns]
        return self.combiner.cells(self.material.task.loss, predictions)

    def predicted(self, order: int, refit: int, cells: Floats, context: Floats | None) -> Floats:
        return _clipped(self.stages[order][refit], self.columns, self._limits, cells, context)

    def terms(self, bucketed: Bucketed) -> Floats:
        batch, loss = bucketed.batch, bucketed.task.loss
        buckets = np.empty(len(bucketed.rows), np.intp)
        for bucket, span in bucketed.spans():
            buckets[bucketed.rows[span]] = bucket
        shape = len(buckets), len(self.stages), *batch.predictions.shape[2:]
        out = np.full(shape, np.clip(0.5, *self._limits))  # a stand-in for unscored pairs
        for order, by_bucket in enumerate(self.schedule.scoring_stage()):
            scoring = by_bucket.take(buckets)
            for refit in range(len(self.schedule.refits)):
                rows = np.flatnonzero(scoring == refit)
                for at, cells, context in pieces_of(batch, rows, self.columns):
                    cells = self.combiner.cells(loss, cells)
                    out[at, order] = self.predicted(order, refit, cells, context)
        return loss.compare(out.take(bucketed.rows, axis=0), bucketed.y)

    def caps(self, caps: Caps) -> Floats:
        return np.array([[stage.cap(caps) for stage in order] for order in self.stages])

    def early(self, order: int, buckets: int) -> Self:
        """Those of one order that saw no more than its first ``buckets``."""
        schedule = self.schedule.early(order, buckets)
        return replace(self, schedule=schedule, stages=[self.stages[order][: len(schedule.refits)]])

    def predictor(self, counts: Floats) -> Predictor:
        pairs, plain = self.pairs(counts), self.material.plain.predictor(counts)
        if not pairs.any():
            return plain
        used = [self.stages[order][refit] for order, refit in np.argwhere(pairs > 0)]
        shares = pairs[pairs > 0] / pairs.sum()
        return self.combiner.mean(used, shares, plain.weights, self.material.task.loss)
