"""Which columns tell a table's rows apart, and when its outcomes become known.

A table that leaves the second in doubt is refused: a guess could let the blend look ahead.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from pacblend._columns import Reason, words_of
from pacblend._data.header import Header
from pacblend._data.roles import Roles
from pacblend._errors import InputError
from pacblend._keys import Labels, combinations
from pacblend._online.layout import Layout
from pacblend._tables.choosing import may_be_key
from pacblend._tables.times import read_times
from pacblend._text import listed
from pacblend._types import Ints

FIRST_ROWS = 1_000_000
_IDS = (Reason.ID, Reason.PADDED, Reason.DISTINCT, Reason.INCREASING, Reason.COUNTER)
# From the likeliest series to the least likely.
_SERIES = (*_IDS, Reason.KEY, Reason.PARTITION, Reason.CODES, Reason.TEXT, Reason.TIME_KEY)
_DAY = 86_400e6
_IN_ROUNDS = "--delay N (delay=) if a round's outcomes are known N rounds later: 1 for the next"


class KeyCells(Protocol):
    """A table's columns as text, for a file and a frame alike."""

    def first_rows(self, names: Sequence[str]) -> dict[str, Labels]:
        """At least `FIRST_ROWS` of them, if there are so many."""

    def distinct(self, name: str) -> list[str]: ...


def refuse_unused_dates(layout: Layout, roles: Roles, table: str) -> None:
    dates = roles.having(Reason.DATES, *([] if layout.time else [Reason.TIME_KEY]))
    if not dates:
        return
    drop = "If it plays no part, pass --ignore (in Python, drop it)."
    if layout.time is None:
        raise InputError(
            f"{table}: is {listed(dates)} when each row was forecast? Name that column with --time "
            f"(time=), and the date that a row is about with --due (due=). {drop}"
        )
    raise InputError(
        f"{table}: is {listed(dates)} when each outcome becomes known? Name that column with --due "
        f"(due=), and when each row was forecast with --time (time=). {drop}"
    )


def with_keys(layout: Layout, roles: Roles, header: Header, cells: KeyCells) -> Layout:
    """With series, or else an id, if the rows of a round need them and the table has them."""
    if layout.time is None:
        return with_id(layout, roles, cells)
    reasons = (*(() if layout.series else _SERIES), Reason.HORIZON)
    spare = [name for why in reasons for name in roles.having(why) if may_be_key(header, name)]
    if layout.id is not None or not spare:
        return layout
    named = [*layout.keys, *filter(None, [layout.level]), *layout.long[:1]]
    codes = {name: labels.codes for name, labels in cells.first_rows([*named, *spare]).items()}
    if _is_key(codes, named):
        return layout
    ids = [name for name in spare if _is_key(codes, [name]) and codes[layout.time].any()]
    series = [name for name in spare if name not in ids]
    if not _is_key(codes, [*named, *series]):
        return replace(layout, id=next((n for n in ids if roles.left_out[n] in _IDS), None))
    for name in series[::-1]:
        fewer = [other for other in series if other != name]
        series = fewer if _is_key(codes, [*named, *fewer]) else series
    return replace(layout, series=(*layout.series, *series))


def with_id(layout: Layout, roles: Roles, cells: KeyCells) -> Layout:
    """A group's id repeats, and so is no key."""
    if layout.id is not None or not (spare := roles.having(*_IDS)):
        return layout
    codes = {name: labels.codes for name, labels in cells.first_rows(spare).items()}
    return replace(layout, id=next((name for name in spare if _is_key(codes, [name])), None))


def _is_key(codes: dict[str, Ints], names: Collection[str]) -> bool:
    rows, firsts = combinations(*(codes[name] for name in names))
    return len(firsts) == len(rows)


def implied_delay(layout: Layout, horizons: Sequence[str], cells: KeyCells) -> tuple[Layout, int]:
    """The delay of a table that has no column of due dates, if its horizons settle one.

    Waiting for the longest is safe whether the time is that of a forecast or of its outcome.
    """
    if layout.time is None:
        raise InputError(f"When is each row's outcome known? Pass {_IN_ROUNDS}.")
    if len(horizons) != 1 or not _counts_rounds(layout, horizons[0], cells):
        raise InputError(
            f"When is each row's outcome known? Name the columns of its cut-off and its date with "
            f"--time and --due (time=, due=), or pass {_IN_ROUNDS}."
        )
    return replace(layout, horizon=horizons[0]), longest_horizon(horizons[0], cells)


def longest_horizon(column: str, cells: KeyCells) -> int:
    """In rounds. Horizons that start at 0 reach one round further than they say."""
    steps = cells.distinct(column)
    if not all(step.lstrip("-").isdecimal() for step in steps):
        raise InputError(f"{column!r} is not a whole number of rounds. Pass {_IN_ROUNDS}.")
    numbers = list(map(int, steps))
    return max(numbers) + 1 - min(1, *numbers)


def _counts_rounds(layout: Layout, horizon: str, cells: KeyCells) -> bool:
    """Not if rounds come more often than a series does, or so often that it may count days."""
    assert layout.time is not None
    series = [name for name in layout.series if name != horizon]
    found = cells.first_rows([layout.time, *series])
    times, clock = read_times(found[layout.time], layout.time, None)
    rounds, numbers = np.unique(times, return_inverse=True)
    if "days" in words_of(horizon) and clock.kind == "number":
        return False
    if clock.kind != "number" and len(rounds) > 1 and np.median(np.diff(rounds)) < 0.9 * _DAY:
        return False
    groups = combinations(0 * numbers, *(found[name].codes for name in series))[0]
    firsts = combinations(groups, numbers)[1]
    gaps = np.diff(numbers[firsts])[np.diff(groups[firsts]) == 0]
    return not len(gaps) or bool(np.median(gaps) == 1)
