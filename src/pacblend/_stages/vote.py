"""Stages for a weighted majority vote: the tandem loss, pulled towards equal weights.

Equal weights are hard to beat when the voters are alike, as a forest's trees are, and easy to beat
when they are not. So the pull is strong until their error counts differ by more than chance.
"""

import numpy as np

from pacblend._solvers.simplex import minimise_quadratic
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import equal_masses, to_effective
from pacblend._stages.pruning import allowance, pruned
from pacblend._stages.quadratic import curvatures
from pacblend._stages.schedule import Schedule
from pacblend._types import Floats

_PRIOR_ROWS = 20  # for each voter: equal weights count as much as this many rows


def vote_stages(
    grams: Floats,
    counts: Floats,
    schedule: Schedule,
    stalls: Stalls | None = None,
    masses: Floats | None = None,
) -> Floats:
    """Every stage's weights, as (orders, refits, voters), from each bucket's joint error counts."""
    stages = np.empty((len(schedule.orders), len(schedule.refits), grams.shape[1]))
    masses = equal_masses(counts) if masses is None else masses
    for order, fitted in zip(schedule.orders, stages, strict=True):
        gram, done, previous = np.zeros(grams.shape[1:]), 0, None
        for stage, end in enumerate(schedule.refits):
            gram, done = gram + grams[order[done:end]].sum(axis=0), end
            sums, past = masses[order[:end]].sum(axis=0), fitted[:stage].sum(axis=0)
            factor = to_effective(counts[order[:end]].sum(), sums)
            fitted[stage] = previous = _stage(
                factor * gram, factor * sums[0], past, previous, stalls or Stalls()
            )
    return stages


def _stage(gram: Floats, rows: float, past: Floats, start: Floats | None, stalls: Stalls) -> Floats:
    voters, errors = len(gram), np.diag(gram)
    chance = errors.mean() - gram.mean()  # the variance of the error counts, if voters are alike
    if chance <= 1e-12 * errors.mean():
        return np.full(voters, 1 / voters)
    ridge = _PRIOR_ROWS * voters * chance / rows / max(1.0, errors.var() / chance)
    matrix = gram + ridge * np.eye(voters)
    weights = stalls.weights_of(minimise_quadratic(matrix, start=start), errors.min())
    total = weights @ gram @ weights
    return pruned(weights, past, curvatures(matrix, weights), allowance(total, total / rows))
