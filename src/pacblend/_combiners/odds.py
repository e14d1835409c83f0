"""A blend of two classes' probabilities, corrected in the log of the odds.

A model that gives scores and not probabilities, such as margins, is first calibrated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from pacblend._combiners.adjustment import Adjustment
from pacblend._combiners.base import RowCombiner, Stage, Start
from pacblend._combiners.calibration import Calibration, log_odds
from pacblend._combiners.curves import Logistic
from pacblend._combiners.design import FEWEST_UNITS, fit_adjustment, screened
from pacblend._data.task import Task
from pacblend._engine.sample import Sample
from pacblend._formula import Term, between, log, sigmoid, weighted_sum
from pacblend._losses import LogLoss, Loss
from pacblend._predictors import Predictor
from pacblend._solvers.stalls import Stalls
from pacblend._stages.caps import Caps
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.smooth import lone_stage
from pacblend._types import Array, Floats

MOST_MODELS = 128


@dataclass(frozen=True, eq=False)
class OddsStage(Stage):
    kind = "odds-stage"
    calibration: Calibration
    weights: Floats
    adjustment: Adjustment
    reach: float  # the most that the log of the odds moves

    @property
    def raw(self) -> bool:
        return True

    @property
    def reads_context(self) -> bool:
        return self.adjustment.reads_context

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        chances = self.calibration(predictions)
        blend = log_odds(chances @ self.weights)
        moves = self.adjustment(log_odds(chances)[None], blend[None], context)[0]
        return expit(blend + np.clip(moves, -self.reach, self.reach))

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        chances = self.calibration.formula([model[0] for model in models])
        *scores, blend = (log(p / (1 - p)) for p in (*chances, weighted_sum(self.weights, chances)))
        (move,) = self.adjustment.formula([scores], [blend], context)
        return [sigmoid(blend + between(move, -self.reach, self.reach))]

    def cap(self, caps: Caps) -> float:
        return caps.anywhere


class TwoClasses(RowCombiner):
    name = "pooled odds"
    raw = True

    def suits_table(self, task: Task) -> bool:
        return task.loss.probabilities and not task.classes

    def stage(self, rows: Sample, start: Start) -> OddsStage:
        rows, weights = rows.with_weight(), start.weights
        calibration = Calibration.of(rows, start.task.loss)
        chances = calibration(rows.predictions)
        truths = np.where(rows.y[:, None] == 1, chances, 1 - chances)
        if calibration.slopes.any():  # the plain blend's weights were for other probabilities
            weights = _blend_of(truths, rows)
        models = screened(weights, risks := -rows.weights @ np.log(truths), MOST_MODELS)
        chances, weights, none = (
            chances[:, models],
            weights[models],
            Adjustment.none(1, len(models)),
        )
        stage = OddsStage(models, calibration.of_models(models), weights, none, 0.0)
        if rows.units < FEWEST_UNITS or np.ptp(rows.y) == 0:
            return stage
        scores, blend = log_odds(chances)[None], log_odds(chances @ weights)[None]
        found = fit_adjustment(
            scores, blend, rows, Logistic(blend[0], rows.y), risks[models], start.task.categorical
        )
        reach = float(np.abs(found(scores, blend, rows.context)).max())
        return replace(stage, adjustment=found, reach=reach)

    def mean(self, stages: Sequence[Stage], shares: Floats, plain: Floats, loss: Loss) -> Predictor:
        """Where a model gives no probability, the weights to show are those after calibration."""
        odds = [stage for stage in stages if isinstance(stage, OddsStage)]
        if not all(stage.calibration.of_odds.all() for stage in odds):
            each = [np.bincount(stage.models, stage.weights, len(plain)) for stage in odds]
            plain = shares @ each
        return super().mean(stages, shares, plain, loss)


def _blend_of(truths: Floats, rows: Sample) -> Floats:
    objective = LogLoss().objective()
    masses = to_effective(rows.units, mass_sums(rows.weights)) * rows.weights
    return lone_stage(objective, objective.rows(truths, rows.y, masses), Stalls())
