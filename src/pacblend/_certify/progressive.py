"""The progressive blend: fit stages on earlier buckets, score later ones, certify their mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pacblend._certify.bets import Wager
from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.diagnostics import Diagnosis, Diagnostics
from pacblend._certify.gain import certified_gain
from pacblend._certify.region import Claim, Region, assumptions, bounds_for
from pacblend._certify.row_weights import NO_WEIGHT
from pacblend._certify.scoring import Observer, ScoringPass
from pacblend._certify.staged import Recipe, Staged, fit_stages
from pacblend._certify.staged import with_kernels as with_kernels
from pacblend._combiners.choice import Correction
from pacblend._data.dataset import Dataset
from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.passes import run_pass
from pacblend._errors import InputError
from pacblend._predictors import Predictor
from pacblend._stages.fitted import Stages
from pacblend._stages.worth import Worth
from pacblend._statements import Certificate, Gain
from pacblend._types import Ints

_FEW_UNITS = 400
_PLAIN = Recipe()

Observe = Callable[[Staged], Observer]  # makes one for the scoring pass, once stages are fitted


@dataclass(frozen=True)
class Progressive(Certifier):
    recipe: Recipe = field(default_factory=Recipe)
    observe: Observe | None = None

    def _find(self, data: Dataset, claim: Claim) -> Findings:
        if data.task.loss.votes and data.task.baseline_name is not None:
            raise InputError(
                "A vote is fitted on a bound on its error, so a gain over a baseline can only be "
                "certified on other rows: also pass holdout= (--holdout 0.3)."
            )
        found = fit_and_score(data.source, data.task, claim, self.recipe, self.observe)
        if not found.region.weight[0]:
            return found.findings().without_claims(NO_WEIGHT)
        certificate, gain = found.statements()
        if data.task.baseline in data.task.scores:  # its loss as a probability means nothing
            gain = None
        spent = found.region.budget.spent
        return replace(found.findings(), certificate=certificate, gain=gain, spent=spent)


@dataclass(frozen=True, eq=False)
class ScoredStages:
    predictor: Predictor
    stages: Stages
    region: Region
    scores: ScoringPass
    diagnostics: Diagnostics
    log_choices: float  # the price of having chosen a combiner and a support
    correction: Correction | None
    worth: Worth

    def findings(self) -> Findings:
        """All but the statements."""
        return Findings(
            self.predictor,
            self.scores.estimate,
            "same-rows" if self.region.loss.votes else "progressive",
            error_rate=self.scores.error_rate,
            diagnostics=self.diagnostics,
            correction=self.correction,
            worth=self.worth,
        )

    def statements(self) -> tuple[Certificate, Gain | None]:
        return statements([self], self.scores.wagers)


def statements(
    runs: Sequence[ScoredStages], wagers: Sequence[Wager], *more: str
) -> tuple[Certificate, Gain | None]:
    """The certificate and, with a baseline, the gain. They share δ, so both hold together.

    Several runs on the same scale have an equal say, however many orders each has.
    """
    scores, region = [one.scores for one in runs], wagers[0].region
    price = max(run.log_choices for run in runs)
    task, spend = scores[0].task, partial(region.budget.spend_log, log_choices=price)
    histograms = [wager.histogram(k > 0) for k, wager in enumerate(wagers)]
    for run in scores:
        for total, part in zip(histograms, run.histograms, strict=True):
            total.merge(part, wagers[0].orders / len(runs) / run.wagers[0].orders)
    upper = wagers[0].bound(histograms[0], spend("risk"))
    stated = assumptions(task, region.claim, *more)
    certificate = region.certificate(upper, wagers[0].cap, "progressive", stated)
    if task.baseline_name is None:
        return certificate, None
    aside = np.concatenate([piece for run in scores for piece in run.aside])
    drop = sum(run.rival_total - run.total for run in scores)
    estimate = float(drop / sum(run.all_pairs for run in scores))
    return certificate, certified_gain(
        wagers[1], histograms[1], aside, estimate, task.baseline_name, spend("gain")
    )


def fit_and_score(
    source: Source,
    task: Task,
    claim: Claim,
    recipe: Recipe = _PLAIN,
    observe: Observe | None = None,
) -> ScoredStages:
    staged = fit_stages(source, task, claim, recipe)
    measured, stages, counts = staged.measured, staged.stages, staged.fitter.counts
    # The regions are the same whichever candidate is chosen, so their coverage is paid for once.
    claim, beyond = claim.on(source), [combiner.beyond_envelope for combiner in staged.eligible]
    claim = replace(claim, cap_weights=claim.weighted and any(beyond))
    # Where a stage scores only a few units, one that stood in for another would double its cap.
    # Then the blend counts only the units of the region, which the gain must therefore share.
    few = claim.coverage is not None and measured.units < _FEW_UNITS and not claim.weighted
    bounds = bounds_for(task, "risk")
    regions = claim.regions(task.loss, measured.units, staged.cutter, *bounds, shared=few)
    kept = [counts - staged.cutter.later(region.aside) for region in regions[: len(bounds)]]
    counts = kept[0] if few else counts
    wagers = [
        Wager.on_stages(region, stages, counts, inside, roomy=beyond[staged.chosen])
        for region, inside in zip(regions, kept, strict=False)
    ]
    predictor = stages.predictor(counts)
    diagnosis = Diagnosis(regions[0], wagers[0].cap, predictor, staged.risks())
    observer = observe and observe(staged)
    start = partial(
        ScoringPass, scorer=stages, wagers=wagers, diagnosis=diagnosis, observer=observer
    )
    scores = run_pass(source, staged.task, start, _narrowed(staged, diagnosis, observer))
    if observer and scores.observer:
        observer.merge(scores.observer)
    spread = staged.material.plain.spread(staged.fitter.counts)
    diagnostics = scores.diagnosis.diagnostics(measured.targets.constant_risk(), spread)
    price, worth = staged.log_choices, staged.worth(predictor)
    return ScoredStages(
        predictor, stages, regions[0], scores, diagnostics, price, staged.correction, worth
    )


def _narrowed(staged: Staged, diagnosis: Diagnosis, observer: Observer | None) -> Ints | None:
    """The models that the scoring pass looks at. On a large table, most have no weight."""
    task, blends = staged.task, staged.stages.blends
    if blends is None or task.absent or not (task.compiled and task.loss.squared_residual):
        return None
    needed = [np.flatnonzero(blends.any(axis=(0, 1))), staged.predictor.columns]
    if task.baseline is not None:
        needed.append(np.array([task.baseline]))
    if observer is not None:
        if observer.models is None:
            return None
        needed.append(observer.models)
    return diagnosis.narrow(np.concatenate(needed), staged.measured.extremes)
