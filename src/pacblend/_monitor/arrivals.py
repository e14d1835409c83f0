"""New rows, as a watch takes them, and those that come as arrays or frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pacblend._data.arrays import column_names, is_lazy, vector
from pacblend._data.inputs import Intent, make_dataset
from pacblend._data.memory import InMemory
from pacblend._data.schema import Schema
from pacblend._data.sources import Batch
from pacblend._errors import InputError, RowError
from pacblend._monitor.state import models_read
from pacblend._online.times import Clock, read_times
from pacblend._result.result import Result
from pacblend._types import Array, Floats

_CELLS = 400_000  # in a piece, which then stays in cache
_MOST_ROWS = 65_536


class Piece(NamedTuple):
    rows: Batch  # with the columns of the models that are read
    times: Floats | None
    clock: Clock | None
    groups: Array | None


class Arrivals(NamedTuple):
    """One batch. ``read`` goes through it from the start, given the clock of earlier times."""

    schema: Schema  # of the models that are read, under the names that messages give them
    read: Callable[[Clock | None], Iterable[Piece]]
    timed: bool
    grouped: bool
    remarks: tuple[str, ...] = ()  # how it is read


def narrowed(result: Result) -> Schema:
    models = models_read(result)
    columns = tuple(result.schema.columns_of(models))
    return replace(result.schema, models=tuple(result.names[models]), columns=columns)


def pieces_of(rows: Batch) -> Iterator[tuple[Batch, slice]]:
    """Each with its place among the rows."""
    for piece in rows.pieces(max(1, min(_MOST_ROWS, _CELLS // rows.width))):
        first = piece.start - rows.start
        yield piece, slice(first, first + len(piece.y))


def in_memory(result: Result, X: Any, y: Any, time: Any, groups: Any) -> Arrivals:
    if is_lazy(X):
        raise InputError("A monitor takes rows in memory: pass each partition in turn.")
    # The door pairs these with the rows. It does not gather groups under this name.
    own, each = narrowed(result), None if np.ndim(time) == 0 else time
    inputs = InMemory(X, y, time=each, group=groups)
    schema = own if own.named and column_names(inputs.X) is not None else result.schema
    rows = make_dataset(inputs, Intent(result.loss, absent=result.absent), schema=schema).rows
    given = {role: vector(values, len(rows.y), role) for role, values in inputs.per_row.items()}
    groups = given.get("group")
    if time is not None:
        time = np.broadcast_to(time, len(rows.y)) if each is None else given["time"]

    def read(clock: Clock | None) -> Iterator[Piece]:
        times = None
        if time is not None and time.dtype.kind not in "iufM":  # any date may settle their order
            times, clock = read_times(time, "time", clock)
        for piece, span in pieces_of(rows):
            if len(schema.models) > len(own.models):
                piece = replace(piece, predictions=piece.predictions[:, models_read(result)])
            when = None if times is None else times[span]
            if time is not None and times is None:
                when, clock = times_from(time[span], span.start, "time", clock)
            yield Piece(piece, when, clock, None if groups is None else groups[span])

    return Arrivals(own, read, time is not None, groups is not None)


def times_from(values: Array, start: int, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
    """`read_times` for the rows from ``start`` on."""
    try:
        return read_times(values, column, clock)
    except RowError as error:
        raise RowError(error.cause, start + error.row, error.column) from None
