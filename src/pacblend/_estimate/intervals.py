"""An approximate interval for one new row, from the errors of cross-validated predictions.

An error's size is modelled from the prediction and from how far the models disagree. Quantiles of
the errors, each divided by its modelled size, then give the two ends.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pacblend._errors import InputError
from pacblend._text import counted, nearest
from pacblend._types import Array, Floats

_KNOTS = np.linspace(0.01, 0.99, 5)
_RIDGE = 3.0  # in rows
_LEAST_SIZE = 0.02  # of the mean error
_RANKS = 60  # kept in each tail


@dataclass(frozen=True)
class Intervals:
    """Plain numbers, which are also its saved form."""

    rows: int
    knots: tuple[list[float], ...]  # of the prediction, and of the disagreement
    effects: tuple[list[float], ...]  # at each knot; they add up to log(1 + an error's size)
    ranks: tuple[int, ...]  # counted from either end, starting at 1
    below: tuple[float, ...]  # the scaled errors at those ranks from the least
    above: tuple[float, ...]  # and from the greatest
    nonnegative: bool  # whether every target was

    def around(self, blend: Floats, disagreement: Floats, level: float) -> Floats:
        """(rows, 2): the ends of the interval that should hold this share of new targets."""
        rank = self.rank(level)
        features = zip((blend, disagreement), self.knots, self.effects, strict=True)
        sizes = _size(np.sum([np.interp(*feature) for feature in features], axis=0))
        ends = [np.interp(rank, self.ranks, tail) for tail in (self.below, self.above)]
        found = blend[:, None] + sizes[:, None] * ends
        return np.where(blend[:, None] >= 0, found.clip(0), found) if self.nonnegative else found

    def rank(self, level: float) -> float:
        """The rank of the errors that mark the ends. A level that needs more rows is refused."""
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(
                f"An interval's level lies between 0 and 1, as 0.9 does: not {level!r}."
            )
        needed = math.ceil(2 / (1 - level) - 1e-9)
        if self.rows < needed:
            raise InputError(
                f"A {nearest(100 * level, 8)}% interval needs the errors of at least "
                f"{counted(needed, 'row')}, and this blend has {self.rows:,}. Ask for a lower "
                "level, or fit on more rows."
            )
        return (self.rows + 1) * (1 - level) / 2


def disagreement(prepared: Array, blend: Floats, weights: Floats) -> Floats:
    """The models' mean distance from the blend, each counted by the size of its weight."""
    sizes = np.abs(weights)
    return np.abs(prepared - blend[:, None]) @ (sizes / (sizes.sum() or 1))


def fit_intervals(y: Floats, blend: Floats, disagreements: Floats) -> Intervals:
    """From predictions that were made without the targets ``y``."""
    errors, features = y - blend, (blend, disagreements)
    knots = [np.unique(np.quantile(feature, _KNOTS)) for feature in features]
    design = np.array(
        [
            np.interp(feature, points, corner)
            for feature, points in zip(features, knots, strict=True)
            for corner in np.eye(len(points))
        ]
    )
    logs = np.log1p(np.abs(errors) / (np.abs(errors).mean() or 1))
    level = logs.mean()
    solver = np.linalg.inv(design @ design.T + _RIDGE * np.eye(len(design))) @ design
    effects = solver @ (logs - level)
    # Each row's size is modelled without that row, as a new row's will be.
    leverage = np.einsum("ij,ij->j", design, solver)
    unseen = level + (effects @ design - leverage * (logs - level)) / (1 - leverage)
    scaled = np.sort(errors / _size(unseen))
    ranks = np.unique(np.geomspace(1, (len(y) + 1) // 2, _RANKS).round().astype(np.intp))
    first, second = np.split(effects, [len(knots[0])])
    return Intervals(
        rows=len(y),
        knots=tuple(points.tolist() for points in knots),
        effects=((first + level).tolist(), second.tolist()),
        ranks=tuple(ranks.tolist()),
        below=tuple(scaled[ranks - 1].tolist()),
        above=tuple(scaled[-ranks].tolist()),
        nonnegative=bool(y.min() >= 0),
    )


def _size(logs: Array) -> Floats:
    return np.maximum(np.expm1(logs), _LEAST_SIZE)
