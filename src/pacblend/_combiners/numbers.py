"""A blend of numbers, plus a linear and a local correction. See docs/theory/corrections.md."""

from dataclasses import dataclass, replace

import numpy as np

from pacblend._combiners.adjustment import BLEND, Adjustment, Basis
from pacblend._combiners.base import RowCombiner, Stage, Start
from pacblend._combiners.curves import Deviance, Parabola, RoundedKink
from pacblend._combiners.design import FEWEST_UNITS, fit_adjustment, screened
from pacblend._combiners.ridge import ScoreLoss
from pacblend._data.sources import GRAM_MODELS
from pacblend._data.task import Task
from pacblend._engine.sample import Sample
from pacblend._formula import Term, between, exp, greatest, least, log, weighted_sum
from pacblend._losses import Loss, Pinball
from pacblend._stages.caps import Caps, allows_shifts
from pacblend._types import Array, Floats, Ints

MOST_MODELS = 256
_CLIPPED = 0.01  # the share of the moves' squares that a stage's reach may cut off
_OVER_USUAL = 2.0  # the most that it may be, over the 99% point of the moves
_SAMPLED = 1.5  # with this many times the sample's units, the Gram matrices say more than it
_AFFINE_ROWS = 30  # the penalty of their ridge fit
_WILD = 2  # a model whose worst loss is this many times the usual would only raise the cap


@dataclass(frozen=True, eq=False)
class NumberStage(Stage):
    """The blend moves by at most ``reach``, and never away from the targets seen to beyond them.

    Where a move of known size can cost any amount, it also stays between the ``envelope`` models.
    """

    kind = "number-stage"
    weights: Floats
    adjustment: Adjustment
    reach: float
    targets: tuple[float, float]
    logs: bool = False  # whether the scores are logarithms
    envelope: Ints | None = None  # places in ``models``

    @property
    def reads_context(self) -> bool:
        return self.adjustment.reads_context

    def scores(self, values: Array) -> Floats:
        return np.log(values) if self.logs else values

    def moves(self, predictions: Array, blend: Floats, context: Floats | None) -> Floats:
        return self.adjustment(self.scores(predictions)[None], self.scores(blend)[None], context)[0]

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        blend = predictions @ self.weights
        moves = np.clip(self.moves(predictions, blend, context), -self.reach, self.reach)
        found = blend * np.exp(moves) if self.logs else blend + moves
        found = np.clip(
            found, np.minimum(blend, self.targets[0]), np.maximum(blend, self.targets[1])
        )
        if self.envelope is None:
            return found
        edges = predictions[:, self.envelope]
        return np.clip(found, edges.min(axis=1), edges.max(axis=1))

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        cells = [model[0] for model in models]
        blend = weighted_sum(self.weights, cells)
        *scores, centre = (log(term) if self.logs else term for term in (*cells, blend))
        move = between(
            self.adjustment.formula([scores], [centre], context)[0], -self.reach, self.reach
        )
        found = blend * exp(move) if self.logs else blend + move
        found = between(found, least(blend, self.targets[0]), greatest(blend, self.targets[1]))
        if self.envelope is None:
            return [found]
        edges = [cells[j] for j in self.envelope]
        return [between(found, least(*edges), greatest(*edges))]

    def cap(self, caps: Caps) -> float:
        if self.envelope is not None:
            return caps.envelope(self.models[self.envelope])
        return caps.shifted(self.weights, self.models, self.reach)


class Numbers(RowCombiner):
    name = "corrected"

    def suits(self, loss: Loss) -> bool:
        return not loss.classifies

    def rows_wanted(self, task: Task) -> int:
        by_gram = task.loss.quadratic and len(task.names) <= GRAM_MODELS
        return super().rows_wanted(task) // (1 + by_gram)

    def stage(self, rows: Sample, start: Start) -> NumberStage:
        loss, rows = start.task.loss, rows.with_weight()
        losses = loss.value(loss.compare(rows.predictions, rows.y))
        models = screened(start.weights, risks := rows.weights @ losses, MOST_MODELS)
        rows, weights, y = rows.of_models(models), start.weights[models], loss.linked(rows.y)
        blend = rows.predictions @ weights
        stage = NumberStage(models, weights, Adjustment.none(1, len(models)), 0.0, (0.0, 0.0))
        errors = np.abs(y - blend)
        if rows.units < FEWEST_UNITS or errors.max() <= 1e-13 * np.abs(y).max():
            return stage
        stage = replace(stage, targets=(float(y.min()), float(y.max())), logs=loss.positive)
        if not allows_shifts(loss):
            peaks = (rows.weights[:, None] * losses[:, models]).max(axis=0)
            tame = peaks <= _WILD * max(np.median(peaks), weights @ peaks)
            stage = replace(stage, envelope=np.flatnonzero(tame))

        tilts = np.zeros(len(models))
        if start.gram is not None and start.units > _SAMPLED * rows.units:
            tilts = _affine_step(start.gram[np.ix_(models, models)], start.units, weights)
        misses = (
            y - blend - (rows.predictions - blend[:, None]) @ tilts if tilts.any() else y - blend
        )
        errors = np.abs(misses) + 1e-13 * errors.max()
        unit = 1.0 if stage.logs else float(np.average(errors, weights=rows.weights))
        if stage.logs:
            curve: ScoreLoss = Deviance(blend / blend.mean(), y / blend.mean())
        elif isinstance(loss, Pinball):
            # Under MAPE a row counts for more the smaller its target is.
            steepness = np.abs(loss.gradient(np.full(len(y), np.inf), rows.y))
            rows = replace(rows, weights=rows.weights * steepness / steepness.max())
            curve = RoundedKink(misses / unit, _usual_sizes(errors / unit, blend), loss.quantile)
        else:
            # Rows whose errors tend to be small say more about the coefficients.
            rows = replace(rows, weights=rows.weights / _usual_sizes(errors / unit, blend))
            curve = Parabola(misses / unit)
        scores, centre = stage.scores(rows.predictions) / unit, stage.scores(blend) / unit
        found = fit_adjustment(
            scores[None], centre[None], rows, curve, risks[models], start.task.categorical
        )
        stage = replace(
            stage, adjustment=replace(found.in_units(unit), slopes=found.slopes + tilts)
        )
        moves = np.abs(stage.moves(rows.predictions, blend, rows.context))
        # A few huge moves come from a wild model, unless a rare value of the context earns them.
        usual = np.inf if stage.reads_context else _OVER_USUAL * np.quantile(moves, 0.99)
        return replace(stage, reach=min(_reach(moves), float(usual)))


def _reach(moves: Floats) -> float:
    """The least limit on the moves that gives up little of their gain. It sets the stage's cap."""
    sizes = np.sort(moves)[::-1]
    above, squares = np.arange(1, len(sizes) + 1), np.square(sizes).cumsum()
    cut_off = squares - 2 * sizes * sizes.cumsum() + above * np.square(sizes)  # by each as a limit
    return float(sizes[np.count_nonzero(cut_off[1:] <= _CLIPPED * squares[-1])])


def _affine_step(gram: Floats, units: float, weights: Floats) -> Floats:
    """Slopes on each model's lead over the blend, by a ridge fit to every row and not a sample."""
    pull = gram @ weights
    leads = gram - pull - pull[:, None] + weights @ pull
    sizes = np.maximum(leads.diagonal(), 0) + 1e-6 * gram.diagonal()
    sizes = np.sqrt(sizes + (0.01 * np.median(sizes) or 1))
    scaled = leads / sizes / sizes[:, None] + np.eye(len(gram)) * max(_AFFINE_ROWS / units, 1e-7)
    return np.linalg.solve(scaled, (weights @ pull - pull) / sizes) / sizes


def _usual_sizes(errors: Floats, blend: Floats) -> Floats:
    """How large each row's error tends to be, for its prediction."""
    shapes = Basis.of(BLEND, blend)(blend[None], None)
    return (shapes @ errors + 3 * errors.mean()) / (shapes.sum(axis=1) + 3) @ shapes
