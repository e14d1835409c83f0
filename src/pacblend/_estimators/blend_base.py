"""What `BlendRegressor` and `BlendClassifier` share: validate, call, store."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pacblend._certify.region import Claim
from pacblend._columns import non_model_reason
from pacblend._data.arrays import (
    as_array,
    column_names,
    distinct_labels,
    frame_columns,
    gather_groups,
    is_lazy,
    is_missing,
    vector,
)
from pacblend._data.schema import Schema, label_key, labels_like
from pacblend._data.sources import ArraySource, Source
from pacblend._data.task import Task
from pacblend._engine.passes import refuse_bad_cells
from pacblend._errors import InputError, RowError, warn
from pacblend._estimators import document, fitting, notes
from pacblend._estimators.applying import Applying
from pacblend._estimators.fitting import Outcome, Procedure
from pacblend._estimators.settings import PROGRESSIVE, Settings
from pacblend._losses import Loss
from pacblend._machine import own_threads
from pacblend._predictors import Weighted
from pacblend._saved import Saveable
from pacblend._text import counted, listed
from pacblend._types import Array
from pacblend._views.notebook import Summarised

_ONLINE = (
    "There is no certificate on the risk after partial_fit, which keeps no rows. Use fit, or "
    "certify the weights on fresh rows."
)


class Rows(NamedTuple):
    """A table that is ready for the core."""

    source: Source
    schema: Schema
    baseline: int | None = None  # its position, if it is one of the models
    baseline_name: str | None = None
    grouped: bool = False


def _is_sequential(blend: "Blend") -> bool:
    if isinstance(blend.method, str) and blend.method in PROGRESSIVE:
        return False
    from pacblend.rules import RULES, SequentialRule

    kind = RULES.get(blend.method, object) if isinstance(blend.method, str) else type(blend.method)
    return issubclass(kind, SequentialRule)


class Blend(Applying, Summarised, Saveable, BaseEstimator):
    method: Any
    loss: str
    absent: str | None

    @abstractmethod
    def _make_schema(
        self, names: Sequence[str] | None, shape: Sequence[int], labels: Callable[[], Array]
    ) -> Schema:
        """``labels`` gives the distinct labels, should they be needed."""

    @abstractmethod
    def _make_loss(self, schema: Schema | None) -> Loss:
        """The loss for this table; with None, for a simple one, to check the parameters early."""

    @abstractmethod
    def _predictions(self, block: Array) -> Array:
        """What `predict` returns for checked rows of the predictor's models."""

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        baseline: Any = None,
        groups: Any = None,
        out_of_fold: bool = False,
        time_ordered: bool = False,
    ) -> Self:
        """Choose a blend and certify it on the same rows.

        Parameters
        ----------
        X : array, pandas or Polars frame, or Dask collection
            The models' predictions on rows that none of them was trained or tuned on. A frame's
            id, fold and index columns are left out, with a warning.
        y : array of shape (n,)
            The targets, matched to the rows by position.
        baseline : str, int or array, optional
            The model to beat, named in advance: a model's name or position, or the predictions of
            one that is not to be blended. Sets ``gain_``, which shares ``delta`` with the
            certificate.
        groups : array of shape (n,), optional
            Each row's customer, patient or the like. Groups are then what is independent, and the
            risk is the mean loss of a new group.
        out_of_fold : bool, default=False
            The predictions come from cross-validation: give weights and an estimate only.
        time_ordered : bool, default=False
            The rows are a time series: give weights and an estimate only, and do not shuffle them.
        """
        settings = self._settings()
        rows = self._rows(X, y, settings, baseline, groups)
        return self._fit_rows(rows, settings, out_of_fold=out_of_fold, time_ordered=time_ordered)

    def _settings(self) -> Settings:
        settings = Settings.of(self.get_params(deep=False))
        settings.check_loss(self._make_loss(None))
        return settings

    def _rows(
        self, X: Any, y: Any, settings: Settings, baseline: Any = None, groups: Any = None
    ) -> Rows:
        if is_lazy(X):
            from pacblend._estimators.lazy import lazy_rows

            return lazy_rows(self, X, y, settings, baseline, groups)
        names, votes = self._model_columns(column_names(X)), self.loss == "vote"
        cells = as_array(X, votes) if names is None else frame_columns(X, names, votes)
        y = vector(y, cells.shape[0], "y")
        schema = self._make_schema(
            names, cells.shape, partial(_labels, y, cells if votes else None)
        )
        if names is not None and list(schema.columns) != names:
            cells = frame_columns(X, schema.columns)
        position = baseline_position(schema, baseline)
        rival, name = None, None if position is None else schema.models[position]
        if baseline is not None and position is None:
            name = str(getattr(baseline, "name", None) or "baseline")
            rival = as_array(np.asarray(baseline).reshape(len(baseline), -1), votes)
            if rival.shape != (len(y), schema.per_model):
                raise InputError(
                    f"The baseline has the shape {np.shape(baseline)}, unlike one model's "
                    "predictions."
                )
        data = schema.batch(0, cells, y, rival, settings.absent)
        rows = Rows(ArraySource(data), schema, position, name)
        return (
            rows
            if groups is None
            else self._grouped(rows, settings, vector(groups, len(y), "groups"))
        )

    def _model_columns(self, names: list[str] | None) -> list[str] | None:
        if names is None:
            return None
        kept = [name for name in names if not non_model_reason(name)]
        if not kept:
            raise InputError(
                f"The columns {listed(names)} are all named like ids or indexes, not models."
            )
        if len(kept) < len(names):
            warn(
                f"Left out {listed(n for n in names if non_model_reason(n))}: named like an id, a "
                "fold or an index."
            )
        return kept

    def _grouped(self, rows: Rows, settings: Settings, groups: Array) -> Rows:
        assert isinstance(rows.source, ArraySource)
        if (missing := is_missing(groups)).any():
            cause = f"the group is missing. It affects {counted(int(missing.sum()), 'row')}."
            raise RowError(cause, int(missing.argmax()))
        refuse_bad_cells(rows.source, self._task(rows, settings))  # while rows keep their numbers
        order, sizes = gather_groups(groups)
        data = replace(rows.source.data.rows(order), sizes=sizes)
        return rows._replace(source=ArraySource(data), grouped=True)

    def _task(self, rows: Rows, settings: Settings) -> Task:
        schema, loss = rows.schema, self._make_loss(rows.schema)
        settings.check_loss(loss)
        return Task(
            loss,
            schema.models,
            settings.seed,
            schema.target,
            schema.class_axis,
            rows.baseline,
            rows.baseline_name,
            settings.absent,
        )

    def _fit_rows(
        self,
        rows: Rows,
        settings: Settings,
        procedure: Procedure | None = None,
        out_of_fold: bool = False,
        time_ordered: bool = False,
    ) -> Self:
        task = self._task(rows, settings)
        settings = replace(settings, shuffle=settings.shuffle and not time_ordered)
        claim = Claim(settings.delta, settings.coverage, "group" if rows.grouped else "row")
        with own_threads(settings.n_jobs) as rows.source.threads:
            outcome = (procedure or partial(fitting.fit, settings=settings))(
                rows.source, task, claim
            )
        if out_of_fold or time_ordered:
            outcome = outcome.without_claims(
                fitting.OUT_OF_FOLD if out_of_fold else fitting.TIME_ORDERED
            )
        self._store(
            rows.schema, outcome, self.get_params(deep=False) | {"random_state": settings.seed}
        )
        for caution in self.warnings_:
            warn(caution)
        return self

    @available_if(_is_sequential)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Take more rows, in order. Any batching equals one ``fit`` with ``shuffle=False``.

        Only the sequential rules have it. It sets ``path_``, ``path_rows_`` and ``regret_``.
        """
        settings = replace(self._settings(), shuffle=False)
        learner = None
        if hasattr(self, "_outcome"):
            learner, schema = self._outcome.learner, self._schema
            if learner is None:
                raise InputError(
                    "This blend was loaded, or fitted in a way that cannot go on. Start a new one."
                )
            cells = self._cells(X, np.arange(len(schema.models)))
            data = schema.batch(0, cells, vector(y, cells.shape[0], "y"), absent=settings.absent)
            rows = Rows(ArraySource(data), schema)
        else:
            rows = self._rows(X, y, settings)
        assert isinstance(rows.source, ArraySource)
        task = self._task(rows, settings)
        refuse_bad_cells(rows.source, task)
        problem = fitting.problem(rows.source.data, task, settings)
        learner = learner or settings.rule.start(problem)  # type: ignore[union-attr]
        learner.update(problem.predictions, problem.y)
        found = learner.result()
        outcome = Outcome(
            found.predictor,
            uncertified=_ONLINE,
            theorem=found.theorem,
            details=found.details,
            learner=learner,
        )
        self._store(
            rows.schema, outcome, self.get_params(deep=False) | {"random_state": settings.seed}
        )
        return self

    def _store(self, schema: Schema, outcome: Outcome, params: dict[str, Any]) -> None:
        """Keep the fit apart from the parameters, which may be changed afterwards."""
        for name in ("feature_names_in_", "path_", "path_rows_", "regret_"):
            self.__dict__.pop(name, None)
        self._schema, self._outcome, self._params = schema, outcome, params
        self._loss = self._make_loss(schema)
        predictor, models = outcome.predictor, schema.models
        self.n_features_in_ = len(schema.columns if schema.named else models)
        if schema.named:
            self.feature_names_in_ = np.array(schema.columns, dtype=object)
        if schema.classes is not None:
            self.classes_ = schema.classes
            self.accuracy_ = None if outcome.error_rate is None else 1 - outcome.error_rate
            self.error_certificate_ = outcome.error_certificate
        self.model_names_ = np.array(models, dtype=object)
        self.used_models_ = self.model_names_[self._needed()]
        self.weights_ = predictor.weights.copy() if isinstance(predictor, Weighted) else None
        self.intercept_ = predictor.intercept if isinstance(predictor, Weighted) else None
        self.estimate_, self.certificate_, self.gain_ = (
            outcome.estimate,
            outcome.certificate,
            outcome.gain,
        )
        self.theorem_, self.details_ = outcome.theorem, outcome.details
        self.warnings_ = list(notes.cautions(outcome, models, self._loss.name))
        self.notes_ = list(notes.advice(outcome, models))
        if (learner := outcome.learner) is not None:
            self.path_, self.path_rows_, self.regret_ = (
                learner.path,
                learner.path_rows,
                learner.regret,
            )

    def _summary(self) -> str:
        from pacblend._report.blend_verdict import blend_verdict
        from pacblend._views.html import summary

        return summary(blend_verdict(self))

    def _to_document(self) -> dict[str, Any]:
        check_is_fitted(self)
        return document.write(self._params, self._schema, self._outcome)

    @classmethod
    def _from_document(cls, saved: dict[str, Any]) -> Self:
        params, schema, outcome = document.read(saved)
        blend = cls(**params)
        blend._store(schema, outcome, params)
        return blend

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.absent is not None
        return tags


def _labels(y: Array, votes: Any) -> Array:
    """The target's labels, and those that only voters use."""
    labels = distinct_labels(y)
    if votes is None:
        return labels
    return labels_like(
        labels, list({*map(label_key, labels), *map(label_key, distinct_labels(votes))})
    )


def baseline_position(schema: Schema, baseline: Any) -> int | None:
    """The baseline's place among the models; None if there is none, or it is given as numbers."""
    if isinstance(baseline, str):
        if baseline not in schema.models:
            raise InputError(
                f"The baseline {baseline!r} is not one of the models: {listed(schema.models)}."
            )
        return schema.models.index(baseline)
    if isinstance(baseline, Integral):
        if not 0 <= int(baseline) < len(schema.models):
            raise InputError(
                f"The baseline {baseline} is no position among "
                f"{counted(len(schema.models), 'model')}."
            )
        return int(baseline)
    return None
