"""The blend against a rival on the same rows: a ratio of risks, and its approximate interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pacblend._statements import FEWEST
from pacblend._types import Floats

_ROUNDING = 1e-9  # relative; a blend that is one model differs from it by less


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
    """Half the interval, by the jackknife, which widens where a few parts hold most of the loss."""
    parts = len(saved)
    if not saved.any():
        return 0.0
    if rival.max() >= 1 - _ROUNDING:
        return math.inf
    without = (saved.sum() - saved) / (1 - rival)
    # One more part could go the other way. Without this, 0 errors against 5 would look certain.
    unseen = saved @ saved / np.abs(saved).sum()
    return critical(parts) * float(np.sqrt((parts - 1) * without.var() + unseen * unseen))
