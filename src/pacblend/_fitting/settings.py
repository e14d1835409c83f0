"""An estimator's parameters, checked once and turned into what the core takes."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state

from pacblend._arguments import one_of, share
from pacblend._certify.region import Claim
from pacblend._certify.staged import Recipe
from pacblend._combiners import METHODS
from pacblend._data.dataset import Dataset
from pacblend._data.inputs import Intent
from pacblend._errors import InputError
from pacblend._estimate.questions import NO_MORE, Questions
from pacblend._losses import Loss, make_loss
from pacblend._metrics import THRESHOLD_METRICS, listed_metrics, metric_name, metrics_for, with_loss
from pacblend._stages.support import Limit
from pacblend._text import listed
from pacblend._types import Floats

if TYPE_CHECKING:
    from pacblend.rules import Rule


@dataclass(frozen=True)
class Settings:
    parameters: dict[str, Any]  # as given, with the seed that is used
    loss: Loss  # for two classes, if it classifies
    rule: "Rule | None"  # None for the methods that fit stages
    delta: float
    coverage: float | None
    max_models: int | None
    holdout: float | None
    absent: bool
    shuffle: bool
    seed: int
    n_jobs: int | None
    threshold: float | str | None = None  # a probability, or the metric that is to choose one
    metrics: tuple[Any, ...] = ()  # names and functions; the first leads

    @classmethod
    def of(cls, params: dict[str, Any], classifies: bool | None = None) -> "Settings":
        params = with_loss(params, "brier" if classifies else "squared")
        metrics = listed_metrics(params.get("metric"))
        if "metric" in params:  # a function cannot be saved
            names = [metric for metric in metrics if isinstance(metric, str)]
            plain = isinstance(params["metric"], str | None)
            params["metric"] = params["metric"] if plain else names or None
        method, size, state = params["method"], params["max_models"], params["random_state"]
        rule = None
        if not (isinstance(method, str) and method in METHODS):
            from pacblend.rules import resolve

            rule = resolve(method)
        if size is not None and not (isinstance(size, Integral) and int(size) >= 1):
            raise InputError(f"max_models must be a whole number of at least 1, not {size!r}.")
        one_of("absent", params["absent"], (None, "mean"))
        if (budget := params.get("budget")) is not None:
            if not (isinstance(budget, Real) and 0 <= float(budget) < np.inf):
                raise InputError(f"The budget must be a number of at least 0, not {budget!r}.")
            params["budget"] = float(budget)
        for name in filter(lambda name: params.get(name) is not None, ("max_models", "budget")):
            if rule is not None:
                raise InputError(f"{name} is for the methods {listed(METHODS)}, not {rule.name!r}.")
            if params["absent"]:
                raise InputError(
                    f"Filling absent predictions takes every model, so {name} cannot apply."
                )
        jobs, coverage, holdout = params["n_jobs"], params["coverage"], params["holdout"]
        if jobs is not None and not (isinstance(jobs, Integral) and jobs != 0):
            raise InputError(f"n_jobs must be a whole number other than 0, not {jobs!r}.")
        if isinstance(state, Integral) and not 0 <= int(state) < 2**63:
            raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {state!r}.")
        seed = int(
            state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        )
        return cls(
            parameters=params | {"random_state": seed},
            loss=make_loss(params, classifies),
            rule=rule,
            delta=share("delta", params["delta"]),
            coverage=None if coverage is None else share("coverage", coverage, up_to_one=True),
            max_models=None if size is None else int(size),
            holdout=None if holdout is None else share("holdout", holdout),
            absent=params["absent"] is not None,
            shuffle=bool(params["shuffle"]),
            seed=seed,
            n_jobs=None if jobs is None else int(jobs),
            threshold=_threshold(params.get("threshold")),
            metrics=tuple(metrics),
        )

    def __post_init__(self) -> None:
        self.check_loss(self.loss)

    @property
    def name(self) -> str:
        return self.parameters["method"] if self.rule is None else self.rule.name

    def check_loss(self, loss: Loss) -> None:
        if not (self.rule.supports if self.rule else METHODS[self.name][0].suits)(loss):
            raise InputError(
                f"The method {self.name!r} needs the squared loss, or the Brier score on two "
                "classes. The default method takes every loss."
            )
        if self.coverage == 1 and loss.largest is None:
            raise InputError(
                "No bound covers every row unless the target's range is declared. Declare it, or "
                "ask for a coverage below 1."
            )
        if loss.votes and self.coverage not in (None, 1):
            raise InputError("A majority vote takes no coverage below 1.")

    def intent(self, in_memory: str | None = None) -> Intent:
        """How to read a table. ``in_memory`` names what needs every row, if nothing here does."""
        classes, reason = self.parameters.get("classes"), in_memory or self._why_in_memory()
        corrects = self.rule is None and len(METHODS[self.name]) > 1
        return Intent(self.loss, classes, self.absent, self.seed, reason, corrects)

    def _why_in_memory(self) -> str | None:
        if self.rule is not None or any(c.every_row for c in METHODS[self.name]):
            return f"The method {self.name!r}"
        if not self.loss.quadratic:
            return f"The {self.loss.name} loss"
        return None if self.holdout is None else "A fit with a holdout"

    def questions(self, data: Dataset, asked: Questions | None) -> Questions | None:
        """What is asked, for the rows as they are now ordered, and with the threshold."""
        leading = metrics_for(self.metrics[:1], data.task.loss, data.schema.classes)
        if self.threshold is not None or any(metric.reads == "labels" for metric in leading):
            asked = asked or NO_MORE  # the labels are tuned on the estimate's predictions
        if asked is None:
            return None
        asked = replace(asked, metrics=self.metrics).about(data)
        if self.threshold is None:
            return asked
        if not data.task.loss.probabilities or data.schema.class_axis:
            raise InputError("A threshold is for the probabilities of two classes.")
        if isinstance(self.threshold, str):
            return replace(asked, tune=self.threshold)
        return replace(asked, thresholds=(self.threshold, self.threshold))

    def recipe(self, data: Dataset) -> Recipe:
        """For a method that fits stages."""
        limit = self.limit(data)
        binding = limit if limit.binds(len(data.task.names)) else None
        loss, drawn = data.task.loss, data.sampling
        metric = next(iter(metrics_for(self.metrics[:1], loss, data.schema.classes)), None)
        if metric is not None and metric.exact and metric.loss == loss.name:
            metric = None
        return Recipe(METHODS[self.name], binding, drawn.trusted, metric, drawn.time_ordered, limit)

    def limit(self, data: Dataset) -> Limit:
        costs, budget = data.costs, self.parameters.get("budget")
        if budget is not None and costs is None:
            raise InputError("A budget needs each model's cost, from --costs (costs=).")
        if budget is not None and costs is not None and budget < costs.min():
            raise InputError(
                f"No model fits the budget of {budget:g}: the cheapest, "
                f"{data.task.names[costs.argmin()]!r}, costs {costs.min():g}."
            )
        return Limit(self.max_models, costs, budget)

    def claim(self, data: Dataset) -> Claim:
        """What is to be claimed of this table, whose classes may rule the method out."""
        self.check_loss(data.task.loss)
        return Claim(self.delta, self.coverage, data.sampling.unit)

    def prior(self, data: Dataset) -> Floats:
        """Over the models, for a bound that pays for the weights."""
        names = data.task.names
        return (
            np.full(len(names), 1 / len(names))
            if self.rule is None
            else self.rule.prior_weights(names)
        )


def needs_every_row(test: bool, saved_baseline: bool) -> str | None:
    """What `Settings.intent` is to name, of the things that come beside a table."""
    if test:
        return "A fit with test predictions"
    return "A fit with a saved blend as its baseline" if saved_baseline else None


def _threshold(given: object) -> float | str | None:
    if not isinstance(given, str):
        return None if given is None else share("threshold", given)
    if metric_name(given) not in THRESHOLD_METRICS:
        raise InputError(
            f"The threshold is a probability, or a metric that depends on one "
            f"({listed(THRESHOLD_METRICS)}), not {given!r}."
        )
    return metric_name(given)
