"""A forecast hub: model-output/MODEL/ROUND-MODEL.csv, with the outcomes in target-data/."""

import hashlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._errors import InputError, RowError
from pacblend._keys import Labels, combinations, matches
from pacblend._online.feeds import Run
from pacblend._online.layout import Layout, Models
from pacblend._online.runs import ROW, labels_of
from pacblend._online.sheet import Sheet, levels_in, shared
from pacblend._online.state import Issued, OnlineState
from pacblend._tables import ReadOptions, Table, open_table
from pacblend._tables.spelling import as_text, texts
from pacblend._tables.times import Clock, read_times
from pacblend._text import counted, listed
from pacblend._types import Floats

_FOLDER, _TRUTH = "model-output", "target-data"
_SUFFIXES = (".csv", ".parquet", ".arrow")
_TYPE, _LEVEL, _VALUE, _MODEL = "output_type", "output_type_id", "value", "model_id"
_TARGET, _HORIZON, _VERSION = "target", "horizon", "as_of"
_TIMES = ("reference_date", "origin_date", "forecast_date", "round_id")
_DUES = ("target_end_date", "target_date", "date")
_OBSERVED = ("observation", "oracle_value", _VALUE)
_LOSSES = {"quantile": "pinball", "mean": "squared", "median": "absolute"}  # the first one found
_BYTES_AT_ONCE = 60_000_000


def hub_folder(path: str) -> Path | None:
    """The folder of models, if the path is a hub or that folder."""
    folders = Path(path, _FOLDER), Path(path)
    return next((f for f in folders if f.is_dir() and f.resolve().name == _FOLDER), None)


def _first_of(options: Sequence[str], table: Table, what: str, flag: str) -> str:
    if found := next(filter(None, map(table.find, options)), None):
        return found
    raise InputError(f"{table.name}: which of {listed(table.names, 9)} is {what}? Use {flag}.")


class HubFeed:
    """A resumed blend skips the rounds that it has, since a hub keeps them all in one folder."""

    def __init__(
        self,
        folder: Path,
        layout: Layout,
        state: OnlineState | None,
        reading: ReadOptions,
        truth: str | None = None,
        outcomes: bool = True,
    ) -> None:
        self.name, self._reading, self._state = str(folder), reading, state
        self.remarks: list[str] = []
        self.left_out: dict[str, str] = {}
        self._tables: list[Table] = []
        self._starts, self._clock = [0], state.clock if state else None
        rounds = _files_by_round(folder)
        self._rounds = self._new(rounds, outcomes)
        first = [open_table([str(path)], reading) for path in next(iter(rounds.values()))]
        self._header = [name for name in first[0].names if name != _MODEL]
        self.layout = self._resolved(layout, first[0])
        self._kind = self._kind_among(first)
        self.loss = _LOSSES[self._kind]
        self.layout = replace(self.layout, level=_LEVEL if self._kind == "quantile" else None)
        self._truth = self._outcomes(truth or _truth_in(folder)) if outcomes else None
        self.levels = state.settings.scoring.levels if state else self._usual_levels(first)

    def _new(self, rounds: dict[str, list[Path]], outcomes: bool) -> list[list[Path]]:
        if self._state is None:
            return list(rounds.values())
        with self.located():
            names = Labels(list(rounds), np.arange(len(rounds)))
            assert self._state.points.last is not None
            later = read_times(names, "", self._clock)[0] > self._state.points.last
        if outcomes and not later.all():
            self.remarks.append(f"Skipped {counted((~later).sum(), 'round')} that the state has.")
        files = [own for own, new in zip(rounds.values(), later, strict=True) if new]
        return files if files or outcomes else list(rounds.values())[-1:]

    def _resolved(self, layout: Layout, table: Table) -> Layout:
        for name in _TYPE, _LEVEL, _VALUE:
            table.resolve(name)
        time = _first_of([layout.time] if layout.time else _TIMES, table, "the round", "--time")
        due = _first_of([layout.due] if layout.due else _DUES, table, "the target date", "--due")
        others = (time, due, _TYPE, _LEVEL, _VALUE, _MODEL, _TARGET, _HORIZON)
        series = map(table.resolve, layout.series or [n for n in table.names if n not in others])
        return replace(layout, time=time, due=due, series=tuple(series), hub=True)

    def _kind_among(self, tables: Sequence[Table]) -> str:
        if self._state is not None:
            return next(
                k for k, loss in _LOSSES.items() if loss == self._state.settings.scoring.name
            )
        kinds: dict[str, set[str]] = defaultdict(set)
        for table in tables:
            cells = self._keys(table, [_TYPE, *filter(table.find, [_TARGET])])
            for row in pa.table(cells).group_by(list(cells)).aggregate([]).to_pylist():
                kinds[row.get(_TARGET, self.layout.target)].add(row[_TYPE])
        own = kinds.get(self.layout.target)
        if own is None:
            raise InputError(
                f"Name the hub's target with --target: one of {listed(sorted(kinds))}."
            )
        if (kind := next((kind for kind in _LOSSES if kind in own), None)) is None:
            raise InputError(
                f"{self.layout.target!r} is forecast as {listed(sorted(own))}. Only quantiles, "
                "means and medians are blended."
            )
        self.remarks.append(f"Read as a forecast hub: each {kind} of {self.layout.target!r}.")
        return kind

    def _keys(self, table: Table, names: Sequence[str]) -> dict[str, pa.Array]:
        cells = table.cells(map(table.resolve, names))
        return {
            name: pc.utf8_trim_whitespace(as_text(own))
            for name, own in zip(names, cells.values(), strict=True)
        }

    def _rows(self, table: Table, names: Sequence[str], value: str, kind: str | None) -> pa.Table:
        """The file's rows of our target and kind, numbered after those of the files before."""
        filters = {_TARGET: self.layout.target, _TYPE: kind}
        filters = {name: own for name, own in filters.items() if own and table.find(name)}
        keys = self._keys(table, list(dict.fromkeys([*names, *filters])))
        values = table.read([value], missing_ok=[value])[value].astype(np.float64)
        self._tables.append(table)
        self._starts.append(self._starts[-1] + len(values))
        rows = pa.table(keys | {_VALUE: values, ROW: np.arange(*self._starts[-2:])})
        for name, own in filters.items():
            rows = rows.filter(pc.equal(rows[name], own))
        return rows

    def _forecasts(self, table: Table) -> pa.Table:
        names = [name for name in self._header if name != _VALUE]
        rows = self._rows(table, names, table.resolve(_VALUE), self._kind)
        return rows.append_column(_MODEL, texts([Path(table.name).parent.name] * len(rows)))

    def _levels(self, rows: pa.Table) -> Floats:
        labels = labels_of(rows[_LEVEL])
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
        if self.layout.level is None:
            return ()
        found = Counter[tuple[float, ...]]()
        with self.located():
            for rows in filter(len, map(self._forecasts, tables)):
                try:
                    found[levels_in(self._levels(rows))] += 1
                except RowError as error:
                    row = error.row if error.column else rows[ROW][error.row].as_py()
                    raise RowError(error.cause, row, _LEVEL) from None
        return found.most_common(1)[0][0]

    def _outcomes(self, path: str) -> Sheet:
        """One row for each series and date, from the latest version of the data."""
        table, layout = open_table([path], self._reading), self.layout
        flag = "--observed DATE VALUE"
        date = _first_of(layout.observed[:1] or (str(layout.due), *_DUES), table, "the date", flag)
        value = _first_of(layout.observed[1:] or _OBSERVED, table, "the outcome", flag)
        version = [_VERSION] if table.find(_VERSION) else []
        rows = self._rows(table, [date, *layout.series, *version], value, self._kind)
        if not len(rows):
            raise InputError(f"{table.name} has no outcomes of {layout.target!r}.")
        cells: dict[str, Any] = {name: labels_of(rows[name]) for name in layout.series}
        cells |= {str(layout.due): labels_of(rows[date]), layout.target: rows[_VALUE].to_numpy()}
        with self.located():
            sheet = layout.sheet(cells, Models.among([]), rows[ROW].to_numpy(), self._clock)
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

    def __iter__(self) -> Iterator[Run]:
        if self._state is not None and self._truth is not None:
            yield Run(self._truth, {})
        files: list[Path] = []
        for own in self._rounds:
            files += own
            if own is self._rounds[-1] or sum(f.stat().st_size for f in files) > _BYTES_AT_ONCE:
                tables = (open_table([str(path)], self._reading) for path in files)
                if len(rows := pa.concat_tables(map(self._forecasts, tables))):
                    yield self._run(rows)
                files = []

    def _run(self, rows: pa.Table) -> Run:
        layout, cells = self.layout, dict[str, Any]()
        if layout.level is not None:
            levels = self._levels(rows)
            usual = np.isin(np.round(levels, 6), self.levels)
            if not usual.all():
                odd = [f"{_LEVEL} {level:g}" for level in np.unique(levels[~usual])]
                self.left_out |= dict.fromkeys(odd, "a level that most models lack")
            rows, cells[_LEVEL] = rows.filter(usual), levels[usual]
        cells |= {name: labels_of(rows[name]) for name in layout.keys}
        cells[_VALUE] = rows[_VALUE].to_numpy()
        sheet = layout.sheet(cells, Models.among([_VALUE]), rows[ROW].to_numpy(), self._clock)
        if _HORIZON in rows.column_names:
            with sheet.located():
                steps = read_times(labels_of(rows[_HORIZON]), _HORIZON, Clock("number"))[0]
            sheet = replace(sheet, step=steps.astype(np.intp))
        sheet, firsts = layout.widened(sheet, labels_of(rows[_MODEL]), _MODEL)
        if self._truth is not None:
            sheet = replace(sheet, y=_looked_up(sheet, self._truth))
        keys = rows.drop_columns([_VALUE, ROW, _MODEL]).take(firsts)
        return Run(sheet, {name: keys[name].combine_chunks() for name in keys.column_names})

    def beside_keys(self, run: Run, issued: Issued) -> dict[str, Any]:
        """In the hub's own format."""
        found = run.keys | {_VALUE: issued.forecasts[:, 0]}
        return {name: found[name] for name in self._header}

    def digest(self) -> str:
        digests = dict.fromkeys(f"{table.digest()}\n" for table in self._tables)
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            if not self._tables:
                raise InputError(f"{self.name}: a file's name must start with its round.") from None
            at = bisect_right(self._starts, error.row) - 1
            place = self._tables[at].place(error.row - self._starts[at])
            raise InputError(error.at(place)) from None


def _files_by_round(folder: Path) -> dict[str, list[Path]]:
    rounds = defaultdict(list)
    for path in sorted(folder.glob("*/*")):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            rounds[
                path.name.split(".")[0].partition(f"-{path.parent.name.split('.')[0]}")[0]
            ].append(path)
    if not rounds:
        raise InputError(f"{folder} has no files such as team-model/2024-01-06-team-model.csv.")
    return dict(sorted(rounds.items()))


def _truth_in(folder: Path) -> str:
    home = folder.resolve().parent / _TRUTH
    files = [path for path in sorted(home.glob("*")) if path.suffix.lower() in _SUFFIXES]
    files = [path for path in files if path.stem == "time-series"] or files
    if len(files) != 1:
        among = f", one of {listed(path.name for path in files)}" if files else ""
        raise InputError(f"Name the hub's file of outcomes with --outcomes{among}.")
    return str(files[0])


def _looked_up(sheet: Sheet, truth: Sheet) -> Floats:
    keys, known = list[Any]([sheet.due]), list[Any]([truth.due])
    if sheet.series is not None and truth.series is not None:
        codes = {name: code for code, name in enumerate(truth.series.names)}
        own = np.array([codes.get(name, -1) for name in sheet.series.names])
        keys, known = [*keys, own[sheet.series.codes]], [*known, truth.series.codes]
    return np.append(truth.y, np.nan)[matches(keys, known)]
