"""Learning from the outcomes that have become usable, as compiled loops."""

import numpy as np

from pacblend._compiled import compiled
from pacblend._online.memory import (
    ANCHOR,
    CANDIDATES,
    COUNT,
    FIRST_MODEL,
    FORECAST,
    GREATEST,
    HALF_LIVES,
    LASTING_COUNT,
    LEAST,
    LOG,
    MISS,
    PINBALL,
    POLYNOMIAL,
    RECENT_COUNT,
    SEEN_AT,
    SIGNALS,
    SIZE,
    SPANS,
    STAND_IN,
    TRACE,
    Memory,
    Shape,
    Tuning,
    Work,
)
from pacblend._types import Floats, Ints

_ROUNDING = 1e-12  # a smaller share is no difference between two forecasts
_LEAST_VARIANCE = 0.02  # of a probability, so that one near 0 or 1 cannot decide alone


@compiled(error_model="numpy")
def _outcome(y: float, term: int, classes: bool) -> float:
    return 1.0 * (y == term) if classes else y


@compiled(error_model="numpy")
def _rescale(memory: Memory, work: Work, rows: Ints, classes: bool, tuning: Tuning) -> Floats:
    """Bring each cell's running means up to date. Returns the models' squared error on each row."""
    forecasts, kept, scales, biases = work.forecasts, work.kept, memory.scales, memory.biases
    terms, models = forecasts.shape[1:]
    scale, recent = 0.5 ** (1 / tuning.scale_life), 0.5 ** (1 / tuning.recent_life)
    lasting, now = 0.5 ** (1 / tuning.lasting_life), memory.counts[-1]
    traces = np.empty(len(rows))
    for at, row in enumerate(rows):
        cell, y = work.cells[row], work.y[row]
        if scales[cell, COUNT] == 0:
            scales[cell, LEAST] = scales[cell, GREATEST] = y
        scales[cell, LEAST] = min(scales[cell, LEAST], y)
        scales[cell, GREATEST] = max(scales[cell, GREATEST], y)
        if scales[cell, SEEN_AT] != now:
            scales[cell, SEEN_AT] = now
            scales[cell, COUNT] *= scale
            scales[cell, TRACE] *= scale
            scales[cell, RECENT_COUNT] *= recent
            scales[cell, LASTING_COUNT] *= lasting
            scales[cell, MISS] *= lasting
            for k in range(terms):
                biases[cell, 0, k] *= recent
                biases[cell, 1, k] *= lasting
                biases[cell, 2, k] *= scale
        trace, present, miss = 0.0, 0, 0.0
        for k in range(terms):
            outcome = _outcome(y, k, classes)
            biases[cell, 2, k] += outcome
            miss += abs(kept[row, k, FORECAST] - outcome) / terms
            for j in range(models):
                if not np.isnan(forecasts[row, k, j]):
                    trace += (forecasts[row, k, j] - outcome) ** 2
                    present += 1
        traces[at] = trace = trace / present
        most = tuning.row_cap * scales[cell, TRACE] / scales[cell, COUNT]
        if 0 < most < trace:
            miss, trace = miss * np.sqrt(most / trace), most
        scales[cell, TRACE] += trace
        scales[cell, MISS] += miss
        for column in (COUNT, RECENT_COUNT, LASTING_COUNT):
            scales[cell, column] += 1
    return traces


@compiled(error_model="numpy")
def _slope(kind: int, level: float, binary: bool, forecast: float, outcome: float) -> float:
    if kind == PINBALL:
        return (outcome < forecast) - level
    if kind == LOG:
        return -outcome / forecast + ((1 - outcome) / (1 - forecast) if binary else 0.0)
    return forecast - outcome


@compiled(error_model="numpy", inline="always")
def add_outer(total: Floats, vector: Floats, weight: float) -> None:
    """Add to the lower triangle, rounding alike whichever of two columns comes first."""
    for i in range(len(vector)):
        entry = vector[i]
        for j in range(i + 1):
            total[i, j] += weight * (entry * vector[j])


@compiled(error_model="numpy")
def _fade(total: Floats, keep: float, lower: Floats, weight: float) -> None:
    for i in range(len(total)):
        for j in range(i + 1):
            total[i, j] = total[j, i] = keep * total[i, j] + weight * lower[i, j]


@compiled(error_model="numpy")
def _add_regrets(memory: Memory, work: Work, rows: Ints, fresh: Floats, shrink: float) -> None:
    """Move each pool's mean regrets from ``fresh``, whose last column counts, into the memory."""
    regrets, models = memory.regrets, fresh.shape[1] - 1
    for row in rows:
        for group in range(3):
            pool = work.pools[row, group]
            if fresh[pool, models] > 0:
                memory.lessons[pool] += 1
                for j in range(models):
                    regret = shrink * fresh[pool, j] / fresh[pool, models]
                    regrets[pool, 0, j] += regret
                    regrets[pool, 1, j] += regret**2
                    regrets[pool, 2, j] = max(regrets[pool, 2, j], regret**2)
                    fresh[pool, j] = 0.0
                fresh[pool, models] = 0.0


@compiled(error_model="numpy")
def learn(
    memory: Memory, work: Work, rows: Ints, shape: Shape, tuning: Tuning, fresh: Floats
) -> None:
    """Take one lesson. ``fresh`` is zeroed room for each pool's regrets, and is left so.

    Every loss is met as a weighted squared error from an *aim*: the outcome itself, or for a
    quantile the end of a Newton step from the forecast that was issued.
    """
    forecasts, kept, scales, biases = work.forecasts, work.kept, memory.scales, memory.biases
    terms, models = forecasts.shape[1:]
    classes, columns = shape.probabilities and terms > 1, FIRST_MODEL + models
    memory.counts[-1] += 1
    traces = _rescale(memory, work, rows, classes, tuning)
    gram, errors = np.zeros((columns, columns)), np.empty(columns)
    top, misses = np.zeros((CANDIDATES, CANDIDATES)), np.empty(CANDIDATES)
    size, count = 0.0, 0.0
    for at, row in enumerate(rows):
        cell = work.cells[row]
        usual = scales[cell, TRACE] / scales[cell, COUNT]
        if not usual > 1e-290:  # every model has been exactly right
            continue
        damping = min(1.0, tuning.row_cap * usual / traces[at])
        size, count = size + damping * traces[at] / usual, count + 1
        for k in range(terms):
            outcome, issued = _outcome(work.y[row], k, classes), kept[row, k, FORECAST]
            aim, weight, unit = outcome, damping / usual, damping / usual
            if shape.kind == PINBALL:
                miss, unit = scales[cell, MISS] / scales[cell, LASTING_COUNT], np.sqrt(unit)
                step = max(miss, 1e-3 * np.sqrt(usual)) / shape.densities[k]
                aim = issued - step * _slope(PINBALL, shape.levels[k], False, issued, outcome)
                weight = unit / step
            elif shape.kind == LOG:
                variance = issued if classes else issued * (1 - issued)
                weight, unit = 1 / max(variance, _LEAST_VARIANCE), 1.0
            anchor = kept[row, k, ANCHOR]
            biases[cell, 0, k] += np.sqrt(damping) * (aim - anchor)
            biases[cell, 1, k] += np.sqrt(damping) * (aim - anchor)

            for signal in range(SIGNALS):
                errors[signal] = kept[row, k, SIZE + signal]
            errors[STAND_IN] = anchor - aim
            for j in range(models):
                forecast = forecasts[row, k, j]
                errors[FIRST_MODEL + j] = (anchor if np.isnan(forecast) else forecast) - aim
            for candidate in range(CANDIDATES):
                misses[candidate] = kept[row, k, candidate] - aim
            add_outer(gram, errors, weight)
            add_outer(top, misses, weight)

            for group in range(3):
                own, pool = kept[row, k, POLYNOMIAL + group], work.pools[row, group]
                slope = unit * _slope(shape.kind, shape.levels[k], not classes, own, outcome)
                fresh[pool, models] += 1
                for j in range(models):
                    if abs(own - forecasts[row, k, j]) > _ROUNDING * abs(own):  # never for NaN
                        fresh[pool, j] += slope * (own - forecasts[row, k, j])
    if count == 0:
        return
    shrink, worth = min(1.0, tuning.lesson_cap * count / size), count**tuning.rows_power
    _add_regrets(memory, work, rows, fresh, shrink)
    for span in range(SPANS):
        keep = 0.5 ** (1 / HALF_LIVES[span])
        memory.counts[span] = keep * memory.counts[span] + worth
        _fade(memory.grams[span], keep, gram, shrink * worth / count)
    keep = 0.5 ** (1 / tuning.top_life)
    memory.counts[SPANS] = keep * memory.counts[SPANS] + worth
    _fade(memory.top, keep, top, shrink * worth / count)
