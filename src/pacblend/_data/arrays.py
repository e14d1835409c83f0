"""Arrays and frames as users pass them, turned into matrices, without a copy if possible."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array, column_or_1d

from pacblend._data.sources import GRAM_MODELS, Columns
from pacblend._errors import InputError, RowError
from pacblend._text import counted, listed
from pacblend._types import Array, Floats, Ints

_COPIED_CELLS = 1_000_000  # a frame this small is simply copied


def column_names(table: Any) -> list[str] | None:
    """A frame's column names, or None for an array or for columns that are not named by text."""
    names = list(getattr(table, "column_names", getattr(table, "columns", ())))
    if not names or not all(isinstance(name, str) for name in names):
        return None
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
    return names


def as_array(table: Any, labels: bool = False) -> Array:
    """Two or three dimensions; float32 and float64 stay as they are. Cells are checked later."""
    dtype = None if labels else [np.float64, np.float32]
    array = check_array(table, dtype=dtype, ensure_all_finite=False, allow_nd=True, input_name="X")
    if array.ndim > 3:
        raise InputError(f"The predictions have {array.ndim} dimensions; pass rows × models.")
    return np.asarray(array)


def frame_columns(table: Any, names: Sequence[str], labels: bool = False) -> Array | Columns:
    """These columns of a frame, in this order. A long frame is left where it is."""
    frame = nw.from_native(table, eager_only=True)
    present = set(frame.columns)
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"The predictions lack {counted(len(missing), 'column')}: {listed(missing)}."
        )
    if labels:
        return np.array([frame[name].to_numpy() for name in names], dtype=object).T
    schema = frame.schema
    if text := [
        n for n in names if not (schema[n].is_numeric() or schema[n] in (nw.Boolean, nw.Object))
    ]:
        raise InputError(
            f"The column {listed(text)} is not numeric, so it cannot be a model's predictions."
        )
    if not names:
        return np.empty((len(frame), 0))
    if len(names) > GRAM_MODELS or len(frame) * len(names) < _COPIED_CELLS:
        chosen = table if list(names) == frame.columns else frame[list(names)].to_native()
        return as_array(chosen)
    return Columns([_floats(frame[name]) for name in names])


def _floats(column: Any) -> Array:
    return (column if column.dtype.is_float() else column.cast(nw.Float64)).to_numpy()


def vector(values: Any, rows: int | None, what: str) -> Array:
    """One value for each row, by position."""
    if values is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    array = column_or_1d(values, warn=what == "y")
    if rows is not None and len(array) != rows:
        raise InputError(
            f"There are {counted(rows, 'row')} of predictions but {len(array):,} of {what}."
        )
    return np.asarray(array)


def numbers(values: Array, what: str) -> Floats:
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be numeric ({error}). For labels, use BlendClassifier."
        ) from error


def is_missing(values: Array) -> Array:
    """Which labels are None, NaN, pandas' NA or empty."""
    if values.dtype.kind in "iub":
        return np.zeros(values.shape, dtype=bool)
    if values.dtype.kind in "fmM":
        return ~np.isfinite(values)
    return np.isin(values.astype(str), ["", "nan", "<NA>", "NaT"]) | np.equal(
        values.astype(object), None
    )  # type: ignore[call-overload]


def gather_groups(groups: Array) -> tuple[Ints, Ints]:
    """The order that makes each group's rows adjacent, and the groups' sizes in that order."""
    if (missing := is_missing(groups)).any():
        cause = f"the group is missing. It affects {counted(int(missing.sum()), 'row')}."
        raise RowError(cause, int(missing.argmax()))
    keys = groups.astype(str) if groups.dtype == object else groups
    _, first, codes, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(first[codes], kind="stable"), sizes[np.argsort(first)]


def is_lazy(table: Any) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(table, "__dask_graph__")


def distinct_labels(values: Any) -> Array:
    """The labels that occur, sorted. Missing ones are refused later, with their row."""
    labels = np.ravel(values)
    labels = labels[~is_missing(labels)]
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError(
            "Unknown label type: the labels are continuous numbers. Use BlendRegressor."
        )
    return np.unique(np.array(labels.tolist()) if labels.dtype == object else labels)
