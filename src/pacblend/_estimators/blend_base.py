"""What `BlendRegressor` and `BlendClassifier` share: validate, call, expose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.metaestimators import available_if

from pacblend._arguments import share
from pacblend._combiners import METHODS
from pacblend._data.arrays import aligned, is_lazy, vector, with_text_names
from pacblend._data.context import context_of
from pacblend._data.dataset import Dataset
from pacblend._data.header import is_frame
from pacblend._data.inputs import make_dataset
from pacblend._data.memory import InMemory, cells_of, input_of
from pacblend._data.per_model import with_costs
from pacblend._data.unlabelled import with_test
from pacblend._errors import InputError
from pacblend._estimate.questions import Questions, Segments
from pacblend._estimators import several
from pacblend._fitting.fit import fit, fit_more
from pacblend._fitting.saved_baseline import with_saved_baseline
from pacblend._fitting.settings import Settings, needs_every_row
from pacblend._migrations import from_format_1_estimator
from pacblend._pickles import Portable, default_parameters
from pacblend._result.applying import Output, apply_to, cv_predictions, probabilities
from pacblend._result.document import from_document, to_document
from pacblend._result.result import HoldsResult, Result, result_of
from pacblend._result.verdict import blend_verdict
from pacblend._saved import Saveable
from pacblend._views.notebook import Summarised
from pacblend._views.verdict import Verdict

_LOSS_LEFT_OPEN = "default_loss"  # among a result's parameters, whose "loss" is the one in use


def _is_sequential(blend: "Blend") -> bool:
    if isinstance(blend.method, str) and blend.method in METHODS:
        return False
    from pacblend.rules import RULES, SequentialRule

    kind = RULES.get(blend.method, object) if isinstance(blend.method, str) else type(blend.method)
    return issubclass(kind, SequentialRule)


def _segments(inputs: InMemory, by: Any, data: Dataset) -> tuple[Segments, ...]:
    """For a column's name, an array or a series, or each column of a frame."""
    if by is None:
        return ()
    if is_lazy(inputs.X):
        raise InputError("by= needs every row in memory, so it cannot run on Dask.")
    if isinstance(by, str):
        columns = {str(inputs.segments): inputs.column(str(inputs.segments))}
    elif is_frame(by := aligned(inputs.X, by=by)[0]):
        frame = nw.from_native(with_text_names(by), eager_only=True)
        columns = {name: frame[name].to_numpy() for name in frame.columns}
    else:
        columns = {str(getattr(by, "name", None) or "by"): by}
    rows = len(data.rows.y)
    return tuple(Segments.of(name, vector(values, rows, "by")) for name, values in columns.items())


class Blend(HoldsResult, Summarised, Saveable, Portable, BaseEstimator):
    method: Any
    loss: str | None
    delta: float
    weights_: Any
    absent: str | None

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        baseline: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        folds: Any = None,
        trust_folds: bool = False,
        out_of_fold: bool = False,
        time_ordered: bool = False,
        context: Any = None,
        by: Any = None,
        costs: Any = None,
        test: Any = None,
    ) -> Self:
        """Choose a blend and certify it on the same rows.

        Parameters
        ----------
        X : array, pandas or Polars frame, or Dask collection
            The models' predictions on rows that none of them was trained or tuned on. A frame's
            columns that are no models, such as ids and dates, are left out with a warning.
        y : array of shape (n,) or (n, targets)
            The targets, matched to the rows by position, or by label if both have a pandas index.
            Several get a blend each: X is then rows × models × targets, or a frame with each
            target's name in its columns', as in "lgbm:price".
        baseline : str, int, array or fitted blend, optional
            The model to beat, named in advance: a model's name or position, the predictions of
            one that is not to be blended, or an earlier blend of X's columns. Sets ``gain_``, which
            shares ``delta`` with the certificate.
        groups : array of shape (n,), optional
            Each row's customer, patient or the like. Groups are then what is independent, and the
            risk is the mean loss of a new group. By default, an id that repeats in X or its index.
        sample_weight : array of shape (n,), optional
            How much each row counts, such as an exposure. The risk is then the weighted mean loss.
        folds : array of shape (n,), optional
            For out-of-fold predictions, each row's fold of the cross-validation.
        trust_folds : bool, default=False
            Confirm what a certificate for the blend of the fold-averaged models assumes. Without
            it, ``notes_`` lists that.
        out_of_fold : bool, default=False
            The predictions are out of fold, with unknown folds: give weights and an estimate only.
        time_ordered : bool, default=False
            The rows are a time series: give weights and an estimate only, and do not shuffle them.
        context : frame, array of shape (n, variables), or names of X's columns, optional
            A few columns, such as a region or a horizon, on which the weights may depend. Text and
            categorical columns are categories, and the rest numbers. `predict` needs them too.
        by : array of shape (n,), frame, or the name of one of X's columns, optional
            Compare the blend with its rival on each value, such as a region. Sets ``segments_``.
        costs : mapping, Series or sequence, optional
            Each model's cost, by name or in order: latency, money, or anything that adds up.
        test : table like X, or a list with one for each fold, optional
            For out-of-fold predictions, the models' predictions on unlabelled test rows. The blend
            and ``improvement_`` then allow for the noise that averaging the folds removes.
        """
        arguments = {
            "baseline": baseline,
            "groups": groups,
            "sample_weight": sample_weight,
            "folds": folds,
            "trust_folds": trust_folds,
            "out_of_fold": out_of_fold,
            "time_ordered": time_ordered,
            "context": context,
            "by": by,
            "costs": costs,
            "test": test,
        }
        if not several.has_several_targets(y):
            return self._show(self._fit(X, y, **arguments))
        targets = several.split_targets(X, y)
        sliced = len(getattr(X, "shape", None) or np.shape(X)) > 2
        each = clone(self).set_params(delta=share("delta", self.delta) / len(targets))
        results = []
        for name, values in targets.items():
            given = several.arguments_for(arguments, X, name, list(targets))
            result = each._fit(several.part_for(X, name, list(targets)), values, **given)
            results.append(several.for_target(result, name, sliced))
        return self._show_several(results)

    def _fit(
        self,
        X: Any,
        y: Any,
        *,
        trust_folds: bool,
        out_of_fold: bool,
        time_ordered: bool,
        baseline: Any,
        by: Any,
        costs: Any,
        test: Any,
        **beside: Any,
    ) -> Result:
        """For one target."""
        settings, earlier = self._settings(), isinstance(baseline, Blend)
        column = by if isinstance(by, str) else None
        inputs = input_of(X, y, None if earlier else baseline, segments=column, **beside)
        data = make_dataset(
            inputs,
            settings.intent(needs_every_row(test is not None, earlier)),
            out_of_fold=out_of_fold or test is not None,
            time_ordered=time_ordered,
            trust_folds=trust_folds,
        )
        if earlier:
            saved, context = result_of(baseline), None
            if saved.predictor.reads_context:
                context = context_of(saved.schema, X, beside["context"])
            cells = cells_of(X, saved.schema, saved.needed)
            data = with_saved_baseline(data, saved, "the earlier blend", cells, context)
        asked = Questions(segments=_segments(inputs, by, data))
        return fit(with_test(with_costs(data, costs), test), settings, asked)

    @available_if(_is_sequential)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Take more rows, in order. Any batching equals one ``fit`` with ``shuffle=False``.

        Only the sequential rules have it. It sets ``path_``, ``path_rows_`` and ``regret_``.
        """
        settings = self._settings()
        if not hasattr(self, "_result"):
            return self._show(
                fit_more(make_dataset(input_of(X, y), settings.intent()), settings, None)
            )
        past = self._result
        if past.learner is None:
            raise InputError(
                "This blend was loaded, or fitted in a way that cannot go on. Start a new one."
            )
        data = make_dataset(InMemory(X, y), settings.intent(), schema=past.schema)
        data = replace(data, sampling=past.sampling, noticed=past.noticed)
        return self._show(fit_more(data, settings, past.learner))

    def _settings(self) -> Settings:
        left_open = {_LOSS_LEFT_OPEN: True} if self.loss is None else {}
        return Settings.of(self.get_params(deep=False) | left_open, is_classifier(self))

    @classmethod
    def _holding(cls, result: Result) -> Self:
        """With the parameters as they were given to the fit."""
        given = dict(result.parameters)
        if given.pop(_LOSS_LEFT_OPEN, False):
            given["loss"] = None
        return cls(**given)._show(result)

    def _applied(self, output: Output, X: Any, context: Any) -> Any:
        if not hasattr(self, "targets_"):
            return apply_to(result_of(self), output, X, context)
        targets = list(self.targets_)
        parts = (X if is_frame(X) else several.part_for(X, name, targets) for name in targets)
        found = [
            b._applied(output, part, context) for b, part in zip(self.blends_, parts, strict=True)
        ]
        # Probabilities come as a list, as from scikit-learn's classifiers of several outputs.
        return found if output is probabilities else np.stack(found, axis=1)

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_result"]:
            del self.__dict__[name]

    def _show_several(self, results: Sequence[Result]) -> Self:
        """Each attribute lists those of the targets' own blends."""
        self._forget()
        blends = [self._holding(result) for result in results]
        for name in vars(blends[0]):
            if name.endswith("_") and not name.endswith("_in_"):
                setattr(self, name, [getattr(blend, name) for blend in blends])
        if {np.shape(blend.weights_) for blend in blends} == {(len(results[0].names),)}:
            self.weights_ = np.array(self.weights_)
        self.blends_, self.targets_ = blends, np.array([r.schema.target for r in results], object)
        return self

    def _show(self, result: Result) -> Self:
        """The result is kept apart from the parameters, which may be changed afterwards."""
        self._forget()
        self._result, schema = result, result.schema
        self.n_features_in_ = len(schema.columns if schema.named else schema.models)
        if schema.named:
            self.feature_names_in_ = np.array(schema.columns, dtype=object)
        if schema.classes is not None:
            self.classes_, self.accuracy_ = schema.classes, result.accuracy
            self.error_certificate_ = result.error_certificate
            self.threshold_ = result.threshold
        self.model_names_, self.used_models_ = result.names, result.names[result.needed]
        self.weights_ = result.weights.copy() if result.weighted else None
        self.corrected_ = bool(result.correction and result.correction.shipped)
        self.intercept_, self.estimate_ = result.intercept, result.estimate
        self.improvement_, self.cv_predictions_ = result.improvement, cv_predictions(result)
        self.certificate_, self.gain_ = result.certificate, result.gain
        self.contributions_ = result.worth and np.array(result.worth.contributions)
        fair, rule = result.fair, result.predictor.labelling
        self.metrics_ = {} if fair is None else {metric.name: metric for metric in fair.metrics}
        self.segments_ = [] if fair is None else list(fair.segments)
        self.cuts_ = np.array(rule.cuts) if rule is not None and rule.cuts else None
        self.theorem_, self.details_ = result.theorem, result.details
        self.warnings_, self.notes_ = result.warnings, result.notes
        if (learner := result.learner) is not None:
            self.path_, self.path_rows_ = learner.path, learner.path_rows
            self.regret_ = learner.regret
        return self

    def _verdict(self) -> Verdict:
        return blend_verdict(self._result)

    def _to_document(self) -> dict[str, Any]:
        if not hasattr(self, "targets_"):
            return to_document(result_of(self))
        return several.to_document(several.results_of(self), self.delta)

    @classmethod
    def _from_document(cls, saved: dict[str, Any]) -> Self:
        if "blends" not in saved:
            return cls._holding(from_document(saved))
        results = [from_document(one | {"format": saved["format"]}) for one in saved["blends"]]
        return cls._holding(results[0]).set_params(delta=saved["delta"])._show_several(results)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (saved := from_format_1_estimator(state)) is not None:
            state["_result"] = from_document(saved)
        if "_result" in state:  # for any attribute that is newer than the pickle
            self._show(state["_result"])
        super().__setstate__(default_parameters(type(self)) | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.absent is not None
        return tags
