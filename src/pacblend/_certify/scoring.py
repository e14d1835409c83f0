"""The last pass: the stages' losses on the rows that they did not see."""

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np

from pacblend._certify.bets import Wager
from pacblend._certify.diagnostics import Diagnosis
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.passes import Pass
from pacblend._stages.fitted import Scorer
from pacblend._types import Floats, Ints


class Observer(Protocol):
    """A mergeable summary that shares the scoring pass, and plays no part in any bound."""

    @property
    def blends(self) -> Floats:
        """(BUCKETS, blends, models): weights whose terms it takes, if the kernel can add them."""

    @property
    def models(self) -> Ints | None:
        """The only ones that it looks at on a large table, or None for all."""

    def fresh(self) -> Self:
        """An empty one for a run of rows."""

    def take(self, bucketed: Bucketed, blended: Floats | None) -> None: ...

    def merge(self, later: Self) -> None: ...


class ScoringPass(Pass):
    """A histogram for each wager, the risk's and then the gain's, and the sums behind estimates."""

    def __init__(
        self,
        task: Task,
        scorer: Scorer,
        wagers: Sequence[Wager],
        diagnosis: Diagnosis,
        observer: Observer | None = None,
    ) -> None:
        super().__init__(task)
        self.scorer, self.wagers, self.diagnosis = scorer, wagers, diagnosis.fresh()
        self.observer = observer and observer.fresh()
        self.blends = scorer.blends
        if self.blends is not None and observer is not None:
            self.blends = np.concatenate([self.blends, observer.blends], axis=1)
        self.histograms = [wager.histogram(k > 0, task.compiled) for k, wager in enumerate(wagers)]
        self.aside = [np.empty(0)]  # the shipped predictor's excess on the gain's units set aside
        self.total = self.rival_total = self.all_pairs = self.mass = 0.0  # over every unit

    def take(self, bucketed: Bucketed) -> None:
        scored = self.scorer.scored
        blended = bucketed.terms if bucketed.blended else None
        if blended is None and self.blends is not None:
            blended = bucketed.blend(bucketed.terms, self.blends)
        if self.observer:
            self.observer.take(
                bucketed, None if blended is None else blended[..., scored.shape[1] :]
            )
        terms = self.scorer.terms(bucketed) if blended is None else blended[..., : scored.shape[1]]
        losses = self.task.loss.value(terms)
        losses, uses = bucketed.mean(losses), scored.sum(axis=1)
        losses *= np.repeat(scored, bucketed.counts, axis=0)
        self.total += losses.sum()
        self.all_pairs += bucketed.masses @ uses
        self.mass += bucketed.masses.sum()
        self.diagnosis.take(bucketed, losses, uses)
        if self.wagers:
            self._tally(bucketed, 0, losses)
        if len(self.wagers) > 1:
            assert bucketed.row_baseline is not None
            rival = bucketed.mean(bucketed.row_baseline)
            self.rival_total += rival @ np.repeat(uses, bucketed.counts)
            aside = self._tally(bucketed, 1, losses - rival[:, None])
            if len(aside):
                self.aside.append(self._shipped(bucketed, aside) - rival[aside])

    def _tally(self, bucketed: Bucketed, place: int, values: Floats) -> Ints:
        wager = self.wagers[place]
        weighted = np.repeat(wager.factors, bucketed.counts, axis=0)
        weighted *= values
        aside = bucketed.among(wager.region.aside)
        weighted[aside] = 0
        self.histograms[place].add(weighted)
        return aside

    def _shipped(self, bucketed: Bucketed, units: Ints) -> Floats:
        loss, predictor, rows = self.task.loss, self.diagnosis.predictor, bucketed.rows_of(units)
        batch = bucketed.batch.rows(bucketed.rows[rows])
        cells = np.asarray(batch.predictions)[:, predictor.columns]
        losses = np.zeros(len(bucketed.rows))
        losses[rows] = loss.row_losses(predictor.apply(loss, cells, batch.context), batch.y)
        return bucketed.mean(losses)[units]

    def absorb(self, later: Self) -> None:
        for histogram, more in zip(self.histograms, later.histograms, strict=True):
            histogram.merge(more)
        self.diagnosis.merge(later.diagnosis)
        if self.observer and later.observer:
            self.observer.merge(later.observer)
        self.aside += later.aside
        self.total += later.total
        self.rival_total += later.rival_total
        self.all_pairs += later.all_pairs
        self.mass += later.mass

    @property
    def error_rate(self) -> float | None:
        return self.diagnosis.mistakes / self.mass if self.task.loss.classifies else None

    @property
    def estimate(self) -> float:
        """The mean loss or, for a vote, the error rate, which is what its certificate bounds."""
        if self.task.loss.votes:
            return self.diagnosis.mistakes / self.mass
        return float(self.total / self.all_pairs)
