"""Learning from the outcomes that have become usable."""

import numpy as np

from pacblend._online.guarding import learn_standing, renew_shortlist
from pacblend._online.memory import (
    ANCHOR,
    CANDIDATES,
    CELL_COUNT,
    COUNT,
    FIRST_MODEL,
    FORECAST,
    GREATEST,
    HALF_LIVES,
    LASTING_COUNT,
    LEAST,
    LESSONS,
    LOG,
    LOOPS,
    MISS,
    PINBALL,
    POISSON,
    POLYNOMIAL,
    POOLED,
    RECENT_COUNT,
    RECENT_LOSS,
    SEEN_AT,
    SERIES_COUNT,
    SERIES_LESSONS,
    SIGNALS,
    SIZE,
    SPANS,
    STAND_IN,
    TOP_COUNT,
    TRACE,
    LoopLoss,
    Memory,
    Tuning,
    Work,
)
from pacblend._online.per_series import learn_series, series_unit
from pacblend._online.solving import add_outer, fade, mean_square
from pacblend._types import Floats, Ints

_ROUNDING = 1e-12  # a smaller share is no difference between two forecasts
_LEAST_VARIANCE = 0.02  # of a probability, so that one near 0 or 1 cannot decide alone
_LEAST_RATE = 0.1  # of a cell's usual count, likewise


@LOOPS.helper
def _outcome(y: float, term: int, classes: bool) -> float:
    return 1.0 * (y == term) if classes else y


@LOOPS.helper
def _rescale(memory: Memory, work: Work, rows: Ints, classes: bool, tuning: Tuning) -> Floats:
    """Bring each cell's running means up to date. Returns the models' squared error on each row."""
    scale, recent = 0.5 ** (1 / tuning.scale_life), 0.5 ** (1 / tuning.recent_life)
    lasting, now = 0.5 ** (1 / tuning.lasting_life), memory.counts[LESSONS]
    terms, traces = work.forecasts.shape[1], np.empty(len(rows))
    for at, row in enumerate(rows):
        scales, biases = memory.scales[work.cells[row]], memory.biases[work.cells[row]]
        y = work.y[row]
        if scales[COUNT] == 0:
            scales[LEAST] = scales[GREATEST] = y
            memory.counts[CELL_COUNT] += 1
        scales[LEAST], scales[GREATEST] = min(scales[LEAST], y), max(scales[GREATEST], y)
        if scales[SEEN_AT] != now:
            scales[SEEN_AT] = now
            scales[COUNT] *= scale
            scales[TRACE] *= scale
            scales[RECENT_COUNT] *= recent
            scales[LASTING_COUNT] *= lasting
            scales[MISS] *= lasting
            for k in range(terms):
                biases[0, k] *= recent
                biases[1, k] *= lasting
                biases[2, k] *= scale
        trace, miss = 0.0, 0.0
        for k in range(terms):
            outcome = _outcome(y, k, classes)
            biases[2, k] += outcome
            miss += abs(work.kept[row, k, FORECAST] - outcome) / terms
            trace += mean_square(work.forecasts[row, k], outcome) / terms
        traces[at] = trace
        most = tuning.row_cap * scales[TRACE] / scales[COUNT]
        if 0 < most < trace:
            miss, trace = miss * np.sqrt(most / trace), most
        scales[TRACE] += trace
        scales[MISS] += miss
        for column in (COUNT, RECENT_COUNT, LASTING_COUNT):
            scales[column] += 1
    return traces


@LOOPS.helper
def slope(kind: int, level: float, binary: bool, forecast: float, outcome: float) -> float:
    """`Loss.gradient` for one term and up to a constant factor, in a form that can be compiled."""
    if kind == PINBALL:
        return (outcome < forecast) - level
    if kind == LOG:
        return -outcome / forecast + ((1 - outcome) / (1 - forecast) if binary else 0.0)
    return 1 - outcome / forecast if kind == POISSON else forecast - outcome


@LOOPS.helper
def _as_squares(
    memory: Memory, work: Work, rows: Ints, traces: Floats, shape: LoopLoss, tuning: Tuning
) -> tuple[Floats, Floats, Floats, Floats]:
    """Meet any loss as a weighted squared error from an *aim*, in the units of the row's cell.

    The aim is the outcome, or for a quantile the end of a Newton step from what was issued. Gives
    the aims, their weights, the factors on the loss's slopes, and how far each row is weighed down.
    """
    size = len(rows), work.forecasts.shape[1]
    aims, weights, units, dampings = (
        np.empty(size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(size[0]),
    )
    classes = shape.probabilities and size[1] > 1
    for at, row in enumerate(rows):
        scales = memory.scales[work.cells[row]]
        usual = scales[TRACE] / scales[COUNT]
        if usual > 1e-290:  # or else every model has been exactly right
            dampings[at] = min(1.0, tuning.row_cap * usual / traces[at])
        for k in range(size[1]):
            aims[at, k] = outcome = _outcome(work.y[row], k, classes)
            if dampings[at] == 0:
                continue
            issued, weight = work.kept[row, k, FORECAST], dampings[at] / usual
            unit = weight
            if shape.kind == PINBALL:
                miss, unit = scales[MISS] / scales[LASTING_COUNT], np.sqrt(unit)
                step = max(miss, 1e-3 * np.sqrt(usual)) / shape.densities[k]
                aims[at, k] = issued - step * slope(
                    PINBALL, shape.levels[k], False, issued, outcome
                )
                weight = unit / step
            elif shape.kind == LOG:
                variance = issued if classes else issued * (1 - issued)
                weight, unit = 1 / max(variance, _LEAST_VARIANCE), 1.0
            elif shape.kind == POISSON:
                level = (memory.biases[work.cells[row], 2, k] + issued) / (scales[COUNT] + 1)
                weight, unit = weight * level / max(issued, _LEAST_RATE * level), unit * level
            weights[at, k], units[at, k] = work.weight[row] * weight, work.weight[row] * unit
    return aims, weights, units, dampings


@LOOPS.helper
def _learn_regrets(
    memory: Memory,
    work: Work,
    rows: Ints,
    units: Floats,
    shape: LoopLoss,
    shrink: float,
    room: Floats,
) -> None:
    """Add each pool's mean regrets. ``room`` is all zeros, and is left so."""
    regrets, (terms, models) = memory.regrets, work.forecasts.shape[1:]
    classes = shape.probabilities and terms > 1
    for at, row in enumerate(rows):
        for k in range(terms if units[at, 0] > 0 else 0):
            outcome = _outcome(work.y[row], k, classes)
            for group in range(3):
                blend, sums = work.kept[row, k, POLYNOMIAL + group], room[work.pools[row, group]]
                rate = units[at, k] * slope(
                    shape.kind, shape.levels[k], not classes, blend, outcome
                )
                sums[models] += work.weight[row]
                for j, forecast in enumerate(work.forecasts[row, k]):
                    if abs(blend - forecast) > _ROUNDING * abs(blend):  # never for NaN
                        sums[j] += rate * (blend - forecast)
    for row in rows:
        for pool in work.pools[row]:
            if room[pool, models] > 0:
                memory.lessons[pool] += 1
                for j in range(models):
                    regret = shrink * room[pool, j] / room[pool, models]
                    regrets[pool, 0, j] += regret
                    regrets[pool, 1, j] += regret * regret
                    regrets[pool, 2, j] = max(regrets[pool, 2, j], regret * regret)
                room[pool, :] = 0.0


@LOOPS.helper
def _learn_losses(
    memory: Memory, work: Work, rows: Ints, aims: Floats, weights: Floats, factor: float
) -> None:
    """Each model's recent loss less an average model's, which the shortlist goes by."""
    losses, keep = memory.standing[RECENT_LOSS], 0.5 ** (1 / HALF_LIVES[1])
    for j in range(len(losses)):
        losses[j] *= keep
    for at, row in enumerate(rows):
        for k, aim in enumerate(aims[at]):
            usual = mean_square(work.forecasts[row, k], aim)
            for j, forecast in enumerate(work.forecasts[row, k]):
                if not np.isnan(forecast):
                    excess = (forecast - aim) * (forecast - aim) - usual
                    losses[j] += factor * weights[at, k] * excess


@LOOPS.helper
def _learn_grams(
    memory: Memory,
    work: Work,
    rows: Ints,
    aims: Floats,
    weights: Floats,
    shape: LoopLoss,
    factor: float,
    top_keep: float,
) -> None:
    columns, several = memory.grams.shape[1], memory.counts[SERIES_COUNT] > 1
    gram, pooled = np.zeros((columns, columns)), np.zeros((columns, columns))
    top, errors, misses = (
        np.zeros((CANDIDATES, CANDIDATES)),
        np.empty(columns),
        np.empty(CANDIDATES),
    )
    series, unit, sureness = -1, 0.0, 0.0
    for at, row in enumerate(rows):
        if several and work.series[row] != series:
            series, unit = work.series[row], series_unit(memory, work.series[row])
            sureness = memory.series_counts[series, SERIES_LESSONS]  # of that unit
        for k in range(aims.shape[1] if weights[at, 0] > 0 else 0):
            kept, aim = work.kept[row, k], aims[at, k]
            for signal in range(SIGNALS):
                errors[signal] = kept[SIZE + signal]
            errors[STAND_IN] = kept[ANCHOR] - aim
            for slot, j in enumerate(memory.shortlist):
                error = work.forecasts[row, k, j] - aim
                errors[FIRST_MODEL + slot] = errors[STAND_IN] if np.isnan(error) else error
            for candidate in range(CANDIDATES):
                misses[candidate] = kept[candidate] - aim
            add_outer(gram, errors, weights[at, k])
            add_outer(top, misses, weights[at, k])
            if unit > 0:
                weight = work.weight[row] * shape.densities[k] * sureness / unit
                add_outer(pooled[STAND_IN:, STAND_IN:], errors[STAND_IN:], weight)
    for span in range(SPANS):
        fade(memory.grams[span], 0.5 ** (1 / HALF_LIVES[span]), gram, factor)
    if several:
        fade(memory.grams[POOLED], 0.5 ** (1 / HALF_LIVES[1]), pooled, 1.0)
    fade(memory.top, top_keep, top, factor)


@LOOPS.helper
def learn(
    memory: Memory, work: Work, rows: Ints, shape: LoopLoss, tuning: Tuning, room: Floats
) -> None:
    """Take one lesson. ``room`` is all zeros, for each pool's regrets and count."""
    terms, models = work.forecasts.shape[1:]
    memory.counts[LESSONS] += 1
    traces = _rescale(memory, work, rows, shape.probabilities and terms > 1, tuning)
    aims, weights, units, dampings = _as_squares(memory, work, rows, traces, shape, tuning)
    learn_series(memory, work, rows, aims, shape, tuning)
    size, mass, squares = 0.0, 0.0, 0.0
    for at, row in enumerate(rows):
        if dampings[at] > 0:
            cell, weight = work.cells[row], work.weight[row]
            usual = memory.scales[cell, TRACE] / memory.scales[cell, COUNT]
            size += weight * dampings[at] * traces[at] / usual
            mass, squares = mass + weight, squares + weight * weight
            for k in range(terms):
                bias = np.sqrt(dampings[at]) * (aims[at, k] - work.kept[row, k, ANCHOR])
                memory.biases[cell, 0, k] += bias
                memory.biases[cell, 1, k] += bias
    if mass == 0:
        return
    shrink = min(1.0, tuning.lesson_cap * mass / size)
    worth, top_keep = (mass * mass / squares) ** tuning.rows_power, 0.5 ** (1 / tuning.top_life)
    learn_standing(memory, work, rows, worth)
    _learn_regrets(memory, work, rows, units, shape, shrink, room)
    if models > len(memory.shortlist):
        _learn_losses(memory, work, rows, aims, weights, shrink * worth / mass)
        renew_shortlist(memory)
    _learn_grams(memory, work, rows, aims, weights, shape, shrink * worth / mass, top_keep)
    for span in range(SPANS):
        memory.counts[span] = 0.5 ** (1 / HALF_LIVES[span]) * memory.counts[span] + worth
    memory.counts[TOP_COUNT] = top_keep * memory.counts[TOP_COUNT] + worth
