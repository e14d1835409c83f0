"""Python's arrays and frames, as a sheet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._data.arrays import (
    aligned,
    as_array,
    column_names,
    is_numbered,
    plain,
    vector,
    with_text_names,
)
from pacblend._data.header import Header
from pacblend._data.labels import is_null
from pacblend._errors import InputError, warn
from pacblend._keys import Labels, labelled
from pacblend._online.columns import (
    FOR_PROBABILITIES,
    UNTRACKED,
    TableColumns,
    classes_of,
    first_columns,
    later_columns,
)
from pacblend._online.layout import Layout
from pacblend._online.scoring import Scoring
from pacblend._online.sheet import Sheet, levels_in
from pacblend._online.state import OnlineState
from pacblend._text import counted, listed
from pacblend._types import Array, Floats

Given = dict[str, Any]  # by role: values for each row, a column's name, or None


def first_sheet(
    X: Any, y: Any, given: Given, loss: str, delay: int | None, delta: float, quantile: Any
) -> tuple[OnlineState, Sheet]:
    """A blank state, and its first rows."""
    if X is None:
        raise InputError("There are no forecasts to blend.")
    table = _FromArguments(X, {"target": y} | given)
    layout = table.layout(Layout())
    if y is None and not (table.names and Header.of(table.X).find(layout.target)):
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    columns = table.first_columns(layout, loss, delay)
    sheet = table.sheet(columns, None)
    levels = () if quantile is None else tuple(_numbers(np.ravel(quantile), "quantile").tolist())
    if sheet.level is not None:
        levels = levels or levels_in(sheet.level)
    terms = sheet.forecasts.shape[1]
    scoring = Scoring(loss, levels, terms if loss in FOR_PROBABILITIES and terms > 1 else 0)
    return OnlineState.start(columns.layout, scoring, columns.delay, delta), sheet


def later_sheet(X: Any, y: Any, given: Given, state: OnlineState, outcomes: bool = True) -> Sheet:
    table, known = _FromArguments(X, {"target": y} | given), state.layout
    layout = table.layout(known)
    if known.baseline is None and layout.baseline is not None:
        raise InputError("A baseline must be named before the first round. Call fit to start anew.")
    if isinstance(given.get("baseline"), str) and layout.baseline != known.baseline:
        raise InputError(f"The baseline has been {known.baseline!r} so far, and cannot change.")
    layout = layout.after(known)
    columns = TableColumns(layout)
    if table.names:
        # Whether the rows lack a key that they need, the state will say.
        elsewhere = [*table.values, *(layout.keys if state.settings.timed else ())]
        models = state.points.models
        columns = later_columns(table.X, table, layout, state, models, not outcomes, elsewhere)
    sheet = table.sheet(columns, state)
    if outcomes and known.baseline is not None and sheet.baseline is None and sheet.models:
        warn(f"The baseline {known.baseline!r} is not given, so these rounds say nothing about it.")
    return sheet


class _FromArguments:
    def __init__(self, X: Any, given: Given) -> None:
        self.X = X = plain(X if X is None or is_numbered(X) else with_text_names(X))
        self.names = [] if X is None else column_names(X) or []
        self.given = dict(zip(given, aligned(X, **given), strict=True))
        self.values: dict[str, Any] = {}  # of the roles that are not columns of the frame
        self.array = None if self.names or X is None else as_array(X)
        rows = X if self.names else self.array
        y = self.given["target"]
        self.rows = len(rows) if rows is not None else 0 if y is None else np.size(y)
        if not self.rows:
            raise InputError("There are no rows.")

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
        ours, theirs = (labelled(np.asarray(v), None) for v in (self._of_frame(name), y))
        return ours.names != theirs.names or not np.array_equal(ours.codes, theirs.codes)

    def first_columns(self, layout: Layout, loss: str, delay: int | None) -> TableColumns:
        if layout.time is None:
            _refuse_a_timed_index(self.X)
        if not self.names:
            layout.check()
            if self.array is not None and loss in FOR_PROBABILITIES:
                seen = self.distinct(layout.target)
                layout = replace(layout, classes=classes_of(None, self.array.shape, seen))
            return TableColumns(layout, delay=1 if delay is None else delay)
        y = self._cells(layout.target) if layout.target in self.values else None
        return first_columns(self.X, self, layout, loss, delay, self.values, y)

    def first_rows(self, names: Sequence[str]) -> dict[str, Labels]:
        return {name: labelled(self._cells(name), None) for name in names}

    def distinct(self, name: str) -> list[str]:
        return labelled(self._cells(name), None).names

    def sheet(self, columns: TableColumns, state: OnlineState | None) -> Sheet:
        layout, given = columns.layout, {*self.values, *self.names}
        left_out = {name: why for name, why in columns.left_out.items() if why != UNTRACKED}
        if left_out and columns.models.names and (state is None or layout.target in given):
            reasons = (f"{name!r} ({why})" for name, why in left_out.items())
            warn(f"Left out {'; '.join(reasons)}.")
        numeric = [layout.level, layout.weight, None if layout.classes else layout.target]
        baseline = () if layout.baseline in self.values else columns.baseline
        numeric = [*columns.models.columns, *baseline, *filter(given.__contains__, numeric)]
        cells: dict[str, Any] = {
            name: _numbers(self._cells(name), name) for name in numeric if name
        }
        labels = [*layout.keys, *([layout.target] if layout.classes else [])]
        cells |= {name: self._cells(name) for name in labels if name in given}
        cells |= {name: self._times(name) for name in (layout.time, layout.due) if name in cells}
        clock, places = state.clock if state else None, np.arange(self.rows)
        sheet = layout.sheet(cells, columns.models, places, clock, baseline)
        if self.array is not None:
            forecasts = np.atleast_3d(self.array).swapaxes(1, 2).astype(np.float64, copy=False)
            models = _by_position(self.array.shape[1], state.points.models if state else [])
            sheet = replace(sheet, models=models, forecasts=forecasts)
        return replace(sheet, baseline=self._baseline(layout.baseline, sheet))

    def _cells(self, name: str) -> Array:
        """One value may stand for all the rows."""
        if name not in self.values:
            return np.asarray(self._of_frame(name).to_numpy())
        value = self.values[name]
        return vector(
            np.repeat(value, self.rows) if np.ndim(value) == 0 else value, self.rows, name
        )

    def _times(self, name: str) -> Any:
        """As they were given, if they may have a zone: NumPy's dates have none."""
        value = self.values[name] if name in self.values else self._of_frame(name).to_native()
        return (
            self._cells(name)
            if np.shape(value) != (self.rows,) or isinstance(value, list)
            else value
        )

    def _of_frame(self, name: str) -> Any:
        return nw.from_native(self.X, eager_only=True)[name]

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


def _refuse_a_timed_index(X: Any) -> None:
    """Rows are rounds in their order, which an index of dates may contradict."""
    index = X.index if hasattr(X, "iloc") else None
    levels = () if index is None else map(index.get_level_values, range(index.nlevels))
    for level in levels:
        dated = level.inferred_type in ("datetime64", "datetime", "date", "period")
        if dated and not (level.is_monotonic_increasing and level.is_unique):
            raise InputError(
                "The index has dates that repeat or are out of order. If they are when each row "
                "was forecast, pass them as time=."
            )


def _numbers(values: Array, what: str) -> Floats:
    if values.dtype.kind in "mM":
        raise InputError(f"{what!r} has times, where numbers are needed.")
    try:
        return (
            np.where(is_null(values), np.nan, values).astype(np.float64)
            if values.dtype == object
            else values.astype(np.float64)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{what!r} must be numeric ({error}).") from error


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
