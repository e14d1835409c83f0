"""Signs that the rows are not independent, which rule out every certificate.

Withholding one because of what the rows show can only make a false one rarer.
"""

from functools import partial
from typing import Self

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.sources import ArraySource, Batch
from pacblend._errors import InputError
from pacblend._text import listed
from pacblend._types import Array, Floats

_FEWEST_VALUES = 20
_ROUGHLY_EVEN = 0.15
_TOO_EVEN = 0.15  # over √n; independent uniform values stray by about 0.6, and never by so little
_ALIKE, _SURE = 0.03, 5  # a correlation, and its number of standard errors


def ranks_obstacle(data: Dataset, sample: Floats) -> str | None:
    """Whether a model's scores are ranks among these rows, or among those of each fold."""
    suspects = [j for j, column in enumerate(sample.T) if _unevenness(column) < _ROUGHLY_EVEN]
    if not suspects:
        return None
    if isinstance(data.source, ArraySource):
        columns, folds = np.asarray(data.rows.predictions[:, suspects]), data.rows.folds
    else:
        gathered = data.source.reduce(partial(_Gathered, suspects))
        columns, folds, data.source.passes = np.concatenate(gathered.pieces), None, 0
    parts = [columns] if folds is None else [columns, columns[folds == 0]]
    ranked = [
        data.schema.models[j]
        for k, j in enumerate(suspects)
        if any(_unevenness(part[:, k]) < _TOO_EVEN / np.sqrt(len(part)) for part in parts)
    ]
    if not ranked:
        return None
    return (
        f"{listed(ranked)} holds ranks within this table, so each row's score depends on the other "
        "rows. Give the scores that the ranks were taken from"
    )


def _unevenness(values: Array) -> float:
    """How far the values lie from a straight line in their ranks, as a share of their range."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < _FEWEST_VALUES:
        return np.inf
    ranks = counts.cumsum() - counts / 2  # ties share the mean of theirs
    scaled = [(v - v[0]) / (v[-1] - v[0]) for v in (distinct.astype(np.float64), ranks)]
    return float(np.abs(scaled[0] - scaled[1]).max())


class _Gathered:
    """A pass that keeps a few models' columns."""

    def __init__(self, models: list[int]) -> None:
        self.models, self.pieces = models, list[Array]()

    def batch_rows(self, width: int) -> int:
        return max(1, 1_000_000 // width)

    def add(self, batch: Batch) -> None:
        self.pieces.append(np.array(batch.predictions[:, self.models]))

    def merge(self, later: Self) -> Self:
        self.pieces += later.pieces
        return self


def dated_obstacle(name: str, dates: Array, cells: Floats, y: Floats) -> str | None:
    """Whether the models' errors are alike on rows that are close in a column of dates.

    A date may be just a feature, such as a birthday, so the column alone rules nothing out.
    """
    from pacblend._tables.times import read_times

    rows = min(len(dates), len(y))
    try:
        times = read_times(dates[:rows], name, None)[0]
    except InputError:  # with gaps it is hardly the time of each row
        return None
    typical = np.median(cells[:rows], axis=1)
    if typical.ndim == 2:  # of classes, the first tells enough
        typical, y = typical[:, 0], (y == 0).astype(np.float64)
    errors = y[:rows] - typical
    if rows < _FEWEST_VALUES or not np.isfinite(errors).all():
        return None
    # Rows of one date go in a random order, since the table may be sorted by its target.
    order = np.lexsort([np.random.default_rng(0).random(rows), times])
    _, places, counts = np.unique(errors[order], return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] - rows / 2
    alike = ranks[1:] @ ranks[:-1] / (ranks @ ranks)
    if not alike > max(_ALIKE, _SURE / np.sqrt(rows)):
        return None
    return (
        f"rows that are close in {name!r} have similar errors, so they are not independent. Use "
        "pacblend track (OnlineBlend) or, if only rows of one date share their luck, make the date "
        "the group (--group, groups=)"
    )
