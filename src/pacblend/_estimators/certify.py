"""Certificates for weights that were made elsewhere."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import Reason
from pacblend._data.arrays import (
    aligned,
    column_names,
    is_lazy,
    is_numbered,
    plain,
    with_text_names,
)
from pacblend._data.context import columns_in
from pacblend._data.header import is_frame
from pacblend._data.inputs import make_dataset
from pacblend._data.memory import InMemory, cells_of
from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._estimators.blend_base import Blend
from pacblend._estimators.choosing import blend_class, blend_holding
from pacblend._fitting.given import certify_given
from pacblend._fitting.origin import PREDICTOR_PARAMETERS, Origin
from pacblend._fitting.settings import Settings
from pacblend._improvement import Improvement
from pacblend._metrics import with_loss
from pacblend._pickles import Portable
from pacblend._predictors import Weighted
from pacblend._result.result import Result, result_of
from pacblend._statements import Certificate, Gain
from pacblend._text import listed


@dataclass(frozen=True, eq=False)
class Certified(Portable):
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
    improvement : Improvement or None
        The estimated drop in risk against the baseline, or else against the best single model.
    """

    certificate: Certificate
    estimate: float
    gain: Gain | None
    error_certificate: Certificate | None
    blend: Any
    improvement: Improvement | None = None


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
    sample_weight: Any = None,
    folds: Any = None,
    trust_folds: bool = False,
    context: Any = None,
    **parameters: Any,
) -> Certified:
    """Bound the risk of a blend that another tool, or an earlier fit, chose.

    Parameters
    ----------
    predictions, y
        As for ``fit``. Unless the rows are fresh, pass every model that the weights were chosen
        from, those of weight 0 too: the bound pays for the choice among them.
    weights : sequence, mapping by name, pandas Series, or a fitted blend
        A mapping or Series is matched by its labels, and models that it leaves out have weight 0.
        Weights that sum to 1 within 0.002 are rescaled to sum to it exactly, with a warning, unless
        the rows are fresh and the task is regression or the binary Brier score.
    fresh : bool, default=False
        Whether these rows played no part in choosing the weights. If they did, the weights must be
        non-negative and sum to 1, and the bound pays their KL divergence from ``prior``.
    intercept : float, default=0
        Added to the weighted sum. It needs fresh rows.
    prior : sequence or mapping, optional
        Over the models, fixed before the rows were seen. Uniform by default. Not with ``fresh``.
    baseline, groups, sample_weight, folds, trust_folds
        As for ``fit``. A baseline needs fresh rows.
    context : frame, array or names of columns, optional
        For a fitted blend whose weights depend on it, as for ``predict``.
    **parameters
        ``loss``, ``metric``, ``y_range``, ``coverage``, ``delta``, ``quantile``, ``smoothing``,
        ``classes``, ``absent`` or ``random_state``, as for the estimators. A fitted blend brings
        its own loss, metric, range and rule for absent predictions.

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
    X, origin, fitted = plain(predictions), None, None
    if isinstance(weights, Blend):
        if not hasattr(weights, "weights_"):
            raise InputError("The blend to certify is not fitted.")
        origin = Origin.of(weights := result_of(weights))
        parameters = origin.completing(parameters)
        column = origin.sampling.group
        if groups is None and column in (column_names(X) or ()):
            groups = nw.from_native(X, eager_only=True)[column].to_native()
        y, baseline, groups, folds, sample_weight = aligned(
            X, y=y, baseline=baseline, groups=groups, folds=folds, sample_weight=sample_weight
        )
        names = [v.name for v in weights.schema.context] if weights.predictor.reads_context else []
        named = names if context is None and is_frame(X) else context
        context = columns_in(X, named) if names else None
        X, weights = _named_alike(X, weights)
        fitted = replace(weights.schema, context=weights.schema.context if names else ())
    per_row = {"groups": groups, "folds": folds, "sample_weight": sample_weight}
    inputs = InMemory(X, y, baseline, context, **per_row)
    parameters = with_loss(parameters, "squared")
    defaults = blend_class(parameters["loss"])().get_params()
    allowed = {*PREDICTOR_PARAMETERS, "coverage", "delta", "random_state", "n_jobs"} & set(defaults)
    if unknown := sorted(set(parameters) - allowed):
        raise InputError(f"certify takes no {listed(unknown)} with this loss.")
    settings = Settings.of(defaults | parameters)
    data = make_dataset(inputs, settings.intent(), trust_folds=trust_folds, fitted=fitted)
    result = certify_given(data, settings, weights, fresh, intercept, prior, origin)
    if result.certificate is None:
        raise InputError(str(result.uncertified))
    assert result.estimate is not None
    return Certified(
        result.certificate,
        result.estimate,
        result.gain,
        result.error_certificate,
        blend_holding(result),
        result.improvement,
    )


def _named_alike(X: Any, fitted: Result) -> tuple[Any, Result]:
    """The table and the blend, with the columns matched just as ``predict`` matches them."""
    schema = fitted.schema
    if not schema.named:
        if not is_frame(X) or is_numbered(X):
            return X, fitted
        if schema.per_model > 1:
            return np.asarray(cells_of(X, schema, np.arange(len(schema.models)))), fitted
        schema = replace(schema.renamed(schema.bind(X).columns), named=True)
    only_its_models = fitted.absent or not isinstance(fitted.predictor, Weighted)
    binding = schema.bind(X, None if only_its_models else fitted.needed) if is_frame(X) else None
    if binding is None or binding.models:
        names = tuple(f"x{j}" for j in range(len(schema.models)))
        return X, replace(fitted, schema=replace(schema, models=names, named=False))
    X = with_text_names(X)
    if only_its_models:  # an id stays, since it may repeat
        roles = find_roles(X, Roles(), known=binding.columns.values())
        wanted = [*binding.columns.values(), *roles.having(Reason.ID, Reason.FOLD, Reason.DATES)]
        X = nw.from_native(X, eager_only=True)[:, wanted].to_native()
    spellings = schema.bind(X, required=False).columns
    return X, replace(fitted, schema=schema.renamed(spellings))
