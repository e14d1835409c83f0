"""Which units are held out, or fall in which fold.

A split must be independent of the rows, and a row's place in a sorted file is not: under one fixed
seed, every sorted table would hold out the same ranks. So the seed is mixed with a digest of the
table. One table always gets one split, in any units, and different tables get unrelated splits.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pacblend._data.dataset import Dataset
from pacblend._errors import InputError, warn
from pacblend._text import counted
from pacblend._types import Array, Floats, Ints

_SUMS = 16  # in a digest; each has about six bits
_STEPS = 16  # to which a sum is rounded, so coarsely that rounding errors hardly ever show
_COLUMNS = 16  # of a table of features, evenly spaced


def table_seed(seed: int, y: Any, X: Any = None) -> int:
    """The seed of this table's split. ``X`` is anything with a row for each target."""
    columns = [np.ravel(y), *_some_columns(X)]
    marks = [_standardised(column) for column in columns if len(column) == len(columns[0])]
    spread = np.random.default_rng(0).standard_normal(len(columns[0]))
    places = np.arange(len(spread)) % _SUMS
    sums = [np.bincount(places, spread * mark, _SUMS) for mark in (marks[0], sum(marks[1:]))]
    rounded = np.rint(_STEPS * np.array(sums)).astype("<i8")
    digest = hashlib.sha256(f"{seed} {len(spread)} ".encode() + rounded.tobytes()).digest()
    return int.from_bytes(digest[:8]) >> 1


def _some_columns(X: Any) -> list[Array]:
    if X is None:
        return []
    if sparse.issparse(X):
        return [np.ravel(X.sum(axis=1))]
    if hasattr(X, "iloc") and X.ndim == 2:  # its columns' names may be anything
        return [X.iloc[:, j].to_numpy() for j in _spaced(X.shape[1])]
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return [frame[:, j].to_numpy() for j in _spaced(frame.shape[1])]
    try:
        cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    except (TypeError, ValueError):  # rows of several shapes, or a container of another kind
        return []
    if not cells.ndim or not cells.size:
        return []
    flat = cells.reshape(len(cells), -1)
    return [flat[:, j] for j in _spaced(flat.shape[1])]


def _spaced(columns: int) -> range:
    return range(0, columns, 1 + columns // _COLUMNS)


def _standardised(column: Array) -> Floats:
    try:
        values = column.real.astype(np.float64)
    except (TypeError, ValueError):
        text = np.array([v if isinstance(v, str) else "" for v in column.tolist()], dtype=object)
        values = np.unique(text, return_inverse=True)[1].astype(np.float64)
    known = np.isfinite(values)
    if not known.any() or values[known].min() == values[known].max():
        return np.zeros(len(values))
    values = values / np.abs(values[known]).max()  # so that squares stay in range
    return np.where(known, (values - values[known].mean()) / values[known].std(), 0)


@dataclass(frozen=True, eq=False)
class Splitter:
    """Holdouts and folds of whole units, from a place for each. Never stratified."""

    places: Ints

    @classmethod
    def at_random(cls, units: int, seed: int | Sequence[int]) -> Self:
        return cls(np.random.default_rng(seed).permutation(units))

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """A time series keeps its order."""
        rows = data.rows
        if data.sampling.time_ordered:
            return cls(np.arange(rows.units))
        # A row's total over the models does not depend on the order of the columns.
        totals = [
            np.nansum(np.asarray(piece.predictions), axis=1, dtype=np.float64)
            for piece in rows.pieces(max(1, 1_000_000 // rows.width))
        ]
        marks = np.concatenate(totals).reshape(len(rows.y), -1)[:, 0]
        return cls.at_random(rows.units, table_seed(data.task.seed, rows.y, marks))

    def folds(self, count: int, in_runs: bool = True) -> Ints:
        """Each unit's fold, of folds of equal size: runs of places, or else dealt out in turn."""
        units = len(self.places)
        return self.places * min(count, units) // units if in_runs else self.places % count

    def first(self, count: int) -> Array:
        """A mask of so many units."""
        return self.places < count


def held_out(data: Dataset, share: float) -> Array:
    """A mask of this share of the units: the last of a time series, or else a random draw."""
    units = data.rows.units
    count = round(share * units)
    if not 0 < count < units:
        raise InputError(
            f"A holdout of {share} of {counted(units, data.sampling.unit)} (n_samples={units}) "
            "leaves one side empty."
        )
    held = ~Splitter.of(data).first(units - count)
    if data.sampling.time_ordered and data.order is not None:
        later = np.repeat(held, data.rows.sizes)  # type: ignore[arg-type]
        if data.order[later].min() < data.order[~later].max():
            warn(
                "The groups overlap in time, so the holdout, which is the groups that begin last, "
                "does not lie after the other rows. To estimate the error going forward, leave "
                "out the groups."
            )
    return held
