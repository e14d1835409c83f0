"""From the values that stages scored on a region to a bound on their mean."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pacblend._certify.region import Region
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.histogram import Histogram
from pacblend._stages.fitted import Stages
from pacblend._types import Floats
from pacblend.bounds._wealth import default_stakes, log_growth, wealth_bound

_STAKES = 48
_BOLDEST = 0.999
_LIKELIEST, _BY_CUTS = 0.8, 2.6  # times the cap, the best stake is near the lesser of 0.8, 2.6/√k
_WIDTH = 0.15  # of the prior, in the stake's logarithm
_DEPTH = 2.0**24  # how many times its cap an excess may fall below 0 before it is rounded up


def region_stakes(
    region: Region, n: float, log_delta: float, blend: bool, roomy: bool = False
) -> tuple[Floats, Floats]:
    """Stakes times the least cap, and their masses. They depend on the units set aside alone.

    They are ``roomy`` for stages that add a correction to a blend, whose caps are higher.
    """
    if len(region.aside) < (1 if roomy else 2):
        return default_stakes(n, math.exp(max(log_delta, -700)))
    least = region.caps.min()
    guess = np.square(least / region.caps)  # a blend mostly holds the models with low caps
    # A bound that goes through single models is capped by the worst that has any weight.
    likely = region.limits.blend(guess / guess.sum()) if blend else np.unique(region.caps)
    if roomy:
        likely = region.limits.corrected(guess / guess.sum())
    caution = -math.log(min(_LIKELIEST, _BY_CUTS / math.sqrt(len(region.aside))))
    span = math.log(region.caps.max()) - math.log(least) + math.log(n + 1) / 2 + 6
    steps = np.geomspace(1, 1 + span, _STAKES) - 1
    # On many rows with light tails, the best stake lies far below that.
    wider = _WIDTH + max(0.0, math.log(n + 1) / 2 - 3.8 - caution) / 2
    edges = np.r_[0, (steps[1:] + steps[:-1]) / 2, np.inf] - caution
    edges = edges - (np.log(np.reshape(likely, (-1, 1))) - math.log(least))
    widths = np.where(edges > 0, wider, _WIDTH)
    masses = np.diff(widths * np.arctan(edges / widths)).sum(axis=0)
    return _BOLDEST * np.exp(-steps), masses / masses.sum()


def surviving_stakes(
    region: Region,
    n: float,
    log_delta: float,
    ratio: float,
    blend: bool = True,
    roomy: bool = False,
) -> tuple[Floats, Floats]:
    """Stakes on values over ``ratio`` times the least cap. The rest forfeit their mass."""
    stakes, prior = region_stakes(region, n, log_delta, blend, roomy)
    safe = stakes * ratio < 1
    return stakes[safe] * ratio, prior[safe]


@dataclass(frozen=True, eq=False)
class Wager:
    """The terms of one bet, settled before any unit is scored."""

    region: Region
    factors: Floats  # (BUCKETS, orders): what a pair's value is multiplied by; 0 if not scored
    pairs: float  # scored (order, unit) pairs in the region
    orders: int
    cap: float  # of the shipped predictor
    least: float  # the cap that stakes are measured in
    scale: float  # no multiplied value exceeds it
    unseen: float = 0.0  # the blend's share from stages that score no unit of the region
    worst: float = 0.0  # those stages' largest cap
    roomy: bool = False  # see `region_stakes`
    planned: float | None = None  # the units that the stakes are for, if not those that are scored

    @property
    def per_order(self) -> float:
        return self.pairs / self.orders

    @classmethod
    def on_one(cls, region: Region) -> Self:
        """For one predictor that scores every unit."""
        cap = float(region.caps.max())
        return cls(region, np.ones((BUCKETS, 1)), region.kept, 1, cap, cap, cap)

    @classmethod
    def on_stages(
        cls, region: Region, stages: Stages, counts: Floats, inside: Floats, roomy: bool = False
    ) -> Self:
        """The blend weights its stages by ``counts`` units a bucket, of which some are ``inside``.

        Each stage's units inside the region stand in for all that it counted.
        """
        counted, kept = stages.pairs(counts), stages.pairs(inside)
        caps = stages.caps(region.limits)
        if not kept.any():
            most = float(max(region.caps.max(), caps.max()))
            return cls(region, 1.0 * stages.scored, 0.0, len(kept), most, most, most)
        seen = counted[kept > 0].sum()
        factors = np.where(kept > 0, counted / np.maximum(kept, 1) * (kept.sum() / seen), 0)
        least = float(region.caps.min() * factors.max())
        return cls(
            region,
            stages.by_bucket(factors) * stages.scored,
            float(kept.sum()),
            len(kept),
            cap=float(np.clip(np.average(caps, weights=counted), caps.min(), caps.max())),
            least=least,
            scale=max(least, float((factors * caps).max())),
            unseen=float(1 - seen / counted.sum()),
            worst=float(caps[(kept == 0) & (counted > 0)].max(initial=0)),
            roomy=roomy,
        )

    def histogram(self, excess: bool, compiled: bool = False) -> Histogram:
        deep = excess and self.region.coverage < 1
        return Histogram(self.scale * (_DEPTH if deep else 1), compiled)

    def atoms(self, histogram: Histogram) -> tuple[Floats, Floats]:
        """Values over `scale`, and how many units of an average order have each."""
        values, masses = histogram.atoms()
        values = values * (histogram.scale / self.scale if self.scale else 1)
        return np.minimum(values, 1), masses / self.orders  # only rounding can take one past 1

    def upper(self, values: Floats, masses: Floats, n: float, log_delta: float) -> float:
        """The bound on the predictor's mean value, from the `atoms` of ``n`` units."""
        if n <= 0 or self.scale == 0:
            return self.cap
        stakes, prior = surviving_stakes(
            self.region, self.planned or n, log_delta, self.scale / self.least, roomy=self.roomy
        )
        if not len(stakes):
            return self.cap
        low = 0.0 if values.min(initial=0) >= 0 else min(-1.0, values.min())
        growth = log_growth(values, masses, stakes)
        upper = self.scale * wealth_bound(growth, n, stakes, prior, -log_delta, low)
        return min(self.cap, (1 - self.unseen) * upper + self.unseen * self.worst)

    def bound(self, histogram: Histogram, log_delta: float) -> float:
        return self.upper(*self.atoms(histogram), self.per_order, log_delta)
