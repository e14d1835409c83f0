"""The outcomes that a state has been given, by series and date, whether or not a row awaits them.

They tell a revision from a repeat, and serve a forecast that arrives after its outcome.
"""

from dataclasses import replace

import numpy as np

from pacblend._keys import Labels, combinations, hashed
from pacblend._online import arrivals
from pacblend._online.news import Event, News
from pacblend._online.sheet import Sheet, shared
from pacblend._online.tracker import Tracker
from pacblend._seen import Seen
from pacblend._types import Array, Floats, Ints

OUTCOME, APART = range(2)  # the second is 1 if it came in a table of outcomes alone


def no_outcomes() -> Seen:
    return Seen(values=np.zeros((0, 2)))


def dates_of(sheet: Sheet) -> Floats:
    dates = sheet.time if sheet.due is None else sheet.due
    assert dates is not None
    return dates


def _keys(sheet: Sheet) -> Ints:
    columns: list[Array | Labels] = [dates_of(sheet)]
    if sheet.series is not None:  # in brackets, as a state may well have both 7 and 007
        columns.append(sheet.series._replace(names=[f"[{name}]" for name in sheet.series.names]))
    return hashed(*columns, *([] if sheet.id is None else [sheet.id]))


def reported(seen: Seen, sheet: Sheet, tracker: Tracker, news: News) -> tuple[Seen, Sheet]:
    """Take a table of outcomes. Gives it back with one row for each."""
    sheet = sheet.take(~np.isnan(sheet.y))
    keys, dates, rows = _keys(sheet), dates_of(sheet), tracker.rows
    places = arrivals.outcome_places(rows, tracker.series, sheet, tracker.settings.dated)
    held, ahead = places >= 0, dates > tracker.reached
    wanted = sheet.take(matter := ahead | np.isin(keys, keys[places[held]]))
    groups, firsts = combinations(keys[matter])
    shared(wanted, wanted.y, groups, len(firsts), "outcome")

    found, values = seen.find(keys), np.column_stack([sheet.y, np.ones(len(sheet))])
    revised, usable = seen.differs(found, values * [1, np.nan]), ahead.copy()
    revised[places[held][arrivals.moved(sheet.y[places[held]], rows.y[held])]] = True
    usable[places[held & ~rows.learnt]] = True
    last = np.zeros(len(sheet), bool)
    last[len(sheet) - 1 - combinations(keys[::-1])[1]] = True
    news.add(Event.REVISED, sheet, revised & last & usable)
    news.add(Event.REVISED_LATE, sheet, revised & last & ~usable)
    news.outcomes_apart += len(sheet)
    if sheet.series is not None:
        codes = np.unique(sheet.series.codes).tolist()
        news.reported |= dict.fromkeys(sheet.series.names[code] for code in codes)
    return seen.including(keys, values, dates), sheet.take(last)


def completed(seen: Seen, sheet: Sheet, last: float) -> tuple[Seen, Sheet]:
    """Take the outcomes beside forecasts, and fill in those that came before their rows."""
    keys, given = _keys(sheet), ~np.isnan(sheet.y)
    found, y = seen.find(keys), sheet.y.copy()
    waiting = np.flatnonzero(~given & (found >= 0))
    values = seen.values[found[waiting]]
    if len(waiting):
        assert sheet.time is not None
        past = sheet.time[waiting] < last
        y[waiting] = np.where((values[:, APART] > 0) | past, values[:, OUTCOME], np.nan)
    new = given & (found < 0)
    values = np.column_stack([sheet.y[new], np.zeros(new.sum())])
    return seen.including(keys[new], values, dates_of(sheet)[new]), replace(sheet, y=y)


def trimmed(seen: Seen, tracker: Tracker) -> Seen:
    """Those that a later round may need are all kept."""
    if seen.times is None:
        return seen
    return seen.latest(tracker.remembered + int((seen.times >= tracker.reached).sum()))
