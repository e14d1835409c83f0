"""Which certifier the settings call for, and the result that it gives."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pacblend._certify.certifier import Findings
from pacblend._certify.folds import FoldAverage, check_trusted
from pacblend._certify.fresh import FreshRows
from pacblend._certify.progressive import Progressive
from pacblend._certify.region import Claim
from pacblend._certify.same_rows import SameRows
from pacblend._data.checks import refuse_bad_cells
from pacblend._data.dataset import Dataset
from pacblend._data.splitting import held_out
from pacblend._errors import warn
from pacblend._fitting.settings import Settings
from pacblend._machine import own_threads
from pacblend._result.result import Result

if TYPE_CHECKING:
    from pacblend.rules import Learner, Problem

_BATCH_BY_BATCH = (
    "There is no certificate on the risk after partial_fit, which keeps no rows. Use fit, or "
    "certify the weights on fresh rows."
)


def fit(data: Dataset, settings: Settings) -> Result:
    """Choose a blend and certify it."""
    claim = settings.claim(data)
    if data.sampling.trusted:
        check_trusted(data, settings.holdout is not None)
    with own_threads(settings.n_jobs) as data.source.threads:
        found = find(data, settings, claim)
        if data.sampling.trusted:
            found = FoldAverage(found, settings.prior(data))(data, claim)
    return conclude(found, data, settings)


def find(data: Dataset, settings: Settings, claim: Claim) -> Findings:
    if settings.holdout is not None:
        return _with_holdout(data, settings, claim)
    if settings.rule is None:
        return Progressive(settings.signed, settings.max_models)(data, claim)
    remedy = f"with the method {settings.name!r}, also pass holdout= (--holdout 0.3)"
    return SameRows(partial(by_rule, data, settings), settings.prior(data), remedy)(data, claim)


def conclude(found: Findings, data: Dataset, settings: Settings) -> Result:
    """The findings with their context. Signs of a mistake are given as warnings too."""
    result = Result(
        **vars(found),
        parameters=settings.parameters,
        schema=data.schema,
        sampling=data.sampling,
        noticed=data.noticed,
    )
    for caution in result.warnings:
        warn(caution)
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
            "(sample_weight=). Use the progressive or the signed blend."
        )
    rows, task = data.task.filled(data.rows), data.task
    shuffle = settings.shuffle and not data.sampling.time_ordered
    predictions = np.asarray(rows.predictions)
    return Problem(predictions, rows.y, task.loss, settings.delta, task.seed, shuffle, task.names)


def _with_holdout(data: Dataset, settings: Settings, claim: Claim) -> Findings:
    assert settings.holdout is not None
    refuse_bad_cells(data.source, data.task)
    held = held_out(data, settings.holdout)
    claim.aside(data.task.loss, int(held.sum()))  # an impossible coverage is refused before the fit
    training = data.select(~held).without_baseline()
    fitted = find(training, replace(settings, holdout=None), replace(claim, coverage=None))
    return FreshRows(fitted)(data.select(held), claim)
