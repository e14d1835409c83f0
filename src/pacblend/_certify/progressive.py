"""The progressive blend: fit stages on earlier buckets, score later ones, certify their mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pacblend._certify.diagnostics import Diagnostics, Watch
from pacblend._certify.region import Claim, Region, assumptions, histogram_bound
from pacblend._certify.scoring import Scores
from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import COMPILED_CELLS
from pacblend._engine.hashing import ASIDE
from pacblend._engine.passes import GRAM_MODELS, run_pass
from pacblend._engine.summaries import Count, Grams, GramsAndRisks, KeptRows, Risks
from pacblend._errors import InputError
from pacblend._losses import Squared, Tandem
from pacblend._machine import in_threads, require_memory, shares
from pacblend._predictors import Predictor
from pacblend._stages.fitted import ConvexStages, SignedStages
from pacblend._stages.quadratic import gram_stages, with_aside
from pacblend._stages.schedule import Schedule
from pacblend._stages.signed import signed_stages
from pacblend._stages.smooth import row_support, smooth_schedule, smooth_stages
from pacblend._stages.support import choose_support
from pacblend._stages.vote import vote_stages
from pacblend._stages.wide import WideTable
from pacblend._statements import Certificate, Gain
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
        scores, task, orders = self.scores, self.scores.task, len(self.stages.schedule.orders)
        rival = task.baseline_name is not None
        log_delta = math.log(self.region.delta / (2 if rival else 1)) - self.log_choices
        upper = histogram_bound(scores.losses, scores.pairs, orders, log_delta)
        stated = assumptions(task, self.region.claim.unit)
        certificate = self.region.certificate(upper, "progressive", stated)
        if not rival:
            return certificate, None
        return certificate, self.region.gain(
            task, scores.differences, scores.pairs, orders, log_delta
        )


def run(
    source: Source, task: Task, claim: Claim, signed: bool = False, max_models: int | None = None
) -> Run:
    """Fit and score. ``signed`` needs the squared loss, and ``source.threads`` is obeyed."""
    task, models = with_kernels(task, source), len(task.names)
    size = models if max_models is None else min(max_models, models)
    _refuse_too_large(source, task, signed, size)
    aside = units_aside(source, task, claim)
    by_gram = task.loss.quadratic and models <= GRAM_MODELS
    start = GramsAndRisks if by_gram and aside <= 1 else Risks
    measured: Risks | GramsAndRisks = run_pass(source, task, partial(start, aside=aside))  # type: ignore[assignment]
    region = measured_region(measured, claim)
    schedule = smooth_schedule(task.loss, region.kept)

    if isinstance(measured, GramsAndRisks):
        stages, counts = _from_grams(measured, schedule, size, source.threads)
    elif not task.loss.quadratic:
        stages, counts = _from_rows(source, task, region, schedule, size)
    elif by_gram:
        grams = run_pass(source, task, partial(Grams, cut=region.cut))
        stages, counts = _from_grams(grams, schedule, size, source.threads)
    else:
        stages, counts = _from_wide(source, task, region, schedule, size)
    if signed:
        stages = _signed(source, task, region, stages, size)

    predictor = stages.predictor(counts)
    watch = Watch(region, predictor, measured.risks())
    scores = run_pass(source, task, partial(Scores, scorer=stages, region=region, watch=watch))
    diagnostics = scores.watch.diagnostics(measured.targets.constant_risk(), stages.spread(counts))
    return Run(predictor, stages, region, scores, diagnostics, math.log(math.comb(models, size)))


def with_kernels(task: Task, source: Source) -> Task:
    return replace(task, compiled=source.cells >= COMPILED_CELLS)


def units_aside(source: Source, task: Task, claim: Claim) -> int:
    """How many units to set aside. For a stated coverage that takes knowing how many there are."""
    if source.units is None and claim.coverage is not None:
        source.units = source.reduce(Count).units
    return claim.aside(task.loss, source.units or 0)


def measured_region(measured: Risks | GramsAndRisks, claim: Claim) -> Region:
    if 0 < measured.targets.size < 1e-130 and measured.task.loss.quadratic:
        raise InputError("The targets are below 1e-130, too small to square. Change the units.")
    return claim.region(measured.task.loss, measured.units, measured.cut())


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


def _by_orders(solve: Callable[[Schedule], Floats], schedule: Schedule, threads: int) -> Floats:
    parts = [
        replace(schedule, orders=np.array(orders))
        for orders in shares(list(schedule.orders), threads)
    ]
    return np.concatenate(in_threads(solve, parts))


def _from_grams(
    summary: Grams, schedule: Schedule, size: int, threads: int
) -> tuple[ConvexStages, Floats]:
    grams, counts, models = summary.complete(), summary.counts, len(summary.task.names)
    columns = np.arange(models) if summary.columns is None else summary.columns
    if size < len(columns):
        columns = choose_support(
            with_aside(grams[:ASIDE].sum(axis=0), grams[ASIDE], 1), counts.sum(), size
        )
        grams = grams[:, columns[:, None], columns]
    solve = partial(gram_stages, grams, counts * summary.task.free_terms)
    if isinstance(summary.task.loss, Tandem):
        solve = partial(vote_stages, grams, counts)
    weights = _by_orders(solve, schedule, threads if size >= _THREADED_MODELS else 1)
    return ConvexStages(schedule, models, columns, weights), counts


def _from_wide(
    source: Source, task: Task, region: Region, schedule: Schedule, size: int
) -> tuple[ConvexStages, Floats]:
    table = WideTable(source, task, region.cut)
    if size == len(task.names):
        return table.stages(schedule), table.counts
    shortlist, gram = table.shortlist(size)
    columns = shortlist[choose_support(gram, table.counts.sum(), size)]
    grams = run_pass(source, task, partial(Grams, cut=region.cut, columns=columns))
    return _from_grams(grams, schedule, size, source.threads)


def _from_rows(
    source: Source, task: Task, region: Region, schedule: Schedule, size: int
) -> tuple[ConvexStages, Floats]:
    rows = run_pass(source, task, partial(KeptRows, cut=region.cut, raw=False))
    terms, _, row_weights = map(list, zip(*rows.release(), strict=True))
    models, grouped = len(task.names), region.claim.unit == "group"
    columns: Ints = np.arange(models)
    if size < models:
        all_weights = np.concatenate(row_weights) if grouped else None
        columns = row_support(task.loss, np.concatenate(terms), all_weights, size)
        terms = [bucket[:, columns] for bucket in terms]
    solve = partial(smooth_stages, task.loss, terms, row_weights if grouped else None)
    weights = _by_orders(solve, schedule, source.threads if source.cells > 1e6 else 1)
    return ConvexStages(schedule, models, columns, weights), rows.counts


def _signed(
    source: Source, task: Task, region: Region, convex: ConvexStages, size: int
) -> SignedStages:
    assert isinstance(task.loss, Squared)
    schedule, columns, weights = convex.schedule, convex.columns, convex.weights
    buckets = run_pass(source, task, partial(KeptRows, cut=region.cut, raw=True)).release()
    if size < convex.models:
        buckets = [(values[:, columns], y, shares) for values, y, shares in buckets]
    else:  # a wide table's columns are those that any stage uses, which depends on later rows
        columns, weights = np.arange(size), convex.widened(weights)
    coefficients, intercepts = signed_stages(buckets, weights, schedule)
    # Only inside the envelope is a stage's loss sure to stay below the row's score.
    limits = task.loss.y_range if region.cut is None else None
    return SignedStages(schedule, convex.models, columns, coefficients, intercepts, limits)
