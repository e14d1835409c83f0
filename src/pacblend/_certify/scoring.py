"""The last pass: the stages' losses on the rows that they did not see."""

from typing import Protocol, Self

import numpy as np

from pacblend._certify.diagnostics import Watch
from pacblend._certify.region import Region
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.histogram import Histogram
from pacblend._engine.passes import Pass
from pacblend._stages.fitted import Scorer
from pacblend._types import Floats


class Rider(Protocol):
    """A mergeable summary that shares the scoring pass, and plays no part in any bound."""

    @property
    def blends(self) -> Floats:
        """(BUCKETS, blends, models): weights whose terms it takes, if the kernel can add them."""

    def fresh(self) -> Self:
        """An empty one for a run of rows."""

    def take(self, bucketed: Bucketed, blended: Floats | None) -> None: ...

    def merge(self, later: Self) -> None: ...


class Scores(Pass):
    """Histograms for the certificate and the gain, and the sum behind the estimate."""

    def __init__(
        self, task: Task, scorer: Scorer, region: Region, watch: Watch, rider: Rider | None = None
    ) -> None:
        super().__init__(task)
        self.scorer, self.cut, self.watch = scorer, region.cut, watch.fresh()
        self.rider = rider and rider.fresh()
        self.blends = scorer.blends
        if self.blends is not None and rider is not None:
            self.blends = np.concatenate([self.blends, rider.blends], axis=1)
        self.losses = Histogram(region.scale, task.compiled)
        self.differences = Histogram(region.scale, task.compiled)
        self.pairs = 0.0  # in the histograms
        self.total, self.all_pairs = 0.0, 0.0  # the estimate counts the units set aside too

    def take(self, bucketed: Bucketed) -> None:
        scored = self.scorer.scored
        own, riding = np.split(bucketed.terms, [scored.shape[1]], axis=2)
        if self.rider:
            self.rider.take(bucketed, riding if bucketed.blended else None)
        losses = self.task.loss.value(own if bucketed.blended else self.scorer.terms(bucketed))
        differences = (
            None if bucketed.row_baseline is None else losses - bucketed.row_baseline[:, None]
        )
        for bucket, rows in bucketed.spans():
            for order in np.flatnonzero(~scored[bucket]):
                losses[rows, order] = 0
                if differences is not None:
                    differences[rows, order] = 0
        losses, aside, uses = (
            bucketed.mean(losses),
            bucketed.from_rank(self.cut),
            scored.sum(axis=1),
        )
        self.total += losses.sum()
        self.all_pairs += bucketed.counts @ uses
        self.pairs += bucketed.counts_without(aside) @ uses
        self.watch.take(bucketed, losses, uses, aside)
        losses[aside] = 0
        self.losses.add(losses)
        if differences is not None:
            differences = bucketed.mean(differences)
            differences[aside] = 0
            self.differences.add(differences)

    def absorb(self, later: Self) -> None:
        self.losses.merge(later.losses)
        self.differences.merge(later.differences)
        self.watch.merge(later.watch)
        if self.rider and later.rider:
            self.rider.merge(later.rider)
        self.pairs += later.pairs
        self.total += later.total
        self.all_pairs += later.all_pairs

    @property
    def error_rate(self) -> float | None:
        return self.watch.mistakes / self.units if self.task.loss.classifies else None

    @property
    def estimate(self) -> float:
        """The mean loss or, for a vote, the error rate, which is what its certificate bounds."""
        if self.task.loss.votes:
            return self.watch.mistakes / self.units
        return float(self.total / self.all_pairs)
