"""The metrics that have a name. A new one is one more entry in `METRICS`."""

import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pacblend._losses import loss_named, make_loss
from pacblend._metrics import confusion
from pacblend._metrics.base import Metric, Reads
from pacblend._types import Array, Floats

_EPSILON = 4e-16  # keeps the log loss of a probability of 0 finite, about as scikit-learn does


def _mean_loss(name: str, y: Array, values: Array, weights: Floats, **more: Any) -> float | None:
    """None for a target or a prediction that the loss does not allow."""
    loss = make_loss({"loss": name, "smoothing": _EPSILON, **more})
    if values.ndim == 2:
        loss = loss.for_classes(values.shape[1])
    with np.errstate(all="ignore"):
        risk = float(np.average(loss.model_losses(values[:, None], y)[:, 0], weights=weights))
    return risk if math.isfinite(risk) else None


def _root(name: str, y: Array, values: Array, weights: Floats) -> float | None:
    risk = _mean_loss(name, y, values, weights)
    return None if risk is None else math.sqrt(risk)


def _r2(y: Array, values: Array, weights: Floats) -> float | None:
    constant = np.full(len(y), np.average(y, weights=weights))
    risk, spread = (_mean_loss("squared", y, side, weights) for side in (values, constant))
    return None if risk is None or not spread or y.min() == y.max() else 1 - risk / spread


def _of_ranks(
    area: Callable[[Floats, Floats], float], y: Array, values: Array, weights: Floats
) -> float | None:
    """Beyond two classes, the mean over those that occur, each against the rest.

    scikit-learn's functions give the same, but their checks would be most of a bootstrap's time.
    """
    if y.min() == y.max():
        return None
    if values.ndim == 2:
        each = (_of_ranks(area, y == k, values[:, int(k)], weights) or 0.0 for k in np.unique(y))
        return statistics.fmean(each)
    places = np.unique(-values, return_inverse=True)[1]
    totals: list[Array] = [np.bincount(places, weights * (y == label)) for label in (1, 0)]
    return area(*totals)


def _auc(positives: Floats, negatives: Floats) -> float:
    """From the weight of each class at each score, the highest first."""
    ahead = positives.cumsum() - positives / 2
    return float(negatives @ ahead / positives.sum() / negatives.sum())


def _average_precision(positives: Floats, negatives: Floats) -> float:
    precision = positives.cumsum() / (positives + negatives).cumsum()
    return float(positives @ precision / positives.sum())


def _error(name: str, label: str, loss: str, score: Any = _mean_loss) -> Metric:
    reads: Reads = "probabilities" if loss_named(loss).classifies else "numbers"
    return Metric(name, label, reads, loss, partial(score, loss), exact=True)


def _ranking(name: str, label: str, area: Callable[[Floats, Floats], float]) -> Metric:
    score = partial(_of_ranks, area)
    return Metric(name, label, "probabilities", "brier", score, higher_is_better=True, perfect=1.0)


def _of_labels(name: str, label: str, score: Callable[[Floats], Floats], **more: Any) -> Metric:
    of_labels = partial(confusion.of_labels, score)
    return Metric(name, label, "labels", "brier", of_labels, False, True, 1.0, score, **more)


METRICS = {
    metric.name: metric
    for metric in (
        _error("rmse", "RMSE", "squared", _root),
        _error("mse", "MSE", "squared"),
        Metric("r2", "R²", "numbers", "squared", _r2, True, higher_is_better=True, perfect=1.0),
        _error("mae", "MAE", "absolute"),
        _error("rmsle", "RMSLE", "squared-log", _root),
        _error("mape", "MAPE", "percentage"),
        _error("pinball", "mean pinball loss", "pinball"),
        _error("poisson", "mean Poisson deviance", "poisson"),
        _error("brier", "Brier score", "brier"),
        _error("log-loss", "log loss", "log"),
        _ranking("auc", "AUC", _auc),
        _ranking("average-precision", "average precision", _average_precision),
        _of_labels("accuracy", "accuracy", confusion.accuracy),
        _of_labels("f1", "F1", confusion.f1),
        _of_labels("mcc", "MCC", confusion.mcc),
        _of_labels("kappa", "quadratic kappa", confusion.quadratic_kappa, ordinal=True),
    )
}

# Other spellings, among them the names of scikit-learn's functions and scorers.
ALIASES = {
    "rmse": "root-mean-squared-error",
    "mse": "mean-squared-error",
    "r2": "r² r2-score",
    "mae": "mean-absolute-error",
    "rmsle": "root-mean-squared-log-error",
    "mape": "mean-absolute-percentage-error",
    "poisson": "mean-poisson-deviance",
    "brier": "brier-score brier-score-loss",
    "log-loss": "logloss",
    "auc": "roc-auc roc-auc-score",
    "average-precision": "ap average-precision-score",
    "accuracy": "accuracy-score",
    "f1": "f1-score",
    "mcc": "matthews-corrcoef",
    "kappa": "qwk quadratic-kappa quadratic-weighted-kappa",
}
