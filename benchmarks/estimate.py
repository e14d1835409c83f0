"""The default fit's verdict on 3,000 rows: its bound, its estimate, its intervals and its advice.

Usage: estimate.py [regression] [held_back] [no_gain]. The last has heavy tails and nothing to gain.
"""

import sys
import warnings

import numpy as np
from common import geometric_mean, populations, record, second_moments

from pacblend import BlendRegressor
from pacblend._estimate.paired import caution

ROWS, DRAWS = 3000, 20
RATIOS = ("bound over risk", "row interval: score")


def interval_score(ends, y):
    """The width, plus 20 times any miss: a proper score for a 90% interval."""
    low, high = ends.T
    return np.mean(high - low + 20 * (np.maximum(low - y, 0) + np.maximum(y - high, 0)))


def one_draw(table, moments, best, seed):
    predictions, y = table.draw(ROWS, seed)
    median = int(np.argsort(moments.diagonal())[len(best) // 2])
    named = BlendRegressor().fit(predictions, y, baseline=median).improvement_
    blend = BlendRegressor().fit(predictions, y)
    guesses, picked = blend.predict(table.predictions), blend.improvement_
    risk, least = np.mean(np.square(guesses - table.y)), best @ moments @ best
    rival = list(blend.model_names_).index(picked.rival)
    luck = np.mean(np.square(predictions @ best - y)) - least
    allowance = caution(np.square(blend.cv_predictions_ - y), np.square(predictions[:, rival] - y))
    ends = blend.predict_interval(table.predictions)
    even = guesses[:, None] + np.quantile(y - blend.cv_predictions_, [0.05, 0.95])
    return {
        "bound over risk": blend.certificate_.upper / risk,
        "risk above bound": risk > blend.certificate_.upper,
        "estimate above bound": blend.estimate_ > blend.certificate_.upper,
        "bias": (blend.estimate_ - risk - luck) / least,
        "named: covers": named.low <= 1 - risk / moments[median, median] <= named.high,
        "named: above 0": named.low > 0,
        "picked: covers": picked.low <= 1 - risk / moments[rival, rival] <= picked.high,
        "picked: above 0": picked.low > 0,
        "picked: above 0 with no allowance for tails": picked.low + allowance > 0,
        "picked: says ship": picked.ships,
        "picked: says ship wrongly": picked.ships and risk >= moments[rival, rival],
        "row interval: holds": np.mean((ends[:, 0] <= table.y) & (table.y <= ends[:, 1])),
        "row interval: score": interval_score(ends, table.y) / interval_score(even, table.y),
    }


def one_table(table):
    moments, best = second_moments((table.predictions - table.y[:, None])[:, None])
    draws = [one_draw(table, moments, best, seed) for seed in range(DRAWS)]
    return {name: float(np.mean([draw[name] for draw in draws])) for name in draws[0]}


def on_tables(task):
    tables, pooled = {table.name: one_table(table) for table in populations(task)}, {}
    for name in next(iter(tables.values())):
        values = [found[name] for found in tables.values()]
        mean = geometric_mean(values) if name in RATIOS else float(np.mean(values))
        pooled[name] = {"mean": mean, "least": min(values), "most": max(values)}
        print(f"{name:44} {mean:8.4f}   from {min(values):.4f} to {max(values):.4f}")
    return {"pooled": pooled, "tables": tables}


def false_ship(seed, rows):
    """Two models with t(3) errors, whose best blend is just as good as a normal baseline."""
    rng = np.random.default_rng([seed, rows])
    y = 5 * rng.normal(size=rows)
    predictions = y[:, None] + np.sqrt(2 / 3) * rng.standard_t(3, (rows, 2))
    blend = BlendRegressor("progressive").fit(predictions, y, baseline=y + rng.normal(size=rows))
    return blend.improvement_.ships


def no_gain():
    found = {n: np.mean([false_ship(seed, n) for seed in range(500)]) for n in (200, 500, 3000)}
    print(found)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["regression", "held_back", "no_gain"]:
        record(f"estimate_{part}", no_gain() if part == "no_gain" else on_tables(part))
