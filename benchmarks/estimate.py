"""The estimate's bias, and how often the approximate intervals hold, at n = 2,000."""

import warnings

import numpy as np
from common import geometric_mean, populations, record, second_moments

from pacblend import BlendRegressor

ROWS, DRAWS, OTHER_DRAWS = 2000, 40, 20
OTHERS = {
    "max_models=3": {"max_models": 3},
    "signed": {"method": "signed"},
    "greedy": {"method": "greedy"},
}


class Truth:
    def __init__(self, table):
        self.table = table
        self.moments, self.best = second_moments((table.predictions - table.y[:, None])[:, None])
        self.least = self.best @ self.moments @ self.best
        self.median = int(np.argsort(self.moments.diagonal())[len(self.best) // 2])

    def risk(self, blend):
        return np.mean(np.square(blend.predict(self.table.predictions) - self.table.y))

    def bias(self, blend, predictions, y):
        luck = np.mean(np.square(predictions @ self.best - y)) - self.least
        return (blend.estimate_ - self.risk(blend) - luck) / self.least

    def covers(self, blend):
        found = blend.improvement_
        rival = list(blend.model_names_).index(found.rival)
        share = 1 - self.risk(blend) / self.moments[rival, rival]
        return found.low is not None and found.low <= share <= found.high


def interval_score(ends, y):
    """The width, plus 20 times any miss: a proper score for a 90% interval."""
    low, high = ends.T
    return np.mean(high - low + 20 * (np.maximum(low - y, 0) + np.maximum(y - high, 0)))


def one_draw(truth, seed):
    table = truth.table
    predictions, y = table.draw(ROWS, seed)
    blend = BlendRegressor().fit(predictions, y)
    named = BlendRegressor().fit(predictions, y, baseline=truth.median)
    gaps = np.square(predictions[:, truth.median] - y) - np.square(predictions @ truth.best - y)
    ends = blend.predict_interval(table.predictions)
    errors = np.quantile(y - blend.cv_predictions_, [0.05, 0.95])
    even = blend.predict(table.predictions)[:, None] + errors
    rival = list(blend.model_names_).index(blend.improvement_.rival)
    ship = blend.improvement_.conclusion == "better"
    return {
        "bias": truth.bias(blend, predictions, y),
        "named: covers": truth.covers(named),
        "named: excludes 0": named.improvement_.conclusion == "better",
        "t-test: excludes 0": gaps.mean() > 1.96 * gaps.std(ddof=1) / np.sqrt(ROWS),
        "picked: covers": truth.covers(blend),
        "picked: says ship": ship,
        "picked: says ship wrongly": ship and truth.risk(blend) >= truth.moments[rival, rival],
        "row interval: holds": np.mean((ends[:, 0] <= table.y) & (table.y <= ends[:, 1])),
        "row interval: score": interval_score(ends, table.y) / interval_score(even, table.y),
    }


def one_table(table):
    truth = Truth(table)
    draws = [one_draw(truth, seed) for seed in range(DRAWS)]
    found = {name: float(np.mean([draw[name] for draw in draws])) for name in draws[0]}
    for name, parameters in OTHERS.items():
        tables = (table.draw(ROWS, seed) for seed in range(OTHER_DRAWS))
        biases = [truth.bias(BlendRegressor(**parameters).fit(*own), *own) for own in tables]
        found[f"bias, {name}"] = float(np.mean(biases))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {table.name: one_table(table) for table in populations("regression")}
    pooled = {}
    for name in next(iter(tables.values())):
        values = [own[name] for own in tables.values()]
        mean = geometric_mean(values) if name.endswith("score") else float(np.mean(values))
        pooled[name] = {"mean": mean, "least": min(values), "most": max(values)}
        print(f"{name:28} {mean:8.4f}   from {min(values):.4f} to {max(values):.4f}")
    record("estimate", {"pooled": pooled, "tables": tables})
