"""A forecast hub: model-output/MODEL/ROUND-MODEL.csv, with the outcomes in target-data/."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._data.labels import label_key
from pacblend._errors import InputError, RowError
from pacblend._keys import Labels, combinations
from pacblend._missing import MISSING_LABELS
from pacblend._online import hub_files
from pacblend._online.feeds import KeyedSheet
from pacblend._online.hub_files import VALUE, HubFiles, key_cells
from pacblend._online.issued import Issued
from pacblend._online.layout import Layout
from pacblend._online.models import Models
from pacblend._online.runs import ROW, labels_of
from pacblend._online.sheet import Sheet, levels_in, shared
from pacblend._online.state import OnlineState
from pacblend._tables import ReadOptions, Table
from pacblend._tables.spelling import texts
from pacblend._tables.times import Clock, read_times
from pacblend._text import counted, listed
from pacblend._types import Floats, Ints

_TYPE, _LEVEL, _MODEL = "output_type", "output_type_id", "model_id"
_TARGET, _HORIZON, _VERSION = "target", "horizon", "as_of"
_TIMES = ("reference_date", "origin_date", "forecast_date", "round_id")
_DUES = ("target_end_date", "target_date", "date")
_OBSERVED = ("observation", "oracle_value", VALUE)
_NO_SERIES = (*_TIMES, *_DUES, _TYPE, _LEVEL, VALUE, _MODEL, _TARGET, _HORIZON)
# The first kind that the target has is blended, under its first loss, unless one is named.
_LOSSES = {
    "quantile": ("pinball",),
    "mean": ("squared", "poisson"),
    "median": ("absolute",),
    "pmf": ("brier", "log"),
}
_DAYS = {"day": 1, "week": 7}
_BYTES_AT_ONCE = 60_000_000


def _first_of(options: Sequence[str], table: Table, what: str, flag: str) -> str:
    if found := next(filter(None, map(table.find, options)), None):
        return found
    raise InputError(f"{table.name}: which of {listed(table.names, 9)} is {what}? Use {flag}.")


class HubFeed:
    """A resumed blend skips the rounds before its last, since a hub keeps all in one folder."""

    def __init__(
        self,
        folder: Path,
        layout: Layout,
        state: OnlineState | None,
        reading: ReadOptions,
        loss: str | None = None,
        truth: str | None = None,
        outcomes: bool = True,
    ) -> None:
        self.name, self._folder, self._files = str(folder), folder, HubFiles(str(folder), reading)
        self.located, self.digest = self._files.located, self._files.digest
        self.remarks: list[str] = []
        self.assumed: Sequence[str] = ()
        self.left_out: dict[str, str] = {}
        self.layout, self._clock = layout, state.clock if state else None
        rounds = hub_files.files_by_round(folder)
        rounds = rounds if state is None else self._new(rounds, state, outcomes)
        self._rounds = list(rounds.values())
        first = self._first_round(state.settings.scoring.name if state else loss)
        self._header = [name for name in first[0].names if name != _MODEL]
        self._unit: str | None = None
        self.layout = self._resolved(first[0])
        self.levels = state.settings.scoring.levels if state else self._usual_levels(first)
        if state is None and self._kind == "pmf":
            self.layout = replace(self.layout, classes=self._usual_classes(first))
        self._truth = self._outcomes(truth, state is None) if outcomes else None

    def _new(
        self, rounds: dict[str, list[Path]], state: OnlineState, outcomes: bool
    ) -> dict[str, list[Path]]:
        with self.located():
            times = read_times(Labels(list(rounds), np.arange(len(rounds))), "", self._clock)[0]
        last = (state.before_leap or state).points.reached
        wanted = times >= last if outcomes else times > last
        wanted[-1] = True
        if outcomes and not wanted.all():
            self.remarks.append(f"Skipped {counted((~wanted).sum(), 'round')} that the state has.")
        return {name: rounds[name] for name, new in zip(rounds, wanted, strict=True) if new}

    def _first_round(self, loss: str | None) -> list[Table]:
        """The files that first forecast the target. They settle the kind, and so the loss."""
        target, kinds = self.layout.target, defaultdict[str, set[str]](set)
        fitting = [kind for kind, losses in _LOSSES.items() if loss in (None, *losses)]
        for skipped, paths in enumerate(self._rounds):
            tables, having = list(map(self._files.opened, paths)), defaultdict(list)
            for table in tables:
                cells = key_cells(table, [_TYPE, *filter(table.find, [_TARGET])])
                for row in pa.table(cells).group_by(list(cells)).aggregate([]).to_pylist():
                    kinds[row.get(_TARGET, target)].add(row[_TYPE])
                    having[row.get(_TARGET, target), row[_TYPE]].append(table)
            if kind := next((kind for kind in fitting if (target, kind) in having), None):
                self._rounds, self._kind = self._rounds[skipped:], kind
                self.loss = loss or _LOSSES[kind][0]
                self.remarks.append(f"Read as a forecast hub: each {kind} of {target!r}.")
                return having[target, kind]
        if self._clock is not None:  # a resumed blend may still take outcomes
            self._rounds, self._kind = [], fitting[0]
            return tables
        if target not in kinds:
            raise InputError(
                f"Name the hub's target with --target: one of {listed(sorted(kinds))}."
            )
        raise InputError(
            f"{target!r} is forecast as {listed(sorted(kinds[target]))}, and "
            f"{f'the {loss} loss' if loss else 'a blend'} needs one of {listed(fitting)}."
        )

    def _resolved(self, table: Table) -> Layout:
        layout = self.layout
        for name in _TYPE, _LEVEL, VALUE:
            table.resolve(name)
        time = _first_of([layout.time] if layout.time else _TIMES, table, "the round", "--time")
        dues = [layout.due] if layout.due else _DUES
        if table.find(_HORIZON) and not any(map(table.find, dues)) and dues[0] in _DUES:
            due, self._unit = dues[0], hub_files.time_unit(self._folder, layout.target)
            if self._unit not in (*_DAYS, "month"):
                raise InputError(
                    f"{table.name} has horizons and no target date, and hub-config/tasks.json "
                    f"gives no time_unit (day, week or month) for {layout.target!r}. Add either."
                )
        else:
            due = _first_of(dues, table, "the target date", "--due")
        others = (time, due, *_NO_SERIES)
        series = map(table.resolve, layout.series or [n for n in table.names if n not in others])
        level = _LEVEL if self._kind in ("quantile", "pmf") else None
        return replace(layout, time=time, due=due, series=tuple(series), level=level, hub=True)

    def _forecasts(self, table: Table) -> pa.Table:
        names = [name for name in self._header if name != VALUE]
        filters = {_TARGET: self.layout.target, _TYPE: self._kind}
        rows = self._files.rows(table, names, table.resolve(VALUE), filters)
        return rows.append_column(_MODEL, texts([Path(table.name).parent.name] * len(rows)))

    def _levels(self, rows: pa.Table) -> Floats:
        """Each row's quantile level, or its class's number; NaN for a class that most lack."""
        labels = labels_of(rows[_LEVEL])
        if self._kind == "pmf":
            numbers = {label: number for number, label in enumerate(self.layout.classes)}
            return np.array([numbers.get(label_key(n), np.nan) for n in labels.names])[labels.codes]
        levels = np.empty(len(labels.names))
        for code, name in enumerate(labels.names):
            try:
                levels[code] = float(name)
            except ValueError:
                row = rows[ROW][int((labels.codes == code).argmax())].as_py()
                raise RowError(f"{name!r} is not a quantile's level.", row, _LEVEL) from None
        return levels[labels.codes]

    def _usual_levels(self, tables: Sequence[Table]) -> tuple[float, ...]:
        """Those that most models of the first round give."""
        if self._kind != "quantile":
            return ()
        found = Counter[tuple[float, ...]]()
        with self.located():
            for rows in map(self._forecasts, tables):
                try:
                    found[levels_in(self._levels(rows))] += 1
                except RowError as error:
                    row = error.row if error.column else rows[ROW][error.row].as_py()
                    raise RowError(error.cause, row, _LEVEL) from None
        return found.most_common(1)[0][0]

    def _usual_classes(self, tables: Sequence[Table]) -> tuple[str, ...]:
        names = (labels_of(self._forecasts(table)[_LEVEL]).names for table in tables)
        return Counter(tuple(sorted(map(label_key, n))) for n in names).most_common(1)[0][0]

    def _outcomes(self, path: str | None, starting: bool) -> Sheet:
        """One row for each series and date, from the latest version of the data."""
        stems = ("time-series", "oracle-output")[:: -1 if self._kind == "pmf" else 1]
        home = Path(path) if path else hub_files.outcomes_in(self._folder, stems)
        tables = list(map(self._files.opened, hub_files.outcome_files(home, self.layout.target)))
        table, observed, flag = tables[0], self.layout.observed, "--observed DATE VALUE"
        date = _first_of(observed[:1] or (str(self.layout.due), *_DUES), table, "the date", flag)
        value = _first_of(observed[1:] or _OBSERVED, table, "the outcome", flag)
        version = [_VERSION] if table.find(_VERSION) else []
        # A class comes as a label, or as the row of an oracle's output whose value is 1.
        label = [_LEVEL if table.find(_LEVEL) else value] if self._kind == "pmf" else []
        by_horizon = label and _HORIZON in self._header and table.find(_HORIZON) and starting
        names = [date, *self.layout.series, *version, *label, *([_HORIZON] if by_horizon else [])]
        filters, number = {_TARGET: self.layout.target, _TYPE: self._kind}, value not in label
        parts = (self._files.rows(t, names, value if number else None, filters) for t in tables)
        rows = pa.concat_tables(parts)
        rows = rows.filter(pc.equal(rows[VALUE], 1)) if label and number else rows
        if not len(rows):
            raise InputError(f"{home} has no outcomes of {self.layout.target!r}.")
        if by_horizon and not set(labels_of(rows[_HORIZON]).names) <= set(MISSING_LABELS):
            self.layout = replace(
                self.layout, series=(*dict.fromkeys([*self.layout.series, _HORIZON]),)
            )
        layout = self.layout
        cells: dict[str, Any] = {name: labels_of(rows[name]) for name in layout.series}
        y = labels_of(rows[label[0]]) if label else rows[VALUE].to_numpy()
        cells |= {str(layout.due): labels_of(rows[date]), layout.target: y}
        with self.located():
            sheet = layout.sheet(cells, Models(), rows[ROW].to_numpy(), self._clock)
            self._clock = sheet.clock
            groups, firsts = combinations(*sheet.keys())
            if version:
                with sheet.located():
                    versions = read_times(labels_of(rows[_VERSION]), _VERSION, None)[0]
                latest = np.full(len(firsts), -np.inf)
                np.maximum.at(latest, groups, versions)
                sheet = replace(sheet, y=np.where(versions == latest[groups], sheet.y, np.nan))
            y = shared(sheet, sheet.y, groups, len(firsts), "outcome")
        return replace(sheet.take(firsts), y=y)

    def __iter__(self) -> Iterator[KeyedSheet]:
        if self._truth is not None:
            yield KeyedSheet(self._truth, {})
        files: list[Path] = []
        for paths in self._rounds:
            files += paths
            if paths is self._rounds[-1] or sum(f.stat().st_size for f in files) > _BYTES_AT_ONCE:
                tables = map(self._files.opened, files)
                if len(rows := pa.concat_tables(map(self._forecasts, tables))):
                    yield self._sheet(rows)
                files = []

    def _sheet(self, rows: pa.Table) -> KeyedSheet:
        layout, cells = self.layout, dict[str, Any]()
        if layout.level is not None:
            levels = self._levels(rows)
            usual = np.isin(np.round(levels, 6), self.levels or range(len(layout.classes)))
            odd = (f"{_LEVEL} {name}" for name in labels_of(rows[_LEVEL].filter(~usual)).names)
            self.left_out |= dict.fromkeys(odd, "most models lack it")
            rows, cells[_LEVEL] = rows.filter(usual), levels[usual]
        cells |= {name: labels_of(rows[name]) for name in layout.keys if name in self._header}
        cells[VALUE] = rows[VALUE].to_numpy()
        sheet = layout.sheet(cells, Models({VALUE: [VALUE]}), rows[ROW].to_numpy(), self._clock)
        if _HORIZON in rows.column_names:
            with sheet.located():
                steps = read_times(labels_of(rows[_HORIZON]), _HORIZON, Clock("number"))[0]
            sheet = replace(sheet, step=steps.astype(np.intp))
            if self._unit is not None:
                sheet = replace(sheet, due=_after(sheet, steps.astype(np.intp), self._unit))
        sheet, firsts = layout.widened(sheet, labels_of(rows[_MODEL]), _MODEL)
        keys = rows.drop_columns([VALUE, ROW, _MODEL]).take(firsts)
        return KeyedSheet(sheet, {name: keys[name].combine_chunks() for name in keys.column_names})

    def beside_keys(self, part: KeyedSheet, issued: Issued) -> dict[str, Any]:
        """In the hub's format, which has no empty values."""
        made = ~np.isnan(issued.forecasts[:, 0])
        found = part.take(made).keys | {VALUE: issued.forecasts[made, 0]}
        return {name: found[name] for name in self._header}


def _after(sheet: Sheet, steps: Ints, unit: str) -> Floats:
    """Each row's target date: its round's, and so many units on."""
    if sheet.time is None or sheet.clock is None or sheet.clock.kind == "number":
        raise InputError("The hub's rounds are not dates, so its files need a target date.")
    times = sheet.time.astype(np.int64).astype("M8[us]")
    if unit in _DAYS:
        dates = times + (steps * _DAYS[unit]).astype("m8[D]")
    else:
        months = times.astype("M8[M]")
        last_days = (months + steps + 1).astype("M8[us]") - np.timedelta64(1, "D")
        dates = np.minimum((months + steps).astype("M8[us]") + (times - months), last_days)
    return dates.astype(np.int64).astype(np.float64)
