"""The check of new rows' inputs, which `predict` and the monitor share."""

from typing import Any

import numpy as np

from pacblend._data.task import Task
from pacblend._estimate.usual import Usual
from pacblend._estimate.usual_inputs import spaced_rows, strays
from pacblend._result.result import Result
from pacblend._text import counted
from pacblend._types import Array

_MOST_NAMED = 3


def usual_at_fit(result: Result) -> Usual:
    """It is empty for a blend that an earlier release saved, or that had very few rows."""
    return (result.fair and result.fair.usual) or Usual(None)


def stray_models(result: Result, block: Array) -> dict[str, str]:
    """What is wrong with each one that is out of line, from checked rows of the predictor's."""
    inputs, schema = usual_at_fit(result).inputs, result.schema
    labels = len(schema.classes) if schema.votes and schema.classes is not None else 0
    found = [] if inputs is None else strays(inputs, block, labels)
    return {schema.models[result.predictor.columns[j]]: fault for j, fault in found}


def stray_text(faults: dict[str, str]) -> str:
    named = [f"The model {name!r} {fault}." for name, fault in faults.items()]
    if (more := len(named) - _MOST_NAMED) > 0:
        named[_MOST_NAMED:] = [f"The same goes for {counted(more, 'more model')}."]
    return f"{' '.join(named)} Look for another scale, a swapped column or a failed job."


def out_of_line(result: Result, cells: Any) -> str | None:
    """A message, if a model is grossly out of line in cells that `apply_to_cells` has accepted."""
    if usual_at_fit(result).inputs is None:
        return None
    schema, absent = result.schema, result.absent
    models = tuple(schema.models[j] for j in result.needed)
    sample = np.asarray(cells[spaced_rows(cells.shape[0], len(models) * schema.per_model)])
    block = schema.predictions(sample, models, 0, absent)
    if absent:
        block = Task(result.loss, models, absent=True).fill(block)[:, result.predictor.columns]
    faults = stray_models(result, block)
    return stray_text(faults) if faults else None
