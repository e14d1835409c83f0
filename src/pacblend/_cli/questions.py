"""From --metric, --threshold and --by to what the estimate is asked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.files import InFiles
from pacblend._errors import InputError
from pacblend._estimate.metrics import checked_metrics
from pacblend._estimate.questions import Questions, Segments
from pacblend._tables import Table

MOST_SEGMENTS = 200
_BLANK = "(blank)"


def threshold_for(given: str | None) -> dict[str, Any]:
    """The estimator's parameter, if the flag is there."""
    try:
        return {} if given is None else {"threshold": float(given)}
    except ValueError:
        return {"threshold": given}


def keep_out(inputs: InFiles, by: str | None) -> None:
    """A column of segments is no model, even if they are numbered."""
    if by is not None and (column := inputs.table.resolve(by)) not in _with_roles(inputs):
        inputs.ignore = [*(inputs.ignore or ()), column]


def as_used(data: Dataset, asked: Questions) -> Dataset:
    """The column of segments is not among those that were left out."""
    used = {own.column for own in asked.segments}
    left_out = {name: why for name, why in data.noticed.left_out.items() if name not in used}
    return replace(data, noticed=replace(data.noticed, left_out=left_out))


def _with_roles(inputs: InFiles) -> list[str | None]:
    return [inputs.target, *inputs.per_row.values(), *map(inputs.table.find, inputs.models or ())]


def questions_for(
    inputs: InFiles, data: Dataset, metrics: Sequence[str] | None, by: str | None
) -> Questions:
    names = [name for given in metrics or () for name in given.split(",")]
    segments = () if by is None else (_segments(inputs.table, inputs.table.resolve(by)),)
    return Questions(checked_metrics(names, data.task.loss), segments)


def _name(value: object) -> str:
    return ("" if value is None else str(value).strip()) or _BLANK


def _segments(table: Table, column: str) -> Segments:
    """Each value is a name, as it is written: 007 is not 7, and NA is not a gap."""
    places: dict[str, int] = {}
    codes = []
    for batch in table.batches([], [], [], kept=[column]):
        cells = batch.kept[column].dictionary_encode(null_encoding="encode")
        names = [_name(value) for value in cells.dictionary.to_pylist()]
        own = [places.setdefault(name, len(places)) for name in names]
        if len(places) > MOST_SEGMENTS:
            raise InputError(
                f"{table.name}: {column!r} has more than {MOST_SEGMENTS} distinct values, too many "
                "for --by. Use a coarser column."
            )
        codes.append(np.array(own, dtype=np.uint8)[cells.indices.to_numpy()])
    return Segments(column, tuple(places), np.concatenate(codes))
