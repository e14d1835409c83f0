"""Cells that cannot be used: the first in the table, and how many share its fault."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pacblend._data.sources import Batch, Source
from pacblend._data.task import Task
from pacblend._errors import RowError
from pacblend._text import counted
from pacblend._types import Array

HUGE = 1e144
ROUNDING = 1e-6
_MISSING = "the value is missing or infinite ({}). Rows are never dropped or filled unasked"


class Check(NamedTuple):
    cause: str  # with a place for the value
    names: Sequence[str | None]
    values: Array  # (rows, names)
    failed: Array


def target_checks(task: Task, y: Array) -> Iterator[Check]:
    column = y[:, None]
    yield from _number_checks([task.target], column)
    for cause, failed in task.loss.bad_targets(column):
        yield Check(cause, [task.target], column, failed)


def prediction_checks(task: Task, predictions: Array, models: Sequence[str]) -> Iterator[Check]:
    names = [f"{m}:{c}" for m in models for c in task.classes] if predictions.ndim == 3 else models
    cells = predictions.reshape(len(predictions), -1)
    yield from _number_checks(names, cells)
    if task.loss.positive:
        cause = f"the prediction {{}} is not above 0, as the {task.loss.name} loss needs"
        yield Check(cause, names, cells, cells <= 0)
    if not task.loss.probabilities:
        return
    cause = (
        "the score {} is outside [0, 1], so it is no probability. If this is no model, leave it "
        "out (--ignore); for a regression, use --loss squared (BlendRegressor). The default method "
        "also takes margins and ranks for two classes, if --models names them"
    )
    outside = outside_unit(cells)
    if task.scores:
        outside[:, np.isin(names, [task.names[j] for j in task.scores])] = False
    yield Check(cause, names, cells, outside)
    if predictions.ndim == 3:
        totals = predictions.sum(axis=2)
        off = np.abs(totals - 1) > sum_tolerance(len(task.classes))
        yield Check("this model's probabilities sum to {}, not to 1", models, totals, off)


def sum_tolerance(classes: int) -> float:
    """How far from 1 a model's probabilities may sum, if they are rounded to two decimals."""
    return min(0.5, 0.005 * classes + ROUNDING)


def outside_unit(cells: Array) -> Array:
    """Which cells are no probabilities, beyond rounding."""
    return (cells < -ROUNDING) | (cells > 1 + ROUNDING)


def _number_checks(names: Sequence[str], cells: Array) -> Iterator[Check]:
    finite = np.isfinite(cells)
    yield Check(_MISSING, names, cells, ~finite)
    if cells.dtype == np.float64:
        huge = finite & (np.abs(cells) > HUGE)
        yield Check("{} is too large to square. Change the units", names, cells, huge)


def checks(task: Task, batch: Batch) -> Iterator[Check]:
    yield from target_checks(task, batch.y)
    yield from model_checks(task, np.asarray(batch.predictions), task.names)
    if batch.baseline is not None:
        yield from prediction_checks(task, batch.baseline[:, None], [str(task.baseline_name)])


def model_checks(task: Task, predictions: Array, models: Sequence[str]) -> Iterator[Check]:
    if task.absent:
        absent: Any = np.isnan(predictions).reshape(*predictions.shape[:2], -1).all(axis=2)
        nothing = absent.all(axis=1, keepdims=True)
        yield Check(
            "every model is absent, so there is nothing to fill in from", [None], nothing, nothing
        )
        predictions = predictions.copy()
        predictions[absent] = 1 / (len(task.classes) or 1)
    yield from prediction_checks(task, predictions, models)


class Audit:
    """The pass that explains a refusal. It runs only after another pass has met a bad batch."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.first: tuple[int, str | None, str, float] | None = None  # row, column, cause, value
        self.counts: Counter[tuple[str | None, str]] = Counter()

    def batch_rows(self, width: int) -> int:
        return max(1, 1_000_000 // width)

    def add(self, batch: Batch) -> None:
        self.record(checks(self.task, batch), batch.start)

    def record(self, found: Iterator[Check], start: int = 0) -> Self:
        for cause, names, values, failed in found:
            if not failed.any():
                continue
            for column, count in enumerate(failed.sum(axis=0).tolist()):
                self.counts[names[column], cause] += count
            row, column = divmod(int(failed.argmax()), len(names))
            if self.first is None or start + row < self.first[0]:
                self.first = (start + row, names[column], cause, float(values[row, column]))
        return self

    def merge(self, later: Self) -> Self:
        self.first = self.first or later.first
        self.counts += later.counts
        return self

    def refuse(self) -> None:
        """Raise for the first bad cell, if there is one."""
        if self.first is None:
            return
        row, column, cause, value = self.first
        shown = "NaN" if np.isnan(value) else f"{value:.15g}"
        count = self.counts[column, cause]
        where = f"{counted(count, 'row')}" + ("" if column is None else " of this column")
        raise RowError(f"{cause.format(shown)}. It affects {where}.", row, column)


def refuse_bad_cells(source: Source, task: Task) -> None:
    source.reduce(partial(Audit, task)).refuse()
