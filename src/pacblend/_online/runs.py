"""A table's rows as runs of whole rounds in order of time, in memory that its length does not set.

One pass counts each round's rows. The next hands them on, by way of a temporary file if the table
is both long and out of order.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pacblend._errors import RowError
from pacblend._keys import Labels, changes
from pacblend._online.sheet import levels_in
from pacblend._tables import Table
from pacblend._tables.spelling import as_key, to_numpy
from pacblend._tables.times import Clock, read_times
from pacblend._types import Floats, Ints

ROW = "\0row"  # the column of each row's number in the table


def labels_of(cells: pa.Array | pa.ChunkedArray) -> Labels:
    """Only the distinct cells are turned into text."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    coded = cells.dictionary_encode(null_encoding="encode")
    names = [name or "" for name in as_key(coded.dictionary).to_pylist()]
    return Labels(names, to_numpy(coded.indices).astype(np.intp))


class _Distinct:
    """A column's labels, each with its first row and its number of rows."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.firsts: list[int] = []
        self.batches: list[tuple[Ints, Ints]] = []

    def add(self, labels: Labels, start: int) -> None:
        _, firsts, counts = np.unique(labels.codes, return_index=True, return_counts=True)
        codes = [self.codes.setdefault(name, len(self.codes)) for name in labels.names]
        for code, first in zip(codes, firsts.tolist(), strict=True):
            if code == len(self.firsts):
                self.firsts.append(start + first)
        self.batches.append((np.array(codes), counts))

    def times(self, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
        try:
            return read_times(Labels(list(self.codes), np.arange(len(self.codes))), column, clock)
        except RowError as error:
            raise RowError(error.cause, self.firsts[error.row], column) from None


@dataclass(frozen=True)
class RunPlan:
    """What must be known of the whole table before its first round."""

    clock: Clock | None
    levels: tuple[float, ...]
    starts: Floats  # the first time of each run
    in_order: bool


def plan_runs(
    table: Table, times: Sequence[str], level: str | None, clock: Clock | None, size: int
) -> RunPlan:
    """The first of the columns ``times`` makes the rounds. A run has about ``size`` rows."""
    seen, levels = {name: _Distinct() for name in times}, set[float]()
    for batch in table.batches([level] if level else [], kept=times) if times or level else ():
        for name, distinct in seen.items():
            distinct.add(labels_of(batch.kept[name]), batch.start)
        try:
            levels.update(levels_in(batch.columns[level]) if level else ())
        except RowError as error:
            raise RowError(error.cause, batch.start + error.row, level) from None
    if not times:
        return RunPlan(clock, tuple(sorted(levels)), np.zeros(1), True)
    clock = clock or _settled(seen)
    values, clock = seen[times[0]].times(times[0], clock)
    for name in times[1:]:
        clock = seen[name].times(name, clock)[1]
    rounds, codes = np.unique(values, return_inverse=True)
    counts, spans = np.zeros(len(rounds), np.intp), []
    for labels, rows in seen[times[0]].batches:
        np.add.at(counts, codes[labels], rows)
        spans += [codes[labels].min(), codes[labels].max()]
    starts = rounds[changes((np.cumsum(counts) - counts) // size)]
    return RunPlan(clock, tuple(sorted(levels)), starts, bool((np.diff(spans) >= 0).all()))


def _settled(seen: dict[str, _Distinct]) -> Clock | None:
    """A date in either column may settle whether the day comes first."""
    names = list(dict.fromkeys(name for distinct in seen.values() for name in distinct.codes))
    try:
        return (
            read_times(Labels(names, np.arange(len(names))), "", None)[1] if len(seen) > 1 else None
        )
    except RowError:  # found again, with its row
        return None


def runs(batches: Iterable[tuple[pa.Table, Ints]], found: RunPlan, size: int) -> Iterator[pa.Table]:
    """From batches that come with each row's run. Rows keep their order within a run."""
    if found.in_order or len(found.starts) == 1:
        yield from _as_they_come(batches)
        return
    with tempfile.TemporaryDirectory(prefix="pacblend-") as folder:
        path = str(Path(folder, "rows.arrow"))
        places = _spill(_gathered(batches, 4 * size), path, len(found.starts))
        with pa.OSFile(path) as file:
            reader = pa.ipc.open_file(file)
            for run in places:
                yield pa.Table.from_batches([reader.get_batch(place) for place in run])


def _split(rows: pa.Table, numbers: Ints) -> Iterator[tuple[int, pa.Table]]:
    order = np.argsort(numbers, kind="stable")
    rows = rows if numbers.min() == numbers.max() else rows.take(order)
    for run, start, count in zip(
        *np.unique(numbers[order], return_index=True, return_counts=True), strict=True
    ):
        yield int(run), rows.slice(start, count)


def _as_they_come(batches: Iterable[tuple[pa.Table, Ints]]) -> Iterator[pa.Table]:
    held, current = list[Any](), 0
    for batch in batches:
        for run, rows in _split(*batch):
            if held and run != current:
                yield pa.concat_tables(held)
                held = []
            held.append(rows)
            current = run
    yield pa.concat_tables(held)


def _gathered(
    batches: Iterable[tuple[pa.Table, Ints]], size: int
) -> Iterator[tuple[pa.Table, Ints]]:
    tables, numbers = [], []
    for rows, of_rows in batches:
        tables.append(rows)
        numbers.append(of_rows)
        if sum(map(len, numbers)) >= size:
            yield pa.concat_tables(tables), np.concatenate(numbers)
            tables, numbers = [], []
    if tables:
        yield pa.concat_tables(tables), np.concatenate(numbers)


def _spill(batches: Iterable[tuple[pa.Table, Ints]], path: str, count: int) -> list[list[int]]:
    """Write the pieces of all runs to one file, and give each run's places in it."""
    places: list[list[int]] = [[] for _ in range(count)]
    writer, written = None, 0
    with ExitStack() as stack:
        for batch in batches:
            for run, rows in _split(*batch):
                writer = writer or stack.enter_context(pa.ipc.new_file(path, rows.schema))
                for piece in rows.to_batches():
                    writer.write_batch(piece)
                    places[run].append(written)
                    written += 1
    return places
