"""Batches of rows, and the sources that pass them through a summary.

A *unit* is what is assumed independent: a row, or a whole group of rows.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from pacblend._machine import in_threads, shares
from pacblend._types import Array, Floats, Ints

GRAM_MODELS = 512  # up to here each bucket keeps a whole Gram matrix: 67 MB in all
_CELLS_PER_THREAD = 250_000  # below this, a thread costs more than it saves


class Columns:
    """Separate column arrays that slice like one matrix, so that a frame is never copied whole."""

    ndim = 2

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))

    def __getitem__(self, index: Any) -> Any:
        """``[rows]`` stays as columns; ``[:, models]`` is an array."""
        if not isinstance(index, tuple):
            return Columns([column[index] for column in self.columns])
        if np.ndim(index[1]) == 0:
            return self.columns[index[1]]
        return np.array([self.columns[j] for j in index[1]]).reshape(-1, self.shape[0]).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.columns, dtype=dtype).T


@dataclass(frozen=True, eq=False)
class Batch:
    start: int  # the number of its first unit in the whole table
    predictions: Any  # an array or `Columns`: (rows, models) or (rows, models, classes)
    y: Floats
    baseline: Array | None = None  # a rival's predictions, if it is not one of the models
    sizes: Ints | None = None  # with groups: the rows in each; a group's rows are adjacent
    weights: Floats | None = None  # how much each row counts
    folds: Array | None = None  # each row's fold of cross-validation, counted from 0
    context: Floats | None = None  # (rows, variables): numbers, categories' codes, or NaN

    @property
    def units(self) -> int:
        return len(self.y if self.sizes is None else self.sizes)

    @property
    def width(self) -> int:
        return int(np.prod(self.predictions.shape[1:]))

    @cached_property
    def _first_rows(self) -> Ints | range:
        return range(self.units + 1) if self.sizes is None else np.r_[0, self.sizes.cumsum()]

    def _piece(self, first: int, end: int) -> "Batch":
        rows = slice(self._first_rows[first], self._first_rows[end])
        sizes = None if self.sizes is None else self.sizes[first:end]
        return replace(self.rows(rows), start=self.start + first, sizes=sizes)

    def by_unit(self, reduction: np.ufunc, values: Floats) -> Floats:
        """From a value for each row to one for each unit."""
        return values if self.sizes is None else reduction.reduceat(values, self._first_rows[:-1])

    def unit_means(self, values: Floats) -> Floats:
        return values if self.sizes is None else self.by_unit(np.add, values) / self.sizes

    @cached_property
    def unit_weights(self) -> Floats | None:
        return None if self.weights is None else self.unit_means(self.weights)

    def rows(self, rows: Array | slice) -> "Batch":
        """A new table of these rows, with no groups."""
        carried = {
            name: getattr(self, name) for name in ("baseline", "weights", "folds", "context")
        }
        more = {name: values[rows] for name, values in carried.items() if values is not None}
        return Batch(0, self.predictions[rows], self.y[rows], **more)

    def select(self, chosen: Array) -> "Batch":
        """A new table of the units that a mask picks."""
        if self.sizes is None:
            return self.rows(np.flatnonzero(chosen))
        return replace(self.rows(np.repeat(chosen, self.sizes)), sizes=self.sizes[chosen])

    def pieces(self, rows: int) -> Iterator["Batch"]:
        """Pieces of at most about this many rows that keep groups whole."""
        count = min(self.units, -(-len(self.y) // rows))
        for k in range(count):
            yield self._piece(self.units * k // count, self.units * (k + 1) // count)


class Summary(Protocol):
    """What one pass keeps. Merging the summaries of two runs of rows gives that of both."""

    def batch_rows(self, width: int) -> int: ...
    def add(self, batch: Batch) -> None: ...
    def merge(self, later: Self) -> Self: ...


S = TypeVar("S", bound=Summary)
Part = Callable[[], Iterable[Batch]]


@runtime_checkable
class Columnar(Protocol):
    """A part that saves time by leaving models unread."""

    def only(self, models: Ints) -> Part:
        """The same rows, in which other models' predictions may be NaN."""


def summarise(
    start: Callable[[], S], parts: Iterable[Part], tick: Callable[[int], None] | None = None
) -> S:
    summary = start()
    for part in parts:
        for batch in part():
            for piece in batch.pieces(summary.batch_rows(batch.width)):
                summary.add(piece)
                if tick is not None:
                    tick(len(piece.y))
    return summary


class _StoppedError(Exception):
    """Another thread has failed, or the user has interrupted."""


@dataclass(eq=False)
class Source:
    """Parts that can each be read again and again, here on this machine's threads."""

    parts: Sequence[Any]
    units: int | None  # None until a pass has counted them
    cells: float  # roughly how many predictions there are
    progress: Callable[[int, int], None] | None = None  # told the pass's number and rows just read
    threads: int = field(default=1, init=False)
    passes: int = field(default=0, init=False)
    checksums: Array | None = field(default=None, init=False)  # of the first pass

    @property
    def may_change(self) -> bool:
        return True

    @property
    def unit_weights(self) -> Floats | None:
        """Each unit's mean row weight. Only a table in memory can have them."""
        return None

    def reduce(self, start: Callable[[], S], models: Ints | None = None) -> S:
        """One pass: the summary of all the rows, which looks at these ``models`` or at all."""
        self.passes += 1
        stop = threading.Event()

        def tick(rows: int) -> None:
            if stop.is_set():
                raise _StoppedError
            if self.progress is not None:
                self.progress(self.passes, rows)

        found = in_threads(partial(summarise, start, tick=tick), self._runs(models), stop)
        return reduce(lambda earlier, later: earlier.merge(later), found)

    def _runs(self, models: Ints | None) -> Sequence[Sequence[Part]]:
        return shares(self._parts_with(models), self.threads)

    def _parts_with(self, models: Ints | None) -> Sequence[Any]:
        if models is None or not isinstance(self.parts[0], Columnar):
            return self.parts
        return [part.only(models) for part in self.parts]


class ArraySource(Source):
    """A table that is in memory."""

    def __init__(self, data: Batch) -> None:
        super().__init__([], data.units, len(data.y) * data.width)
        self.data = data

    @property
    def may_change(self) -> bool:
        return False

    @property
    def unit_weights(self) -> Floats | None:
        return self.data.unit_weights

    def _runs(self, models: Ints | None) -> Sequence[Sequence[Part]]:
        threads = max(1, min(self.threads, int(self.cells // _CELLS_PER_THREAD)))
        pieces = self.data.pieces(-(-len(self.data.y) // threads))
        return [[partial(iter, [piece])] for piece in pieces]
