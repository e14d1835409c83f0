"""Which column of a forecaster's table is what, and the sheet that its cells make."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacblend._data.roles import Roles
from pacblend._data.schema import one_column_each
from pacblend._errors import InputError, RowError
from pacblend._keys import Labels, hashed, joined, labelled
from pacblend._missing import MISSING_LABELS
from pacblend._online.models import Models
from pacblend._online.sheet import Bands, Sheet, by_model
from pacblend._tables.times import Clock, read_times
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

Cells = Mapping[str, Any]  # numbers as arrays, keys as arrays or `Labels`, times in any form


@dataclass(frozen=True)
class Layout(Roles):
    """It is saved, so that tomorrow's table needs no flags.

    ``models`` is empty unless the user chose them, and ``horizon`` unless it set the delay.
    """

    target: str = "y"  # in a hub, the name of the target
    baseline: str | None = None
    long: tuple[str, ...] = ()  # the columns of a model's name and its forecast
    classes: tuple[str, ...] = ()  # the outcomes' labels, under a loss for probabilities
    hub: bool = False
    observed: tuple[str, ...] = ()  # the columns of date and value in a hub's target file

    @property
    def keys(self) -> list[str]:
        return [name for name in (*self.series, self.due, self.time, self.id) if name is not None]

    def check(self) -> None:
        if self.time is None and (self.due or self.level or self.long):
            raise InputError(
                "Several rows make one forecast or one round here, so name the column of the time "
                "at which each was forecast, with --time (time=)."
            )

    def after(self, known: "Layout") -> "Layout":
        """For a later table, whose columns may have other names but not other parts."""
        if known.series and len(self.series) != len(known.series):
            raise InputError(f"So far, {listed(known.series)} told the series apart.")
        if self.weight and not known.weight:
            raise InputError("The rows so far had no weights, so these cannot. Start anew.")
        return replace(self, time=known.time) if known.due and self.time == known.due else self

    def sheet(
        self,
        cells: Cells,
        models: Models,
        places: Ints,
        clock: Clock | None,
        baseline: Sequence[str] = (),
    ) -> Sheet:
        """Of the columns that ``cells`` has, bar a long table's names of models."""
        rows, found = len(places), dict[str, Any]()
        sheet = Sheet(
            models.names, _stacked(cells, models.points.values(), rows), np.empty(rows), places
        )
        with sheet.located():
            for role, name in ("time", self.time), ("due", self.due):
                if name is not None and name in cells:
                    found[role], clock = read_times(cells[name], name, clock)
            series = joined([labelled(cells[name], name) for name in self.series if name in cells])
            if self.id is not None and self.id in cells:
                found["id"] = hashed(labelled(cells[self.id], self.id))
            if self.weight is not None:
                found["weight"] = self._weights(cells.get(self.weight), rows)
            y = self.outcomes(cells[self.target]) if self.target in cells else np.full(rows, np.nan)
        if models.bands:
            quantiles = _stacked(cells, models.bands.values(), rows)
            found["bands"] = Bands(list(models.bands), models.levels, quantiles)
        if self.level is not None and self.level in cells:
            found["level"] = np.asarray(cells[self.level], np.float64)
        if baseline:
            found["baseline"] = _stacked(cells, [baseline], rows)[:, :, 0]
        return replace(sheet, y=y, clock=clock, series=series, **found)

    def _weights(self, cells: Array | None, rows: int) -> Floats:
        weights = np.full(rows, np.nan) if cells is None else np.array(cells, np.float64)
        if (odd := (weights < 0) | np.isinf(weights)).any():
            cause = f"a weight must be finite and not negative, and this is {weights[odd][0]:g}."
            raise RowError(cause, int(odd.argmax()), self.weight)
        return weights

    def outcomes(self, cells: Array | Labels) -> Floats:
        """Numbers, or the number of each label's class. One that is yet to come is NaN."""
        if not self.classes:
            return np.array(cells, np.float64)
        names, codes = labelled(cells, None)
        given = np.flatnonzero(
            [name in self.classes or name not in MISSING_LABELS for name in names]
        )
        schema = one_column_each(None, 1, classes=np.array(self.classes), target=self.target)
        numbers = np.full(len(names), np.nan)
        try:
            numbers[given] = schema.targets(np.array(names, str)[given])
        except RowError as error:
            row = int((codes == given[error.row]).argmax())
            raise RowError(error.cause, row, error.column) from None
        return numbers[codes]

    def widened(self, sheet: Sheet, names: Array | Labels, column: str) -> tuple[Sheet, Ints]:
        """A long table's sheet with a column for each model, and a given row for each new one."""
        with sheet.located():
            models = labelled(names, column)
        sheet, firsts = by_model(sheet, models)
        if self.baseline in sheet.models:
            baseline = sheet.forecasts[:, :, sheet.models.index(self.baseline)]
            sheet = replace(sheet, baseline=baseline)
        used = [
            name in (self.models or [name]) and name not in self.ignored for name in sheet.models
        ]
        if not any(used):
            raise InputError(f"None of the models {listed(sheet.models)} is left to blend.")
        names_used = [name for name, use in zip(sheet.models, used, strict=True) if use]
        return replace(sheet, models=names_used, forecasts=sheet.forecasts[:, :, used]), firsts


def _stacked(cells: Cells, columns: Collection[Sequence[str]], rows: int) -> Floats:
    """(rows, terms, models), from each model's column for each term."""
    stacked = np.empty((rows, max(map(len, columns), default=1), len(columns)))
    for model, names in enumerate(columns):
        for term, name in enumerate(names):
            stacked[:, term, model] = cells[name]
    return stacked
