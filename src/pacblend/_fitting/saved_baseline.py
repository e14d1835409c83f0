"""An earlier blend as the baseline, and whether it was fitted on the rows that now judge it."""

from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.labels import label_key
from pacblend._data.noticing import spaced_rows
from pacblend._engine.hashing import tie_breaks
from pacblend._errors import InputError, warn
from pacblend._result.applying import apply_to_cells, probabilities
from pacblend._result.result import Result
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

_MARKS = 64
_BY_CHANCE = 1  # so many of them may recur among new rows


def row_marks(data: Dataset, models: Ints) -> tuple[int, ...]:
    """Hashes of a few rows' targets and predictions. Rows that have a twin would tell nothing."""
    cells, y = spaced_rows(data.source)
    found, counts = np.unique(_hashes(cells[:, models], y), return_counts=True)
    return tuple(found[counts == 1][:_MARKS].tolist())


def _hashes(cells: Array, y: Floats) -> Array:
    """Of single precision, which survives a change of file format. They fit a float."""
    with np.errstate(over="ignore"):
        values = np.column_stack([cells.reshape(len(y), -1), y]).astype(np.float32) + 0.0
    found = np.zeros(len(y), np.uint64)
    for column in np.nan_to_num(values).T.copy().view(np.uint32):
        found = tie_breaks(0, (found + column).view(np.intp))
    return found >> np.uint64(12)


def with_saved_baseline(
    data: Dataset, saved: Result, name: str, cells: Any, context: Floats | None
) -> Dataset:
    """``cells`` are the columns that the saved blend needs, of the rows as they were given."""
    theirs, rows = saved.schema, data.rows
    order = _class_order(data, saved, name)
    if order is None:
        found, y = apply_to_cells(saved, _numbers, cells, 0, context), rows.y
    else:
        found = apply_to_cells(saved, probabilities, cells, 0, context)[:, order]
        found = found.argmax(axis=1).astype(float) if theirs.votes else found
        found, y = found[:, 1] if found.shape[1:] == (2,) else found, order[rows.y.astype(int)]
    moved = slice(None) if data.order is None else data.order
    models = [theirs.models[j] for j in saved.needed]
    block = theirs.predictions(np.asarray(cells[0 : len(y)]), models, 0, saved.absent)
    seen = int(np.isin(saved.marks, _hashes(np.asarray(block)[moved], y)).sum())
    doubt = None
    if seen > _BY_CHANCE:
        doubt = (
            f"{name} seems to have been fitted on some of these rows ({seen} of the "
            f"{len(saved.marks)} that it remembers), so the comparison flatters it, and no gain is "
            "certified. Compare on rows that it has not seen."
        )
    elif len(saved.marks) < _MARKS / 4:
        doubt = (
            f"It cannot be checked whether {name} was fitted on these rows. If it was, the "
            "comparison flatters it, and so no gain is certified."
        )
    if doubt is not None:
        warn(doubt)
        data = replace(
            data,
            sampling=replace(data.sampling, baseline_unseen=False),
            noticed=replace(data.noticed, assumed=(*data.noticed.assumed, doubt)),
        )
    task = replace(data.task, baseline=None, baseline_name=name)
    return replace(data.with_rows(replace(rows, baseline=found[moved])), task=task)


def _numbers(saved: Result, block: Array, context: Floats | None = None) -> Floats:
    return saved.predictor.apply(saved.loss, block, context)


def _class_order(data: Dataset, saved: Result, name: str) -> Ints | None:
    """For each of the table's classes, its place among the saved blend's."""
    ours, theirs = (
        [] if schema.classes is None else list(map(label_key, schema.classes))
        for schema in (data.schema, saved.schema)
    )
    if set(ours) != set(theirs) or data.schema.votes != saved.schema.votes:
        raise InputError(
            f"The baseline {name} predicts {_task(saved.schema.votes, theirs)}, but this blend is "
            f"to predict {_task(data.schema.votes, ours)}."
        )
    return np.array(list(map(theirs.index, ours))) if ours else None


def _task(votes: bool, classes: list[str]) -> str:
    if not classes:
        return "numbers"
    return f"{'a vote among' if votes else 'the probabilities of'} {listed(classes)}"
