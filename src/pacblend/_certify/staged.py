"""From a table to the stages that are to be certified: the first pass, the fits and the choice."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pacblend._certify.cuts import SINGLE_CUTS, Cutter
from pacblend._certify.region import Claim
from pacblend._combiners import METHODS
from pacblend._combiners.base import Combiner, Material, RowStages
from pacblend._combiners.calibration import Calibration, TaskWithScores, judged_alone
from pacblend._combiners.choice import Correction, best_lead
from pacblend._data.sources import GRAM_MODELS, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import COMPILED_CELLS
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.passes import run_pass
from pacblend._engine.sample import Sample, Sampler
from pacblend._engine.summaries import FirstPass, GramsAndRisks, Risks
from pacblend._errors import InputError
from pacblend._losses import Squared
from pacblend._machine import require_memory
from pacblend._metrics import Metric
from pacblend._predictors import Predictor
from pacblend._stages.fitted import Stages
from pacblend._stages.fitting import StageFitter, stage_fitter
from pacblend._stages.smooth import smooth_schedule
from pacblend._stages.support import NO_LIMIT, Limit
from pacblend._stages.worth import Worth, corrected_contributions, worth_of
from pacblend._types import Array, Floats

_WORTH_UNITS = 10_000

_CALIBRATION_ROWS = 16_000


@dataclass(frozen=True)
class Recipe:
    """What to fit, which is settled before any row is read."""

    combiners: tuple[Combiner, ...] = METHODS["progressive"]
    limit: Limit | None = None  # on the models that may be read; None if it allows them all
    first_only: bool = False  # the others are fitted only to say what they would gain
    metric: Metric | None = None  # what picks among them, if the loss does not
    in_time: bool = False  # whether the rows are, so that a correction must lead on later ones
    given: Limit = NO_LIMIT  # with any costs, whether or not it binds


@dataclass(frozen=True, eq=False)
class Staged:
    """The fit before it is scored."""

    recipe: Recipe  # with the combiners that suit the table
    measured: FirstPass
    cutter: Cutter
    fitter: StageFitter
    material: Material
    candidates: list[Stages]  # for each combiner
    chosen: int = 0
    correction: Correction | None = None

    @property
    def task(self) -> Task:
        return self.material.task

    @property
    def sample(self) -> Sample | None:
        return self.material.sample

    @property
    def stages(self) -> Stages:
        return self.candidates[self.chosen]

    @property
    def predictor(self) -> Predictor:
        return self.stages.predictor(self.fitter.counts)

    @property
    def eligible(self) -> tuple[Combiner, ...]:
        """Those that could have been shipped."""
        return self.recipe.combiners[: 1 if self.recipe.first_only else None]

    @property
    def log_choices(self) -> float:
        """The price of having chosen a combiner and a support."""
        limit, price = self.recipe.limit, math.log(len(self.eligible))
        if limit is None:
            return price
        return price + limit.log_choices(len(self.task.names), len(self.material.allowed))

    def worth(self, predictor: Predictor) -> Worth:
        """Where each fit takes the rows themselves, a few buckets of a large table will do."""
        counts, task = self.fitter.counts, self.task
        spared = (counts.cumsum() - counts >= _WORTH_UNITS) & (not task.loss.quadratic)
        columns, pool = self.fitter.pool(spared)
        found = worth_of(pool, columns, self.material.allowed, len(task.names), self.recipe.given)
        if not isinstance(self.stages, RowStages) or not self.sample:
            return found
        by_model = corrected_contributions(predictor, task.loss, self.sample)
        return replace(found, contributions=by_model)

    def totals(self) -> Floats:
        """(BUCKETS, models): each model's loss alone, up to a common factor."""
        if not self.task.scores or (rows := self.sample) is None:
            return self.fitter.totals
        losses = self.task.loss.model_losses(judged_alone(self.task, rows.predictions), rows.y)
        return ((np.arange(BUCKETS)[:, None] == rows.buckets) * rows.weights) @ losses

    def risks(self) -> Floats:
        if not self.task.scores or self.sample is None or not self.sample.weights.any():
            return self.measured.risks()
        return self.totals().sum(axis=0) / self.sample.weights.sum()

    def blind_to(self, hidden: Array, order: int, place: int) -> Stages:
        """A candidate's stages in one of its orders, made without the ``hidden`` buckets."""
        stages, plain, limit = self.candidates[place], self.material.plain, self.recipe.limit
        buckets = stages.schedule.orders[order]
        seen = int(hidden[buckets].argmax())
        if isinstance(stages, RowStages) and limit is None and not self.fitter.heard_from(hidden):
            convex = plain.early(plain.schedule.place_of(buckets), seen)
            return replace(stages.early(order, seen), material=replace(self.material, plain=convex))
        plain = self.fitter.blind_to(hidden, plain, plain.schedule.place_of(buckets), limit)
        if not isinstance(stages, RowStages):
            return plain
        allowed = self.material.allowed if limit is None else plain.columns
        material = replace(self.material, plain=plain, allowed=allowed)
        return stages.combiner.stages(material, stages.schedule.early(order, seen))

    def other_than_first(self, hidden: Array, order: int) -> Stages | None:
        """The choice made again without the ``hidden`` buckets, if the first candidate loses it."""
        others = [self.blind_to(hidden, order, place) for place in range(1, len(self.eligible))]
        lead = best_lead(others, self.recipe.metric, hidden=hidden)  # type: ignore[arg-type]
        return lead.stages if lead.margin > 0 else None


def fit_stages(source: Source, task: Task, claim: Claim, recipe: Recipe) -> Staged:
    """``source.threads`` is obeyed."""
    task, models, claim = with_kernels(task, source), len(task.names), claim.on(source)
    recipe = replace(
        recipe, combiners=tuple(c for c in recipe.combiners if _suits(c, task, source, claim))
    )
    every_row = any(combiner.every_row for combiner in recipe.combiners)
    size = None if every_row else max(combiner.rows_wanted(task) for combiner in recipe.combiners)
    _refuse_too_large(source, task, recipe, every_row)
    by_gram = task.loss.quadratic and models <= GRAM_MODELS
    sampler = None if size == 0 else Sampler(task.seed, size, source.units)
    measured = first_pass(source, task, claim, GramsAndRisks if by_gram else Risks, sampler)

    by_model = any(combiner.caps_by_model for combiner in recipe.combiners)
    beyond = any(combiner.beyond_envelope for combiner in recipe.combiners)
    cutter = Cutter(
        source,
        task,
        measured.extremes,
        by_model,
        beyond and isinstance(task.loss, Squared) and not task.loss.probabilities,
    )
    grams = measured if isinstance(measured, GramsAndRisks) else None
    fitter = stage_fitter(source, task, cutter.first, grams)
    units = int(fitter.counts.sum())
    plain = fitter.fit(smooth_schedule(task.loss, units), recipe.limit)
    # A wide table's columns are those that any stage uses, which depends on later rows.
    allowed = np.arange(models) if recipe.limit is None else plain.columns
    sample = measured.sampler.release(without=cutter.first_unit) if measured.sampler else None
    material = Material(
        task, plain, allowed, sample, cutter.first is not None, units, source.threads
    )
    if grams is not None:
        material = replace(material, grams=grams.complete(), counts=fitter.counts)
    candidates = [combiner.stages(material) for combiner in recipe.combiners]
    fitter.stalls.report()
    return _with_choice(Staged(recipe, measured, cutter, fitter, material, candidates))


def _suits(combiner: Combiner, task: Task, source: Source, claim: Claim) -> bool:
    """It depends on the table's shape alone, so the candidates are fixed in advance."""
    if combiner.beyond_envelope and claim.weighted and not claim.spares_a_cut(source.units or 0):
        return False
    return combiner.suits_table(task)


def _with_choice(staged: Staged) -> Staged:
    if len(staged.candidates) == 1:
        return staged
    recipe = staged.recipe
    lead = best_lead(staged.candidates[1:], recipe.metric, recipe.in_time)  # type: ignore[arg-type]
    counts, leads = staged.fitter.counts, lead.margin > 0
    more = len(lead.stages.predictor(counts).columns) - len(staged.predictor.columns)
    shipped = leads and not recipe.first_only
    correction = Correction(lead.gain, shipped, more, leads and not shipped, lead.metric)
    chosen = staged.candidates.index(lead.stages) if shipped else 0
    return replace(staged, chosen=chosen, correction=correction)


def with_calibration(source: Source, task: Task) -> Task:
    """The task, with what it takes to judge a model that gives scores by itself."""
    if not task.scores:
        return task
    sampler = Sampler(task.seed, _CALIBRATION_ROWS // BUCKETS, source.units)
    found = run_pass(source, task, partial(Risks, sampler=sampler)).sampler
    assert found is not None
    rows = found.release(without=np.empty(0, np.intp)).with_weight()
    return replace(TaskWithScores(**vars(task)), calibration=Calibration.of(rows, task.loss))


def with_kernels(task: Task, source: Source) -> Task:
    return replace(task, compiled=source.cells >= COMPILED_CELLS)


def first_pass(
    source: Source, task: Task, claim: Claim, kind: type[FirstPass], sampler: Sampler | None = None
) -> FirstPass:
    """It keeps enough extreme units for the cuts, however many rows there are."""
    claim = claim.on(source)
    if source.units:
        claim.aside(task.loss, source.units)  # a coverage out of reach is refused unread
    depth = SINGLE_CUTS if claim.sets_aside(task.loss) else 0
    measured = run_pass(source, task, partial(kind, depth=depth, sampler=sampler))
    if 0 < measured.targets.size < 1e-130 and task.loss.quadratic:
        raise InputError("The targets are below 1e-130, too small to square. Change the units.")
    if measured.mass < 1e-30:
        raise InputError("The row weights are below 1e-30, too small to use. Scale them up.")
    return measured


def _refuse_too_large(source: Source, task: Task, recipe: Recipe, every_row: bool) -> None:
    if recipe.limit is not None and (most := recipe.limit.most(len(task.names))) > GRAM_MODELS:
        raise InputError(f"max_models can be at most {GRAM_MODELS}, not {most:,}.")
    if every_row or not task.loss.quadratic:
        what = (
            f"The {recipe.combiners[-1].name} blend" if every_row else f"The {task.loss.name} loss"
        )
        remedy = "Use fewer rows, or the default method under a quadratic loss, which streams."
        needed = (32 if every_row else 16) * source.cells / (len(task.classes) or 1)
        require_memory(needed, f"{what} keeps every row, so it", remedy)
