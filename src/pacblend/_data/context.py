"""The user's own columns on which the weights may depend, as numbers for the core."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import Reason, key_reason, non_model_reason
from pacblend._data.arrays import aligned, column_names, is_numbered, plain, with_text_names
from pacblend._data.header import Header, is_frame
from pacblend._data.labels import is_missing, label_key
from pacblend._errors import InputError, RowError, warn
from pacblend._missing import is_missing_number
from pacblend._spellings import respelled
from pacblend._text import counted, listed
from pacblend._types import Array, Floats

if TYPE_CHECKING:
    from pacblend._data.schema import Schema

MOST_VARIABLES, MOST_LEVELS = 16, 1000


@dataclass(frozen=True)
class Variable:
    """A column of context: numbers, or else categories with these ``levels``."""

    name: str
    levels: tuple[str, ...] | None = None

    def encoded(self, values: Array, start: int = 0) -> Floats:
        """A number as it is, and a category as its place in ``levels``. Others are NaN."""
        if self.levels is None:
            return self._numbers(values, start)
        places = {label_key(level): place for place, level in enumerate(self.levels)}
        distinct, rows = np.unique(_comparable(values), return_inverse=True)
        codes = np.array([places.get(label_key(value), np.nan) for value in distinct], float)
        missing = is_missing(values)
        if len(unseen := distinct[np.unique(rows[np.isnan(codes[rows]) & ~missing])]):
            warn(
                f"The fit never saw {listed(map(_spelled, unseen), 3)} in {self.name!r}, so those "
                f"rows get the weights that hold without it. It saw {listed(self.levels, 6)}."
            )
        return np.where(missing, np.nan, codes[rows])

    def _numbers(self, values: Array, start: int) -> Floats:
        if values.dtype.kind in "iufb":
            numbers = values.astype(np.float64)
        else:
            numbers = np.full(len(values), np.nan)
            for row, cell in enumerate(values.astype(str).tolist()):
                try:
                    numbers[row] = np.nan if is_missing_number(cell) else float(cell)
                except ValueError:
                    cause = f"{cell!r} is not a number, as this context was in the fit."
                    raise RowError(cause, start + row, self.name) from None
        if (huge := np.abs(numbers) > 1e144).any():
            raise RowError("the context is infinite.", start + int(huge.argmax()), self.name)
        return numbers


def is_category(name: str, numeric: bool) -> bool:
    """By the column's type and name alone, so that no row tells how another is used."""
    named = non_model_reason(name) or key_reason(name)
    return not numeric or named in (Reason.ID, Reason.KEY)


def refuse_dates(names: Sequence[str]) -> None:
    if names:
        raise InputError(
            f"The context {listed(names)} holds dates, and new rows will have others. Give a part "
            "that recurs, such as the month or the weekday."
        )


def levels_of(columns: Mapping[str, Array]) -> dict[str, set[str]]:
    """Each column's distinct values, spelled as the table has them."""
    present = {name: values[~is_missing(values)] for name, values in columns.items()}
    return {name: set(map(_spelled, np.unique(_comparable(v)))) for name, v in present.items()}


def variables(names: Sequence[str], runs: Iterable[Mapping[str, set[str]]]) -> tuple[Variable, ...]:
    """``runs`` has the `levels_of` the categories among these columns, for each run of rows."""
    if len(names) > MOST_VARIABLES:
        raise InputError(
            f"There can be {MOST_VARIABLES} columns of context at most, not {len(names):,}. Choose "
            "the few on which the best model depends."
        )
    levels: dict[str, dict[str, str]] = {}
    for run in runs:
        for name, spellings in run.items():
            known = levels.setdefault(name, {})
            known |= {label_key(level): level for level in sorted(spellings)}
            if len(known) > MOST_LEVELS:
                raise InputError(
                    f"The context {name!r} has more than {MOST_LEVELS:,} distinct values, too many "
                    "to learn from. Use a coarser column."
                )
    ordered = {name: tuple(known[key] for key in sorted(known)) for name, known in levels.items()}
    return tuple(Variable(name, ordered.get(name)) for name in names)


def encoded(context: Sequence[Variable], columns: Sequence[Array], start: int = 0) -> Floats | None:
    """(rows, variables), from a column for each; None if there are none."""
    pairs = zip(context, columns, strict=True)
    return np.column_stack([v.encoded(values, start) for v, values in pairs]) if context else None


def names_in(X: Any, context: Any) -> list[str] | None:
    """The names, if ``context`` names columns of the frame X and holds no values itself."""
    names = [context] if isinstance(context, str) else context
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        return None
    if isinstance(context, str) and not is_frame(X):
        raise InputError(f"X has no column names, so pass the values of {context!r} as context.")
    if not is_frame(X):
        return None
    header = Header.of(X)
    short = len(names) <= MOST_VARIABLES and any(map(header.find, names))
    return list(map(header.column, names)) if short or isinstance(context, str) else None


def columns_in(X: Any, context: Any) -> dict[str, Array]:
    """From a frame, a series, an array, a mapping, or the names of some of X's columns."""
    if context is None:
        return {}
    if (names := names_in(X, context)) is not None:
        return _frame_columns(X, names)
    if isinstance(context, Mapping):
        return {str(n): _values(aligned(X, context=column)[0]) for n, column in context.items()}
    context = plain(aligned(X, context=context)[0])
    if is_frame(context) and not is_numbered(context):
        return _frame_columns(context, column_names(with_text_names(context)) or [])
    if is_frame(context):
        columns = list(_frame_columns(context, list(map(str, context.columns))).values())
    elif np.ndim(context) == 2:
        columns = list(np.array(context, object if isinstance(context, list) else None).T)
    elif np.ndim(context) == 1:
        if name := getattr(context, "name", None):
            return {str(name): _values(context)}
        columns = [context]
    else:
        raise InputError(
            "context must have a row for each row of X, and a column for each variable."
        )
    return {f"context{j}": _values(column) for j, column in enumerate(columns)}


def context_of(schema: "Schema", X: Any, context: Any = None, start: int = 0) -> Floats | None:
    """New rows' context, as the core takes it. If none is given, X must have its columns."""
    wanted = [variable.name for variable in schema.context]
    if not wanted:
        if context is not None:
            raise InputError("This blend was fitted without context, so it takes none.")
        return None
    if context is None and not (is_frame(X) and all(map(Header.of(X).find, wanted))):
        raise InputError(
            f"This blend's weights depend on {listed(wanted)}. Pass context=, as to fit."
        )
    columns = columns_in(X, wanted if context is None else context)
    if context is not None and not (_are_unnamed(wanted) or _are_unnamed(list(columns))):
        columns = dict(zip(respelled(columns, wanted), columns.values(), strict=True))
        if absent := [name for name in wanted if name not in columns]:
            raise InputError(f"The context lacks {listed(absent)}. It has {listed(columns)}.")
        columns = {name: columns[name] for name in wanted}
    if len(columns) != len(wanted):
        raise InputError(
            f"The fit had {counted(len(wanted), 'column')} of context, {listed(wanted)}, but "
            f"here there are {len(columns):,}."
        )
    check_rows(columns, X.shape[0] if hasattr(X, "shape") else len(X))
    return encoded(schema.context, list(columns.values()), start)


def check_rows(columns: Mapping[str, Array], rows: int) -> None:
    for values in columns.values():
        if len(values) != rows:
            raise InputError(f"X has {counted(rows, 'row')}, but the context has {len(values):,}.")


def _are_unnamed(names: Sequence[str]) -> bool:
    return list(names) == [f"context{j}" for j in range(len(names))]


def _frame_columns(table: Any, names: Sequence[str]) -> dict[str, Array]:
    frame = nw.from_native(with_text_names(table), eager_only=True)
    return {name: _values(frame[name].to_native()) for name in names}


def _values(column: Any) -> Array:
    """Numbers as numbers, and anything that is stored as a category as objects."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        values = np.asarray(plain(column))
    elif series.dtype in (nw.Categorical, nw.Enum, nw.Boolean):
        return np.array(series.to_list(), dtype=object)
    elif series.dtype.is_temporal():
        return np.zeros(len(series), "datetime64[s]")  # which is refused
    else:
        values = series.to_numpy()
    are_numbers = values.dtype == object and all(
        value is None or (isinstance(value, int | float) and not isinstance(value, bool))
        for value in values.tolist()
    )
    return values.astype(np.float64) if are_numbers else values


def _comparable(values: Array) -> Array:
    return values.astype(str) if values.dtype == object else values


def _spelled(value: Any) -> str:
    text = str(value).strip()
    return text if text.lower() in ("true", "false") else label_key(text)
