"""The past of a watch, as a bounded number of spans of consecutive units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pacblend._types import Floats, Ints

_MOST_SPANS = 64
_FEWEST_DRAWS = 10  # for an interval
_PLAIN_STEP = 25  # twice the log of a likelihood ratio
_TOTALS = 6


class DrawSums(NamedTuple):
    """Sums over *draws*: the units that share a time, or one unit if it has no time."""

    units: float
    draws: float
    loss: float
    squares: float  # of a draw's total loss, in units of `loss_scale`
    products: float  # of that total and the draw's size
    squared_sizes: float
    models: Floats  # each model's total loss

    @classmethod
    def of(cls, sums: Floats) -> "DrawSums":
        """From one line of sums for each span."""
        total = sums.sum(axis=0)
        return cls._make([*total[:_TOTALS].tolist(), total[_TOTALS:]])

    @property
    def mean(self) -> float:
        return self.loss / self.units

    def relative_error(self, scale: float) -> float | None:
        """The mean's standard error over the mean, if there is enough to tell it from."""
        mean = self.mean / scale
        if self.draws < _FEWEST_DRAWS or not 0 < mean < 1e100:
            return None
        spread = self.squares - 2 * mean * self.products + mean**2 * self.squared_sizes
        return float(np.sqrt(max(0, spread) * self.draws / (self.draws - 1)) / self.units / mean)

    def interval(self, scale: float) -> tuple[float, float] | None:
        """Approximate, at 95%. It is even on the log scale, since losses are skewed."""
        if (error := self.relative_error(scale)) is None:
            return None
        factor = float(np.exp(stdtrit(self.draws - 1, 0.975) * error))
        return self.mean / factor, self.mean * factor


def span_sums(sizes: Floats, losses: Floats, models: Floats, cuts: Ints, scale: float) -> Floats:
    """A `DrawSums` for each span, from each draw's totals. ``cuts`` are the spans' first draws."""
    scaled = np.minimum(losses, 1e120 * scale) / scale
    parts = (sizes, np.ones(len(sizes)), losses, scaled**2, scaled * sizes, sizes**2, *models)
    return np.column_stack([np.add.reduceat(part, cuts) for part in parts])


@dataclass(eq=False)
class History:
    sums: Floats  # (spans, fields of a `DrawSums`)
    peaks: Floats  # the most evidence at any look within each; NaN if there was no look
    times: Floats  # of each one's last unit; NaN if it had none

    @classmethod
    def empty(cls, models: int) -> "History":
        return cls(np.empty((0, _TOTALS + models)), np.empty(0), np.empty(0))

    @property
    def ends(self) -> Floats:
        return self.sums[:, 0].cumsum()

    def since(self, units: int) -> DrawSums:
        """The spans that lie mostly after so many units, or else the last."""
        later = self.ends - self.sums[:, 0] / 2 >= units
        later[-1] = True
        return DrawSums.of(self.sums[later])

    def rise(self, units: int, level: float) -> int | None:
        """After so many units: where the loss plainly steps up from about this level or less."""
        sums = self.sums[self.ends > units]
        sizes, losses = sums[:, 0].cumsum(), sums[:, 2].cumsum() + level
        rest = sizes[-1] - sizes[:-1]
        before, after = losses[:-1] / sizes[:-1], (losses[-1] - losses[:-1] + level) / rest
        plain = (before < 1.25 * level) & (after > 1.5 * before)
        if not plain.any():
            return None
        misfits = sizes[:-1] * np.log(before) + rest * np.log(after)  # as for two variances
        best = int(misfits.argmin())
        saved = sizes[-1] * np.log(losses[-1] / sizes[-1]) - misfits[best]
        return int(self.ends[-1] - rest[best]) if plain[best] and saved > _PLAIN_STEP else None

    def extend(self, sums: Floats, peaks: Floats, times: Floats) -> None:
        """Add spans, and join old ones more readily than recent ones."""
        self.sums = np.vstack([self.sums, sums])
        self.peaks, self.times = np.r_[self.peaks, peaks], np.r_[self.times, times]
        while len(self.sums) > _MOST_SPANS:
            sizes = self.sums[:-1, 0] + self.sums[1:, 0]
            ends = self.ends
            ages = ends[-1] - ends[1:] + sizes / 2
            self._join(int(np.argmin(sizes / np.sqrt(ages))))

    def evened(self, most: int) -> "History":
        """With spans of about equal size."""
        places = (self.ends - self.sums[:, 0] / 2) * most // self.ends[-1]
        firsts = np.unique(places, return_index=True)[1]
        lasts = np.r_[firsts[1:], len(places)] - 1
        peaks = np.fmax.reduceat(self.peaks, firsts)
        return History(np.add.reduceat(self.sums, firsts), peaks, self.times[lasts])

    def _join(self, first: int) -> None:
        self.sums[first + 1] += self.sums[first]
        self.peaks[first + 1] = np.fmax(*self.peaks[first : first + 2])
        kept = np.arange(len(self.sums)) != first
        self.sums, self.peaks, self.times = self.sums[kept], self.peaks[kept], self.times[kept]
