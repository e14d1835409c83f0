"""The probability above which the second of two classes is predicted."""

from collections.abc import Callable

import numpy as np

from pacblend._predictors import EVEN
from pacblend._types import Array, Floats, Ints

FEWEST_OF_A_CLASS = 10

# From the weight of the true and the false alarms, and that of all the positive rows.
_SCORES: dict[str, Callable[[Floats, Floats, float], Floats]] = {
    "accuracy": lambda hits, alarms, _: hits - alarms,
    "f1": lambda hits, alarms, positive: hits / (hits + alarms + positive),
}
THRESHOLD_METRICS = tuple(_SCORES)


def enough_of_each(y: Array) -> bool:
    return FEWEST_OF_A_CLASS <= int(np.count_nonzero(y)) <= len(y) - FEWEST_OF_A_CLASS


def best_threshold(metric: str, y: Array, chances: Floats, weights: Floats) -> float:
    """The cut that scores best, midway between two probabilities; 0.5 if a class is too rare."""
    if not enough_of_each(y):
        return EVEN
    values, places = np.unique(-chances, return_inverse=True)
    hits, alarms = (np.r_[0, np.bincount(places, weights * own).cumsum()] for own in (y, 1 - y))
    above, below = np.r_[1, -values], np.r_[-values, 0]
    cuts = (above + below) / 2
    cuts = np.where(cuts < above, cuts, below)  # neighbouring floats have no midpoint
    scores = _SCORES[metric](hits, alarms, hits[-1])
    if below[-2] <= 0:  # no cut lies below a probability of 0
        scores[-1] = -np.inf
    best = cuts[scores >= scores.max() - 1e-12 * abs(scores.max())]
    return float(best[np.abs(best - EVEN).argmin()])


def unseen_thresholds(
    metric: str, y: Array, chances: Floats, weights: Floats, blocks: Ints, forward: bool
) -> Floats:
    """Each row's cut, chosen on the other blocks or, going ``forward``, on the earlier ones."""
    cuts = np.empty(len(y))
    for block in np.unique(blocks):
        seen = blocks < block if forward else blocks != block
        cuts[blocks == block] = best_threshold(metric, y[seen], chances[seen], weights[seen])
    return cuts
