"""How large a rise the alarm could have seen so far. It is an approximation."""

import numpy as np
from scipy.special import logsumexp

from pacblend._monitor.bets import LEVELS, Odds, log_growth, unspent
from pacblend._monitor.history import Tally
from pacblend._monitor.state import COARSE, State
from pacblend._monitor.watched import certificate_of
from pacblend._result.result import Result
from pacblend._types import Floats

_MOST = 2.0**20  # times the bound


def visible_loss(result: Result, state: State) -> float | None:
    """The least mean loss, kept up from the start, that gives even odds of an alarm by now.

    Losses are taken to keep the shape of those seen, and a vote's errors to grow more frequent.
    None if no loss would do.
    """
    odds = Odds.against(certificate_of(result))
    largest = np.inf if result.loss.largest is None else result.loss.largest / odds.bound
    sizes, shares = _shape(state)
    draws = Tally.of(state.history.sums).draws
    starts = np.unique(np.geomspace(1, state.steps + 1, 40).astype(np.int64)) - 1
    starts = np.union1d(starts, [state.steps])
    weights, left = -np.diff(unspent(starts)), 1 - starts[:-1] / state.steps

    def law(level: float) -> tuple[Floats, Floats]:
        if result.loss.votes:
            rate = min(1.0, level / largest)
            return np.array([0, largest]), np.array([1 - rate, rate])
        return np.minimum(level * sizes, largest), shares

    def sounds(level: float) -> bool:
        losses, chances = law(level)
        gains = odds.gains(losses)
        mean = chances @ gains
        per_draw = (mean + (gains - mean) * np.sqrt(draws / state.units)) * state.filled / draws
        growth = log_growth(per_draw, chances * draws).ravel()
        evidence = logsumexp(left[:, None] * growth, b=weights[:, None] / len(growth))
        return bool(evidence >= -np.log(state.alpha))

    low, high = 1.0, _MOST
    if not sounds(high):
        return None
    while high > 1.002 * low:
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if sounds(middle) else (middle, high)
    return float(np.dot(*law(high)) * odds.bound)


def _shape(state: State) -> tuple[Floats, Floats]:
    """The law of the losses seen, scaled to a mean of 1."""
    seen = np.flatnonzero(state.shape)
    sizes, shares = LEVELS[::COARSE][seen], state.shape[seen] / state.units
    mean = sizes @ shares
    return (sizes / mean, shares) if mean else (np.ones(1), np.ones(1))
