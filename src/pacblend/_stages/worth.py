"""Which models earn their place: the loss without each one, and the least loss at each cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from pacblend._engine.sample import Sample
from pacblend._losses import Loss
from pacblend._predictors import Predictor
from pacblend._stages.support import Limit, Pool, Subset
from pacblend._types import Floats, Ints

_REFITTED = 16  # the blend is fitted again without each of this many, the heaviest
_SUBSTITUTES = 8  # models of no weight that may then step in
_LONGEST_PATH = 12
_ROWS = 4096
_STRATA, _ROWS_A_COLUMN = 4, 20
_MISFIT = 0.25  # of the largest contribution; a blend less linear has weights that vary by row
_FLOOR = 1e-4  # of a probability, before its logarithm is taken


@dataclass(frozen=True)
class Option:
    """The plain blend of some models."""

    models: tuple[int, ...]
    cost: float  # their number, if no costs were given
    rise: float  # of the loss, as a share of that with every model


@dataclass(frozen=True)
class Worth:
    """Estimates, on the table's own rows."""

    contributions: tuple[float, ...]  # for each model, the share by which the loss rises without it
    frontier: tuple[Option, ...]  # each costs more than the last, and loses less
    costs: tuple[float, ...] | None = None
    budget: float | None = None


def worth_of(pool: Pool, columns: Ints, allowed: Ints, models: int, limit: Limit) -> Worth:
    """Of a plain blend of the ``allowed`` models, from a pool of the models ``columns``."""
    costs = np.ones(len(columns)) if limit.costs is None else limit.costs[columns]
    whole = pool.blend(np.arange(len(columns)))
    inside = np.flatnonzero(np.isin(columns, allowed))
    shipped = whole if len(inside) == len(columns) else pool.blend(inside)
    contributions = np.zeros(models)
    for place, rise in _without_each(pool, shipped):
        contributions[columns[place]] = rise
    blends = [*_path(pool, costs), _carrying(shipped), _carrying(whole)]
    least = min(map(pool.total_loss, blends))
    options = [
        Option(
            tuple(np.sort(columns[blend.columns]).tolist()),
            float(costs[blend.columns].sum()),
            _rise(pool.total_loss(blend), least),
        )
        for blend in blends
    ]
    given = None if limit.costs is None else tuple(limit.costs.tolist())
    return Worth(tuple(contributions.tolist()), tuple(_undominated(options)), given, limit.budget)


def _carrying(blend: Subset) -> Subset:
    kept = blend.weights > 0
    return Subset(blend.columns[kept], blend.weights[kept], blend.value)


def _rise(loss: float, least: float) -> float:
    """Where the blend is exact, any loss is as large a rise as can be told."""
    return float(max(0.0, loss - least) / max(least, 1e-12 * loss, 1e-300))


def _without_each(pool: Pool, blend: Subset) -> Iterator[tuple[int, float]]:
    """A light model's weight is only shared out among the others, which is nearly as good."""
    if len(blend.columns) == 1:
        return
    used, least = _carrying(blend), pool.total_loss(blend)
    idle = blend.columns[blend.weights == 0]
    for rank, place in enumerate(np.argsort(-used.weights, kind="stable")):
        others, weights = np.delete(used.columns, place), np.delete(used.weights, place)
        if len(others):
            rest = Subset(others, weights / weights.sum(), least)
        else:
            rest = pool.blend(idle[[pool.alone[idle].argmin()]])
        if rank < _REFITTED:
            joining = idle[np.argsort(-pool.gains(rest)[idle], kind="stable")[:_SUBSTITUTES]]
            rest = pool.blend(np.union1d(rest.columns, joining))
        yield used.columns[place], _rise(pool.total_loss(rest), least)


def _path(pool: Pool, costs: Floats) -> Iterator[Subset]:
    """From each model that is the best at its cost, adding what gains most for its cost."""
    by_cost = np.lexsort((pool.alone, costs))
    records = np.minimum.accumulate(pool.alone[by_cost])
    starts = by_cost[np.diff(records, prepend=np.inf) < 0]
    for start in starts:
        yield (blend := pool.blend(np.array([start])))
        for _ in range(_LONGEST_PATH - 1 if start in starts[[0, -1]] else 1):
            gains = pool.gains(blend) / np.maximum(costs, 1e-9 * (costs.max() or 1))
            gains[blend.columns] = 0
            if gains.max() <= 0:
                break
            yield (blend := _carrying(pool.blend(np.append(blend.columns, gains.argmax()))))


def _undominated(options: list[Option]) -> Iterator[Option]:
    least = np.inf
    for option in sorted(options, key=lambda option: (option.cost, option.rise)):
        if option.rise < least - 1e-9:
            least = option.rise
            yield option


def corrected_contributions(predictor: Predictor, loss: Loss, rows: Sample) -> tuple[float, ...]:
    """What a corrected blend loses with the part of each model that no other one can supply.

    For least squares that is exactly the loss of a fit without the model. The rise is the mean of
    those from taking the part out and from doubling it, in which the sample's luck cancels.
    """
    rows, columns = rows[:: -(-len(rows) // _ROWS)], predictor.columns
    cells = np.asarray(rows.predictions[:, columns], np.float64)
    blend = _unbounded(
        loss.linked(predictor.apply(loss, cells, rows.context)), loss, cells.ndim > 2
    )
    inputs = cells if predictor.raw else loss.prepare(cells)
    if loss.probabilities or loss.positive:  # it is blended as it is, and corrected as a logarithm
        inputs = np.stack([inputs, _unbounded(inputs, loss, cells.ndim > 2)], axis=2)
    inputs = inputs.reshape(len(rows), len(columns), -1)

    def total(values: Floats) -> float:
        return float(rows.weights @ loss.row_losses(loss.finish(_bounded(values, loss)), rows.y))

    def rise(part: Floats) -> float:
        return _rise((total(blend - part) + total(blend + part)) / 2, least)

    least, found = total(blend), np.zeros(rows.predictions.shape[1])
    parts, misfit = _unique_parts(inputs, blend)
    if rise(misfit) > _MISFIT * max(map(rise, parts)):
        for at in _alike(rows, inputs, predictor.reads_context, loss):
            parts[:, at] = _unique_parts(inputs[at], blend[at])[0]
    found[columns] = list(map(rise, parts))
    return tuple(found.tolist())


def _alike(rows: Sample, inputs: Floats, by_context: bool, loss: Loss) -> list[Ints]:
    """Sets of rows on which the weights change little, as far as there are rows to spare."""
    most = min(_STRATA, len(rows) // (_ROWS_A_COLUMN * inputs[0].size))
    if most < 2 or (loss.probabilities and not by_context):
        return [np.arange(len(rows))]
    if not by_context:
        return np.array_split(np.argsort(np.median(inputs[:, :, 0], axis=1)), most)
    values = np.nan_to_num(rows.context[:, 0])
    edges = np.quantile(values, np.arange(1, most) / most, method="lower")
    strata = np.searchsorted(edges, values)
    return [np.flatnonzero(strata == k) for k in np.unique(strata)]


def _unique_parts(inputs: Floats, blend: Floats) -> tuple[Floats, Floats]:
    """Regress the blend on (rows, models, features): what each model adds, and what is left."""
    design = (inputs - inputs.mean(axis=0)).reshape(len(inputs), -1)
    design /= np.maximum(design.std(axis=0), 1e-9 * np.abs(inputs).max() or 1)
    inverse = np.linalg.inv(design.T @ design + 1e-6 * len(design) * np.eye(design.shape[1]))
    duals = design @ inverse
    slopes = duals.T @ (blend - blend.mean(axis=0))
    places = np.arange(len(inverse)).reshape(inputs.shape[1:])
    parts = [duals[:, at] @ np.linalg.solve(inverse[np.ix_(at, at)], slopes[at]) for at in places]
    return np.array(parts), blend - blend.mean(axis=0) - design @ slopes


def _unbounded(values: Floats, loss: Loss, by_class: bool) -> Floats:
    """On the scale where a correction is about linear. A margin is there already."""
    if not loss.probabilities:
        return np.log(values) if loss.positive else values
    inside = np.clip(values, _FLOOR, 1 - _FLOOR)
    if by_class:
        return np.log(inside)
    margins = (np.abs(values - 0.5) > 0.51).any(axis=0)
    return np.where(margins, values, np.log(inside / (1 - inside)))


def _bounded(values: Floats, loss: Loss) -> Floats:
    if not loss.probabilities:
        return np.exp(values) if loss.positive else values
    return softmax(values, axis=1) if values.ndim == 2 else expit(values)
