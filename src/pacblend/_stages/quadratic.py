"""The default stage under quadratic losses. docs/default-stage.md explains each term.

Leading axes stack the problems of several orders, which shares Python's overhead and nothing else.
"""

from typing import Any, NamedTuple

import numpy as np

from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._machine import shares
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._stages.schedule import Schedule
from pacblend._types import Floats, Ints


class Tuning(NamedTuple):
    """The constants that benchmarks/stage_search.py varies."""

    spread: float = 34.0
    distance: float = 24.0
    softness: float = 4.0
    ridge: float = 135.0
    catch_up: float = 0.8
    aside: float = 0.5


TUNING = Tuning()
_RIDGE_FLOOR = 0.03  # the ridge on a model that has had no weight yet
_STACKED_CELLS = 50_000  # larger stacks of Gram matrices fall out of the cache


class Objective(NamedTuple):
    """θᵀ·matrix·θ + linear·θ"""

    matrix: Floats
    linear: Floats


def aside_weight(kept: Floats, aside: Floats, share: float, tuning: Tuning = TUNING) -> Floats:
    """How much the units set aside count, given each model's total loss on both kinds.

    They show which models can be wild. The cap stops a wild target from drowning the other rows.
    """
    weight, least, floor = tuning.aside * share, kept.min(axis=-1), aside.min()
    return np.divide(least, floor, out=np.full(least.shape, weight), where=weight * floor > least)


def with_aside(kept: Floats, aside: Floats, share: float, tuning: Tuning = TUNING) -> Floats:
    weight = aside_weight(_diagonal(kept), aside.diagonal(), share, tuning)
    return kept + weight[..., None, None] * aside


def spread_share(rows: Floats, share: float, tuning: Tuning = TUNING) -> Floats:
    """How far the blend's risk gives way to the mean risk of its models."""
    return tuning.spread / (tuning.spread + 1 + rows * share)


def objective(
    gram: Floats, rows: Any, share: float, past: Floats, tuning: Tuning = TUNING
) -> Objective:
    """The penalised total loss on ``rows`` rows, which are this ``share`` of the buckets.

    ``past`` is the mean of the order's earlier stages, or zeros.
    """
    rows, risks = np.maximum(rows, 1)[..., None], _diagonal(gram)
    least, spread = risks.min(axis=-1, keepdims=True), spread_share(rows, share, tuning)
    with np.errstate(over="ignore"):  # a perfect model makes the penalties 0, whatever the centre
        centre = np.exp((least - risks) / np.where(least > 0, least, 1) * (rows / tuning.softness))
    centre /= centre.sum(axis=-1, keepdims=True)
    pull = _times(gram, centre)
    distances = np.sqrt(np.maximum(risks - 2 * pull + np.vecdot(pull, centre)[..., None], 0))
    matrix, diagonal = (1 - spread[..., None]) * gram, np.arange(risks.shape[-1])
    ridge = tuning.ridge * share**1.5 * least / rows
    matrix[..., diagonal, diagonal] += ridge * (_RIDGE_FLOOR + past)
    linear = spread * risks + tuning.distance * np.sqrt(least / share) / rows * distances
    return Objective(matrix, linear)


def gram_stage(
    gram: Floats,
    rows: Any,
    share: float,
    past: Floats,
    settled: float,
    start: Floats | None = None,
    tuning: Tuning = TUNING,
) -> Floats:
    """The weights that best complete ``past``, which is a part ``settled`` of the order's mean."""
    matrix, linear = objective(gram, rows, share, past, tuning)
    lean = tuning.catch_up * settled
    linear = (linear + 2 * lean * _times(matrix, past)) / (1 - lean)
    weights = np.full(past.shape, 1 / past.shape[-1])
    for own, count in np.ndenumerate(rows):
        if count:
            guess = None if start is None else start[own]
            weights[own] = minimise_quadratic(matrix[own], linear[own], guess).weights
    return weights


def gram_stages(
    grams: Floats, counts: Floats, schedule: Schedule, tuning: Tuning = TUNING
) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each bucket's Gram matrix and size.

    ``grams[ASIDE]`` is that of the units set aside.
    """
    stacks = shares(
        list(schedule.orders), 1 + len(schedule.orders) * grams[0].size // _STACKED_CELLS
    )
    return np.concatenate(
        [_stacked(grams, counts, np.array(own), schedule, tuning) for own in stacks]
    )


def _stacked(
    grams: Floats, counts: Floats, orders: Ints, schedule: Schedule, tuning: Tuning
) -> Floats:
    stages = np.empty((len(orders), len(schedule.refits), grams.shape[1]))
    kept, past = np.zeros((len(orders), *grams.shape[1:])), np.zeros_like(stages[:, 0])
    rows, done, previous = counts[orders].cumsum(axis=1), 0, None
    for stage, (end, settled) in enumerate(zip(schedule.refits, schedule.settled(), strict=True)):
        for total, buckets in zip(kept, orders[:, done:end].tolist(), strict=True):
            for bucket in buckets:
                total += grams[bucket]
        gram = with_aside(kept, grams[ASIDE], end / BUCKETS, tuning)
        previous = gram_stage(
            gram, rows[:, end - 1], end / BUCKETS, past, settled, previous, tuning
        )
        stages[:, stage], past, done = previous, settled * past + (1 - settled) * previous, end
    return stages


def _diagonal(matrix: Floats) -> Floats:
    return matrix.diagonal(axis1=-2, axis2=-1)


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]
