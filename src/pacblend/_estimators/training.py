"""Training one base model as it needs: with groups, row weights, or labels counted from 0."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from pacblend._data.per_row import WEIGHTS
from pacblend._pickles import Portable
from pacblend._types import Array


def trained(model: Any, X: Any, y: Array, per_row: Mapping[str, Array]) -> tuple[Any, bool]:
    """A fitted copy that shares nothing with the caller, and whether any weights reached it."""
    given = {key: per_row[name] for name in per_row for key in fit_keywords(model, name)}
    if WEIGHTS not in per_row or any(fit_keywords(model, WEIGHTS)):
        return _with_any_labels(model, X, y, given), True
    # Only a trial tells whether **fit_params leads to something that takes them.
    for key in _open_keywords(model):
        with suppress(TypeError, ValueError):
            return _with_any_labels(model, X, y, given | {key: per_row[WEIGHTS]}), True
    return _with_any_labels(model, X, y, given), False


def _open_keywords(model: Any) -> Iterator[str]:
    """The keywords that may carry row weights through a model's ``**fit_params``."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        yield from (f"{step}__{key}" for key in _open_keywords(last))
    elif any(p.kind is p.VAR_KEYWORD for p in signature(model.fit).parameters.values()):
        inner = getattr(model, "regressor", getattr(model, "estimator", None))
        if isinstance(inner, Pipeline):
            yield from (*fit_keywords(inner, WEIGHTS), *_open_keywords(inner))
        else:
            yield WEIGHTS


def _with_any_labels(model: Any, X: Any, y: Array, given: Mapping[str, Array]) -> Any:
    try:
        return _fitted_copy(model, X, y, given)
    except (ValueError, KeyError) as refusal:
        if not (isinstance(model, BaseEstimator) and is_classifier(model)):
            raise
        try:  # XGBoost, for one, takes no labels but 0 to k − 1
            return Recoded(model).fit(X, y, **given)
        except (ValueError, KeyError):
            raise refusal from None


def _fitted_copy(model: Any, X: Any, y: Array, given: Mapping[str, Array]) -> Any:
    """It is a copy even if the model is frozen, or works in place."""
    model, X, y, given = deepcopy((clone(model), X, y, given))
    model.fit(X, y, **given)
    return model


def fit_keywords(model: Any, name: str) -> Iterator[str]:
    """The keywords of ``fit`` through which "groups" or "sample_weight" reaches this model."""
    if get_config()["enable_metadata_routing"]:
        yield from get_routing_for_object(model).consumes("fit", [name])
    elif isinstance(model, Pipeline):
        steps = model.steps if name == "groups" else model.steps[-1:]
        yield from (f"{step}__{key}" for step, inner in steps for key in fit_keywords(inner, name))
    elif name == "groups" and hasattr(model, "cv"):
        yield from get_routing_for_object(model.cv).consumes("split", [name])
    elif has_fit_parameter(model, name):
        yield name
    elif hasattr(model, "cv") and hasattr(model, "estimator"):  # a search passes the rest on
        yield from fit_keywords(model.estimator, name)


class Recoded(Portable, ClassifierMixin, BaseEstimator):
    """A classifier that is trained on class numbers, and answers in the original labels."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Array, **given: Array) -> "Recoded":
        self.classes_, codes = np.unique(y, return_inverse=True)
        numbered = {
            key: {k: value[label] for k, label in enumerate(self.classes_) if label in value}
            for key, value in self.estimator.get_params().items()
            if key.endswith("class_weight") and isinstance(value, Mapping)
        }
        model = clone(self.estimator).set_params(**numbered)
        self.estimator_ = _fitted_copy(model, X, codes, given)
        return self

    def predict(self, X: Any) -> Array:
        return self.classes_[np.ravel(self.estimator_.predict(X)).astype(np.intp)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        return self.estimator_.decision_function(X)
