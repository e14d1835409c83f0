"""A wide or long table in a file, as sheets, and the blend's forecasts beside its keys."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pacblend._columns import AN_ID, DATES
from pacblend._errors import InputError, warn
from pacblend._online.layout import A_KEY, Layout, Models, band_name, is_key_name, with_bands
from pacblend._online.runs import ROW, labels_of, runs, survey
from pacblend._online.sheet import Sheet, rows_at_once
from pacblend._online.state import Issued, OnlineState
from pacblend._spellings import respelled
from pacblend._tables import Table
from pacblend._tables.times import read_times
from pacblend._text import listed
from pacblend._types import Ints

PREDICTION = "prediction"
UNTRACKED = "not among the models that have been tracked"


class Run(NamedTuple):
    sheet: Sheet
    keys: dict[str, pa.Array]  # for each of its rows, as the file has them


class TableFeed:
    """``layout`` has the table's own names. On resuming, a table may lack forecasts or outcomes."""

    def __init__(
        self,
        table: Table,
        layout: Layout,
        state: OnlineState | None,
        outcomes: bool = True,
        keep: Sequence[str] = (),
    ) -> None:
        self.table, self.name, self.remarks = table, table.name, list(table.remarks)
        self.left_out: dict[str, str] = {}
        self._outcomes = outcomes
        self.layout = layout = self._resolved(layout, state)
        self._models = self._chosen(state)
        roles = [*layout.keys, *filter(None, [layout.level])]
        others = [name for name, why in self.left_out.items() if why in (AN_ID, DATES, A_KEY)]
        carried = {*roles, *others, *map(table.resolve, keep)} - set(layout.long)
        self._carried = [name for name in table.names if name in carried]
        self._times = [name for name in (layout.time, layout.due) if name in table.names]
        self._size = rows_at_once(len(self._models.columns))
        if self._times == [layout.due] and self._models.names:  # with no cutoff, it is one round
            self._size = sys.maxsize
        level = layout.level if layout.level in table.names and self._models.names else None
        with table.located():
            clock = None if state is None else state.clock
            self._survey = survey(table, self._times, level, clock, self._size)
        self.levels = self._survey.levels
        if layout.time is None and others and outcomes:
            warn(
                f"Each row is taken for a round, in the file's order. If {listed(others)} tells "
                "the time, name it with --time."
            )

    def located(self) -> AbstractContextManager[None]:
        return self.table.located()

    def digest(self) -> str:
        return self.table.digest()

    def _resolved(self, layout: Layout, state: OnlineState | None) -> Layout:
        table = self.table

        def own(name: Any) -> Any:
            """A new blend needs every column that is named, while a resumed one may lack some."""
            return name and (table.resolve(name) if state is None else table.find(name) or name)

        layout = replace(
            layout,
            target=own(layout.target),
            time=own(layout.time),
            due=own(layout.due),
            level=own(layout.level),
            series=tuple(map(own, layout.series)),
            long=tuple(map(own, layout.long)),
            baseline=layout.baseline if layout.long else own(layout.baseline),
        )
        if state is None and (known := layout.recognising(table.names)) != layout:
            self.remarks.append(f"Read as a Nixtla frame: {known.time!r} makes the rounds.")
            layout = known
        layout.check()
        needed = [*layout.series, *filter(None, [layout.due or layout.time])]
        for name in needed if self._outcomes else filter(None, [layout.due]):
            table.resolve(name)
        return layout

    def _chosen(self, state: OnlineState | None) -> Models:
        table, layout = self.table, self.layout
        if layout.long:
            return Models.among(layout.long[1:] if set(layout.long) <= set(table.names) else [])
        roles = [n for n in (*layout.keys, layout.target, layout.level) if n in table.names]
        own = table.resolve if state is None else table.find
        named, ignored = (
            with_bands([found for name in names if (found := own(name))], table.names)
            for names in (layout.models, layout.ignore)
        )
        tracked = respelled(state.points.models if state else [], table.names)
        known = [name for name in tracked if name in table.names]
        free = [name for name in table.names if name not in roles]
        try:
            choice = table.choose(roles, named, ignored)
            used, self.left_out = choice.used, choice.left_out
        except InputError:
            if state is None:
                raise
            used = []
        keys = [name for name in used if is_key_name(name) and name not in (*named, *known)]
        used = [] if layout.models and not named else [name for name in used if name not in keys]
        if not self._outcomes:
            self.left_out = dict.fromkeys(set(used) - set(with_bands(known, free)), UNTRACKED)
            used = []
        used += [name for name in with_bands(known, free) if name not in ignored]
        models = Models.among([n for n in free if n in used], state.band_levels if state else ())
        self.left_out |= dict.fromkeys(keys, A_KEY) | models.left_out
        self.left_out = {k: why for k, why in self.left_out.items() if k not in models.columns}
        if not models.names and (state is None or not self._outcomes):
            wanted = listed(state.points.models) if state else "forecasts"
            raise InputError(f"{table.name} has no columns of {wanted}.")
        if not models.names and layout.target not in table.names:
            raise InputError(
                f"{table.name} has neither forecasts nor the target {layout.target!r}."
            )
        return models

    def __iter__(self) -> Iterator[Run]:
        layout = self.layout
        for rows in runs(self._batches(), self._survey, self._size):
            cells: dict[str, Any] = {n: rows[f"\0{n}"].to_numpy() for n in self._numeric}
            cells |= {name: labels_of(rows[name]) for name in layout.keys if name in self._carried}
            sheet = layout.sheet(cells, self._models, rows[ROW].to_numpy(), self._survey.clock)
            if layout.long and sheet.models:
                names = labels_of(rows[layout.long[0]])
                sheet, firsts = layout.widened(sheet, names, layout.long[0])
                rows = rows.take(firsts)
            yield Run(sheet, {name: rows[name].combine_chunks() for name in self._carried})

    @property
    def _numeric(self) -> list[str]:
        layout = self.layout
        roles = [layout.target, layout.baseline] if self._outcomes else []
        roles += [layout.level] if self._models.names else []
        present = [name for name in self.table.names if name in roles]
        return list(dict.fromkeys([*self._models.columns, *present]))

    def _batches(self) -> Iterator[tuple[pa.Table, Ints]]:
        numeric, found = self._numeric, self._survey
        kept = [*self._carried, *(self.layout.long[:1] if self._models.names else ())]
        for batch in self.table.batches(numeric, missing_ok=numeric, kept=kept):
            numbers = batch.start + np.arange(batch.rows)
            cells = {f"\0{name}": batch.columns[name].astype(np.float64) for name in numeric}
            if self._times:
                labels = labels_of(batch.kept[self._times[0]])
                times = read_times(labels, self._times[0], found.clock)[0]
                run = np.searchsorted(found.starts, times, "right") - 1
            else:
                run = numbers // self._size
            yield pa.table(cells | batch.kept | {ROW: numbers}), run

    def beside_keys(self, run: Run, issued: Issued) -> dict[str, Any]:
        found: dict[str, Any] = dict(run.keys)
        if self._outcomes:
            found[self.layout.target] = pa.array(run.sheet.y, from_pandas=True)
        name = PREDICTION if PREDICTION not in found else f"blend_{PREDICTION}"
        found[name] = issued.forecasts[:, 0]
        for k, level in enumerate(self._models.levels if self._models.banded else ()):
            found[band_name(name, level)] = pa.array(issued.bands[:, k], from_pandas=True)
        return found
