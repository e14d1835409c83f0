"""A predictor that was chosen on these very rows: its loss on them and, if convex, its certificate.

Both certificates are betting bounds with the threshold raised by the weights' KL divergence from a
prior. With x a model's scaled term (or the root of its scaled loss) and mₚ = Σⱼ θⱼ xⱼᵖ on a row,

    Σⱼ θⱼ log(1 − λxⱼ²) = −Σₚ λᵖ m₂ₚ / p          Σⱼₖ θⱼθₖ log(1 − λxⱼxₖ) = −Σₚ λᵖ mₚ² / p

so a few power sums replace d² logarithms a row. No later |mₚ| exceeds the last even one kept, and
the rest of each series is charged at that size, which errs on the safe side.
"""

import math
from functools import partial
from typing import Self

import numpy as np
from scipy.special import rel_entr

from pacblend._certify.diagnostics import Diagnostics, Watch
from pacblend._certify.progressive import measured_region, units_aside, with_kernels
from pacblend._certify.region import Claim, Region, assumptions
from pacblend._certify.scoring import Scores
from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import Risks
from pacblend._losses import Tandem
from pacblend._predictors import Predictor, Weighted
from pacblend._stages.fitted import Shipped
from pacblend._statements import Certificate
from pacblend._types import Floats
from pacblend.bounds._wealth import default_stakes, wealth_bound

_POWERS = 24
_CHOSEN_BLIND = (
    "The list of models, and the prior over them, was fixed without looking at these rows; only "
    "the weights may depend on them."
)


class _Losses(Scores):
    by_bucket = False


class _PowerSums(_Losses):
    def __init__(self, task: Task, scorer: Shipped, region: Region, watch: Watch) -> None:
        super().__init__(task, scorer, region, watch)
        assert isinstance(scorer.predictor, Weighted)
        self.columns = scorer.predictor.columns
        self.weights = scorer.predictor.weights[self.columns]
        self.scale = math.sqrt(region.scale) or 1.0
        self.paired = task.loss.quadratic and not task.classes
        self.sums = np.zeros((2, _POWERS))  # of mₚ and of mₚ²

    def take(self, bucketed: Bucketed) -> None:
        super().take(bucketed)
        terms = bucketed.terms
        if len(self.columns) < terms.shape[2]:
            terms = terms.take(self.columns, axis=2)
        values = terms[:, 0] if self.paired else np.sqrt(np.abs(self.task.loss.value(terms)))
        values = np.ascontiguousarray(values)
        values[bucketed.rows_of(bucketed.from_rank(self.cut))] = 0
        means = _power_means(values, 1 / self.scale, self.weights, self.task.compiled)
        # A group's rows enter one by one, which by Jensen's inequality can only raise the bound.
        self.sums += bucketed.total(means), bucketed.total(np.square(means))

    def absorb(self, later: Self) -> None:
        super().absorb(later)
        self.sums += later.sums

    def upper(self, region: Region, kl: float) -> float:
        if region.kept == 0:
            return 1.0
        delta = region.delta / (2 if self.paired else 1)
        stakes, prior = default_stakes(region.kept, delta)

        def bound(sums: Floats, price: float) -> float:
            growth = _series(sums, stakes)
            return wealth_bound(growth, region.kept, stakes, prior, price - math.log(delta))

        upper = bound(self.sums[0, 1::2], kl)
        if isinstance(self.task.loss, Tandem):
            upper /= 2  # a vote's error is at most twice the voters' mean, but 4 times the tandem
        return min(upper, bound(self.sums[1], 2 * kl)) if self.paired else upper


def _power_means(values: Floats, factor: float, weights: Floats, compiled: bool) -> Floats:
    out = np.empty((len(values), _POWERS))
    if compiled:
        from pacblend._engine.kernels import power_means

        power_means(values, factor, weights, out)
        return out
    values, power = factor * values, np.ones_like(values)
    for p in range(_POWERS):
        power *= values
        out[:, p] = power @ weights
    return out


def _series(sums: Floats, stakes: Floats) -> Floats:
    """−Σₚ λᵖ·sums[p]/p, with every power past the last charged like the last."""
    powers = np.arange(1, len(sums) + 1)
    factors = stakes[:, None] ** powers / powers
    rest = np.maximum(-np.log1p(-stakes) - factors.sum(axis=1), 0)
    return -factors @ sums - rest * sums[-1]


class Review:
    """Two passes round a choice of predictor. The first also checks the cells."""

    def __init__(self, source: Source, task: Task, claim: Claim) -> None:
        self._source, self._task = source, with_kernels(task, source)
        aside = units_aside(source, task, claim)
        self._measured = run_pass(source, self._task, partial(Risks, aside=aside))
        self._region = measured_region(self._measured, claim)

    def score(
        self, predictor: Predictor, prior: Floats | None
    ) -> tuple[Scores, Diagnostics, Certificate | None]:
        """With a ``prior``, which needs convex weights, there is a certificate too."""
        region, measured = self._region, self._measured
        watch = Watch(region, predictor, measured.risks())
        kind = _Losses if prior is None else _PowerSums
        start = partial(kind, scorer=Shipped(predictor), region=region, watch=watch)
        scores, certificate = run_pass(self._source, self._task, start), None
        if isinstance(scores, _PowerSums):
            assert isinstance(predictor, Weighted)
            kl = max(0.0, float(rel_entr(predictor.weights, prior).sum()))
            stated = assumptions(self._task, region.claim.unit, _CHOSEN_BLIND)
            certificate = region.certificate(scores.upper(region, kl), "same-rows", stated)
        return scores, scores.watch.diagnostics(measured.targets.constant_risk(), None), certificate
