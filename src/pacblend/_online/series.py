"""The series seen so far, and the memory's cell and pools for each of their steps ahead."""

from dataclasses import dataclass

import numpy as np

from pacblend._keys import JOINT, Labels, combinations, matches
from pacblend._types import Ints

SERIES, STEP, POOLS = range(3)  # the columns of `SeriesIndex.cells`; the three pools come last


@dataclass(frozen=True)
class SeriesIndex:
    """A series' first key has a pool of its own. Its other keys and its step share another."""

    series: list[str]
    pools: list[str]
    cells: Ints

    @classmethod
    def blank(cls) -> "SeriesIndex":
        return cls([], ["all"], np.zeros((0, POOLS + 3), np.intp))

    def codes(self, labels: Labels | None, rows: int) -> Ints:
        """Each row's place among the series, or -1."""
        labels = labels or Labels([""], np.zeros(rows, np.intp))
        known = {name: code for code, name in enumerate(self.series)}
        return np.array([known.get(name, -1) for name in labels.names], np.intp)[labels.codes]

    def admitting(self, labels: Labels | None, steps: Ints) -> tuple["SeriesIndex", Ints]:
        """With each row's cell. New ones are numbered in the order of the rows."""
        labels = labels or Labels([""], np.zeros(len(steps), np.intp))
        groups, firsts = combinations(labels.codes, steps)
        wanted = [self.codes(labels.take(firsts), len(firsts)), steps[firsts]]
        cells = matches(wanted, [self.cells[:, SERIES], self.cells[:, STEP]])
        new = np.flatnonzero(cells < 0)
        if not len(new):
            return self, cells[groups]
        new = new[np.argsort(firsts[new])]
        cells[new] = len(self.cells) + np.arange(len(new))
        series, pools = ({name: at for at, name in enumerate(v)} for v in (self.series, self.pools))
        added = []
        for code, step in zip(labels.codes[firsts[new]], steps[firsts[new]], strict=True):
            first, _, rest = labels.names[code].partition(JOINT)
            place = series.setdefault(labels.names[code], len(series))
            names = ("all", f"series {first}", f"step {step} {rest}")
            added.append([place, step, *(pools.setdefault(name, len(pools)) for name in names)])
        return SeriesIndex(list(series), list(pools), np.vstack([self.cells, added])), cells[groups]
