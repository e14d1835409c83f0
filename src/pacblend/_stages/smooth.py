"""Stages for the losses that need the rows themselves: absolute, pinball and log loss."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacblend._engine.hashing import BUCKETS
from pacblend._losses import Loss
from pacblend._losses.objective import Evidence, Objective
from pacblend._solvers.smooth import minimise_smooth
from pacblend._stages.schedule import Schedule, default_schedule
from pacblend._types import Floats, Ints

_FEW_ROWS = 10_000


def smooth_schedule(loss: Loss, rows: int) -> Schedule:
    """The schedule for this loss and this many rows.

    The best blend of quantile forecasts often lies at a corner, where the errors of early stages
    do not average out. So on few rows the first stage waits, at some cost to the certificate.
    """
    schedule = default_schedule(rows)
    if not loss.kinked or rows >= _FEW_ROWS:
        return schedule
    return Schedule(schedule.orders, np.arange(3, 8) * BUCKETS // 8)


def smooth_stages(
    loss: Loss, terms: Sequence[Floats], weights: Sequence[Floats] | None, schedule: Schedule
) -> Floats:
    """Every stage's weights, as (orders, refits, models), from each bucket's (rows, models) terms.

    ``weights`` are the rows' weights, which sum to 1 in each group. A stage sees only the buckets
    before it in its own order, and starts from that order's previous stage.
    """
    objective, models = loss.objective(), terms[0].shape[1]
    buckets = [
        objective.rows(t, None if weights is None else weights[f]) for f, t in enumerate(terms)
    ]
    stages = np.full((len(schedule.orders), len(schedule.refits), models), 1 / models)
    for order, fitted in zip(schedule.orders, stages, strict=True):
        previous = None
        for stage, rows in enumerate(_prefixes([buckets[f] for f in order], schedule.refits)):
            if len(rows.terms):
                previous = fitted[stage] = _stage(objective, rows, previous)
    return stages


def row_support(loss: Loss, terms: Floats, weights: Floats | None, size: int) -> Ints:
    """Exactly ``size`` models, sorted, that blend well on these (rows, models) terms.

    It is the better of two searches: adding models one by one, and pruning the full blend.
    """
    if not len(terms):
        return np.arange(size)
    objective = loss.objective()
    rows = objective.rows(terms, weights)

    def risk(columns: Ints) -> float:
        blend = terms[:, columns] @ _fit(objective, rows, columns)
        return float(rows.masses @ loss.value(blend[:, None]))

    return np.sort(min(_grown(objective, rows, size), _pruned(objective, rows, size), key=risk))


def _prefixes(buckets: list[Evidence], refits: Ints) -> Iterator[Evidence]:
    """The rows of the first k buckets, for each k in ``refits``."""
    terms, masses, totals, disagreements = zip(*buckets[: refits[-1]], strict=True)
    all_terms, all_masses = np.concatenate(terms), np.concatenate(masses)
    sums = [np.cumsum(x, axis=0) for x in ([len(t) for t in terms], totals, disagreements)]
    for end, total, disagreement in zip(*(x[refits - 1] for x in sums), strict=True):
        yield Evidence(all_terms[:end], all_masses[:end], total, disagreement)


def _stage(objective: Objective, rows: Evidence, previous: Floats | None) -> Floats:
    best = rows.totals.min()
    leaders = rows.totals <= best + 1e-9 * abs(best)
    if best <= 0:
        return leaders / leaders.sum()
    if previous is None:  # the problem depends on earlier weights, so make some
        previous = _stage(objective, rows, leaders / leaders.sum())
    return minimise_smooth(objective.problem(rows, previous), previous)


def _fit(objective: Objective, rows: Evidence, columns: Ints) -> Floats:
    """A stage on these models alone."""
    part = rows._replace(terms=rows.terms[:, columns], totals=rows.totals[columns])
    return _stage(objective, part, None)


def _grown(objective: Objective, rows: Evidence, size: int) -> Ints:
    """Forward selection, judging each candidate at half of an equal share."""
    columns = np.argmin(rows.totals, keepdims=True)
    while len(columns) < size:
        blend = rows.terms[:, columns] @ _fit(objective, rows, columns)
        share = 0.5 / (len(columns) + 1)
        trials = share * rows.terms + (1 - share) * blend[:, None]
        risks = rows.masses @ objective.loss.value(trials[:, None, :])
        risks[columns] = np.inf
        # Past a handful, models join several at a time, which keeps the rounds few.
        joining = min(1 + len(columns) // 8, size - len(columns))
        columns = np.append(columns, np.argsort(risks, kind="stable")[:joining])
    return columns


def _pruned(objective: Objective, rows: Evidence, size: int) -> Ints:
    """Backward selection, dropping the lighter half of the surplus in each round."""
    columns = np.arange(len(rows.totals))
    while len(columns) > size:
        ranks = np.lexsort((rows.totals[columns], -_fit(objective, rows, columns)))
        columns = columns[ranks[: (len(columns) + size) // 2]]
    return columns
