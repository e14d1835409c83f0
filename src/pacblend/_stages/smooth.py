"""Stages for the losses that need the rows themselves: all but the quadratic ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacblend._engine.hashing import BUCKETS
from pacblend._losses import Loss
from pacblend._losses.objective import Evidence, Objective
from pacblend._solvers.smooth import minimise_smooth
from pacblend._solvers.stalls import Stalls
from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.pruning import allowance, pruned
from pacblend._stages.schedule import CATCH_UP, Schedule, default_schedule
from pacblend._types import Floats, Ints

Bucket = tuple[Floats, Floats, Floats]  # (rows, models) first terms, targets and the rows' weights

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
    loss: Loss,
    buckets: Sequence[Bucket],
    counts: Floats,
    schedule: Schedule,
    stalls: Stalls | None = None,
) -> Floats:
    """Every stage's weights, as (orders, refits, models). ``counts`` are each bucket's units.

    A stage sees only the buckets before it in its own order, and starts from that order's previous
    stage.
    """
    objective, models, stalls = loss.objective(), buckets[0][0].shape[1], stalls or Stalls()
    evidence = [objective.rows(*bucket) for bucket in buckets]
    stages = np.full((len(schedule.orders), len(schedule.refits), models), 1 / models)
    for order, fitted in zip(schedule.orders, stages, strict=True):
        previous, past = None, np.zeros(models)
        prefixes = _prefixes([evidence[f] for f in order], counts[order], schedule.refits)
        for stage, (rows, settled) in enumerate(zip(prefixes, schedule.settled(), strict=True)):
            if rows.masses.any():
                lean = CATCH_UP * settled if loss.kinked else 0.0
                previous = fitted[stage] = _stage(objective, rows, past, lean, previous, stalls)
            past = settled * past + (1 - settled) * fitted[stage]
    return stages


def lone_stage(objective: Objective, rows: Evidence, stalls: Stalls) -> Floats:
    """A stage that has no earlier one."""
    return _stage(objective, rows, np.zeros(len(rows.totals)), 0.0, None, stalls)


def _prefixes(buckets: list[Evidence], counts: Floats, refits: Ints) -> Iterator[Evidence]:
    """The rows of the first k buckets, for each k in ``refits``, at their effective size."""
    *by_row, totals, disagreements = zip(*buckets[: refits[-1]], strict=True)
    terms, y, masses = map(np.concatenate, by_row)
    by_bucket = [len(bucket.y) for bucket in buckets], counts, totals, disagreements
    sums = (np.cumsum(values, axis=0)[refits - 1] for values in by_bucket)
    for end, units, total, disagreement in zip(*sums, strict=True):
        rows = Evidence(terms[:end], y[:end], masses[:end], total, disagreement)
        yield rows.scaled(to_effective(units, mass_sums(rows.masses)))


def _stage(
    objective: Objective,
    rows: Evidence,
    past: Floats,
    lean: float,
    previous: Floats | None,
    stalls: Stalls,
) -> Floats:
    """The θ for which lean·past + (1 − lean)·θ is best."""
    best = rows.totals.min()
    leaders = rows.totals <= best + 1e-9 * abs(best)
    if best <= 0:
        return leaders / leaders.sum()
    if previous is None:  # the problem depends on earlier weights, so make some
        previous = _stage(objective, rows, past, lean, leaders / leaders.sum(), stalls)
    problem = objective.problem(rows, lean * past + (1 - lean) * previous)
    found = minimise_smooth(problem.completing(lean * past) if lean else problem, previous)
    weights = stalls.weights_of(found, best)
    if not weights[past == 0].any():
        return weights
    # A small weight can insure against a rare, large loss, which the curvature understates.
    allowed = allowance(best, problem.unit / 10)
    return pruned(weights, past, problem.curvatures(weights), allowed)
