"""The default stage under quadratic losses. docs/theory/stages.md explains each term.

Leading axes stack the problems of several orders, which shares Python's overhead and nothing else.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._machine import shares
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import effective_rows, equal_masses
from pacblend._stages.pruning import allowance, pruned
from pacblend._stages.schedule import CATCH_UP, Schedule
from pacblend._types import Floats


class Constants(NamedTuple):
    """The constants that benchmarks/stage_search.py varies."""

    caution: float = 34.0
    softness: float = 6.0
    ridge: float = 8.0
    catch_up: float = CATCH_UP
    aside: float = 0.6


CONSTANTS = Constants()
_HEAVIEST_TAILS = 5  # or one wild row would flatten the weights
_STACKED_CELLS = 50_000  # larger stacks of Gram matrices fall out of the cache


class SoFar(NamedTuple):
    """What a stage knows of its order's buckets so far."""

    gram: Floats  # of the residuals, the unit set aside included
    rows: Any
    share: float  # of all the buckets
    swings: Floats  # (any number, models), from `bucket_swings`


class Quadratic(NamedTuple):
    """θᵀ·matrix·θ + linear·θ"""

    matrix: Floats
    linear: Floats


def aside_weight(
    kept: Floats, aside: Floats, share: float, constants: Constants = CONSTANTS
) -> Floats:
    """How much the unit set aside counts, given each model's total loss on it and on the rest.

    It shows which models can be wild. The cap stops a wild target from drowning the other rows.
    """
    weight, least, floor = constants.aside * share, kept.min(axis=-1), aside.min()
    return np.divide(least, floor, out=np.full(least.shape, weight), where=weight * floor > least)


def with_aside(
    kept: Floats, aside: Floats, share: float, constants: Constants = CONSTANTS
) -> Floats:
    weight = aside_weight(_diagonal(kept), aside.diagonal(), share, constants)
    return kept + weight[..., None, None] * aside


def bucket_swings(totals: Floats, aside: Floats, weight: Floats) -> Floats:
    """From each model's loss in each bucket, rows whose squares sum to its total's variance."""
    count = totals.shape[-2]
    swings = (totals - totals.mean(axis=-2, keepdims=True)) * (count / max(count - 1, 1)) ** 0.5
    return np.concatenate([swings, np.sqrt(weight)[..., None, None] * aside], axis=-2)


def own_risk_weight(rows: Any, share: float, constants: Constants = CONSTANTS) -> Floats:
    """How much the models' own risks count beside the blend's."""
    return constants.caution / (1 + rows * share)


def objective(seen: SoFar, past: Floats, constants: Constants = CONSTANTS) -> Quadratic:
    """The penalised total loss. ``past`` is the mean of the order's earlier stages, or zeros."""
    rows, risks = np.maximum(seen.rows, 1)[..., None], _diagonal(seen.gram)
    least = risks.min(axis=-1, keepdims=True)
    with np.errstate(over="ignore"):  # a perfect model makes the penalties 0, whatever the centre
        centre = np.exp((least - risks) / _positive(least) * (rows / constants.softness))
    distances, tails = _around(centre / centre.sum(axis=-1, keepdims=True), seen, rows)
    left = _uncancelled(seen.gram, past, least)

    ridge = constants.ridge * seen.share * (1 + tails) * left * least / rows
    matrix, diagonal = seen.gram.copy(), np.arange(risks.shape[-1])
    matrix[..., diagonal, diagonal] += ridge * (1 + 4 * past * (1 - past))
    linear = own_risk_weight(rows, seen.share, constants) * (risks - least)
    linear += constants.caution * least / rows * np.sqrt(distances / seen.share)
    return Quadratic(matrix, left**4 * linear)


def _around(centre: Floats, seen: SoFar, rows: Floats) -> tuple[Floats, Floats]:
    """Each model's squared distance from a blend, and how noisy their differences in loss are.

    The noise is 1 for normal errors. Both are relative to each model's own risk, so that a wild
    model cannot set the scale.
    """
    risks, pull = _diagonal(seen.gram), _times(seen.gram, centre)
    sizes = _positive(risks)
    both, cross = (risks + np.vecdot(pull, centre)[..., None]) / sizes, 2 * pull / sizes
    distances = np.maximum(both - cross, 0)
    swings = (seen.swings - _times(seen.swings, centre)[..., None]) / sizes[..., None, :]
    normal = _positive(np.vecdot(distances, both + cross))[..., None] / rows
    tails = np.square(swings).sum(axis=(-2, -1))[..., None] / normal
    return distances, np.minimum(tails, _HEAVIEST_TAILS)


def _uncancelled(gram: Floats, past: Floats, least: Floats) -> Floats:
    """The share of the best model's loss left by two blends that have had little chance to overfit.

    They are the earlier stages' mean, and the weights that suit independent errors.
    """
    inverse = _positive(least) / _positive(_diagonal(gram))
    inverse /= inverse.sum(axis=-1, keepdims=True)
    earlier = np.where(past.any(axis=-1, keepdims=True), past, inverse)
    blended = np.clip(np.minimum(_loss(gram, inverse), _loss(gram, earlier)), 0, least)
    return 1 - (least - blended) / _positive(least)


def gram_stage(
    seen: SoFar,
    past: Floats,
    settled: float,
    start: Floats | None = None,
    constants: Constants = CONSTANTS,
    stalls: Stalls | None = None,
) -> Floats:
    """The weights that best complete ``past``, which is a part ``settled`` of the order's mean."""
    matrix, linear = objective(seen, past, constants)
    lean, least = constants.catch_up * settled, _diagonal(seen.gram).min(axis=-1)
    linear = (linear + 2 * lean * _times(matrix, past)) / (1 - lean)
    weights, stalls = np.full(past.shape, 1 / past.shape[-1]), stalls or Stalls()
    for at, count in np.ndenumerate(seen.rows):
        if count:
            found = minimise_quadratic(matrix[at], linear[at], None if start is None else start[at])
            weights[at] = stalls.weights_of(found, least[at])
    total = np.clip(_loss(seen.gram, weights), 0, least[..., None])
    allowed = allowance(total, total / np.maximum(seen.rows, 1)[..., None])
    return pruned(weights, past, curvatures(matrix, weights), allowed)


def curvatures(matrix: Floats, weights: Floats) -> Floats:
    """Of θᵀ·matrix·θ, on the way from ``weights`` to each model."""
    product = _times(matrix, weights)
    return _diagonal(matrix) - 2 * product + np.vecdot(product, weights)[..., None]


def gram_stages(
    grams: Floats,
    counts: Floats,
    schedule: Schedule,
    constants: Constants = CONSTANTS,
    stalls: Stalls | None = None,
    masses: Floats | None = None,
) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each bucket's Gram matrix and size.

    ``grams[ASIDE]`` is that of the unit set aside. ``masses`` are each bucket's `mass_sums`.
    """
    masses = equal_masses(counts) if masses is None else masses
    found = []
    for stack in shares(
        list(schedule.orders), 1 + len(schedule.orders) * grams[0].size // _STACKED_CELLS
    ):
        part = replace(schedule, orders=np.array(stack))
        rows = effective_rows(
            counts[part.orders].cumsum(axis=1), masses[part.orders].cumsum(axis=1)
        )
        found.append(_stacked(grams, rows, part, constants, stalls))
    return np.concatenate(found)


def _stacked(
    grams: Floats, rows: Floats, schedule: Schedule, constants: Constants, stalls: Stalls | None
) -> Floats:
    orders, done, previous = schedule.orders, 0, None
    stages = np.empty((len(orders), len(schedule.refits), grams.shape[1]))
    kept, past = np.zeros((len(orders), *grams.shape[1:])), np.zeros_like(stages[:, 0])
    totals, aside = _diagonal(grams)[orders], grams[ASIDE].diagonal()
    for stage, (end, settled) in enumerate(zip(schedule.refits, schedule.settled(), strict=True)):
        for total, buckets in zip(kept, orders[:, done:end].tolist(), strict=True):
            for bucket in buckets:
                total += grams[bucket]
        weight = aside_weight(_diagonal(kept), aside, end / BUCKETS, constants)
        gram = kept + weight[:, None, None] * grams[ASIDE]
        swings = bucket_swings(totals[:, :end], aside, weight)
        seen = SoFar(gram, rows[:, end - 1], end / BUCKETS, swings)
        previous = gram_stage(seen, past, settled, previous, constants, stalls)
        stages[:, stage], past, done = previous, settled * past + (1 - settled) * previous, end
    return stages


def _loss(gram: Floats, weights: Floats) -> Floats:
    return np.vecdot(_times(gram, weights), weights)[..., None]


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, 1)


def _diagonal(matrix: Floats) -> Floats:
    return matrix.diagonal(axis1=-2, axis2=-1)


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]
