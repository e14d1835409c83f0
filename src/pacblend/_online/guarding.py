"""Which models the blend listens to: blown-up forecasts, probation, and the shortlist."""

import numpy as np

from pacblend._online.memory import (
    EVIDENCE,
    FIRST_MODEL,
    GREATEST_OUTCOME,
    HIGHEST,
    LEAST_OUTCOME,
    LOOPS,
    LOWEST,
    MASS,
    MEDIAN,
    REACH,
    RECENT_LOSS,
    STAND_IN,
    UNIT,
    USUAL_SQUARE,
    Memory,
    Tuning,
    Work,
)
from pacblend._types import Array, Floats, Ints

_LEVELS = 2.5  # the usual distance in a series with no record, in units of its level
_UNAGREED = 100.0  # the same where the models agree on no level, as around zero
_OVER_TYPICAL = 25.0  # the most that the usual squared error is, over the typical model's
_REACH_MARGIN = 2.0  # times the furthest from the median that a model has been, and been right


def median(values: Floats) -> Floats:
    """Over the last axis, leaving out NaN."""
    ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, -1) for at in ((count - 1) // 2, count // 2))
    return (low[..., 0] + high[..., 0]) / 2


def were_set_aside(forecasts: Floats, kept: Floats) -> Array:
    """(rows, models), for rows that have been issued."""
    beyond = (forecasts < kept[:, :, LOWEST, None]) | (forecasts > kept[:, :, HIGHEST, None])
    return np.asarray(beyond.any(axis=1))


@LOOPS.helper
def _too_far(memory: Memory, work: Work, row: int, j: int, margin: float) -> bool:
    """Whether a forecast is far from the other models, and from all its series' outcomes too."""
    past, margin = memory.series_counts[work.series[row]], max(margin, memory.standing[REACH, j])
    for k in range(work.given.shape[1]):
        forecast, limit = work.given[row, k, j], margin * work.kept[row, k, UNIT]
        if 0 < limit < abs(forecast - work.kept[row, k, MEDIAN]) and (
            past[MASS] == 0
            or max(past[LEAST_OUTCOME] - forecast, forecast - past[GREATEST_OUTCOME]) > limit
        ):
            return True
    return False


@LOOPS.helper
def _usual_error(memory: Memory, series: int) -> float:
    """The models' error in a series, of which one that blew up unseen is no great part."""
    past, excesses = memory.series_counts[series], memory.series_errors[series, 1]
    usual = past[USUAL_SQUARE]
    limit, below, typical = usual / _OVER_TYPICAL, 0, 0.0
    for excess in excesses:
        if usual + excess < limit:
            below, typical = below + 1, max(typical, usual + excess)
    if 2 * below >= len(excesses) and typical > 0:
        usual = _OVER_TYPICAL * typical
    return float(np.sqrt(usual / past[MASS]))


@LOOPS.helper
def set_aside(memory: Memory, work: Work, row: int, margin: float) -> None:
    """Treat a blown-up forecast as absent, and keep the range of the others.

    The row's UNIT comes in as the models' median distance from their median.
    """
    given, kept, past = work.given[row], work.kept[row], memory.series_counts[work.series[row]]
    terms, models = given.shape
    present = 0
    for j in range(models):
        present += not np.isnan(given[0, j])
    usual = _usual_error(memory, work.series[row]) if past[USUAL_SQUARE] > 0 else 0.0
    for k in range(terms):
        spread = kept[k, UNIT] if present > 2 else 0.0
        if past[USUAL_SQUARE] > 0:
            kept[k, UNIT] = max(spread, usual)
        elif present > 2:  # with no record, there is only the level of the forecasts
            level = abs(kept[k, MEDIAN])
            kept[k, UNIT] = _LEVELS * level if spread < level / 2 else _UNAGREED * spread
        else:
            kept[k, UNIT] = 0.0
        kept[k, LOWEST], kept[k, HIGHEST] = np.inf, -np.inf
    aside = present
    for strict in (True, False):  # if all are too far, none is
        for j in range(models):
            if not np.isnan(given[0, j]) and not (
                strict and _too_far(memory, work, row, j, margin)
            ):
                aside -= 1
                for k in range(terms):
                    kept[k, LOWEST] = min(kept[k, LOWEST], given[k, j])
                    kept[k, HIGHEST] = max(kept[k, HIGHEST], given[k, j])
        if kept[0, LOWEST] < np.inf:
            break
    for j in range(models if aside else 0):
        for k in range(terms):
            if given[k, j] < kept[k, LOWEST] or given[k, j] > kept[k, HIGHEST]:
                work.forecasts[row, :, j] = np.nan


@LOOPS.helper
def trust(memory: Memory, tuning: Tuning, out: Floats) -> None:
    """A factor on each model's weight: 1 with a full record, and next to 0 with none."""
    most = 0.0
    for evidence in memory.standing[EVIDENCE]:
        most = max(most, evidence)
    for j, evidence in enumerate(memory.standing[EVIDENCE]):
        doubt = tuning.probation * (1 - evidence / most) if most > 0 else 0.0
        out[j] = max(evidence / (evidence + doubt), 1e-9) if doubt > 0 else 1.0


@LOOPS.helper
def learn_standing(memory: Memory, work: Work, rows: Ints, worth: float) -> None:
    """Count each model's evidence, and how far from the others it has been and been right."""
    terms, models = work.given.shape[1:]
    present, standing = np.zeros(models), memory.standing
    for row in rows:
        y = work.y[row]
        for k in range(terms):
            centre, unit = work.kept[row, k, MEDIAN], work.kept[row, k, UNIT]
            for j in range(models if 0 < unit < abs(centre - y) else 0):
                if abs(work.given[row, k, j] - y) < abs(centre - y) / 2:
                    reach = _REACH_MARGIN * abs(work.given[row, k, j] - centre) / unit
                    standing[REACH, j] = max(standing[REACH, j], reach)
        for j in range(models):
            present[j] += not np.isnan(work.forecasts[row, 0, j])
    for j in range(models):
        standing[EVIDENCE, j] += worth * (present[j] / len(rows))


@LOOPS.helper
def renew_shortlist(memory: Memory) -> None:
    """Swap the worst shortlisted models for any that would be in the better half of the list.

    A model comes in with the past of one that was always absent.
    """
    losses, shortlist = memory.standing[RECENT_LOSS], memory.shortlist
    listed = np.zeros(len(losses), np.bool_)
    for j in shortlist:
        listed[j] = True
    for _ in range(len(shortlist)):
        best, worst, behind = -1, 0, 0
        for j in range(len(losses)):
            if not listed[j] and (best < 0 or losses[j] < losses[best]):
                best = j
        for slot, j in enumerate(shortlist):
            behind += losses[j] > losses[best]
            worst = slot if losses[j] > losses[shortlist[worst]] else worst
        if behind <= (len(shortlist) // 2 if memory.top[0, 0] > 0 else 0):
            return
        listed[shortlist[worst]], listed[best], shortlist[worst] = False, True, best
        column = FIRST_MODEL + worst
        for span in range(len(memory.grams)):
            gram = memory.grams[span]
            for i in range(len(gram)):
                gram[i, column] = gram[column, i] = gram[STAND_IN, STAND_IN if i == column else i]
