"""How often the guaranteed alarm is ever raised over 20,000 rows that are just at the bound."""

import warnings
from dataclasses import replace

import numpy as np
from common import record

from pacblend import Monitor, PacblendWarning, certify
from pacblend._result.result import result_of

ROWS, RUNS, ALPHAS = 20_000, 200, (0.05, 0.3)


def claiming(coverage):
    """A model that predicts 0 under the absolute loss, with a certified bound of 1."""
    y = np.linspace(0.5, 1, 50)
    result = result_of(certify(np.zeros((50, 1)), y, [1], fresh=True, loss="absolute").blend)
    claim = replace(result.certificate, upper=1.0, coverage=coverage)
    return replace(result, certificate=claim, fair=None)  # which leaves only the guaranteed alarm


def timed(losses, sizes):
    """Each loss is shared by all the rows of its time."""
    yield np.repeat(losses, sizes)[:ROWS], np.repeat(np.arange(len(sizes)), sizes)[:ROWS]


def squared_normal(rng):
    yield rng.normal(size=ROWS) ** 2, np.arange(ROWS)


def rare_errors(rng):
    yield 20.0 * (rng.random(ROWS) < 0.05), np.arange(ROWS)


def wild_rows_outside_the_coverage(rng):
    yield np.where(rng.random(ROWS) < 0.01, 1e9, rng.uniform(0, 2, ROWS)), np.arange(ROWS)


def sorted_uneven_batches(rng):
    ends = np.unique(np.geomspace(1, ROWS, 16).astype(int))
    for batch in np.split(rng.normal(size=ROWS) ** 2, ends[:-1]):
        yield -np.sort(-batch), None


def times_that_share_their_luck(rng):
    yield from timed(rng.exponential(size=ROWS // 20), rng.integers(1, 50, ROWS // 20))


def quiet_times_are_bad(rng):
    sizes = np.where(rng.random(ROWS // 4) < 0.9, 1, 36)
    yield from timed(5.0 * (sizes == 1), sizes)


def the_same_with_rows_per_time(rng):
    yield from quiet_times_are_bad(rng)


def busy_times_are_bad(rng):
    sizes = np.where(rng.random(ROWS // 5) < 0.9, 5, 15)
    yield from timed(4.0 * (sizes == 15), sizes)


STREAMS = [
    squared_normal,
    rare_errors,
    wild_rows_outside_the_coverage,
    sorted_uneven_batches,
    times_that_share_their_luck,
    quiet_times_are_bad,
    the_same_with_rows_per_time,
    busy_times_are_bad,
]


def alarms(blend, stream, seed):
    """For each α. A run that passes no threshold cannot pass a higher one."""
    found = dict.fromkeys(ALPHAS, False)
    for alpha in sorted(ALPHAS, reverse=True):
        watch = Monitor(
            blend, alpha, rows_per_time=36 if stream is the_same_with_rows_per_time else None
        )
        for losses, times in stream(np.random.default_rng(seed)):
            watch.update(np.zeros((len(losses), 1)), losses, times)
        if not watch.alarm_:
            break
        found[alpha] = True
    return list(found.values())


if __name__ == "__main__":
    warnings.simplefilter("ignore", PacblendWarning)
    results = {}
    for stream in STREAMS:
        blend = claiming(0.99 if stream is wild_rows_outside_the_coverage else 1.0)
        rates = np.mean([alarms(blend, stream, seed) for seed in range(RUNS)], axis=0)
        results[stream.__name__] = dict(zip(ALPHAS, rates, strict=True))
        print(stream.__name__, rates, flush=True)
    record("monitor_false_alarms", results)
