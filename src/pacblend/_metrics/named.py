"""The metrics that have a name. A new one is one more entry in `METRICS`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pacblend._metrics import confusion
from pacblend._metrics.base import Metric, Reads
from pacblend._types import Array, Floats


def by_sklearn(function: str, y: Array, values: Array, weights: Floats, **options: Any) -> float:
    from sklearn import metrics

    return float(getattr(metrics, function)(y, values, sample_weight=weights, **options))


def _if_it_varies(function: str, y: Array, values: Array, weights: Floats) -> float | None:
    """Beyond two classes, the mean over those that occur."""
    if y.min() == y.max():
        return None
    if values.ndim == 2:
        present = np.unique(y).astype(np.intp)
        y, values = y[:, None] == present, values[:, present]
    return by_sklearn(function, y, values, weights)


def _rmsle(y: Array, values: Array, weights: Floats) -> float | None:
    if y.min() < 0:
        return None
    return by_sklearn("root_mean_squared_log_error", y, values.clip(0), weights)


def _mape(y: Array, values: Array, weights: Floats) -> float | None:
    return float(np.average(np.abs(values / y - 1), weights=weights)) if y.all() else None


def _poisson(y: Array, values: Array, weights: Floats) -> float | None:
    if y.min() < 0 or values.min() <= 0:
        return None
    return by_sklearn("mean_poisson_deviance", y, values, weights)


def _log_loss(y: Array, values: Array, weights: Floats) -> float:
    labels = np.arange(2 if values.ndim == 1 else values.shape[1])
    return by_sklearn("log_loss", y, values.clip(0, 1), weights, labels=labels)


def _brier(y: Array, values: Array, weights: Floats) -> float:
    truth = y if values.ndim == 1 else y[:, None] == np.arange(values.shape[1])
    squares = np.square(values - truth).reshape(len(y), -1).sum(axis=1)
    return float(np.average(squares, weights=weights))


def _error(name: str, label: str, loss: str, score: Any, reads: Reads = "numbers") -> Metric:
    score = partial(by_sklearn, score) if isinstance(score, str) else score
    return Metric(name, label, reads, loss, score, exact=True)


def _up_to_one(name: str, label: str, reads: Reads, loss: str, function: str) -> Metric:
    score = partial(_if_it_varies, function)
    return Metric(name, label, reads, loss, score, reads == "numbers", True, perfect=1.0)


def _of_labels(name: str, label: str, score: Callable[[Floats], Floats], **more: Any) -> Metric:
    of_labels = partial(confusion.of_labels, score)
    return Metric(name, label, "labels", "brier", of_labels, False, True, 1.0, score, **more)


METRICS = {
    metric.name: metric
    for metric in (
        _error("rmse", "RMSE", "squared", "root_mean_squared_error"),
        _error("mse", "MSE", "squared", "mean_squared_error"),
        _up_to_one("r2", "R²", "numbers", "squared", "r2_score"),
        _error("mae", "MAE", "absolute", "mean_absolute_error"),
        _error("rmsle", "RMSLE", "squared-log", _rmsle),
        _error("mape", "MAPE", "percentage", _mape),
        _error("pinball", "pinball loss", "pinball", "mean_pinball_loss"),
        _error("poisson", "Poisson deviance", "poisson", _poisson),
        _error("brier", "Brier score", "brier", _brier, "probabilities"),
        _error("log-loss", "log loss", "log", _log_loss, "probabilities"),
        _up_to_one("auc", "AUC", "probabilities", "brier", "roc_auc_score"),
        _up_to_one(
            "average-precision",
            "average precision",
            "probabilities",
            "brier",
            "average_precision_score",
        ),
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
