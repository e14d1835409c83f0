"""Arrays and frames as users pass them, turned into matrices, without a copy if possible."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array, column_or_1d

from pacblend._data.labels import group_key, is_missing
from pacblend._data.sources import GRAM_MODELS, Columns
from pacblend._errors import InputError, RowError, warn
from pacblend._text import counted, listed
from pacblend._types import Array, Floats, Ints

_COPIED_CELLS = 1_000_000  # a frame this small is simply copied


def column_names(table: Any) -> list[str] | None:
    """A frame's column names, or None for an array or for columns that are not named by text."""
    names = _labels(table)
    if not names or not all(isinstance(name, str) for name in names):
        return None
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")
    return names


def _labels(table: Any) -> list[Any]:
    labels: Any = getattr(table, "column_names", getattr(table, "columns", ()))
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def is_numbered(table: Any) -> bool:
    """Whether a frame's columns are 0, 1, 2 and so on, as they are if nobody named them."""
    labels = _labels(table) if hasattr(table, "iloc") and table.ndim == 2 else []
    return bool(labels) and all(
        isinstance(label, Integral) and label == place for place, label in enumerate(labels)
    )


def as_text(label: Any) -> str:
    """A column's name. The levels (model, class) of a pandas MultiIndex become "model:class"."""
    return ":".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def with_text_names(table: Any) -> Any:
    """A pandas or Dask frame with its columns named by text. No cell is copied."""
    if not hasattr(table, "iloc") or table.ndim != 2 or column_names(table) is not None:
        return table
    renamed = table.copy(deep=False)
    renamed.columns = list(map(as_text, table.columns))
    return renamed


def plain(values: Any) -> Any:
    """With cells stored plainly, and masked ones missing. A query that is yet to run is refused."""
    if hasattr(type(values), "collect"):
        raise InputError(
            f"A {type(values).__name__} may give its rows in another order each time it runs. "
            "Call collect() once, and take the predictions and the target from the result."
        )
    if type(values).__module__.startswith("pyarrow"):
        return _plain_arrow(values)
    if hasattr(values, "iloc") and not is_lazy(values):
        return _plain_pandas(values)
    if not np.ma.is_masked(values):
        return values
    cells = values.data if values.dtype.kind in "iufb" else values.data.astype(object)
    return np.where(np.ma.getmaskarray(values), np.nan, cells)


def _plain_type(kind: Any) -> Any:
    """The Arrow type of the values in a dictionary. A column of nulls is one of missing numbers."""
    import pyarrow as pa

    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.float64() if pa.types.is_null(kind) else kind


def _plain_arrow(values: Any) -> Any:
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(_plain_type(values.type))
    if isinstance(values, pa.Table | pa.RecordBatch):
        return pa.table(list(map(_plain_arrow, values.columns)), names=values.column_names)
    return values


def _plain_pandas(values: Any) -> Any:
    import pandas as pd

    def plain_type(kind: Any) -> Any:
        if isinstance(kind, pd.ArrowDtype):
            return pd.ArrowDtype(_plain_type(kind.pyarrow_dtype))
        return kind.subtype if isinstance(kind, pd.SparseDtype) else kind

    kinds = list(values.dtypes) if values.ndim == 2 else [values.dtype]
    if all(plain_type(kind) == kind for kind in set(kinds)):
        return values
    if values.ndim == 2:
        columns = [_plain_pandas(column) for _, column in values.items()]
        return pd.concat(columns, axis=1).set_axis(values.columns, axis=1)
    if isinstance(values.dtype, pd.SparseDtype):  # its gaps may not fit its subtype
        return values.sparse.to_dense()
    return values.astype(plain_type(values.dtype))


def aligned(X: Any, **columns: Any) -> list[Any]:
    """These per-row arguments, each in the order of X's rows if pandas indexes tell another.

    Anything without an index comes back as it is. If X has none, the first that has one leads.
    """
    leaders = [] if (index := _index(X)) is None else [("X", index)]
    found = []
    for name, values in columns.items():
        if is_lazy(values) and not is_lazy(X):
            from pacblend._data.partitions import computed

            values = computed(values, name)
        if _index(values) is not None:
            values = _following(leaders, name, values)
            if all(_is_default(index) for _, index in leaders):
                leaders.append((name, _index(values)))
        found.append(values)
    return found


def _index(values: Any) -> Any:
    return values.index if hasattr(values, "iloc") and not is_lazy(values) else None


def _is_default(index: Any) -> bool:
    """Whether it only counts the rows, as a new frame's does."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _following(leaders: list[tuple[str, Any]], name: str, values: Any) -> Any:
    theirs = values.index
    if any(theirs.equals(index) for _, index in leaders):
        return values
    for leader, index in leaders:
        if len(theirs) != len(index):  # refused later, with the counts
            continue
        named = not _is_default(theirs) and not _is_default(index)
        same = (
            theirs.nlevels == index.nlevels
            and theirs.isin(index).all()
            and index.isin(theirs).all()
        )
        if same and named and theirs.is_unique:
            return values.iloc[theirs.get_indexer(index)]
        if same:
            doubt = "labels repeat" if named else "one of them may only count its rows"
            raise InputError(
                f"The index of {name} has the labels of {leader}'s in another order, but {doubt}, "
                f"so it is not clear which rows go together. Pass {name}.to_numpy() to match them "
                f"by position, or {name}.loc[{leader}.index] to match them by a unique label."
            )
        if named:
            warn(
                f"The index of {name} has other labels than that of {leader}, so their rows are "
                f"matched by position. If that is right, pass {name}.to_numpy()."
            )
    return values


def as_array(table: Any, labels: bool = False) -> Array:
    """Two or three dimensions; float32 and float64 stay as they are. Cells are checked later."""
    dtype = None if labels else [np.float64, np.float32]
    table = plain(table)
    array = check_array(table, dtype=dtype, ensure_all_finite=False, allow_nd=True, input_name="X")
    if array.ndim > 3:
        raise InputError(f"The predictions have {array.ndim} dimensions; pass rows × models.")
    return np.asarray(array)


def frame_columns(table: Any, names: Sequence[str], labels: bool = False) -> Array | Columns:
    """These columns of a frame, in this order. A long frame is left where it is."""
    frame = nw.from_native(table := plain(table), eager_only=True)
    present = set(frame.columns)
    if missing := [name for name in names if name not in present]:
        raise InputError(
            f"The predictions lack {counted(len(missing), 'column')}: {listed(missing)}."
        )
    if labels:
        return np.array([frame[name].to_numpy() for name in names], dtype=object).T
    schema = frame.schema
    # Polars has a type of its own for a column of nulls.
    if empty := [n for n in names if schema[n] == nw.Unknown and frame[n].is_null().all()]:
        frame = frame.with_columns(nw.lit(np.nan).alias(name) for name in empty)
        table, schema = frame.to_native(), frame.schema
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
    array = column_or_1d(plain(values), warn=what == "y")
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


def gather_groups(groups: Array) -> tuple[Ints, Ints]:
    """The order that makes each group's rows adjacent, and the groups' sizes in that order."""
    if (missing := is_missing(groups)).any():
        cause = f"the group is missing. It affects {counted(int(missing.sum()), 'row')}."
        raise RowError(cause, int(missing.argmax()))
    _, first, codes, sizes = np.unique(
        group_codes(groups), return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(first[codes], kind="stable"), sizes[np.argsort(first)]


def group_codes(groups: Array) -> Array:
    """Values that are equal exactly where the groups are the same, in whatever type or spelling."""
    if groups.dtype.kind in "iubfmM":
        return groups
    values, seen = groups.tolist(), dict[str, int]()
    if any(type(value).__hash__ is None for value in values):
        values = list(map(str, values))
    codes = {v: seen.setdefault(group_key(v), len(seen)) for v in dict.fromkeys(values)}
    return np.array([codes[value] for value in values], dtype=np.intp)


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
