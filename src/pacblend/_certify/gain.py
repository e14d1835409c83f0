"""The certified gain over a baseline and, if there is none, the rows that would show one."""

import math
from bisect import bisect_left

import numpy as np

from pacblend._certify.bets import Wager
from pacblend._engine.extremes import EXCESS
from pacblend._engine.histogram import Histogram
from pacblend._statements import Gain
from pacblend._types import Floats

_MOST_ROWS = 1e15
_STEP = 1.05
_HEAVIEST = 0.5  # with a heavier tail there is no variance, and nothing to extrapolate from


def certified_gain(
    wager: Wager, excess: Histogram, aside: Floats, estimate: float, baseline: str, log_delta: float
) -> Gain | None:
    """From the blend's losses minus the baseline's, on the region and on units set ``aside``."""
    region, handicap = wager.region, wager.region.loss.handicap
    if not region.weight[0]:
        return None
    lower = _lowered(-wager.bound(excess, log_delta), np.maximum(aside, 0), region.units)
    lower, needed = lower / region.weight[lower > 0] - handicap, None
    projectable = wager.pairs and wager.scale and region.weight[1] < math.inf
    if lower <= 0 and estimate > handicap and projectable:
        needed = _units_needed(wager, excess, aside, log_delta)
    claim = region.claim
    return Gain(
        lower,
        estimate,
        baseline,
        needed,
        claim.delta,
        region.coverage,
        region.loss.name,
        claim.unit,
        claim.weighted,
        own_region=region.side == EXCESS,
    )


def _lowered(gain: float, losses: Floats, units: int) -> float:
    """The units set aside were picked for favouring the baseline, so what they lose is charged."""
    return min(gain, float(gain - (len(losses) * gain + losses.sum()) / units))


def _units_needed(wager: Wager, excess: Histogram, aside: Floats, log_delta: float) -> int | None:
    """A guess: the bound on a larger table with the same excesses, the rarest ones included.

    Unless a coverage was asked for, such a table sets aside a smaller share, so its cap is higher.
    """
    region, units = wager.region, wager.region.units
    values, masses = wager.atoms(excess)
    n, rare = wager.pairs / wager.orders, aside / wager.scale
    tail = _tail_index(values, masses, len(aside))

    def shown(times: float) -> bool:
        growth, then = 1.0, len(aside)
        if len(aside) and region.claim.coverage is None:
            then = max(then, region.claim.aside(region.loss, int(times * units)))
            growth = max(1.0, times * len(aside) / then) ** tail
        # A rare unit is kept once the cap has reached it, and is charged as it is now until then.
        inside = rare <= growth
        added = np.full(inside.sum(), times * n / region.kept)
        # Rarer ones than any seen come near the new cap, for the baseline and against it.
        unseen = np.full(2, then * (1 - 1 / growth) / 2)
        counts = np.r_[times * masses, added, unseen]
        larger = np.r_[values / growth, rare[inside] / growth, 1, -1]
        upper = growth * wager.upper(larger, counts, times * n + added.sum(), log_delta)
        return _lowered(-upper, aside[~inside], units) > region.loss.handicap * region.weight[1]

    steps = range(1, math.ceil(math.log(_MOST_ROWS / units, _STEP)))
    step = bisect_left(steps, True, key=lambda k: shown(_STEP**k))
    if step == len(steps):
        return None
    needed = math.ceil(units * _STEP ** steps[step])
    digit = 10 ** max(0, len(str(needed)) - 2)
    return -(-needed // digit) * digit


def _tail_index(values: Floats, masses: Floats, aside: int) -> float:
    """Hill's estimate of γ, where the value that a share p of units exceed grows like p^(−γ).

    The units set aside count as having reached the largest value that was kept.
    """
    order = np.argsort(-values)[: np.count_nonzero(values > 0)]
    top = order[masses[order].cumsum() <= 20 + 4 * aside]
    if len(top) < 2:
        return 0.0
    logs = np.log(values[top] / values[top[-1]])
    return min(_HEAVIEST, float((logs @ masses[top] + aside * logs[0]) / masses[top].sum()))
