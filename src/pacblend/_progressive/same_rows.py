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

from pacblend._losses import Tandem
from pacblend._predictors import Predictor, Weighted
from pacblend._progressive.blend import surveyed_region, units_aside, with_kernels
from pacblend._progressive.certificate import Claim, Region, assumptions
from pacblend._progressive.diagnostics import Diagnostics, Watch
from pacblend._progressive.job import Folded, Job
from pacblend._progressive.passes import run_pass
from pacblend._progressive.scoring import Scores
from pacblend._progressive.sources import Source
from pacblend._progressive.stages import Shipped
from pacblend._progressive.survey import Survey
from pacblend._results import Certificate
from pacblend._types import Floats
from pacblend.bounds._wealth import default_stakes, wealth_bound

_POWERS = 24
_CHOSEN_BLIND = (
    "The list of models, and the prior over them, was fixed without looking at these rows; only "
    "the weights may depend on them."
)


class _Losses(Scores):
    by_fold = False


class _PowerSums(_Losses):
    def __init__(self, job: Job, scorer: Shipped, region: Region, watch: Watch) -> None:
        super().__init__(job, scorer, region, watch)
        assert isinstance(scorer.predictor, Weighted)
        self.columns = scorer.predictor.columns
        self.weights = scorer.predictor.weights[self.columns]
        self.scale = math.sqrt(region.scale) or 1.0
        self.paired = job.loss.quadratic and not job.classes
        self.sums = np.zeros((2, _POWERS))  # of mₚ and of mₚ²

    def take(self, folded: Folded) -> None:
        super().take(folded)
        terms = folded.terms
        if len(self.columns) < terms.shape[2]:
            terms = terms.take(self.columns, axis=2)
        values = terms[:, 0] if self.paired else np.sqrt(np.abs(self.job.loss.value(terms)))
        values = np.ascontiguousarray(values)
        values[folded.rows_of(folded.from_rank(self.cut))] = 0
        means = _power_means(values, 1 / self.scale, self.weights, self.job.compiled)
        # A group's rows enter one by one, which by Jensen's inequality can only raise the bound.
        self.sums += folded.total(means), folded.total(np.square(means))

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
        if isinstance(self.job.loss, Tandem):
            upper /= 2  # a vote's error is at most twice the voters' mean, but 4 times the tandem
        return min(upper, bound(self.sums[1], 2 * kl)) if self.paired else upper


def _power_means(values: Floats, factor: float, weights: Floats, compiled: bool) -> Floats:
    out = np.empty((len(values), _POWERS))
    if compiled:
        from pacblend._progressive.kernels import power_means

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

    def __init__(self, source: Source, job: Job, claim: Claim) -> None:
        self._source, self._job = source, with_kernels(job, source)
        aside = units_aside(source, job, claim)
        self._survey = run_pass(source, self._job, partial(Survey, aside=aside))
        self._region = surveyed_region(self._survey, claim)

    def score(
        self, predictor: Predictor, prior: Floats | None
    ) -> tuple[Scores, Diagnostics, Certificate | None]:
        """With a ``prior``, which needs convex weights, there is a certificate too."""
        region, survey = self._region, self._survey
        watch = Watch(region, predictor, survey.risks())
        kind = _Losses if prior is None else _PowerSums
        start = partial(kind, scorer=Shipped(predictor), region=region, watch=watch)
        scores, certificate = run_pass(self._source, self._job, start), None
        if isinstance(scores, _PowerSums):
            assert isinstance(predictor, Weighted)
            kl = max(0.0, float(rel_entr(predictor.weights, prior).sum()))
            stated = assumptions(self._job, region.claim.unit, _CHOSEN_BLIND)
            certificate = region.certificate(scores.upper(region, kl), "same-rows", stated)
        return scores, scores.watch.diagnostics(survey.targets.constant_risk(), None), certificate
