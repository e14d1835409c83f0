"""Which column of a forecaster's table is what, and the sheet that its cells make."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import Labels, joined, labelled
from pacblend._online.sheet import Bands, Sheet, by_model
from pacblend._spellings import respelled
from pacblend._tables.times import Clock, read_times
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

Cells = Mapping[str, Array | Labels]

A_KEY = "a key, going by its name"
_KEY_NAME = re.compile(
    r"(?i)time|hour|day|week|month|quarter|year|period|round|weekday|day_?of_?week|h|horizon|step"
    r"|lead(_?time)?|level|quantile|series|cutoff|ds"
)
_BAND = re.compile(r"(?i)(.+)[-_ ](lo|hi)[-_ ](\d{1,2}(?:\.\d+)?)")


def is_key_name(name: str) -> bool:
    return bool(_KEY_NAME.fullmatch(name))


def band_name(model: str, level: float) -> str:
    return f"{model}-{'lo' if level < 0.5 else 'hi'}-{round(abs(200 * level - 100), 6):g}"


@dataclass(frozen=True)
class Layout:
    """The names of columns. It is saved, so that tomorrow's table needs no flags."""

    target: str = "y"  # in a hub, the name of the target
    time: str | None = None
    due: str | None = None
    series: tuple[str, ...] = ()
    level: str | None = None
    baseline: str | None = None
    long: tuple[str, ...] = ()  # the columns of a model's name and its forecast
    models: tuple[str, ...] = ()  # if the user chose them
    ignore: tuple[str, ...] = ()
    hub: bool = False
    observed: tuple[str, ...] = ()  # the columns of date and value in a hub's target file

    def recognising(self, names: Collection[str]) -> "Layout":
        """Nixtla's frames say for themselves what a round is, and when an outcome is known."""
        series, ds, cutoff = respelled(("unique_id", "ds", "cutoff"), names)
        keys = (series,) if series in names else ()
        known = ds in names and (keys or cutoff in names)
        if not known or self.time not in (None, ds, cutoff) or self.due:
            return self
        time, due = (cutoff, ds) if cutoff in names else (ds, None)
        return replace(self, time=time, due=due, series=self.series or keys)

    @property
    def keys(self) -> list[str]:
        return [name for name in (*self.series, self.due, self.time) if name is not None]

    def check(self) -> None:
        if self.time is None and (self.due or self.level or self.long):
            raise InputError(
                "Several rows make one forecast or one round here, so name the column of the time "
                "at which each was forecast."
            )
        roles = Counter([*self.keys, self.target, *filter(None, [self.level]), *self.long])
        if both := [name for name, count in roles.items() if count > 1]:
            raise InputError(f"The column {listed(both)} cannot have two roles at once.")

    def sheet(self, cells: Cells, models: "Models", places: Ints, clock: Clock | None) -> Sheet:
        """Of the columns that ``cells`` has, bar a long table's names of models."""
        rows = len(places)
        sheet = Sheet(models.names, _stacked(cells, [models.names], rows), np.zeros(rows), places)
        times = {}
        with sheet.located():
            for role, name in ("time", self.time), ("due", self.due):
                if name is not None and name in cells:
                    times[role], clock = read_times(cells[name], name, clock)
            series = joined([labelled(cells[name], name) for name in self.series if name in cells])
        bands = None
        if models.banded:
            names = [[band_name(m, level) for m in models.banded] for level in models.levels]
            spelled = [[models.spellings[name] for name in row] for row in names]
            bands = Bands(models.banded, models.levels, _stacked(cells, spelled, rows))
        level, baseline = (
            _stacked(cells, [[name]], rows)[:, 0] if name is not None and name in cells else None
            for name in (self.level, self.baseline)
        )
        return replace(
            sheet,
            y=_stacked(cells, [[self.target]], rows)[:, 0, 0],
            time=times.get("time"),
            due=times.get("due"),
            clock=clock,
            series=series,
            level=None if level is None else level[:, 0],
            baseline=baseline,
            bands=bands,
        )

    def widened(self, sheet: Sheet, names: Array | Labels, column: str) -> tuple[Sheet, Ints]:
        """A long table's sheet with a column for each model, and a given row for each new one."""
        with sheet.located():
            models = labelled(names, column)
        sheet, firsts = by_model(sheet, models)
        if self.baseline in sheet.models:
            baseline = sheet.forecasts[:, :, sheet.models.index(self.baseline)]
            sheet = replace(sheet, baseline=baseline)
        used = [
            name in (self.models or [name]) and name not in self.ignore for name in sheet.models
        ]
        if not any(used):
            raise InputError(f"None of the models {listed(sheet.models)} is left to blend.")
        names_used = [name for name, use in zip(sheet.models, used, strict=True) if use]
        return replace(sheet, models=names_used, forecasts=sheet.forecasts[:, :, used]), firsts


def _stacked(cells: Cells, names: Sequence[Sequence[str]], rows: int) -> Floats:
    """(rows, terms, models), from a list of columns for each term. A missing one is NaN."""
    stacked = np.empty((rows, len(names), len(names[0])))
    for term, row in enumerate(names):
        for model, name in enumerate(row):
            stacked[:, term, model] = cells.get(name, np.nan)
    return stacked


@dataclass(frozen=True)
class Models:
    """A table's columns of forecasts. Those named like Theta-lo-80 are bands, not models."""

    names: list[str]
    banded: list[str]
    levels: tuple[float, ...]
    spellings: dict[str, str]  # of the bands' columns, by `band_name`
    left_out: dict[str, str]

    @classmethod
    def among(cls, columns: Sequence[str], levels: tuple[float, ...] = ()) -> "Models":
        """``levels`` are those of the bands so far; by default, those that most models have."""
        found: dict[str, dict[float, str]] = defaultdict(dict)
        for name, model, level in _bands(columns):
            found[model][level] = name
        if found and not levels:
            levels = Counter(tuple(sorted(own)) for own in found.values()).most_common(1)[0][0]
        banded = [model for model, own in found.items() if set(levels) <= set(own)]
        spellings = {band_name(m, level): found[m][level] for m in banded for level in levels}
        bands = [name for own in found.values() for name in own.values()]
        odd = [name for name in bands if name not in spellings.values()]
        names = [name for name in columns if name not in bands]
        if bands and not names:
            raise InputError(f"{listed(bands)} are bands, and no column has a point forecast.")
        left_out = dict.fromkeys(odd, "a band that the other models lack, or one of too few")
        return cls(names, banded, levels, spellings, left_out)

    @property
    def columns(self) -> list[str]:
        return [*self.names, *self.spellings.values()]


def with_bands(chosen: Sequence[str], columns: Sequence[str]) -> list[str]:
    """These models' columns, and those of their bands."""
    bands = [name for name, model, _ in _bands(columns) if model in chosen]
    return list(dict.fromkeys([*chosen, *bands]))


def _bands(columns: Sequence[str]) -> list[tuple[str, str, float]]:
    """Each band's column, model and level. Spelt otherwise than by Nixtla, it takes both ends."""
    found = {}
    for parts in filter(None, map(_BAND.fullmatch, columns)):
        found[parts[0]] = parts[1], float(parts[3]) * (-1 if parts[2].lower() == "lo" else 1)
    ends = set(found.values())
    return [
        (name, model, round(0.5 + width / 200, 9))
        for name, (model, width) in found.items()
        if (model, -width) in ends or name.startswith((f"{model}-lo-", f"{model}-hi-"))
    ]
