"""The columns that tell a batch's rows apart, and that say which rows may share their luck."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from pacblend._columns import Reason, words_of
from pacblend._data.header import Header
from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._result.result import Result
from pacblend._text import listed

_ROW_IDS = (Reason.PADDED, Reason.DISTINCT, Reason.INCREASING, Reason.COUNTER)
_RUNNING = re.compile("ds|cutoff|time|day|week|period|round")  # where a month or an hour recurs


@dataclass(frozen=True)
class Key:
    """What a row is known by. A state keeps that of its first table."""

    timed: bool = False
    ids: tuple[str, ...] = ()
    series: tuple[str, ...] = ()  # only beside a time

    def __bool__(self) -> bool:
        return self.timed or bool(self.ids)

    def __str__(self) -> str:
        names = [*["time"] * self.timed, *map(repr, (*self.series, *self.ids))]
        return " and ".join(names)


@dataclass(frozen=True)
class KeyColumns:
    """Those of one table, under its own names."""

    time: str | None = None
    group: str | None = None
    ids: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # on what was chosen unasked


def key_columns(
    result: Result, table: Any, given: Roles, models: Collection[str], has_times: bool = False
) -> KeyColumns:
    """In a `Table` or a frame. ``has_times`` says that times come from elsewhere."""
    roles = find_roles(table, given, "labels" if result.loss.votes else "numbers", models)
    named = roles.having(Reason.ID)
    ids = [roles.id] if roles.id else named or roles.having(*_ROW_IDS)[:1]
    found = KeyColumns(roles.time, roles.group, tuple(ids), tuple(roles.having(Reason.KEY)))
    if roles.time is None and not has_times:
        found = _with_time(found, roles, Header.of(table).name)
    if roles.group is None and result.sampling.unit == "group":
        found = _with_group(found, result.sampling.group, Header.of(table))
    if found.group is None:
        return found
    ids, series = ([n for n in names if n != found.group] for names in (found.ids, found.series))
    return replace(found, ids=tuple(ids), series=(*series, found.group))


def _with_time(found: KeyColumns, roles: Roles, table: str) -> KeyColumns:
    by_name = roles.having(Reason.TIME_KEY)
    times = roles.having(Reason.DATES) or [n for n in by_name if _RUNNING.fullmatch(words_of(n))]
    if len(times) > 1:
        raise InputError(
            f"{table} has times in {listed(times)}. Which says when a row happened? Name it with "
            "--time (time=)."
        )
    if times:
        return replace(found, time=times[0], remarks=(f"Times are from {times[0]!r}.",))
    unused = (
        f"{listed(by_name)} is not taken as the time, since it may recur. --time would take it."
    )
    return replace(found, remarks=(unused,)) if by_name else found


def _with_group(found: KeyColumns, at_fit: str | None, header: Header) -> KeyColumns:
    if at_fit is None or header.find(at_fit) is None:
        return found
    remarks = (*found.remarks, f"Groups are from {at_fit!r}, as at the fit.")
    return replace(found, group=header.column(at_fit), remarks=remarks)
