"""A metric of the blend and of its rival, on predictions that were made without their rows."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pacblend._errors import InputError
from pacblend._estimate.paired import Share, caution, critical
from pacblend._estimate.questions import Questions, Threshold
from pacblend._improvement import FEWEST
from pacblend._losses import Loss, make_loss
from pacblend._metrics import Metric
from pacblend._metrics.base import Reads
from pacblend._metrics.labelling import EVEN, LabelRule
from pacblend._metrics.tuning import FEWEST_OF_A_CLASS, MOST_GRADES, tuned, unseen_labels
from pacblend._types import Array, Floats, Ints

RESAMPLES = 200
_RESAMPLED_ROWS = 10_000  # a larger table's resamples are smaller than it, and scaled to suit
_RESAMPLED_OF_A_CLASS = 200


@dataclass(frozen=True)
class MetricScore:
    """One metric of the blend and of its rival, on the same rows."""

    name: str
    blend: float | None  # None where the metric is not defined, as AUC is not on one class
    rival: float | None
    low: float | None = None  # an approximate 95% interval for blend − rival
    high: float | None = None
    label: str = ""
    reads: Reads = "numbers"
    higher_is_better: bool = False

    @classmethod
    def of(cls, metric: Metric, *figures: float | None) -> Self:
        blend, rival, low, high = (*figures, None, None)[:4]
        facts = metric.label, metric.reads, metric.higher_is_better
        return cls(metric.name, blend, rival, low, high, *facts)

    @property
    def worse(self) -> bool:
        """Whether the whole interval is on the rival's side."""
        if self.low is None or self.high is None:
            return False
        return self.high < 0 if self.higher_is_better else self.low > 0

    def saved(self, metric: Metric) -> Share:
        """The share of the rival's distance from a perfect score that the blend saves."""
        if self.blend is None or self.rival is None or metric.shortfall(self.rival) <= 0:
            return Share(None)
        unit = metric.shortfall(self.rival) * (1 if self.higher_is_better else -1)
        share = (self.blend - self.rival) / unit + 0.0
        if self.low is None or self.high is None:
            return Share(share)
        low, high = sorted((self.low / unit + 0.0, self.high / unit + 0.0))
        return Share(share, low, min(high, max(share, 1.0)))


class Guesses(NamedTuple):
    values: Array  # numbers, or probabilities: of the second class, or (rows, classes)
    labels: Array | None = None  # class numbers

    def read_by(self, metric: Metric) -> Array:
        return self.labels if metric.reads == "labels" and self.labels is not None else self.values

    def at(self, rows: Ints) -> "Guesses":
        return Guesses(self.values[rows], None if self.labels is None else self.labels[rows])


@dataclass(frozen=True, eq=False)
class Targets:
    """Some rows, on which any predictor's `Guesses` can be scored."""

    loss: Loss
    y: Floats
    weights: Floats
    parts: Ints  # rows of different parts are taken as independent
    blocks: Ints
    forward: bool = False  # a block may learn from the earlier ones only
    grades: tuple[float, ...] = ()  # a numeric target's values, if a metric reads them as labels

    def for_questions(self, asked: Questions) -> "Targets":
        """With the grades, if a metric reads a numeric target as labels."""
        if self.loss.classifies or not any(m and m.ordinal for m in (*asked.metrics, asked.lead)):
            return self
        fixed = asked.thresholds[0] if asked.thresholds else None
        grades = np.union1d(self.y, fixed.grades if isinstance(fixed, LabelRule) else ())
        if len(grades) > MOST_GRADES:
            raise InputError(
                f"Kappa is for a target with at most {MOST_GRADES} grades, and this one has "
                f"{len(grades):,} distinct values."
            )
        return replace(self, grades=tuple(grades.tolist()))

    @property
    def classes(self) -> Array:
        """Each row's class number."""
        return np.searchsorted(self.grades, self.y) if self.grades else self.y

    def at(self, rows: Ints) -> "Targets":
        y, weights = self.y[rows], self.weights[rows]
        return replace(self, y=y, weights=weights, parts=self.parts[rows], blocks=self.blocks[rows])

    def rule(self, values: Array, tune: Metric | None, fixed: Threshold = EVEN) -> LabelRule | None:
        """How these predictions become labels. None if they are labels, or never become any."""
        if not (self.loss.probabilities or self.grades):
            return None
        if isinstance(fixed, LabelRule):
            return fixed
        usual = LabelRule.untuned(values, fixed, self.grades)
        return usual if tune is None else tuned(tune, self.classes, values, self.weights, usual)

    def guesses(self, values: Array, tune: Metric | None, fixed: Threshold = EVEN) -> Guesses:
        """A tuned rule is chosen again without each block."""
        if (usual := self.rule(values, None, fixed)) is None:
            return Guesses(values, values if self.loss.votes else None)
        if tune is not None:
            rows = self.classes, values, self.weights
            return Guesses(values, unseen_labels(tune, *rows, usual, self.blocks, self.forward))
        labels = usual.numbers(values)
        if usual.grades:  # a rule from other rows may know fewer grades
            labels = np.searchsorted(self.grades, usual.grades)[labels]
        return Guesses(values, labels)

    def score(self, metric: Metric, guesses: Guesses) -> float | None:
        y = self.classes if metric.reads == "labels" else self.y
        return metric.score(y, guesses.read_by(metric), self.weights)

    def paired(
        self, metric: Metric, sides: tuple[Guesses, Guesses], seed: int, resamples: int = RESAMPLES
    ) -> MetricScore:
        """The blend against its rival, by a bootstrap that resamples each part whole."""
        blend, rival = (self.score(metric, side) for side in sides)
        numbers, parts = np.unique(self.parts, return_inverse=True)
        rarest = _rarest(self.y, parts) if self.loss.classifies else len(numbers)
        if blend is None or rival is None or len(numbers) < FEWEST or rarest < FEWEST_OF_A_CLASS:
            return MetricScore.of(metric, blend, rival)
        share = min(1.0, max(_RESAMPLED_ROWS / len(self.y), _RESAMPLED_OF_A_CLASS / rarest))
        drawn, rng = math.ceil(share * len(numbers)), np.random.default_rng([seed, 2])
        order, sizes = np.argsort(parts, kind="stable"), np.bincount(parts)
        firsts, differences = sizes.cumsum() - sizes, []
        for _ in range(resamples):
            picks = rng.integers(len(numbers), size=drawn)
            counts = sizes[picks]
            starts = np.repeat(firsts[picks] - (counts.cumsum() - counts), counts)
            rows = order[starts + np.arange(len(starts))]
            resample = self.at(rows)
            ours, theirs = (resample.score(metric, side.at(rows)) for side in sides)
            if ours is not None and theirs is not None:
                differences.append(ours - theirs)
        if 2 * len(differences) < resamples:
            return MetricScore.of(metric, blend, rival)
        reach = critical(len(numbers)) * _deviation(differences) * math.sqrt(drawn / len(numbers))
        tail = self._caution(metric, sides, parts) * metric.shortfall(rival)
        below, above = (reach + tail, reach) if metric.higher_is_better else (reach, reach + tail)
        return MetricScore.of(metric, blend, rival, blend - rival - below, blend - rival + above)

    def _caution(self, metric: Metric, sides: tuple[Guesses, Guesses], parts: Ints) -> float:
        """For rare large errors, which no resample holds. Ranks and labels have none."""
        if not (metric.exact or metric.reads == "numbers"):
            return 0.0
        loss = make_loss({"loss": metric.loss})
        if sides[0].values.ndim == 2:
            loss = loss.for_classes(sides[0].values.shape[1])
        with np.errstate(all="ignore"):
            losses = (loss.model_losses(side.values[:, None], self.y)[:, 0] for side in sides)
            totals: list[Array] = [np.bincount(parts, self.weights * side) for side in losses]
            return caution(*totals)


def _deviation(values: list[float]) -> float:
    size = max(map(abs, values)) or 1.0
    return size * float(np.std(np.divide(values, size), ddof=1))


def _rarest(y: Array, parts: Ints) -> int:
    """In how many parts the rarer of the two commonest classes occurs."""
    counts = sorted(len(np.unique(parts[y == label])) for label in np.unique(y))
    return counts[-2] if len(counts) > 1 else 0
