"""How often the monitor alarms on 5,000 new rows, after a default fit on 3,000.

In the harmed streams the heaviest model moves the blend by half its RMSE: all one way, or as noise.
The limits for times of many rows were set after a first run on these same tables.
"""

import warnings
from collections import defaultdict

import numpy as np
from common import populations, record
from scipy.optimize import brentq
from scipy.special import softmax

from pacblend import BlendClassifier, BlendRegressor, Monitor

FITTED, NEW, FITS = 3000, 5000, 5
TIMES = {"no times": None, "a time each": np.arange(NEW), "100 a day": np.arange(NEW) // 100}


def outputs(blend, cells):
    return (
        blend.predict_proba(cells) if hasattr(blend, "classes_") else blend.predict(cells)[:, None]
    )


def distance(first, second):
    """As a root of the squared error or of the Brier score."""
    return np.sqrt(np.square(first - second).sum(axis=1).mean() / (1 + (first.shape[1] == 2)))


def moved(table, cells, model, push):
    """Probabilities move on the logit scale, towards the last class."""
    cells, column = cells.copy(), cells[:, model]
    if table.task == "regression":
        cells[:, model] += push
        return cells
    chances = column if column.ndim == 2 else np.column_stack([1 - column, column])
    scores = np.log(chances.clip(1e-4))
    scores[:, -1] += push
    cells[:, model] = softmax(scores, axis=1)[:, slice(None) if column.ndim == 2 else 1]
    return cells


def streams(table, blend, seed):
    """A model of small weight may be unable to move probabilities so far. It does its most."""
    cells, y = table.draw(NEW, seed)
    yield "steady", cells, y
    level = outputs(blend, cells)[:, -1] - (y == y.max() if table.task != "regression" else y)
    order = np.argsort(level + np.random.default_rng(seed).normal(0, level.std(), NEW))
    days = np.random.default_rng(seed).permutation(order.reshape(-1, 100)).ravel()
    yield "steady, days share luck", cells[days], y[days]
    usual, model = outputs(blend, cells), blend.weights_.argmax()
    truth = y[:, None] if table.task == "regression" else np.eye(usual.shape[1])[y.astype(int)]
    half, rng = distance(usual, truth) / 2, np.random.default_rng(seed)
    for name, way in (
        ("moved", (-1) ** seed if table.task == "regression" else 1),
        ("noisy", rng.normal(size=NEW)),
    ):

        def shortfall(size, way=way):
            return distance(outputs(blend, moved(table, cells, model, size * way)), usual) - half

        most = 100 * half if table.task == "regression" else 30
        size = most if shortfall(most) < 0 else brentq(shortfall, 0, most, rtol=0.01)
        yield name, moved(table, cells, model, size * way), y


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tallies = defaultdict(lambda: defaultdict(int))
    delays = defaultdict(list)
    for table in populations("regression", "binary", "multiclass"):
        regression = table.task == "regression"
        for seed in range(FITS):
            blend = (BlendRegressor if regression else BlendClassifier)("auto").fit(
                *table.draw(FITTED, seed)
            )
            for stream, cells, y in streams(table, blend, seed):
                for name, times in TIMES.items():
                    if "luck" in stream and name != "100 a day":
                        continue
                    found = Monitor(blend).update(cells, y, times).summary()
                    key = f"{'numbers' if regression else 'classes'}, {stream}, {name}"
                    tally = tallies[key]
                    tally["streams"] += 1
                    tally["any alarm"] += found["alarm"]
                    if found["alarm"] and times is not None:
                        delays[key].append(found["raised"]["row"])
                    for kind, one in (found["guaranteed"] | found["approximate"]).items():
                        tally[kind] += one["alarm"]
                    if found["alarm"] != (stream == "moved") and stream != "noisy":
                        print(table.name, seed, stream, name, found["headline"], flush=True)
    for name, tally in tallies.items():
        tally["median rows to the alarm"] = np.median(delays[name]) if delays[name] else None
        print(name, dict(tally))
    record("monitor_harm", tallies)
