"""How often the true risk exceeds the certificate. Prints a table of docs/benchmarks/."""

import sys
import warnings
from collections import defaultdict

import numpy as np
from certificates import covered_mean
from common import Population, greedy_weights, populations, record

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning, certify
from pacblend._losses import Squared

DELTAS = (0.05, 0.3)
DRAWS = 25 if sys.argv[1:] == ["full"] else 3
ROWS = 500


def true_losses(blend, table):
    if blend.certificate_.loss == "vote":
        return 1.0 * (blend.predict(table.predictions) != table.y)
    if blend.certificate_.loss in ("brier", "log"):
        found = blend.predict_proba(table.predictions)
        truth = np.eye(found.shape[1])[table.y.astype(int)]
        if blend.certificate_.loss == "log":
            return -np.log((found * truth).sum(axis=1))
        return ((found - truth) ** 2).sum(axis=1) / (2 if found.shape[1] == 2 else 1)
    error = blend.predict(table.predictions) - table.y
    if blend.certificate_.loss == "pinball":
        return np.maximum((1 - blend.quantile) * error, -blend.quantile * error)
    return error**2 if blend.certificate_.loss == "squared" else np.abs(error)


def missed(blend, table):
    losses, certificate = true_losses(blend, table), blend.certificate_
    miss = covered_mean(losses, certificate.coverage) > certificate.upper
    if blend.gain_ is not None:
        rival = table.predictions[:, int(blend.gain_.baseline[1:])]
        miss |= np.mean((rival - table.y) ** 2) - losses.mean() < blend.gain_.lower
    return miss


def regression_cases(raw, seed, delta):
    table = raw.clipped()
    ranged = {"y_range": raw.y_range, "delta": delta}
    predictions, y = table.draw(ROWS, seed)
    for n in (ROWS, 5000):
        yield f"declared range, n = {n}", BlendRegressor(**ranged).fit(*table.draw(n, seed)), table
        yield f"no range, n = {n}", BlendRegressor(delta=delta).fit(*raw.draw(n, seed)), raw
    yield (
        "coverage 0.99, n = 5000",
        BlendRegressor(coverage=0.99, delta=delta).fit(*raw.draw(5000, seed)),
        raw,
    )
    yield "signed", BlendRegressor("signed", **ranged).fit(predictions, y), table
    yield "signed, no range", BlendRegressor("signed", delta=delta).fit(*raw.draw(ROWS, seed)), raw
    yield "max_models=3", BlendRegressor(max_models=3, **ranged).fit(predictions, y), table
    weights = greedy_weights(Squared(), Squared().terms(predictions, y))
    yield "greedy weights, same rows", certify(predictions, y, weights, **ranged).blend, table
    fresh = certify(*table.draw(ROWS, seed + DRAWS), weights, fresh=True, **ranged)
    yield "greedy weights, fresh rows", fresh.blend, table
    yield "absolute loss", BlendRegressor(loss="absolute", **ranged).fit(predictions, y), table
    yield (
        "pinball loss at 0.9",
        BlendRegressor(loss="pinball", quantile=0.9, **ranged).fit(predictions, y),
        table,
    )
    best = int(((table.predictions.T - table.y) ** 2).mean(axis=1).argmin())
    yield (
        "gain over the best model, with the certificate",
        BlendRegressor(**ranged).fit(predictions, y, baseline=best),
        table,
    )
    groups = np.repeat(np.arange(ROWS), np.random.default_rng(seed).integers(1, 20, ROWS))
    grouped = BlendRegressor(**ranged).fit(predictions[groups], y[groups], groups=groups)
    yield "groups of 1 to 19 identical rows", grouped, table


def classification_cases(table, seed, delta):
    classes = np.unique(table.y)
    for loss in ("brier", "log"):
        blend = BlendClassifier(loss=loss, delta=delta, classes=classes)
        yield f"{loss} loss", blend.fit(*table.draw(ROWS, seed)), table
    cells = table.predictions
    labels = cells.argmax(axis=2) if cells.ndim == 3 else 1.0 * (cells > 0.5)
    votes = Population(table.name, table.task, table.columns, labels, table.y, None)
    yield (
        "majority vote",
        BlendClassifier(loss="vote", delta=delta, classes=classes).fit(*votes.draw(ROWS, seed)),
        votes,
    )


def trap_cases(seed, delta):
    """The target and 300 models are fair coins, so weights can fit 200 rows but learn nothing."""
    rng = np.random.default_rng(seed)
    flips = rng.integers(2, size=(10_200, 301)).astype(float)
    predictions, y = flips[:200, 1:], flips[:200, 0]
    table = Population("coins", "regression", [], flips[200:, 1:], flips[200:, 0], (0, 1))
    ranged = {"y_range": (0, 1), "delta": delta}
    yield "coins: declared range", BlendRegressor(**ranged).fit(predictions, y), table
    yield "coins: no range", BlendRegressor(delta=delta).fit(predictions, y), table
    yield "coins: signed", BlendRegressor("signed", **ranged).fit(predictions, y), table
    yield "coins: max_models=3", BlendRegressor(max_models=3, **ranged).fit(predictions, y), table
    overfitted = BlendRegressor("convex", **ranged).fit(predictions, y)
    yield "coins: least-squares weights, same rows", overfitted, table
    leaky = certify(predictions, y, overfitted.weights_, fresh=True, **ranged)
    yield "coins: the same, passed off as fresh rows (invalid)", leaky.blend, table


def main():
    warnings.simplefilter("ignore", PacblendWarning)
    regression, classification = (
        list(populations("regression")),
        list(populations("binary", "multiclass")),
    )
    misses = defaultdict(lambda: defaultdict(list))
    for delta in DELTAS:
        for seed in range(DRAWS):
            runs = [regression_cases(table, seed, delta) for table in regression]
            runs += [classification_cases(table, seed, delta) for table in classification]
            for run in (*runs, trap_cases(seed, delta)):
                for name, blend, table in run:
                    misses[name][delta].append(bool(missed(blend, table)))
    results = {
        name: {"draws": len(found[DELTAS[0]])} | {str(d): np.mean(found[d]) for d in DELTAS}
        for name, found in misses.items()
    }
    record("miss_rates", results)
    print("| Certificate | Draws | δ = 0.05 | δ = 0.3 |\n|---|--:|--:|--:|")
    for name, row in results.items():
        print(f"| {name} | {row['draws']} | {row['0.05']:.3f} | {row['0.3']:.3f} |")


if __name__ == "__main__":
    main()
