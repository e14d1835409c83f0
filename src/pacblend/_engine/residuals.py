"""A large batch's residuals in the order of its buckets, by the kernel that suits its layout."""

from typing import Any, NamedTuple

import numpy as np

from pacblend._data.sources import Batch, Columns
from pacblend._losses import Range
from pacblend._types import Array, Floats, Ints


class Room:
    """Memory that each batch's terms take in turn. New pages cost more than filling them does."""

    def __init__(self) -> None:
        self._cells = np.empty(0)

    def array(self, rows: int, columns: int) -> Floats:
        if len(self._cells) < rows * columns:
            self._cells = np.empty(rows * columns)
        return self._cells[: rows * columns].reshape(rows, columns)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Room, ()  # a summary that travels leaves it behind


class Wanted(NamedTuple):
    """What a pass asks of a batch, so that a kernel can find it in passing, or skip work."""

    blends: Floats | None = None  # (BUCKETS, blends, models), if their terms are all it needs
    models: Ints | None = None  # with blends: the only models that it looks at
    floors: Floats | None = None  # each model's least loss that it wants to hear of
    checksums: bool = False


class Residuals(NamedTuple):
    values: Floats  # (rows, models), of the models looked at; or (rows, blends)
    peaks: Floats  # each row's largest size, among the models looked at
    reached: Array | None = None  # whether any of a row's losses is at its floor
    checksums: Array | None = None  # of each model, as `checksums_of` makes them


def is_row_major(cells: Any) -> bool:
    return not isinstance(cells, Columns) and abs(cells.strides[1]) <= abs(cells.strides[0])


def checksums_of(values: Floats, numbers: Ints) -> Array:
    """For (rows, terms, columns): sums that change with any value or the order of the rows."""
    bits = values.view(np.uint64)
    return np.einsum("i,ikj->j", (2 * numbers + 1).view(np.uint64), bits ^ (bits >> np.uint64(32)))


def by_row(
    batch: Batch, rows: Ints, clip: Range, buckets: Array, wanted: Wanted, room: Room
) -> Residuals:
    from pacblend._engine import kernels

    cells, peaks, places = _frozen(batch.predictions), np.empty(len(rows)), np.empty_like(rows)
    places[rows] = np.arange(len(rows))
    reading = (cells, _frozen(batch.y), *clip, places)
    if wanted.blends is not None:
        out = room.array(len(rows), wanted.blends.shape[1])
        kernels.blends_by_row(*reading, buckets, wanted.blends, out, peaks)
        return Residuals(out, peaks)
    out, reached = room.array(*cells.shape), np.empty(len(rows), bool)
    floors = np.empty(0) if wanted.floors is None else wanted.floors
    kernels.residuals_by_row(*reading, floors, out, peaks, reached)
    return Residuals(out, peaks, None if wanted.floors is None else reached)


def by_column(batch: Batch, rows: Ints, clip: Range, wanted: Wanted, room: Room) -> Residuals:
    from pacblend._engine.kernels import residuals_of_column

    cells, y, width = batch.predictions, _frozen(batch.y), batch.width
    columns = cells.columns if isinstance(cells, Columns) else cells.T
    models = range(width) if wanted.models is None else wanted.models.tolist()
    floors = [np.inf] * width if wanted.floors is None else wanted.floors.tolist()
    out, checksums = room.array(len(models), len(rows)), np.zeros(width, np.uint64)
    near, peaks, reached = np.empty(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
    for line, j in zip(out, models, strict=True):
        checksums[j] = residuals_of_column(
            _frozen(columns[j]), y, *clip, batch.start, rows, floors[j], near, line, peaks, reached
        )
    return Residuals(
        out.T, peaks.take(rows), None if wanted.floors is None else reached.take(rows), checksums
    )


def _frozen(array: Array) -> Array:
    """A read-only view, so that a kernel compiles once whether or not its input is writeable."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array
