"""Telling by their keys which of a sheet's rows are new, and which held rows outcomes belong to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import changes, hashed, matches, places_in_runs
from pacblend._online.news import Event, News
from pacblend._online.rows import HeldRows
from pacblend._online.series import SERIES, SeriesIndex
from pacblend._online.sheet import Sheet
from pacblend._seen import Seen
from pacblend._types import Array, Floats, Ints

_SAME = 1e-5  # numbers that went through float32 or a short decimal still count as equal


def moved(now: Floats, before: Floats) -> Array:
    """Which numbers clearly differ. One that either side lacks does not."""
    return np.abs(now - before) > _SAME * np.abs(before)


def in_order(sheet: Sheet) -> tuple[Ints, Ints]:
    """The order of the rows, and in it their slots.

    Rows that only a time tells apart go by their forecasts, so that a table's order is immaterial.
    """
    assert sheet.time is not None
    keys = sheet.keys()
    if len(keys) == 1:
        forecasts = np.nan_to_num(sheet.forecasts[:, 0])
        order = np.lexsort([np.cumsum(forecasts, axis=1)[:, -1], sheet.time])
        return order, places_in_runs(changes(sheet.time[order]))
    if sheet.series is not None:
        keys[1] = sheet.series.ranks()
    order = np.lexsort(keys[::-1])
    if (again := ~changes(*(key[order] for key in keys))).any():
        row = int(order[again].min())
        raise sheet.refusal(
            row,
            f"{sheet.key(row)} comes twice. Remove the repeat, or name "
            "every column that tells the rows apart: more series columns, or the quantile's level.",
        )
    return order, np.zeros(len(order), np.intp) if sheet.id is None else sheet.id[order]


def row_keys(rows: HeldRows, index: SeriesIndex) -> list[Array]:
    return [rows.time, index.cells[rows.cell, SERIES], rows.due, rows.slot]


def sheet_keys(sheet: Sheet, index: SeriesIndex, slots: Ints) -> list[Array]:
    assert sheet.time is not None
    due = np.full(len(sheet), -np.inf) if sheet.due is None else sheet.due
    return [sheet.time, index.codes(sheet.series, len(sheet)), due, slots]


def summary_of(forecasts: Floats, y: Floats) -> Floats:
    """What is remembered of a row that is done with: its outcome, and a sum of its forecasts.

    Each model and term has its own factor in the sum, which a later model leaves alone.
    """
    terms, models = np.indices(forecasts.shape[1:])
    factors = 1 + np.sqrt(2 + models + np.pi * terms) % 1
    return np.column_stack([y, np.nansum(np.abs(forecasts) * factors, axis=(1, 2))])


class Resent(NamedTuple):
    """What a sheet's rows are, if their rounds have already been forecast."""

    rows: HeldRows  # with the outcomes that they bring
    done: Seen  # likewise
    places: Ints  # of each among the held rows, or -1
    reissue: Array  # those of the last round that bring forecasts which can still be used
    unseen: Array


def resent(
    rows: HeldRows,
    done: Seen,
    index: SeriesIndex,
    sheet: Sheet,
    slots: Ints,
    timed: bool,
    news: News,
) -> Resent:
    keys = sheet_keys(sheet, index, slots)
    places, hashes = matches(keys, row_keys(rows, index)), hashed(*keys)
    held, summary = places >= 0, summary_of(sheet.forecasts, sheet.y)
    found = np.where(held, -1, done.find(hashes))
    gone = found >= 0
    unchecked = ~held & ~gone & (keys[0] <= (-np.inf if done.forgotten is None else done.forgotten))
    unseen = ~(held | gone | unchecked)

    first, at = np.full(summary.shape, np.nan), places[held]
    first[gone], first[held, 0] = done.values[found[gone]].reshape(-1, 2), rows.y[at]
    differs, more, open_still = moved(summary[:, 1], first[:, 1]), *np.zeros((2, len(sheet)), bool)
    stored, given = rows.forecasts[at], sheet.forecasts[held]
    differs[held] = moved(given, stored).any(axis=(1, 2))
    more[held] = (np.isnan(stored) & ~np.isnan(given)).any(axis=(1, 2))
    open_still[held] = (rows.number[at] == rows.number.max()) & ~rows.scored[at]
    _refuse_doubtful(rows, sheet, slots, timed, differs, unseen | more)

    # Forecasts that change once their outcome is known may have seen it.
    in_the_dark = np.isnan(first[:, 0]) & np.isnan(sheet.y)
    reissue = open_still & np.where(differs, in_the_dark, more)
    arrives = np.isnan(first[:, 0]) & ~np.isnan(sheet.y)
    revised, usable = moved(sheet.y, first[:, 0]) | (arrives & gone), held.copy()
    usable[held] = ~rows.learnt[at]
    news.add(Event.REPEATED, sheet, (held | gone) & ~(differs | more | arrives | revised))
    news.add(Event.UNCHECKED, sheet, unchecked)
    news.add(Event.REVISED, sheet, revised & usable)
    news.add(Event.REVISED_LATE, sheet, revised & ~usable)
    news.add(Event.REISSUED, sheet, reissue & differs)
    news.add(Event.CHANGED, sheet, differs & ~reissue)
    news.add(Event.MODELS_LATE, sheet, more & ~differs & ~reissue)

    reissue |= open_still & ~differs & reissue.any()  # a round's models all bear on its weights
    y, told, late = rows.y.copy(), held & (arrives | revised), gone & revised
    y[places[told]] = sheet.y[told]
    values = np.column_stack([sheet.y, first[:, 1]])
    done = done.including(hashes[late], values[late], keys[0][late])
    return Resent(replace(rows, y=y), done, places, reissue, unseen)


def _refuse_doubtful(
    rows: HeldRows, sheet: Sheet, slots: Ints, timed: bool, differs: Array, new: Array
) -> None:
    """A revision cannot be told from a new row if ids may start again, or if there are no keys."""
    assert sheet.time is not None
    if not timed and differs.any():
        raise sheet.refusal(
            sheet.first(differs),
            "this row's key has been counted with other forecasts. Give each new row a key that "
            "no earlier row had.",
        )
    if len(sheet.keys()) > 1:
        return
    crowded = np.isin(sheet.time, np.append(rows.time[rows.slot > 0], sheet.time[slots > 0]))
    if (lost := crowded & (differs | new | sheet.unforecast)).any():
        raise sheet.refusal(
            sheet.first(lost),
            f"{sheet.key(sheet.first(lost))} has been counted, and no series or id tells its rows "
            "apart. It can only come again whole, with its forecasts unchanged.",
        )


def outcome_places(rows: HeldRows, index: SeriesIndex, sheet: Sheet, dated: bool) -> Ints:
    """For each held row, the sheet's last row with an outcome for its series and date, or -1."""
    known = np.flatnonzero(~np.isnan(sheet.y))[::-1]
    wanted = [index.cells[rows.cell, SERIES], rows.due if dated else rows.time]
    given = [index.codes(sheet.series, len(sheet)), sheet.time if sheet.due is None else sheet.due]
    if sheet.id is not None:
        wanted, given = [*wanted, rows.slot], [*given, sheet.id]
    elif rows.slot[~rows.known].any():
        raise InputError(
            "Several rows share a time, and nothing says which of them each outcome is for. Give "
            "the rows' ids, or send the rows again with their forecasts and outcomes."
        )
    places = np.append(known, -1)[matches(wanted, [np.asarray(key)[known] for key in given])]
    return places if sheet.id is not None else np.where(_crowded(rows), -1, places)


def _crowded(rows: HeldRows) -> Array:
    return np.isin(rows.time, rows.time[rows.slot != 0])
