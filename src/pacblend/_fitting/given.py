"""Certifying a predictor that another tool, or an earlier fit, chose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._certify.certifier import Findings
from pacblend._certify.folds import FoldAverage, check_trusted
from pacblend._certify.fresh import FreshRows
from pacblend._certify.same_rows import SameRows
from pacblend._data.dataset import Dataset
from pacblend._errors import InputError
from pacblend._fitting.fit import conclude
from pacblend._fitting.settings import Settings
from pacblend._losses import Loss
from pacblend._machine import own_threads
from pacblend._predictors import Predictor, Weighted
from pacblend._result.result import Result
from pacblend._text import counted, listed
from pacblend._types import Floats

PREDICTOR_PARAMETERS = ("loss", "y_range", "quantile", "smoothing", "classes", "absent")
_ROUNDED = 2e-3  # weights printed by another tool sum to 1 only this closely


def predictor_parameters(fitted: Result, given: dict[str, Any]) -> dict[str, Any]:
    """The given parameters, completed by those that define a fitted blend's predictor."""
    own = {name: value for name, value in fitted.parameters.items() if name in PREDICTOR_PARAMETERS}
    if fitted.schema.classes is not None:
        own["classes"] = fitted.schema.classes
    if given.get("loss", own["loss"]) != own["loss"]:
        own.pop("quantile", None)
    return own | given


def certify_given(
    data: Dataset,
    settings: Settings,
    weights: Any,
    fresh: bool,
    intercept: float = 0.0,
    prior: Any = None,
) -> Result:
    """``weights`` is a sequence, a mapping by name, or an earlier `Result`."""
    models, loss, claim = data.schema.models, data.task.loss, settings.claim(data)
    predictor = _predictor(weights, models, intercept, fresh)
    if not fresh or loss.clip is None:
        predictor = _convex(predictor, models, loss, fresh)
    if data.sampling.trusted:
        check_trusted(data, holdout=False)
    given = Findings(predictor, details={"given": True})
    with own_threads(settings.n_jobs) as data.source.threads:
        if fresh:
            described = SameRows(lambda: given, None)(data, replace(claim, coverage=None))
            found = FreshRows(described)(data, claim)
        else:
            from pacblend.rules import Gibbs

            prior = Gibbs(prior=prior).prior_weights(models)
            found = SameRows(lambda: given, prior, "pass fresh=True (--fresh)")(data, claim)
        if data.sampling.trusted:  # weights that these rows did not choose are their own prior
            prior = predictor.summary_weights(len(models)) if fresh else prior
            found = FoldAverage(found, prior)(data, claim)
    return conclude(found, data, settings)


def _predictor(weights: Any, models: tuple[str, ...], intercept: float, fresh: bool) -> Predictor:
    if isinstance(weights, Result):
        own, names = weights.predictor, weights.schema.models
        if intercept:
            raise InputError("A fitted blend has its own intercept.")
        if names == models:
            return own
        if not isinstance(own, Weighted) or weights.absent:
            raise InputError(f"This blend needs exactly its own models, in order: {listed(names)}.")
        return replace(
            own, weights=_vector(dict(zip(names, own.weights, strict=True)), models, fresh)
        )
    if hasattr(weights, "items") and all(isinstance(name, str) for name, _ in weights.items()):
        weights = dict(weights.items())
    values = _vector(weights, models, fresh)
    if not np.isfinite(values).all() or not np.isfinite(intercept):
        raise InputError("The weights and the intercept must be finite numbers.")
    return Weighted(values, float(intercept))


def _vector(weights: Any, models: tuple[str, ...], fresh: bool) -> Floats:
    if isinstance(weights, Mapping):
        known = set(models)
        if missing := [
            name for name, w in weights.items() if name not in known and (w or not fresh)
        ]:
            why = "" if fresh else " The bound pays for every model that could have been chosen."
            raise InputError(
                f"The weights name {listed(missing)}, but the table's models are "
                f"{listed(models)}.{why}"
            )
        weights = [weights.get(name, 0.0) for name in models]
    try:
        values = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights must be numbers ({error}).") from error
    if values.shape != (len(models),):
        raise InputError(
            f"There are {counted(values.size, 'weight')} for {counted(len(models), 'model')}."
        )
    return values


def _convex(predictor: Predictor, models: tuple[str, ...], loss: Loss, fresh: bool) -> Weighted:
    if not isinstance(predictor, Weighted):
        fault = "this blend is not a weighted sum"
    elif predictor.intercept:
        fault = "there is an intercept"
    elif predictor.weights.min() < -1e-9:
        negative = [models[j] for j in np.flatnonzero(predictor.weights < 0)]
        fault = f"the weight of {listed(negative)} is negative"
    elif abs(predictor.weights.sum() - 1) > _ROUNDED:
        fault = f"they sum to {predictor.weights.sum():.6g}"
    else:
        weights = np.maximum(predictor.weights, 0)
        return predictor if predictor.convex else Weighted(weights / weights.sum())
    reason = (
        f"Under the {loss.name} loss the blend would not be a probability otherwise."
        if fresh
        else "On the rows that chose them, only such weights have a price that the bound can pay: "
        "free weights can fit noise without limit. Certify them on new rows, with --fresh "
        "(fresh=True)."
    )
    raise InputError(
        f"The weights must lie on the simplex (non-negative, with sum 1), but {fault}. {reason}"
    )
