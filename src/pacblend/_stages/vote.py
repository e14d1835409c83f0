"""Stages for a weighted majority vote: the tandem loss, pulled towards equal weights.

Equal weights are hard to beat when the voters are alike, as a forest's trees are, and easy to beat
when they are not. So the pull is strong until their error counts differ by more than chance.
"""

import numpy as np

from pacblend._solvers.simplex import minimise_quadratic
from pacblend._stages.schedule import Schedule
from pacblend._types import Floats

_PRIOR_ROWS = 20  # for each voter: equal weights count as much as this many rows


def vote_stages(grams: Floats, counts: Floats, schedule: Schedule) -> Floats:
    """Every stage's weights, as (orders, refits, voters), from each bucket's joint error counts."""
    stages = np.empty((len(schedule.orders), len(schedule.refits), grams.shape[1]))
    for order, fitted in zip(schedule.orders, stages, strict=True):
        gram, done, previous = np.zeros(grams.shape[1:]), 0, None
        for stage, end in enumerate(schedule.refits):
            gram, done = gram + grams[order[done:end]].sum(axis=0), end
            previous = fitted[stage] = _stage(gram, counts[order[:end]].sum(), previous)
    return stages


def _stage(gram: Floats, rows: float, start: Floats | None) -> Floats:
    voters, errors = len(gram), np.diag(gram)
    chance = errors.mean() - gram.mean()  # the variance of the error counts, if voters are alike
    if chance <= 1e-12 * errors.mean():
        return np.full(voters, 1 / voters)
    ridge = _PRIOR_ROWS * voters * chance / rows / max(1.0, errors.var() / chance)
    return minimise_quadratic(gram + ridge * np.eye(voters), start=start).weights
