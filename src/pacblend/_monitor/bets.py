"""Bets against a claim that a mean is at most a *ceiling*, so that no bet can expect to gain.

Each alarm has a few *lines*, such as the caps on the loss. A line pays a unit's value over its
ceiling, and has a bet for each stake and each step at which it may start.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacblend._statements import Certificate
from pacblend._types import Floats, Ints

STAKES = np.array([0.75, 0.4, 0.25, 0.15, 0.08, 0.035, 0.012, 0.004])  # shares of the wealth
_CAPS = np.array([6.0, 18.0, 54.0, 162.0])
RICHEST = 1e100  # wealth stops here; giving some away is always safe
_LOWEST, HIGHEST = 2.0**-10, 2.0**20
_DROPPED_BITS = 44  # which leaves 256 bins to each doubling
_FIRST_BIN = int(np.float64(_LOWEST).view(np.int64)) >> _DROPPED_BITS
BINS = (int(np.float64(HIGHEST).view(np.int64)) >> _DROPPED_BITS) - _FIRST_BIN + 1
LEVELS = ((np.arange(BINS) + _FIRST_BIN) << _DROPPED_BITS).view(np.float64) * (np.arange(BINS) > 0)


class Odds(NamedTuple):
    """Lines on a capped loss. ``caps`` and ``ceilings`` are in units of ``bound``."""

    bound: float  # positive, even if the certificate's is 0
    caps: Floats
    ceilings: Floats

    @classmethod
    def against(cls, certificate: Certificate) -> "Odds":
        """Caps are for the share that a certificate leaves out. With none, a high one will do."""
        covered = certificate.coverage
        caps = _CAPS if covered < 1 else np.array([HIGHEST])
        return cls(max(certificate.upper, 1e-290), caps, covered + (1 - covered) * caps)

    def scaled(self, losses: Floats) -> Floats:
        return np.minimum(losses, HIGHEST * self.bound) / self.bound

    def payoffs(self, scaled: Floats) -> Floats:
        """(lines, losses): what a stake of 1 becomes."""
        return np.minimum(scaled, self.caps[:, None]) / self.ceilings[:, None]


def binned(values: Floats, weights: Floats | None = None) -> Floats:
    """How many of these values, of at most `HIGHEST`, round down to each of `LEVELS`."""
    bins = (values.view(np.int64) >> _DROPPED_BITS) - _FIRST_BIN
    return np.bincount(np.maximum(bins, 0, out=bins), weights, BINS).astype(np.float64)


def log_growth(payoffs: Floats, counts: Floats) -> Floats:
    """(lines, stakes): the log of what a bet is multiplied by, over so many of each payoff."""
    return np.einsum("...u,...us->...s", counts, np.log1p((payoffs[..., None] - 1) * STAKES))


def unspent(steps: Floats | Ints) -> Floats:
    """The start weight that is left after so many steps. Most is kept for a long watch."""
    return 0.3 / np.sqrt(np.sqrt(1.0 + steps)) + 0.7 / np.sqrt(1 + steps / 2000)


def start_weights(past: int, steps: int) -> Floats:
    return -np.diff(unspent(np.arange(past, past + steps + 1, dtype=np.float64)))


@dataclass(frozen=True, eq=False)
class Alarm:
    """Places are counts of the units before them."""

    raised: int
    raised_time: float | None
    evidence: float
    onset: int
    onset_time: float | None
    by_order: bool = False  # whether the onset rests on the order of rows that have no times
    line: int = 0  # the one with the richest bet


@dataclass(eq=False)
class Bets:
    """Those of one alarm. Each array is (lines, stakes)."""

    wealth: Floats  # summed over the starts
    streaks: Floats = field(repr=False)  # the most that any one start has been multiplied by
    since: Floats = field(repr=False)  # how many units came before that start
    since_time: Floats = field(repr=False)
    alarm: Alarm | None = None

    @classmethod
    def empty(cls, lines: int) -> "Bets":
        return cls(*np.zeros((4, lines, len(STAKES))))

    @property
    def evidence(self) -> float:
        return float(self.wealth.mean())

    def sound(self, units: int, time: float | None) -> Alarm:
        """The change is dated to the start of the richest bet's best run."""
        leader = int(self.wealth.argmax())
        onset, began = int(self.since.flat[leader]), float(self.since_time.flat[leader])
        when = None if np.isnan(began) else began
        self.alarm = Alarm(units, time, self.evidence, onset, when, line=leader // len(STAKES))
        return self.alarm

    def settle(self, growth: Floats, steps: int, units: int) -> None:
        """One step with no time, after so many steps and units."""
        fresh = self.streaks <= 1
        self.since[fresh], self.since_time[fresh] = units, np.nan
        factors = np.exp(np.minimum(growth, np.log(RICHEST)))
        self.streaks = np.minimum(np.maximum(self.streaks, 1) * factors, RICHEST)
        self.wealth = np.minimum((self.wealth + start_weights(steps, 1)) * factors, RICHEST)
