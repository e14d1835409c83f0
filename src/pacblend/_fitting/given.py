"""Certifying a predictor that another tool, or an earlier fit, chose."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._certify.certifier import Findings
from pacblend._certify.folds import FoldAverage, check_trusted
from pacblend._certify.fresh import FreshRows
from pacblend._certify.same_rows import SameRows
from pacblend._data.dataset import Dataset
from pacblend._data.per_model import by_model
from pacblend._data.schema import Schema
from pacblend._errors import InputError, warn
from pacblend._estimate.measuring import of_given
from pacblend._fitting.fit import conclude, for_certifier
from pacblend._fitting.origin import SMOOTHING, Origin
from pacblend._fitting.settings import Settings
from pacblend._losses import Loss
from pacblend._machine import fitting_threads
from pacblend._predictors import Predictor, Weighted
from pacblend._result.result import Result
from pacblend._text import counted, listed
from pacblend._types import Floats

_LAST_BITS = 2.0**-51
_ROUNDED = 2e-3  # weights printed by another tool sum to 1 only this closely


def certify_given(
    data: Dataset,
    settings: Settings,
    weights: Any,
    fresh: bool,
    intercept: float = 0.0,
    prior: Any = None,
    origin: Origin | None = None,
) -> Result:
    """``weights`` is a sequence, a mapping by name, or an earlier `Result`."""
    _refuse_unused(settings, fresh, prior)
    if origin is not None:
        origin.check(data, fresh)
    models, loss, claim = data.schema.models, data.task.loss, settings.claim(data)
    if isinstance(weights, Result) and weights.corrected and not fresh:
        raise InputError(
            "This blend adds a correction to its weights, and only its own certificate covers that "
            "on the rows that chose it. Certify it on new rows, with --fresh (fresh=True), or give "
            "its weights alone."
        )
    offered = _predictor(weights, data.schema, intercept, fresh)
    if origin is not None:
        offered = replace(offered, threshold=origin.threshold, labelling=origin.labelling)
    # Other fitted kinds keep their predictions within what the loss allows.
    free = fresh and (loss.clip is not None or not isinstance(offered, Weighted))
    predictor = offered if free else _convex(offered, models, loss, fresh)
    if data.sampling.trusted:
        check_trusted(data, holdout=False)
    given = Findings(predictor, details={"given": True})
    with fitting_threads(settings.n_jobs) as data.source.threads:
        rows = for_certifier(data)
        if fresh:
            described = SameRows(lambda: given, None)(rows, replace(claim, coverage=None))
            if origin is not None:
                origin.check_fresh(data, described)
            found = FreshRows(described)(rows, claim)
        else:
            from pacblend.rules import Gibbs

            prior = Gibbs(prior=by_model(prior, data.schema, "prior")).prior_weights(models)
            found = SameRows(lambda: given, prior, "pass fresh=True (--fresh)")(rows, claim)
        if data.sampling.trusted:  # weights that these rows did not choose are their own prior
            prior = predictor.summary_weights(len(models)) if fresh else prior
            found = FoldAverage(found, prior)(data, claim)
        fair = of_given(data, found.predictor, fresh, settings.metrics)
    remarks = list(_rescaling(offered, predictor))
    if origin is not None:
        remarks += origin.changes(settings.parameters, data)
    for remark in remarks:
        warn(remark)
    noticed = replace(data.noticed, remarks=(*data.noticed.remarks, *remarks))
    return conclude(found, replace(data, noticed=noticed), settings, fair)


def _refuse_unused(settings: Settings, fresh: bool, prior: Any) -> None:
    if fresh and prior is not None:
        raise InputError("On fresh rows the weights cost nothing, so there is no use for a prior.")
    if settings.parameters.get("smoothing", SMOOTHING) != SMOOTHING and settings.loss.name != "log":
        raise InputError(f"The smoothing is for the log loss, not the {settings.loss.name} loss.")


def _rescaling(offered: Predictor, certified: Predictor) -> Iterator[str]:
    if certified is offered or not isinstance(offered, Weighted):
        return
    if abs((total := math.fsum(offered.weights)) - 1) > _LAST_BITS:
        yield (
            f"The weights sum to {total!r}, and were divided by that. The certificate is for the "
            "rescaled weights, which --out saves (the result's blend)."
        )


def _predictor(weights: Any, schema: Schema, intercept: float, fresh: bool) -> Predictor:
    models = schema.models
    if isinstance(weights, Result):
        fitted, names = weights.predictor, weights.schema.models
        if intercept:
            raise InputError("A fitted blend has its own intercept.")
        if names == models:
            return fitted
        if not isinstance(fitted, Weighted) or weights.absent:
            raise InputError(f"This blend needs exactly its own models, in order: {listed(names)}.")
        return replace(
            fitted, weights=_vector(dict(zip(names, fitted.weights, strict=True)), models, fresh)
        )
    values = _vector(by_model(weights, schema, "weights"), models, fresh)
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
        if predictor.convex and abs(math.fsum(weights) - 1) <= _LAST_BITS:
            return predictor
        # Any shortfall is multiplied by the target, which the bound, on residuals, would not see.
        return replace(predictor, weights=weights / math.fsum(weights), limits=None)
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
