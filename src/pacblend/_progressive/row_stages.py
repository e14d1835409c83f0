"""Stages for the losses that need the rows themselves: absolute, pinball and log loss.

A stage minimises, over the simplex and on the m rows so far,

    (1 − q)·(the blend's loss) + q·Σ θⱼ·(model j's loss) + ridge·‖θ‖²,

where q and the ridge fade as m grows. docs/losses.md explains the constants.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacblend._losses import Loss, Pinball
from pacblend._progressive.plan import Plan
from pacblend._solvers.smooth import Curve, Problem, minimise_smooth
from pacblend._types import Floats, Ints

K = dict(q=3.0, qmax=0.5, ridge=5.0, h=3.0, hp=0.33, tol=0.1)


class _Log:
    def value(self, blend: Floats) -> Floats:
        return -np.log(blend)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        first = -1 / blend
        return first, first * first


@dataclass(frozen=True, eq=False)
class _RoundedPinball:
    """The pinball loss with |r| replaced by √(r² + width²), for a width of each row's own."""

    tilt: float
    height: float
    squared_widths: Floats

    def value(self, blend: Floats) -> Floats:
        return self.tilt * blend + self.height * np.sqrt(blend * blend + self.squared_widths)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        squares = blend * blend + self.squared_widths
        scaled = self.height / np.sqrt(squares)
        return self.tilt + scaled * blend, scaled * self.squared_widths / squares


class _Rows(NamedTuple):
    terms: Floats  # (rows, models)
    masses: Floats
    disagreement: Floats  # of the models, on each row
    totals: Floats  # each model's summed loss


def row_stages(
    loss: Loss, terms: Sequence[Floats], weights: Sequence[Floats] | None, plan: Plan
) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each fold's (rows, models) terms.

    ``weights`` are the rows' weights, which sum to 1 in each group. A stage sees only the folds
    before it in its own order, and starts from that order's previous stage.
    """
    folds = [_rows(loss, t, None if weights is None else weights[f]) for f, t in enumerate(terms)]
    models = terms[0].shape[1]
    stages = np.full((len(plan.orders), len(plan.refits), models), 1 / models)
    for order, row in zip(plan.orders, stages, strict=True):
        start = None
        for stage, rows in enumerate(_prefixes([folds[f] for f in order], plan.refits)):
            if len(rows.terms):
                start = row[stage] = _solve(loss, rows, start)
    return stages


def row_support(loss: Loss, terms: Floats, weights: Floats | None, size: int) -> Ints:
    """Exactly ``size`` models, sorted, that blend well on these (rows, models) terms."""
    rows = _rows(loss, terms, weights)
    if not len(terms):
        return np.arange(size)
    return np.sort(np.lexsort((rows.totals, -_solve(loss, rows, None)))[:size])


def _rows(loss: Loss, terms: Floats, masses: Floats | None) -> _Rows:
    masses = np.ones(len(terms)) if masses is None else masses
    ordered = np.sort(terms, axis=1)
    quartile = terms.shape[1] // 4
    disagreement = ordered[:, -1 - quartile] - ordered[:, quartile]
    return _Rows(terms, masses, disagreement, masses @ loss.value(terms[:, None, :]))


def _prefixes(folds: list[_Rows], refits: Ints) -> Iterator[_Rows]:
    """The rows of the first k folds, for each k in ``refits``."""
    *columns, totals = zip(*folds[: refits[-1]], strict=True)
    terms, masses, disagreement = map(np.concatenate, columns)
    ends, sums = np.cumsum([len(fold.terms) for fold in folds]), np.cumsum(totals, axis=0)
    for last in refits - 1:
        end = ends[last]
        yield _Rows(terms[:end], masses[:end], disagreement[:end], sums[last])


def _solve(loss: Loss, rows: _Rows, start: Floats | None) -> Floats:
    count, best = rows.masses.sum(), rows.totals.min()
    if start is None or best == 0:
        leaders = rows.totals <= best * (1 + 1e-9)
        start = leaders / leaders.sum()
    if best <= 0:
        return start
    risk, spread = best / count, min(K["qmax"], K["q"] / math.sqrt(count))
    curve: Curve = _Log()
    unit = 1.0
    if isinstance(loss, Pinball):
        below, above = loss.slopes
        widths = K["h"] / count ** K["hp"] * (rows.disagreement + 0.01 * risk)
        curve = _RoundedPinball((above + below) / 2, (above - below) / 2, widths * widths)
        unit = risk
    linear = spread / (1 - spread) * (rows.totals - best)
    problem = Problem(curve, rows.terms, rows.masses, linear, K["ridge"] * unit)
    return minimise_smooth(problem, start, K["tol"] * unit)
