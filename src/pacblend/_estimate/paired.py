"""The blend against a rival on the same rows: a ratio of risks, and its approximate interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pacblend._improvement import FEWEST
from pacblend._types import Floats

_ROUNDING = 1e-9  # relative; a blend that is one model differs from it by less
_PER_EXCESS, _MOST_TIMES = 10.0, 3.0  # how bad the unseen part is, in units of the worst one


class Share(NamedTuple):
    """One minus the blend's loss over the rival's."""

    share: float | None
    low: float | None = None
    high: float | None = None


def critical(parts: int) -> float:
    """How many standard errors lie on each side of a 95% interval."""
    return float(stdtrit(parts - 1, 0.975))


def share_saved(blend: Floats, rival: Floats) -> Share:
    """From the total loss of each on independent parts: rows, groups or sets of them."""
    found = _jackknifed(blend, rival)
    return found if found.low is None else found._replace(low=found.low - caution(blend, rival))


def caution(blend: Floats, rival: Floats) -> float:
    """How far the interval's lower end falls on account of a part that has not been seen.

    Most samples miss the rarest errors, and so flatter whichever side has the heavier tail. As far
    as that is the blend, its lead must survive one more part, worse than its worst.
    """
    if not (blend.sum() > 0 and (plain := _jackknifed(blend, rival).low) is not None):
        return 0.0
    count = max(2, math.isqrt(len(blend)) // 2)
    ours, theirs = (
        np.partition(side, -count)[-count:].sum() / side.sum() for side in (blend, rival)
    )
    times = min(_PER_EXCESS * (ours / theirs - 1), _MOST_TIMES)
    if (unseen := max(times, 0) * (blend - rival).max()) <= _ROUNDING * rival.max():
        return 0.0
    low = _jackknifed(np.r_[blend, unseen], np.r_[rival, 0]).low
    return 0.0 if low is None else max(plain - low, 0.0)


def _jackknifed(blend: Floats, rival: Floats) -> Share:
    total = float(rival.sum())
    if total <= 0:
        return Share(None)
    with np.errstate(all="ignore"):  # a ratio that overflows, or hangs on one part, is refused
        rival, saved = rival / total, (rival - blend) / total
        saved[np.abs(saved) <= _ROUNDING * rival] = 0
        share = min(float(saved.sum()), 1.0)
        reach = _reach(saved, rival) if len(saved) >= FEWEST else math.inf
    if not math.isfinite(share):
        return Share(None)
    if not math.isfinite(reach):
        return Share(share)
    return Share(share, share - reach, min(share + reach, 1.0))


def _reach(saved: Floats, rival: Floats) -> float:
    """Half the interval. The jackknife widens it where a few parts hold most of the loss."""
    parts = len(saved)
    if not saved.any():
        return 0.0
    if rival.max() >= 1 - _ROUNDING:
        return math.inf
    without = (saved.sum() - saved) / (1 - rival)
    # One more part could go the other way. Without this, 0 errors against 5 would look certain.
    unseen = saved @ saved / np.abs(saved).sum()
    return critical(parts) * float(np.sqrt((parts - 1) * without.var() + unseen * unseen))


def standard_error(losses: Floats, weights: Floats) -> float:
    """Of the risk, from the total loss and weight of independent parts."""
    total, parts = float(losses.sum()), len(losses)
    if parts < 2 or not total:
        return total / float(weights.sum())
    gaps = losses / total - weights / weights.sum()
    return total / float(weights.sum()) * math.sqrt(gaps @ gaps * parts / (parts - 1))
