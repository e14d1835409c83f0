"""Dask arrays and frames as parts that stay on their workers."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np

from pacblend._columns import Reason, key_reason, non_model_reason
from pacblend._data.arrays import distinct_labels, is_lazy, vector
from pacblend._data.cluster import DaskSource
from pacblend._data.context import context_of, names_in
from pacblend._data.guessing import Glimpse
from pacblend._data.inputs import InputRows, Intent, T, baseline_position
from pacblend._data.memory import InMemory, cells_of
from pacblend._data.partitions import Piece, is_sorted, pieces, shuffles
from pacblend._data.roles import Roles
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch, Part
from pacblend._errors import InputError
from pacblend._types import Array

if TYPE_CHECKING:
    from pacblend._tables.choosing import Holds

_FIRST_ROWS = 10_000


def _in_memory(parts: tuple[Any, ...], names: Any) -> InMemory:
    """A partition of X, y and any context. Without that, ``names`` are X's columns of context."""
    X, y, *context = parts
    return InMemory(X, np.asarray(y), context=context[0] if context else names)


def _part(schema: Schema, absent: bool, start: int, rows: InMemory) -> Part:
    def batches() -> list[Batch]:
        cells = cells_of(rows.X, schema, np.arange(len(schema.models)))
        y = vector(rows.y, cells.shape[0], "y")
        context = context_of(schema, rows.X, rows.context_columns or None, start)
        return [schema.batch(start, cells, y, absent=absent, context=context)]

    return batches


def _first_rows(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(getattr(part, "iloc", part)[:_FIRST_ROWS] for part in parts)


def _targets(rows: InMemory) -> Array:
    return distinct_labels(vector(rows.y, None, "y"))


def _voted(names: Sequence[str], rows: InMemory) -> Array:
    return distinct_labels(np.asarray(rows.X[list(names)] if names else rows.X, object))


def _scanned(names: Sequence[str], summarise: Callable[[dict[str, Array]], T], rows: InMemory) -> T:
    index = getattr(rows.X, "index", None)
    in_index = {name: np.asarray(index) for name in names if name == getattr(index, "name", None)}
    return summarise({name: rows.column(name) for name in names if name not in in_index} | in_index)


class OnDask(InMemory):
    leaving_out = "drop the column"

    @cached_property
    def _context_names(self) -> list[str] | None:
        return _names_in(X=self.X, context=self.given_context)

    @cached_property
    def _pieces(self) -> list[Piece]:
        if self.y is None:
            vector(self.y, None, "y")
        apart = self.given_context is not None and self._context_names is None
        more = {"context": self.given_context} if apart else {}
        if not (found := pieces(self.X, y=self.y, **more)):
            raise InputError("The table has no rows.")
        return found

    @cached_property
    def _first(self) -> InMemory:
        parts = dask.delayed(_first_rows)(self._pieces[0].parts).compute()
        return _in_memory(parts, self._context_names)

    def _partitions(self) -> list[Any]:
        make = dask.delayed(partial(_in_memory, names=self._context_names))
        return [make(piece.parts) for piece in self._pieces]

    def _on_each(self, job: Callable[[InMemory], T]) -> Sequence[T]:
        return dask.compute(*map(dask.delayed(job), self._partitions()))  # type: ignore[no-any-return]

    def check_order(self) -> None:
        if shuffles(self.X) and not is_sorted(self.X):
            raise InputError(
                "A Dask merge, shuffle or sort leaves no order of the rows to rely on. Make the "
                "time the index with set_index, or sort the frame and call persist() on it."
            )

    @cached_property
    def context_columns(self) -> dict[str, Array]:
        """Of the first rows, which tell the variables' names and types."""
        return {} if self.given_context is None else self._first.context_columns

    def roles(self, holds: "Holds") -> Roles:
        return self._first.roles(holds)

    def ids(self, roles: Roles) -> tuple[list[str], list[str]]:
        """Each partition may number its rows anew, so only ids count."""
        index = getattr(getattr(self.X, "index", None), "name", None)
        is_id = (
            isinstance(index, str) and (non_model_reason(index) or key_reason(index)) is Reason.ID
        )
        return [*roles.having(Reason.ID), *[str(index)] * is_id], []

    def scan(self, names: Sequence[str], summarise: Callable[[dict[str, Array]], T]) -> Iterable[T]:
        return self._on_each(partial(_scanned, names, summarise))

    def whole(self, names: Sequence[str], need: str) -> dict[str, Array]:
        raise InputError(
            f"{need} needs every row in memory, so it cannot run on Dask. Pass X.compute() or, if "
            f"the rows are independent after all, {self.leaving_out}."
        )

    def first_rows(self, name: str) -> Array:
        return self._first.column(name)

    def glimpse(self) -> Glimpse:
        return self._first.glimpse()

    def _array(self, votes: bool) -> Any:
        return np.empty((0, *self.X.shape[1:]))

    def distinct_labels(self, votes: bool) -> Array:
        found = self._on_each(partial(_voted, self.roles("labels").models) if votes else _targets)
        return distinct_labels(np.concatenate([labels for labels in found if len(labels)] or found))

    def read(self, schema: Schema, intent: Intent) -> InputRows:
        if intent.in_memory:
            raise InputError(
                f"{intent.in_memory} needs every row in memory, so it cannot run on Dask. Use the "
                "default method under a quadratic loss, or pass X.compute()."
            )
        position = baseline_position(schema, self.baseline)
        if self.baseline is not None and position is None:
            raise InputError(
                "On Dask the baseline must be one of the models: give its name or position."
            )
        make = dask.delayed(partial(_part, schema, intent.absent))
        parts = [
            make(p.start, rows) for p, rows in zip(self._pieces, self._partitions(), strict=True)
        ]
        rows = sum(piece.rows for piece in self._pieces)
        source = DaskSource(parts, rows, rows * len(schema.columns))
        return InputRows(source, position, None if position is None else schema.models[position])


def lazy_map(X: Any, apply: Callable[..., Array], like: Array, context: Any = None) -> da.Array:
    """``apply(partition, its first row's number, its context)``, with rows ``like`` these."""
    if shuffles(X):
        raise InputError(
            "X comes from a Dask merge, shuffle or set_index, which gives its rows in a new order "
            "each time, so the predictions would not line up with its other columns. Call "
            "persist() on the frame first."
        )
    apart = context is not None and not _names_in(X, context)
    on_piece = dask.delayed(partial(_on_piece, apply, None if apart else context))
    found = [
        da.from_delayed(on_piece(parts, start), (rows, *like.shape[1:]), like.dtype)
        for start, rows, parts in pieces(X, **({"context": context} if apart else {}))
    ]
    return da.concatenate(found) if found else da.from_array(like[:0])


def _on_piece(apply: Callable[..., Array], names: Any, parts: tuple[Any, ...], start: int) -> Array:
    return apply(parts[0], start, parts[1] if len(parts) > 1 else names)


def _names_in(X: Any, context: Any) -> list[str] | None:
    """`names_in`, by the header of a Dask frame."""
    if context is None or is_lazy(context) or not hasattr(X, "columns"):
        return names_in(None, context) if isinstance(context, str) else None
    from pandas import DataFrame

    return names_in(DataFrame(columns=X.columns), context)


def predicted_with(predict: Callable[[Any], Array], X: Any, **columns: Any) -> list[Array]:
    """The predictions and then these per-row arguments, in memory and in one order."""
    on_piece = dask.delayed(partial(_predicted_with, predict))
    found = dask.compute(*(on_piece(piece.parts) for piece in pieces(X, **columns)))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _predicted_with(predict: Callable[[Any], Array], parts: tuple[Any, ...]) -> list[Array]:
    return [predict(parts[0]), *map(np.asarray, parts[1:])]
