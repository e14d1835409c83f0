"""Arrays and frames as an input, and finding a fitted blend's columns among new rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import Reason, key_reason, non_model_reason
from pacblend._data import context as contexts
from pacblend._data.arrays import (
    aligned,
    as_array,
    column_names,
    distinct_labels,
    frame_columns,
    is_lazy,
    is_numbered,
    plain,
    vector,
    with_text_names,
)
from pacblend._data.binding import wrong_width
from pacblend._data.context import Variable
from pacblend._data.dataset import Noticed
from pacblend._data.guessing import Glimpse
from pacblend._data.header import Header, is_frame
from pacblend._data.inputs import Input, InputRows, Intent, Shape, T, baseline_position
from pacblend._data.labels import label_key
from pacblend._data.per_row import GROUPS
from pacblend._data.repeats import ROW_NUMBERS
from pacblend._data.roles import Roles, find_roles, warn_of_left_out
from pacblend._data.schema import Schema, labels_like
from pacblend._data.sources import ArraySource
from pacblend._errors import InputError, warn
from pacblend._text import listed
from pacblend._types import Array, Ints

if TYPE_CHECKING:
    from pacblend._tables.choosing import Holds

_INDEX = "the index"


def input_of(X: Any, y: Any, baseline: Any = None, **more: Any) -> "InMemory":
    """Whatever was passed to ``fit``."""
    if not is_lazy(X):
        return InMemory(X, y, baseline, **more)
    from pacblend._data.lazy import OnDask

    return OnDask(X, y, baseline, **more)


class InMemory(Input):
    naming_groups = "Pass those ids as groups="
    leaving_out = "pass groups=range(len(y))"

    def __init__(
        self,
        X: Any,
        y: Any,
        baseline: Any = None,
        context: Any = None,
        segments: str | None = None,
        **per_row: Any,
    ) -> None:
        X, per_row = plain(X), {role: given for role, given in per_row.items() if given is not None}
        self.y, self.baseline, *given = aligned(X, y=y, baseline=baseline, **per_row)
        self.per_row, self.numbered = dict(zip(per_row, given, strict=True)), is_numbered(X)
        self.X = X if self.numbered else with_text_names(X)
        self.given_context = context
        if segments is not None and not is_lazy(X):
            if not is_frame(X):
                raise InputError(
                    f"X has no column names, so pass the values of {segments!r} as by."
                )
            self.segments = Header.of(X).column(segments)
        name = getattr(per_row.get(GROUPS), "name", None)
        self.group_name = name if isinstance(name, str) else None
        self._roles: dict[str, Roles] = {}

    @cached_property
    def context_columns(self) -> dict[str, Array]:
        return contexts.columns_in(self.X, self.given_context)

    def roles(self, holds: "Holds") -> Roles:
        if (names := column_names(self.X)) is None:
            return Roles()
        if holds not in self._roles:
            given = Roles(context=tuple(name for name in self.context_columns if name in names))
            self._roles[holds] = self._without_segments(find_roles(self.X, given, holds, y=self.y))
        return self._roles[holds]

    def named_models(self, roles: Roles) -> None:
        return None

    def shape(self, holds: "Holds") -> Shape:
        if column_names(self.X) is None:
            return Shape(None, self._array(holds == "labels").shape)
        models = self.roles(holds).require_models("X", None).models
        return Shape(models, (0, len(models)))

    def _array(self, votes: bool) -> Any:
        self.X = as_array(self.X, votes)
        return self.X

    def context(self) -> tuple[Variable, ...]:
        columns = self.context_columns
        contexts.refuse_dates([name for name, v in columns.items() if v.dtype.kind in "mM"])
        names = [n for n, v in columns.items() if contexts.is_category(n, v.dtype.kind in "iuf")]
        levels = self.scan(names, contexts.levels_of) if names else ()
        return contexts.variables(list(columns), levels)

    @cached_property
    def _levels(self) -> dict[str, Any]:
        """Those of a pandas index, of X or else of y, that may identify rows."""
        holder = next((v for v in (self.X, self.y) if hasattr(v, "iloc")), None)
        if holder is None or (holder.index.nlevels == 1 and holder.index.is_unique):
            return {}
        levels = map(holder.index.get_level_values, range(holder.index.nlevels))
        return {
            str(level.name or f"level {k} of {_INDEX}" * bool(k) or _INDEX): level
            for k, level in enumerate(levels)
            if level.dtype.kind not in "mM" and "period" not in str(level.dtype)
        }

    def ids(self, roles: Roles) -> tuple[list[str], list[str]]:
        ids, row_numbers = roles.having(Reason.ID), roles.having(*ROW_NUMBERS)
        for name, level in self._levels.items():
            reason = non_model_reason(name) or key_reason(name)
            if level.name is None:  # text in a MultiIndex is often the keys that concat adds
                is_id = level.dtype.kind not in "iuf" and len(self._levels) == 1
            else:
                is_id = reason in (Reason.ID, None)
            if name not in self.context_columns:
                (ids if is_id else row_numbers).append(name)
        return ids, row_numbers

    def column(self, name: str) -> Array:
        """A column of the context or of the frame, or a level of its index."""
        if name in self.context_columns:
            return self.context_columns[name]
        if name not in (column_names(self.X) or ()):
            return np.asarray(self._levels[name])
        return nw.from_native(self.X, eager_only=True)[name].to_numpy()

    def scan(self, names: Sequence[str], summarise: Callable[[dict[str, Array]], T]) -> Iterable[T]:
        return [summarise({name: self.column(name) for name in names})]

    def whole(self, names: Sequence[str], need: str) -> dict[str, Array]:
        return {name: self.column(name) for name in names} | {self.target: np.ravel(self.y)}

    def dates(self, roles: Roles) -> list[str]:
        return [*super().dates(roles), *self._dated_index]

    @cached_property
    def _dated_index(self) -> dict[str, Any]:
        index = self.X.index if hasattr(self.X, "iloc") and not is_lazy(self.X) else None
        levels = [] if index is None else map(index.get_level_values, range(index.nlevels))
        return {str(level.name or _INDEX): level for level in levels if level.dtype.kind == "M"}

    def first_rows(self, name: str) -> Array:
        return self._dated_index[name] if name in self._dated_index else self.column(name)  # type: ignore[no-any-return]

    def tell(self, noticed: Noticed) -> None:
        warn_of_left_out(noticed.left_out)
        for sentence in noticed.assumed:
            warn(sentence)

    def _cells(self, votes: bool) -> Any:
        if column_names(self.X) is None:
            return as_array(self.X, votes)
        return frame_columns(self.X, self.roles("labels" if votes else "numbers").models, votes)

    def glimpse(self) -> Glimpse:
        names = self.roles("numbers").models or self.roles("labels").models or None
        try:
            cells = np.asarray(self._cells(votes=False))
        except ValueError:
            cells = None
        labels = vector(self.y, None, "y")
        y = labels.astype(np.float64) if np.array(labels.tolist()).dtype.kind in "iufb" else None
        return Glimpse(names, labels, y, cells if cells is not None and cells.size else None)

    def labels(self, votes: bool) -> Array:
        labels = self.distinct_labels(votes=False)
        if not votes:
            return labels
        cast = self.distinct_labels(votes)
        return labels_like(labels, list({*map(label_key, labels), *map(label_key, cast)}))

    def distinct_labels(self, votes: bool) -> Array:
        """Those of the voters, or else of the target."""
        return distinct_labels(self._cells(votes) if votes else vector(self.y, None, "y"))

    def read(self, schema: Schema, intent: Intent) -> InputRows:
        cells = cells_of(self.X, schema, np.arange(len(schema.models)))
        y = vector(self.y, cells.shape[0], "y")
        position, name, rival = baseline_position(schema, self.baseline), None, None
        if position is not None:
            name = schema.models[position]
        elif self.baseline is not None:
            name = str(getattr(self.baseline, "name", None) or "baseline")
            rival = rival_cells(self.baseline, schema, len(y))
        context = contexts.context_of(schema, self.X, self.context_columns or None)
        source = ArraySource(schema.batch(0, cells, y, rival, intent.absent, context))
        per_row = {role: vector(given, len(y), role) for role, given in self.per_row.items()}
        return InputRows(source, position, name, per_row)


def rival_cells(baseline: Any, schema: Schema, rows: int) -> Array:
    """The predictions of a baseline that is not among the models."""
    baseline, shape = plain(baseline), (rows, schema.per_model)
    if schema.per_model > 1 and hasattr(baseline, "columns") and not is_numbered(baseline):
        baseline = _by_class(with_text_names(baseline), schema)
    if np.shape(baseline) not in (shape, shape[:1] if shape[1] == 1 else shape):
        raise InputError(
            f"The baseline has the shape {np.shape(baseline)}, but must be a model's name, or "
            f"one model's predictions of the shape {shape}."
        )
    return as_array(np.reshape(np.asarray(baseline), shape), schema.votes)


def _by_class(frame: Any, schema: Schema) -> Any:
    """One model's probabilities, from columns that are named by their classes or end in them."""
    assert schema.classes is not None
    names, chosen = column_names(frame) or [], []
    for key in map(label_key, schema.classes):
        exact = [name for name in names if label_key(name) == key]
        ending = [name for name in names if re.search(rf"[\W_]{re.escape(key)}$", name)]
        chosen += (exact or ending) if len(exact or ending) == 1 else []
    if not len(set(chosen)) == len(schema.classes) == len(names):
        raise InputError(
            f"The baseline has the columns {listed(names)}, but the classes are "
            f"{listed(schema.classes)}. Name them by class, or pass an array in that order."
        )
    return np.asarray(frame_columns(frame, chosen))


def cells_of(X: Any, schema: Schema, models: Ints) -> Any:
    """The columns of these models: by name if both tables have names, or else by position."""
    X = plain(X)
    if is_frame(X):
        columns = schema.bind(X, models).columns
        return frame_columns(with_text_names(X), list(columns.values()), schema.votes)
    cells = as_array(X, schema.votes)
    cube = cells.ndim == 3 and cells.shape[1:] == (len(schema.models), schema.per_model)
    if not cube and (cells.ndim == 3 or cells.shape[1] != len(schema.columns)):
        raise wrong_width(schema, "X", cells[0].size)
    if schema.per_model > 1:
        cells = cells.reshape(len(cells), -1, schema.per_model)
    return _Chosen(cells, models) if len(models) < len(schema.models) else cells


class _Chosen:
    """Some of an array's models, picked out only as each block of rows is read."""

    def __init__(self, cells: Array, models: Ints) -> None:
        self.cells, self.models, self.shape = cells, models, (len(cells), len(models))

    def __getitem__(self, rows: slice) -> Array:
        return self.cells[rows][:, self.models]
