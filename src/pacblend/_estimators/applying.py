"""Applying a fitted blend to new rows: find its models' columns, check them, and predict."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pacblend._data.arrays import as_array, column_names, frame_columns, is_lazy
from pacblend._data.checks import Audit, model_checks
from pacblend._data.schema import Schema
from pacblend._data.task import Task, fill_absent
from pacblend._errors import InputError
from pacblend._estimators.fitting import Outcome
from pacblend._losses import Loss
from pacblend._text import counted
from pacblend._types import Array, Ints


class Applying:
    _schema: Schema
    _outcome: Outcome
    _loss: Loss
    _params: dict[str, Any]  # as they were at the fit

    def _needed(self) -> Ints:
        """The models that prediction reads."""
        everyone = np.arange(len(self._schema.models))
        return everyone if self._params["absent"] else self._outcome.predictor.columns

    def _cells(self, X: Any, models: Ints) -> Any:
        """The columns of these models in new rows: by name if both tables have names."""
        schema = self._schema
        if schema.named and column_names(X) is not None:
            return frame_columns(X, schema.columns_of(models), schema.votes)
        cells = as_array(X, schema.votes)
        cube = cells.ndim == 3 and cells.shape[1:] == (len(schema.models), schema.per_model)
        if not cube and (cells.ndim == 3 or cells.shape[1] != len(schema.columns)):
            raise InputError(
                f"X has {cells[0].size} features, but {type(self).__name__} is expecting "
                f"{len(schema.columns)} features as input: the predictions of "
                f"{counted(len(schema.models), 'model')}, in the order that fit saw."
            )
        if schema.per_model > 1:
            cells = cells.reshape(len(cells), -1, schema.per_model)
        return _Chosen(cells, models) if len(models) < len(schema.models) else cells

    def _map(self, X: Any, output: Callable[[Array], Array]) -> Any:
        """``output`` of the checked predictions of the predictor's models, a block at a time."""
        check_is_fitted(self)
        if is_lazy(X):
            from pacblend._estimators.lazy import lazy_map

            return lazy_map(self, X, output)
        return self._map_cells(self._cells(X, self._needed()), output)

    def _map_cells(self, cells: Any, output: Callable[[Array], Array], start: int = 0) -> Array:
        schema, absent = self._schema, bool(self._params["absent"])
        models = [schema.models[j] for j in self._needed()]
        task = Task(self._loss, tuple(models), classes=schema.class_axis, absent=absent)
        step, audit, pieces = (
            max(1, 500_000 // max(1, len(models) * schema.per_model)),
            Audit(task),
            [],
        )
        for first in range(0, cells.shape[0], step):
            block = schema.predictions(
                np.asarray(cells[first : first + step]), models, start + first, absent
            )
            if audit.record(model_checks(task, block, models), start + first).first is None:
                block = fill_absent(block)[:, self._outcome.predictor.columns] if absent else block
                pieces.append(output(block))
        audit.refuse()
        return np.concatenate(pieces)


class _Chosen:
    """Some of an array's models, picked out only as each block of rows is read."""

    def __init__(self, cells: Array, models: Ints) -> None:
        self.cells, self.models, self.shape = cells, models, (len(cells), len(models))

    def __getitem__(self, rows: slice) -> Array:
        return self.cells[rows][:, self.models]
