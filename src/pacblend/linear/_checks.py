"""Checking arguments and data, once, at the edge."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from pacblend._data.arrays import aligned, plain
from pacblend._errors import InputError, RowError
from pacblend._text import counted
from pacblend._types import Floats
from pacblend.linear._regions import ConvexSet


def positive(name: str, value: Any, zero_ok: bool = False) -> float:
    if not (isinstance(value, Real) and (0 < float(value) < math.inf or (zero_ok and value == 0))):
        least = "non-negative" if zero_ok else "positive"
        raise InputError(f"{name} must be a {least}, finite number; got {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        limits = f", at least {least}" if math.isinf(most) else f" from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number{limits}; got {value!r}.")
    return int(value)


def probability(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must lie strictly between 0 and 1; got {value!r}.")
    return float(value)


def a_region(region: Any) -> ConvexSet:
    if not isinstance(region, ConvexSet):
        raise InputError(
            f"region must be a Box, L1Ball, L2Ball or Simplex from pacblend.linear; got {region!r}."
        )
    return region


def region_or_none(region: Any) -> ConvexSet | None:
    return None if region is None else a_region(region)


def matrix(values: Any, what: str = "X", names: Sequence[str] | None = None) -> Floats:
    """A finite float64 matrix, not copied if it is one already."""
    values = plain(values)
    try:
        array = check_array(values, dtype=np.float64, ensure_all_finite=False, input_name=what)
    except ValueError as error:
        raise InputError(f"{what} must be a table of numbers. {error}") from error
    with np.errstate(all="ignore"):
        sums = np.ones(len(array)) @ array
    for j in np.flatnonzero(~np.isfinite(sums)).tolist():
        _refuse_gaps(array[:, j], f"x{j}" if names is None else names[j])
    return array


def target(values: Any, rows: int) -> Floats:
    if values is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = plain(values)
    try:
        y = column_or_1d(values, dtype=np.float64, warn=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must be one column of numbers. {error}") from error
    if len(y) != rows:
        raise InputError(f"There are {counted(rows, 'row')} of features but {len(y):,} of y.")
    _refuse_gaps(y, "y")
    return y


def problem(G: Any, y: Any) -> tuple[Floats, Floats]:
    design = matrix(G, "G")
    return design, target(aligned(G, y=y)[0], len(design))


def points_for(G: Floats, values: Any, what: str) -> Floats:
    """Rows that each have one entry per column of G."""
    rows = matrix(np.atleast_2d(values), what)
    if rows.shape[1] != G.shape[1]:
        raise InputError(
            f"{what} has {counted(rows.shape[1], 'column')}, but G has {G.shape[1]:,}."
        )
    return rows


def _refuse_gaps(column: Floats, name: str) -> None:
    if len(rows := np.flatnonzero(~np.isfinite(column))):
        raise RowError(
            "the value is missing (NaN) or infinite; the column has "
            f"{counted(len(rows), 'such cell')}. Fill them in, or remove their rows.",
            int(rows[0]),
            name,
        )
