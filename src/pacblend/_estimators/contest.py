"""Every method on one table: cross-validated, certified and timed."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pacblend._certify.fresh import _mean, _row_losses
from pacblend._data.arrays import column_names, is_lazy
from pacblend._data.schema import split_class_columns
from pacblend._data.sources import ArraySource, Batch
from pacblend._engine.passes import refuse_bad_cells
from pacblend._errors import InputError, warn
from pacblend._estimators import fitting
from pacblend._estimators.blend_base import Blend, Rows
from pacblend._estimators.classifier import CLASSIFICATION_LOSSES, BlendClassifier
from pacblend._estimators.comparison import Comparison, MethodScore
from pacblend._estimators.regressor import BlendRegressor
from pacblend._estimators.settings import PROGRESSIVE, Settings
from pacblend._predictors import Predictor
from pacblend._statements import Certificate
from pacblend._text import listed
from pacblend._types import Floats, Ints
from pacblend.rules import RULES, Rule, resolve

Method = str | Rule

_UNPAID = (
    "There is no certificate, because this blend comes from a comparison whose choice was not paid "
    "for. To get one, compare with pay=True."
)
_SLOW = "It is slow on a table of this size, so it runs only if named in --methods (methods=)."


def compare(
    predictions: Any,
    y: Any,
    *,
    methods: Sequence[Method] | None = None,
    folds: int = 5,
    pay: bool = False,
    groups: Any = None,
    out_of_fold: bool = False,
    time_ordered: bool = False,
    loss: str | None = None,
    **parameters: Any,
) -> Comparison:
    """Cross-validate, certify and time each method on one table.

    A certificate holds for a method fixed in advance. To choose a method from this comparison and
    keep its certificate, pass ``pay=True``.

    Parameters
    ----------
    predictions, y
        As for `BlendRegressor.fit` or `BlendClassifier.fit`, in memory.
    methods : sequence of str or pacblend.rules.Rule, optional
        By default all of them. Those that do not apply, or would take minutes on a table of this
        size, are listed with the reason.
    folds : int, default=5
        Every method sees the same folds. Groups stay whole, and a time series is cut into runs.
    pay : bool, default=False
        Compute each certificate at ``delta`` over the number of methods asked for, whether or not
        they run. All then hold together with probability ``1 - delta``, provided that the list of
        methods was fixed before seeing the rows.
    groups, out_of_fold, time_ordered
        As for `BlendRegressor.fit`.
    loss : str, optional
        It selects the estimator. By default "brier" if the targets are text or only 0 and 1, or
        there is a probability for each class; otherwise "squared".
    **parameters
        Other parameters of that estimator, such as ``y_range``, ``delta`` or ``holdout``.

    Returns
    -------
    Comparison
        Print it, or read ``scores``, ``refused``, ``chosen`` and the fitted ``blend``.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(size=500)
    >>> predictions = y[:, None] + rng.normal(0, [0.1, 0.1, 0.5], (500, 3))
    >>> result = compare(predictions, y, methods=["best", "convex"], y_range=(0, 1), pay=True)
    >>> result.chosen, result.blend.certificate_.delta
    ('convex', 0.05)
    """
    if is_lazy(predictions):
        raise InputError("A comparison needs every row in memory. Compute the table, or a sample.")
    contest = Contest.of(methods, folds, pay, out_of_fold, time_ordered)
    loss = loss or _default_loss(predictions, y, parameters)
    kind = BlendClassifier if loss in CLASSIFICATION_LOSSES else BlendRegressor
    if odd := set(parameters) - (set(kind().get_params()) - {"method"}):
        raise InputError(f"compare takes no {listed(sorted(odd))} under the {loss} loss.")
    template = kind(loss=loss, shuffle=not time_ordered).set_params(**parameters)
    rows = template._rows(predictions, y, template._settings(), groups=groups)
    return contest.run(template, rows)


def _default_loss(predictions: Any, y: Any, parameters: dict[str, Any]) -> str:
    if "quantile" in parameters:
        return "pinball"
    if parameters.get("y_range") is not None:
        return "squared"
    names, labels = column_names(predictions), np.asarray(y).ravel().tolist()
    per_class = np.ndim(predictions) == 3 if names is None else split_class_columns(names)
    text = any(isinstance(label, str) for label in labels)
    return (
        "brier"
        if per_class or text or set(labels) == {0, 1} or "classes" in parameters
        else "squared"
    )


class _Trial(NamedTuple):
    blend: Blend
    losses: Floats  # on each unit, by the fit that did not see it
    seconds: float


@dataclass(frozen=True)
class Contest:
    """The terms of a comparison, fixed before any row is read."""

    methods: dict[str, Method]
    named: bool  # whether the user listed them
    folds: int
    pay: bool
    out_of_fold: bool
    time_ordered: bool

    @classmethod
    def of(cls, methods: Sequence[Method] | None, folds: int, *switches: bool) -> "Contest":
        if not isinstance(folds, Integral) or folds < 2:
            raise InputError(f"folds must be a whole number of at least 2, not {folds!r}.")
        if isinstance(methods, str | Rule) or (methods is not None and not len(methods)):
            raise InputError(f"methods must list one or more methods, not {methods!r}.")
        asked = [*PROGRESSIVE, *RULES] if methods is None else methods
        return cls({_label(m): m for m in asked}, methods is not None, int(folds), *switches)

    def run(
        self, template: Blend, rows: Rows, announce: Callable[[str], None] | None = None
    ) -> Comparison:
        """``announce`` is told each method as it starts."""
        settings = template._settings()
        assert isinstance(rows.source, ArraySource)
        refuse_bad_cells(rows.source, template._task(rows, settings))
        data = replace(rows.source.data, predictions=np.asarray(rows.source.data.predictions))
        unit, labels = "group" if rows.grouped else "row", self._fold_labels(data, settings.seed)
        delta = settings.delta / len(self.methods) if self.pay else settings.delta
        trials, refused = {}, {}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for name, method in self.methods.items():
                if announce is not None:
                    announce(name)
                blend = clone(template).set_params(
                    method=method, delta=delta, random_state=settings.seed
                )
                try:
                    trials[name] = self._trial(blend, rows, data, labels)
                except InputError as error:
                    refused[name] = str(error).replace(f"The method {name!r}", "It")
        if not trials:
            reasons = " ".join(dict.fromkeys(refused.values()))
            raise InputError(f"None of {listed(refused)} can run. {reasons}")
        for message, category in dict.fromkeys((str(w.message), w.category) for w in caught):
            warn(message, category)
        scores = _scores(trials, partial(self._restated, delta=settings.delta))
        certified = (score for score in scores if score.certificate is not None)
        return Comparison(
            scores,
            refused,
            chosen=next(certified, scores[0]).method,
            blends={
                s.method: self._after_choice(trials[s.method].blend, settings.delta) for s in scores
            },
            paid=self.pay,
            delta=settings.delta,
            loss=template.loss,
            folds=int(labels.max()) + 1,
            rows=data.units,
            unit=unit,
        )

    def _fold_labels(self, data: Batch, seed: int) -> Ints:
        if data.units < 2:
            unit = "row" if data.sizes is None else "group"
            raise InputError(f"Cross-validation needs at least 2 {unit}s, and there is only one.")
        labels = np.arange(data.units) * min(self.folds, data.units) // data.units
        return labels if self.time_ordered else np.random.default_rng([seed, 2]).permutation(labels)

    def _trial(self, blend: Blend, rows: Rows, data: Batch, labels: Ints) -> _Trial:
        settings = blend._settings()
        task, rule = blend._task(rows, settings), settings.rule
        if not self.named and rule is not None and rule.is_slow(len(data.y), len(task.names)):
            raise InputError(_SLOW)

        def fit() -> float:
            start = time.perf_counter()
            whole = rows._replace(source=ArraySource(data))
            blend._fit_rows(
                whole, settings, out_of_fold=self.out_of_fold, time_ordered=self.time_ordered
            )
            return time.perf_counter() - start

        seconds = min(fit(), fit())  # the first may have had code to load
        losses = np.empty(data.units)
        for fold in range(labels.max() + 1):
            held, training = data.select(labels == fold), data.select(labels != fold)
            try:
                predictor = _predictor(blend, rows._replace(source=ArraySource(training)), settings)
            except InputError as error:
                raise InputError(f"Without one of the folds: {error}") from error
            losses[labels == fold] = _mean(_row_losses(held, task, predictor)[0], held)
        return _Trial(blend, losses, seconds)

    def _restated(self, own: Certificate | None, delta: float) -> Certificate | None:
        """A certificate at δ/M is one at δ for a method that was chosen among M."""
        if own is None or not self.pay:
            return own
        among = f"The method was chosen from a list of {len(self.methods)} fixed in advance."
        return replace(own, delta=delta, assumptions=(*own.assumptions, among))

    def _after_choice(self, blend: Blend, delta: float) -> Blend:
        """The blend with only the claims that survive being chosen."""
        outcome, restated = blend._outcome, partial(self._restated, delta=delta)
        if self.pay:
            outcome = replace(
                outcome,
                certificate=restated(outcome.certificate),
                error_certificate=restated(outcome.error_certificate),
                theorem=None,
            )
        else:
            outcome = outcome.without_claims(outcome.uncertified or _UNPAID)
        blend._store(blend._schema, outcome, blend._params)
        return blend


def _label(method: Method) -> str:
    """A method's name, or its parameters too if they are not the defaults."""
    if isinstance(method, str) and method in PROGRESSIVE:
        return method
    rule = resolve(method)
    return rule.name if rule.name in RULES and rule == resolve(rule.name) else repr(rule)


def _predictor(blend: Blend, rows: Rows, settings: Settings) -> Predictor:
    """What the method ships from these rows. Its warnings would be about a table nobody has."""
    assert isinstance(rows.source, ArraySource)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if settings.rule is None or settings.holdout is not None:
            return clone(blend)._fit_rows(rows, settings)._outcome.predictor
        problem = fitting.problem(rows.source.data, blend._task(rows, settings), settings)
        return settings.rule.fit(problem).predictor


def _scores(
    trials: dict[str, _Trial], restated: Callable[[Certificate | None], Certificate | None]
) -> tuple[MethodScore, ...]:
    ranked = sorted(trials.items(), key=lambda item: item[1].losses.mean())
    leader = ranked[0][1].losses
    return tuple(
        MethodScore(
            name,
            float(losses.mean()),
            _standard_error(losses),
            float(losses.mean() - leader.mean()),
            _standard_error(losses - leader),
            restated(blend.certificate_),
            len(blend.used_models_),
            seconds,
        )
        for name, (blend, losses, seconds) in ranked
    )


def _standard_error(values: Floats) -> float:
    size = float(np.abs(values).max()) or 1.0  # a squared loss, squared again, could overflow
    return size * float((values / size).std(ddof=1)) / math.sqrt(len(values))
