"""How a blend's models relate on the rows of its fit, and which is out of line on new rows.

No labels are needed. Each model is set against the row's median of the *other* models. A change in
the population moves those too, so a model is judged only by what their move cannot explain. The
limits are wide, since this refuses a table: it is for gross faults, and the monitor for the rest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacblend._text import nearest
from pacblend._types import Array, Floats, Ints

_MOST_ROWS, _MOST_CELLS = 2000, 200_000  # of a table, evenly spaced
_FEWEST_AT_FIT = 50
_FEWEST_FOR_LEVEL, _FEWEST_FOR_SPREAD = 10, 30  # distinct new rows
_TAIL = 0.025  # at each end, pulled in before a spread or a correlation is taken
_GAP_TAIL, _GAP_MARGIN = 0.005, 1.5
_SPREAD_FACTOR = 6.0  # the mean of 10 folds' copies may vary 3.2 times less than one copy
_RELATED = 0.5  # the least correlation at the fit for a model's spread to mean something
_UNRELATED = 0.25  # as a share of that correlation


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of each column."""

    levels: Floats  # (3, columns): the 10, 50 and 90% points
    spreads: Floats  # the mean distance from the median


@dataclass(frozen=True, eq=False)
class UsualInputs:
    """There is a column for each model that the predictor reads, or for each model and class."""

    models: Distribution
    others: Distribution
    correlations: Floats  # of the model with the others
    gaps: Floats  # (2, columns): the model less the others lay between these on 99% of rows
    varied: Array  # whether nearly every row had a value of its own


class Stray(NamedTuple):
    model: int  # its place among those that the predictor reads
    fault: str


def usual_inputs(cells: Array, labels: int = 0) -> UsualInputs | None:
    """From (rows, models) or (rows, models, classes). ``labels`` counts a vote's classes."""
    if len(cells) < _FEWEST_AT_FIT or not cells.size:
        return None
    values, others = _beside_others(_sample(cells, labels))
    gaps = np.quantile(values - others, [_GAP_TAIL, 1 - _GAP_TAIL], axis=0)
    varied = (np.diff(np.sort(values, axis=0), axis=0) > 0).mean(axis=0) > 0.5
    return UsualInputs(*_described(values, others), gaps, varied)


def strays(usual: UsualInputs, cells: Array, labels: int = 0) -> list[Stray]:
    """The models that are grossly out of line on these rows."""
    if len(cells) < _FEWEST_FOR_LEVEL:
        return []
    sample = _sample(cells, labels)
    values, others = _beside_others(sample)
    flat = (values == values[0]).all(axis=0)
    if cells.shape[1] == 1:
        stuck = len(values) >= _FEWEST_FOR_SPREAD and (flat & usual.varied).any()
        return [Stray(0, _constant(values[0, 0]))] if stuck else []
    # Copies of one odd row are no more telling than that row. Labels have only so many patterns.
    rows = len(values) if labels else len(np.unique(values.sum(axis=1)))
    if rows < _FEWEST_FOR_LEVEL:
        return []
    models, around, correlations = _described(values, others)
    far = _far(usual, around, values - others)
    narrow, wide, unrelated = _misshapen(usual, models, around, correlations, rows)
    if cells.shape[1] > 2 and unrelated.any():  # it takes the others' correlations down with it
        unrelated &= correlations < correlations[unrelated].min() + 2 / np.sqrt(rows)
    # A rare class's probabilities hang on a few rows.
    spreads = usual.others.spreads.reshape(sample.shape[1:])
    common = (spreads >= spreads.max(axis=1, keepdims=True) / 3).ravel()
    suspects = common & (far | narrow | wide | unrelated)
    # A gap has two ends. If some suspects have themselves changed, the others are innocent.
    if (suspects & (changed := _changed(usual.models, models))).any():
        suspects &= changed

    def fault(k: int) -> str:
        if flat[k]:
            return "gives one label to every row" if labels else _constant(values[0, k])
        if labels or not (far[k] or narrow[k] or wide[k]):
            return (
                f"has a correlation of {correlations[k]:.2f} with the other models, where it had "
                f"{usual.correlations[k]:.2f} at the fit"
            )
        return (
            f"is mostly {_span(models, k)}, where it was {_span(usual.models, k)} at the fit and "
            f"the other models are {_span(around, k)}"
        )

    by_model = suspects.reshape(sample.shape[1:])
    return [
        Stray(int(j), fault(j * by_model.shape[1] + by_model[j].argmax()))
        for j in np.flatnonzero(by_model.any(axis=1))
    ]


def _far(usual: UsualInputs, others: Distribution, gaps: Floats) -> Array:
    """Whether most rows' gaps are outside their range.

    Where the others have moved, a sound model may have stayed, as a tree does beyond its training
    rows, or moved up to three times as far.
    """
    moves = others.levels - usual.others.levels
    explained = np.vstack([-moves, 2 * moves, np.zeros_like(moves)])
    low, high = usual.gaps
    reach = np.maximum(_GAP_MARGIN * (high - low) / 2, usual.others.spreads)
    off = gaps - (low + high) / 2
    outside = (off < explained.min(axis=0) - reach) | (off > explained.max(axis=0) + reach)
    return (outside.mean(axis=0) > 0.5) & (reach > 0)


def _misshapen(
    usual: UsualInputs, models: Distribution, others: Distribution, correlations: Floats, rows: int
) -> tuple[Array, Array, Array]:
    """Whether each varies far too little, far too much, or no longer with the others.

    On a narrow or a distant part of the population a sound model may do any of these.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        growth, theirs = (
            models.spreads / usual.models.spreads,
            others.spreads / usual.others.spreads,
        )
    stayed = ~_changed(usual.others, others)
    judged = stayed & (theirs > 0.7) & (usual.correlations > _RELATED)
    judged &= rows >= _FEWEST_FOR_SPREAD
    # Fisher's z of the correlation, with a margin of five standard errors.
    highest = np.tanh(np.arctanh(correlations.clip(-0.999, 0.999)) + 5 / np.sqrt(rows))
    return (
        judged & (growth < np.minimum(theirs, 1) / _SPREAD_FACTOR),
        judged & (growth > np.maximum(theirs, 1) * _SPREAD_FACTOR),
        judged & (correlations < _UNRELATED * usual.correlations) & (highest < usual.correlations),
    )


def _changed(before: Distribution, now: Distribution) -> Array:
    return np.abs(now.levels - before.levels).max(axis=0) > before.spreads


def spaced_rows(rows: int, width: int) -> Ints:
    """As many as it takes to describe a table."""
    most = min(_MOST_ROWS, max(200, _MOST_CELLS // max(1, width)))
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(np.intp)


def _sample(cells: Array, labels: int) -> Floats:
    """(rows, models, classes), with a vote as an indicator of each label."""
    cells = cells[spaced_rows(len(cells), cells[0].size * max(1, labels))]
    if labels:
        cells = cells[:, :, None] == np.arange(labels)
    return np.asarray(cells, dtype=np.float64).reshape(*cells.shape[:2], -1)


def _beside_others(cells: Floats) -> tuple[Floats, Floats]:
    """Each column, and the row's median of the same class without its model."""
    others, count = cells, cells.shape[1]
    if count > 1:
        ranked = np.sort(cells, axis=1)
        below, above = (
            np.where(cells > ranked[:, [k]], ranked[:, [k]], ranked[:, [k + 1]])
            for k in ((count - 2) // 2, (count - 1) // 2)
        )
        others = (below + above) / 2
    return cells.reshape(len(cells), -1), others.reshape(len(cells), -1)


def _described(values: Floats, others: Floats) -> tuple[Distribution, Distribution, Floats]:
    found, scores, tail = [], [], max(_TAIL, 3 / len(values))
    for columns in (values, others):
        points = np.quantile(columns, [tail, 0.1, 0.5, 0.9, 1 - tail], axis=0)
        centred = columns.clip(points[0], points[-1]) - points[2]
        spreads = np.abs(centred).mean(axis=0)
        found.append(Distribution(points[1:4], spreads))
        centred = (centred - centred.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
        scores.append(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
    return found[0], found[1], (scores[0] * scores[1]).sum(axis=0)


def _constant(value: float) -> str:
    return f"is {nearest(value, 3)} on every row"


def _span(distribution: Distribution, column: int) -> str:
    low, _, high = distribution.levels[:, column]
    return f"{nearest(low, 3)} to {nearest(high, 3)}"
