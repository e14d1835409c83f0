"""Issuing each round's forecasts from what has been learnt, as compiled loops.

numba renews a cached loop only when its own file changes. After editing learning.py, solving.py or
memory.py, delete this folder's __pycache__.
"""

import numpy as np

from pacblend._compiled import compiled
from pacblend._online.learning import learn
from pacblend._online.memory import (
    ANCHOR,
    BY_SERIES,
    BY_STEP,
    CANDIDATES,
    CONVEX,
    CORRECTED,
    COUNT,
    FIRST_MODEL,
    FORECAST,
    GREATEST,
    LASTING_BIAS,
    LASTING_COUNT,
    LEAST,
    MEAN,
    PINBALL,
    POLYNOMIAL,
    RECENT_BIAS,
    RECENT_COUNT,
    SIGNALS,
    SIZE,
    SPANS,
    STRETCH,
    TRACE,
    Memory,
    Shape,
    Tuning,
    Work,
)
from pacblend._online.solving import convex_weights, solve
from pacblend._types import Array, Floats, Ints

_LEAST_SIZE = 0.05  # of the blend's squared error: smaller columns are penalised as if this large
_BIAS_DOUBT = 2.0  # rows of no bias that each cell starts with


@compiled(error_model="numpy")
def _correction(
    gram: Floats, count: float, weights: Floats, allowed: Array, tuning: Tuning, out: Floats
) -> None:
    """The ridge fit of a convex blend's errors to the signals, and to each model minus it."""
    columns, risk = len(gram), 0.0
    pull, places, size = np.zeros(columns), np.empty(columns, np.intp), 0
    for i in range(columns):
        out[i] = 0.0
        for j in range(len(weights)):
            pull[i] += gram[i, FIRST_MODEL + j] * weights[j]
        if i >= FIRST_MODEL:
            risk += pull[i] * weights[i - FIRST_MODEL]
        if (i < SIGNALS and gram[i, i] > 0) or (i >= FIRST_MODEL and allowed[i - FIRST_MODEL]):
            places[size] = i
            size += 1
    if risk <= 0:
        return
    matrix, sides = np.empty((size, size)), np.empty((1, size))
    for i in range(size):
        p, model = places[i], places[i] >= FIRST_MODEL
        sides[0, i] = model * risk - pull[p]
        for j in range(i + 1):
            q, other = places[j], places[j] >= FIRST_MODEL
            matrix[i, j] = gram[p, q] - model * pull[q] - other * (pull[p] - model * risk)
        penalty = tuning.model_penalty if model else tuning.signal_penalty
        matrix[i, i] += penalty / count * (abs(matrix[i, i]) + _LEAST_SIZE * risk)
    solve(matrix, sides, size)
    for i in range(size):
        out[places[i]] = sides[0, i]


@compiled(error_model="numpy")
def _blend(
    memory: Memory, work: Work, rows: Ints, convex: Floats, top: Floats, doubt: float, out: Floats
) -> None:
    """Keep each row's convex candidates, and add the top's mix of their weights to ``out``."""
    forecasts, kept, regrets = work.forecasts, work.kept, memory.regrets
    terms, models = forecasts.shape[1:]
    weights = np.empty((CORRECTED, models))
    for row in rows:
        for candidate in range(CORRECTED):
            pooled, total = POLYNOMIAL <= candidate < CONVEX, 0.0
            pool = work.pools[row, candidate - POLYNOMIAL if pooled else 0]
            for j in range(models):
                if np.isnan(forecasts[row, 0, j]):
                    weight = 0.0
                elif not pooled:
                    weight = 1.0 if candidate == MEAN else convex[candidate - CONVEX, j]
                else:
                    spread = regrets[pool, 1, j] + regrets[pool, 2, j]
                    weight = max(regrets[pool, 0, j], 0.0) / spread if spread > 0 else 0.0
                weights[candidate, j] = weight
                total += weight
            own = 1.0
            if candidate in (BY_SERIES, BY_STEP):
                own = memory.lessons[pool] / (memory.lessons[pool] + doubt)
            share = top[candidate] + (top[candidate + SPANS] if candidate >= CONVEX else 0.0)
            for j in range(models):
                weight = weights[candidate, j] / total if total > 0 else weights[MEAN, j]
                if own < 1:
                    weight = own * weight + (1 - own) * weights[POLYNOMIAL, j]
                weights[candidate, j] = weight
                out[j] += share * weight / len(rows)
            for k in range(terms):
                blend = 0.0
                for j in range(models):
                    if weights[candidate, j] > 0:
                        blend += weights[candidate, j] * forecasts[row, k, j]
                kept[row, k, candidate] = blend


@compiled(error_model="numpy")
def _finish(
    memory: Memory, work: Work, rows: Ints, shape: Shape, corrections: Floats, top: Floats
) -> None:
    """Keep each row's signals, its corrected candidates, and the top's mix of all candidates."""
    forecasts, kept, scales, biases = work.forecasts, work.kept, memory.scales, memory.biases
    terms, models = forecasts.shape[1:]
    for row in rows:
        cell, middle = work.cells[row], 0.0
        for k in range(terms):
            kept[row, k, ANCHOR] = kept[row, k, CONVEX + 1]
            middle += kept[row, k, ANCHOR] / terms
        for k in range(terms):
            low, high = np.inf, -np.inf
            for j in range(models):
                if not np.isnan(forecasts[row, k, j]):
                    low, high = min(low, forecasts[row, k, j]), max(high, forecasts[row, k, j])
            if scales[cell, COUNT] > 0:
                quantiles = shape.kind == PINBALL and terms > 1
                centre = middle if quantiles else biases[cell, 2, k] / scales[cell, COUNT]
                stretch = kept[row, k, ANCHOR] - centre
                kept[row, k, STRETCH] = stretch if abs(stretch) > 1e-12 * abs(centre) else 0.0
                kept[row, k, SIZE] = np.sqrt(scales[cell, TRACE] / scales[cell, COUNT])
                kept[row, k, RECENT_BIAS] = biases[cell, 0, k] / scales[cell, RECENT_COUNT]
                count = scales[cell, LASTING_COUNT] + _BIAS_DOUBT
                kept[row, k, LASTING_BIAS] = biases[cell, 1, k] / count
            if shape.probabilities:
                low, high = low / 2, (1 + high) / 2
            elif scales[cell, COUNT] > 0:
                low, high = min(low, scales[cell, LEAST]), max(high, scales[cell, GREATEST])
            for span in range(SPANS):
                blend, move = kept[row, k, CONVEX + span], 0.0
                for signal in range(SIGNALS):
                    move += corrections[span, signal] * kept[row, k, SIZE + signal]
                for j in range(models):
                    if not np.isnan(forecasts[row, k, j]):
                        move += corrections[span, FIRST_MODEL + j] * (forecasts[row, k, j] - blend)
                kept[row, k, CORRECTED + span] = min(max(blend + move, low), high)
            mixed = 0.0
            for candidate in range(CANDIDATES):
                mixed += top[candidate] * kept[row, k, candidate]
            kept[row, k, FORECAST] = min(max(mixed, low), high)  # only rounding can leave them


@compiled(error_model="numpy")
def play(
    memory: Memory, work: Work, starts: Ints, taught: Ints, ends: Ints, shape: Shape, tuning: Tuning
) -> Floats:
    """Learn and forecast, round by round. Returns each round's mean weights.

    Round r forecasts the rows from ``starts[r]`` to ``starts[r + 1]``, after a lesson on the rows
    ``taught[ends[r]:ends[r + 1]]``. It reads no other outcome.
    """
    models = work.forecasts.shape[2]
    weights, fresh = (
        np.zeros((len(starts) - 1, models)),
        np.zeros((len(memory.lessons), models + 1)),
    )
    convex, corrections = np.zeros((SPANS, models)), np.zeros((SPANS, FIRST_MODEL + models))
    top, every = np.zeros(CANDIDATES), np.ones(CANDIDATES, np.bool_)
    for r in range(len(starts) - 1):
        if ends[r + 1] > ends[r]:
            learn(memory, work, taught[ends[r] : ends[r + 1]], shape, tuning, fresh)
        rows, allowed = np.arange(starts[r], starts[r + 1]), np.zeros(models, np.bool_)
        for row in rows:
            for j in range(models):
                allowed[j] |= not np.isnan(work.forecasts[row, 0, j])
        for span in range(SPANS):
            gram, count = memory.grams[span], memory.counts[span]
            convex_weights(gram, count, tuning.ridge, tuning.spread, allowed, convex[span])
            _correction(gram, count, convex[span], allowed, tuning, corrections[span])
        count = memory.counts[SPANS]
        convex_weights(memory.top, count, tuning.top_ridge, tuning.top_spread, every, top)
        _blend(memory, work, rows, convex, top, tuning.pool_doubt, weights[r])
        _finish(memory, work, rows, shape, corrections, top)
    return weights
