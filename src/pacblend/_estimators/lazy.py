"""Dask arrays and frames as parts that stay on their workers."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from pacblend._data.arrays import (
    as_array,
    column_names,
    distinct_labels,
    frame_columns,
    is_lazy,
    vector,
)
from pacblend._data.cluster import DaskSource
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch, Part
from pacblend._errors import InputError
from pacblend._estimators.applying import Applying
from pacblend._estimators.blend_base import Blend, Rows, baseline_position
from pacblend._estimators.settings import Settings
from pacblend._text import counted
from pacblend._types import Array


def _partitions(X: Any) -> tuple[list[Any], list[int]]:
    """Each run of whole rows, delayed, and its length."""
    if isinstance(X, da.Array):
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        blocks = list(X.to_delayed().ravel())
        if not np.isnan(X.shape[0]):
            return blocks, list(X.chunks[0])
    else:
        blocks = X.to_delayed()
    return blocks, list(dask.compute(*map(dask.delayed(len), blocks)))


def _cut_like(y: Any, lengths: list[int]) -> list[Any]:
    """The targets, matched to the rows by position."""
    if not is_lazy(y):
        return np.split(vector(y, sum(lengths), "y"), np.cumsum(lengths)[:-1])
    blocks, own = _partitions(y)
    if sum(own) != sum(lengths):
        raise InputError(
            f"There are {counted(sum(lengths), 'row')} of predictions but {sum(own):,} of y."
        )
    if own == lengths:
        return blocks
    starts, own_starts = np.cumsum([0, *lengths]), np.cumsum([0, *own])
    pieces = []
    for start, end in pairwise(starts):
        first, last = (
            np.searchsorted(own_starts, start, "right") - 1,
            np.searchsorted(own_starts, end),
        )
        pieces.append(
            dask.delayed(_rows_of)(blocks[first:last], start - own_starts[first], end - start)
        )
    return pieces


def _rows_of(blocks: list[Any], first: int, count: int) -> Array:
    return np.concatenate([np.asarray(block) for block in blocks])[first : first + count]


def _part(schema: Schema, absent: bool, start: int, block: Any, y: Any) -> Part:
    def batches() -> list[Batch]:
        cells = (
            frame_columns(block, schema.columns, schema.votes)
            if schema.named
            else as_array(block, schema.votes)
        )
        return [schema.batch(start, cells, vector(y, cells.shape[0], "y"), absent=absent)]

    return batches


def lazy_rows(blend: Blend, X: Any, y: Any, settings: Settings, baseline: Any, groups: Any) -> Rows:
    if reason := settings.why_in_memory(blend._make_loss(None), groups is not None):
        raise InputError(
            f"{reason} needs every row in memory, so it cannot run on Dask. Use the progressive "
            "blend under a quadratic loss, or pass X.compute()."
        )
    names = blend._model_columns(column_names(X))
    blocks, lengths = _partitions(X)
    if not sum(lengths):
        raise InputError("The table has no rows.")
    pieces = [
        piece
        for piece in zip(
            np.cumsum([0, *lengths]).tolist(), blocks, _cut_like(y, lengths), lengths, strict=False
        )
        if piece[3]
    ]

    def labels() -> Array:
        found = dask.compute(*(dask.delayed(distinct_labels)(piece[2]) for piece in pieces))
        return distinct_labels(np.concatenate(found))

    schema = blend._make_schema(names, (0, len(names)) if names else (0, *X.shape[1:]), labels)
    position = baseline_position(schema, baseline)
    if baseline is not None and position is None:
        raise InputError(
            "On Dask the baseline must be one of the models: give its name or position."
        )
    make = partial(_part, schema, settings.absent)
    parts = [dask.delayed(make)(*piece[:3]) for piece in pieces]
    source = DaskSource(parts, sum(lengths), sum(lengths) * len(schema.columns))
    return Rows(source, schema, position, None if position is None else schema.models[position])


def lazy_map(blend: Applying, X: Any, output: Callable[[Array], Array]) -> da.Array:
    """``output`` on each partition, as a Dask array."""
    schema, used = blend._schema, len(blend._outcome.predictor.columns)
    width = (len(schema.class_axis),) if schema.class_axis else ()
    like = output(np.full((1, used, *width), 0.0 if schema.votes else 0.5))

    def apply(block: Any, start: int) -> Array:
        return blend._map_cells(blend._cells(block, blend._needed()), output, start)

    blocks, lengths = _partitions(X)
    pieces = [
        da.from_delayed(dask.delayed(apply)(block, start), (length, *like.shape[1:]), like.dtype)
        for block, start, length in zip(
            blocks, np.cumsum([0, *lengths]).tolist(), lengths, strict=False
        )
        if length
    ]
    return da.concatenate(pieces) if pieces else da.from_array(like[:0])
