"""Taking one batch into a watch: all of it, or none."""

from collections.abc import Iterable, Iterator
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._data.arrays import gather_groups
from pacblend._data.labels import is_missing
from pacblend._errors import InputError, RowError
from pacblend._keys import hashed
from pacblend._monitor.alarms import Alarms
from pacblend._monitor.arrivals import Arrivals, moved
from pacblend._monitor.bets import BINS, binned
from pacblend._monitor.counted import Prints
from pacblend._monitor.course import Totals
from pacblend._monitor.keys import Key
from pacblend._monitor.scoring import CheckedRows, Scored
from pacblend._monitor.state import COARSE, LastBatch, State
from pacblend._monitor.watched import certificate_of, loss_scale
from pacblend._result.result import Result
from pacblend._result.strays import usual_at_fit
from pacblend._tables.times import read_times
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

_OPEN_TIMES, _OPEN_CELLS = 4096, 200_000
_NO_KEY = (
    "This table has no id of each row and no date, so rows that the state has counted could not "
    "be told from new ones. Add such a column (--id or --time names it), or leave out --state."
)


def counted_in(result: Result, state: State, arrivals: Arrivals, need_key: bool = False) -> State:
    """The state after one more batch. The old one is left as it was."""
    return _Count(result, state, arrivals).run(need_key)


class _Count:
    def __init__(self, result: Result, state: State, arrivals: Arrivals) -> None:
        self.result, self.arrivals = result, arrivals
        self.alarms, self.scale = Alarms.of(result, state.alpha), loss_scale(result)
        self.last = LastBatch(remarks=arrivals.remarks)
        parts = {"course": deepcopy(state.course), "counted": copy(state.counted)}
        self.state = replace(state, last=self.last, shape=state.shape.copy(), **parts)  # type: ignore[arg-type]
        self.times: Floats | None = None  # for every row of the batch
        self.shares: Floats | None = None  # likewise: 1 over the number of rows with its id

    def run(self, need_key: bool) -> State:
        state, arrivals, last = self.state, self.arrivals, self.last
        timed = arrivals.times is not None
        checked = CheckedRows(self.result, arrivals, timed or bool(arrivals.keys.ids or state.key))
        last.waiting = int((~checked.labelled).sum())
        if checked.labelled.any():
            self._check_groups()
            new = self._with_whole_groups(checked, need_key)
            if new.any():
                units = self._units(checked.scored(new))
                self._bet_in_time(units) if timed else self._bet_at_once(units)
                state.batches += 1
        last.strays, last.unlabelled_strays = checked.strays, checked.unlabelled_strays
        last.outside, state.outside = checked.outside, state.outside + checked.outside
        baseline = usual_at_fit(self.result).baseline
        if baseline is not None and last.sums is not None and not arrivals.has_baseline:
            last.remarks += (f"These rows lack the baseline {baseline!r}, so it is not watched.",)
        bets = state.current(self.result).bets.items()
        state.alarms = state.alarms | {name: bet.alarm for name, bet in bets if bet.alarm}
        return state

    def _check_groups(self) -> None:
        on_groups, grouped = certificate_of(self.result).unit == "group", self.arrivals.groups
        if on_groups and grouped is None:
            raise InputError(
                "The certificate is about the mean loss of a new group, so name each row's group "
                "with --group (groups=)."
            )
        if grouped is not None and not on_groups:
            raise InputError(
                "The certificate is about rows, and says nothing of a group's mean loss. Leave out "
                "--group (groups=), or certify the blend on groups."
            )

    def _with_whole_groups(self, checked: CheckedRows, need_key: bool) -> Array:
        """Which rows are to be counted. A group waits for its last label."""
        ready, prints = checked.labelled.copy(), checked.prints
        if self.arrivals.groups is not None:
            order, sizes = gather_groups(self.arrivals.groups)
            ready[order] = np.minimum.reduceat(ready[order], sizes.cumsum() - sizes).repeat(sizes)
            self.last.waiting = int((~ready).sum())
            prints = prints and Prints(*(part[ready[checked.labelled]] for part in prints))
        if not len(rows := np.flatnonzero(ready)):
            return ready
        try:
            times = self._read_times(rows, len(ready))
            keys = self._keys(rows, times)
            if keys is None and need_key:
                raise InputError(_NO_KEY)
            if keys is not None and prints is not None:
                key = self.state.key
                sifted = self.state.counted.sift(
                    keys, times if key.timed else None, prints, bool(key.ids)
                )
                ready[rows] = sifted.new
                self.last.too_old = sifted.too_old
                self.last.repeated = int((~sifted.new).sum()) - sifted.too_old
        except RowError as error:
            raise moved(error, rows) from None
        return ready

    def _read_times(self, rows: Ints, count: int) -> Floats | None:
        """A row that has no label yet need have no time."""
        given, state = self.arrivals.times, self.state
        if given is None:
            return None
        picked = given if len(rows) == count or len(given) == 1 else _picked(given, rows)
        times, state.clock = read_times(picked, self.arrivals.keys.time or "time", state.clock)
        self.times = np.full(count, np.inf)
        self.times[rows] = times
        return self.times[rows]

    def _keys(self, rows: Ints, times: Floats | None) -> Ints | None:
        """Their hashes, if they have keys. The first batch that has any says what a key is."""
        state, found, timed = self.state, self.arrivals.keys, times is not None
        offered = Key(timed, found.ids, found.series if timed else ())
        key = state.key or offered
        columns = {name: self.arrivals.column(name) for name in (*key.series, *key.ids)}
        absent = [name for name, cells in columns.items() if cells is None]
        if absent or (key.timed and not timed):
            if not offered:
                return None
            raise InputError(
                f"This watch knows its rows by {key}, and these lack "
                f"{listed(absent) if absent else 'times'}, so they may have been counted already. "
                "Give them with the same columns, or start a new watch."
            )
        if not key:
            return None
        parts = {n: _filled(cells[rows]) for n, cells in columns.items() if cells is not None}
        keys = hashed(*([times] if key.timed and times is not None else []), *parts.values())
        if not timed:
            self._share_out([_identified(columns[n], rows) for n in key.ids], rows)
            if not state.key and 2 * len(np.unique(keys)) < len(keys):  # it names groups
                return None
        state.key = key
        return keys

    def _share_out(self, ids: list[Ints], rows: Ints) -> None:
        """Rows with one id may share their luck, so together they count as one."""
        for column in ids:
            _, places, sizes = np.unique(column, return_inverse=True, return_counts=True)
            if 1 < len(sizes) < len(column):
                shares = np.ones(rows[-1] + 1) if self.shares is None else self.shares
                shares[rows] = np.minimum(shares[rows], 1 / sizes[places])
                self.shares = shares

    def _units(self, pieces: Iterable[Scored]) -> Iterable[Scored]:
        """Rows, or each group's means. A group arrives with its last row."""
        if self.arrivals.groups is None:
            return pieces
        rows, *parts = map(np.concatenate, zip(*pieces, strict=True))
        order, sizes = gather_groups(self.arrivals.groups[rows])
        rows, firsts = rows[order], sizes.cumsum() - sizes
        self.state.counted.add_groups(self.arrivals.groups, rows[firsts])
        if self.times is not None:
            self.times[rows[firsts]] = np.maximum.reduceat(self.times[rows], firsts)
        self.shares = None
        means = (np.add.reduceat(part[order], firsts) / sizes[:, None] for part in parts)
        return [Scored(rows[firsts], *means)]

    def _draws(self, units: Iterable[Scored]) -> Iterator[tuple[Totals, Floats, Array]]:
        """Each unit as a draw, with the alarms' values and its place. Payoffs need times."""
        for rows, measures, models in units:
            values, none = self.alarms.values(measures), np.full(len(rows), np.nan)
            self.state.shape += np.add.reduceat(binned(values[0]), np.arange(0, BINS, COARSE))
            times = none if self.times is None else self.times[rows]
            payoffs = none[None] if self.times is None else self.alarms.payoffs(values)
            yield Totals(times, np.ones(len(rows)), measures[:, 0], models.T, payoffs), values, rows

    def _add_to_last(self, draws: Totals) -> None:
        sums = draws.spans(np.zeros(1, np.intp), self.scale)
        self.last.sums = sums if self.last.sums is None else self.last.sums + sums

    def _bet_at_once(self, units: Iterable[Scored]) -> None:
        state = self.state
        self._settle(0)
        before, bins = state.course.units, np.zeros((1 + len(self.alarms.limits), BINS))
        for draws, values, rows in self._draws(units):
            shares = None if self.shares is None else self.shares[rows]
            bins += [binned(line, shares) for line in values]
            state.course.record(draws, self.scale)
            self._add_to_last(draws)
        level = self.result.estimate if len(bins) > 1 else None
        state.course.bet_at_once(self.alarms, bins, before, level or self.alarms.odds.bound)
        state.untimed += 1

    def _bet_in_time(self, units: Iterable[Scored]) -> None:
        """Pieces that come in order are settled as they come. Others wait to be sorted."""
        times = self.times
        assert times is not None
        earliest_from = np.minimum.accumulate(np.r_[times, np.inf][::-1])[::-1]
        held: list[Totals] = []
        for draws, _, rows in self._draws(units):
            held.append(Totals.by_time([draws]))
            if earliest_from[rows.max() + 1] >= max(piece.times[-1] for piece in held):
                whole = Totals.by_time(held)
                self._open(whole.take(slice(-1)))
                held = [whole.take(slice(-1, None))]
        self._open(Totals.by_time(held))

    def _open(self, draws: Totals) -> None:
        state = self.state
        if not len(draws.times):
            return
        self._add_to_last(draws)
        if state.last_time is not None:
            state.late += int(draws.sizes[draws.times < state.last_time].sum())
        state.open = draws if state.open is None else Totals.by_time([state.open, draws])
        newest = float(draws.times[-1])
        state.last_time = newest if state.last_time is None else max(state.last_time, newest)
        width = len(draws.models) + len(draws.payoffs)
        self._settle(int(np.clip(_OPEN_CELLS // width, 64, _OPEN_TIMES)))

    def _settle(self, most: int) -> None:
        """Leave only so many times open."""
        state = self.state
        if state.open is not None and (over := len(state.open.times) - most) > 0:
            state.course.advance(
                self.alarms, state.open.take(slice(over)), state.declared, self.scale
            )
            kept = np.arange(over, over + most)  # a copy, which lets the rest go
            state.open = state.open.take(kept) if most else None


def _picked(values: Any, rows: Ints) -> Any:
    """Some of a column, which keeps its type and so its time zone."""
    if hasattr(values, "take"):
        return values.take(rows)
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series[rows].to_native() if isinstance(series, nw.Series) else np.asarray(values)[rows]


def _filled(cells: Array) -> Array:
    """A gap in one part of a key is a value like any other."""
    missing = is_missing(cells)
    return np.where(missing, "(none)", cells.astype(object)) if missing.any() else cells


def _identified(cells: Any, rows: Ints) -> Ints:
    """Hashes of ids. A row without one has its own."""
    return np.where(is_missing(cells[rows]), rows, hashed(_filled(cells[rows])))
