"""The progressive blend: fit stages on earlier folds, score later ones, and certify their mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pacblend._errors import InputError
from pacblend._losses import Squared, Tandem
from pacblend._machine import in_threads, require_memory, shares
from pacblend._predictors import Predictor
from pacblend._progressive.certificate import Claim, Region, assumptions, histogram_bound
from pacblend._progressive.diagnostics import Diagnostics, Watch
from pacblend._progressive.job import COMPILED_CELLS, Job
from pacblend._progressive.passes import GRAM_MODELS, run_pass
from pacblend._progressive.plan import ASIDE, Plan
from pacblend._progressive.row_stages import row_plan, row_stages, row_support
from pacblend._progressive.scoring import Scores
from pacblend._progressive.signed import signed_stages
from pacblend._progressive.sources import Source
from pacblend._progressive.stage import gram_stages, with_aside
from pacblend._progressive.stages import ConvexStages, SignedStages
from pacblend._progressive.support import choose_support
from pacblend._progressive.survey import Count, Grams, GramSurvey, Rows, Survey
from pacblend._progressive.vote_stage import vote_stages
from pacblend._progressive.wide import WideTable
from pacblend._results import Certificate, Gain
from pacblend._types import Floats, Ints

SIGNED_MODELS = 1000
_THREADED_MODELS = 200  # with fewer, solving a stage is mostly Python, which threads cannot share


@dataclass(frozen=True, eq=False)
class Run:
    predictor: Predictor
    stages: ConvexStages
    region: Region
    scores: Scores
    diagnostics: Diagnostics
    log_choices: float  # the price of having chosen a support

    def statements(self) -> tuple[Certificate, Gain | None]:
        """The certificate and, with a baseline, the gain. They share δ, so both hold together."""
        scores, job, orders = self.scores, self.scores.job, len(self.stages.plan.orders)
        rival = job.baseline_name is not None
        log_delta = math.log(self.region.delta / (2 if rival else 1)) - self.log_choices
        upper = histogram_bound(scores.losses, scores.pairs, orders, log_delta)
        stated = assumptions(job, self.region.claim.unit)
        certificate = self.region.certificate(upper, "progressive", stated)
        if not rival:
            return certificate, None
        return certificate, self.region.gain(
            job, scores.differences, scores.pairs, orders, log_delta
        )


def run(
    source: Source, job: Job, claim: Claim, signed: bool = False, max_models: int | None = None
) -> Run:
    """Fit and score. ``signed`` needs the squared loss, and ``source.threads`` is obeyed."""
    job, models = with_kernels(job, source), len(job.names)
    size = models if max_models is None else min(max_models, models)
    _refuse_too_large(source, job, signed, size)
    aside = units_aside(source, job, claim)
    by_gram = job.loss.quadratic and models <= GRAM_MODELS
    start = GramSurvey if by_gram and aside <= 1 else Survey
    survey: Survey | GramSurvey = run_pass(source, job, partial(start, aside=aside))  # type: ignore[assignment]
    region = surveyed_region(survey, claim)
    plan = row_plan(job.loss, region.kept)

    if isinstance(survey, GramSurvey):
        stages, counts = _from_grams(survey, plan, size, source.threads)
    elif not job.loss.quadratic:
        stages, counts = _from_rows(source, job, region, plan, size)
    elif by_gram:
        grams = run_pass(source, job, partial(Grams, cut=region.cut))
        stages, counts = _from_grams(grams, plan, size, source.threads)
    else:
        stages, counts = _from_wide(source, job, region, plan, size)
    if signed:
        stages = _signed(source, job, region, stages, size)

    predictor = stages.predictor(counts)
    watch = Watch(region, predictor, survey.risks())
    scores = run_pass(source, job, partial(Scores, scorer=stages, region=region, watch=watch))
    diagnostics = scores.watch.diagnostics(survey.targets.constant_risk(), stages.spread(counts))
    return Run(predictor, stages, region, scores, diagnostics, math.log(math.comb(models, size)))


def with_kernels(job: Job, source: Source) -> Job:
    return replace(job, compiled=source.cells >= COMPILED_CELLS)


def units_aside(source: Source, job: Job, claim: Claim) -> int:
    """How many units to set aside. For a stated coverage that takes knowing how many there are."""
    if source.units is None and claim.coverage is not None:
        source.units = source.reduce(Count).units
    return claim.aside(job.loss, source.units or 0)


def surveyed_region(survey: Survey | GramSurvey, claim: Claim) -> Region:
    if 0 < survey.targets.size < 1e-130 and survey.job.loss.quadratic:
        raise InputError("The targets are below 1e-130, too small to square. Change the units.")
    return claim.region(survey.job.loss, survey.units, survey.cut())


def _refuse_too_large(source: Source, job: Job, signed: bool, size: int) -> None:
    models = len(job.names)
    if signed and models > SIGNED_MODELS:
        raise InputError(
            f"The signed blend takes at most {SIGNED_MODELS:,} models, not {models:,}. Use the "
            "progressive blend, which has no such limit."
        )
    if GRAM_MODELS < size < models:
        raise InputError(f"max_models can be at most {GRAM_MODELS}, not {size:,}.")
    if signed or not job.loss.quadratic:
        what = "The signed blend" if signed else f"The {job.loss.name} loss"
        remedy = "Use fewer rows, or the progressive blend under a quadratic loss, which streams."
        needed = (24 if signed else 16) * source.cells / (len(job.classes) or 1)
        require_memory(needed, f"{what} keeps every row, so it", remedy)


def _by_orders(solve: Callable[[Plan], Floats], plan: Plan, threads: int) -> Floats:
    parts = [
        replace(plan, orders=np.array(orders)) for orders in shares(list(plan.orders), threads)
    ]
    return np.concatenate(in_threads(solve, parts))


def _from_grams(summary: Grams, plan: Plan, size: int, threads: int) -> tuple[ConvexStages, Floats]:
    grams, counts, models = summary.complete(), summary.counts, len(summary.job.names)
    columns = np.arange(models) if summary.columns is None else summary.columns
    if size < len(columns):
        columns = choose_support(
            with_aside(grams[:ASIDE].sum(axis=0), grams[ASIDE], 1), counts.sum(), size
        )
        grams = grams[:, columns[:, None], columns]
    solve = partial(gram_stages, grams, counts * summary.job.free_terms)
    if isinstance(summary.job.loss, Tandem):
        solve = partial(vote_stages, grams, counts)
    weights = _by_orders(solve, plan, threads if size >= _THREADED_MODELS else 1)
    return ConvexStages(plan, models, columns, weights), counts


def _from_wide(
    source: Source, job: Job, region: Region, plan: Plan, size: int
) -> tuple[ConvexStages, Floats]:
    table = WideTable(source, job, region.cut)
    if size == len(job.names):
        return table.stages(plan), table.counts
    shortlist, gram = table.shortlist(size)
    columns = shortlist[choose_support(gram, table.counts.sum(), size)]
    grams = run_pass(source, job, partial(Grams, cut=region.cut, columns=columns))
    return _from_grams(grams, plan, size, source.threads)


def _from_rows(
    source: Source, job: Job, region: Region, plan: Plan, size: int
) -> tuple[ConvexStages, Floats]:
    rows = run_pass(source, job, partial(Rows, cut=region.cut, raw=False))
    terms, _, row_weights = map(list, zip(*rows.release(), strict=True))
    models, grouped = len(job.names), region.claim.unit == "group"
    columns: Ints = np.arange(models)
    if size < models:
        all_weights = np.concatenate(row_weights) if grouped else None
        columns = row_support(job.loss, np.concatenate(terms), all_weights, size)
        terms = [fold[:, columns] for fold in terms]
    solve = partial(row_stages, job.loss, terms, row_weights if grouped else None)
    weights = _by_orders(solve, plan, source.threads if source.cells > 1e6 else 1)
    return ConvexStages(plan, models, columns, weights), rows.counts


def _signed(
    source: Source, job: Job, region: Region, convex: ConvexStages, size: int
) -> SignedStages:
    assert isinstance(job.loss, Squared)
    plan, columns, weights = convex.plan, convex.columns, convex.weights
    folds = run_pass(source, job, partial(Rows, cut=region.cut, raw=True)).release()
    if size < convex.models:
        folds = [(values[:, columns], y, shares) for values, y, shares in folds]
    else:  # a wide table's columns are those that any stage uses, which depends on later rows
        columns, weights = np.arange(size), convex.widened(weights)
    coefficients, intercepts = signed_stages(folds, weights, plan)
    # Only inside the envelope is a stage's loss sure to stay below the row's score.
    limits = job.loss.y_range if region.cut is None else None
    return SignedStages(plan, convex.models, columns, coefficients, intercepts, limits)
