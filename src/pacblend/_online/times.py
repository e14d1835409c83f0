"""Times as people write them, turned into numbers that order them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np

from pacblend._errors import RowError
from pacblend._online.keys import Labels, labelled
from pacblend._types import Array, Floats

Kind = Literal["number", "date", "zoned"]
_KINDS = {"number": "a number", "date": "a date with no time zone", "zoned": "a time with a zone"}
_EPOCH, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)
_CLOCK = r"(?:[ T]+(\d{1,2}):(\d\d)(?::(\d\d))?(?: ?([AP])M)?)?"
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([/.-])(\d{{1,2}})\2(\d{{4}}){_CLOCK}", re.IGNORECASE)
_YEAR_FIRST = re.compile(rf"(\d{{4}})[/.-](\d{{1,2}})[/.-](\d{{1,2}}){_CLOCK}", re.IGNORECASE)
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])", re.IGNORECASE)
_WEEK_SPAN = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")  # as pandas writes a weekly period
_SPELLINGS = (
    *("%Y-%m", "%Y/%m", "%YM%m"),
    *(
        form.replace("@", month)
        for form in ("@ %Y", "%Y @", "%d @ %Y", "%d-@-%Y", "@ %d, %Y")
        for month in ("%b", "%B")
    ),
)


@dataclass(frozen=True)
class Clock:
    """How a table writes its times. Dates become microseconds from 1970, in UTC if zoned."""

    kind: Kind
    day_first: bool | None = None  # None until a date such as 25/03/2024 settles it

    def show(self, time: float) -> str:
        if self.kind == "number":
            return str(int(time) if float(time).is_integer() else float(time))
        text = (_EPOCH + int(time) * _TICK).isoformat(" ")
        return f"{text} UTC" if self.kind == "zoned" else text.removesuffix(" 00:00:00")


def read_times(values: Array | Labels, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
    """Each row's time. ``clock`` is that of the times seen before, which these must follow."""
    if isinstance(values, Labels) or values.dtype.kind not in "iufM":
        labels = labelled(values, column)
        times, clock = _read_labels(labels, column, clock)
        return times[labels.codes], clock
    if (missing := ~np.isfinite(values)).any():
        raise RowError("the time is missing.", int(missing.argmax()), column)
    dates = values.dtype.kind == "M"
    found = Clock("date" if dates else "number")
    if clock is not None and clock.kind != found.kind:
        raise RowError(_mixed(str(values[0]), found.kind, clock.kind), 0, column)
    times = values.astype("M8[us]").astype(np.int64) if dates else values
    return times.astype(np.float64), clock or found


def _read_labels(labels: Labels, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
    def refuse(code: int, cause: str) -> RowError:
        return RowError(cause, int((labels.codes == code).argmax()), column)

    day_first = clock.day_first if clock else None
    if day_first is None:
        day_first = _day_first(labels.names)
    kind, times = clock.kind if clock else None, np.empty(len(labels.names))
    for code, text in enumerate(labels.names):
        parts = _YEAR_LAST.fullmatch(text)
        if parts and day_first is None and int(parts[1]) != int(parts[3]):
            raise refuse(
                code,
                f"{text!r} reads as day first or as month first, and no other date settles it. "
                "Write dates as 2024-04-03.",
            )
        if (found := _parse(text, day_first)) is None:
            order = "" if not parts else f", with the {'day' if day_first else 'month'} first"
            raise refuse(
                code,
                f"{text!r} cannot be put in order of time{order}. Write a number, or a date such "
                "as 2024-04-03 or 2024-04-03 13:00.",
            )
        kind = kind or found[1]
        if found[1] != kind:
            raise refuse(code, _mixed(text, found[1], kind))
        times[code] = found[0]
    return times, Clock(kind or "number", day_first)


def _mixed(text: str, kind: Kind, others: Kind) -> str:
    return (
        f"{text!r} is {_KINDS[kind]}, but each earlier one is {_KINDS[others]}, so they cannot be "
        "put in order. Write all times one way."
    )


def _day_first(texts: Sequence[str]) -> bool | None:
    for parts in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        if parts[2] == "." or int(parts[1]) > 12:
            return True
        if int(parts[3]) > 12:
            return False
    return None


def _parse(text: str, day_first: bool | None) -> tuple[float, Kind] | None:
    with suppress(ValueError):
        return (float(text), "number") if math.isfinite(float(text)) else None
    try:
        moment = _moment(text, day_first)
    except ValueError:
        return None
    if moment.tzinfo is None:
        return (moment - _EPOCH) / _TICK, "date"
    return (moment - _EPOCH.replace(tzinfo=UTC)) / _TICK, "zoned"


def _moment(text: str, day_first: bool | None) -> datetime:
    if parts := _WEEK_SPAN.fullmatch(text):
        text = parts[1]
    with suppress(ValueError):
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    if parts := _YEAR_FIRST.fullmatch(text):
        return _at(int(parts[1]), int(parts[2]), int(parts[3]), parts.groups()[3:])
    if parts := _YEAR_LAST.fullmatch(text):
        day, month = (parts[1], parts[3]) if day_first else (parts[3], parts[1])
        return _at(int(parts[4]), int(month), int(day), parts.groups()[4:])
    if parts := _QUARTER.fullmatch(text):
        return datetime(int(parts[1]), 3 * int(parts[2]) - 2, 1)
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    raise ValueError(text)


def _at(year: int, month: int, day: int, clock: Sequence[str | None]) -> datetime:
    hour, minute, second = (int(part or 0) for part in clock[:3])
    if half := clock[3]:
        hour = hour % 12 + 12 * (half.upper() == "P")
    return datetime(year, month, day, hour, minute, second)
