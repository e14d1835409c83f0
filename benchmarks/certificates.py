"""How tight the plain blend's trimmed bounds are, at a coverage of 0.99.

Give a number of rows to try another size, which is not recorded.
"""

import sys
import warnings

import numpy as np
from common import geometric_mean, ideal_holdout, populations, record, second_moments
from scipy import stats

from pacblend import BlendRegressor, PacblendWarning

ROWS, DRAWS, DELTA, COVERAGE = 2000, 20, 0.05, 0.99


def covered_mean(losses, coverage):
    """The mean loss on the best share of a finite population."""
    masses = np.clip(coverage * len(losses) - np.arange(len(losses)), 0, 1)
    return np.sort(losses) @ masses / masses.sum()


def ideal(losses):
    """The best blend for free, cut by its own loss with δ/5 for the coverage, at the best stake."""
    aside = int(
        (stats.binom.cdf(np.arange(len(losses)), len(losses), 1 - COVERAGE) <= DELTA / 5).sum()
    )
    ordered = np.sort(losses)
    return ordered[-aside] * ideal_holdout(ordered[:-aside] / ordered[-aside], 4 * DELTA / 5)


def measure(table, rows):
    moments, best = second_moments((table.predictions - table.y[:, None])[:, None])
    median = int(np.argsort(moments.diagonal())[len(moments) // 2])
    found = []
    for seed in range(DRAWS):
        predictions, y = table.draw(rows, seed)
        blend = BlendRegressor("progressive", coverage=COVERAGE)
        upper = blend.fit(predictions, y).certificate_.upper
        lower = blend.fit(predictions, y, baseline=median).gain_.lower
        free = ideal(np.square(predictions @ best - y))
        found.append([upper, free, lower, blend.weights_ @ moments @ blend.weights_])
    upper, free, lower, risk = np.mean(found, axis=0)
    floor = covered_mean(np.square(table.predictions @ best - table.y), COVERAGE)
    true_gain = moments[median, median] - risk
    return {
        "capped slack ratio": (upper - floor) / (free - floor),
        "gain certified": max(0.0, lower / true_gain) if true_gain > 0 else 0.0,
    }


def pooled(results):
    slack, gain = np.array([list(row.values()) for row in results]).T
    return geometric_mean(slack), gain.mean()


def main():
    warnings.simplefilter("ignore", PacblendWarning)
    rows = int(sys.argv[1]) if sys.argv[1:] else ROWS
    results = {
        group: {table.name: measure(table, rows) for table in populations(group)}
        for group in ("regression", "held_back")
    }
    print("| Table | Capped slack ratio | Gain certified |\n|---|--:|--:|")
    for group, tables in results.items():
        lines = {f"`{name}`": row.values() for name, row in sorted(tables.items())}
        for name, figures in (
            lines | {f"{group}, pooled": pooled(tables.values())} if tables else {}
        ).items():
            print(f"| {name} | {' | '.join(f'{x:.3f}' for x in figures)} |")
    if rows == ROWS:
        record("certificates", results)


if __name__ == "__main__":
    main()
