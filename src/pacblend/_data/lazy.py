"""Dask arrays and frames as parts that stay on their workers."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from pacblend._data.arrays import (
    distinct_labels,
    is_lazy,
    vector,
)
from pacblend._data.cluster import DaskSource
from pacblend._data.door import Intent, Layout, Supplied, baseline_position
from pacblend._data.memory import InMemory, cells_of
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch, Part
from pacblend._errors import InputError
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
        cells = cells_of(block, schema, np.arange(len(schema.models)))
        return [schema.batch(start, cells, vector(y, cells.shape[0], "y"), absent=absent)]

    return batches


class OnDask(InMemory):
    @cached_property
    def _pieces(self) -> list[tuple[int, Any, Any, int]]:
        """The first row, the predictions, the targets and the length of each partition."""
        blocks, lengths = _partitions(self.X)
        if not sum(lengths):
            raise InputError("The table has no rows.")
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        pieces = zip(starts, blocks, _cut_like(self.y, lengths), lengths, strict=True)
        return [piece for piece in pieces if piece[3]]

    def layout(self, votes: bool) -> Layout:
        return Layout(None, (0, *self.X.shape[1:])) if self.names is None else super().layout(votes)

    def labels(self, votes: bool) -> Array:
        found = dask.compute(*(dask.delayed(distinct_labels)(piece[2]) for piece in self._pieces))
        return distinct_labels(np.concatenate(found))

    def read(self, schema: Schema, intent: Intent) -> Supplied:
        if intent.in_memory:
            raise InputError(
                f"{intent.in_memory} needs every row in memory, so it cannot run on Dask. Use the "
                "progressive blend under a quadratic loss, or pass X.compute()."
            )
        position = baseline_position(schema, self.baseline)
        if self.baseline is not None and position is None:
            raise InputError(
                "On Dask the baseline must be one of the models: give its name or position."
            )
        make, rows = partial(_part, schema, intent.absent), sum(p[3] for p in self._pieces)
        parts = [dask.delayed(make)(*piece[:3]) for piece in self._pieces]
        source = DaskSource(parts, rows, rows * len(schema.columns))
        return Supplied(source, position, None if position is None else schema.models[position])


def lazy_map(X: Any, apply: Callable[[Any, int], Array], like: Array) -> da.Array:
    """``apply`` of each partition and its first row's number, which gives rows ``like`` these."""
    blocks, lengths = _partitions(X)
    pieces = [
        da.from_delayed(dask.delayed(apply)(block, start), (length, *like.shape[1:]), like.dtype)
        for block, start, length in zip(
            blocks, np.cumsum([0, *lengths]).tolist(), lengths, strict=False
        )
        if length
    ]
    return da.concatenate(pieces) if pieces else da.from_array(like[:0])
