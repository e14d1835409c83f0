"""What a user judges a blend by, and the loss that stands in for it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pacblend._errors import InputError
from pacblend._losses import Loss, Pinball, loss_named
from pacblend._metrics.base import Metric
from pacblend._metrics.function import for_classes, for_numbers
from pacblend._metrics.named import ALIASES, METRICS
from pacblend._metrics.tuning import THRESHOLD_METRICS, best_score
from pacblend._text import listed
from pacblend._types import Array

__all__ = [
    "METRICS",
    "THRESHOLD_METRICS",
    "Metric",
    "best_score",
    "listed_metrics",
    "metric_name",
    "metrics_for",
    "with_loss",
]

_SPELLINGS = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}


def metric_name(given: object) -> str:
    """Case does not matter, and scikit-learn's spellings serve too."""
    name = str(given).strip().lower().replace("_", "-").replace(" ", "-").removeprefix("neg-")
    return _SPELLINGS.get(name, name)


def listed_metrics(given: Any) -> list[Any]:
    """Names and functions, from None, one or several. The first leads."""
    if isinstance(given, str):
        return [metric_name(name) for name in given.split(",")]
    if isinstance(given, Iterable):
        return list(dict.fromkeys(metric for one in given for metric in listed_metrics(one)))
    if isinstance(given, Metric):
        return [given]
    if not callable(given):
        return [] if given is None else [metric_name(given)]
    from_sklearn = str(getattr(given, "__module__", "")).startswith("sklearn.")
    name = metric_name(getattr(given, "__name__", ""))
    return [name if from_sklearn and name in METRICS else given]


def with_loss(parameters: Mapping[str, Any], usual: str) -> dict[str, Any]:
    """The parameters with a loss: their own, their first metric's, or else the ``usual`` one.

    ``usual`` is what the estimator or the table would get with no metric.
    """
    found, metrics = dict(parameters), listed_metrics(parameters.get("metric"))
    if found.get("loss") is not None:
        return found
    if not metrics or usual in ("pinball", "vote"):  # a quantile, or labels, leave no choice
        return found | {"loss": usual}
    if callable(metrics[0]):
        if loss_named(usual).classifies:
            return found | {"loss": usual}
        loss = for_numbers(metrics[0])[1]
        level = {"quantile": loss.quantile} if type(loss) is Pinball else {}
        return found | {"loss": loss.name} | level
    metric = _named(metrics[0], METRICS, "")
    return found | {"loss": usual if metric.ordinal else metric.loss}


def metrics_for(
    given: Any, loss: Loss, classes: Array | None = None, known: Mapping[str, Metric] = METRICS
) -> tuple[Metric, ...]:
    """The metrics that ``given`` lists, each checked against what the blend predicts."""
    reads = ["labels" if loss.classifies else "numbers"] + ["probabilities"] * loss.probabilities
    offered = {name: m for name, m in known.items() if m.reads in reads or m.ordinal}
    if "pinball" in offered and isinstance(loss, Pinball):
        score = partial(offered["pinball"].score, quantile=loss.quantile)  # type: ignore[call-arg]
        offered["pinball"] = replace(offered["pinball"], score=score)

    def metric(one: Any) -> Metric:
        if isinstance(one, Metric):
            return one
        if not callable(one):
            return _named(one, offered, f" for the {loss.name} loss")
        if classes is None:
            return for_numbers(one)[0]
        return for_classes(one, classes, loss.probabilities)

    return tuple(map(metric, listed_metrics(given)))


def _named(name: str, offered: Mapping[str, Metric], where: str) -> Metric:
    if name not in offered:
        raise InputError(f"There is no metric {name!r}{where}. Choose from {listed(offered, 24)}.")
    return offered[name]
