"""Issuing each round's forecasts from what has been learnt.

numba renews its cache of `play` only when this file changes. After editing a file that it calls,
delete this folder's __pycache__.
"""

from typing import NamedTuple

import numpy as np

from pacblend._online.guarding import set_aside, trust
from pacblend._online.learning import learn
from pacblend._online.memory import (
    ANCHOR,
    BY_SERIES,
    BY_STEP,
    CANDIDATES,
    CELL_COUNT,
    CONVEX,
    CORRECTED,
    COUNT,
    FIRST_MODEL,
    FITTED,
    FORECAST,
    GREATEST,
    HIGHEST,
    LASTING_BIAS,
    LASTING_COUNT,
    LEAST,
    LESSONS,
    LOOPS,
    LOWEST,
    MEAN,
    MEDIAN,
    POISSON,
    POLYNOMIAL,
    RECENT_BIAS,
    RECENT_COUNT,
    SERIES_COUNT,
    SIGNALS,
    SIZE,
    SPANS,
    STRETCH,
    TAUGHT,
    TOP_COUNT,
    TRACE,
    LoopLoss,
    Memory,
    Tuning,
    Work,
)
from pacblend._online.per_series import fit_series
from pacblend._online.solving import convex_weights, solve
from pacblend._types import Array, Floats, Ints

_LEAST_SIZE = 0.05  # of the blend's squared error: smaller columns are penalised as if this large
_BIAS_DOUBT = 2.0  # rows of no bias that each cell starts with


class Solved(NamedTuple):
    """What all the rows of a round share."""

    trust: Floats  # (models,)
    convex: Floats  # (spans, shortlist)
    corrections: Floats  # (spans, columns)
    top: Floats  # (candidates,)


@LOOPS.helper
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
        p = places[i]
        model = 1.0 if p >= FIRST_MODEL else 0.0
        sides[0, i] = model * risk - pull[p]
        for j in range(i + 1):
            q = places[j]
            other = pull[p] - model * risk if q >= FIRST_MODEL else 0.0
            matrix[i, j] = gram[p, q] - model * pull[q] - other
        penalty = tuning.model_penalty if model else tuning.signal_penalty
        matrix[i, i] += penalty / count * (abs(matrix[i, i]) + _LEAST_SIZE * risk)
    solve(matrix, sides, size)
    for i in range(size):
        out[places[i]] = sides[0, i]


@LOOPS.helper
def _solve_top(memory: Memory, shape: LoopLoss, tuning: Tuning, out: Floats) -> None:
    """The candidates' shares.

    Quantiles start from the plain mean, and many series from the weights fitted to each. Where a
    series has several rows in a round those are sound from the first lesson, and a few noisy
    lessons must not move the top off them.
    """
    series, count = memory.counts[SERIES_COUNT], memory.counts[TOP_COUNT]
    allowed, favour = np.ones(CANDIDATES, np.bool_), np.zeros(CANDIDATES)
    allowed[FITTED] = series > 1
    if shape.quantiles:
        favour[MEAN] = tuning.mean_share * tuning.top_ridge / count
    elif series > 1:
        share = series / (series + tuning.many_series)
        share *= 1 - (1 - tuning.single_row) * series / memory.counts[CELL_COUNT]
        hold = share * tuning.hold / memory.counts[LESSONS]
        favour[FITTED] = share * (tuning.top_ridge / count + hold)
    convex_weights(memory.top, count, tuning.top_ridge, tuning.top_spread, favour, allowed, out)


@LOOPS.helper
def _solve(
    memory: Memory, work: Work, rows: Ints, shape: LoopLoss, tuning: Tuning, solved: Solved
) -> None:
    trust(memory, tuning, solved.trust)
    size = len(memory.shortlist)
    allowed, even = np.zeros(size, np.bool_), np.zeros(size)
    for slot, j in enumerate(memory.shortlist):
        for row in rows:
            if not np.isnan(work.forecasts[row, 0, j]) and solved.trust[j] > 1e-9:
                allowed[slot] = True
                break
    for span in range(SPANS):
        gram, count, convex = memory.grams[span], memory.counts[span], solved.convex[span]
        convex_weights(gram, count, tuning.ridge, tuning.spread, even, allowed, convex)
        _correction(gram, count, convex, allowed, tuning, solved.corrections[span])
    _solve_top(memory, shape, tuning, solved.top)


@LOOPS.helper
def _weigh(
    memory: Memory, work: Work, row: int, solved: Solved, fitted: Floats, doubt: float, out: Floats
) -> None:
    """Each convex candidate's weights on this row. The median's are taken to be the mean's."""
    forecasts, regrets = work.forecasts[row, 0], memory.regrets
    for candidate in range(CORRECTED):
        weights, share = out[candidate], 1.0
        if candidate < POLYNOMIAL:
            weights[:] = 1.0
        elif candidate < FITTED:
            pool = work.pools[row, candidate - POLYNOMIAL]
            for j in range(len(weights)):
                spread = regrets[pool, 1, j] + regrets[pool, 2, j]
                weights[j] = max(regrets[pool, 0, j], 0.0) / spread if spread > 0 else 0.0
            if candidate in (BY_SERIES, BY_STEP):
                share = memory.lessons[pool] / (memory.lessons[pool] + doubt)
        else:
            listed = fitted if candidate == FITTED else solved.convex[candidate - CONVEX]
            weights[:] = 0.0
            for slot, j in enumerate(memory.shortlist):
                weights[j] = listed[slot]
        total = 0.0
        for j, forecast in enumerate(forecasts):
            weights[j] = 0.0 if np.isnan(forecast) else weights[j] * solved.trust[j]
            total += weights[j]
        for j in range(len(weights)):
            weight = weights[j] / total if total > 0 else out[MEAN, j]
            weights[j] = share * weight + (1 - share) * out[POLYNOMIAL, j] if share < 1 else weight


@LOOPS.helper
def _signals(memory: Memory, work: Work, row: int, shape: LoopLoss) -> None:
    kept, terms = work.kept[row], work.kept.shape[1]
    scales, biases, middle = memory.scales[work.cells[row]], memory.biases[work.cells[row]], 0.0
    for k in range(terms):
        kept[k, ANCHOR], kept[k, TAUGHT] = kept[k, CONVEX + 1], memory.counts[LESSONS]
        middle += kept[k, ANCHOR] / terms
    for k in range(terms if scales[COUNT] > 0 else 0):
        centre = middle if shape.quantiles else biases[2, k] / scales[COUNT]
        stretch = kept[k, ANCHOR] - centre
        kept[k, STRETCH] = stretch if abs(stretch) > 1e-12 * abs(centre) else 0.0
        kept[k, SIZE] = np.sqrt(scales[TRACE] / scales[COUNT])
        kept[k, RECENT_BIAS] = biases[0, k] / scales[RECENT_COUNT]
        kept[k, LASTING_BIAS] = biases[1, k] / (scales[LASTING_COUNT] + _BIAS_DOUBT)


@LOOPS.helper
def _finish(
    memory: Memory, work: Work, row: int, shape: LoopLoss, solved: Solved, tuning: Tuning
) -> None:
    """Keep the row's corrected candidates, and the top's mix of all candidates."""
    scales = memory.scales[work.cells[row]]
    for k in range(work.kept.shape[1]):
        kept, forecasts = work.kept[row, k], work.forecasts[row, k]
        low, high = kept[LOWEST], kept[HIGHEST]
        kept[MEDIAN] = min(max(kept[MEDIAN], low), high)
        if shape.probabilities:
            low, high = low / 2, (1 + high) / 2
        elif scales[COUNT] > 0:
            least = max(scales[LEAST], low / 2) if shape.kind == POISSON else scales[LEAST]
            low, high = min(low, least), max(high, scales[GREATEST])
        for span in range(SPANS):
            blend, move, correction = kept[CONVEX + span], 0.0, solved.corrections[span]
            for signal in range(SIGNALS):
                move += correction[signal] * kept[SIZE + signal]
            for slot, j in enumerate(memory.shortlist):
                if not np.isnan(forecasts[j]):
                    move += (
                        solved.trust[j] * correction[FIRST_MODEL + slot] * (forecasts[j] - blend)
                    )
            kept[CORRECTED + span] = min(max(blend + move, low), high)
        further = kept[FITTED] + tuning.overshoot * (kept[FITTED] - kept[MEAN])
        kept[FITTED], mixed = min(max(further, low), high), 0.0
        for candidate in range(CANDIDATES):
            mixed += solved.top[candidate] * kept[candidate]
        if shape.quantiles and scales[COUNT] > 0:
            most = tuning.leash * kept[SIZE] * (1 + memory.counts[LESSONS] / tuning.leash_life)
            mixed = min(max(mixed, kept[MEAN] - most), kept[MEAN] + most)
        kept[FORECAST] = min(max(mixed, low), high)  # only rounding can leave them


@LOOPS.helper
def _issue(
    memory: Memory,
    work: Work,
    rows: Ints,
    shape: LoopLoss,
    tuning: Tuning,
    solved: Solved,
    out: Floats,
) -> None:
    """Forecast one round's rows, and add the top's mix of their mean weights to ``out``."""
    (terms, models), size = work.forecasts.shape[1:], len(memory.shortlist)
    weights, fitted = np.empty((CORRECTED, models)), np.zeros(size)
    allowed, shares = np.zeros(size, np.bool_), solved.top[:CORRECTED].copy()
    for span in range(SPANS):
        shares[CONVEX + span] += solved.top[CORRECTED + span]
    series = -1
    for row in rows:
        if memory.counts[SERIES_COUNT] > 1:
            changed, series = work.series[row] != series, work.series[row]
            for slot, j in enumerate(memory.shortlist):
                present = not np.isnan(work.forecasts[row, 0, j]) and solved.trust[j] > 1e-9
                changed, allowed[slot] = changed or present != allowed[slot], present
            if changed:
                fit_series(memory, series, allowed, tuning, fitted)
        _weigh(memory, work, row, solved, fitted, tuning.pool_doubt, weights)
        for candidate in range(CORRECTED):
            for j, weight in enumerate(weights[candidate]):
                out[j] += shares[candidate] * weight / len(rows)
            for k in range(terms if candidate != MEDIAN else 0):
                blend = 0.0
                for j, weight in enumerate(weights[candidate]):
                    if weight > 0:
                        blend += weight * work.forecasts[row, k, j]
                work.kept[row, k, candidate] = blend
        _signals(memory, work, row, shape)
        _finish(memory, work, row, shape, solved, tuning)


def play(
    memory: Memory,
    work: Work,
    starts: Ints,
    taught: Ints,
    ends: Ints,
    shape: LoopLoss,
    tuning: Tuning,
) -> Floats:
    """Learn and forecast, round by round. Returns each round's mean weights.

    Round r forecasts the rows from ``starts[r]`` to ``starts[r + 1]``, after a lesson on the rows
    ``taught[ends[r]:ends[r + 1]]``. It reads no other outcome.
    """
    models, size = work.forecasts.shape[2], len(memory.shortlist)
    weights, room = np.zeros((len(starts) - 1, models)), np.zeros((len(memory.lessons), models + 1))
    corrections = np.zeros((SPANS, FIRST_MODEL + size))
    solved = Solved(np.zeros(models), np.zeros((SPANS, size)), corrections, np.zeros(CANDIDATES))
    margin = tuning.quantile_margin if shape.quantiles else tuning.margin
    for r in range(len(starts) - 1):
        if ends[r + 1] > ends[r]:
            learn(memory, work, taught[ends[r] : ends[r + 1]], shape, tuning, room)
        rows = np.arange(starts[r], starts[r + 1])
        for row in rows:
            set_aside(memory, work, row, np.inf if shape.probabilities else margin)
        _solve(memory, work, rows, shape, tuning, solved)
        _issue(memory, work, rows, shape, tuning, solved, weights[r])
    return weights
