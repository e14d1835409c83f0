"""Applying a result to new rows: find its models' columns, check them, and predict."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pacblend._data.arrays import is_lazy
from pacblend._data.checks import Audit, model_checks
from pacblend._data.context import context_of
from pacblend._data.memory import cells_of
from pacblend._errors import InputError, warn
from pacblend._estimate.intervals import Intervals, disagreement
from pacblend._predictors import Weighted, predicted_classes
from pacblend._result.result import Result
from pacblend._result.strays import out_of_line
from pacblend._types import Array, Floats

# From checked rows of the predictor's models, and their context as numbers.
Output = Callable[[Result, Array, Floats | None], Array]


def predictions(result: Result, block: Array, context: Floats | None = None) -> Array:
    """Numbers, or a classifier's original labels."""
    predictor, classes = result.predictor, result.schema.classes
    if classes is not None:
        return classes[predicted_classes(predictor, result.loss, block, context)]
    blend, rule = predictor.apply(result.loss, block, context), predictor.labelling
    return blend if rule is None else np.array(rule.grades)[rule.numbers(blend)]


def probabilities(result: Result, block: Array, context: Floats | None = None) -> Floats:
    """Each class's probability, or its share of the vote."""
    predictor, classes = result.predictor, result.schema.classes
    if result.schema.votes:
        assert isinstance(predictor, Weighted)
        assert classes is not None
        return predictor.votes(block, len(classes))
    blend = predictor.apply(result.loss, block, context)
    return blend if blend.ndim == 2 else np.column_stack([1 - blend, blend])


def intervals(level: float, result: Result, block: Array, context: Floats | None = None) -> Floats:
    """(rows, 2). Bind ``level`` to get an `Output`; `check_interval` refuses one that cannot be."""
    loss, predictor = result.loss, result.predictor
    blend = predictor.apply(loss, block, context)
    spread = disagreement(
        loss.prepare(block), loss.linked(blend), result.weights[predictor.columns]
    )
    return np.clip(check_interval(result, level).around(blend, spread, level), *loss.clip or ())


def check_interval(result: Result, level: float) -> Intervals:
    if result.loss.classifies:
        raise InputError("An interval is for a numeric target. A classifier gives probabilities.")
    if result.fair is None or result.fair.intervals is None:
        raise InputError(
            "An interval needs the blend's errors on rows that it had not seen, and this one has "
            "none: it was saved by an earlier pacblend, came from partial_fit or certify, or had "
            "too few rows. Fit it again."
        )
    result.fair.intervals.rank(level)
    return result.fair.intervals


def cv_predictions(result: Result) -> Array | None:
    """In the form of one model's predictions, so a vote's are labels."""
    found, classes = None if result.fair is None else result.fair.predictions, result.schema.classes
    if found is None or classes is None or not result.loss.votes:
        return found
    return classes[found.astype(np.intp)]


def apply_to(result: Result, output: Output, X: Any, context: Any = None) -> Any:
    """``output`` on a user's array or frame or, lazily, on a Dask collection."""
    if not is_lazy(X):
        return _on_table(result, output, X, 0, context)
    from pacblend._data.lazy import lazy_map

    schema = result.schema
    classes = (len(schema.class_axis),) if schema.class_axis else ()
    row = np.full((1, len(result.predictor.columns), *classes), 0.0 if schema.votes else 0.5)
    like = output(result, row, np.zeros((1, len(schema.context))))
    return lazy_map(X, partial(_on_table, result, output), like, context)


def _on_table(result: Result, output: Output, X: Any, start: int, context: Any = None) -> Array:
    cells = cells_of(X, result.schema, result.needed)
    if context is not None or result.predictor.reads_context:
        context = context_of(result.schema, X, context, start)
    found = apply_to_cells(result, output, cells, start, context)
    if message := out_of_line(result, cells):
        warn(message)
    return found


def apply_to_cells(
    result: Result, output: Output, cells: Any, start: int = 0, context: Floats | None = None
) -> Array:
    """``output`` on the columns of the `needed` models, a checked block at a time."""
    schema, absent = result.schema, result.absent
    models = [schema.models[j] for j in result.needed]
    task = schema.task_for(result.loss, result.needed, absent)
    step = max(1, 500_000 // max(1, len(models) * schema.per_model))
    audit, pieces = Audit(task), []
    for first in range(0, cells.shape[0], step):
        block = schema.predictions(
            np.asarray(cells[first : first + step]), models, start + first, absent
        )
        if audit.record(model_checks(task, block, models), start + first).first is None:
            block = task.fill(block)[:, result.predictor.columns] if absent else block
            part = None if context is None else context[first : first + step]
            pieces.append(output(result, block, part))
    audit.refuse()
    return np.concatenate(pieces)
