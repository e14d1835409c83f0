"""Which certifier the settings call for, and the result that it gives."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.folds import FoldAverage, check_trusted
from pacblend._certify.fresh import FreshRows
from pacblend._certify.progressive import Observe, Progressive
from pacblend._certify.region import Claim
from pacblend._certify.same_rows import SameRows
from pacblend._certify.staged import fit_stages, with_calibration
from pacblend._data.checks import refuse_bad_cells
from pacblend._data.dataset import Dataset
from pacblend._data.splitting import held_out
from pacblend._errors import InputError
from pacblend._estimate.estimate import Estimate, other_than_loss
from pacblend._estimate.measuring import ByStages, by_refits, forward, on_held_rows
from pacblend._estimate.questions import NO_MORE, Questions
from pacblend._fitting.averaging import Averaging
from pacblend._fitting.saved_baseline import row_marks
from pacblend._fitting.settings import Settings
from pacblend._machine import fitting_threads
from pacblend._predictors import Predictor
from pacblend._result.concluding import concluded
from pacblend._result.result import Result

if TYPE_CHECKING:
    from pacblend.rules import Learner, Problem

_BATCH_BY_BATCH = (
    "There is no certificate on the risk after partial_fit, which keeps no rows. Use fit, or "
    "certify the weights on fresh rows."
)


class Fitted(NamedTuple):
    found: Findings
    fair: Estimate | None


def fit(data: Dataset, settings: Settings, asked: Questions | None = NO_MORE) -> Result:
    """Choose a blend, certify it and estimate it. With ``asked`` None, no estimate is wanted."""
    claim, asked = settings.claim(data), settings.questions(data, asked)
    if data.sampling.trusted:
        check_trusted(data, settings.holdout is not None)
    with fitting_threads(settings.n_jobs) as data.source.threads:
        data = replace(data, task=with_calibration(data.source, data.task))
        found, fair = find(data, settings, claim, asked)
        if data.sampling.trusted:
            found = FoldAverage(found, settings.prior(data))(data, claim)
    return conclude(found, data, settings, fair)


def find(data: Dataset, settings: Settings, claim: Claim, asked: Questions | None) -> Fitted:
    if data.test is not None:
        return _for_fold_averages(data, settings, claim, asked)
    if settings.holdout is not None:
        return _with_holdout(data, settings, claim, asked)
    in_passing = asked is not None and settings.rule is None and not data.sampling.time_ordered
    by_stages = ByStages(data, asked) if asked and in_passing else None
    found = _certifier(data, settings, by_stages)(for_certifier(data), claim)
    if asked is None:
        return Fitted(found, None)
    if by_stages is not None:
        fair = by_stages.estimate()
    else:
        risks = found.diagnostics.risks if found.diagnostics else None
        measure = forward if data.sampling.time_ordered else partial(by_refits, risks=risks)
        fair = measure(data, partial(refit, settings), found.predictor, asked)
    return Fitted(*_with_labels(found, fair))


def _with_labels(found: Findings, fair: Estimate) -> tuple[Findings, Estimate]:
    predictor = replace(found.predictor, threshold=fair.threshold, labelling=fair.labelling)
    return replace(found, predictor=predictor), fair


def _for_fold_averages(
    data: Dataset, settings: Settings, claim: Claim, asked: Questions | None
) -> Fitted:
    """The usual blend, moved towards the best one for the means of the models' fold copies."""
    if settings.holdout is not None:
        raise InputError("--test (test=) is for out-of-fold predictions, which take no holdout.")
    found, task = find(replace(data, test=None), settings, claim, None).found, data.task
    averaging = Averaging.of(data, found.predictor, settings.limit(data).binds(len(task.names)))
    found = replace(found, predictor=averaging.moved(found.predictor, data))
    if asked is None:
        return Fitted(found, None)
    gains, picked = averaging.gains(found.predictor, data), task.baseline_name is None
    if picked and other_than_loss(asked.lead, task.loss) is None:
        task = replace(task, baseline=gains.best, baseline_name=task.names[gains.best])

    def again(rows: Dataset) -> Predictor:
        return averaging.moved(refit(settings, rows), rows)

    fair = by_refits(replace(data, task=task), again, found.predictor, asked)
    found, fair = _with_labels(found, fair)
    return Fitted(found, gains.allowed_for(fair, task.names, picked))


def for_certifier(data: Dataset) -> Dataset:
    """Where no gain can be certified, the baseline serves the estimate alone."""
    if data.sampling.kind == "independent" and data.sampling.baseline_unseen:
        return data
    return replace(data, task=replace(data.task, baseline=None, baseline_name=None))


def _certifier(data: Dataset, settings: Settings, observe: Observe | None) -> Certifier:
    if settings.rule is None:
        return Progressive(settings.recipe(data), observe)
    remedy = f"with the method {settings.name!r}, also pass holdout= (--holdout 0.3)"
    return SameRows(partial(by_rule, data, settings), settings.prior(data), remedy)


def refit(settings: Settings, data: Dataset) -> Predictor:
    """What the method ships from checked rows, with nothing said about it."""
    if settings.rule is not None:
        return by_rule(data, settings).predictor
    claim = replace(settings.claim(data), coverage=None)
    return fit_stages(data.source, data.task, claim, settings.recipe(data)).predictor


def conclude(
    found: Findings, data: Dataset, settings: Settings, fair: Estimate | None = None
) -> Result:
    """The findings with their context. Signs of a mistake are given as warnings too."""
    result = concluded(found, data, settings.parameters, fair)
    if found.learner is None or found.diagnostics is not None:  # partial_fit keeps no rows
        result = replace(result, marks=row_marks(data, result.needed))
    return result


def by_rule(data: Dataset, settings: Settings) -> Findings:
    """What a classical rule makes of checked rows."""
    assert settings.rule is not None
    found = settings.rule.fit(problem_of(data, settings))
    theorem = found.theorem if data.sampling.unit == "row" else None  # the theorems count rows
    return Findings(found.predictor, theorem=theorem, details=found.details, learner=found.learner)


def fit_more(data: Dataset, settings: Settings, learner: "Learner | None") -> Result:
    """Give a sequential rule its next rows, in order."""
    settings.check_loss(data.task.loss)
    refuse_bad_cells(data.source, data.task)
    problem = problem_of(data, replace(settings, shuffle=False))
    learner = learner or settings.rule.start(problem)  # type: ignore[union-attr]
    learner.update(problem.predictions, problem.y)
    so_far, by_row = learner.result(), data.sampling.unit != "group"
    found = Findings(
        so_far.predictor,
        uncertified=_BATCH_BY_BATCH,
        theorem=so_far.theorem if data.sampling.kind == "independent" and by_row else None,
        details=so_far.details,
        learner=learner,
    )
    return conclude(found, data, settings)


def problem_of(data: Dataset, settings: Settings) -> "Problem":
    from pacblend.rules import Problem

    if data.sampling.weighted:
        raise InputError(
            f"The method {settings.name!r} counts every row alike, so it takes no --weight "
            "(sample_weight=). Use the default method."
        )
    rows, task = data.task.filled(data.rows), data.task
    shuffle = settings.shuffle and not data.sampling.time_ordered
    predictions = np.asarray(rows.predictions)
    return Problem(predictions, rows.y, task.loss, settings.delta, task.seed, shuffle, task.names)


def _with_holdout(
    data: Dataset, settings: Settings, claim: Claim, asked: Questions | None
) -> Fitted:
    assert settings.holdout is not None
    refuse_bad_cells(data.source, data.task)
    held = held_out(data, settings.holdout)
    claim.aside(data.task.loss, int(held.sum()))  # an impossible coverage is refused before the fit
    training, inner = data.select(~held).without_baseline(), replace(settings, holdout=None)
    tuning = asked and replace(asked, metrics=(), segments=())
    # The threshold is settled on the training rows, so the held rows certify it at no cost.
    fitted, trained = find(training, inner, replace(claim, coverage=None), tuning)
    found = FreshRows(fitted)(for_certifier(data.select(held)), claim)
    if asked is None or trained is None:
        return Fitted(found, None)
    return Fitted(found, on_held_rows(data, held, found.predictor, trained, asked))
