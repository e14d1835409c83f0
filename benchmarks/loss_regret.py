"""Regret under log, absolute and pinball loss, as a ratio to greedy selection's.

    python benchmarks/loss_regret.py [DRAWS]

Regret is the true risk over that of the table's best convex blend, minus 1, averaged over draws.
"""

import sys
import warnings

import numpy as np
from common import geometric_mean, greedy_weights, populations, record
from regret import held_back
from scipy.optimize import minimize

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning
from pacblend._losses import Absolute, LogLoss, Pinball

SIZES = (2000,)


def cases():
    """(label, table, estimator, the same loss as an object)."""
    for table in populations("binary", "multiclass"):
        classes = 2 if table.task == "binary" else table.predictions.shape[2]
        yield (
            "log",
            table,
            BlendClassifier("progressive", loss="log", classes=range(classes)),
            LogLoss(classes),
        )
    for table in held_back():
        yield "absolute", table, BlendRegressor("progressive", loss="absolute"), Absolute()
        for level in (0.1, 0.9):
            yield f"pinball at {level}", table, *at_level(level)
    for table in populations("regression"):
        yield "pinball at 0.9, tuning tables", table, *at_level(0.9)


def at_level(level):
    return BlendRegressor("progressive", loss="pinball", quantile=level), Pinball(quantile=level)


def least_risk(loss, terms):
    """The risk of the best convex blend, by a general solver that shares no code with ours."""
    models, unit = terms.shape[2], loss.value(terms).mean(axis=0).min()

    def objective(weights):
        blend = terms @ weights
        return loss.value(blend).mean() / unit, loss.slope(blend)[:, 0] @ terms[:, 0] / (
            len(terms) * unit
        )

    found = minimize(
        objective,
        np.full(models, 1 / models),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * models,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-10, "maxiter": 400},
    )
    return min(found.fun, 1.0) * unit


def regrets(table, blend, loss, draws):
    """For each size, the mean regret of our blend and of greedy selection."""
    terms = loss.terms(table.predictions, table.y)
    least = least_risk(loss, terms)
    for n in SIZES:
        risks = []
        for seed in range(draws):
            predictions, y = table.draw(n, seed)
            ours = blend.set_params(random_state=seed).fit(predictions, y).weights_
            greedy = greedy_weights(loss, loss.terms(predictions, y))
            risks.append([loss.value(terms @ weights).mean() for weights in (ours, greedy)])
        yield n, *(np.mean(risks, axis=0) / least - 1)


def summary(results):
    """A table's cell. Where greedy selection finds the best blend every time, there is no ratio."""
    ratios = [r["ours"] / r["greedy"] for r in results if r["greedy"] > 1e-6]
    ours, greedy = (np.mean([r[side] for r in results]) for side in ("ours", "greedy"))
    wins = sum(r["ours"] <= r["greedy"] + 1e-6 for r in results)
    return f"{geometric_mean(ratios):.2f} | {ours:.2%} | {greedy:.2%} | {wins} of {len(results)}"


def main(draws=20):
    warnings.simplefilter("ignore", PacblendWarning)  # under pinball loss, a constant often wins
    results = [
        {"loss": label, "table": table.name, "n": n, "ours": ours, "greedy": greedy}
        for label, table, blend, loss in cases()
        for n, ours, greedy in regrets(table, blend, loss, draws)
    ]
    record("loss_regret", {"draws": draws, "results": results})
    print("| Loss | n | Regret ratio | Mean regret | Greedy's | Tables no worse |")
    print("|---|---|---|---|---|---|")
    for label, n in dict.fromkeys((r["loss"], r["n"]) for r in results):
        chosen = [r for r in results if (r["loss"], r["n"]) == (label, n)]
        print(f"| {label} | {n:,} | {summary(chosen)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
