"""Arrays and frames as an input, and finding a fitted blend's columns among new rows."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import AN_ID, non_model_reason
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
from pacblend._data.dataset import Noticed
from pacblend._data.guessing import Glimpse
from pacblend._data.inputs import Input, InputRows, Intent, Shape, baseline_position
from pacblend._data.labels import label_key
from pacblend._data.noticing import repeated_ids
from pacblend._data.per_row import GROUPS
from pacblend._data.schema import Schema, labels_like
from pacblend._data.sources import ArraySource
from pacblend._errors import InputError, warn
from pacblend._text import counted, listed
from pacblend._types import Array, Ints


def input_of(X: Any, y: Any, baseline: Any = None, **per_row: Any) -> "InMemory":
    """Whatever was passed to ``fit``."""
    if not is_lazy(X):
        return InMemory(X, y, baseline, **per_row)
    from pacblend._data.lazy import OnDask

    return OnDask(X, y, baseline, **per_row)


class InMemory(Input):
    def __init__(self, X: Any, y: Any, baseline: Any = None, **per_row: Any) -> None:
        X, per_row = plain(X), {role: own for role, own in per_row.items() if own is not None}
        self.y, self.baseline, *given = aligned(X, y=y, baseline=baseline, **per_row)
        self.per_row, self.numbered = dict(zip(per_row, given, strict=True)), is_numbered(X)
        self.X = X if self.numbered else with_text_names(X)

    @cached_property
    def left_out(self) -> dict[str, str]:
        marked = filter(non_model_reason, column_names(self.X) or ())
        reasons = {name: non_model_reason(name, _fractional(self.column(name))) for name in marked}
        return {name: reason for name, reason in reasons.items() if reason}

    @cached_property
    def names(self) -> list[str] | None:
        names = column_names(self.X)
        return None if names is None else [name for name in names if name not in self.left_out]

    def column(self, name: str) -> Array:
        """A column of the frame, or a level of its index."""
        if name not in (column_names(self.X) or ()):
            return np.asarray(self.X.index.get_level_values(name))
        return nw.from_native(self.X, eager_only=True)[name].to_numpy()

    def shape(self, votes: bool) -> Shape:
        if self.names is None:
            self.X = as_array(self.X, votes)
            return Shape(None, self.X.shape)
        if not self.names:
            raise InputError(
                f"The columns {listed(self.left_out)} are all named like ids or indexes, not "
                "models."
            )
        return Shape(self.names, (0, len(self.names)))

    def noticed(self, votes: bool) -> Noticed:
        if self.left_out:
            warn(f"Left out {listed(self.left_out)}: named like an id, a fold or an index.")
        index = getattr(self.X, "index", None)
        levels = getattr(index, "names", None) or [getattr(index, "name", None)]
        ids = [name for name, reason in self.left_out.items() if reason == AN_ID]
        ids += [
            name for name in levels if isinstance(name, str) and non_model_reason(name) == AN_ID
        ]
        looked_at = {} if GROUPS in self.per_row else {name: self.column(name) for name in ids}
        return Noticed(self.left_out, doubts=repeated_ids(looked_at))

    def _cells(self, votes: bool) -> Any:
        if self.names is None:
            return as_array(self.X, votes)
        return frame_columns(self.X, self.names, votes)

    def glimpse(self) -> Glimpse:
        try:
            cells = np.asarray(self._cells(votes=False))
        except ValueError:
            cells = None
        labels = vector(self.y, None, "y")
        y = labels.astype(np.float64) if np.array(labels.tolist()).dtype.kind in "iufb" else None
        return Glimpse(self.names, labels, y, cells)

    def labels(self, votes: bool) -> Array:
        labels = self._distinct(votes=False)
        if not votes:
            return labels
        cast = self._distinct(votes)
        return labels_like(labels, list({*map(label_key, labels), *map(label_key, cast)}))

    def _distinct(self, votes: bool) -> Array:
        """The labels of the voters, or else of the target."""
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
        source = ArraySource(schema.batch(0, cells, y, rival, intent.absent))
        per_row = {role: vector(given, len(y), role) for role, given in self.per_row.items()}
        return InputRows(source, position, name, per_row)


def _fractional(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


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
    if (names := names_in(X, schema)) is not None:
        own = replace(schema, columns=names).columns_of(models)
        return frame_columns(with_text_names(X), own, schema.votes)
    cells = as_array(X, schema.votes)
    cube = cells.ndim == 3 and cells.shape[1:] == (len(schema.models), schema.per_model)
    if not cube and (cells.ndim == 3 or cells.shape[1] != len(schema.columns)):
        raise InputError(
            f"X has {cells[0].size} features, but {schema.estimator} is expecting "
            f"{len(schema.columns)} features as input: the predictions of "
            f"{counted(len(schema.models), 'model')}, in the order that fit saw."
        )
    if schema.per_model > 1:
        cells = cells.reshape(len(cells), -1, schema.per_model)
    return _Chosen(cells, models) if len(models) < len(schema.models) else cells


def names_in(X: Any, schema: Schema) -> tuple[str, ...] | None:
    """What a frame calls the schema's columns, or None if only their positions can tell."""
    names = column_names(with_text_names(X))
    if names is None:
        return None
    if set(schema.columns) <= set(names) or (schema.named and not is_numbered(X)):
        return schema.columns
    if schema.named or (is_numbered(X) and len(names) == len(schema.columns)):
        return None
    numbers = tuple(map(str, range(len(schema.columns))))
    if schema.numbered and (column_names(X) is None or set(names) >= set(numbers)):
        return numbers
    if column_names(X) is None and set(names) == set(numbers):
        raise InputError(
            f"The columns are numbered {listed(names)}, out of order, and the fit saw no names. "
            "Put them in the order that fit saw, and pass an array."
        )
    return None


class _Chosen:
    """Some of an array's models, picked out only as each block of rows is read."""

    def __init__(self, cells: Array, models: Ints) -> None:
        self.cells, self.models, self.shape = cells, models, (len(cells), len(models))

    def __getitem__(self, rows: slice) -> Array:
        return self.cells[rows][:, self.models]
