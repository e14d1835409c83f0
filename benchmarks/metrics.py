"""The default blend for a metric, against hill climbing on that same metric, on new rows.

Each figure is our distance from a perfect score over hill climbing's, summed over the draws.
For F1, hill climbing runs both at a threshold of a half and at the best threshold of each step.
Name metrics as arguments to run only those.
"""

import sys
import warnings

import numpy as np
from common import geometric_mean, populations, record

from pacblend import BlendClassifier, BlendRegressor
from pacblend._metrics import METRICS

SIZES, DRAWS, NEW_ROWS, STEPS = (500, 2500), 8, 5000, 25
TASKS = {
    "auc": ("binary",),
    "f1": ("binary",),
    "log-loss": ("binary", "multiclass"),
    "rmsle": ("regression",),
    "mae": ("regression",),
}


def shortfall(name, y, predictions):
    if name == "log-loss":  # as competitions score it
        predictions = predictions.clip(1e-15, 1 - 1e-15)
    metric = METRICS[name]
    return metric.shortfall(metric.score(y, predictions, np.ones(len(y))))


def best_f1(y, chances):
    """The greatest F1 at any threshold, and that threshold."""
    order = np.argsort(-chances)
    ranked = np.r_[chances[order], 0]
    scores = 2 * y[order].cumsum() / (y.sum() + np.arange(1, len(y) + 1))
    last = np.where(ranked[:-1] > ranked[1:], scores, 0).argmax()
    return scores[last], (ranked[last] + ranked[last + 1]) / 2


def climbed(badness, predictions):
    """The weights of greedy selection with replacement, at the best of its steps."""
    models = np.moveaxis(predictions, 1, 0)
    counts, total, best, least = np.zeros(len(models)), 0, None, np.inf
    for step in range(1, STEPS + 1):
        values = [badness((total + model) / step) for model in models]
        pick = int(np.argmin(values))
        counts[pick] += 1
        total = total + models[pick]
        if values[pick] < least:
            best, least = counts / step, values[pick]
    return best


def peers(name, predictions, y, new):
    def blend(cells, weights):
        return np.moveaxis(cells, 1, -1) @ weights

    if name != "f1":
        return {"": blend(new, climbed(lambda p: shortfall(name, y, p), predictions))}
    at_half = climbed(lambda p: shortfall(name, y, 1 * (p > 0.5)), predictions)
    tuned = climbed(lambda p: -best_f1(y, p)[0], predictions)
    threshold = best_f1(y, blend(predictions, tuned))[1]
    return {", at 0.5": 1 * (blend(new, at_half) > 0.5), "": 1 * (blend(new, tuned) > threshold)}


def ours(name, predictions, y, new):
    if TASKS[name] == ("regression",):
        return BlendRegressor("auto", metric=name).fit(predictions, y).predict(new)
    blend = BlendClassifier("auto", metric=name).fit(predictions, y)
    if name == "f1":
        return blend.predict(new)
    return blend.predict_proba(new)[:, 1] if new.ndim == 2 else blend.predict_proba(new)


def ratios(name, table, size):
    totals = {}
    for seed in range(DRAWS):
        order = np.random.default_rng([seed, size]).permutation(len(table.y))
        fitted, new = order[:size], order[size : size + NEW_ROWS]
        rows = table.predictions[fitted], table.y[fitted], table.predictions[new]
        for who, found in ({None: ours(name, *rows)} | peers(name, *rows)).items():
            totals[who] = totals.get(who, 0) + shortfall(name, table.y[new], found)
    mine = totals.pop(None)
    return {who: mine / total for who, total in totals.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = {}
    for name in sys.argv[1:] or TASKS:
        tables = [t for t in populations(*TASKS[name]) if name != "rmsle" or t.y.min() >= 0]
        for size in SIZES:
            by_table = {table.name: ratios(name, table, size) for table in tables}
            for who in next(iter(by_table.values())):
                each = {table: found[who] for table, found in by_table.items()}
                pooled = geometric_mean(each.values())
                results[f"{name}{who}, {size} rows"] = {"pooled": pooled, "tables": each}
                print(
                    name + who, size, f"{pooled:.4f}", np.round(list(each.values()), 3), flush=True
                )
    if not sys.argv[1:]:
        record("metrics", results)
