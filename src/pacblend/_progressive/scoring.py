"""The last pass: the stages' losses on the rows that they did not see."""

from typing import Self

import numpy as np

from pacblend._losses import Tandem
from pacblend._progressive.certificate import Region
from pacblend._progressive.diagnostics import Watch
from pacblend._progressive.histogram import Histogram
from pacblend._progressive.job import Folded, Job
from pacblend._progressive.passes import Pass
from pacblend._progressive.stages import Scorer


class Scores(Pass):
    """Histograms for the certificate and the gain, and the sum behind the estimate."""

    def __init__(self, job: Job, scorer: Scorer, region: Region, watch: Watch) -> None:
        super().__init__(job)
        self.scorer, self.cut, self.watch = scorer, region.cut, watch.fresh()
        self.blends = scorer.blends
        self.losses = Histogram(region.scale, job.compiled)
        self.differences = Histogram(region.scale, job.compiled)
        self.pairs = 0.0  # in the histograms
        self.total, self.all_pairs = 0.0, 0.0  # the estimate counts the units set aside too

    def take(self, folded: Folded) -> None:
        scored = self.scorer.scored
        losses = self.job.loss.value(folded.terms if folded.blended else self.scorer.terms(folded))
        differences = None if folded.row_baseline is None else losses - folded.row_baseline[:, None]
        for fold, rows in folded.spans():
            for order in np.flatnonzero(~scored[fold]):
                losses[rows, order] = 0
                if differences is not None:
                    differences[rows, order] = 0
        losses, aside, uses = folded.mean(losses), folded.from_rank(self.cut), scored.sum(axis=1)
        self.total += losses.sum()
        self.all_pairs += folded.counts @ uses
        self.pairs += folded.counts_without(aside) @ uses
        self.watch.take(folded, losses, uses, aside)
        losses[aside] = 0
        self.losses.add(losses)
        if differences is not None:
            differences = folded.mean(differences)
            differences[aside] = 0
            self.differences.add(differences)

    def absorb(self, later: Self) -> None:
        self.losses.merge(later.losses)
        self.differences.merge(later.differences)
        self.watch.merge(later.watch)
        self.pairs += later.pairs
        self.total += later.total
        self.all_pairs += later.all_pairs

    @property
    def error_rate(self) -> float | None:
        return self.watch.mistakes / self.units if self.job.loss.classifies else None

    @property
    def estimate(self) -> float:
        """The mean loss or, for a vote, the error rate, which is what its certificate bounds."""
        if isinstance(self.job.loss, Tandem):
            return self.watch.mistakes / self.units
        return float(self.total / self.all_pairs)
