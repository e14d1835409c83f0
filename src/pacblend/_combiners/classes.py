"""A blend of three or more classes' probabilities, corrected in their logarithms."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from pacblend import _formula
from pacblend._combiners.adjustment import Adjustment
from pacblend._combiners.base import RowCombiner, Stage, Start, limits_of
from pacblend._combiners.calibration import LEAST_SMOOTHING
from pacblend._combiners.curves import Softmax
from pacblend._combiners.design import (
    FEWEST_UNITS,
    MATRIX_FEATURES,
    MOST_MATRIX_CLASSES,
    fit_adjustment,
    screened,
)
from pacblend._data.task import Task
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.sample import Sample
from pacblend._formula import Term, between, greatest, log, total, weighted_sum
from pacblend._stages.caps import Caps
from pacblend._types import Array, Floats

MOST_MODELS = 32
_DESIGN_CELLS = 12_000_000


@dataclass(frozen=True, eq=False)
class ClassStage(Stage):
    kind = "class-stage"
    weights: Floats
    adjustment: Adjustment
    reach: float  # the most that a class's logarithm moves, against the mean of all
    lift: float  # added to each probability, to keep its logarithm in bounds
    floor: float  # no class ends with less

    @property
    def reads_context(self) -> bool:
        return self.adjustment.reads_context

    def scores(self, predictions: Array) -> tuple[Floats, Floats]:
        """The models' and the blend's, by class."""
        by_class = np.moveaxis(predictions, 2, 0) + self.lift
        return np.log(by_class), np.log(by_class @ self.weights)

    def moves(self, scores: Floats, blend: Floats, context: Floats | None) -> Floats:
        moves = self.adjustment(scores, blend, context)
        return moves - moves.mean(axis=0)

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        scores, blend = self.scores(predictions)
        moves = np.clip(self.moves(scores, blend, context), -self.reach, self.reach)
        above = np.maximum(softmax(blend + moves, axis=0) - self.floor, 0)
        return (self.floor + above * ((1 - len(above) * self.floor) / above.sum(axis=0))).T

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        by_class = [[cell + self.lift for cell in cells] for cells in zip(*models, strict=True)]
        blend = [log(weighted_sum(self.weights, cells)) for cells in by_class]
        moves = self.adjustment.formula([list(map(log, c)) for c in by_class], blend, context)
        mean = total(moves) / len(moves)
        moves = [between(move - mean, -self.reach, self.reach) for move in moves]
        chances = _formula.softmax([a + b for a, b in zip(blend, moves, strict=True)])
        above = [greatest(chance - self.floor, 0) for chance in chances]
        factor = (1 - len(above) * self.floor) / total(above)
        return [self.floor + part * factor for part in above]

    def cap(self, caps: Caps) -> float:
        return caps.anywhere


class Classes(RowCombiner):
    name = "pooled logarithms"

    def suits_table(self, task: Task) -> bool:
        return task.loss.probabilities and bool(task.classes)

    def rows_wanted(self, task: Task) -> int:
        classes = len(task.classes)
        features = MOST_MODELS + (MATRIX_FEATURES if classes <= MOST_MATRIX_CLASSES else 0)
        return min(
            super().rows_wanted(task), max(8, _DESIGN_CELLS // (classes * features * BUCKETS))
        )

    def stage(self, rows: Sample, start: Start) -> ClassStage:
        loss, rows, classes = start.task.loss, rows.with_weight(), len(start.task.classes)
        risks = rows.weights @ loss.value(loss.compare(rows.predictions, rows.y))
        models = screened(start.weights, risks, MOST_MODELS)
        floor, none = limits_of(loss)[0], Adjustment.none(classes, len(models))
        lift = max(0.0, LEAST_SMOOTHING / classes - floor)
        stage = ClassStage(models, start.weights[models], none, 0.0, lift, floor)
        if rows.units < FEWEST_UNITS:
            return stage
        scores, blend = stage.scores(rows.of_models(models).predictions)
        curve = Softmax(softmax(blend, axis=0).T, rows.y)
        found = fit_adjustment(scores, blend, rows, curve, risks[models], start.task.categorical)
        stage = replace(stage, adjustment=found)
        return replace(stage, reach=float(np.abs(stage.moves(scores, blend, rows.context)).max()))
