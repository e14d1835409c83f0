"""The blend's record against its rivals, added up round by round in a space of fixed size."""

from dataclasses import dataclass, replace

import numpy as np

from pacblend._compiled import compiled
from pacblend._online.keys import changes
from pacblend._online.learning import add_outer
from pacblend._online.memory import MEAN, padded
from pacblend._online.rows import Rows
from pacblend._online.sequential import (
    GAINS,
    ROUNDS,
    WIDTH,
    Streams,
    bet,
    lower_bounds,
    shares,
    with_room,
)
from pacblend._online.settings import Settings
from pacblend._online.snapshots import Snapshots
from pacblend._types import Floats, Ints

PLAIN_MEAN, BASELINE, MODELS = range(3)  # the rivals; the models come last
ROWS, RIVAL, BLEND = range(3)  # the totals: on a rival's rows, its loss and the blend's
TIME, LOWER, AVERAGE, TOTALS = range(4)  # a row of the trail


@compiled(error_model="numpy")
def _add_up(losses: Floats, rounds: Ints, sums: Floats) -> None:
    """``losses`` has the rivals' and then the blend's."""
    for row, r in enumerate(rounds):
        for j in range(sums.shape[1]):
            if not np.isnan(losses[row, j]):
                sums[r, j, ROWS] += 1
                sums[r, j, RIVAL] += losses[row, j]
                sums[r, j, BLEND] += losses[row, -1]


@compiled(error_model="numpy")
def _add_errors(gram: Floats, errors: Floats) -> None:
    for row in range(len(errors)):
        add_outer(gram, errors[row], 1.0)


@dataclass(frozen=True)
class Ledger:
    totals: Floats  # (rivals, 3)
    gram: Floats  # lower triangle, of the plain mean's errors and then the models'
    covered: Floats  # for each term, the rows whose outcome was at most the forecast
    bets: Floats  # (streams, rivals, WIDTH)
    streams: Streams
    joined: Ints  # the models, in the order in which they were first scored
    founders: int  # how many were in the first round that was scored
    trail: Snapshots

    @classmethod
    def blank(cls, terms: int) -> "Ledger":
        return cls(
            np.zeros((MODELS, 3)),
            np.zeros((1, 1)),
            np.zeros(terms),
            np.zeros((0, MODELS, WIDTH)),
            Streams(np.zeros((0, 2))),
            np.zeros(0, np.intp),
            0,
            Snapshots.blank(),
        )

    @property
    def rounds(self) -> int:
        """How many are closed: their gains are settled, and can never change."""
        return self.trail.rounds

    def with_rows(self, rows: Rows, settings: Settings) -> tuple["Ledger", Floats]:
        """Count the rows whose outcome is known, and give each round's sums. Totals stay as is."""
        models, scoring, first = rows.forecasts.shape[2], settings.scoring, rows.number[0]
        sums = np.zeros((rows.number[-1] - first + 1, MODELS + models, 3))
        rows = rows if rows.known.all() else rows.take(rows.known)
        mean = rows.kept[:, :, MEAN, None]
        columns = [mean, rows.baseline[:, :, None], rows.forecasts, rows.issued[:, :, None]]
        losses = scoring.values(np.concatenate(columns, axis=2), rows.y)
        _add_up(np.ascontiguousarray(losses), rows.number - first, sums)

        order = np.arange(1 + models)
        order[len(self.gram) :] = 0  # so far, a new model's weight has gone to the plain mean
        gram = np.tril((self.gram + np.tril(self.gram, -1).T)[np.ix_(order, order)])
        if scoring.quadratic:
            filled = np.concatenate([mean, stood_in(rows)], axis=2)
            errors = scoring.compared(filled, rows.y)[0][1].reshape(-1, 1 + models)
            _add_errors(gram, np.ascontiguousarray(errors))
        covered = self.covered + (rows.y[:, None] <= rows.issued).sum(axis=0)
        totals = padded(self.totals, MODELS + models)
        return replace(self, totals=totals, gram=gram, covered=covered), sums

    def with_late(self, rows: Rows, settings: Settings) -> "Ledger":
        """Outcomes that come after their round has closed count in the totals alone."""
        ledger, sums = self.with_rows(rows, settings)
        return replace(ledger, totals=ledger.totals + sums.sum(axis=0))

    def closing(self, rows: Rows, settings: Settings) -> "Ledger":
        """Close the next rounds, given all their rows."""
        ledger, sums = self.with_rows(rows, settings)
        starts = np.flatnonzero(changes(rows.number))
        numbers, times = rows.number[starts], rows.time[starts]
        if settings.dated:
            dues = settings.usable_from(np.maximum.reduceat(rows.due, starts))
            streams, chosen = self.streams.assign(numbers, times, dues, settings.delay)
        else:
            streams, chosen = self.streams, numbers % settings.delay
        bets = with_room(self.bets, int(chosen.max()) + 1, sums.shape[1])
        ledger = replace(ledger._joined_by(sums), bets=bets, streams=streams)

        present = sums[:, :, ROWS] > 0
        rival, blend = (np.where(present, sums[:, :, part], np.nan) for part in (RIVAL, BLEND))
        running = np.cumsum(np.concatenate([ledger.totals[None], sums]), axis=0)[1:]
        wanted, done = self.trail.wanted(len(sums)), 0
        snapshots = np.empty((len(wanted), TOTALS + ledger.totals.size))
        deltas, spent = ledger.deltas(settings), ledger._stream_shares(settings)
        for snapshot, at in zip(snapshots, wanted.tolist(), strict=True):
            bet(bets, chosen[done : at + 1], rival[done : at + 1], blend[done : at + 1])
            settled = not settings.dated or numbers[at] >= streams.founders
            lower = lower_bounds(bets, spent * settled, deltas)
            claimed = (deltas > 0) & ~np.isnan(lower)
            least = [v[claimed].min(initial=np.inf) for v in (lower, ledger.averages())]
            snapshot[:], done = [times[at], *least, *running[at].ravel()], at + 1
        bet(bets, chosen[done:], rival[done:], blend[done:])
        return replace(ledger, totals=running[-1], trail=self.trail.extended(len(sums), snapshots))

    def _joined_by(self, sums: Floats) -> "Ledger":
        present = sums[:, MODELS:, ROWS] > 0
        new = np.setdiff1d(np.flatnonzero(present.any(axis=0)), self.joined)
        if not len(new):
            return self
        firsts = present[:, new].argmax(axis=0)
        joined = np.append(self.joined, new[np.argsort(firsts, kind="stable")])
        founders = self.founders or int((firsts == firsts.min()).sum())
        return replace(self, joined=joined, founders=founders)

    def deltas(self, settings: Settings) -> Floats:
        """What each rival's bound spends: all on a baseline, or else a share on each model."""
        deltas = np.zeros(self.bets.shape[1])
        if settings.baseline is not None:
            deltas[BASELINE] = settings.delta
        elif self.founders:
            deltas[MODELS + self.joined] = settings.delta * shares(self.founders, len(self.joined))
        return deltas

    def _stream_shares(self, settings: Settings) -> Floats:
        if not settings.dated:
            return shares(settings.delay, len(self.bets), reserve=0)
        founders = self.streams.founders
        return shares(founders, len(self.bets)) if founders else np.zeros(len(self.bets))

    def lower(self, settings: Settings) -> Floats:
        """Each rival's certified gain; -1 where none is claimed, and NaN if it has no round."""
        return lower_bounds(self.bets, self._stream_shares(settings), self.deltas(settings))

    def averages(self) -> Floats:
        """The mean relative gain over each rival, in the rounds that it has."""
        rounds, gains = (self.bets[:, :, part].sum(axis=0) for part in (ROUNDS, GAINS))
        return np.divide(gains, rounds, out=np.full(len(gains), np.nan), where=rounds > 0)


def stood_in(rows: Rows) -> Floats:
    """The forecasts, with the plain mean where a model is absent."""
    return np.where(np.isnan(rows.forecasts), rows.kept[:, :, MEAN, None], rows.forecasts)
