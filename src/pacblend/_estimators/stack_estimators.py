"""Certified blends made from estimators, where `BlendRegressor` starts from their predictions."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import column_or_1d

from pacblend._data.arrays import distinct_labels
from pacblend._data.inputs import Intent
from pacblend._data.schema import Schema, label_key, labels_like, one_column_each
from pacblend._errors import InputError, warn
from pacblend._estimators.base_models import Ask, blamed
from pacblend._estimators.classifier import BlendClassifier
from pacblend._estimators.regressor import BlendRegressor
from pacblend._estimators.scoring import PairedScore
from pacblend._estimators.stack_base import Stack
from pacblend._predictors import likeliest
from pacblend._result.applying import probabilities
from pacblend._result.result import Result
from pacblend._text import listed
from pacblend._types import Array, Floats


class CertifiedStackingRegressor(PairedScore, RegressorMixin, Stack):
    """Fit regressors, blend them, and bound the risk of exactly that blend on new rows.

    The rows must be independent draws from the population of new rows. The models are never
    refitted on the rows that certify them, as scikit-learn's stackers would. Choosing parameters by
    their results on these same rows, as a grid search does, voids the certificate.

    Parameters
    ----------
    estimators : list of (str, estimator)
        The base models. Each may tune itself or stop early on the rows that it is given.
    cv : "holdout", "prefit" or int, default="holdout"
        "holdout" trains the models on some rows, and blends and certifies on the rest. "prefit"
        takes models that were fitted on other rows, and certifies on all of these. A number K
        trains each model K times, blends within each fold, and ships the average of the K blends:
        it tends to predict best, but its certificate is about as tight as one fold's.
    holdout : float, default=0.3
        The share of the rows, or groups, that the models do not train on.
    method, loss, metric, y_range, coverage, delta, max_models, quantile
        As in `BlendRegressor`. With K folds, ``max_models`` applies to each fold.
    n_jobs : int, optional
        How many models to fit, or ask, at once.
    verbose : bool, default=False
        Print a line to standard error as each model finishes.
    random_state : int, RandomState or None, default=0
        Seeds the split and the blend. The models keep their own seeds.

    Attributes
    ----------
    model_names_, used_models_, estimate_, improvement_, certificate_, gain_, warnings_, notes_
        As in `BlendRegressor`.
    weights_, corrected_
        As in `BlendRegressor`. With K folds, a model's weight is the total over its K copies.
    estimators_ : list
        The stack's own copies of the fitted models; do not refit them. With K folds, each entry is
        the list of that model's K copies.
    named_estimators_ : Bunch
        The same, by name.
    blends_ : list of BlendRegressor
        The blend of the models' predictions: one, or one for each fold.
    shares_ : ndarray
        Each blend's share of the prediction.
    held_out_ : list of ndarray
        For each blend, the positions of the rows that it was fitted and certified on.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> models = [("ridge", Ridge()), ("knn", KNeighborsRegressor())]
    >>> stack = CertifiedStackingRegressor(models, y_range=(0, 30)).fit(X, y)
    >>> bool(stack.estimate_ < stack.certificate_.upper < y.var())
    True
    """

    _blend_class = BlendRegressor

    def __init__(
        self,
        estimators: Any,
        *,
        cv: str | int = "holdout",
        holdout: float = 0.3,
        method: Any = "auto",
        loss: str | None = None,
        metric: Any = None,
        y_range: tuple[float, float] | None = None,
        coverage: float | None = None,
        delta: float = 0.05,
        max_models: int | None = None,
        quantile: float = 0.5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.holdout = holdout
        self.method = method
        self.loss = loss
        self.metric = metric
        self.y_range = y_range
        self.coverage = coverage
        self.delta = delta
        self.max_models = max_models
        self.quantile = quantile
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any, context: Any = None) -> Floats:
        """The certified blend's prediction. Models of weight 0 are not run.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        blend, rule = self._blended(X, _values_of, context), self._labelling
        return blend if rule is None else np.array(rule.grades)[rule.numbers(blend)]

    def _make_schema(self, models: dict[str, Any], y: Array, intent: Intent) -> Schema:
        if wrong := [
            n for n, m in models.items() if hasattr(m, "__sklearn_tags__") and is_classifier(m)
        ]:
            raise InputError(f"{listed(wrong)} is a classifier. Use CertifiedStackingClassifier.")
        return one_column_each(list(models), len(models))

    def _asker(self, schema: Schema) -> Ask:
        return _values


class CertifiedStackingClassifier(PairedScore, ClassifierMixin, Stack):
    """Fit classifiers, blend them, and bound the risk of exactly that blend on new rows.

    The assumptions, and the parameters and attributes that are not listed here, are those of
    `CertifiedStackingRegressor`. Splits are never stratified, which would void the certificate. A
    model whose training rows lack a class gives it the probability 0.

    Parameters
    ----------
    loss, metric, smoothing
        As in `BlendClassifier`. "brier" and "log" blend each model's ``predict_proba``; "vote"
        needs only ``predict``. For two classes, the default method calibrates a model that has
        only ``decision_function``.
    classes : sequence, optional
        Every label that can occur, new rows included. By default they are the labels in ``y`` or,
        with ``cv="prefit"``, the models' own. Declare them if one may be too rare to appear.

    Attributes
    ----------
    classes_ : ndarray
    accuracy_ : float
        A cross-validated estimate.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> models = [("logistic", LogisticRegression()), ("knn", KNeighborsClassifier(15))]
    >>> stack = CertifiedStackingClassifier(models, cv=3).fit(X, y)
    >>> bool(stack.certificate_.upper < 0.12)
    True
    """

    _blend_class = BlendClassifier

    def __init__(
        self,
        estimators: Any,
        *,
        cv: str | int = "holdout",
        holdout: float = 0.3,
        method: Any = "auto",
        loss: str | None = None,
        metric: Any = None,
        coverage: float | None = None,
        delta: float = 0.05,
        max_models: int | None = None,
        smoothing: float = 1e-3,
        classes: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.holdout = holdout
        self.method = method
        self.loss = loss
        self.metric = metric
        self.coverage = coverage
        self.delta = delta
        self.max_models = max_models
        self.smoothing = smoothing
        self.classes = classes
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any, context: Any = None) -> Array:
        """The likeliest class, the one that the metric favours, or the vote's winner.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        shares = self.predict_proba(X, context)
        blend = shares[:, 1] if shares.shape[1] == 2 else shares
        if self._labelling is not None:
            return self.classes_[self._labelling.numbers(blend)]
        return self.classes_[likeliest(blend, self._threshold)]

    def predict_proba(self, X: Any, context: Any = None) -> Floats:
        """Each class's probability, or its share of the vote. Models of weight 0 are not run.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        return self._blended(X, probabilities, context)

    def _make_schema(self, models: dict[str, Any], y: Array, intent: Intent) -> Schema:
        votes, names = intent.loss.votes, list(models)
        classes = self._classes(models, distinct_labels(y))
        mute = [] if votes else [n for n in names if not hasattr(models[n], "predict_proba")]
        calibrates = intent.corrects and len(classes) == 2
        margins = [n for n in mute if calibrates and hasattr(models[n], "decision_function")]
        if refused := [name for name in mute if name not in margins]:
            raise InputError(
                f"The model {listed(refused)} has no predict_proba. Wrap it in "
                "CalibratedClassifierCV, or blend labels with loss='vote'."
            )
        if votes or len(classes) == 2:
            scores = tuple(map(names.index, mute))
            return one_column_each(names, len(names), classes=classes, votes=votes, scores=scores)
        columns = tuple(f"{name}:{label}" for name in names for label in classes)
        return Schema(tuple(names), columns, True, classes)

    def _for(self, models: dict[str, Any], targets: Array) -> dict[str, Any]:
        if len(seen := distinct_labels(targets)) > 1:
            return models
        warn(
            f"A training part holds only the class {listed(seen)}, so every model there is "
            "replaced by that constant. Bring more rows of the other classes."
        )
        return dict.fromkeys(models, DummyClassifier())

    def _classes(self, models: dict[str, Any], seen: Array) -> Array:
        classes = seen
        if self.classes is not None:
            classes = np.asarray(self.classes)
        elif self.cv == "prefit":
            classes = labels_like(seen, _common_classes(models))
        if classes.ndim != 1 or len(set(map(label_key, classes))) < max(2, len(classes)):
            raise InputError(
                f"A classifier needs two or more distinct classes, not {listed(np.ravel(classes))}."
                " If only one class is in view, name them all with classes=."
            )
        return classes

    def _asker(self, schema: Schema) -> Ask:
        assert schema.classes is not None
        return _labels if schema.votes else partial(_probabilities, classes=schema.classes)


def _common_classes(models: dict[str, Any]) -> list[str]:
    """The classes of models that are fitted already, which must agree."""
    known = {}
    for name, model in models.items():
        with blamed(name, "give its classes, as a fitted classifier does"):
            known[name] = set(map(label_key, model.classes_))
    everything = set().union(*known.values())
    for name, labels in known.items():
        if labels != everything:
            unknown = listed(sorted(everything - labels))
            raise InputError(
                f"The model {name!r} does not know the class {unknown}. "
                "If it is to give that class the probability 0, name all the classes with classes=."
            )
    return sorted(everything)


def _values_of(result: Result, block: Array, context: Floats | None = None) -> Floats:
    """Before any grades, which are cut from the folds' mean."""
    return result.predictor.apply(result.loss, block, context)


def _labels(model: Any, X: Any) -> Array:
    return np.asarray(column_or_1d(model.predict(X)))


def _values(model: Any, X: Any) -> Floats:
    return _labels(model, X).astype(np.float64)


def _probabilities(model: Any, X: Any, classes: Array) -> Floats:
    """A model's probabilities in the order of ``classes``; of two classes, the second's.

    One that has only margins gives those, with the sign that favours the second class.
    """
    if not hasattr(model, "predict_proba"):
        sign = 1 if label_key(model.classes_[1]) == label_key(classes[1]) else -1
        return sign * np.asarray(column_or_1d(model.decision_function(X)), dtype=np.float64)
    given = np.asarray(model.predict_proba(X))
    places = {label_key(label): place for place, label in enumerate(classes)}
    if strange := [label for label in model.classes_ if label_key(label) not in places]:
        raise ValueError(f"its class {listed(strange)} is not among {listed(classes)}")
    if given.shape[1:] != (len(model.classes_),):
        raise ValueError(f"it has {len(model.classes_)} classes but gave the shape {given.shape}")
    aligned = np.zeros((len(given), len(classes)))
    aligned[:, [places[label_key(label)] for label in model.classes_]] = given
    return aligned[:, 1] if len(classes) == 2 else aligned
