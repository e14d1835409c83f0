"""The progressive blend: fit stages on earlier buckets, score later ones, certify their mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pacblend._certify.bets import Wager
from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.cuts import SINGLE_CUTS, Cutter
from pacblend._certify.diagnostics import Diagnostics, Watch
from pacblend._certify.gain import certified_gain
from pacblend._certify.region import Claim, Region, assumptions, bounds_for
from pacblend._certify.row_weights import NO_WEIGHT
from pacblend._certify.scoring import Rider, Scores
from pacblend._data.dataset import Dataset
from pacblend._data.sources import GRAM_MODELS, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import COMPILED_CELLS
from pacblend._engine.histogram import Histogram
from pacblend._engine.passes import run_pass
from pacblend._engine.summaries import GramsAndRisks, Risks, Survey
from pacblend._errors import InputError
from pacblend._machine import require_memory
from pacblend._predictors import Predictor
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.fitting import StageFitter, stage_fitter
from pacblend._stages.smooth import smooth_schedule
from pacblend._statements import Certificate, Gain
from pacblend._types import Ints

SIGNED_MODELS = 1000
_FEW_UNITS = 400


@dataclass(frozen=True, eq=False)
class Staged:
    """The fit before it is scored."""

    task: Task
    measured: Survey
    cutter: Cutter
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
        if not found.region.weight[0]:
            return found.findings().without_claims(NO_WEIGHT)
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
        return statements([self], self.scores.wagers)


def statements(
    runs: Sequence[Run], wagers: Sequence[Wager], *more: str
) -> tuple[Certificate, Gain | None]:
    """The certificate and, with a baseline, the gain. They share δ, so both hold together.

    The orders of several runs on the same scale count as those of one.
    """
    scores, region = [one.scores for one in runs], wagers[0].region
    task, spend = scores[0].task, partial(region.budget.spend_log, log_choices=runs[0].log_choices)
    histograms = [
        reduce(Histogram.merge, (own.histograms[k] for own in scores), wager.histogram(k > 0))
        for k, wager in enumerate(wagers)
    ]
    upper = wagers[0].bound(histograms[0], spend("risk"))
    stated = assumptions(task, region.claim, *more)
    certificate = region.certificate(upper, wagers[0].cap, "progressive", stated)
    if task.baseline_name is None:
        return certificate, None
    aside = np.concatenate([piece for own in scores for piece in own.aside])
    drop = sum(own.rival_total - own.total for own in scores)
    estimate = float(drop / sum(own.all_pairs for own in scores))
    return certificate, certified_gain(
        wagers[1], histograms[1], aside, estimate, task.baseline_name, spend("gain")
    )


def fit_stages(
    source: Source, task: Task, claim: Claim, signed: bool = False, max_models: int | None = None
) -> Staged:
    """``signed`` needs the squared loss, and ``source.threads`` is obeyed."""
    task, models = with_kernels(task, source), len(task.names)
    size = models if max_models is None else min(max_models, models)
    _refuse_too_large(source, task, signed, size)
    by_gram = task.loss.quadratic and models <= GRAM_MODELS
    measured = survey(source, task, claim, GramsAndRisks if by_gram else Risks)
    # A signed stage may reach any model's loss, so a cap for each would gain it nothing.
    cutter = Cutter(source, task, measured.extremes, by_model=not signed)
    grams = measured if isinstance(measured, GramsAndRisks) else None
    fitter = stage_fitter(source, task, cutter.first, signed, grams)
    stages = fitter.fit(smooth_schedule(task.loss, int(fitter.counts.sum())), size)
    fitter.stalls.report()
    return Staged(task, measured, cutter, fitter, stages, size)


def run(
    source: Source,
    task: Task,
    claim: Claim,
    signed: bool = False,
    max_models: int | None = None,
    boarding: Boarding | None = None,
) -> Run:
    """Fit and score."""
    staged, claim = fit_stages(source, task, claim, signed, max_models), claim.on(source)
    measured, stages, counts = staged.measured, staged.stages, staged.fitter.counts
    # Where a stage scores only a few units, one that stood in for another would double its cap.
    # Then the blend counts only the units of the region, which the gain must therefore share.
    few = claim.coverage is not None and measured.units < _FEW_UNITS and not claim.weighted
    bounds = bounds_for(task, "risk")
    regions = claim.regions(task.loss, measured.units, staged.cutter, *bounds, shared=few)
    kept = [counts - staged.cutter.later(own.aside) for own in regions[: len(bounds)]]
    counts = kept[0] if few else counts
    wagers = [Wager.on_stages(regions[k], stages, counts, own) for k, own in enumerate(kept)]
    predictor = stages.predictor(counts)
    watch = Watch(regions[0], wagers[0].cap, predictor, measured.risks())
    rider = boarding and boarding(staged)
    start_scores = partial(Scores, scorer=stages, wagers=wagers, watch=watch, rider=rider)
    scores = run_pass(source, staged.task, start_scores, _narrowed(staged, watch, rider))
    if rider and scores.rider:
        rider.merge(scores.rider)
    spread = stages.spread(staged.fitter.counts)
    diagnostics = scores.watch.diagnostics(measured.targets.constant_risk(), spread)
    log_choices = math.log(math.comb(len(task.names), staged.size))
    return Run(predictor, stages, regions[0], scores, diagnostics, log_choices)


def _narrowed(staged: Staged, watch: Watch, rider: Rider | None) -> Ints | None:
    """The models that the scoring pass looks at. On a large table, most have no weight."""
    task, blends = staged.task, staged.stages.blends
    if blends is None or task.absent or not (task.compiled and task.loss.squared_residual):
        return None
    needed = [np.flatnonzero(blends.any(axis=(0, 1))), staged.predictor.columns]
    if task.baseline is not None:
        needed.append(np.array([task.baseline]))
    if rider is not None:
        if rider.models is None:
            return None
        needed.append(rider.models)
    return watch.narrow(np.concatenate(needed), staged.measured.extremes)


def with_kernels(task: Task, source: Source) -> Task:
    return replace(task, compiled=source.cells >= COMPILED_CELLS)


def survey(source: Source, task: Task, claim: Claim, kind: type[Survey]) -> Survey:
    """The first pass. It keeps enough extreme units for the cuts, however many rows there are."""
    claim = claim.on(source)
    if source.units:
        claim.aside(task.loss, source.units)  # a coverage out of reach is refused unread
    depth = SINGLE_CUTS if claim.sets_aside(task.loss) else 0
    measured = run_pass(source, task, partial(kind, depth=depth))
    if 0 < measured.targets.size < 1e-130 and task.loss.quadratic:
        raise InputError("The targets are below 1e-130, too small to square. Change the units.")
    if measured.mass < 1e-30:
        raise InputError("The row weights are below 1e-30, too small to use. Scale them up.")
    return measured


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
