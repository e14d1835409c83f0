"""Regret and slack of the default blend, and the regret of the signed and small blends.

Prints the tables in docs/benchmarks.md. Name "regret", "signed" or "slack" to run only that part.
"""

import sys
import warnings
from collections import defaultdict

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
from sklearn.linear_model import RidgeCV

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning

DRAWS, FEWER_DRAWS, DELTA = 200, 40, 0.05


def default_fit(table, predictions, y, **options):
    if table.task == "regression":
        return BlendRegressor(**options).fit(predictions, y)
    return BlendClassifier(classes=np.unique(table.y)).fit(predictions, y)


def regrets(table, n, draws):
    """Each method's mean regret, with no range declared."""
    loss = quadratic_loss(table)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    found = defaultdict(list)
    for seed in range(draws):
        predictions, y = table.draw(n, seed)
        terms = loss.terms(predictions, y)
        methods = {
            "pacblend": default_fit(table, predictions, y).weights_,
            "greedy": greedy_weights(loss, terms),
            "nnls": second_moments(terms)[1],
            "best single": np.eye(len(best))[loss.value(terms).mean(axis=0).argmin()],
        }
        for name, weights in methods.items():
            found[name].append(weights @ moments @ weights / (best @ moments @ best) - 1)
    return {name: np.mean(values) for name, values in found.items()}


def regret():
    sizes, results = (100, 500, 2000), {}
    print("| Table | n = 100 | 500 | 2,000 |\n|---|--:|--:|--:|")
    for label, tasks in {"regression": ["regression"], "Brier": ["binary", "multiclass"]}.items():
        own = {t.name: {n: regrets(t, n, DRAWS) for n in sizes} for t in populations(*tasks)}
        results |= own
        for name, by_size in own.items():
            cells = (f"{r['pacblend'] / r['greedy']:.2f}" for r in by_size.values())
            print(f"| `{name}` | {' | '.join(cells)} |")
        for method in ("pacblend", "nnls", "best single"):
            pooled = (
                geometric_mean(r[n][method] / r[n]["greedy"] for r in own.values()) for n in sizes
            )
            print(f"| {label}, pooled: {method} | {' | '.join(f'{x:.3f}' for x in pooled)} |")
    (wide,) = populations("regression", wide=True)
    results[wide.name] = {100: regrets(wide, 100, 50)}
    print(wide.name, {name: f"{x:.1%}" for name, x in results[wide.name][100].items()})
    return results


def signed():
    results = defaultdict(lambda: defaultdict(dict))
    for table in populations("regression"):
        loss = quadratic_loss(table)
        moments, best = second_moments(loss.terms(table.predictions, table.y))
        for n in (100, 500, 2000):
            risks = defaultdict(list)
            for seed in range(FEWER_DRAWS):
                predictions, y = table.draw(n, seed)
                greedy = greedy_weights(loss, loss.terms(predictions, y))
                risks["greedy"].append(greedy @ moments @ greedy)
                for name, model in {
                    "default": BlendRegressor(),
                    "signed": BlendRegressor("signed"),
                    "max_models=3": BlendRegressor(max_models=3),
                    "RidgeCV": RidgeCV(n * y.var() * np.logspace(-6, 1, 22)),
                }.items():
                    found = model.fit(predictions, y).predict(table.predictions)
                    risks[name].append(np.mean((found - table.y) ** 2))
            for name, values in risks.items():
                results[name][n][table.name] = np.mean(values) / (best @ moments @ best) - 1
    print("| Method | n = 100 | 500 | 2,000 |\n|---|--:|--:|--:|")
    for name, by_size in results.items():
        cells = (f"{np.mean(list(tables.values())):.2%}" for tables in by_size.values())
        print(f"| {name} | {' | '.join(cells)} |")
    return results


def slack_ratio(table, n):
    loss = quadratic_loss(table, ranged=True)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    uppers = []
    for seed in range(FEWER_DRAWS):
        predictions, y = table.draw(n, seed)
        scaled = loss.value(loss.terms(predictions, y) @ best) / loss.largest
        blend = default_fit(table, predictions, y, y_range=table.y_range)
        uppers.append([blend.certificate_.upper, loss.largest * ideal_holdout(scaled, DELTA)])
    ours, ideal = np.mean(uppers, axis=0) - best @ moments @ best
    return ours / ideal


def slack():
    sizes, results = (200, 1000, 5000), {}
    print("| Tables | n = 200 | 1,000 | 5,000 | pooled |\n|---|--:|--:|--:|--:|")
    for label, tables in {
        "regression": [table.clipped() for table in populations("regression")],
        "Brier": list(populations("binary", "multiclass")),
    }.items():
        own = {table.name: {n: slack_ratio(table, n) for n in sizes} for table in tables}
        results |= own
        pooled = [geometric_mean(ratios[n] for ratios in own.values()) for n in sizes]
        print(f"| {label} | {' | '.join(f'{x:.3f}' for x in [*pooled, geometric_mean(pooled)])} |")
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore", PacblendWarning)
    for part in (regret, signed, slack):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            record(part.__name__, part())
