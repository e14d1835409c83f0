"""Python's arrays and frames, as a sheet."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import non_model_reason
from pacblend._data.arrays import (
    aligned,
    as_array,
    column_names,
    is_numbered,
    plain,
    vector,
    with_text_names,
)
from pacblend._errors import InputError, warn
from pacblend._online.layout import Layout, Models, is_key_name, with_bands
from pacblend._online.scoring import Scoring
from pacblend._online.sheet import Sheet, levels_in
from pacblend._online.state import OnlineState
from pacblend._spellings import respelled
from pacblend._text import counted, listed
from pacblend._types import Array, Floats

Given = dict[str, Any]  # by role: values for each row, a column's name, or None


def first_sheet(
    X: Any, y: Any, given: Given, loss: str, quantile: Any
) -> tuple[Layout, Scoring, Sheet]:
    if X is None:
        raise InputError("There are no forecasts to blend.")
    table = _Arguments(X, {"target": y} | given)
    layout = table.layout(Layout()).recognising(table.names)
    if y is None and layout.target not in table.names:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    layout.check()
    sheet = table.sheet(layout, None)
    levels = () if quantile is None else tuple(_numbers(np.ravel(quantile), "quantile").tolist())
    if sheet.level is not None:
        levels = levels or levels_in(sheet.level)
    terms = sheet.forecasts.shape[1]
    classes = terms if loss in ("brier", "log") and terms > 1 else 0
    return layout, Scoring(loss, levels, classes), sheet


def later_sheet(X: Any, y: Any, given: Given, state: OnlineState, outcomes: bool = True) -> Sheet:
    table, known = _Arguments(X, {"target": y} | given), state.layout
    layout = table.layout(known)
    if known.baseline is None and layout.baseline is not None:
        raise InputError("A baseline must be named before the first round. Call fit to start anew.")
    if known.series and len(layout.series) != len(known.series):
        raise InputError(f"So far, {counted(len(known.series), 'column')} told the series apart.")
    if isinstance(given.get("baseline"), str) and layout.baseline != known.baseline:
        raise InputError(f"The baseline has been {known.baseline!r} so far, and cannot change.")
    if known.due is not None and layout.time == known.due:
        layout = replace(layout, time=known.time)
    if not outcomes:  # a frame of new rows may carry any other columns
        layout = replace(layout, models=tuple(respelled(state.points.models, table.names)))
    sheet = table.sheet(layout, state)
    if outcomes and known.baseline is not None and sheet.baseline is None and sheet.models:
        warn(f"The baseline {known.baseline!r} is not given, so these rounds say nothing about it.")
    return sheet


class _Arguments:
    def __init__(self, X: Any, given: Given) -> None:
        self.X = X = plain(X if X is None or is_numbered(X) else with_text_names(X))
        self.names = [] if X is None else column_names(X) or []
        self.given = dict(zip(given, aligned(X, **given), strict=True))
        self.values: dict[str, Any] = {}  # of the roles that are not columns of the frame

    def layout(self, known: Layout) -> Layout:
        """The known names, and those of the roles that are given now."""
        roles: dict[str, Any] = {}
        for role, value in self.given.items():
            if role == "series" and value is not None:
                parts = self._series(value)
                roles[role] = tuple(self._named(role, part, name) for name, part in parts.items())
            elif value is not None:
                default = getattr(known, role) or role
                roles[role] = self._named(role, value, getattr(value, "name", None) or default)
        return replace(known, **roles)

    def _series(self, value: Any) -> dict[Any, Any]:
        if isinstance(value, str):
            return {value: value}
        if isinstance(value, list | tuple) and all(isinstance(v, str) for v in value[:1]):
            if value and len(value) <= len(self.names) and set(value) <= set(self.names):
                return {name: name for name in value}
        elif names := column_names(value):
            frame = nw.from_native(value, eager_only=True)
            return {name: frame[name].to_numpy() for name in names}
        if np.ndim(value) == 2:
            columns = np.asarray(value).T
            return {f"series{j + 1 if j else ''}": column for j, column in enumerate(columns)}
        return {getattr(value, "name", None) or "series": value}

    def _named(self, role: str, value: Any, name: Any) -> str:
        if isinstance(value, str) and (role not in ("time", "due") or value in self.names):
            if self.names and value not in self.names:
                raise InputError(f"X has no column {value!r}, only {listed(self.names)}.")
            return value
        name = str(name)
        if name in self.values or (role == "target" and self._is_another(name, value)):
            name = role
        self.values[name] = value
        return name

    def _is_another(self, name: str, y: Any) -> bool:
        """Whether y only shares its name with a model, as a series made from that column does."""
        if name == "y" or name not in self.names:
            return False
        return not np.array_equal(self._of_frame(name, True), _numbers(np.asarray(y), "y"), True)

    def sheet(self, layout: Layout, state: OnlineState | None) -> Sheet:
        roles = [*layout.keys, layout.target, *filter(None, [layout.level])]
        known = state.points.models if state else []
        array = None if self.names or self.X is None else as_array(self.X)
        if array is None:
            free = self._models([name for name in self.names if name not in roles], layout, known)
            models = Models.among(free, state.band_levels if state else ())
            rows = len(self.values.get(layout.target, ()) if self.X is None else self.X)
        else:
            models, rows = Models.among([]), len(array)
        if not rows:
            raise InputError("There are no rows.")
        rival = [layout.baseline] if layout.baseline and layout.baseline not in self.values else []
        wanted = [*roles, *rival]
        present = [name for name in wanted if name in self.values or name in self.names]
        cells = {name: self._column(name, rows, name not in layout.keys) for name in present}
        cells |= {name: self._of_frame(name, True) for name in models.columns}
        sheet = layout.sheet(cells, models, np.arange(rows), state.clock if state else None)
        if array is not None:
            forecasts = np.atleast_3d(array).swapaxes(1, 2).astype(np.float64, copy=False)
            sheet = replace(sheet, models=_by_position(array.shape[1], known), forecasts=forecasts)
        return replace(sheet, baseline=self._baseline(layout.baseline, sheet))

    def _column(self, name: str, rows: int, numeric: bool) -> Array:
        """One value may stand for all the rows."""
        if name not in self.values:
            return self._of_frame(name, numeric)
        value = self.values[name]
        values = vector(np.repeat(value, rows) if np.ndim(value) == 0 else value, rows, name)
        return _numbers(values, name) if numeric else values

    def _of_frame(self, name: str, numeric: bool) -> Array:
        values = nw.from_native(self.X, eager_only=True)[name].to_numpy()
        if numeric and values.dtype.kind in "mM":
            raise InputError(f"The column {name!r} has times. Pass time={name!r}, or drop it.")
        return _numbers(values, f"The column {name!r}") if numeric else values

    def _models(self, free: list[str], layout: Layout, known: list[str]) -> list[str]:
        chosen = with_bands(layout.models, free) if layout.models else free
        ignored = with_bands(layout.ignore, free)
        chosen = [name for name in free if name in chosen and name not in ignored]
        keys = [n for n in chosen if n not in known and (is_key_name(n) or non_model_reason(n))]
        if keys:
            warn(f"Left out {listed(keys)}, whose name is that of a key and not of a model.")
        return [name for name in chosen if name not in keys]

    def _baseline(self, name: str | None, sheet: Sheet) -> Floats | None:
        if name in self.values:
            values = _numbers(np.asarray(plain(self.values[name])), "baseline")
            if len(values) != len(sheet):
                raise InputError(f"There are {len(sheet):,} rows, but {len(values):,} of baseline.")
            return values.reshape(len(sheet), -1)
        if name in sheet.models:
            return sheet.forecasts[:, :, sheet.models.index(name)]
        if self.given.get("baseline") is not None and sheet.baseline is None:
            raise InputError(f"The baseline {name!r} is not one of {listed(sheet.models)}.")
        return sheet.baseline


def _numbers(values: Array, what: str) -> Floats:
    if values.dtype == object:
        values = np.where(np.isin(values.astype(str), ["None", "<NA>"]), np.nan, values)
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numeric ({error}).") from error


def _by_position(columns: int, known: list[str]) -> list[str]:
    """An array's columns are the known models in order. If those had no names, more may follow."""
    names = [f"x{j}" for j in range(columns)]
    if columns == len(known):
        return known
    if names[: len(known)] != known:
        raise InputError(
            f"The blend has {counted(len(known), 'model')}, and X has {counted(columns, 'column')} "
            "without names. Pass a frame, or put NaN for a model that is absent."
        )
    return names
