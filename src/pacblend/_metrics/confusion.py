"""Metrics of predicted labels, from confusion matrices of shape (..., true, predicted).

They agree with scikit-learn's. A stack of matrices lets every threshold be scored at once.
"""

from collections.abc import Callable

import numpy as np

from pacblend._types import Array, Floats


def confusion(y: Array, labels: Array, weights: Floats, classes: int = 2) -> Floats:
    classes = max(classes, int(y.max()) + 1, int(labels.max()) + 1)
    cells = y.astype(np.intp) * classes + labels.astype(np.intp)
    return np.bincount(cells, weights, classes**2).reshape(classes, classes).astype(np.float64)


def of_labels(
    score: Callable[[Floats], Floats], y: Array, labels: Array, weights: Floats
) -> float | None:
    return float(score(confusion(y, labels, weights)))


def _margins(counts: Floats) -> tuple[Floats, Floats, Floats]:
    """For each class, the share of rows that are right, that have it, and that are given it."""
    shares = counts / counts.sum(axis=(-2, -1), keepdims=True)
    return shares.diagonal(axis1=-2, axis2=-1), shares.sum(axis=-1), shares.sum(axis=-2)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 1e-15)


def accuracy(counts: Floats) -> Floats:
    return _margins(counts)[0].sum(axis=-1)


def f1(counts: Floats) -> Floats:
    """Of the second of two classes. Beyond two, the mean over the classes that occur."""
    right, true, given = _margins(counts)
    each = _ratio(2 * right, true + given)
    return each[..., 1] if each.shape[-1] == 2 else each.sum(-1) / (true + given > 0).sum(-1)


def mcc(counts: Floats) -> Floats:
    right, true, given = _margins(counts)
    spreads = (1 - np.square(true).sum(-1)) * (1 - np.square(given).sum(-1))
    return _ratio(
        right.sum(-1) - (true * given).sum(-1), np.sqrt(spreads.clip(0)) * (spreads > 1e-15)
    )


def quadratic_kappa(counts: Floats) -> Floats:
    _, true, given = _margins(counts)
    grades = np.arange(counts.shape[-1])
    costs = np.square(grades[:, None] - grades)
    by_chance = ((true @ costs) * given).sum(axis=-1)
    found = (counts * costs).sum(axis=(-2, -1)) / counts.sum(axis=(-2, -1))
    return _ratio(by_chance - found, by_chance)
