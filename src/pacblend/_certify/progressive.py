"""The progressive blend: fit stages on earlier buckets, score later ones, certify their mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.diagnostics import Diagnostics, Watch
from pacblend._certify.region import Claim, Region, assumptions, bounds_for, histogram_bound
from pacblend._certify.scoring import Rider, Scores
from pacblend._data.dataset import Dataset
from pacblend._data.sources import GRAM_MODELS, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import COMPILED_CELLS
from pacblend._engine.histogram import Histogram
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import Count, GramsAndRisks, Risks
from pacblend._errors import InputError
from pacblend._machine import require_memory
from pacblend._predictors import Predictor
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.fitting import StageFitter, stage_fitter
from pacblend._stages.smooth import smooth_schedule
from pacblend._statements import Certificate, Gain

SIGNED_MODELS = 1000


@dataclass(frozen=True, eq=False)
class Staged:
    """The fit before it is scored."""

    task: Task
    measured: Risks | GramsAndRisks
    region: Region
    fitter: StageFitter
    stages: ConvexStages
    size: int  # how many models the stages may use

    @property
    def predictor(self) -> Predictor:
        return self.stages.predictor(self.fitter.counts)


Boarding = Callable[[Staged], Rider]


@dataclass(frozen=True)
class Progressive(Certifier):
    signed: bool = False
    max_models: int | None = None
    boarding: Boarding | None = None  # makes a rider for the scoring pass, once stages are fitted

    def _find(self, data: Dataset, claim: Claim) -> Findings:
        if data.task.loss.votes and data.task.baseline_name is not None:
            raise InputError(
                "A vote is fitted on a bound on its error, so a gain over a baseline can only be "
                "certified on other rows: also pass holdout= (--holdout 0.3)."
            )
        found = run(data.source, data.task, claim, self.signed, self.max_models, self.boarding)
        certificate, gain = found.statements()
        spent = found.region.budget.spent
        return replace(found.findings(), certificate=certificate, gain=gain, spent=spent)


@dataclass(frozen=True, eq=False)
class Run:
    predictor: Predictor
    stages: ConvexStages
    region: Region
    scores: Scores
    diagnostics: Diagnostics
    log_choices: float  # the price of having chosen a support

    def findings(self) -> Findings:
        """All but the statements."""
        return Findings(
            self.predictor,
            self.scores.estimate,
            "same-rows" if self.region.loss.votes else "progressive",
            error_rate=self.scores.error_rate,
            diagnostics=self.diagnostics,
        )

    def statements(self) -> tuple[Certificate, Gain | None]:
        return statements([self], self.region)


def statements(runs: Sequence[Run], region: Region, *more: str) -> tuple[Certificate, Gain | None]:
    """The certificate and, with a baseline, the gain. They share δ, so both hold together.

    The orders of several runs on the same scale count as those of one.
    """
    task, spend = (
        runs[0].scores.task,
        partial(region.budget.spend_log, log_choices=runs[0].log_choices),
    )
    losses, gaps = Histogram(region.scale), Histogram(region.scale)
    for one in runs:
        losses.merge(one.scores.losses)
        gaps.merge(one.scores.differences)
    pairs = sum(one.scores.pairs for one in runs)
    orders = sum(len(one.stages.schedule.orders) for one in runs)
    upper = histogram_bound(losses, pairs, orders, spend("risk"))
    stated = assumptions(task, region.claim.unit, *more)
    certificate = region.certificate(upper, "progressive", stated)
    if task.baseline_name is None:
        return certificate, None
    return certificate, region.gain(task, gaps, pairs, orders, spend("gain"))


def fit_stages(
    source: Source, task: Task, claim: Claim, signed: bool = False, max_models: int | None = None
) -> Staged:
    """``signed`` needs the squared loss, and ``source.threads`` is obeyed."""
    task, models = with_kernels(task, source), len(task.names)
    size = models if max_models is None else min(max_models, models)
    _refuse_too_large(source, task, signed, size)
    aside = units_aside(source, task, claim)
    at_once = task.loss.quadratic and models <= GRAM_MODELS and aside <= 1
    start = partial(GramsAndRisks if at_once else Risks, aside=aside)
    measured: Risks | GramsAndRisks = run_pass(source, task, start)  # type: ignore[assignment]
    region = measured_region(measured, claim, *bounds_for(task, "risk"))

    grams = measured if isinstance(measured, GramsAndRisks) else None
    fitter = stage_fitter(source, task, region.cut, signed, grams)
    stages = fitter.fit(smooth_schedule(task.loss, region.kept), size)
    return Staged(task, measured, region, fitter, stages, size)


def run(
    source: Source,
    task: Task,
    claim: Claim,
    signed: bool = False,
    max_models: int | None = None,
    boarding: Boarding | None = None,
) -> Run:
    """Fit and score."""
    staged = fit_stages(source, task, claim, signed, max_models)
    measured, region, stages = staged.measured, staged.region, staged.stages
    predictor = staged.predictor
    watch, rider = Watch(region, predictor, measured.risks()), boarding and boarding(staged)
    start_scores = partial(Scores, scorer=stages, region=region, watch=watch, rider=rider)
    scores = run_pass(source, staged.task, start_scores)
    if rider and scores.rider:
        rider.merge(scores.rider)
    spread = stages.spread(staged.fitter.counts)
    diagnostics = scores.watch.diagnostics(measured.targets.constant_risk(), spread)
    log_choices = math.log(math.comb(len(task.names), staged.size))
    return Run(predictor, stages, region, scores, diagnostics, log_choices)


def with_kernels(task: Task, source: Source) -> Task:
    return replace(task, compiled=source.cells >= COMPILED_CELLS)


def units_aside(source: Source, task: Task, claim: Claim) -> int:
    """How many units to set aside. For a stated coverage that takes knowing how many there are."""
    if source.units is None and claim.coverage is not None:
        source.units = source.reduce(Count).units
    return claim.aside(task.loss, source.units or 0)


def measured_region(measured: Risks | GramsAndRisks, claim: Claim, *bounds: str) -> Region:
    if 0 < measured.targets.size < 1e-130 and measured.task.loss.quadratic:
        raise InputError("The targets are below 1e-130, too small to square. Change the units.")
    return claim.region(measured.task.loss, measured.units, measured.cut(), *bounds)


def _refuse_too_large(source: Source, task: Task, signed: bool, size: int) -> None:
    models = len(task.names)
    if signed and models > SIGNED_MODELS:
        raise InputError(
            f"The signed blend takes at most {SIGNED_MODELS:,} models, not {models:,}. Use the "
            "progressive blend, which has no such limit."
        )
    if GRAM_MODELS < size < models:
        raise InputError(f"max_models can be at most {GRAM_MODELS}, not {size:,}.")
    if signed or not task.loss.quadratic:
        what = "The signed blend" if signed else f"The {task.loss.name} loss"
        remedy = "Use fewer rows, or the progressive blend under a quadratic loss, which streams."
        needed = (24 if signed else 16) * source.cells / (len(task.classes) or 1)
        require_memory(needed, f"{what} keeps every row, so it", remedy)
