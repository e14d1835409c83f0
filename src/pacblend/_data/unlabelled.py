"""The models' predictions on test rows: each model's mean over its folds, or each fold's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._data.checks import Audit, model_checks
from pacblend._data.dataset import Dataset
from pacblend._data.memory import cells_of
from pacblend._errors import InputError, RowError
from pacblend._text import counted
from pacblend._types import Floats

FEWEST_TEST_ROWS = 2


def with_test(data: Dataset, test: Any) -> Dataset:
    """``test`` is a table like X, a list of them, or an array with one more axis, for the folds."""
    if test is None:
        return data
    every = np.arange(len(data.schema.models))
    try:
        copies = [
            checked(data, cells_of(table, data.schema, every)) for table in _tables(data, test)
        ]
    except RowError as error:
        raise InputError(f"In test: {error}") from error
    return with_copies(data, copies)


def checked(data: Dataset, cells: Any) -> Floats:
    """All the models' predictions as the core takes them."""
    schema, task = data.schema, data.task
    if schema.votes:
        raise InputError("Labels cannot be averaged over folds, so a vote takes no --test (test=).")
    block = schema.predictions(np.asarray(cells[0 : cells.shape[0]]), schema.models, 0, task.absent)
    Audit(task).record(model_checks(task, block, schema.models), 0).refuse()
    return np.asarray(block, np.float64)


def with_copies(data: Dataset, copies: Sequence[Floats]) -> Dataset:
    if len(sizes := {len(copy) for copy in copies}) > 1:
        raise InputError(
            f"The folds' test predictions have from {min(sizes):,} to {max(sizes):,} rows. Each "
            "must be for the same rows, in the same order."
        )
    if min(sizes) < FEWEST_TEST_ROWS:
        raise InputError(f"The test predictions have {counted(min(sizes), 'row')}: too few to use.")
    if (folds := len(data.sampling.folds)) and len(copies) not in (1, folds):
        raise InputError(
            f"The table has {folds} folds, but there are test predictions for {len(copies)}. Give "
            "one for each fold, or their means."
        )
    if data.sampling.time_ordered:
        raise InputError("--test (test=) is for out-of-fold predictions, not rows ordered in time.")
    averaged = "copies" if len(copies) > 1 else "means"
    sampling = replace(data.sampling, out_of_fold=True, suspected=None, averaged=averaged)
    return replace(data, sampling=sampling, test=np.array(copies))


def _tables(data: Dataset, test: Any) -> Sequence[Any]:
    if hasattr(test, "columns"):
        return [test]
    if isinstance(test, list | tuple) and test and np.ndim(test[0]) > 1 + bool(data.task.classes):
        return test
    if isinstance(test, list | tuple) and test and hasattr(test[0], "columns"):
        return test
    cells, row = np.asarray(test), data.rows.predictions.shape[1:]
    by_class = data.schema.per_model > 1 and cells.shape[1:] == (row[0], data.schema.per_model)
    if cells.ndim < len(row) + 2 or by_class:
        return [cells]
    if cells.shape[2 : 2 + len(row)] == row and cells.shape[0] < cells.shape[1]:
        return list(cells)
    first = cells.shape[1 : 1 + len(row)] == row
    if first and cells.shape[2:] == row:
        raise InputError(
            f"test has the shape {cells.shape}, in which either axis could be the folds. Pass a "
            "list with a table for each fold."
        )
    return list(np.moveaxis(cells, -1 if first else 1, 0))
