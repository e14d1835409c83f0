"""Each series' sums of errors, from which any metric of metrics.py can be made afterwards."""

from dataclasses import dataclass, field, replace

import numpy as np

from pacblend._keys import changes, combinations
from pacblend._online.memory import LOOPS, padded
from pacblend._online.snapshots import Snapshots
from pacblend._types import Array, Floats, Ints

# The last axis of the sums, on a rival's rows: their weight, that of |outcome|, and then for each
# kind of error the rival's sum and the blend's.
WEIGHT, OUTCOMES, ERRORS = range(3)
# The kinds of error of a point forecast. Any other forecast has only its loss.
ABSOLUTE, SQUARED, SYMMETRIC = range(3)
# The columns of `SeriesLosses.moves`. A move is the step from one outcome to the next.
SEEN, LAST_DATE, LAST_OUTCOME, MOVES, ABSOLUTE_MOVES, SQUARED_MOVES = range(6)


def point_errors(forecasts: Floats, y: Floats) -> Floats:
    """(rows, columns, kinds), from forecasts of shape (rows, columns)."""
    error, size = np.abs(forecasts - y[:, None]), np.abs(forecasts) + np.abs(y)[:, None]
    return np.stack([error, error**2, 200 * error / np.where(size > 0, size, 1)], axis=2)


def _accumulate(totals: Floats, codes: Ints, values: Floats) -> None:
    """Add each row of values to its code's totals, and overwrite it with the totals so far."""
    for row, code in enumerate(codes):
        total, value = totals[code], values[row]
        for j in range(len(total)):
            total[j] = value[j] = total[j] + value[j]


def _add_moves(moves: Floats, codes: Ints, dates: Floats, y: Floats) -> None:
    for row, code in enumerate(codes):
        past = moves[code]
        if past[SEEN] and dates[row] <= past[LAST_DATE]:
            continue
        if past[SEEN]:
            move = abs(y[row] - past[LAST_OUTCOME])
            past[MOVES] += 1
            past[ABSOLUTE_MOVES] += move
            past[SQUARED_MOVES] += move * move
        past[SEEN], past[LAST_DATE], past[LAST_OUTCOME] = 1, dates[row], y[row]


def _added(totals: Floats, codes: Ints, values: Floats) -> tuple[Floats, Floats]:
    """The later totals, and those after each row. One order of sums serves any run's length."""
    if not len(codes):
        return totals, values
    sizes = map(max, totals.shape, (int(codes.max()) + 1, *values.shape[1:]))
    totals, values = padded(totals, *sizes), np.array(values, order="C")
    flat = totals.reshape(len(totals), -1), codes, values.reshape(len(codes), -1)
    LOOPS.run(_accumulate, 3e-7 * values.size, *flat)
    return totals, values


def _empty(axes: int) -> Floats:
    return np.zeros((0,) * axes)


@dataclass(frozen=True)
class SeriesLosses:
    """The warm-up is the rounds that were forecast before any outcome was known."""

    warm_up: Floats = field(default_factory=lambda: _empty(3))  # (series, rivals, sums)
    later: Floats = field(default_factory=lambda: _empty(3))
    moves: Floats = field(default_factory=lambda: np.zeros((0, 6)))
    # How far the rounds disagree is seen from sums over all series, each divided by its usual
    # error up to then. They are kept for the rounds after the warm-up.
    usual: Floats = field(default_factory=lambda: _empty(2))  # (series, weight and kinds)
    scaled: Floats = field(default_factory=lambda: _empty(2))  # (rivals, sums)
    snapshots: Snapshots = field(default_factory=Snapshots.blank)

    def with_outcomes(self, series: Ints, dates: Floats, y: Floats) -> "SeriesLosses":
        moves = padded(self.moves, max(len(self.moves), int(series.max()) + 1))
        LOOPS.run(_add_moves, 3e-6 * len(y), moves, series, dates, y)
        return replace(self, moves=moves)

    def with_errors(
        self,
        errors: Floats,
        y: Floats,
        weight: Floats,
        keys: tuple[Ints, Ints],
        informed: Array,
        new_rounds: bool,
    ) -> "SeriesLosses":
        """``errors`` has the rivals' and then the blend's. ``keys`` are the rounds and series."""
        here = ~np.isnan(errors[:, :-1, 0]) * weight[:, None]
        parts = np.empty((*here.shape, ERRORS + 2 * errors.shape[2]))
        parts[:, :, WEIGHT], parts[:, :, OUTCOMES] = here, here * np.abs(y)[:, None]
        parts[:, :, ERRORS::2] = here[:, :, None] * np.nan_to_num(errors[:, :-1])
        parts[:, :, ERRORS + 1 :: 2] = here[:, :, None] * errors[:, -1:]
        groups, firsts = combinations(*keys)
        order = np.argsort(groups, kind="stable")
        sums = np.add.reduceat(parts[order], np.flatnonzero(changes(groups[order])))
        rounds, series, informed = keys[0][firsts], keys[1][firsts], informed[firsts]
        tally = replace(
            self,
            warm_up=_added(self.warm_up, series[~informed], sums[~informed])[0],
            later=_added(self.later, series[informed], sums[informed])[0],
        )
        return tally._with_rounds(rounds, series, sums, informed) if new_rounds else tally

    def _with_rounds(
        self, rounds: Ints, series: Ints, sums: Floats, informed: Array
    ) -> "SeriesLosses":
        first = sums[:, 0]  # the plain mean, which is on every row
        both = np.column_stack([first[:, WEIGHT], first[:, ERRORS::2] + first[:, ERRORS + 1 :: 2]])
        usual, running = _added(self.usual, series, both)
        if not informed.any():
            return replace(self, usual=usual)
        sizes = np.where(running[:, 1:] > 1e-290, running[:, 1:], np.inf)
        sums[:, :, ERRORS:] *= np.repeat(running[:, :1] / sizes, 2, axis=1)[:, None]
        sums = np.add.reduceat(sums[informed], np.flatnonzero(changes(rounds[informed])))
        totals = np.cumsum([padded(self.scaled, *sums.shape[1:]), *sums], axis=0)[1:]
        wanted = totals.reshape(len(totals), -1)[self.snapshots.wanted(len(totals))]
        snapshots = self.snapshots.extended(len(totals), wanted)
        return replace(self, usual=usual, scaled=totals[-1], snapshots=snapshots)
