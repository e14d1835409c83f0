"""Times as people write them, turned into numbers that order them.

dateutil reads each date. What is decided here, for a whole column at once, is what one date cannot
show: whether the day or the month comes first, and whether digits such as 31012024 are a date.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from dateutil import parser

from pacblend._errors import RowError
from pacblend._missing import MISSING_LABELS
from pacblend._types import Floats, Ints

Kind = Literal["number", "date", "zoned"]
_KINDS = {"number": "a number", "date": "a date with no time zone", "zoned": "a time with a zone"}
_EPOCH, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)
_DAY, _MONTH, _YEAR = r"(0[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"((?:19|20)\d\d)"
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST_DIGITS = re.compile(rf"{_YEAR}(0[1-9]|1[0-2]){_DAY}")
_MONTH_AND_SHORT_YEAR = re.compile(r"([A-Za-z]{3,9})-(\d\d)")  # as Excel shows a month
_PERIODS = (  # each is read as its first day
    (r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d", r"\1"),  # pandas' weeks
    (r"(\d{4})[ -]?[Qq]([1-4])", lambda m: f"{m[1]}-{3 * int(m[2]) - 2}-1"),
    (r"[Qq]([1-4])[ /-]?(\d{4})", lambda m: f"{m[2]}-{3 * int(m[1]) - 2}-1"),
    (r"(\d{4})[M/-](\d\d?)", r"\1-\2-1"),
    (r"(\d\d?)[/-](\d{4})", r"\2-\1-1"),
)
_DATE_NAME = re.compile(r"(?i)date|datum|fecha|month|period")
_WRITE = "Write dates as 2024-04-03."
_ANEW = "Start the state anew, from the whole history."


@dataclass(frozen=True)
class Clock:
    """How a table writes its times. Dates become microseconds from 1970, in UTC if zoned."""

    kind: Kind
    day_first: bool | None = None  # None until a date such as 25/03/2024 settles it
    zone_known: bool = False  # a state of format 2 took a frame's zoned times for dates, in UTC

    def admits(self, kind: Kind) -> bool:
        return kind == self.kind or (self.kind, kind, self.zone_known) == ("date", "zoned", False)

    def show(self, time: float) -> str:
        if self.kind == "number":
            return str(int(time) if float(time).is_integer() else float(time))
        text = (_EPOCH + int(time) * _TICK).isoformat(" ")
        return f"{text} UTC" if self.kind == "zoned" else text.removesuffix(" 00:00:00")


def read_times(values: Any, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
    """Each row's time. ``clock`` is that of the times seen before, which these must follow.

    ``values`` is a NumPy or Arrow array, a frame's column, or a pair of the distinct texts and
    each row's position among them. Pass a frame's column as it is: NumPy's dates have no zone.
    """
    if isinstance(values, tuple):
        return _read_texts(values[0], values[1], column, clock)
    values, zoned = _as_numpy(values)
    if values.dtype.kind not in "iufM":
        return _read_texts(*_distinct(values), column, clock)
    if (missing := ~np.isfinite(values)).any():
        raise RowError("the time is missing.", int(missing.argmax()), column)
    if not len(values):
        return np.empty(0), clock or Clock("number")
    kind: Kind = "zoned" if zoned else "date" if values.dtype.kind == "M" else "number"
    ends = [_text(values[0]), _text(values[-1])]
    if kind == "number" and _may_be_dates(ends, clock):
        return _read_texts(*_distinct(values), column, clock)
    if clock is not None and not clock.admits(kind):
        raise RowError(_mixed(ends[0], kind, clock.kind), 0, column)
    times = values if kind == "number" else values.astype("M8[us]").astype(np.int64)
    return times.astype(np.float64), Clock(kind, clock.day_first if clock else None, True)


def are_dates(cells: Sequence[str], column: str = "") -> bool:
    """Whether a column with these first cells holds dates, in whatever order of day and month.

    Plain numbers do not, even if they count days, but 20240131 and 31012024 do.
    """
    texts = [cell for cell in dict.fromkeys(cells) if cell not in MISSING_LABELS][:40]
    if not texts:
        return False
    if all(map(_YEAR_FIRST_DIGITS.fullmatch, texts)) or _digits_as_dates(texts, column, None):
        return True
    found = [_parse(_with_century(text), None) for text in texts]
    return 2 * sum(time is not None and time[1] != "number" for time in found) > len(texts)


def _as_numpy(values: Any) -> tuple[Any, bool]:
    """The values, with zoned times in UTC, and whether they had a zone."""
    if type(values).__module__.startswith("pyarrow"):
        import pyarrow as pa

        values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    elif hasattr(values, "to_series"):  # a pandas index
        values = values.to_series()
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(values), False
    if getattr(series.dtype, "time_zone", None):
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), True
    return series.to_numpy(), False


def _text(value: Any) -> str:
    if value is None:
        return ""
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value).strip()


def _distinct(values: Any) -> tuple[list[str], Ints]:
    cells = values.tolist()
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return list(map(_text, codes)), np.array([codes[cell] for cell in cells], np.intp)


def _read_texts(
    written: Sequence[str], codes: Ints, column: str, clock: Clock | None
) -> tuple[Floats, Clock]:
    def refuse(code: int, cause: str) -> RowError:
        return RowError(cause, int((codes == code).argmax()), column)

    if gaps := [code for code, text in enumerate(written) if text in MISSING_LABELS]:
        raise refuse(gaps[0], "the time is missing.")
    if clock is not None and clock.kind == "number" and _sort_wrongly(written):
        raise refuse(
            0, f"{written[0]!r} is a date, but earlier ones were sorted as numbers. {_ANEW}"
        )
    texts = _digits_as_dates(written, column, clock) or written
    dates = list(map(_with_century, texts))
    day_first = clock.day_first if clock else None
    settled = day_first is not None
    day_first = day_first if settled else _day_first(dates)
    times = np.empty(len(dates))
    for code, (date, text) in enumerate(zip(dates, written, strict=True)):
        parts = _YEAR_LAST.match(date)
        if parts and day_first is None and int(parts[1]) != int(parts[3]):
            doubt = "reads as day first or as month first, and no other date settles it"
            raise refuse(code, f"{text!r} {doubt}. {_WRITE}")
        if (found := _parse(date, day_first)) is None:
            order = "" if not parts else f", with the {'day' if day_first else 'month'} first"
            raise refuse(
                code,
                f"{text!r} cannot be put in order of time{order}. Write a number, or a date such "
                "as 2024-04-03 or 2024-04-03 13:00.",
            )
        times[code], kind = found
        if clock is not None and not clock.admits(kind):
            raise refuse(code, _mixed(text, kind, clock.kind))
        if not code:
            clock = Clock(kind, day_first, True)
    short = [code for code, text in enumerate(texts) if text != dates[code]]
    if short and not settled and _year_is_in_doubt([texts[code] for code in short], times[short]):
        raise refuse(short[0], f"it is not clear which year {written[short[0]]!r} is in. {_WRITE}")
    return times[codes], clock or Clock("number")


def _mixed(text: str, kind: Kind, others: Kind) -> str:
    return (
        f"{text!r} is {_KINDS[kind]}, but each earlier one is {_KINDS[others]}, so they cannot be "
        "put in order. Write all times one way."
    )


def _digits_as_dates(texts: Sequence[str], column: str, clock: Clock | None) -> list[str] | None:
    """Numbers spelled out as dates, if all are dates that would sort wrongly as numbers."""
    if not texts or (clock is not None and clock.kind != "date"):
        return None

    def spelled(pattern: str, spelling: str, cells: Sequence[str] = texts) -> list[str] | None:
        form = re.compile(pattern)
        return [form.sub(spelling, c) for c in cells] if all(map(form.fullmatch, cells)) else None

    if not re.fullmatch(r"[\d.,]+", texts[0]):
        return None
    if days := spelled(rf"^{_DAY}{_DAY}{_YEAR}$", r"\1/\2/\3", [t.zfill(8) for t in texts]):
        return days if all(min(int(d[:2]), int(d[3:5])) <= 12 for d in days) else None
    expected = clock is not None or bool(_DATE_NAME.search(column))
    if clock is not None and (days := spelled(f"^{_YEAR_FIRST_DIGITS.pattern}$", r"\1-\2-\3")):
        return days
    # 1.2020 comes back from a spreadsheet as 1.202, and 012020 as 12020.
    padded = [re.sub(r"[.,](\d{1,4})$", lambda m: m[1].ljust(4, "0"), text) for text in texts]
    if months := spelled(rf"^{_MONTH}{_YEAR}$", r"\2-\1", padded):
        varied = len({month[5:] for month in months}) > 1 and max(map(len, texts)) > 4
        return months if expected or varied or texts[0].startswith("0") else None
    if months := spelled(rf"^{_YEAR}[.,]?([1-9]|1[0-2])$", r"\1-\2"):
        numbers = {int(month[5:]) for month in months}
        unpadded = bool(numbers & {10, 11, 12} and numbers & {*range(2, 10)})
        return months if unpadded or clock is not None else None
    if all(re.fullmatch(rf"{_YEAR}(0[1-9]|[1-4]\d|5[0-3])", text) for text in texts):
        return None  # a year and its month or week sort rightly
    if expected or any(text.startswith("0") for text in texts):
        six = [text.zfill(6) for text in texts]
        days = spelled(rf"^{_DAY}{_DAY}(\d\d)$", r"\1/\2/\3", six)
        if days and all(min(int(d[:2]), int(d[3:5])) <= 12 for d in days):
            return days
    return None


def _may_be_dates(ends: Sequence[str], clock: Clock | None) -> bool:
    """A column's first and last numbers rule out most columns, without a look at the rest."""
    unpadded = re.fullmatch(rf"{_YEAR}{_MONTH}", ends[0])
    return bool(
        unpadded or _digits_as_dates(ends, "date", None) or (clock and clock.kind == "date")
    )


def _sort_wrongly(numbers: Sequence[str]) -> bool:
    """Whether these are dates, in an order that their digits do not have."""
    if dates := _digits_as_dates(numbers, "", None):
        with suppress(RowError):
            times = _read_texts(dates, np.arange(len(dates)), "", None)[0]
            by_digits = np.argsort([float(number.replace(",", ".")) for number in numbers])
            return bool((np.diff(times[by_digits]) < 0).any())
    return False


def _with_century(text: str) -> str:
    """A year of two digits lies between 1950 and 2049."""
    if (parts := _YEAR_LAST.match(text)) and len(parts[4]) == 2:
        at = parts.start(4)
    elif parts := _MONTH_AND_SHORT_YEAR.fullmatch(text):
        at = parts.start(2)
    else:
        return text
    return f"{text[:at]}{20 if text[at] < '5' else 19}{text[at:]}"


def _year_is_in_doubt(texts: Sequence[str], times: Floats) -> bool:
    """Whether the two digits taken for the year may be a day, or lie in another century."""
    moments = times.astype(np.int64).astype("M8[us]")
    span = np.ptp(moments).astype("m8[D]").astype(int)
    if _MONTH_AND_SHORT_YEAR.fullmatch(texts[0]):  # months come at even steps, and Jan-24 at none
        steps = np.diff(np.unique(moments.astype("M8[M]")).astype(int))
        return len(steps) > 0 and 2 * int((steps == steps.min()).sum()) <= len(steps)
    with suppress(ValueError):
        parts = filter(None, map(_YEAR_LAST.match, texts))
        year_first = [datetime(2000 + int(p[1]), int(p[3]), int(p[4])) for p in parts]
        if (max(year_first) - min(year_first)).days < span:
            return True
    return bool(span > 90 * 365)


def _day_first(texts: Sequence[str]) -> bool | None:
    dates = list(filter(None, map(_YEAR_LAST.match, texts)))
    for parts in dates:
        if max(int(parts[1]), int(parts[3])) > 12:
            return int(parts[1]) > 12
    return True if any(parts[2] == "." for parts in dates) else None


def _parse(text: str, day_first: bool | None) -> tuple[float, Kind] | None:
    with suppress(ValueError):
        return (float(text), "number") if np.isfinite(float(text)) else None
    try:
        moment = _moment(text, day_first)
        if moment.tzinfo is None:
            return (moment - _EPOCH) / _TICK, "date"
        return (moment - _EPOCH.replace(tzinfo=UTC)) / _TICK, "zoned"
    except (ValueError, ArithmeticError):
        return None


def _moment(text: str, day_first: bool | None) -> datetime:
    with suppress(ValueError):  # a hundred times as fast, and it knows weeks
        return datetime.fromisoformat(text)
    for pattern, spelling in _PERIODS:
        text = re.sub(f"^{pattern}$", spelling, text)
    parts = _YEAR_LAST.match(text)
    moment = parser.parse(
        text[:100], default=datetime(1, 1, 1), dayfirst=bool(parts and day_first), tzinfos=_offset
    )
    # dateutil swaps a day and a month that do not fit, and takes nearly any number for a year.
    swapped = parts and day_first is not None and moment.day != int(parts[1 if day_first else 3])
    words = re.search("[A-Za-z]{3}", text) and re.search(r"\d{4}|\d\W+[A-Za-z]+\W+\d", text)
    if swapped or moment.year < 1000 or not (parts or words or re.match(r"\d{4}\D\d+\D\d", text)):
        raise ValueError(text)
    return moment


def _offset(name: str | None, seconds: int | None) -> int | None:
    """A zone's letters alone are refused: CST and IST each name several."""
    if name and seconds is None:
        raise ValueError(name)
    return seconds
