"""New rows, as a watch takes them, and those that come as arrays or frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._data.arrays import (
    aligned,
    column_names,
    frame_columns,
    is_lazy,
    plain,
    vector,
    with_text_names,
)
from pacblend._data.context import context_of
from pacblend._data.header import Header
from pacblend._data.labels import is_missing, is_null
from pacblend._data.memory import cells_of
from pacblend._data.roles import Roles
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch
from pacblend._errors import InputError, RowError
from pacblend._monitor.keys import KeyColumns, key_columns
from pacblend._monitor.state import models_read
from pacblend._result.result import Result
from pacblend._result.strays import usual_at_fit
from pacblend._types import Array

_CELLS = 400_000  # in a piece, which then stays in cache
_MOST_ROWS = 65_536


class Arrivals(NamedTuple):
    """One batch."""

    schema: Schema  # of the models that are read, under the names that messages give them
    read: Callable[[], Iterable[Batch]]  # from the start; a target that has not come is NaN
    keys: KeyColumns
    column: Callable[[str], Array | None]  # the whole of one, if there is such a column
    times: Any  # as `read_times` takes them, or one for all the rows
    groups: Array | None
    has_baseline: bool
    remarks: tuple[str, ...] = ()  # how it is read


def baseline_schema(result: Result) -> Schema | None:
    """That of the baseline's columns, if the user named one."""
    schema, name = result.schema, usual_at_fit(result).baseline
    if name is None:
        return None
    if name in schema.models:
        return schema.narrowed(np.array([schema.models.index(name)]))
    labels = () if schema.per_model == 1 or schema.classes is None else schema.classes
    columns = tuple(f"{name}:{label}" for label in labels) or (name,)
    return replace(schema, models=(name,), columns=columns, named=True, scores=())


def baseline_columns(result: Result, table: Any) -> list[str]:
    """A table need not have them."""
    schema = baseline_schema(result)
    if schema is None:
        return []
    found = replace(schema, named=True).bind(table, required=False).columns
    return list(found.values()) if len(found) == len(schema.columns) else []


def batch_of(
    result: Result, schema: Schema, start: int, cells: Any, y: Array, rival: Any, context: Any
) -> Batch:
    """`Schema.batch`, for targets and a baseline that may be missing."""
    known, targets = ~is_missing(y), np.full(len(y), np.nan)
    if schema.classes is not None:
        known |= np.isin(y.astype(str), schema.classes.astype(str)) & ~is_null(y)
    try:
        if known.any():
            targets[known] = schema.targets(y[known])
    except RowError as error:
        raise moved(error, start + np.flatnonzero(known)) from None
    if rival is not None:
        rival = schema.predictions(np.asarray(rival), ["baseline"], start, absent=True)[:, 0]
    predictions = schema.predictions(cells, schema.models, start, result.absent)
    return Batch(start, predictions, targets, rival, context=context)


def moved(error: RowError, rows: Array) -> RowError:
    """An error among some of a batch's rows, at its place among them all."""
    return RowError(error.cause, int(rows[error.row]), error.column)


def piece_rows(schema: Schema) -> int:
    return max(1, min(_MOST_ROWS, _CELLS // len(schema.columns)))


def in_memory(result: Result, X: Any, y: Any, time: Any, groups: Any, context: Any) -> Arrivals:
    if is_lazy(X):
        raise InputError("A monitor takes rows in memory: pass each partition in turn.")
    X, models, one_time = plain(X), models_read(result), time is not None and np.ndim(time) == 0
    y, each, groups = aligned(X, y=y, time=None if one_time else time, groups=groups)
    frame, keys = _with_index(X), KeyColumns()
    if frame is not None and set(column_names(frame) or ()) - set(result.schema.columns):
        known = result.schema.bind(X, required=False).columns if result.schema.named else {}
        keys = key_columns(result, frame, Roles(), list(known.values()), time is not None)

    def series(name: str) -> Any:
        found = None if frame is None else Header.of(frame).find(name)
        return None if found is None else nw.from_native(frame, eager_only=True)[found]

    cells = cells_of(X, result.schema, models)
    rows, schema = cells.shape[0], result.schema.narrowed(models)
    y = np.full(rows, np.nan) if y is None else vector(y, rows, "y")
    if each is not None:
        vector(np.asarray(each), rows, "time")
    if groups is None and keys.group is not None:
        groups = series(keys.group).to_numpy()
    rival, around = _baseline_cells(result, X), context_of(result.schema, X, context)

    def read() -> Iterator[Batch]:
        for start in range(0, rows, step := piece_rows(schema)):
            parts: list[Any] = [cells, y, rival, around]
            parts = [part if part is None else part[start : start + step] for part in parts]
            yield batch_of(result, schema, start, *parts)

    if one_time:
        each = np.array([time])
    return Arrivals(
        schema,
        read,
        keys,
        lambda name: None if (found := series(name)) is None else found.to_numpy(),
        each if keys.time is None else series(keys.time).to_native(),
        None if groups is None else vector(groups, rows, "groups"),
        rival is not None,
        keys.remarks,
    )


def _with_index(X: Any) -> Any:
    """A frame with named columns, among them a pandas index that has a name or holds dates."""
    if not hasattr(X, "iloc") or X.ndim != 2:
        return X if column_names(X) is not None else None
    frame = with_text_names(X)
    if frame.index.dtype.kind == "M" and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    return frame.reset_index(levels) if levels else frame


def _baseline_cells(result: Result, X: Any) -> Any:
    schema, name = result.schema, usual_at_fit(result).baseline
    if name in schema.models and not (schema.named and column_names(X) is not None):
        return cells_of(X, schema, np.array([schema.models.index(name)]))
    columns = [] if column_names(X) is None else baseline_columns(result, X)
    return frame_columns(X, columns, schema.votes) if columns else None
