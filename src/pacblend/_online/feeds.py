"""A wide or long table in a file, as sheets, and the blend's forecasts beside its keys."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pacblend._columns import Reason
from pacblend._keys import Labels
from pacblend._online.columns import PREDICTION, TableColumns
from pacblend._online.issued import Issued
from pacblend._online.keying import FIRST_ROWS
from pacblend._online.models import band_name
from pacblend._online.runs import ROW, labels_of, plan_runs, runs
from pacblend._online.sheet import Sheet, rows_at_once
from pacblend._tables import Table
from pacblend._tables.times import Clock, read_times
from pacblend._types import Array, Ints

_CARRIED = (Reason.ID, Reason.DATES, Reason.TIME_KEY, Reason.HORIZON, Reason.KEY)


class KeyedSheet(NamedTuple):
    sheet: Sheet
    keys: dict[str, pa.Array]  # for each of its rows, as the file has them

    def take(self, rows: Array) -> "KeyedSheet":
        keys = {name: cells.filter(rows) for name, cells in self.keys.items()}
        return KeyedSheet(self.sheet.take(rows), keys)


class TableCells:
    def __init__(self, table: Table) -> None:
        self._table = table

    def first_rows(self, names: Sequence[str]) -> dict[str, Labels]:
        batches = []
        for batch in self._table.batches([], kept=names):
            batches.append(batch.kept)
            if batch.start + batch.rows >= FIRST_ROWS:
                break
        return {n: labels_of(pa.chunked_array([kept[n] for kept in batches])) for n in names}

    def distinct(self, name: str) -> list[str]:
        batches = self._table.batches([], kept=[name])
        return list({label: 0 for batch in batches for label in labels_of(batch.kept[name]).names})


class TableFeed:
    """Its sheets are runs of whole rounds, in order of time."""

    def __init__(
        self,
        table: Table,
        columns: TableColumns,
        clock: Clock | None,
        outcomes: bool = True,
        keep: Sequence[str] = (),
    ) -> None:
        self.table, self.name, self.columns, self._outcomes = table, table.name, columns, outcomes
        self.remarks, self.assumed = [*table.remarks, *columns.remarks], columns.assumed
        self.left_out, self.layout = columns.left_out, columns.layout
        layout, forecasts = columns.layout, bool(columns.models.names)
        others = [name for name, why in self.left_out.items() if why in _CARRIED and forecasts]
        carried = {*layout.keys, layout.level, *others, *map(table.resolve, keep)} - {*layout.long}
        self._carried = [name for name in table.names if name in carried]
        self._times = [name for name in (layout.time, layout.due) if name in table.names]
        self.timed = layout.time in table.names
        self._size = rows_at_once(len(columns.models.columns))
        if (self._times and not self.timed) or not forecasts:  # one round, or outcomes alone
            self._size = sys.maxsize
        level = layout.level if layout.level in table.names and forecasts else None
        with table.located():
            self._plan = plan_runs(table, self._times, level, clock, self._size)
        self.levels, self.clock = self._plan.levels, self._plan.clock

    def located(self) -> AbstractContextManager[None]:
        return self.table.located()

    def digest(self) -> str:
        return self.table.digest()

    def __iter__(self) -> Iterator[KeyedSheet]:
        layout, columns = self.layout, self.columns
        for rows in runs(self._batches(), self._plan, self._size):
            cells: dict[str, Any] = {n: rows[f"\0{n}"].to_numpy() for n in self._numeric}
            keys = [name for name in layout.keys if name in self._carried]
            cells |= {name: labels_of(rows[name]) for name in (*keys, *self._labelled)}
            places = rows[ROW].to_numpy()
            sheet = layout.sheet(cells, columns.models, places, self.clock, columns.baseline)
            if layout.long and sheet.models:
                names = labels_of(rows[layout.long[0]])
                sheet, firsts = layout.widened(sheet, names, layout.long[0])
                rows = rows.take(firsts)
            yield KeyedSheet(sheet, {name: rows[name].combine_chunks() for name in self._carried})

    @property
    def _labelled(self) -> list[str]:
        """The target, if it is to be read as labels."""
        wanted = self._outcomes and self.layout.classes and self.layout.target in self.table.names
        return [self.layout.target] if wanted else []

    @property
    def _numeric(self) -> list[str]:
        layout, columns = self.layout, self.columns
        roles = [layout.target] if self._outcomes and not layout.classes else []
        if columns.models.names:
            roles += filter(None, [layout.level, layout.weight, *columns.baseline])
        present = [name for name in self.table.names if name in roles]
        return list(dict.fromkeys([*columns.models.columns, *present]))

    def _batches(self) -> Iterator[tuple[pa.Table, Ints]]:
        numeric, plan = self._numeric, self._plan
        names = self.layout.long[:1] if self.columns.models.names else ()
        kept = [*self._carried, *self._labelled, *names]
        for batch in self.table.batches(numeric, missing_ok=numeric, kept=kept):
            numbers = batch.start + np.arange(batch.rows)
            cells = {f"\0{name}": batch.columns[name].astype(np.float64) for name in numeric}
            if len(plan.starts) > 1:
                labels = labels_of(batch.kept[self._times[0]])
                times = read_times(labels, self._times[0], plan.clock)[0]
                run = np.searchsorted(plan.starts, times, "right") - 1
            else:
                run = 0 * numbers if self._times else numbers // self._size
            yield pa.table(cells | batch.kept | {ROW: numbers}), run

    def beside_keys(self, part: KeyedSheet, issued: Issued) -> dict[str, Any]:
        found: dict[str, Any] = dict(part.keys)
        y, classes = issued.y, self.layout.classes
        if self._outcomes:
            known = pa.array(y, from_pandas=True)
            found[self.layout.target] = (
                pa.array(classes).take(known.cast("int64")) if classes else known
            )
        name = PREDICTION if PREDICTION not in found else f"blend_{PREDICTION}"
        columns = [f"probability:{label}" for label in classes] if len(classes) > 2 else [name]
        if self.columns.models.bands:
            columns += [band_name(name, level) for level in self.columns.models.levels]
        values = np.hstack([issued.forecasts, issued.bands]).T
        return found | {
            n: pa.array(v, from_pandas=True) for n, v in zip(columns, values, strict=False)
        }
