"""Taking one batch into a watch: all of it, or none."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from pacblend._errors import InputError
from pacblend._monitor.arrivals import Arrivals
from pacblend._monitor.bets import BINS, LEVELS, Odds, binned, log_growth, start_weights
from pacblend._monitor.history import span_sums
from pacblend._monitor.scoring import OutOfOrderError, Scored, Scorer
from pacblend._monitor.state import COARSE, Alarm, State
from pacblend._monitor.watched import certificate_of, loss_scale
from pacblend._result.result import Result
from pacblend._types import Floats, Ints

_LEAST_SPAN, _MOST_CUTS = 20, 48


def counted_in(result: Result, state: State, arrivals: Arrivals) -> State:
    """The state after one more batch. The old one is left as it was."""
    if certificate_of(result).unit == "group" and not arrivals.grouped:
        raise InputError(
            "The certificate is about the mean loss of a new group, so name each row's group with "
            "--group (groups=)."
        )
    if certificate_of(result).unit != "group" and arrivals.grouped:
        raise InputError(
            "The certificate is about rows, and says nothing of a group's mean loss. Leave out "
            "--group (groups=), or certify the blend on groups."
        )
    try:
        return _Count(result, state).of(arrivals, sort=False)
    except OutOfOrderError:
        return _Count(result, state).of(arrivals, sort=True)


class _Count:
    def __init__(self, result: Result, state: State) -> None:
        self.result, self.state = result, deepcopy(state)
        self.odds, self.bins = Odds.against(certificate_of(result)), np.zeros(BINS, np.int64)
        self.state.latest = np.zeros((1, state.history.sums.shape[1]))

    def of(self, arrivals: Arrivals, sort: bool) -> State:
        state, before = self.state, self.state.units
        scorer = Scorer(self.result, arrivals, state)
        for piece in scorer.units(sort):
            scaled = self.odds.scaled(piece.losses)
            self.bins += binned(scaled)
            if piece.times is None:
                cuts = self._cuts(np.arange(len(scaled)))
                self._record(piece, None, cuts, *np.full((2, len(cuts)), np.nan))
            else:
                self._bet_in_time(piece, piece.times, scaled)
            state.units += len(scaled)
        state.doubtful = scorer.fingerprint.finish() and not arrivals.timed
        if not arrivals.timed:
            self._bet_at_once(before)
        state.shape += np.add.reduceat(self.bins, np.arange(0, BINS, COARSE))
        state.batches += 1
        return state

    def _bet_at_once(self, before: int) -> None:
        """The order may be anything, so no bet starts within the batch, and nobody looks."""
        state, used = self.state, np.flatnonzero(self.bins)
        growth = log_growth(self.odds.gains(LEVELS[used]), self.bins[used])
        state.purse.settle(np.minimum(growth, 0) if state.doubtful else growth, state.steps, before)
        state.history.peaks[-1] = evidence = state.purse.evidence
        state.steps, state.untimed = state.steps + 1, state.untimed + 1
        state.filled += state.units - before
        if state.alarm is None and evidence >= 1 / state.alpha:
            alarm = self._sound(state.units, None, evidence)
            if (rise := state.history.rise(alarm.onset, self.odds.bound)) is not None:
                state.alarm = replace(alarm, onset=rise, onset_time=None, by_order=True)

    def _bet_in_time(self, piece: Scored, times: Floats, scaled: Floats) -> None:
        """One step for each time, whose total gain is divided by the size of the largest.

        A step's size may go with its luck. So a loss is divided by a size that was known before
        it, and only a gain, which this can but lessen, by the largest now in view.
        """
        from pacblend._monitor.kernel import follow

        state, purse, odds = self.state, self.state.purse, self.odds
        self._check_later(times[0])
        edges = np.flatnonzero(np.r_[True, times[1:] != times[:-1], True])
        sizes = np.diff(edges, prepend=-state.widest)
        sizes = np.maximum.accumulate(sizes, out=sizes)
        steps, done, notable = len(edges) - 1, 0, list[int]()
        starts, evidence = start_weights(state.steps, steps), np.empty(steps)
        caps, ceilings, stakes = odds.by_bet()
        take = partial(follow, scaled, edges, starts, sizes, caps, ceilings, stakes)
        while done < steps:
            enough = 1 / state.alpha if state.alarm is None else np.finfo(np.float64).max
            onsets = np.full(purse.wealth.shape, -1)
            bets = (purse.wealth.ravel(), purse.streaks.ravel(), onsets.ravel())
            done = take(*bets, evidence, done, enough)
            firsts = edges[onsets[onsets >= 0]]
            purse.since[onsets >= 0] = state.units + firsts
            purse.since_time[onsets >= 0] = times[firsts]
            if evidence[done - 1] >= enough:
                end = int(edges[done])
                alarm = self._sound(state.units + end, float(times[end - 1]), evidence[done - 1])
                notable = [alarm.onset - state.units, end]
        cuts = self._cuts(edges[:-1], *notable)
        lasts = edges[np.r_[cuts[1:], steps]] - 1
        self._record(piece, edges, cuts, np.maximum.reduceat(evidence, cuts), times[lasts])
        state.steps, state.filled = state.steps + steps, state.filled + len(times) / sizes[-1]
        state.widest, state.last_time = int(sizes[-1]), float(times[-1])

    def _check_later(self, time: float) -> None:
        state = self.state
        if state.last_time is not None and time <= state.last_time:
            assert state.clock is not None
            raise InputError(
                f"Rows up to the time {state.clock.show(state.last_time)} have already been "
                f"counted, and these go back to {state.clock.show(time)}. Nothing was added: give "
                "only later rows. If labels come late, use the time at which each one came."
            )

    def _sound(self, units: int, time: float | None, evidence: float) -> Alarm:
        onset, began = self.state.purse.onset()
        self.state.alarm = Alarm(
            units, time, float(evidence), onset, None if np.isnan(began) else began
        )
        return self.state.alarm

    def _cuts(self, firsts: Ints, *notable: int) -> Ints:
        """The draws that begin a span, given each draw's first unit."""
        size = max(_LEAST_SPAN, (self.state.units + int(firsts[-1])) // _MOST_CUTS)
        wanted = np.r_[np.arange(0, max(1, firsts[-1] - size // 2), size), notable]
        cuts = np.unique(np.searchsorted(firsts, wanted.astype(np.intp)))
        return cuts[cuts < len(firsts)]

    def _record(
        self, piece: Scored, edges: Ints | None, cuts: Ints, peaks: Floats, times: Floats
    ) -> None:
        sums = span_sums(piece.losses, piece.models, edges, cuts, loss_scale(self.result))
        self.state.latest += sums.sum(axis=0)
        self.state.history.extend(sums, peaks, times)
