"""Putting a sheet's rows in order, and finding the waiting rows that its outcomes belong to."""

from dataclasses import replace

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._keys import changes, combinations, matches, places_in_runs
from pacblend._online.rows import Rows
from pacblend._online.series import SERIES, SeriesIndex
from pacblend._online.settings import Settings
from pacblend._online.sheet import Sheet, shared
from pacblend._types import Array, Ints

_SAME = 1e-5  # forecasts that went through float32 or a short decimal still count as equal


def in_order(sheet: Sheet) -> tuple[Ints, Ints]:
    """The order of the rows, and in it their slots. Rows with no keys go by their forecasts."""
    assert sheet.time is not None
    keys: list[Array] = [sheet.time] + ([] if sheet.series is None else [sheet.series.ranks()])
    keys += [] if sheet.due is None else [sheet.due]
    if len(keys) == 1:
        forecasts = np.nan_to_num(sheet.forecasts[:, 0])
        order = np.lexsort([np.cumsum(forecasts, axis=1)[:, -1], sheet.time])
        return order, places_in_runs(changes(sheet.time[order]))
    order = np.lexsort(keys[::-1])
    if (again := ~changes(*(key[order] for key in keys))).any():
        row = int(order[again].min())
        raise sheet.refusal(
            row,
            f"{sheet.key(row)} comes twice. Remove the repeat, or name "
            "every column that tells the rows apart: more series columns, or the quantile's level.",
        )
    return order, np.zeros(len(order), np.intp)


def resent(
    rows: Rows, roster: SeriesIndex, sheet: Sheet, slots: Ints, last: float
) -> tuple[Rows, Ints]:
    """Rows of rounds that were already forecast: the rows with their outcomes, and which each is.

    Only a round that still waits for an outcome may come again.
    """
    assert sheet.time is not None
    due = np.full(len(sheet), -np.inf) if sheet.due is None else sheet.due
    places = matches(
        [sheet.time, roster.codes(sheet.series, len(sheet)), due, slots],
        [rows.time, roster.cells[rows.cell, SERIES], rows.due, rows.slot],
    )
    if (stale := ~np.isin(sheet.time, rows.time[~rows.known])).any():
        row = sheet.first(stale)
        name = f"round {sheet.show(sheet.time[row])}"
        cause = f"{name} is older than the state, which has reached {sheet.show(last)}"
        cause = f"{name} has already been fed" if sheet.time[row] == last else cause
        raise sheet.refusal(row, f"{cause}. Give only later rounds, and outcomes that are awaited.")
    if (unknown := places < 0).any():
        row = sheet.first(unknown)
        raise sheet.refusal(
            row,
            f"{sheet.key(row)} is not among the rows that wait for an outcome, and a round that "
            "has been forecast cannot take more rows.",
        )
    stored = rows.forecasts[places]
    moved = np.abs(sheet.forecasts - stored) > _SAME * np.abs(stored)
    changed = np.any(moved | (np.isnan(stored) & ~np.isnan(sheet.forecasts)), axis=(1, 2))
    if len(sheet.keys()) == 1:
        crowded = np.isin(sheet.time, rows.time[rows.slot > 0])
        if (lost := crowded & (changed | np.isnan(sheet.forecasts).all(axis=(1, 2)))).any():
            raise sheet.refusal(
                sheet.first(lost),
                f"the rows of {sheet.key(sheet.first(lost))} have no series, so they are matched "
                "by their forecasts. Send the whole round again with its forecasts unchanged.",
            )
    if changed.any():
        warn(
            f"The forecasts for {sheet.key(sheet.first(changed))} differ from those first given, "
            "which are kept: the record is of what was issued."
        )
    y = rows.y.copy()
    if (revised := np.abs(sheet.y - y[places]) > _SAME * np.abs(y[places])).any():
        warn(f"The outcome for {sheet.key(sheet.first(revised))} has changed. The first is kept.")
    y[places] = np.where(np.isnan(y[places]), sheet.y, y[places])
    return replace(rows, y=y), places


def by_date(rows: Rows, roster: SeriesIndex, sheet: Sheet, settings: Settings) -> Rows:
    """Give each waiting row the outcome that the sheet has for its series and date."""
    waiting = np.flatnonzero(~rows.known)
    if not len(waiting):
        return rows
    dates = sheet.time if sheet.due is None else sheet.due
    if dates is None or rows.slot[waiting].any():
        raise InputError(
            "Outcomes alone need a time, and a series if a round has several rows. Send the "
            "waiting rows again with their forecasts and outcomes."
        )
    series = roster.codes(sheet.series, len(sheet))
    own = [roster.cells[rows.cell, SERIES], rows.due if settings.dated else rows.time]
    own = [key[waiting] for key in own]
    wanted = ~np.isnan(sheet.y) & (matches([series, dates], own) >= 0)
    sheet, series, dates = sheet.take(wanted), series[wanted], dates[wanted]
    groups, firsts = combinations(series, dates)
    outcomes = np.append(shared(sheet, sheet.y, groups, len(firsts), "outcome"), np.nan)
    y = rows.y.copy()
    y[waiting] = outcomes[matches(own, [series[firsts], dates[firsts]])]
    return replace(rows, y=y)
