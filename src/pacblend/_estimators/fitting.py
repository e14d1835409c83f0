"""From checked settings and a source of rows to a predictor and all that can be said of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pacblend._certify.diagnostics import Diagnostics
from pacblend._certify.fresh import certify_fresh
from pacblend._certify.progressive import run
from pacblend._certify.region import Claim
from pacblend._certify.same_rows import Review
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._data.task import Task
from pacblend._engine.passes import refuse_bad_cells
from pacblend._errors import InputError
from pacblend._estimators.settings import Settings
from pacblend._losses import Tandem
from pacblend._predictors import Predictor, Weighted
from pacblend._statements import Certificate, Gain, Theorem
from pacblend._text import counted
from pacblend._types import Floats

if TYPE_CHECKING:
    from pacblend.rules import Learner, Problem

OUT_OF_FOLD = (
    "There is no certificate, because the predictions are out of fold: each row helped to train "
    "the models that predict the other folds, so the rows are not independent of the models. To "
    "get one, use rows that no model saw, or let CertifiedStackingRegressor or "
    "CertifiedStackingClassifier build fold ensembles."
)
TIME_ORDERED = (
    "There is no certificate, because the rows are ordered in time: they are not independent, and "
    "no statement about the future follows from them. The estimate describes the period that they "
    "span."
)
_NOT_CONVEX = (
    "There is no certificate on the risk, because this method's predictor is not a convex blend. "
    "To get one, hold out a share of the rows with holdout= (--holdout 0.3)."
)


@dataclass(frozen=True, eq=False)
class Outcome:
    predictor: Predictor
    estimate: float | None = None
    estimate_basis: str | None = None  # "progressive", "same-rows" or "fresh"
    certificate: Certificate | None = None
    uncertified: str | None = None  # why there is no certificate
    gain: Gain | None = None
    error_rate: float | None = None
    error_certificate: Certificate | None = None
    theorem: Theorem | None = None
    details: dict[str, Any] = field(default_factory=dict)
    diagnostics: Diagnostics | None = None
    learner: "Learner | None" = None  # a sequential rule's state, for partial_fit

    def without_claims(self, reason: str) -> "Outcome":
        return replace(
            self,
            certificate=None,
            gain=None,
            error_certificate=None,
            theorem=None,
            uncertified=reason,
        )


def fit(source: Source, task: Task, claim: Claim, settings: Settings) -> Outcome:
    if settings.holdout is not None:
        assert isinstance(source, ArraySource)
        return _with_holdout(source, task, claim, settings)
    if settings.rule is not None:
        assert isinstance(source, ArraySource)
        return _by_rule(source, task, claim, settings)
    vote = isinstance(task.loss, Tandem)
    if vote and task.baseline_name is not None:
        raise InputError(
            "A vote is fitted on a bound on its error, so a gain over a baseline can only be "
            "certified on other rows: also pass holdout= (--holdout 0.3)."
        )
    found = run(source, task, claim, settings.signed, settings.max_models)
    certificate, gain = found.statements()
    return Outcome(
        found.predictor,
        found.scores.estimate,
        "same-rows" if vote else "progressive",
        certificate,
        gain=gain,
        error_rate=found.scores.error_rate,
        diagnostics=found.diagnostics,
    )


def problem(data: Batch, task: Task, settings: Settings) -> "Problem":
    from pacblend.rules import Problem

    predictions = np.asarray(task.filled(data).predictions)
    return Problem(
        predictions, data.y, task.loss, settings.delta, settings.seed, settings.shuffle, task.names
    )


def _by_rule(source: ArraySource, task: Task, claim: Claim, settings: Settings) -> Outcome:
    rule = settings.rule
    assert rule is not None
    prior = rule.prior_weights(task.names)
    review = _review(
        source, task, claim, f"with the method {rule.name!r}, also pass holdout= (--holdout 0.3)"
    )
    found = rule.fit(problem(source.data, task, settings))
    theorem = found.theorem if claim.unit == "row" else None  # the rules' theorems count rows
    return replace(
        _reviewed(review, found.predictor, prior),
        theorem=theorem,
        details=found.details,
        learner=found.learner,
    )


def _review(source: Source, task: Task, claim: Claim, remedy: str) -> Review:
    if task.baseline_name is not None:
        raise InputError(
            "A gain over a baseline is certified by the progressive and signed blends, or on rows "
            f"that did not choose the weights: {remedy}."
        )
    return Review(source, task, claim)


def _reviewed(review: Review, predictor: Predictor, prior: Floats | None) -> Outcome:
    convex = isinstance(predictor, Weighted) and predictor.convex
    scores, diagnostics, certificate = review.score(predictor, prior if convex else None)
    return Outcome(
        predictor,
        scores.estimate,
        "same-rows",
        certificate,
        uncertified=None if convex else _NOT_CONVEX,
        error_rate=scores.error_rate,
        diagnostics=diagnostics,
    )


def on_same_rows(
    source: Source, task: Task, claim: Claim, predictor: Weighted, prior: Floats
) -> Outcome:
    """Certify convex weights that these rows may have chosen."""
    return _reviewed(_review(source, task, claim, "pass fresh=True (--fresh)"), predictor, prior)


def on_fresh_rows(source: ArraySource, task: Task, claim: Claim, predictor: Predictor) -> Outcome:
    """Certify any predictor that these rows did not choose."""
    described = _reviewed(Review(source, task, replace(claim, coverage=None)), predictor, None)
    return _with_fresh(described, source.data, task, claim)


def _with_fresh(outcome: Outcome, data: Batch, task: Task, claim: Claim) -> Outcome:
    found = certify_fresh(data, task, claim, outcome.predictor)
    return replace(outcome, estimate_basis="fresh", uncertified=None, **vars(found))


def _with_holdout(source: ArraySource, task: Task, claim: Claim, settings: Settings) -> Outcome:
    assert settings.holdout is not None
    data, count = source.data, round(settings.holdout * source.data.units)
    if not 0 < count < data.units:
        raise InputError(
            f"A holdout of {settings.holdout} of {counted(data.units, claim.unit)} (n_samples="
            f"{data.units}) leaves one side empty."
        )
    claim.aside(task.loss, count)  # an impossible coverage is refused before the fit
    refuse_bad_cells(source, task)
    held = np.random.default_rng([settings.seed, 1]).permutation(data.units) < count
    training = ArraySource(replace(data.select(~held), baseline=None))
    training.threads = source.threads
    alone = replace(task, baseline=None, baseline_name=None)
    fitted = fit(training, alone, replace(claim, coverage=None), replace(settings, holdout=None))
    return _with_fresh(fitted, data.select(held), task, claim)


Procedure = Callable[[Any, Task, Claim], Outcome]
