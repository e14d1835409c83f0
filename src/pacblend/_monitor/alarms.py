"""The alarms of a watch: the guaranteed one on the certificate, and those on the usual errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacblend._estimate.usual import ErrorLimit
from pacblend._monitor.bets import LEVELS, Odds, log_growth
from pacblend._monitor.watched import certificate_of
from pacblend._result.result import Result
from pacblend._result.strays import usual_at_fit
from pacblend._types import Floats

CERTIFICATE = "certificate"
_HARMS = ("worse", "biased", "behind")
_TWO_SIDED = ("biased", "behind")  # whose measure is a signed difference
_LEAST_REACH, _REACH_OF_ONE = 0.5, 4.0  # in standard deviations of one unit


class Kind(NamedTuple):
    lines: slice  # among all the watch's
    threshold: float
    limits: tuple[ErrorLimit, ...] = ()


@dataclass(frozen=True)
class Alarms:
    odds: Odds
    kinds: dict[str, Kind]

    @classmethod
    def of(cls, result: Result, alpha: float) -> "Alarms":
        """The certificate's alarm has all of ``alpha``, and the others share as much again."""
        odds, limits = Odds.against(certificate_of(result)), usual_at_fit(result).limits
        kinds = {CERTIFICATE: Kind(slice(0, first := len(odds.caps)), 1 / alpha)}
        for harm in _HARMS:
            if chosen := tuple(limit for limit in limits if limit.harm == harm):
                lines = slice(first, first := first + len(chosen))
                kinds[harm] = Kind(lines, len(_HARMS) / alpha, chosen)
        return cls(odds, kinds)

    @property
    def limits(self) -> list[ErrorLimit]:
        return [limit for kind in self.kinds.values() for limit in kind.limits]

    def values(self, measures: Floats) -> Floats:
        """(1 + limits, units): the scaled loss, and each limit's payoff, which is 1 if unknown."""
        payoffs = (limit.scaled(measures) / limit.ceiling for limit in self.limits)
        values = np.array([self.odds.scaled(measures[:, 0]), *payoffs])
        np.copyto(values[1:], 1.0, where=np.isnan(values[1:]))
        return values

    def payoffs(self, values: Floats) -> Floats:
        """(lines, units)."""
        return np.vstack([self.odds.payoffs(values[0]), values[1:]])

    def log_growth(self, bins: Floats) -> Floats:
        """(lines, stakes), over independent units whose `values` are counted in these bins."""
        used = np.flatnonzero(bins.any(axis=0))
        levels, counts = LEVELS[used], bins[:, used]
        capped = log_growth(self.odds.payoffs(levels), counts[0])
        return np.vstack([capped, log_growth(levels, counts[1:])])

    def step_gains(self, name: str, payoffs: Floats, sizes: Floats, usual: Floats) -> Floats:
        """(lines, steps), from each time's total payoffs, its size, and the size that was usual.

        A time's size may go with its luck. So a loss is divided by the size that was known before
        it, and only a gain, which this can but lessen, by its own if that is larger.
        """
        kind = self.kinds[name]
        totals = payoffs[kind.lines] - sizes
        if (usual == 1).all() and (sizes == 1).all():
            return totals
        gains = np.minimum(totals / usual, totals / np.maximum(usual, sizes))
        if name not in _TWO_SIDED:
            return gains
        # The mean of many units seldom nears the ends of its scale. Clipping it nearer to its
        # ceiling, alike on both sides, allows far larger stakes.
        spreads = np.array([[limit.deviation / limit.ceiling] for limit in kind.limits])
        reach = spreads * np.maximum(_LEAST_REACH, _REACH_OF_ONE / np.sqrt(sizes))
        return np.where(sizes > 1, (gains / reach.clip(1e-9, 1)).clip(-1, 1), gains)
