"""Certificates for weights that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pacblend._data.arrays import column_names, is_lazy
from pacblend._errors import InputError
from pacblend._estimators import fitting
from pacblend._estimators.blend_base import Blend, Rows
from pacblend._estimators.classifier import CLASSIFICATION_LOSSES, BlendClassifier
from pacblend._estimators.regressor import BlendRegressor
from pacblend._estimators.settings import Settings
from pacblend._losses import Loss, ResidualLoss
from pacblend._predictors import Predictor, Weighted
from pacblend._statements import Certificate, Gain
from pacblend._text import counted, listed
from pacblend._types import Floats

_ROUNDED = 2e-3  # weights printed by another tool sum to 1 only this closely
_PREDICTOR_PARAMETERS = ("loss", "y_range", "quantile", "smoothing", "classes", "absent")


@dataclass(frozen=True, eq=False)
class Certified:
    """What `certify` returns.

    Attributes
    ----------
    certificate : Certificate
    estimate : float
        The mean loss on these rows; optimistic unless they are fresh.
    gain : Gain or None
        With a baseline.
    error_certificate : Certificate or None
        For a classifier on fresh rows, the exact binomial bound on its error rate.
    blend : BlendRegressor or BlendClassifier
        Exactly the predictor that is certified, clipping included, ready to predict or save.
    """

    certificate: Certificate
    estimate: float
    gain: Gain | None
    error_certificate: Certificate | None
    blend: Any


def certify(
    predictions: Any,
    y: Any,
    weights: Any,
    *,
    fresh: bool = False,
    intercept: float = 0.0,
    prior: Any = None,
    baseline: Any = None,
    groups: Any = None,
    **parameters: Any,
) -> Certified:
    """Bound the risk of a blend that another tool, or an earlier fit, chose.

    Parameters
    ----------
    predictions, y
        As for ``fit``. Unless the rows are fresh, pass every model that the weights were chosen
        from, those of weight 0 too: the bound pays for the choice among them.
    weights : sequence, mapping by name, pandas Series, or a fitted blend
        Models that a mapping leaves out have weight 0. Weights that sum to 1 within 0.002 are
        rescaled to sum to it exactly, unless the rows are fresh and the task is regression.
    fresh : bool, default=False
        Whether these rows played no part in choosing the weights. If they did, the weights must be
        non-negative and sum to 1, and the bound pays their KL divergence from ``prior``.
    intercept : float, default=0
        Added to the weighted sum. It needs fresh rows.
    prior : sequence or mapping, optional
        Over the models, fixed before the rows were seen. Uniform by default.
    baseline, groups
        As for ``fit``. A baseline needs fresh rows.
    **parameters
        ``loss``, ``y_range``, ``coverage``, ``delta``, ``quantile``, ``smoothing``, ``classes``,
        ``absent`` or ``random_state``, as for the estimators. A fitted blend brings its own loss,
        range and rule for absent predictions.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(size=2000)
    >>> predictions = y[:, None] + rng.normal(0, 0.1, (2000, 3))
    >>> found = certify(predictions, y, [0.5, 0.3, 0.2], y_range=(0, 1))
    >>> bool(found.estimate < found.certificate.upper < 0.02)
    True
    """
    if is_lazy(predictions):
        raise InputError("certify needs the rows in memory: pass predictions.compute().")
    blend = _blank_blend(weights, parameters)
    settings = blend._settings()
    if isinstance(weights, Blend) and not weights._schema.named and column_names(predictions):
        predictions = np.asarray(predictions)
    if isinstance(weights, Blend) and weights._schema.named and column_names(predictions) is None:
        weights = _by_position(weights)
    rows = blend._rows(predictions, y, settings, baseline, groups)
    certify_rows(blend, rows, settings, weights, fresh, intercept, prior)
    assert blend.certificate_ is not None
    assert blend.estimate_ is not None
    return Certified(
        blend.certificate_, blend.estimate_, blend.gain_, blend._outcome.error_certificate, blend
    )


def _by_position(fitted: Blend) -> Blend:
    """The same blend, with its models named as an array's are."""
    unnamed, names = (
        type(fitted)(**fitted._params),
        [f"x{j}" for j in range(len(fitted.model_names_))],
    )
    unnamed._store(
        replace(fitted._schema, models=tuple(names), named=False), fitted._outcome, fitted._params
    )
    return unnamed


def predictor_parameters(fitted: Blend, given: dict[str, Any]) -> dict[str, Any]:
    """The given parameters, completed by those that define a fitted blend's predictor."""
    if not hasattr(fitted, "_params"):
        raise InputError("The blend to certify is not fitted.")
    own = {name: fitted._params[name] for name in _PREDICTOR_PARAMETERS if name in fitted._params}
    if fitted._schema.classes is not None:
        own["classes"] = fitted._schema.classes
    if given.get("loss", own["loss"]) != "pinball":
        own.pop("quantile", None)
    return own | given


def _blank_blend(weights: Any, parameters: dict[str, Any]) -> Blend:
    """The unfitted estimator that will hold the certified predictor."""
    if isinstance(weights, Blend):
        parameters = predictor_parameters(weights, parameters)
    kind = BlendClassifier if parameters.get("loss") in CLASSIFICATION_LOSSES else BlendRegressor
    allowed = {*_PREDICTOR_PARAMETERS, "coverage", "delta", "random_state", "n_jobs"} & set(
        kind().get_params()
    )
    if unknown := sorted(set(parameters) - allowed):
        raise InputError(f"certify takes no {listed(unknown)} with this loss.")
    return kind(**parameters)


def certify_rows(
    blend: Blend,
    rows: Rows,
    settings: Settings,
    weights: Any,
    fresh: bool,
    intercept: float = 0.0,
    prior: Any = None,
) -> None:
    """Make ``blend`` the given predictor, with its certificate on these rows."""
    models, loss = rows.schema.models, blend._make_loss(rows.schema)
    predictor = _predictor(weights, models, intercept, fresh)
    if fresh and isinstance(loss, ResidualLoss):
        procedure = partial(fitting.on_fresh_rows, predictor=predictor)
    elif fresh:
        procedure = partial(
            fitting.on_fresh_rows, predictor=_convex(predictor, models, loss, fresh)
        )
    else:
        from pacblend.rules import Gibbs

        convex = _convex(predictor, models, loss, fresh)
        procedure = partial(
            fitting.on_same_rows, predictor=convex, prior=Gibbs(prior=prior).prior_weights(models)
        )
    blend._fit_rows(
        rows, settings, lambda *given: replace(procedure(*given), details={"given": True})
    )


def _predictor(weights: Any, models: tuple[str, ...], intercept: float, fresh: bool) -> Predictor:
    if isinstance(weights, Blend):
        own, names = weights._outcome.predictor, weights._schema.models
        if intercept:
            raise InputError("A fitted blend has its own intercept.")
        if names == models:
            return own
        if not isinstance(own, Weighted) or weights._params["absent"]:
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
