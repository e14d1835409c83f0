"""Weights fitted to each series' own errors, and shrunk towards those that suit all series.

A series keeps only each model's mean error and mean squared error. The rest of its Gram matrix
takes the correlations of the pooled one, so that the state stays linear in the models.
"""

import numpy as np

from pacblend._online.memory import (
    ANCHOR,
    ANCHOR_ERROR,
    FIRST_MODEL,
    GREATEST_OUTCOME,
    LEAST_OUTCOME,
    LESSONS,
    LOOPS,
    MASS,
    POOLED,
    SEEN_AT,
    SERIES_COUNT,
    SERIES_LESSONS,
    USUAL_SQUARE,
    LoopLoss,
    Memory,
    Tuning,
    Work,
)
from pacblend._online.solving import FLOOR, mean_square, minimise
from pacblend._types import Array, Floats, Ints

_LUCK = 0.02  # of an average model's squared error in one lesson, added to the best model's


@LOOPS.helper
def learn_series(
    memory: Memory, work: Work, rows: Ints, aims: Floats, shape: LoopLoss, tuning: Tuning
) -> None:
    """Add the rows' errors to their series' sums, in which an absent model is an average one."""
    terms, models = work.forecasts.shape[1:]
    keep, now = 0.5 ** (1 / tuning.series_life), memory.counts[LESSONS]
    for at, row in enumerate(rows):
        past, errors = (
            memory.series_counts[work.series[row]],
            memory.series_errors[work.series[row]],
        )
        y = work.y[row]
        if past[SEEN_AT] == 0:
            memory.counts[SERIES_COUNT] += 1
            past[LEAST_OUTCOME] = past[GREATEST_OUTCOME] = y
        past[LEAST_OUTCOME] = min(past[LEAST_OUTCOME], y)
        past[GREATEST_OUTCOME] = max(past[GREATEST_OUTCOME], y)
        if past[SEEN_AT] != now:
            past[SEEN_AT], past[SERIES_LESSONS] = now, keep * past[SERIES_LESSONS] + 1
            for column in (MASS, ANCHOR_ERROR, USUAL_SQUARE):
                past[column] *= keep
            for j in range(models):
                errors[0, j] *= keep
                errors[1, j] *= keep
        for k in range(terms):
            forecasts, aim, anchor = work.forecasts[row, k], aims[at, k], work.kept[row, k, ANCHOR]
            usual, weight = mean_square(forecasts, aim), work.weight[row] * shape.densities[k]
            most = tuning.row_cap * past[USUAL_SQUARE]
            if past[SERIES_LESSONS] > 1 and 0 < most < usual * past[MASS]:
                weight *= most / (usual * past[MASS])
            past[MASS] += weight
            past[ANCHOR_ERROR] += weight * (anchor - aim)
            past[USUAL_SQUARE] += weight * usual
            for j, forecast in enumerate(forecasts):
                if not np.isnan(forecast):
                    errors[0, j] += weight * (forecast - anchor)
                    errors[1, j] += weight * ((forecast - aim) * (forecast - aim) - usual)


@LOOPS.helper
def series_unit(memory: Memory, series: int) -> float:
    """About the mean squared error of the series' best model; 0 if it has no record."""
    past, least = memory.series_counts[series], 0.0
    if not past[USUAL_SQUARE] > 1e-290:
        return 0.0
    for excess in memory.series_errors[series, 1]:
        least = min(least, excess)
    luck = _LUCK / past[SERIES_LESSONS]
    return float((max(past[USUAL_SQUARE] + least, 0.0) + luck * past[USUAL_SQUARE]) / past[MASS])


@LOOPS.helper
def fit_series(memory: Memory, series: int, allowed: Array, tuning: Tuning, out: Floats) -> None:
    """The series' weights on the shortlisted models that are allowed; zeros if there are none."""
    pooled, past, size = memory.grams[POOLED], memory.series_counts[series], len(out)
    unit, least, most, start = series_unit(memory, series), np.inf, 0.0, -1
    roots, means, rests, squares = np.empty(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for i, j in enumerate(memory.shortlist):
        out[i], roots[i] = 0.0, np.sqrt(pooled[FIRST_MODEL + i, FIRST_MODEL + i])
        most = max(most, roots[i])
        if allowed[i] and roots[i] < least:
            least, start = roots[i], i
        if unit > 0:
            errors = memory.series_errors[series, :, j]
            means[i] = (past[ANCHOR_ERROR] + errors[0]) / past[MASS] / np.sqrt(unit)
            squares[i] = max(past[USUAL_SQUARE] + errors[1], 0.0) / past[MASS] / unit
            rest = np.sqrt(max(squares[i] - means[i] * means[i], 0.0))
            rests[i] = rest / roots[i] if roots[i] > 0 else 0.0
    if start < 0 or most == 0:
        return
    out[start] = 1.0
    if least == 0:
        return
    # A series' first lessons share their luck, as a backtest's windows often overlap.
    lessons = past[SERIES_LESSONS] if unit > 0 else max(memory.counts[LESSONS], 1.0)
    worth = np.sqrt(lessons) * (1 + (lessons - 1) / tuning.series_life)
    common = tuning.series_doubt / (least * least)
    share, common_share = tuning.series_spread / np.sqrt(lessons), tuning.series_spread / lessons
    matrix, linear = np.empty((size, size)), np.empty(size)
    for i in range(size):
        for j in range(i + 1):
            entry = pooled[FIRST_MODEL + i, FIRST_MODEL + j]
            alone = worth * (1 - share) * (means[i] * means[j] + rests[i] * rests[j] * entry)
            matrix[i, j] = matrix[j, i] = alone + common * (1 - common_share) * entry
        linear[i] = (worth * share * squares[i] + common * common_share * roots[i] * roots[i]) / 2
        matrix[i, i] += FLOOR * matrix[i, i]
    minimise(matrix, linear, allowed, out)
