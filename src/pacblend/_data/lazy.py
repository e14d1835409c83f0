"""Dask arrays and frames as parts that stay on their workers."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from pacblend._data.arrays import distinct_labels, vector
from pacblend._data.cluster import DaskSource
from pacblend._data.guessing import Glimpse
from pacblend._data.inputs import InputRows, Intent, Shape, baseline_position
from pacblend._data.memory import InMemory, cells_of
from pacblend._data.partitions import Piece, is_sorted, pieces, shuffles
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch, Part
from pacblend._errors import InputError, warn
from pacblend._types import Array

_FIRST_ROWS = 10_000


def _part(schema: Schema, absent: bool, start: int, parts: tuple[Any, Any]) -> Part:
    def batches() -> list[Batch]:
        cells = cells_of(parts[0], schema, np.arange(len(schema.models)))
        return [schema.batch(start, cells, vector(parts[1], cells.shape[0], "y"), absent=absent)]

    return batches


def _first_rows(parts: tuple[Any, ...]) -> list[Any]:
    return [getattr(part, "iloc", part)[:_FIRST_ROWS] for part in parts]


def _targets(parts: tuple[Any, Any]) -> Array:
    return distinct_labels(vector(parts[1], None, "y"))


def _voted(parts: tuple[Any, Any], names: list[str] | None) -> Array:
    return distinct_labels(np.asarray(parts[0] if names is None else parts[0][names], object))


class OnDask(InMemory):
    @cached_property
    def _pieces(self) -> list[Piece]:
        if self.y is None:
            vector(self.y, None, "y")
        if not (found := pieces(self.X, y=self.y)):
            raise InputError("The table has no rows.")
        return found

    @cached_property
    def _first(self) -> InMemory:
        X, y = dask.delayed(_first_rows)(self._pieces[0].parts).compute()
        return InMemory(X, np.asarray(y))

    def check_order(self) -> None:
        if shuffles(self.X) and not is_sorted(self.X):
            raise InputError(
                "A Dask merge, shuffle or sort leaves no order of the rows to rely on. Make the "
                "time the index with set_index, or sort the frame and call persist() on it."
            )

    def column(self, name: str) -> Array:
        return self._first.column(name)

    def glimpse(self) -> Glimpse:
        return self._first.glimpse()

    def shape(self, votes: bool) -> Shape:
        return Shape(None, (0, *self.X.shape[1:])) if self.names is None else super().shape(votes)

    def _distinct(self, votes: bool) -> Array:
        find = partial(_voted, names=self.names) if votes else _targets
        found = dask.compute(*(dask.delayed(find)(piece.parts) for piece in self._pieces))
        return distinct_labels(np.concatenate([own for own in found if len(own)] or found))

    def read(self, schema: Schema, intent: Intent) -> InputRows:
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
        make, rows = partial(_part, schema, intent.absent), sum(p.rows for p in self._pieces)
        parts = [dask.delayed(make)(piece.start, piece.parts) for piece in self._pieces]
        source = DaskSource(parts, rows, rows * len(schema.columns))
        return InputRows(source, position, None if position is None else schema.models[position])


def lazy_map(X: Any, apply: Callable[[Any, int], Array], like: Array) -> da.Array:
    """``apply`` of each partition and its first row's number, which gives rows ``like`` these."""
    if shuffles(X):
        warn(
            "X comes from a Dask merge, shuffle or set_index, which gives its rows in a new order "
            "each time, so the predictions will not line up with its other columns. Call "
            "persist() on the frame first."
        )
    on_piece = dask.delayed(partial(_on_piece, apply))
    found = [
        da.from_delayed(on_piece(parts, start), (rows, *like.shape[1:]), like.dtype)
        for start, rows, parts in pieces(X)
    ]
    return da.concatenate(found) if found else da.from_array(like[:0])


def _on_piece(apply: Callable[[Any, int], Array], parts: tuple[Any], start: int) -> Array:
    return apply(parts[0], start)


def predicted_with(predict: Callable[[Any], Array], X: Any, **columns: Any) -> list[Array]:
    """The predictions and then these per-row arguments, in memory and in one order."""
    on_piece = dask.delayed(partial(_predicted_with, predict))
    found = dask.compute(*(on_piece(piece.parts) for piece in pieces(X, **columns)))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _predicted_with(predict: Callable[[Any], Array], parts: tuple[Any, ...]) -> list[Array]:
    return [predict(parts[0]), *map(np.asarray, parts[1:])]
