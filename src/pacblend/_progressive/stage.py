"""The default stage under quadratic losses. docs/default-stage.md explains each term."""

import math
from typing import NamedTuple

import numpy as np

from pacblend._progressive.plan import ASIDE, FOLDS, Plan
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Floats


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


class Objective(NamedTuple):
    """θᵀ·matrix·θ + linear·θ"""

    matrix: Floats
    linear: Floats


def aside_weight(kept: Floats, aside: Floats, share: float, tuning: Tuning = TUNING) -> float:
    """How much the units set aside count, given each model's total loss on both kinds.

    They show which models can be wild. The cap stops a wild target from drowning the other rows.
    """
    weight = tuning.aside * share
    return float(kept.min() / aside.min() if weight * aside.min() > kept.min() else weight)


def with_aside(kept: Floats, aside: Floats, share: float, tuning: Tuning = TUNING) -> Floats:
    return kept + aside_weight(kept.diagonal(), aside.diagonal(), share, tuning) * aside


def spread_share(rows: float, share: float, tuning: Tuning = TUNING) -> float:
    """How far the blend's risk gives way to the mean risk of its models."""
    return tuning.spread / (tuning.spread + 1 + rows * share)


def objective(
    gram: Floats, rows: float, share: float, past: Floats, tuning: Tuning = TUNING
) -> Objective:
    """The penalised total loss on ``rows`` rows, which are this ``share`` of the folds.

    ``past`` is the mean of the order's earlier stages, or zeros.
    """
    risks, spread = gram.diagonal(), spread_share(rows, share, tuning)
    least = float(risks.min())
    matrix, linear = (1 - spread) * gram, spread * risks
    if least > 0:
        with np.errstate(over="ignore"):
            centre = np.exp((1 - risks / least) * (rows / tuning.softness))
        centre /= centre.sum()
        pull = gram @ centre
        distances = np.sqrt(np.maximum(risks - 2 * pull + pull @ centre, 0))
        linear += tuning.distance * math.sqrt(least / share) / rows * distances
        ridge = tuning.ridge * share**1.5 * least / rows
        matrix.flat[:: len(gram) + 1] += ridge * (_RIDGE_FLOOR + past)
    return Objective(matrix, linear)


def gram_stage(
    gram: Floats,
    rows: float,
    share: float,
    past: Floats,
    settled: float,
    start: Floats | None = None,
    tuning: Tuning = TUNING,
) -> Floats:
    """The weights that best complete ``past``, which is a part ``settled`` of the order's mean."""
    if rows == 0:
        return np.full(len(gram), 1 / len(gram))
    matrix, linear = objective(gram, rows, share, past, tuning)
    lean = tuning.catch_up * settled
    linear = (linear + 2 * lean * (matrix @ past)) / (1 - lean)
    return minimise_quadratic(matrix, linear, start).weights


def gram_stages(grams: Floats, counts: Floats, plan: Plan, tuning: Tuning = TUNING) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each fold's Gram matrix and size.

    ``grams[ASIDE]`` is that of the units set aside.
    """
    stages = np.empty((len(plan.orders), len(plan.refits), grams.shape[1]))
    steps = list(zip(plan.refits.tolist(), plan.settled().tolist(), strict=True))
    for order, fitted in zip(plan.orders.tolist(), stages, strict=True):
        kept, past = np.zeros(grams.shape[1:]), np.zeros(grams.shape[1])
        done, rows, previous = 0, 0.0, None
        for stage, (end, settled) in enumerate(steps):
            for fold in order[done:end]:
                kept += grams[fold]
                rows += counts[fold]
            gram = with_aside(kept, grams[ASIDE], end / FOLDS, tuning)
            previous = gram_stage(gram, rows, end / FOLDS, past, settled, previous, tuning)
            fitted[stage], past, done = previous, settled * past + (1 - settled) * previous, end
    return stages
