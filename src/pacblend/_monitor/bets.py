"""Bets against a certificate: one for each cap on the loss, stake, and step at which it starts.

Losses are in units of the certificate's bound. Under the certificate a capped loss has a mean of
at most its *ceiling*, so no bet can expect to gain.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacblend._statements import Certificate
from pacblend._types import Floats, Ints

STAKES = np.array([0.75, 0.4, 0.25, 0.15, 0.08, 0.035, 0.012, 0.004])  # shares of the wealth
_CAPS = np.array([6.0, 18.0, 54.0, 162.0])
RICHEST = 1e100  # wealth stops here; giving some away is always safe
_LOWEST, _HIGHEST = 2.0**-10, 2.0**20
_DROPPED_BITS = 44  # which leaves 256 bins to each doubling
_FIRST_BIN = int(np.float64(_LOWEST).view(np.int64)) >> _DROPPED_BITS
BINS = (int(np.float64(_HIGHEST).view(np.int64)) >> _DROPPED_BITS) - _FIRST_BIN + 1
LEVELS = ((np.arange(BINS) + _FIRST_BIN) << _DROPPED_BITS).view(np.float64) * (np.arange(BINS) > 0)


class Odds(NamedTuple):
    bound: float  # positive, even if the certificate's is 0
    caps: Floats
    ceilings: Floats

    @classmethod
    def against(cls, certificate: Certificate) -> "Odds":
        """Caps are for the share that a certificate leaves out. With none, a high one will do."""
        covered = certificate.coverage
        caps = _CAPS if covered < 1 else np.array([_HIGHEST])
        return cls(max(certificate.upper, 1e-290), caps, covered + (1 - covered) * caps)

    def by_bet(self) -> list[Floats]:
        """The cap, the ceiling and the stake of each bet."""
        grids = np.broadcast_arrays(self.caps[:, None], self.ceilings[:, None], STAKES)
        return [grid.flatten() for grid in grids]

    def scaled(self, losses: Floats) -> Floats:
        return np.minimum(losses, _HIGHEST * self.bound) / self.bound

    def gains(self, scaled: Floats) -> Floats:
        """(losses, caps): what each pays for a stake of 1. It is at least −1."""
        return np.minimum(scaled[:, None], self.caps) / self.ceilings - 1


def binned(scaled: Floats) -> Ints:
    """How many losses round down to each of `LEVELS`."""
    bins = (scaled.view(np.int64) >> _DROPPED_BITS) - _FIRST_BIN
    return np.bincount(np.maximum(bins, 0, out=bins), minlength=BINS)


def log_growth(gains: Floats, counts: Floats | Ints) -> Floats:
    """(caps, stakes): the log of what a bet is multiplied by, over so many of each gain."""
    return np.tensordot(counts, np.log1p(gains[:, :, None] * STAKES), 1)


def unspent(steps: Floats | Ints) -> Floats:
    """The start weight that is left after so many steps. Most is kept for a long watch."""
    return 0.3 / np.sqrt(np.sqrt(1.0 + steps)) + 0.7 / np.sqrt(1 + steps / 2000)


def start_weights(past: int, steps: int) -> Floats:
    return -np.diff(unspent(np.arange(past, past + steps + 1, dtype=np.float64)))


@dataclass(eq=False)
class Purse:
    """Each array is (caps, stakes)."""

    wealth: Floats  # summed over the starts
    streaks: Floats = field(repr=False)  # the most that any one start has been multiplied by
    since: Floats = field(repr=False)  # how many units came before that start
    since_time: Floats = field(repr=False)

    @classmethod
    def empty(cls, odds: Odds) -> "Purse":
        return cls(*np.zeros((4, len(odds.caps), len(STAKES))))

    @property
    def evidence(self) -> float:
        return float(self.wealth.mean())

    def onset(self) -> tuple[int, float]:
        """Where the richest bet's best run began, and when."""
        leader = self.wealth.argmax()
        return int(self.since.flat[leader]), float(self.since_time.flat[leader])

    def settle(self, growth: Floats, steps: int, units: int) -> None:
        """One step with no time, after so many steps and units."""
        fresh = self.streaks <= 1
        self.since[fresh], self.since_time[fresh] = units, np.nan
        factors = np.exp(np.minimum(growth, np.log(RICHEST)))
        self.streaks = np.minimum(np.maximum(self.streaks, 1) * factors, RICHEST)
        self.wealth = np.minimum((self.wealth + start_weights(steps, 1)) * factors, RICHEST)
