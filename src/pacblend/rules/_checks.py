"""Checks of what users pass to a rule or to a plain function."""

import numpy as np
from numpy.typing import ArrayLike

from pacblend._data.arrays import aligned, plain
from pacblend._errors import InputError
from pacblend._losses import Squared
from pacblend._types import Floats
from pacblend.linear._checks import positive, probability
from pacblend.rules._base import Problem, Rule


def two_rows(rule: Rule, problem: Problem) -> None:
    if problem.n < 2:
        raise InputError(
            f"The method {rule.name!r} splits the rows, so it cannot run on 1 sample. "
            "Give it more rows, or use 'star'."
        )


def matrix(name: str, values: ArrayLike, columns: int | None = None) -> Floats:
    array = _finite(name, values)
    if array.ndim != 2 or not array.size or columns not in (None, array.shape[1]):
        wanted = "(rows, models)" if columns is None else f"(rows, {columns})"
        raise InputError(f"{name} must have the shape {wanted}; got {array.shape}.")
    return array


def table(G: ArrayLike, y: ArrayLike, B: float | None = None, delta: float = 0.05) -> Problem:
    """The arguments of a plain function, as a problem whose rows keep their order."""
    predictions, targets = matrix("G", G), _finite("y", aligned(G, y=y)[0])
    if targets.shape != predictions.shape[:1]:
        raise InputError(f"y must have the shape ({len(predictions)},); got {targets.shape}.")
    probability("delta", delta)
    if B is None:
        return Problem(predictions, targets, Squared(), delta)
    positive("B", B)
    if len(outside := np.flatnonzero(np.abs(targets) > B)):
        row = outside[0]
        raise InputError(f"y[{row}] = {targets[row]} lies outside [-B, B]. Promise a larger B.")
    return Problem(predictions, targets, Squared((-B, B)), delta)


def _finite(name: str, values: ArrayLike) -> Floats:
    values = plain(values)
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{place} is missing or infinite. Every value must be finite.")
    return array
