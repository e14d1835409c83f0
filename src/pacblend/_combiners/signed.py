"""Signed stages: a convex stage plus a ridge correction. See docs/theory/stages.md."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pacblend._combiners.base import RowCombiner, Stage, Start
from pacblend._data.task import Task
from pacblend._engine.sample import Sample
from pacblend._errors import InputError
from pacblend._formula import Term
from pacblend._losses import Loss
from pacblend._predictors import ClippedMean, Predictor
from pacblend._stages.caps import Caps
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats

Bucket = tuple[Array, Floats, Floats]  # prepared predictions, targets, the rows' weights

MOST_MODELS = 1000
_PENALTIES = np.logspace(-2, 4, 13)  # on columns of unit size
_TEMPERATURE = 6  # in units of one row's squared error
_NO_CORRECTION = 3  # its prior mass, against 1 for each penalty
_RELAXED = 0.4  # averaging the stages shrinks too, so each applies less penalty than it chose
_BLOCK_CELLS = 2_000_000  # a design up to this size is built once, and a larger one for each use
_BLOCK_ROWS = 2048  # their misses at every penalty stay in the cache


@dataclass(frozen=True, eq=False)
class SignedStage(Stage):
    """Free weights and an intercept, clipped to ``limits`` or else to the row's envelope."""

    kind = "signed-stage"
    coefficients: Floats
    intercept: float
    limits: Floats | None

    def _clipped(self) -> ClippedMean:
        line = self.coefficients[None], np.array([self.intercept]), np.ones(1)
        return ClippedMean(*line, self.limits, np.ones(len(self.models)))

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        return self._clipped().predict(predictions)

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        return self._clipped().formula(models, context)

    def cap(self, caps: Caps) -> float:
        return caps.envelope(slice(None)) if self.limits is None else caps.anywhere


class Signed(RowCombiner):
    name = "signed"
    beyond_envelope = False
    caps_by_model = False
    every_row = True

    def suits(self, loss: Loss) -> bool:
        return loss.squared_residual

    def suits_table(self, task: Task) -> bool:
        if (models := len(task.names)) > MOST_MODELS:
            raise InputError(
                f"The signed blend takes at most {MOST_MODELS:,} models, not {models:,}. Use the "
                "default method, which has no such limit."
            )
        return True

    def schedule(self, plain: Schedule, units: int) -> Schedule:
        return plain

    def stage(self, rows: Sample, start: Start) -> SignedStage:
        shares = to_effective(rows.units, mass_sums(rows.weights)) * rows.weights
        found = start.latest, 0.0
        if shares.sum() > 2.5:
            found = _corrected((rows.predictions, rows.y, shares), start.latest)
        # Only inside the envelope is a stage's loss sure to stay below the row's score.
        limits = None if start.rows_aside else np.array(start.task.loss.clip)
        return SignedStage(np.arange(len(start.latest)), *found, limits)

    def mean(self, stages: Sequence[Stage], shares: Floats, plain: Floats, loss: Loss) -> Predictor:
        signed = [stage for stage in stages if isinstance(stage, SignedStage)]
        models, limits = signed[0].models, signed[0].limits
        coefficients, envelope = np.zeros((len(signed), len(plain))), np.zeros(len(plain))
        coefficients[:, models], envelope[models] = [stage.coefficients for stage in signed], 1
        intercepts = np.array([stage.intercept for stage in signed])
        return ClippedMean(
            coefficients, intercepts, shares, limits, envelope if limits is None else None
        )


class _SignedFeatures:
    """Each model minus the blend, the centred blend, and a constant, as the rows of its blocks."""

    def __init__(self, rows: Bucket, weights: Floats) -> None:
        self.predictions, y, self.shares = rows
        self.units, self.blend = self.shares.sum(), self.predictions @ weights
        self.errors, self.level = y - self.blend, self.shares @ self.blend / self.units
        self._kept = list(self._build()) if self.predictions.size <= _BLOCK_CELLS else None
        squares = sum(np.square(part) @ self.shares[at] for at, part in self.blocks()) / self.units
        # Without the last term, a column of rounding errors would be scaled up like a signal.
        floor = np.median(squares[:-2]) / 100 + 1e-24 * np.square(self.blend).max()
        self.sizes = np.append(np.sqrt(squares[:-1] + (floor or 1)), 1.0)

    def blocks(self) -> Iterable[tuple[slice, Floats]]:
        return self._kept or self._build()

    def _build(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.blend), _BLOCK_ROWS):
            at = slice(start, start + _BLOCK_ROWS)
            blend = self.blend[at]
            part = np.ones((self.predictions.shape[1] + 2, len(blend)))
            np.subtract(self.predictions[at].T, blend, out=part[:-2])
            part[-2] = blend - self.level
            yield at, part

    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and axes of its Gram matrix, once its terms are of about unit size."""
        roots, sizes = np.sqrt(self.shares), self.sizes[:, None]
        scaled = (part * roots[at] / sizes for at, part in self.blocks())
        if len(roots) < len(sizes):
            axes, singular, _ = np.linalg.svd(np.hstack(list(scaled)), full_matrices=False)
            return np.square(singular), axes.T
        values, axes = np.linalg.eigh(sum(part @ part.T for part in scaled))
        return np.maximum(values, 0), axes.T


def _corrected(rows: Bucket, weights: Floats) -> tuple[Floats, float]:
    """Average the ridge fits to the blend's errors, each weighted by its leave-one-out error."""
    design = _SignedFeatures(rows, weights)
    errors, shares = design.errors, design.shares
    scale = np.sqrt(shares @ np.square(errors) / design.units)
    if scale == 0:
        return weights, 0.0
    errors = errors / scale
    spectrum, axes = design.spectrum()
    axes = axes / design.sizes
    cross = axes @ sum(part @ (shares[at] * errors[at]) for at, part in design.blocks())
    inverses = 1 / (spectrum + _PENALTIES[:, None])

    scores = np.append(np.zeros(len(_PENALTIES)), design.units)
    for at, part in design.blocks():
        turned = axes @ part
        misses = errors[at] - (cross * inverses) @ turned
        # A row's leverage is taken at its unit's whole weight, as if its group were left out.
        leverages = inverses @ np.square(turned) * np.maximum(shares[at], 1)
        misses /= np.maximum(1 - leverages, 1e-6)
        scores[:-1] += np.square(misses, out=misses) @ shares[at]
    trust = np.exp((1 - scores / (scores.min() or 1)) * design.units / _TEMPERATURE)
    trust[-1] *= _NO_CORRECTION
    shrinkage = (1 / (spectrum[:, None] + _RELAXED * _PENALTIES)) @ trust[:-1] / trust.sum()
    found = scale * ((cross * shrinkage) @ axes)
    moves, slope, shift = found[:-2], found[-2], found[-1]
    return weights * (1 - moves.sum() + slope) + moves, float(shift - slope * design.level)
