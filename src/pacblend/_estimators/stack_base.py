"""What the two stacking estimators share: fit base models, blend them, and keep the claims."""

from abc import abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import Bunch, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from pacblend._arguments import share
from pacblend._certify.region import Claim
from pacblend._data.arrays import aligned, gather_groups, vector
from pacblend._data.checks import Audit, target_checks
from pacblend._data.context import check_rows, context_of
from pacblend._data.header import is_frame
from pacblend._data.inputs import (
    Intent,
    baseline_position,
    grouping_told,
    make_dataset,
    repeated_ids,
    with_context,
)
from pacblend._data.memory import InMemory, rival_cells
from pacblend._data.per_row import GROUPS, WEIGHTS, checked_weights, merged_spellings
from pacblend._data.schema import Schema
from pacblend._data.splitting import table_seed
from pacblend._errors import InputError, warn
from pacblend._estimators.base_models import (
    Ask,
    Split,
    check_trainable,
    check_weighted,
    count_rows,
    fit_models,
    name_pairs,
    named_models,
    numbered_as,
    predictions_of,
    split_rows,
)
from pacblend._estimators.blend_base import Blend
from pacblend._estimators.choosing import blend_holding
from pacblend._fitting.ensemble import Averaged, FoldEnsemble
from pacblend._fitting.fit import fit
from pacblend._fitting.settings import Settings
from pacblend._losses import Loss
from pacblend._metrics.labelling import LabelRule
from pacblend._migrations import stack_attributes
from pacblend._pickles import Portable, default_parameters
from pacblend._result.applying import Output, apply_to_cells
from pacblend._result.result import Result, result_of
from pacblend._types import Array, Floats, Ints

_FEWEST_GROUPS = 20  # with fewer, holding whole ones out would starve the models unasked
_NOT_CONVEX = (
    "There is no certificate, because this method's predictor is not a convex blend. To get one, "
    "make the fitted stack the one model of a stack with cv='prefit', and fit that on new rows."
)


class _FeatureRows(InMemory):
    """What a stack reads of X itself: ids and context. The models may take any container."""

    def __init__(self, X: Any, y: Any, context: Any) -> None:
        named_once = is_frame(X) and len(set(map(str, X.columns))) == len(X.columns)
        super().__init__(X if named_once else np.empty((count_rows(X), 0)), y, context=context)


class Stack(Portable, MetaEstimatorMixin, BaseEstimator):
    estimators: Any
    cv: Any
    holdout: float
    n_jobs: int | None
    verbose: bool

    _blend_class: type[Blend]
    # How the blends' mean becomes a label, if a metric has tuned that.
    _threshold = 0.5
    _labelling: LabelRule | None = None

    @abstractmethod
    def _make_schema(self, models: dict[str, Any], y: Array, intent: Intent) -> Schema:
        """The layout of the models' predictions."""

    @abstractmethod
    def _asker(self, schema: Schema) -> Ask:
        """How to get one model's columns of that layout."""

    def _for(self, models: dict[str, Any], targets: Array) -> dict[str, Any]:
        """The models to train on these targets."""
        return models

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        baseline: Any = None,
        sample_weight: Any = None,
        context: Any = None,
    ) -> Self:
        """Fit the models unless they are fitted already, then blend them and certify the blend.

        Parameters
        ----------
        X : whatever the models take
            Frames, sparse matrices and lists reach them intact, with rows chosen by position.
        y : array of shape (n,)
        groups : array of shape (n,), optional
            Each row's customer, patient or the like. No group is split, and the risk is the mean
            loss of a new group. By default, an id that repeats in X or in its index.
        baseline : str, fitted estimator or array, optional
            The model to beat, chosen in advance: one of the stack's by name (not with K folds), or
            a model that was fitted on other rows, or that model's predictions. Sets ``gain_``.
        sample_weight : array of shape (n,), optional
            How much each row counts, in the blend and in every model that takes such weights.
        context : names of X's columns, frame or array, optional
            As for `BlendRegressor.fit`: a few columns on which the weights may depend.
        """
        models = named_models(self.estimators, list(self.get_params(deep=False)))
        settings = self._settings()
        self._check_mode(settings, baseline)
        if self.cv != "prefit":
            check_trainable(models)
        (X,) = indexable(X)
        validate_data(self, X, skip_check_array=True)
        y, baseline, groups, sample_weight = aligned(
            X, y=y, baseline=baseline, groups=groups, sample_weight=sample_weight
        )
        features, intent = _FeatureRows(X, y, context), settings.intent()
        y, per_row = vector(y, count_rows(X), "y"), {}
        groups, said = (groups, []) if groups is not None else self._repeated_ids(features)
        if groups is not None:
            groups = vector(groups, len(y), GROUPS)
            gather_groups(groups)  # which refuses a missing one
            groups = per_row[GROUPS] = merged_spellings(groups)
        if sample_weight is not None:
            per_row[WEIGHTS] = checked_weights(vector(sample_weight, len(y), WEIGHTS))
        holdout, seed = share("holdout", self.holdout), table_seed(settings.seed, y, X)
        splits = split_rows(len(y), groups, self.cv, holdout, seed)
        schema = with_context(self._make_schema(models, y, intent), features, intent)
        check_rows(features.context_columns, len(y))
        task = schema.task_for(schema.sized(settings.loss))
        Audit(task).record(target_checks(task, schema.targets(y))).refuse()
        ensemble = _ensemble(settings, schema.sized(settings.loss), splits, per_row)
        rival = _rival(baseline, schema, X, self._asker(schema))

        trainees = [
            models if s.training is None else self._for(models, y[s.training]) for s in splits
        ]
        fitted = fit_models(
            trainees, X, y, per_row, splits, self._asker(schema), self.n_jobs, self.verbose
        )
        check_weighted(fitted)
        blends = []
        for split, results in zip(splits, fitted, strict=True):
            cells = np.column_stack([result.predictions for result in results.values()])
            held: dict[str, Any] = {role: values[split.held] for role, values in per_row.items()}
            held_context = {name: v[split.held] for name, v in features.context_columns.items()}
            inputs = InMemory(cells, y[split.held], _at(rival, split.held), held_context, **held)
            with numbered_as(split.held):
                data = make_dataset(inputs, intent, schema=schema)
                result = fit(data, settings) if ensemble is None else ensemble.fit(data)
            blends.append(blend_holding(result))

        self.blends_, self.held_out_ = blends, [s.held for s in splits]
        self._models = [{name: r.model for name, r in results.items()} for results in fitted]
        self._store(_alone(result) if ensemble is None else ensemble.averaged())
        self.notes_ += said
        tuned = result.predictor if ensemble is None else ensemble.fair
        self._threshold, self._labelling = tuned.threshold, tuned.labelling
        return self

    def _repeated_ids(self, features: InMemory) -> tuple[Ints | None, list[str]]:
        """Each row's group, if an id repeats, and what was said of that."""
        if (found := repeated_ids(features, features.roles("features"))) is None:
            return None, []
        name, groups = found
        if self.cv != "prefit" and groups.max() + 1 < _FEWEST_GROUPS:
            raise InputError(
                f"The ids in {name!r} repeat, with only {groups.max() + 1} values. If new rows "
                f"will have other ids, pass these as groups=. If not, {features.leaving_out}."
            )
        warn(said := grouping_told(features, name, groups))
        return groups, [said]

    def _settings(self) -> Settings:
        """Those of the blend of the models' predictions."""
        given, defaults = self.get_params(deep=False), self._blend_class().get_params()
        shared = {name: given[name] for name in given.keys() & defaults.keys() - {"holdout"}}
        return Settings.of(defaults | shared, is_classifier(self))

    def _check_mode(self, settings: Settings, baseline: Any) -> None:
        if baseline is not None and (settings.rule is not None or settings.loss.votes):
            raise InputError(
                "A vote or a classical rule has no certified gain on the rows that fit it. Use the "
                "default method under another loss, or fit without baseline=."
            )
        if isinstance(self.cv, str) and self.cv in ("holdout", "prefit"):
            return
        if not isinstance(self.cv, Integral) or int(self.cv) < 2:
            raise InputError(
                f"cv must be 'holdout', 'prefit' or a number of folds from 2 up, not {self.cv!r}. "
                "The stack draws its own folds, as a certificate needs them blind to the data; "
                "for grouped rows, pass groups= to fit."
            )
        if settings.rule is not None:
            raise InputError(
                f"Fold ensembles take the auto, progressive or signed blend, not {settings.name!r}."
            )
        if isinstance(baseline, str | Integral):
            raise InputError(
                f"Each fold has its own copy of {baseline!r}, so that is no one model to beat. "
                "Pass a model that was fitted on other rows, or use cv='holdout'."
            )
        partial = Claim(coverage=settings.coverage).sets_aside(settings.loss)
        if baseline is not None and partial:
            raise InputError(
                "Fold ensembles certify a gain only at full coverage: declare y_range and leave "
                "coverage unset, or use cv='holdout'."
            )

    def _store(self, whole: Averaged) -> None:
        first, names = self.blends_[0], self._schema.models
        self.shares_, self.certificate_, self.gain_, self.improvement_, self.notes_ = whole
        self.estimate_ = float(self._average("estimate_"))
        copies = [[models[name] for models in self._models] for name in names]
        self.estimators_ = copies if len(self._models) > 1 else [each[0] for each in copies]
        self.named_estimators_ = Bunch(**dict(zip(names, self.estimators_, strict=True)))
        self.warnings_ = list(dict.fromkeys(w for blend in self.blends_ for w in blend.warnings_))
        self.model_names_ = first.model_names_
        used = {name for blend in self.blends_ for name in blend.used_models_}
        self.used_models_ = np.array([name for name in names if name in used], dtype=object)
        weighted = all(blend.weights_ is not None for blend in self.blends_)
        self.weights_ = self._average("weights_") if weighted else None
        self.corrected_ = any(blend.corrected_ for blend in self.blends_)
        if self._schema.classes is not None:
            self.classes_, self.accuracy_ = self._schema.classes, float(self._average("accuracy_"))

    def _average(self, attribute: str) -> Any:
        return self.shares_ @ np.array([getattr(blend, attribute) for blend in self.blends_])

    def _blended(self, X: Any, output: Output, context: Any) -> Floats:
        """The shares' average of this output of each blend. Unused models are never asked."""
        check_is_fitted(self, "blends_")
        (X,) = indexable(X)
        ask, total = self._asker(self._schema), 0.0
        reads = any(result_of(blend).predictor.reads_context for blend in self.blends_)
        encoded = context_of(self._schema, X, context) if reads else None
        for blend, models, part in zip(self.blends_, self._models, self.shares_, strict=True):
            columns = Parallel(self.n_jobs, prefer="threads")(
                delayed(predictions_of)(name, models[name], X, ask) for name in blend.used_models_
            )
            cells = np.column_stack(columns) if columns else np.empty((count_rows(X), 0))
            total = total + part * apply_to_cells(result_of(blend), output, cells, context=encoded)
        return np.asarray(total)

    @property
    def _schema(self) -> Schema:
        return result_of(self.blends_[0]).schema

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(default_parameters(type(self)) | stack_attributes(state))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if ``deep``, each model as ``name`` and its own as ``name__key``."""
        params: dict[str, Any] = super().get_params(deep)
        for name, model in name_pairs(self.estimators) if deep else ():
            params[name] = model
            if hasattr(model, "get_params") and not isinstance(model, type):
                params |= {f"{name}__{key}": value for key, value in model.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``name=`` replaces a model, or leaves it out if given "drop"."""
        self.estimators = params.pop("estimators", self.estimators)
        pairs = name_pairs(self.estimators)
        if any(name in params for name, _ in pairs):
            self.estimators = [(name, params.pop(name, model)) for name, model in pairs]
        super().set_params(**params)
        return self

    def _model_tags(self) -> Iterator[Any]:
        for _, model in name_pairs(self.estimators):
            if isinstance(model, BaseEstimator):
                yield get_tags(model).input_tags

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = all(one.allow_nan for one in self._model_tags())
        tags.input_tags.sparse = all(one.sparse for one in self._model_tags())
        return tags


def _rival(baseline: Any, schema: Schema, X: Any, ask: Ask) -> Any:
    """The model to beat, if there is one: a position among the models, or its own predictions."""
    position = baseline_position(schema, baseline)
    if baseline is None or position is not None:
        return position
    if hasattr(baseline, "predict"):
        baseline = predictions_of("baseline", baseline, X, ask)
    return rival_cells(baseline, schema, count_rows(X))


def _at(values: Any, rows: Ints) -> Any:
    return values[rows] if isinstance(values, np.ndarray) else values


def _ensemble(
    settings: Settings, loss: Loss, splits: list[Split], per_row: dict[str, Array]
) -> FoldEnsemble | None:
    """None for one split. A coverage out of reach is refused here, before any model's fit."""
    groups = per_row.get(GROUPS)
    unit = "row" if groups is None else "group"
    claim = Claim(settings.delta, settings.coverage, unit, weighted=WEIGHTS in per_row)
    sizes = [len(s.held if groups is None else gather_groups(groups[s.held])[1]) for s in splits]
    if len(splits) > 1:
        return FoldEnsemble(settings, claim, loss, sizes)
    claim.aside(loss, sizes[0])
    return None


def _alone(result: Result) -> Averaged:
    """One blend's statements. A holdout is no remedy here, since it means something else."""
    convex = result.certificate is not None or result.sampling.weighted
    said = [_NOT_CONVEX if n == result.uncertified and not convex else n for n in result.notes]
    return Averaged(np.ones(1), result.certificate, result.gain, result.improvement, said)
