"""Arrays and frames as a supply, and finding a fitted blend's columns among new rows."""

from typing import Any

import numpy as np

from pacblend._columns import non_model_reason
from pacblend._data.arrays import (
    as_array,
    column_names,
    distinct_labels,
    frame_columns,
    is_lazy,
    vector,
)
from pacblend._data.dataset import Noticed
from pacblend._data.door import Intent, Layout, Supplied, Supply, baseline_position
from pacblend._data.guessing import Glimpse
from pacblend._data.schema import Schema, label_key, labels_like
from pacblend._data.sources import ArraySource
from pacblend._errors import InputError, warn
from pacblend._text import counted, listed
from pacblend._types import Array, Ints


def supply_of(X: Any, y: Any, baseline: Any = None, groups: Any = None) -> "InMemory":
    """Whatever was passed to ``fit``."""
    if not is_lazy(X):
        return InMemory(X, y, baseline, groups)
    from pacblend._data.lazy import OnDask

    return OnDask(X, y, baseline, groups)


class InMemory(Supply):
    def __init__(self, X: Any, y: Any, baseline: Any = None, groups: Any = None) -> None:
        self.X, self.y, self.baseline, self.groups = X, y, baseline, groups
        self.grouped = groups is not None
        names = column_names(X)
        self.left_out = {name: why for name in names or () if (why := non_model_reason(name))}
        self.names = None if names is None else [n for n in names if n not in self.left_out]

    def layout(self, votes: bool) -> Layout:
        if self.names is None:
            self.X = as_array(self.X, votes)
            return Layout(None, self.X.shape)
        if not self.names:
            raise InputError(
                f"The columns {listed(self.left_out)} are all named like ids or indexes, not "
                "models."
            )
        return Layout(self.names, (0, len(self.names)))

    def noticed(self, votes: bool) -> Noticed:
        if self.left_out:
            warn(f"Left out {listed(self.left_out)}: named like an id, a fold or an index.")
        return Noticed(self.left_out)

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
        labels = distinct_labels(vector(self.y, None, "y"))
        if not votes:
            return labels
        cast = distinct_labels(self._cells(votes))
        return labels_like(labels, list({*map(label_key, labels), *map(label_key, cast)}))

    def read(self, schema: Schema, intent: Intent) -> Supplied:
        cells = cells_of(self.X, schema, np.arange(len(schema.models)))
        y = vector(self.y, cells.shape[0], "y")
        position, name, rival = baseline_position(schema, self.baseline), None, None
        if position is not None:
            name = schema.models[position]
        elif self.baseline is not None:
            name = str(getattr(self.baseline, "name", None) or "baseline")
            rival = rival_cells(self.baseline, schema, len(y))
        source = ArraySource(schema.batch(0, cells, y, rival, intent.absent))
        groups = vector(self.groups, len(y), "groups") if self.grouped else None
        return Supplied(source, position, name, groups)


def rival_cells(baseline: Any, schema: Schema, rows: int) -> Array:
    """The predictions of a baseline that is not among the models."""
    shape = (rows, schema.per_model)
    if np.shape(baseline) not in (shape, shape[:1] if shape[1] == 1 else shape):
        raise InputError(
            f"The baseline has the shape {np.shape(baseline)}, but must be a model's name, or "
            f"one model's predictions of the shape {shape}."
        )
    return as_array(np.reshape(np.asarray(baseline), shape), schema.votes)


def cells_of(X: Any, schema: Schema, models: Ints) -> Any:
    """The columns of these models: by name if both tables have names, or else by position."""
    if schema.named and column_names(X) is not None:
        return frame_columns(X, schema.columns_of(models), schema.votes)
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


class _Chosen:
    """Some of an array's models, picked out only as each block of rows is read."""

    def __init__(self, cells: Array, models: Ints) -> None:
        self.cells, self.models, self.shape = cells, models, (len(cells), len(models))

    def __getitem__(self, rows: slice) -> Array:
        return self.cells[rows][:, self.models]
