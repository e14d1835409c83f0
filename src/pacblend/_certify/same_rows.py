"""A predictor that was chosen on these very rows: its loss on them and, if convex, its certificate.

Both certificates are betting bounds with the threshold raised by the weights' KL divergence from a
prior. With x a model's scaled term (or the root of its scaled loss) and mₚ = Σⱼ θⱼ xⱼᵖ on a row,

    Σⱼ θⱼ log(1 − λxⱼ²) = −Σₚ λᵖ m₂ₚ / p          Σⱼₖ θⱼθₖ log(1 − λxⱼxₖ) = −Σₚ λᵖ mₚ² / p

so a few power sums replace d² logarithms a row. No later |mₚ| exceeds the last even one kept, and
the rest of each series is charged at that size, which errs on the safe side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import rel_entr

from pacblend._certify.bets import surviving_stakes
from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.cuts import Cutter
from pacblend._certify.diagnostics import Diagnosis
from pacblend._certify.region import Claim, Region, assumptions
from pacblend._certify.row_weights import NO_WEIGHT
from pacblend._certify.scoring import ScoringPass
from pacblend._certify.staged import first_pass, with_kernels
from pacblend._data.dataset import Dataset
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import Risks
from pacblend._errors import InputError
from pacblend._predictors import Weighted
from pacblend._stages.fitted import Shipped
from pacblend._types import Floats
from pacblend.bounds._wealth import wealth_bound

_POWERS = 24
_CHOSEN_BLIND = (
    "The list of models, and the prior over them, was fixed without looking at these rows; only "
    "the weights may depend on them."
)
_NOT_CONVEX = (
    "There is no certificate on the risk, because this method's predictor is not a convex blend. "
    "To get one, hold out a share of the rows with holdout= (--holdout 0.3)."
)


def paired(task: Task) -> bool:
    """Whether the blend's own loss is a mean over pairs of models, which gives a second bound."""
    return task.loss.quadratic and not task.classes


class _Losses(ScoringPass):
    by_bucket = False

    def __init__(self, task: Task, scorer: Shipped, diagnosis: Diagnosis) -> None:
        super().__init__(task, scorer, (), diagnosis)


class _PowerSums(_Losses):
    def __init__(self, task: Task, scorer: Shipped, diagnosis: Diagnosis) -> None:
        super().__init__(task, scorer, diagnosis)
        assert isinstance(scorer.predictor, Weighted)
        self.columns = scorer.predictor.columns
        self.weights = scorer.predictor.weights[self.columns]
        self.scale = math.sqrt(diagnosis.cap) or 1.0
        self.paired = paired(task)
        self.sums = np.zeros((2, _POWERS))  # of mₚ and of mₚ²

    def take(self, bucketed: Bucketed) -> None:
        super().take(bucketed)
        terms = bucketed.terms
        if len(self.columns) < terms.shape[2]:
            terms = terms.take(self.columns, axis=2)
        values = terms[:, 0] if self.paired else np.sqrt(np.abs(self.task.loss.value(terms)))
        if bucketed.row_weights is not None:
            values = values * np.sqrt(bucketed.row_weights)[:, None]
        values = np.ascontiguousarray(values)
        values[bucketed.rows_of(bucketed.among(self.diagnosis.region.aside))] = 0
        means = power_means_of(values, 1 / self.scale, self.weights, self.task.compiled)
        # A group's rows enter one by one, which by Jensen's inequality can only raise the bound.
        shares = np.ones(len(means)) if bucketed.shares is None else bucketed.shares
        self.sums += shares @ means, shares @ np.square(means)

    def absorb(self, later: Self) -> None:
        super().absorb(later)
        self.sums += later.sums

    def upper(self, region: Region, kl: float) -> float:
        """On the blend's own mean loss."""
        cap = self.diagnosis.cap
        if region.kept == 0 or cap == 0:
            return cap

        def bound(part: str, sums: Floats, price: float) -> float:
            log_delta = region.budget.spend_log(part)
            stakes, prior = surviving_stakes(
                region, region.kept, log_delta, cap / region.caps.min(), blend=False
            )
            growth = series(sums, stakes)
            return cap * wealth_bound(growth, region.kept, stakes, prior, price - log_delta)

        loss = self.task.loss
        upper = bound("risk", self.sums[0, 1::2], kl) * loss.drawn_factor / loss.blend_factor
        return min(upper, bound("risk by pairs", self.sums[1], 2 * kl)) if self.paired else upper


def power_means_of(values: Floats, factor: float, weights: Floats, compiled: bool) -> Floats:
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


def series(sums: Floats, stakes: Floats) -> Floats:
    """−Σₚ λᵖ·sums[p]/p, with every power past the last charged like the last."""
    powers = np.arange(1, len(sums) + 1)
    factors = stakes[:, None] ** powers / powers
    rest = np.maximum(-np.log1p(-stakes) - factors.sum(axis=1), 0)
    return -factors @ sums - rest * sums[-1]


@dataclass(frozen=True, eq=False)
class SameRows(Certifier):
    """Two passes round a choice of predictor. The first also checks the cells."""

    choose: Callable[[], Findings]
    prior: Floats | None  # None only describes the predictor
    remedy: str = ""  # how to get a gain certified instead

    def _find(self, data: Dataset, claim: Claim) -> Findings:
        source, task = data.source, with_kernels(data.task, data.source)
        if task.baseline_name is not None and self.prior is not None:
            raise InputError(
                "A gain over a baseline is certified by the default method, or on "
                f"rows that did not choose the weights: {self.remedy}."
            )
        measured, claim = first_pass(source, task, claim, Risks), claim.on(source)
        bounds = ("risk", "risk by pairs") if paired(task) else ("risk",)
        cutter = Cutter(source, task, measured.extremes, by_model=self.prior is not None)
        region = claim.regions(task.loss, measured.units, cutter, *bounds)[0]

        chosen = self.choose()
        predictor = chosen.predictor
        convex = self.prior is not None and isinstance(predictor, Weighted) and predictor.convex
        # These bounds go through single models, so each that has any weight must be capped.
        cap = float(region.caps[predictor.columns if convex and len(region.aside) else ...].max())
        diagnosis = Diagnosis(region, cap, predictor, measured.risks())
        kind = _PowerSums if convex else _Losses
        scores = run_pass(
            source, task, partial(kind, scorer=Shipped(predictor), diagnosis=diagnosis)
        )
        found = replace(
            chosen,
            estimate=scores.estimate,
            estimate_basis="same-rows",
            error_rate=scores.error_rate,
            diagnostics=scores.diagnosis.diagnostics(measured.targets.constant_risk(), None),
        )
        if not isinstance(scores, _PowerSums):
            return replace(found, uncertified=_NOT_CONVEX)
        if not region.weight[0]:
            return found.without_claims(NO_WEIGHT)
        weights = predictor.summary_weights(len(task.names))
        kl = max(0.0, float(rel_entr(weights, self.prior).sum()))
        stated = assumptions(task, claim, _CHOSEN_BLIND)
        certificate = region.certificate(scores.upper(region, kl), cap, "same-rows", stated)
        return replace(found, certificate=certificate, spent=region.budget.spent)
