"""Tuning how predictions become labels: a threshold, cuts between grades, or class factors."""

from dataclasses import replace

import numpy as np

from pacblend._metrics.base import Metric
from pacblend._metrics.labelling import EVEN, LabelRule, expected_grade
from pacblend._metrics.named import METRICS
from pacblend._types import Array, Floats, Ints

FEWEST_OF_A_CLASS = 10
MOST_GRADES = 50
THRESHOLD_METRICS = tuple(name for name, metric in METRICS.items() if metric.reads == "labels")

_TRIED_BY_CALLING = 40  # thresholds, for a user's function
_PLACES = 200  # where a cut between grades may lie
_ROUNDS = 10
_POWERS = (0, 0.25, -0.25, 0.5, -0.5, 0.75, -0.75, 1, -1)  # of a tie, the earliest wins


def enough_to_tune(y: Array) -> bool:
    """Whether two of the classes, given by number, have enough rows each."""
    return bool(np.count_nonzero(np.bincount(y.astype(np.intp)) >= FEWEST_OF_A_CLASS) >= 2)


def tuned(metric: Metric, y: Array, values: Floats, weights: Floats, usual: LabelRule) -> LabelRule:
    """The rule that scores best on these rows, or the ``usual`` one if they are too few."""
    if not enough_to_tune(y):
        return usual
    if values.ndim == 1 and not usual.grades:
        return LabelRule(cuts=(_threshold(metric, y, values, weights),))
    if metric.ordinal:
        classes = len(usual.grades or usual.factors)
        cuts = _cuts(metric, y, expected_grade(values), weights, classes)
        return replace(usual, cuts=cuts, factors=())
    return _factors(metric, y, values, weights)


def best_score(metric: Metric, y: Array, shipped: Floats, weights: Floats) -> float | None:
    """The score of numbers or probabilities. If the metric reads labels, at the best rule."""
    if metric.reads != "labels":
        return metric.score(y, shipped, weights)
    grades: tuple[float, ...] = ()
    if metric.ordinal and shipped.ndim == 1:  # two classes are two grades
        values, y = np.unique(y, return_inverse=True)
        if len(values) > MOST_GRADES:
            return None
        grades = tuple(values.tolist())
    rule = tuned(metric, y, shipped, weights, LabelRule.untuned(shipped, EVEN, grades))
    return metric.score(y, rule.numbers(shipped), weights)


def unseen_labels(
    metric: Metric,
    y: Array,
    values: Floats,
    weights: Floats,
    usual: LabelRule,
    blocks: Ints,
    forward: bool,
) -> Ints:
    """Each block's, by a rule tuned on the others or, going ``forward``, on the earlier ones."""
    labels = np.empty(len(y), np.intp)
    for block in np.unique(blocks):
        seen = blocks < block if forward else blocks != block
        rule = tuned(metric, y[seen], values[seen], weights[seen], usual)
        labels[blocks == block] = rule.numbers(values[blocks == block])
    return labels


def _counts_below(places: Ints, y: Array, weights: Floats, classes: int) -> Floats:
    """(places + 1, classes): the weight of each class's rows that come before each place."""
    cells = np.bincount(places * classes + y.astype(np.intp), weights, (places.max() + 1) * classes)
    return np.vstack([np.zeros(classes), cells.reshape(-1, classes).cumsum(axis=0)])


def _midpoints(values: Floats) -> Floats:
    middle = (values[:-1] + values[1:]) / 2
    return np.where(middle < values[1:], middle, values[:-1])  # neighbouring floats have none


def _threshold(metric: Metric, y: Array, chances: Floats, weights: Floats) -> float:
    """Midway between two probabilities. Of those that score alike, the nearest to a half."""
    values, places = np.unique(chances, return_inverse=True)
    below = _counts_below(places, y, weights, 2)
    possible = slice(int(values[0] <= 0), None)  # no cut lies below a probability of 0
    cuts = _midpoints(np.r_[0, values, 1])[possible]
    if metric.of_confusion is not None:
        scores = metric.of_confusion(np.stack([below, below[-1] - below], axis=2)[possible])
    else:
        tried = np.searchsorted(cuts, np.r_[EVEN, np.linspace(0, 1, _TRIED_BY_CALLING // 2)])
        tried = np.r_[tried, np.linspace(0, len(cuts), _TRIED_BY_CALLING // 2).astype(np.intp)]
        cuts = cuts[np.unique(tried.clip(max=len(cuts) - 1))]
        scores = np.array([_merit(metric, y, 1 * (chances > cut), weights) for cut in cuts])
    best = cuts[scores >= scores.max() - 1e-12 * abs(scores.max())]
    return float(best[np.abs(best - EVEN).argmin()])


def _merit(metric: Metric, y: Array, labels: Ints, weights: Floats) -> float:
    score = metric.score(y, labels, weights)
    return -np.inf if score is None else -metric.shortfall(score)


def _cuts(
    metric: Metric, y: Array, values: Floats, weights: Floats, classes: int
) -> tuple[float, ...]:
    """Start where each grade is given as often as it occurs, then move one cut at a time."""
    assert metric.of_confusion is not None
    distinct = np.unique(values)
    reach = 1 + np.abs(distinct).max()
    points = _midpoints(np.r_[-2 * reach, distinct, 2 * reach])
    points = points[np.unique(np.linspace(0, len(points) - 1, _PLACES).round().astype(np.intp))]
    below = _counts_below(np.searchsorted(points, values) - 1, y, weights, classes)
    # The two ends are no cuts: they stand for no rows and for all of them.
    ends = np.searchsorted(below.sum(axis=1), np.r_[0, below[-1].cumsum()]).clip(max=len(below) - 1)
    ends[-1] = len(below) - 1
    for _ in range(_ROUNDS):
        before = ends.copy()
        for k in range(1, classes):
            options = np.tile(ends, (ends[k + 1] - ends[k - 1] + 1, 1))
            options[:, k] = np.arange(ends[k - 1], ends[k + 1] + 1)
            scores = metric.of_confusion(np.diff(below[options], axis=1).swapaxes(1, 2))
            ends = options[scores.argmax()]
        if (ends == before).all():
            break
    return tuple(points[ends[1:-1]].tolist())


def _factors(metric: Metric, y: Array, chances: Floats, weights: Floats) -> LabelRule:
    """One power of each class's rarity. A free factor for each class would fit noise."""
    totals = np.bincount(y.astype(np.intp), weights, chances.shape[1])
    rarity = totals.max() / np.maximum(totals, totals[totals > 0].min())
    rules = [LabelRule(factors=tuple((rarity**power).tolist())) for power in _POWERS]
    return max(rules, key=lambda rule: _merit(metric, y, rule.numbers(chances), weights))
