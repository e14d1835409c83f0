"""The steps that a watch has taken: the bets of each alarm, and the history of the loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import rank_filter

from pacblend._monitor.alarms import CERTIFICATE, Alarms
from pacblend._monitor.bets import STAKES, Bets, start_weights
from pacblend._monitor.history import History, span_sums
from pacblend._types import Floats, Ints

_RECENT = 33  # times, of which the second largest has the usual size
_LEAST_SPAN, _MOST_CUTS = 20, 48


class Totals(NamedTuple):
    """Sums over the units of each *draw*: a time, or one unit that has no time."""

    times: Floats
    sizes: Floats
    losses: Floats
    models: Floats  # (models, draws): each one's loss
    payoffs: Floats  # (lines, draws)

    def take(self, draws: slice | Ints) -> "Totals":
        return Totals._make(part[..., draws] for part in self)

    @staticmethod
    def by_time(pieces: "list[Totals]") -> "Totals":
        """One draw for each time, in order."""
        whole = Totals._make(np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
        if (whole.times[1:] < whole.times[:-1]).any():
            whole = whole.take(np.argsort(whole.times, kind="stable"))
        firsts = np.flatnonzero(np.diff(whole.times, prepend=-np.inf))
        if len(firsts) == len(whole.times):
            return whole
        return Totals(whole.times[firsts], *(np.add.reduceat(p, firsts, -1) for p in whole[1:]))

    def spans(self, cuts: Ints, scale: float) -> Floats:
        return span_sums(self.sizes, self.losses, self.models, cuts, scale)


@dataclass(eq=False)
class Course:
    bets: dict[str, Bets]  # by the alarm's name
    history: History
    units: int = 0
    steps: int = 0
    filled: float = 0.0  # the draws, each as a share of the usual size
    sizes: Floats = field(default_factory=lambda: np.ones(_RECENT))  # of the latest times

    def advance(self, alarms: Alarms, draws: Totals, declared: int, scale: float) -> None:
        """One step for each time. ``declared`` is the most units that one was said to hold."""
        if not len(draws.times):
            return
        sizes = np.r_[self.sizes, draws.sizes]
        # The largest is passed over, or one backlog would make every later time count for little.
        second = rank_filter(sizes, -2, _RECENT) if sizes.max() > 1 else sizes
        usual = np.maximum(second[_RECENT // 2 :][: len(draws.sizes)], declared)
        edges = self.units + np.r_[0, draws.sizes.cumsum()].astype(np.int64)
        starts, peaks = start_weights(self.steps, len(usual)), np.zeros(len(usual))
        notable = []
        for name, bets in self.bets.items():
            gains = alarms.step_gains(name, draws.payoffs, draws.sizes, usual)
            threshold, silent = alarms.kinds[name].threshold, bets.alarm is None
            evidence = _follow(bets, gains, starts, threshold, edges, draws.times)
            peaks = np.maximum(peaks, evidence * _on_one_scale(alarms, name))
            if silent and bets.alarm is not None:
                notable += [bets.alarm.onset, bets.alarm.raised]
        self.steps, self.sizes = self.steps + len(usual), sizes[-_RECENT:]
        self.filled += float(np.minimum(draws.sizes / usual, 1).sum())
        self.record(draws, scale, peaks, notable)

    def bet_at_once(self, alarms: Alarms, bins: Floats, before: int, level: float) -> None:
        """One step for the units that were recorded after so many, and that have no times.

        Their order may be anything, so no bet starts among them, and nobody looks. ``level`` is
        the usual loss.
        """
        growth = alarms.log_growth(bins)
        for name, bets in self.bets.items():
            bets.settle(growth[alarms.kinds[name].lines], self.steps, before)
            if bets.alarm is None and bets.evidence >= alarms.kinds[name].threshold:
                alarm = bets.sound(self.units, None)
                if (rise := self.history.rise(alarm.onset, level)) is not None:
                    bets.alarm = replace(alarm, onset=rise, onset_time=None, by_order=True)
        self.history.peaks[-1] = max(
            bets.evidence * _on_one_scale(alarms, name) for name, bets in self.bets.items()
        )
        self.steps, self.filled = self.steps + 1, self.filled + self.units - before

    def record(
        self, draws: Totals, scale: float, peaks: Floats | None = None, notable: Sequence[int] = ()
    ) -> None:
        """Add to the history, where a span begins at each ``notable`` count of units."""
        firsts = self.units + draws.sizes.cumsum() - draws.sizes
        size = max(_LEAST_SPAN, int(firsts[-1]) // _MOST_CUTS)
        evenly = np.arange(self.units, max(self.units + 1, firsts[-1] - size // 2), size)
        cuts = np.unique(np.searchsorted(firsts, np.r_[evenly, notable]))
        cuts = cuts[cuts < len(firsts)]
        highest = np.full(len(cuts), np.nan) if peaks is None else np.maximum.reduceat(peaks, cuts)
        lasts = np.r_[cuts[1:], len(firsts)] - 1
        self.history.extend(draws.spans(cuts, scale), highest, draws.times[lasts])
        self.units += int(draws.sizes.sum())


def _on_one_scale(alarms: Alarms, name: str) -> float:
    """The factor that puts an alarm's evidence against the certificate's threshold."""
    return alarms.kinds[CERTIFICATE].threshold / alarms.kinds[name].threshold


def _follow(
    bets: Bets, gains: Floats, starts: Floats, threshold: float, edges: Ints, times: Floats
) -> Floats:
    """The evidence after each step. ``edges`` counts the units before each, and after the last."""
    from pacblend._monitor.kernel import follow

    done, evidence, gains = 0, np.empty(len(starts)), np.ascontiguousarray(gains)
    while done < len(starts):
        enough = threshold if bets.alarm is None else np.finfo(np.float64).max
        onsets = np.full(bets.wealth.shape, -1)
        done = follow(
            gains, starts, STAKES, bets.wealth, bets.streaks, onsets, evidence, done, enough
        )
        fresh = onsets >= 0
        bets.since[fresh], bets.since_time[fresh] = edges[onsets[fresh]], times[onsets[fresh]]
        if evidence[done - 1] >= enough:
            bets.sound(int(edges[done]), float(times[done - 1]))
    return evidence
