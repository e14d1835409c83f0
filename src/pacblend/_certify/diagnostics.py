"""Facts about a table that explain a result. None of them feeds back into a blend or a bound."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pacblend._certify.cuts import SINGLE_CUTS, scales_from
from pacblend._certify.region import Region
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.extremes import LOSS, Extremes
from pacblend._engine.hashing import tie_breaks
from pacblend._engine.summaries import gram
from pacblend._predictors import Predictor, Weighted, predicted_classes
from pacblend._types import Floats, Ints

WILD_FACTOR = 4
_SAMPLE = 4096  # about this many units, in evenly spaced pairs of neighbours
_WATCHED, _BEST = 24, 3
_COVERAGES = (0.995, 0.99, 0.98, 0.95, 0.9, 0.8)


@dataclass(frozen=True)
class Diagnostics:
    """Models are given by their position, and risks are measured on the table's own rows."""

    units: int
    risks: tuple[float, ...]
    constant_risk: float
    perfect: tuple[int, ...]  # models that equal the target
    copies: tuple[list[int], ...]  # sets of models with the same predictions
    wild: tuple[int, ...]  # the few models whose errors set the scale of the bound
    watched: tuple[int, ...]  # the heaviest and the best models
    correlation: tuple[list[float], ...]  # of the watched models' errors, not centred
    serial_correlation: float  # of neighbouring units' losses, by rank
    sampled: int  # how many units the last two come from
    levels: tuple[list[float], ...]  # coverage, largest loss, scaled loss's mean and mean square
    stage_spread: tuple[list[float], ...] = ()  # each weight's 10th and 90th percentile


class Diagnosis:
    """Gathers the diagnostics while the last pass runs."""

    def __init__(self, region: Region, cap: float, predictor: Predictor, risks: Floats) -> None:
        self.region, self.cap, self.predictor, self.risks = region, cap, predictor, risks
        self.stride = max(1, region.units // _SAMPLE)
        weights = predictor.summary_weights(len(risks))
        # Scores that stand in for those of a lower coverage's cuts, in units of the blend's cap.
        self.scales = np.ones(len(risks))
        if isinstance(predictor, Weighted) and predictor.convex:
            self.scales = scales_from(np.tile(risks, (SINGLE_CUTS, 1)))
            self.scales /= replace(region.limits, values=self.scales).blend(weights)
        self.by_interest = np.lexsort((risks, -np.abs(weights)))
        self.models, self.watched = np.arange(len(risks)), np.sort(self.by_interest[:_WATCHED])
        self.peaks = np.zeros(len(risks))
        order = np.argsort(risks)
        level = np.flatnonzero(np.diff(risks[order]) <= 1e-10 * risks[order][1:])
        self.suspects = np.union1d(order[level], order[level + 1])  # only these can be copies

    def narrow(self, needed: Ints, extremes: Extremes | None) -> Ints | None:
        """From now on, look only at these models and a few more. None if it must see them all."""
        if extremes and (known := extremes.peaks(self.region.aside)) is not None:
            self.peaks = known
        if self._seeks_wild():
            return None
        self.models = np.unique(np.r_[needed, self.suspects, np.argsort(self.risks)[:_BEST]])
        self.watched = np.sort(self.by_interest[np.isin(self.by_interest, self.models)][:_WATCHED])
        return self.models

    def fresh(self) -> Self:
        """An empty one for a run of rows."""
        self = copy(self)
        self.prints = np.zeros(len(self.suspects), dtype=np.uint64)
        self.errors = np.zeros((len(self.watched),) * 2)
        self.sample: list[Floats] = []
        self.mistakes = 0.0
        return self

    def take(self, bucketed: Bucketed, losses: Floats, uses: Ints) -> None:
        """``losses`` is (units, orders), and ``uses`` says how many orders score each bucket."""
        loss, batch = bucketed.task.loss, bucketed.batch
        sampled = np.zeros(batch.units, dtype=bool)
        for first in (0, 1):
            sampled[(first - batch.start) % (2 * self.stride) :: 2 * self.stride] = True
        units = np.flatnonzero(sampled.take(bucketed.units))
        means = losses[units].sum(axis=1) / np.maximum(uses[bucketed.buckets[units]], 1)
        scores = (bucketed.values(units)[:, LOSS] / self.scales)[:, self.models].max(axis=1)
        self.sample.append(np.array([bucketed.numbers(units), scores, means]))
        errors = bucketed.model_terms(bucketed.rows_of(units))[:, :, self.watched]
        self.errors += gram(loss.errors(errors))
        if len(self.suspects):
            self._fingerprint(bucketed)
        if self._seeks_wild():
            self._peak(bucketed)
        if loss.classifies:
            cells = batch.predictions[:, self.predictor.columns]
            picked = predicted_classes(self.predictor, loss, cells, batch.context)
            self.mistakes += float(
                bucketed.total((picked != batch.y)[bucketed.rows].astype(np.float64))
            )

    def _fingerprint(self, bucketed: Bucketed) -> None:
        values = np.add(bucketed.batch.predictions[:, self.suspects], 0.0, dtype=np.float64)
        bits = np.ascontiguousarray(values).view(np.uint64).reshape(*values.shape[:2], -1)
        cells = np.arange(len(bits) * bits.shape[2]) + bucketed.batch.start * bits.shape[2]
        keys = tie_breaks(0, cells).reshape(len(bits), 1, -1) | np.uint64(1)
        self.prints += ((bits ^ (bits >> np.uint64(32))) * keys).sum(axis=(0, 2))

    def _peak(self, bucketed: Bucketed) -> None:
        aside = bucketed.among(self.region.aside)
        high = bucketed.scores > self.cap / WILD_FACTOR
        high[aside[bucketed.scores[aside] > self.cap]] = False
        if high.any():
            losses = bucketed.values(np.flatnonzero(high))[:, LOSS]
            self.peaks = np.maximum(self.peaks, losses.max(axis=0))

    def _seeks_wild(self) -> bool:
        return len(self.region.aside) > 0 and self._wild() is not None

    def _wild(self) -> tuple[int, ...] | None:
        """The models whose losses come near the scale, or None once too many do to stand out."""
        wild, models = np.flatnonzero(self.peaks > self.cap / WILD_FACTOR), len(self.peaks)
        return tuple(wild.tolist()) if len(wild) <= min(models // 2, 1 + models // 10) else None

    def merge(self, later: Self) -> None:
        self.prints += later.prints
        self.peaks = np.maximum(self.peaks, later.peaks)
        self.errors += later.errors
        self.sample += later.sample
        self.mistakes += later.mistakes

    def diagnostics(self, constant_risk: float, spread: Floats | None) -> Diagnostics:
        numbers, scores, losses = np.concatenate(self.sample, axis=1)
        copies: dict[int, list[int]] = {}
        for model, mark in zip(self.suspects.tolist(), self.prints.tolist(), strict=True):
            copies.setdefault(mark, []).append(model)
        sizes = np.sqrt(np.diag(self.errors))
        sizes[sizes == 0] = 1
        return Diagnostics(
            units=self.region.units,
            risks=tuple(self.risks.tolist()),
            constant_risk=constant_risk,
            perfect=tuple(
                np.flatnonzero(self.risks <= self.region.loss.least * (1 + 1e-9)).tolist()
            ),
            copies=tuple(models for models in copies.values() if len(models) > 1),
            wild=self._wild() or (),
            watched=tuple(self.watched.tolist()),
            correlation=tuple((self.errors / sizes / sizes[:, None]).round(3).tolist()),
            serial_correlation=_serial_correlation(losses[np.argsort(numbers)]),
            sampled=len(numbers),
            levels=tuple(self._levels(scores, losses)),
            stage_spread=() if spread is None else tuple(spread.tolist()),
        )

    def _levels(self, scores: Floats, losses: Floats) -> list[list[float]]:
        """The region itself, and smaller ones as the sample shows them."""
        order = np.argsort(scores)
        scores, losses = scores[order], losses[order]
        levels = [(self.region.coverage, self.cap, self.region.kept / self.region.units)]
        for share in _COVERAGES:
            if share < self.region.coverage:
                # The share of units kept for a coverage is higher than it by about this much.
                kept = share + 2.3 * np.sqrt(share * (1 - share) / self.region.units)
                place = min(int(kept * len(scores)), len(scores) - 1)
                levels.append((share, min(float(scores[place]), self.cap), min(kept, 1)))
        found = []
        for share, scale, kept in levels:
            scaled = np.minimum(losses[: max(1, round(kept * len(losses)))], scale) / (scale or 1)
            found.append([share, scale, float(scaled.mean()), float(np.square(scaled).mean())])
        return found


def _serial_correlation(losses: Floats) -> float:
    ordered = np.sort(losses)
    ranks = np.searchsorted(ordered, losses) + np.searchsorted(ordered, losses, side="right")
    pairs = (ranks - ranks.mean())[: len(ranks) // 2 * 2].reshape(-1, 2)
    return float(2 * pairs[:, 0] @ pairs[:, 1] / (np.square(pairs).sum() or 1))
