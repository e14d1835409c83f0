"""Allowing for fold averaging. See docs/theory/folds.md.

An out-of-fold table scores single copies of each model, and what ships is the mean of the copies.
That mean has less noise, and unlabelled test predictions show how much less.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.sources import Batch
from pacblend._estimate.copy_noise import CopyNoise, copy_noise, disagreement_matrix
from pacblend._estimate.estimate import Estimate
from pacblend._estimate.plan import row_weights
from pacblend._formula import Term, greatest, least, weighted_sum
from pacblend._losses import Loss
from pacblend._predictors import Predictor, Weighted
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Array, Floats, Ints

_MOST_MODELS, _MOST_ROWS = 100, 50_000
_RIDGE = 0.02  # on a move, as a share of the blend's squared error
_PROBE = 0.3  # of the way to each model, over which the loss's curvature is measured
_ROUGH = 0.5  # how far wrong that curvature may put a gain, where the loss is not quadratic


@dataclass(frozen=True, eq=False)
class Moved(Predictor):
    """``kept`` times a blend, plus ``moves`` times the models' predictions."""

    kind = "moved"
    blend: Predictor
    kept: float
    moves: Floats
    plain: Floats  # the weights to show
    nonnegative: bool  # whether the move must not take it below 0

    @cached_property
    def columns(self) -> Ints:
        return np.union1d(self.blend.columns, np.flatnonzero(self.moves))

    @property
    def raw(self) -> bool:
        return self.blend.raw

    @property
    def reads_context(self) -> bool:
        return self.blend.reads_context

    def summary_weights(self, models: int) -> Floats:
        return self.plain

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        inner = self.columns.searchsorted(self.blend.columns)
        blend = self.blend.predict(predictions[:, inner], context)
        moved = self.kept * blend + np.moveaxis(predictions, 1, -1) @ self.moves[self.columns]
        return np.maximum(moved, np.minimum(blend, 0)) if self.nonnegative else moved

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        inner = [models[j] for j in self.columns.searchsorted(self.blend.columns)]
        weights, found = np.r_[self.kept, self.moves[self.columns]], []
        for blend, *cells in zip(self.blend.formula(inner, context), *models, strict=True):
            moved = weighted_sum(weights, [blend, *cells])
            found.append(greatest(moved, least(blend, 0)) if self.nonnegative else moved)
        return found


@dataclass(frozen=True, eq=False)
class Averaging:
    """What averaging its copies does to each of the models that matter."""

    models: Ints
    noise: CopyNoise
    within_blend: bool  # whether a move may only use the models that the blend reads

    @classmethod
    def of(cls, data: Dataset, predictor: Predictor, within_blend: bool) -> "Averaging":
        assert data.test is not None
        task, rows = data.task, _thinned(data)
        risks = task.loss.model_losses(np.asarray(rows.predictions), rows.y).mean(axis=0)
        weights = np.abs(predictor.summary_weights(len(risks)))
        ranked = np.lexsort((risks, -weights, np.arange(len(risks)) != task.baseline))
        models = np.union1d(ranked[:_MOST_MODELS], np.argsort(risks)[: _MOST_MODELS // 4])
        models = np.setdiff1d(models, task.scores)  # a margin's noise is not a probability's
        copies = data.test[:, :: -(-data.test.shape[1] // _MOST_ROWS)]
        noise = copy_noise(
            task.loss.prepare(np.asarray(rows.predictions)[:, models]),
            np.array([task.loss.prepare(task.fill(copy)[:, models]) for copy in copies]),
        )
        return cls(models, noise, within_blend)

    def moved(self, predictor: Predictor, data: Dataset) -> Predictor:
        """One Newton step towards the best blend of the averaged models."""
        if not len(self.models):
            return predictor
        local, size = _Local(predictor, data, self.models), len(data.task.names)
        free = np.isin(self.models, predictor.columns) | (not self.within_blend)
        noise, plain = self.noise.shrunk, predictor.summary_weights(size)
        if Weighted(plain).convex and plain[self.models].sum() > 1 - 1e-9:
            start, plain = plain[self.models], np.zeros(size)
            plain[self.models] = local.on_simplex(local.cells, start, noise @ start, free)
            if isinstance(predictor, Weighted) and predictor.convex:
                return replace(predictor, weights=plain / plain.sum())
        loss, pull, moves, kept = data.task.loss, noise @ local.weights, np.zeros(size), 1.0
        if loss.probabilities or loss.positive:  # a mixture stays among the allowed values
            cells = np.concatenate([local.cells, local.blend[:, None]], axis=1)
            start, pulls = np.r_[np.zeros(len(pull)), 1], np.r_[pull, pull @ local.weights]
            *moves[self.models], kept = local.on_simplex(cells, start, pulls, np.r_[free, True])
        elif free.any():
            matrix = local.curvature(local.cells[:, free])
            moves[self.models[free]] = np.linalg.solve(matrix, pull[free] - pull[free].mean())
        return Moved(predictor, float(kept), moves, plain, bool(data.rows.y.min() >= 0))

    def gains(self, predictor: Predictor, data: Dataset) -> "Gains":
        return Gains(self, _Local(predictor, data, self.models), data.task.loss)


class _Local:
    """A predictor on a sample of the rows, and the loss around it to second order."""

    def __init__(self, predictor: Predictor, data: Dataset, models: Ints) -> None:
        rows, self.loss = _thinned(data), data.task.loss
        raw, self.y, self.masses = np.asarray(rows.predictions), rows.y, row_weights(rows)
        self.masses /= self.masses.sum()
        self.cells = self.loss.prepare(raw[:, models])
        self.blend = self.loss.linked(
            predictor.apply(self.loss, raw[:, predictor.columns], rows.context)
        )
        centred = (self.cells - self.cells.mean(axis=0), self.blend - self.blend.mean(axis=0))
        flat = np.moveaxis(centred[0], 1, -1).reshape(-1, len(models))
        self.weights = np.linalg.lstsq(flat, centred[1].ravel(), rcond=1e-6)[0]  # its linear part
        truth = np.eye(self.blend.shape[1])[self.y.astype(int)] if self.blend.ndim > 1 else None
        errors = self.blend - (self.loss.linked(self.y) if truth is None else truth)
        self.ridge = _RIDGE * float(self.masses @ np.square(errors).reshape(len(errors), -1).sum(1))

    def curvature(self, cells: Floats) -> Floats:
        matrix = disagreement_matrix(cells, self.masses)
        return matrix + (self.ridge + 1e-9 * matrix.trace() or 1) * np.eye(len(matrix))

    def towards(self, cells: Floats, origin: Floats, way: float) -> tuple[Floats, Floats]:
        """The mean loss's slope towards each of some predictions, and its curvature."""
        steps = cells - origin[:, None]
        terms = self.loss.compare(origin[:, None], self.y)
        moves = self.loss.compare(cells, self.y) - terms
        slopes = self.masses @ (self.loss.slope(terms) * moves).sum(axis=1)
        rises = self.masses @ (self.loss.value(terms + way * moves) - self.loss.value(terms))
        lengths = self.masses @ np.square(steps).reshape(*steps.shape[:2], -1).sum(axis=2)
        return slopes, 2 * (rises - way * slopes) / np.maximum(way**2 * lengths, 1e-300)

    def on_simplex(self, cells: Floats, start: Floats, pull: Floats, free: Array) -> Floats:
        """A model that the rows speak against must overcome that, to gain weight."""
        slopes, bends = self.towards(cells, np.moveaxis(cells, 1, -1) @ start, _PROBE)
        against = np.divide(slopes, bends, out=np.zeros(len(slopes)), where=bends > 0).clip(0)
        matrix, found = self.curvature(cells[:, free]), np.zeros(len(start))
        linear = 2 * ((against - pull)[free] - matrix @ start[free])
        found[free] = minimise_quadratic(matrix, linear).weights
        return found


class Gains:
    """By how much averaging lowers the mean loss of a blend, and of each model."""

    def __init__(self, averaging: Averaging, local: _Local, loss: Loss) -> None:
        self.models, self.noise, self.weights = averaging.models, averaging.noise, local.weights
        self.doubt = 0.0 if loss.quadratic else _ROUGH
        self.bends = local.towards(local.cells, local.blend, 1.0)[1]
        self.bend = float(np.median(local.towards(local.cells, local.blend, _PROBE)[1]))
        self.risks = local.masses @ loss.value(loss.compare(local.cells, local.y))

    def _by_rival(self, reading: Callable[[int], Sequence[Floats]]) -> Floats:
        """(2, models, 1 + parts): the blend's gain and each model's, as read against that model."""
        noises = (np.array(reading(place)) for place in range(len(self.models)))
        found = [
            (self.bend * self.weights @ noise @ self.weights, self.bends[j] * noise[:, j, j])
            for j, noise in enumerate(noises)
        ]
        return np.swapaxes(found, 0, 1) / 2

    @property
    def best(self) -> int:
        """The single model that is hardest to beat, once averaged."""
        ours, theirs = self._by_rival(self.noise.likeliest)[..., 0]
        return int(self.models[(self.risks - theirs + ours).argmin()])

    def allowed_for(self, fair: Estimate, names: Sequence[str], picked: bool) -> Estimate:
        """With the improvement for the means, unless nothing shows what the rival's would gain.

        Its low end takes the reading that is worst for the blend. If the rival was ``picked`` from
        the rows, it holds against every other model too.
        """
        fair = replace(fair, improvement=replace(fair.improvement, named=not picked))
        found, risk = replace(fair.by_loss or fair.improvement, named=not picked), fair.rival_risk
        known = [names[j] for j in self.models]
        if found.rival not in known or found.low is None or found.high is None or not risk:
            return fair
        place, lead = known.index(found.rival), (found.share or 0) * risk
        ours, theirs = self._by_rival(self.noise.likeliest)[:, place, 0]
        if not (left := risk - theirs) > 0:
            return fair
        shifts = np.diff(self._by_rival(self.noise.worst_for_blend), axis=0)[0]
        errors = shifts[:, 1:].std(axis=1, ddof=1) / np.sqrt(shifts.shape[1] - 1)
        unsure = np.hypot(2 * errors, self.doubt * shifts[:, 0])
        leads = lead + self.risks - self.risks[place] - shifts[:, 0]
        lows = leads - np.hypot(lead - found.low * risk, unsure)
        middle = lead - theirs + ours
        above = middle + np.hypot(found.high * risk - lead, unsure[place])
        below = min(middle, lows.min() if picked else lows[place])
        ends = np.array([middle, below, above]) / left
        share, low, high = np.minimum(ends, 1).tolist()
        return fair.averaged(replace(found, share=share, low=low, high=high, repicked=None))


def _thinned(data: Dataset) -> Batch:
    rows, step = data.task.filled(data.rows), -(-len(data.rows.y) // _MOST_ROWS)
    return replace(rows, weights=row_weights(rows)).rows(slice(None, None, step))
