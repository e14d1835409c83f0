"""The blend's record against its rivals, added up round by round in a space that does not grow."""

from dataclasses import dataclass, field, replace

import numpy as np

from pacblend._keys import changes
from pacblend._online.guarding import were_set_aside
from pacblend._online.memory import TAUGHT, padded
from pacblend._online.rows import HeldRows
from pacblend._online.sequential import (
    GAINS,
    ROUNDS,
    WIDTH,
    Streams,
    bet,
    least_sums,
    per_round,
    shares,
    with_room,
)
from pacblend._online.series import SERIES, SeriesIndex
from pacblend._online.settings import OnlineSettings
from pacblend._online.snapshots import Snapshots
from pacblend._online.tally import SeriesLosses, point_errors
from pacblend._types import Array, Floats, Ints

PLAIN_MEAN, BASELINE, MODELS = range(3)  # the rivals; the models come last
WEIGHT, RIVAL, BLEND = range(3)  # the totals: of a rival's rows, of its loss, and of the blend's
TIME, LOWER, AVERAGE, TOTALS = range(4)  # a snapshot
RECENT = 8  # the rounds whose blown-up forecasts are named


@dataclass(frozen=True)
class Ledger:
    totals: Floats  # (rivals, 3)
    rows: Floats  # for each rival
    gram: Floats  # lower triangle, of the plain mean's errors and then the models'
    covered: Floats  # (2, terms): the weight of the outcomes below the forecast, and at most it
    bets: Floats  # (streams, rivals, WIDTH)
    streams: Streams
    joined: Ints  # the models, in the order in which they were first scored
    founders: int  # how many were in the first round that was scored
    snapshots: Snapshots
    tally: SeriesLosses = field(default_factory=SeriesLosses)
    blown: Ints = field(default_factory=lambda: np.zeros((0, 3), np.intp))  # see `blown_up`

    @classmethod
    def blank(cls, terms: int) -> "Ledger":
        return cls(
            totals=np.zeros((MODELS, 3)),
            rows=np.zeros(MODELS),
            gram=np.zeros((1, 1)),
            covered=np.zeros((2, terms)),
            bets=np.zeros((0, MODELS, WIDTH)),
            streams=Streams(np.zeros((0, 2))),
            joined=np.zeros(0, np.intp),
            founders=0,
            snapshots=Snapshots.blank(),
        )

    @property
    def rounds(self) -> int:
        """How many are closed: their gains are settled, and can never change."""
        return self.snapshots.rounds

    def _with_rows(
        self, rows: HeldRows, settings: OnlineSettings, series: SeriesIndex, closing: bool
    ) -> tuple["Ledger", Floats]:
        """Count the rows whose outcome is known, and give each round's sums. Totals stay as is."""
        rivals, scoring, first = MODELS + rows.forecasts.shape[2], settings.scoring, rows.number[0]
        sums = np.zeros((rows.number[-1] - first + 1, rivals, 3))
        ledger = replace(self, totals=padded(self.totals, rivals), rows=padded(self.rows, rivals))
        rows = rows if rows.known.all() else rows.take(rows.known)
        if not len(rows):
            return ledger, sums
        mean, weight = plain_mean(rows.forecasts), rows.weight[:, None]
        columns = [mean, rows.baseline[:, :, None], rows.forecasts, rows.issued[:, :, None]]
        forecasts = np.concatenate(columns, axis=2)
        losses = scoring.values(forecasts, rows.y)
        here, starts = ~np.isnan(losses[:, :-1]), np.flatnonzero(changes(rows.number))
        for part, values in ((WEIGHT, 1), (RIVAL, losses[:, :-1]), (BLEND, losses[:, -1:])):
            terms = np.where(here, weight * values, 0)
            sums[rows.number[starts] - first, :, part] = np.add.reduceat(terms, starts)

        codes, informed = series.cells[rows.cell, SERIES], rows.kept[:, 0, TAUGHT] > 0
        errors = point_errors(forecasts[:, 0], rows.y) if scoring.points else losses[:, :, None]
        tally = self.tally.with_outcomes(codes, rows.due if settings.dated else rows.time, rows.y)
        tally = tally.with_errors(
            errors, rows.y, rows.weight, (rows.number, codes), informed, closing
        )
        y = rows.y[:, None]
        covered = self.covered + rows.weight @ np.stack([y < rows.issued, y <= rows.issued])
        gram = self._gram_with(rows, mean, settings) if scoring.quadratic else self.gram
        counted = ledger.rows + here.sum(axis=0)
        return replace(ledger, rows=counted, gram=gram, covered=covered, tally=tally), sums

    def _gram_with(self, rows: HeldRows, mean: Floats, settings: OnlineSettings) -> Floats:
        order = np.arange(1 + rows.forecasts.shape[2])
        order[len(self.gram) :] = 0  # so far, a new model's weight has gone to the plain mean
        filled = np.concatenate([mean, stood_in(rows.forecasts, mean)], axis=2)
        errors = (
            settings.scoring.compared(filled, rows.y)[0][1] * np.sqrt(rows.weight)[:, None, None]
        )
        errors = errors.reshape(-1, len(order))
        return np.tril(
            (self.gram + np.tril(self.gram, -1).T)[np.ix_(order, order)] + errors.T @ errors
        )

    def with_late(self, rows: HeldRows, settings: OnlineSettings, series: SeriesIndex) -> "Ledger":
        """Outcomes that come after their round has closed count in the totals alone."""
        ledger, sums = self._with_rows(rows, settings, series, closing=False)
        return replace(ledger, totals=ledger.totals + sums.sum(axis=0))

    def closing(self, rows: HeldRows, settings: OnlineSettings, series: SeriesIndex) -> "Ledger":
        """Close the next rounds, given all their rows."""
        ledger, sums = self._with_rows(rows, settings, series, closing=True)
        starts = np.flatnonzero(changes(rows.number))
        numbers, times = rows.number[starts], rows.time[starts]
        if settings.dated:
            dues = settings.usable_from(np.maximum.reduceat(rows.due, starts))
            streams, chosen = self.streams.assign(numbers, times, dues, settings.delay)
        else:
            streams, chosen = self.streams, numbers % settings.delay
        bets = with_room(self.bets, int(chosen.max()) + 1, sums.shape[1])
        ledger = replace(ledger._joined_by(sums), bets=bets, streams=streams)

        wanted = self.snapshots.wanted(len(sums))
        paid = numbers[wanted] >= (streams.founders if settings.dated else 0)
        bets, least = ledger._betting(sums, chosen, wanted, paid, settings)
        running = np.cumsum(np.concatenate([ledger.totals[None], sums]), axis=0)[1:]
        snapshots = np.column_stack([times[wanted], least, running.reshape(len(sums), -1)[wanted]])
        blown = np.concatenate([self.blown, blown_up(rows, series)])
        return replace(
            ledger,
            bets=bets,
            totals=running[-1],
            snapshots=self.snapshots.extended(len(sums), snapshots),
            blown=blown[blown[:, 0] > numbers[-1] - RECENT],
        )

    def _betting(
        self, sums: Floats, chosen: Ints, wanted: Ints, paid: Array, settings: OnlineSettings
    ) -> tuple[Floats, Floats]:
        """The bets after these rounds, and after each wanted one the least bound and mean gain.

        ``paid`` marks the wanted rounds by which the streams' shares of delta were known.
        """
        rival, blend = (
            np.where(sums[..., WEIGHT] > 0, sums[..., k], np.nan) for k in (RIVAL, BLEND)
        )
        bets, deltas = self.bets.copy(), self.deltas(settings)
        rounds, gains, lowers = np.zeros((3, len(wanted), len(deltas)))
        for stream, share in enumerate(self._stream_shares(settings)):
            played = np.flatnonzero(chosen == stream)
            path = bet(bets[stream], rival[played], blend[played])
            steps, back = np.unique(np.searchsorted(played, wanted, "right"), return_inverse=True)
            bets[stream], then = path[-1], path[steps]
            rounds, gains = rounds + then[back, :, ROUNDS], gains + then[back, :, GAINS]
            lowers += least_sums(then, share * deltas)[back]
        means = per_round(np.stack([np.where(paid[:, None], lowers, -rounds), gains]), rounds)
        return bets, means.min(axis=2, where=(deltas > 0) & (rounds > 0), initial=np.inf).T

    def _joined_by(self, sums: Floats) -> "Ledger":
        present = sums[:, MODELS:, WEIGHT] > 0
        new = np.setdiff1d(np.flatnonzero(present.any(axis=0)), self.joined)
        if not len(new):
            return self
        firsts = present[:, new].argmax(axis=0)
        joined = np.append(self.joined, new[np.argsort(firsts, kind="stable")])
        founders = self.founders or int((firsts == firsts.min()).sum())
        return replace(self, joined=joined, founders=founders)

    def deltas(self, settings: OnlineSettings) -> Floats:
        """What each rival's bound spends: all on a baseline, or else a share on each model."""
        deltas = np.zeros(self.bets.shape[1])
        if settings.baseline is not None:
            deltas[BASELINE] = settings.delta
        elif self.founders:
            deltas[MODELS + self.joined] = settings.delta * shares(self.founders, len(self.joined))
        return deltas

    def _stream_shares(self, settings: OnlineSettings) -> Floats:
        if not settings.dated:
            return shares(settings.delay, len(self.bets), reserve=0)
        founders = self.streams.founders
        return shares(founders, len(self.bets)) if founders else np.zeros(len(self.bets))

    def lower(self, settings: OnlineSettings) -> Floats:
        """Each rival's certified gain; -1 where none is claimed, and NaN if it has no round."""
        sums = least_sums(self.bets, np.outer(self._stream_shares(settings), self.deltas(settings)))
        return per_round(sums.sum(axis=0), self.bets[:, :, ROUNDS].sum(axis=0))

    def averages(self) -> Floats:
        """The mean relative gain over each rival, in the rounds that it has."""
        return per_round(*(self.bets[:, :, part].sum(axis=0) for part in (GAINS, ROUNDS)))

    def history(self, rivals: int) -> Floats:
        """(snapshots, rivals, 3), from zeros to the totals of today."""
        return self.snapshots.history(padded(self.totals, rivals), skip=TOTALS)


def plain_mean(forecasts: Floats) -> Floats:
    """(rows, terms, 1). It is summed in order, so that a later model's column changes nothing."""
    present = (~np.isnan(forecasts)).sum(axis=2, keepdims=True)
    return np.asarray(np.nancumsum(forecasts, axis=2)[:, :, -1:] / present)


def stood_in(forecasts: Floats, mean: Floats) -> Floats:
    return np.where(np.isnan(forecasts), mean, forecasts)


def blown_up(rows: HeldRows, series: SeriesIndex) -> Ints:
    """The round, series and model of the forecasts that were set aside, each once."""
    at, models = np.nonzero(were_set_aside(rows.forecasts, rows.kept))
    found = np.column_stack([rows.number[at], series.cells[rows.cell[at], SERIES], models])
    return np.unique(found, axis=0)
