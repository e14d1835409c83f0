"""The slack of each kind of certificate on the real tables. Prints them as Markdown.

Slack is the certificate minus the true risk of the best convex blend of the whole table, under
squared loss with the range declared. Each method certifies its own weights.
"""

import warnings
from functools import partial

import numpy as np
from common import geometric_mean, greedy_weights, ideal_holdout, populations, record

from pacblend import BlendRegressor, bounds, certify
from pacblend._losses import Squared
from pacblend._solvers.simplex import minimise_quadratic

SIZES, SHOWN, DRAWS, DELTA = (100, 1000, 10_000), 1000, 20, 0.05
UNIT = (0, 1)  # every table is mapped to this range, which changes no ratio
LOSS = Squared(UNIT)


def classical(name, predictions, y):
    risks = np.mean((predictions - y[:, None]) ** 2, axis=0)
    return bounds.best_posterior(risks, name, n=len(y), delta=DELTA).upper


def same_rows(predictions, y):
    weights = greedy_weights(LOSS, LOSS.terms(predictions, y))
    return certify(predictions, y, weights, y_range=UNIT, delta=DELTA).certificate.upper


def split(predictions, y):
    half = len(y) // 2
    weights = greedy_weights(LOSS, LOSS.terms(predictions[:half], y[:half]))
    return bounds.betting((predictions[half:] @ weights - y[half:]) ** 2, DELTA).upper


def progressive(predictions, y):
    blend = BlendRegressor("progressive", y_range=UNIT, delta=DELTA)
    return blend.fit(predictions, y).certificate_.upper


METHODS = {
    "McAllester": partial(classical, "mcallester"),
    "Seeger": partial(classical, "seeger"),
    "Catoni 2007": partial(classical, "catoni_2007"),
    "localised": partial(classical, "catoni_localised"),
    "same rows": same_rows,
    "split": split,
    "progressive": progressive,
}


def measure(table):
    """The least risk, and each method's mean slack at each size."""
    low, high = table.y_range or UNIT
    table.predictions, table.y = (
        np.clip((values - low) / (high - low), 0, 1) for values in (table.predictions, table.y)
    )
    residuals = table.predictions - table.y[:, None]
    best = minimise_quadratic(residuals.T @ residuals / len(residuals)).weights
    least = np.mean((residuals @ best) ** 2)
    methods = METHODS | {"ideal": lambda p, y: ideal_holdout((p @ best - y) ** 2, DELTA)}
    slack = {}
    for n in SIZES:
        draws = (table.draw(n, seed) for seed in range(DRAWS))
        uppers = np.mean([[method(*draw) for method in methods.values()] for draw in draws], axis=0)
        slack[n] = dict(zip(methods, uppers - least, strict=True))
    return {"least_risk": least, "slack": slack}


def print_table(corner, rows):
    print(f"| {corner} | {' | '.join(METHODS)} |\n|---|{'--:|' * len(METHODS)}")
    for label, values in rows.items():
        print(f"| {label} | {' | '.join(values)} |")
    print()


def main():
    warnings.filterwarnings("ignore", "No model beats a constant")  # true of a few small draws
    results = {table.name: measure(table) for table in populations("regression", "binary")}
    record("bound_slack", results)

    def ratio(n, method):
        slacks = (result["slack"][n] for result in results.values())
        return geometric_mean(slack[method] / slack["ideal"] for slack in slacks)

    def share(result, method):
        return result["slack"][SHOWN][method] / result["least_risk"]

    print_table("Rows", {f"{n:,}": [f"{ratio(n, m):.2f}" for m in METHODS] for n in SIZES})
    print_table(
        "Table", {name: [f"{share(r, m):,.0%}" for m in METHODS] for name, r in results.items()}
    )


if __name__ == "__main__":
    main()
