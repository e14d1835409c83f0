"""Several tables of forecasts as one: they may split the rounds, the series or the models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._keys import Labels, changes, combinations, labelled, places_in_runs
from pacblend._online.arrivals import moved
from pacblend._online.feeds import KeyedSheet
from pacblend._online.news import Event, News
from pacblend._online.sheet import Bands, Sheet
from pacblend._spellings import respelled
from pacblend._types import Floats, Ints


def in_step(streams: Mapping[int, Iterator[KeyedSheet]]) -> Iterator[dict[int, KeyedSheet]]:
    """The next rounds of every feed that has any, by the feed's position."""
    heads = {at: head for at, stream in streams.items() if (head := next(stream, None))}
    while heads:
        times = {at: np.asarray(head.sheet.time) for at, head in heads.items()}
        end, parts = min(time.max() for time in times.values()), {}
        for at, time in times.items():
            if (now := time <= end).all():
                parts[at] = heads.pop(at)
            elif now.any():
                parts[at], heads[at] = heads[at].take(now), heads[at].take(~now)
        yield parts
        heads |= {
            at: head for at in parts.keys() - heads.keys() if (head := next(streams[at], None))
        }
        heads = dict(sorted(heads.items()))


def merged(sheets: Sequence[Sheet], news: News) -> tuple[Sheet, Ints]:
    """One row for each key, and for each of those the first of all the given rows that has it.

    If tables disagree, the first forecast stands, and the last outcome.
    """
    if len(sheets) == 1:
        return sheets[0], np.arange(len(sheets[0]))
    whole = _stacked(sheets)
    table = np.repeat(np.arange(len(sheets)), list(map(len, sheets)))
    keys = combinations(*whole.keys(), *([] if whole.level is None else [whole.level]))[0]
    order, turn = np.lexsort([table, keys]), np.empty_like(keys)
    turn[order] = places_in_runs(changes(keys[order], table[order]))  # repeats within a table stay
    shared = np.isin(keys, keys[table != table[combinations(keys)[1]][keys]])
    if len(whole.keys()) == 1 and (unclear := shared & (turn > 0)).any():
        row = whole.first(unclear)
        raise whole.refusal(
            row, f"several tables have {whole.key(row)}. Name the --series or --id to join them on."
        )
    groups, firsts = combinations(keys, turn)
    ranks = np.argsort(np.argsort(firsts))
    groups, firsts = ranks[groups], np.sort(firsts)

    def gathered(values: Floats, first: bool = True) -> Floats:
        found = np.full((len(firsts), *values.shape[1:]), np.nan)
        for at in range(len(sheets))[:: -1 if first else 1]:
            rows, given = groups[table == at], values[table == at]
            found[rows] = np.where(np.isnan(given), found[rows], given)
        return found

    found: dict[str, Any] = {"y": gathered(whole.y, first=False)}
    for name in "forecasts", "baseline", "weight":
        found |= {} if (values := getattr(whole, name)) is None else {name: gathered(values)}
    if whole.bands is not None:
        found["bands"] = whole.bands._replace(forecasts=gathered(whole.bands.forecasts))
    changed = np.asarray(moved(whole.forecasts, found["forecasts"][groups]).any(axis=(1, 2)))
    news.add(Event.CHANGED, whole, changed)
    news.add(Event.REVISED, whole, moved(whole.y, found["y"][groups]))
    again = firsts[groups] != np.arange(len(whole))
    same_models = (np.isnan(whole.forecasts) >= np.isnan(whole.forecasts[firsts[groups]])).all(
        (1, 2)
    )
    same_outcome = np.isnan(whole.y) | (whole.y == whole.y[firsts[groups]])
    news.add(Event.REPEATED, whole, again & same_models & same_outcome & ~changed)
    return replace(whole.take(firsts), **found), firsts


def _stacked(sheets: Sequence[Sheet]) -> Sheet:
    """One below another, with a column for every model."""
    found: dict[str, Any] = {}
    for name in "y", "places", "time", "due", "id", "weight", "level", "baseline":
        parts = [getattr(sheet, name) for sheet in sheets]
        if (
            shape := next((part.shape[1:] for part in parts if part is not None), None)
        ) is not None:
            lengths = zip(parts, map(len, sheets), strict=True)
            filled = [np.full((n, *shape), np.nan) if part is None else part for part, n in lengths]
            found[name] = np.concatenate(filled)
    if all(labels := [sheet.series for sheet in sheets]):
        series = list(filter(None, labels))
        offsets = np.cumsum([0, *(len(part.names) for part in series)])
        codes = np.concatenate([part.codes + at for part, at in zip(series, offsets, strict=False)])
        found["series"] = labelled(Labels([n for part in series for n in part.names], codes), None)
    models, forecasts = _side_by_side([(sheet.models, sheet.forecasts) for sheet in sheets])
    if levels := next((sheet.bands.levels for sheet in sheets if sheet.bands), None):
        bands = [
            (b.models, b.forecasts)
            if (b := sheet.bands) and b.levels == levels
            else ([], np.zeros((len(sheet), len(levels), 0)))
            for sheet in sheets
        ]
        banded, quantiles = _side_by_side(bands)
        found["bands"] = Bands(banded, levels, quantiles)
    return Sheet(models, forecasts, clock=sheets[-1].clock, **found)


def _side_by_side(parts: Sequence[tuple[list[str], Floats]]) -> tuple[list[str], Floats]:
    models, places = dict[str, int](), []
    for names, _ in parts:
        places.append([models.setdefault(name, len(models)) for name in respelled(names, models)])
    stacked = []
    for columns, (_, forecasts) in zip(places, parts, strict=True):
        stacked.append(np.full((*forecasts.shape[:2], len(models)), np.nan))
        stacked[-1][:, :, columns] = forecasts
    return list(models), np.concatenate(stacked)
