"""A user's function of the targets and predictions, as a metric.

Which way it points, what it reads and which loss is nearest to it are found by calling it on
made-up rows. The table has no say in that, so no certificate has to pay for the choice.
"""

import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._losses import Loss, Pinball, make_loss
from pacblend._metrics.base import Metric, Reads
from pacblend._types import Array, Floats

_ROWS, _TRIALS = 400, 40
_LEVELS = (0.01, 0.025, *(k / 20 for k in range(1, 20)), 0.975, 0.99)
_SAME = 0.995  # a rank correlation at which the function is taken to be that loss


@dataclass(frozen=True, eq=False)
class UserScore:
    """The function gets the user's own labels, and row weights only if it takes them."""

    function: Callable[..., Any]
    classes: Array | None = None
    reads: Reads = "numbers"

    @property
    def name(self) -> str:
        name = getattr(getattr(self.function, "func", self.function), "__name__", "<lambda>")
        return "metric" if name == "<lambda>" else name

    @property
    def takes_weights(self) -> bool:
        with suppress(TypeError, ValueError):
            return "sample_weight" in inspect.signature(self.function).parameters
        return False

    def __call__(self, y: Array, values: Array, weights: Floats) -> float | None:
        if self.classes is not None:
            y = self.classes[y.astype(np.intp)]
            values = self.classes[values.astype(np.intp)] if self.reads == "labels" else values
        weighted = self.takes_weights and weights.min() < weights.max()
        try:
            options = {"sample_weight": weights} if weighted else {}
            score = float(self.function(y.copy(), values.copy(), **options))
        except Exception as error:
            raise InputError(
                f"The metric {self.name!r} must take the targets and the predictions of any rows, "
                f"and return a number. On {len(y):,} rows it raised {error!r}."
            ) from error
        return score if math.isfinite(score) else None


def for_numbers(function: Callable[..., Any]) -> tuple[Metric, Loss]:
    """The metric, and the loss that ranks made-up predictions most as it does."""
    from scipy.stats import spearmanr

    rng, score = np.random.default_rng(0), UserScore(function)
    y = rng.lognormal(3, 1, _ROWS)
    trials = [_made_up(y, rng) for _ in range(_TRIALS)]
    metric = _pointed(score, "squared", y, y * (1 + 1e-9), trials[0])
    shortfalls = [metric.shortfall(_tried(score, y, trial) or 0.0) for trial in trials]

    def agreement(loss: Loss) -> float:
        risks = [loss.row_losses(trial, y).mean() for trial in trials]
        with warnings.catch_warnings(action="ignore"):  # of a function that is constant
            return float(np.nan_to_num(spearmanr(risks, shortfalls).statistic))

    usual = [make_loss({"loss": name}) for name in ("squared", "absolute")]
    special = [make_loss({"loss": name}) for name in ("squared-log", "percentage", "poisson")]
    special += [Pinball(quantile=level) for level in _LEVELS]
    # A special loss refuses some tables, or biases the blend, so it must be the function's own.
    loss = max([*usual, *(one for one in special if agreement(one) > _SAME)], key=agreement)
    return replace(metric, loss=loss.name), loss


def _made_up(y: Floats, rng: np.random.Generator) -> Floats:
    """Errors of one overall size, but with their own bias, tails and growth with the target."""
    errors = rng.standard_t(rng.uniform(2, 8), len(y)) + rng.uniform(-1.5, 1.5)
    errors *= y ** rng.uniform(0, 1)
    return np.maximum(y + errors * rng.uniform(2.5, 3.5) / np.abs(errors).mean(), y / 10)


def for_classes(function: Callable[..., Any], classes: Array, probabilities: bool) -> Metric:
    """It reads probabilities if it can tell good ones from bad, and otherwise labels."""
    y = np.arange(_ROWS) % len(classes)
    wrong = np.where(np.arange(_ROWS) % 7 < 3, (y + 1) % len(classes), y)

    def chances(labels: Array, sureness: float) -> Floats:
        table = sureness * np.eye(len(classes))[labels] + (1 - sureness) / len(classes)
        return table[:, 1] if len(classes) == 2 else table

    if probabilities:
        score = UserScore(function, classes, "probabilities")
        with suppress(InputError):
            if _tried(score, y, chances(y, 0.9)) != _tried(score, y, chances(wrong, 0.9)):
                return _pointed(score, "brier", y, chances(y, 1 - 1e-9), chances(wrong, 0.9))
    return _pointed(UserScore(function, classes, "labels"), "brier", y, y, wrong)


def _tried(score: UserScore, y: Array, values: Array) -> float | None:
    with warnings.catch_warnings(action="ignore"):
        return score(y, values, np.ones(len(y)))


def _pointed(score: UserScore, loss: str, y: Array, right: Array, wrong: Array) -> Metric:
    best, worse = _tried(score, y, right), _tried(score, y, wrong)
    if best is None or worse is None or best == worse:
        raise InputError(
            f"The metric {score.name!r} gives {best} for right predictions and {worse} for wrong "
            "ones, so it cannot say which are better."
        )
    found = Metric(score.name, score.name, score.reads, loss, score, higher_is_better=best > worse)
    return replace(found, perfect=round(best, 6) + 0.0, takes_weights=score.takes_weights)
