"""Every method on one table: cross-validated, certified and timed."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pacblend._combiners import METHODS
from pacblend._data.arrays import is_lazy
from pacblend._data.checks import refuse_bad_cells
from pacblend._data.dataset import Dataset
from pacblend._data.guessing import default_loss
from pacblend._data.inputs import make_dataset
from pacblend._data.memory import InMemory
from pacblend._errors import InputError, warn
from pacblend._estimate.questions import NO_MORE
from pacblend._estimators.choosing import blend_class, blend_holding
from pacblend._estimators.cross_validation import CrossValidation
from pacblend._fitting.fit import fit
from pacblend._fitting.settings import Settings
from pacblend._metrics import with_loss
from pacblend._result.comparison import Comparison, MethodScore
from pacblend._result.result import Result
from pacblend._statements import Certificate
from pacblend._text import listed
from pacblend._types import Floats
from pacblend.rules import RULES, Rule, resolve

Method = str | Rule
Progress = Callable[[str, int, int], None]  # the fit that starts, the fits done, all the fits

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
        By default all of them. Those that do not apply, or are slow on a table of this size,
        are listed with the reason.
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
    contest = Contest.of(methods, folds, pay)
    inputs = InMemory(predictions, y, groups=groups)
    usual = loss or default_loss(parameters, inputs.glimpse)
    loss = with_loss(parameters | {"loss": loss}, usual)["loss"]
    defaults = blend_class(loss)().get_params()
    if odd := set(parameters) - (set(defaults) - {"method"}):
        raise InputError(f"compare takes no {listed(sorted(odd))} under the {loss} loss.")
    settings = Settings.of(defaults | {"loss": loss, "shuffle": not time_ordered} | parameters)
    data = make_dataset(
        inputs, settings.intent(), out_of_fold=out_of_fold, time_ordered=time_ordered
    )
    return contest.run(data, settings)


class _Trial(NamedTuple):
    result: Result
    losses: Floats  # on each unit, by the fit that did not see it
    seconds: float


@dataclass(frozen=True)
class Contest:
    """The terms of a comparison, fixed before any row is read."""

    methods: dict[str, Method]
    named: bool  # whether the user listed them
    folds: int
    pay: bool

    @classmethod
    def of(cls, methods: Sequence[Method] | None, folds: int, pay: bool) -> "Contest":
        if np.ndim(folds):
            raise InputError(
                "folds is the number of folds of the comparison. For out-of-fold predictions, pass "
                "out_of_fold=True."
            )
        if not isinstance(folds, Integral) or folds < 2:
            raise InputError(f"folds must be a whole number of at least 2, not {folds!r}.")
        if isinstance(methods, str | Rule) or (methods is not None and not len(methods)):
            raise InputError(f"methods must list one or more methods, not {methods!r}.")
        asked = [*METHODS, *RULES] if methods is None else methods
        return cls({_label(m): m for m in asked}, methods is not None, int(folds), pay)

    def run(
        self, data: Dataset, settings: Settings, progress: Progress | None = None
    ) -> Comparison:
        if data.sampling.weighted:
            raise InputError(
                "compare takes no --weight, as the classical rules count every row alike. Use "
                "pacblend fit, whose estimate is cross-validated too."
            )
        claim = settings.claim(data)
        refuse_bad_cells(data.source, data.task)
        data = data.with_rows(replace(data.rows, predictions=np.asarray(data.rows.predictions)))
        each = claim.shared_among(len(self.methods)) if self.pay else claim
        shared = Settings.of(settings.parameters | {"delta": each.delta})
        validation = CrossValidation(data, self.folds, shared)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            trials, reasons = self._trials(data, shared, validation, progress)
        refused = {
            name: reasons[name].replace(f"The method {name!r}", "It")
            for name in self.methods
            if name in reasons
        }
        if not trials:
            why = " ".join(dict.fromkeys(refused.values()))
            raise InputError(f"None of {listed(refused)} can run. {why}")
        for message, category in dict.fromkeys((str(w.message), w.category) for w in caught):
            warn(message, category)
        scores = _scores(trials, partial(self._restated, delta=settings.delta))
        chosen = next((s for s in scores if s.certificate is not None), scores[0]).method
        results = {score.method: trials[score.method].result for score in scores}
        if results[chosen].fair is None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # they have just been given
                results[chosen] = fit(data, self._entry(data, shared, self.methods[chosen]))
        return Comparison(
            scores,
            refused,
            chosen=chosen,
            blends={
                name: blend_holding(self._after_choice(result, settings.delta))
                for name, result in results.items()
            },
            paid=self.pay,
            delta=settings.delta,
            loss=settings.loss.name,
            folds=validation.folds,
            rows=data.rows.units,
            unit=claim.unit,
        )

    def _trials(
        self, data: Dataset, shared: Settings, folds: CrossValidation, progress: Progress | None
    ) -> tuple[dict[str, _Trial], dict[str, str]]:
        """The methods that ran, and why each of the others did not."""
        entries, trials, refused, started = {}, {}, {}, count()
        for name, method in self.methods.items():
            try:
                entries[name] = self._entry(data, shared, method)
            except InputError as error:
                refused[name] = str(error)

        def announce(what: str) -> None:
            if progress is not None:
                progress(what, next(started), len(entries) * (folds.folds + 1))

        losses, failed = folds.run(entries, announce)  # first, so that no timed fit loads code
        for name, settings in entries.items():
            announce(f"All rows: {name}")
            start = time.perf_counter()
            try:
                # A rule's own estimate would take as many refits again as the folds did.
                asked = NO_MORE if settings.rule is None else None
                result = fit(data.with_rows(data.rows), settings, asked)
            except InputError as error:
                failed[name] = str(error)
            if name not in failed:
                seconds = time.perf_counter() - start
                trials[name] = _Trial(
                    _beside(result, losses[name], settings), losses[name], seconds
                )
        return trials, refused | failed

    def _entry(self, data: Dataset, shared: Settings, method: Method) -> Settings:
        settings = Settings.of(shared.parameters | {"method": method})
        settings.check_loss(data.task.loss)
        shape = len(data.rows.y), len(data.task.names)
        if not self.named and settings.rule is not None and settings.rule.is_slow(*shape):
            raise InputError(_SLOW)
        return settings

    def _restated(self, certificate: Certificate | None, delta: float) -> Certificate | None:
        """A certificate at δ/M is one at δ for a method that was chosen among M."""
        if certificate is None or not self.pay:
            return certificate
        among = f"The method was chosen from a list of {len(self.methods)} fixed in advance."
        return replace(certificate, delta=delta, assumptions=(*certificate.assumptions, among))

    def _after_choice(self, result: Result, delta: float) -> Result:
        """The result with only the claims that survive being chosen."""
        if not self.pay:
            return result.without_claims(result.uncertified or _UNPAID)
        return replace(
            result,
            certificate=self._restated(result.certificate, delta),
            error_certificate=self._restated(result.error_certificate, delta),
            theorem=None,
        )


def _beside(result: Result, losses: Floats, settings: Settings) -> Result:
    """With a bound that can stand beside the cross-validated loss, as a fit's does its estimate."""
    bound = result.certificate
    if bound is None or result.fair is not None or settings.coverage is not None:
        return result
    return replace(result, certificate=bound.raised(float(losses.mean()), _standard_error(losses)))


def _label(method: Method) -> str:
    """A method's name, or its parameters too if they are not the defaults."""
    if isinstance(method, str) and method in METHODS:
        return method
    rule = resolve(method)
    return rule.name if rule.name in RULES and rule == resolve(rule.name) else repr(rule)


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
            restated(result.certificate),
            len(result.needed),
            seconds,
        )
        for name, (result, losses, seconds) in ranked
    )


def _standard_error(values: Floats) -> float:
    size = float(np.abs(values).max()) or 1.0  # a squared loss, squared again, could overflow
    return size * float((values / size).std(ddof=1)) / math.sqrt(len(values))
