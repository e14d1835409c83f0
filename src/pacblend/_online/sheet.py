"""Forecasts, outcomes and their keys, as arrays, frames and files all hand them over."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pacblend._errors import RowError
from pacblend._keys import Labels, changes, combinations, shown
from pacblend._online.memory import KEPT
from pacblend._tables.times import Clock
from pacblend._types import Array, Floats, Ints

CELLS_AT_ONCE = 1_000_000


def rows_at_once(forecasts: int) -> int:
    """How many rows to work on together, given the forecasts on each."""
    return max(1, CELLS_AT_ONCE // (forecasts + KEPT))


class Bands(NamedTuple):
    """Quantiles that come beside the models' point forecasts."""

    models: list[str]
    levels: tuple[float, ...]
    forecasts: Floats  # (rows, levels, models)

    def take(self, rows: Array | slice) -> "Bands":
        return self._replace(forecasts=self.forecasts[rows])


@dataclass(frozen=True)
class Sheet:
    """Rows in any order. With no models, it only brings outcomes."""

    models: list[str]
    forecasts: Floats  # (rows, terms, models), NaN where a model is absent
    y: Floats  # NaN until it is known
    places: Ints  # the user's own row numbers, for messages
    time: Floats | None = None  # when the row was forecast
    due: Floats | None = None  # the date that it is about
    clock: Clock | None = None
    series: Labels | None = None
    id: Ints | None = None  # hashed
    weight: Floats | None = None  # NaN for that of the series' last row
    step: Ints | None = None  # how far ahead; by default, the place of ``due`` in its series
    level: Floats | None = None  # in a table with a row for each quantile, or each class's number
    baseline: Floats | None = None  # (rows, terms)
    bands: Bands | None = None
    centre: Floats | None = None  # a point forecast that these quantiles must surround

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> "Sheet":
        taken: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                taken[field.name] = value[rows]
            elif isinstance(value, Labels | Bands):
                taken[field.name] = value.take(rows)
        return replace(self, **taken)

    @property
    def unforecast(self) -> Array:
        """The rows from which every model is absent."""
        return np.asarray(np.isnan(self.forecasts[:, 0]).all(axis=1))

    def keys(self) -> list[Array]:
        """The columns that tell one forecast from another."""
        series = None if self.series is None else self.series.codes
        return [key for key in (self.time, series, self.due, self.id) if key is not None]

    def show(self, time: float) -> str:
        return (self.clock or Clock("number")).show(time)

    def key(self, row: int) -> str:
        timed = self.time is not None and np.isfinite(self.time[row])
        parts = [f"round {self.show(self.time[row])}"] if self.time is not None and timed else []
        if self.series is not None:
            parts.append(f"series {shown(self.series.names[self.series.codes[row]])}")
        if self.due is not None:
            parts.append(f"date {self.show(self.due[row])}")
        return ", ".join(parts) or f"row {self.places[row]}"

    def first(self, marked: Array) -> int:
        """The marked row that comes first in the user's table."""
        rows = np.flatnonzero(marked)
        return int(rows[self.places[rows].argmin()])

    def refusal(self, row: int, cause: str, column: str | None = None) -> RowError:
        return RowError(cause, int(self.places[row]), column)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Turn the row that an error counts in this sheet into the user's."""
        try:
            yield
        except RowError as error:
            raise self.refusal(error.row, error.cause, error.column) from None

    def pieces(self) -> Iterator[Array | slice]:
        """Runs of whole rounds in order of time, each small enough to work on."""
        size = rows_at_once(self.forecasts[:1].size)
        if len(self) <= size or self.time is None or not self.models:
            yield slice(None)
            return
        order = np.argsort(self.time, kind="stable")
        starts = np.flatnonzero(changes(self.time[order]))
        cuts = starts[changes(starts // size)]
        for start, end in pairwise([*cuts, len(self)]):
            yield order[start:end]


def shared(sheet: Sheet, values: Floats, groups: Ints, size: int, what: str) -> Floats:
    """The one value that each group's rows give; some of them may leave it empty."""
    found, known = np.full(size, np.nan), ~np.isnan(values)
    found[groups[known][::-1]] = values[known][::-1]
    if (odd := known & (values != found[groups])).any():
        row = sheet.first(odd)
        raise sheet.refusal(
            row,
            f"the {what} is {values[row]:g}, but another row for {sheet.key(row)} has "
            f"{found[groups[row]]:g}.",
        )
    return found


def repeats(sheet: Sheet, *keys: Array) -> int | None:
    """The first row whose keys an earlier row has."""
    codes, firsts = combinations(*keys)
    return (
        None if len(firsts) == len(sheet) else sheet.first(firsts[codes] != np.arange(len(sheet)))
    )


def by_model(sheet: Sheet, models: Labels) -> tuple[Sheet, Ints]:
    """From a row for each model to a column for each, and a given row for each new one."""
    keys = [*sheet.keys(), *([] if sheet.level is None else [sheet.level])]
    rows, firsts = combinations(*keys)
    if (row := repeats(sheet, rows, models.codes)) is not None:
        raise sheet.refusal(
            row,
            f"the model {models.names[models.codes[row]]!r} comes twice for {sheet.key(row)}. "
            "Remove the repeat, or name every column that tells the rows apart.",
        )
    forecasts = np.full((len(firsts), 1, len(models.names)), np.nan)
    forecasts[rows, 0, models.codes] = sheet.forecasts[:, 0, 0]
    y = shared(sheet, sheet.y, rows, len(firsts), "outcome")
    return replace(sheet.take(firsts), models=models.names, forecasts=forecasts, y=y), firsts


def by_level(sheet: Sheet, levels: tuple[float, ...]) -> tuple[Sheet, tuple[Ints, Ints]]:
    """One row for all the levels, or classes, of a forecast, and where each given row went."""
    assert sheet.level is not None
    terms = np.abs(sheet.level[:, None] - np.array(levels)).argmin(axis=1)
    if (odd := ~(np.abs(sheet.level - np.array(levels)[terms]) < 1e-6)).any():
        row, known = sheet.first(odd), ", ".join(f"{level:g}" for level in levels)
        raise sheet.refusal(row, f"the level {sheet.level[row]:g} is not one of {known}.")
    rows, firsts = combinations(*sheet.keys() or [np.zeros(len(sheet))])
    if (again := repeats(sheet, rows, terms)) is not None:
        raise sheet.refusal(
            again,
            f"the level {sheet.level[again]:g} comes twice for {sheet.key(again) or 'a forecast'}. "
            "Name the time, and every column that tells the series apart.",
        )
    forecasts = np.full((len(firsts), len(levels), len(sheet.models)), np.nan)
    forecasts[rows, terms] = sheet.forecasts[:, 0]
    baseline = None
    if sheet.baseline is not None:
        baseline = np.full(forecasts.shape[:2], np.nan)
        baseline[rows, terms] = sheet.baseline[:, 0]
    y = shared(sheet, sheet.y, rows, len(firsts), "outcome")
    stacked = replace(sheet.take(firsts), forecasts=forecasts, y=y, baseline=baseline, level=None)
    return stacked, (rows, terms)


def levels_in(column: Floats) -> tuple[float, ...]:
    """The distinct levels, at a precision that float32 keeps."""
    levels = np.unique(np.round(np.asarray(column, np.float64), 6))
    if (odd := ~((column > 0) & (column < 1))).any():
        row = int(odd.argmax())
        raise RowError(
            f"a quantile's level lies between 0 and 1, and this is {column[row]:g}.", row
        )
    return tuple(levels.tolist())
