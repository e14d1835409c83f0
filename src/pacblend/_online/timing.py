"""What was known at each round, when undated forecasts were made, and times that look mistyped."""

from typing import TYPE_CHECKING

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import changes, combinations, matches
from pacblend._online.settings import OnlineSettings
from pacblend._online.sheet import Sheet
from pacblend._types import Array, Floats

if TYPE_CHECKING:
    from pacblend._online.tracker import Tracker

_LEAP = 5  # times the mean gap between rounds
_FAR = 10  # times as far ahead as any other row
_ENOUGH_ROWS = 10


def known_until(sheet: Sheet, before: float) -> Floats:
    """For each round of a sheet in order, the date up to which it may use outcomes.

    That is its time, unless it forecasts dates that have passed, as a nowcast does.
    """
    assert sheet.time is not None
    starts = np.flatnonzero(changes(sheet.time))
    until = sheet.time[starts]
    if sheet.due is not None:
        until = np.minimum(until, np.nextafter(np.minimum.reduceat(sheet.due, starts), -np.inf))
    return np.maximum.accumulate(np.maximum(until, before))


def may_be_learnt(sheet: Sheet, before: float, settings: OnlineSettings) -> Array:
    """The rows of new rounds that reach back to an outcome which an earlier round could use."""
    assert sheet.time is not None
    if sheet.due is None or not len(sheet):
        return np.zeros(len(sheet), bool)
    earlier = np.append(before, known_until(sheet, before))[np.cumsum(changes(sheet.time)) - 1]
    return (settings.usable_from(sheet.due) <= earlier) & ~np.isnan(sheet.y)


def is_stale(sheet: Sheet, tracker: "Tracker") -> Array:
    """Which rows of past rounds cannot honestly be blended with the last round's weights.

    A series may lag behind the others. But the blend must not have seen the row's outcome, nor
    later rounds of its series, which would give it an edge that the models did not have.
    """
    assert sheet.time is not None
    overtaken = sheet.time < _last_rounds(sheet, tracker)
    if sheet.due is None:
        passed = sheet.time != tracker.last
    else:
        passed = tracker.settings.usable_from(sheet.due) <= tracker.known_until
    return overtaken | (passed & ~np.isnan(sheet.y))


def _last_rounds(sheet: Sheet, tracker: "Tracker") -> Floats:
    """The time of the last round that is held of each row's series."""
    latest = np.full(len(tracker.series.series) + 1, -np.inf)
    np.maximum.at(latest, tracker.held_series, tracker.rows.time)
    return latest[tracker.series.codes(sheet.series, len(sheet))]


def cutoffs(sheet: Sheet, tracker: "Tracker", dates: Floats, column: str | None) -> Floats:
    """When forecasts that do not say so were made: series by series, on the latest outcome.

    ``dates`` are those of the outcomes so far. Forecasts that start where a held round's do are
    that round again.
    """
    assert sheet.due is not None
    groups = np.zeros(len(sheet), np.intp) if sheet.series is None else sheet.series.codes
    starts = np.full(groups.max() + 1, np.inf)
    np.minimum.at(starts, groups, sheet.due)
    start, codes = starts[groups], tracker.series.codes(sheet.series, len(sheet))

    rows, held = tracker.rows, tracker.held_series
    firsts = combinations(rows.time, held)[1][::-1]  # a series' rows are in order of date
    again = matches([codes, start], [held[firsts], rows.due[firsts]])
    together = matches([start], [rows.due[firsts]])  # for a series that comes in a second file
    dates = np.append(-np.inf, np.unique(dates))
    found = dates[np.searchsorted(dates, start) - 1]
    found = np.maximum(found, np.append(rows.time[firsts], -np.inf)[together])
    latest = _last_rounds(sheet, tracker)
    if (unknown := (again < 0) & (found <= latest) & (latest < start)).any():
        raise InputError(
            f"The forecasts that start at {sheet.show(start[unknown].min())} do not say when they "
            f"were made. Add the column {column!r}, or first give the outcomes up to then."
        )
    return np.where(again >= 0, np.append(rows.time[firsts], 0)[again], found)


def ends_in_a_leap(times: Floats, tracker: "Tracker") -> bool:
    """Whether the last of these new rounds lies so far on that its time may be mistyped."""
    gaps = tracker.rounds + len(times) - 2
    if gaps < 1 or not len(times) or not tracker.settings.timed:
        return False
    first = times[0] if tracker.first is None else tracker.first
    previous = times[-2] if len(times) > 1 else tracker.reached
    return bool(times[-1] - previous > _LEAP * (previous - first) / gaps)


def refuse_far_dates(sheet: Sheet, tracker: "Tracker") -> None:
    """One mistyped date would keep its round, and so every later one, open until it came."""
    if sheet.due is None or sheet.time is None:
        return
    ahead = np.append(sheet.due - sheet.time, tracker.rows.due - tracker.rows.time)
    row, others = int(ahead.argmax()), np.delete(ahead, ahead.argmax())
    if row < len(sheet) and len(others) >= _ENOUGH_ROWS and ahead[row] > _FAR * others.max() > 0:
        raise sheet.refusal(
            row, f"{sheet.key(row)} lies far further ahead than any other row. Is it mistyped?"
        )
