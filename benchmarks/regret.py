"""Regret and slack of the plain blend. Name "regret" or "slack" to run one part."""

import sys
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import (
    geometric_mean,
    greedy_weights,
    ideal_holdout,
    populations,
    quadratic_loss,
    record,
    second_moments,
)

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning
from pacblend._engine.hashing import ASIDE, BUCKETS, bucket_labels
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.quadratic import CONSTANTS, gram_stages
from pacblend._stages.schedule import default_schedule

SIZES, DRAWS, FEWER_DRAWS, DELTA = (100, 500, 2000), 60, 10, 0.05


def plain_fit(table, predictions, y, **options):
    if table.task == "regression":
        return BlendRegressor("progressive", **options).fit(predictions, y)
    return BlendClassifier("progressive", classes=np.unique(table.y)).fit(predictions, y)


def held_back():
    """The regression tables on which nothing was tuned."""
    return [replace(table, task="regression") for table in populations("held_back")]


def staged_weights(loss, terms, tunings=(CONSTANTS,)):
    """The plain weights under each tuning, without the time that the rest of a fit takes."""
    n, per_row, models = terms.shape
    buckets = bucket_labels(0, np.arange(n))
    if loss.largest is None:
        buckets[loss.value(terms).max(axis=1).argmax()] = ASIDE
    parts = [terms[buckets == f].reshape(-1, models) for f in range(ASIDE + 1)]
    grams, schedule = np.array([part.T @ part for part in parts]), default_schedule(n)
    counts = np.bincount(buckets, minlength=BUCKETS)[:BUCKETS].astype(float)
    for tuning in tunings:
        stages = gram_stages(grams, counts * max(1, per_row - 1), schedule, tuning)
        yield ConvexStages(schedule, models, np.arange(models), stages).predictor(counts).weights


def regrets(table, n, draws):
    """Each method's mean regret with no range declared, and what the plain blend ships."""
    loss = quadratic_loss(table)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    found = defaultdict(list)
    for seed in range(draws):
        predictions, y = table.draw(n, seed)
        terms = loss.terms(predictions, y)
        (ours,) = staged_weights(loss, terms)
        if seed == 0:
            np.testing.assert_allclose(ours, plain_fit(table, predictions, y).weights_, atol=1e-6)
        methods = {
            "pacblend": ours,
            "greedy": greedy_weights(loss, terms),
            "nnls": second_moments(terms)[1],
            "best single": np.eye(len(best))[loss.value(terms).mean(axis=0).argmin()],
        }
        for name, weights in methods.items():
            found[name].append(weights @ moments @ weights / (best @ moments @ best) - 1)
        found["models"].append(np.count_nonzero(ours))
        found["least weight"].append(ours[ours > 0].min())
    least = np.quantile(found.pop("least weight"), [0, 0.5])
    return {name: np.mean(values) for name, values in found.items()} | {"least weight": least}


def regret():
    results = {}
    print("| Table | n = 100 | 500 | 2,000 |\n|---|--:|--:|--:|")
    for label, tables in {
        "held back": held_back(),
        "regression": populations("regression"),
        "Brier": populations("binary", "multiclass"),
    }.items():
        by_table = {t.name: {n: regrets(t, n, DRAWS) for n in SIZES} for t in tables}
        results |= by_table
        for name, by_size in by_table.items():
            cells = (f"{r['pacblend'] / r['greedy']:.2f}" for r in by_size.values())
            print(f"| `{name}` | {' | '.join(cells)} |")
        for method in ("pacblend", "nnls", "best single") if by_table else ():
            pooled = (
                geometric_mean(r[n][method] / r[n]["greedy"] for r in by_table.values())
                for n in SIZES
            )
            print(f"| {label}, pooled: {method} | {' | '.join(f'{x:.3f}' for x in pooled)} |")
    fits = [cell for by_size in results.values() for cell in by_size.values()]
    least, usual = np.transpose([cell["least weight"] for cell in fits])
    print(f"Models shipped: {np.mean([cell['models'] for cell in fits]):.1f}.", end=" ")
    print(f"Least weight: usually {np.median(usual):.2g}, never below {least.min():.2g}.")
    (wide,) = populations("regression", wide=True)
    results[wide.name] = {100: regrets(wide, 100, FEWER_DRAWS)}
    print(wide.name, results[wide.name][100])
    return results


def slack_ratio(table, n):
    loss = quadratic_loss(table, ranged=True)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    uppers = []
    for seed in range(2 * FEWER_DRAWS):
        predictions, y = table.draw(n, seed)
        scaled = loss.value(loss.terms(predictions, y) @ best) / loss.largest
        blend = plain_fit(table, predictions, y, y_range=table.y_range)
        uppers.append([blend.certificate_.upper, loss.largest * ideal_holdout(scaled, DELTA)])
    ours, ideal = np.mean(uppers, axis=0) - best @ moments @ best
    return ours / ideal


def slack():
    sizes, results = (200, 1000, 5000), {}
    print("| Tables | n = 200 | 1,000 | 5,000 | pooled |\n|---|--:|--:|--:|--:|")
    for label, tables in {
        "held back": [table.clipped() for table in held_back()],
        "regression": [table.clipped() for table in populations("regression")],
        "Brier": list(populations("binary", "multiclass")),
    }.items():
        by_table = {table.name: {n: slack_ratio(table, n) for n in sizes} for table in tables}
        results |= by_table
        pooled = [geometric_mean(ratios[n] for ratios in by_table.values()) for n in sizes]
        print(f"| {label} | {' | '.join(f'{x:.3f}' for x in [*pooled, geometric_mean(pooled)])} |")
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore", PacblendWarning)
    for part in (regret, slack):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            record(part.__name__, part())
