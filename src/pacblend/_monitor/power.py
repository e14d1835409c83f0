"""How large a rise in the loss the alarms could have seen so far. It is an approximation."""

import numpy as np
from scipy.special import logsumexp

from pacblend._losses import Loss
from pacblend._monitor.alarms import CERTIFICATE, Alarms
from pacblend._monitor.bets import HIGHEST, LEVELS, Odds, log_growth, unspent
from pacblend._monitor.course import Course
from pacblend._monitor.history import DrawSums
from pacblend._monitor.state import COARSE
from pacblend._types import Floats


def visible_loss(loss: Loss, alarms: Alarms, course: Course, shape: Floats) -> float | None:
    """The least mean loss, kept up from the start, that gives even odds of an alarm by now.

    Losses are taken to keep the ``shape`` of those seen, and a vote's errors to grow more frequent.
    None if no loss would do.
    """
    if not course.steps:
        return None
    tests = [(alarms.odds, alarms.kinds[CERTIFICATE].threshold)]
    if worse := alarms.kinds.get("worse"):
        (limit,) = worse.limits
        odds = Odds(limit.ceiling * limit.one, np.array([1 / limit.ceiling]), np.ones(1))
        tests.append((odds, worse.threshold))
    found = (_visible(loss, odds, threshold, course, shape) for odds, threshold in tests)
    return min((level for level in found if level is not None), default=None)


def _visible(
    loss: Loss, odds: Odds, threshold: float, course: Course, shape: Floats
) -> float | None:
    largest = np.inf if loss.largest is None else loss.largest / odds.bound
    sizes, shares = _law(shape)
    draws = DrawSums.of(course.history.sums).draws
    starts = np.unique(np.geomspace(1, course.steps + 1, 40).astype(np.int64)) - 1
    starts = np.union1d(starts, [course.steps])
    weights, left = -np.diff(unspent(starts)), 1 - starts[:-1] / course.steps

    def law(level: float) -> tuple[Floats, Floats]:
        if loss.votes:
            rate = min(1.0, level / largest)
            return np.array([0, largest]), np.array([1 - rate, rate])
        return np.minimum(level * sizes, largest), shares

    def sounds(level: float) -> bool:
        losses, chances = law(level)
        gains = odds.payoffs(losses) - 1
        mean = (gains @ chances)[:, None]
        per_draw = (mean + (gains - mean) * np.sqrt(draws / course.units)) * course.filled / draws
        growth = log_growth(1 + per_draw, chances * draws).ravel()
        evidence = logsumexp(left[:, None] * growth, b=weights[:, None] / len(growth))
        return bool(evidence >= np.log(threshold))

    low, high = 1.0, HIGHEST
    if not sounds(high):
        return None
    while high > 1.002 * low:
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if sounds(middle) else (middle, high)
    return float(np.dot(*law(high)) * odds.bound)


def _law(shape: Floats) -> tuple[Floats, Floats]:
    """That of the losses seen, scaled to a mean of 1."""
    seen = np.flatnonzero(shape)
    sizes, shares = LEVELS[::COARSE][seen], shape[seen] / shape.sum()
    mean = sizes @ shares
    return (sizes / mean, shares) if mean else (np.ones(1), np.ones(1))
