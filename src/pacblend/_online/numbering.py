"""Rounds that have no times: each row is the next, unless its key has been counted."""

from dataclasses import replace

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import combinations, hashed
from pacblend._online.news import News
from pacblend._online.sheet import Sheet
from pacblend._online.tracker import Tracker
from pacblend._seen import Seen
from pacblend._text import counted
from pacblend._types import Floats


def no_numbers() -> Seen:
    """A key's one value is its round's number."""
    return Seen(values=np.zeros((0, 1)))


def numbered(numbers: Seen, sheet: Sheet, tracker: Tracker, news: News) -> tuple[Seen, Sheet]:
    """The sheet with each row's number for a time. Outcomes whose key is unknown are left out.

    The key is a row's id, or a time if the table has gained one since the first round.
    """
    start = 0.0 if tracker.last is None else tracker.last + 1
    if sheet.id is None and (sheet.time is None or not (sheet.models or len(numbers))):
        return numbers, _by_position(sheet, tracker, start)
    if tracker.rounds and not len(numbers):
        news.say(
            f"The first {counted(tracker.rounds, 'row')} came without keys, so they would count "
            "twice if they were sent again."
        )
    keys = hashed(sheet.time) if sheet.time is not None else sheet.id
    assert keys is not None
    places, time = numbers.find(keys), np.empty(len(sheet))
    new = places < 0
    time[~new] = numbers.values[places[~new], 0]
    if not sheet.models:
        return numbers, replace(sheet, time=time, id=None).take(~new)
    if sheet.time is None:
        codes, firsts = combinations(keys)
        if (again := firsts[codes] != np.arange(len(sheet))).any():
            raise sheet.refusal(sheet.first(again), "this row's id comes twice.")
        time[new], times = start + np.arange(new.sum()), None
    else:
        latest = -np.inf if numbers.times is None else numbers.times.max()
        if (early := new & (sheet.time < latest)).any():
            row = sheet.first(early)
            raise sheet.refusal(row, f"{sheet.key(row)} is earlier than a round that is counted.")
        time[new], times = start + combinations(sheet.time[new])[0], sheet.time[new]
    numbers = numbers.including(keys[new], time[new, None], times)
    return numbers, replace(sheet, time=time, id=None, clock=None)


def _by_position(sheet: Sheet, tracker: Tracker, start: float) -> Sheet:
    """Forecasts are the next rounds, and outcomes alone are for the last rows, which await them."""
    rows = tracker.rows
    waiting = rows.take(rows.number > tracker.front)
    if sheet.models:
        same = (
            sheet.models == tracker.models and sheet.forecasts[0].shape == rows.forecasts.shape[1:]
        )
        if same and not np.isnan(sheet.y[0]) and _among(sheet, waiting.forecasts):
            raise InputError(
                "These rows look like ones that await their outcomes, but rows are known only by "
                "their keys. Give the outcomes alone, with update(None, y), or fit with time=."
            )
        return replace(sheet, time=start + np.arange(len(sheet), dtype=np.float64))
    if sheet.time is not None:
        return sheet
    if len(sheet) > len(waiting):
        raise InputError(
            f"There are {counted(len(sheet), 'outcome')} with no keys, and the last "
            f"{counted(len(waiting), 'row')} await one."
        )
    return replace(sheet, time=waiting.time[: len(sheet)])


def _among(sheet: Sheet, forecasts: Floats) -> bool:
    same = np.isclose(forecasts, sheet.forecasts[0], 1e-7, 0, equal_nan=True)
    return bool(same.all(axis=(1, 2)).any())
