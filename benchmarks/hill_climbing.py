"""The default blend against hill climbing and stacking, on rows that none of them saw.

    python benchmarks/hill_climbing.py [regression|held_back|classes|leaders] [DRAWS] [--again]

A table is shuffled, n rows fit, and up to 5,000 others score. A method's loss, summed over the
draws, is divided by hill climbing's, and tables are pooled by the geometric mean. ``--again`` keeps
the other methods' figures from results/, and fits only the blends.
"""

import json
import sys
import warnings
from dataclasses import replace

import numpy as np
from common import HERE, geometric_mean, greedy_weights, populations, record
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold

from pacblend import BlendClassifier, BlendRegressor
from pacblend._losses import LogLoss, Squared

SIZES = (150, 500, 2500)
SMALL_TREES = {"max_iter": 60, "max_depth": 3, "learning_rate": 0.08, "early_stopping": False}


def with_leaders(table):
    """The three best models, and the others with noise that triples their error."""
    errors = table.predictions - table.y[:, None]
    risks = np.square(errors).mean(axis=0)
    noise = np.random.default_rng(0).normal(size=errors.shape) * np.sqrt(2 * risks)
    noise[:, np.argsort(risks)[:3]] = 0
    return replace(table, predictions=table.predictions + noise)


def stackers(loss, predictions, y, new):
    if not loss.classifies:
        ridge = RidgeCV(np.logspace(-3, 3, 25) * predictions.var())
        trees = HistGradientBoostingRegressor(**SMALL_TREES)
        return {
            "ridge": ridge.fit(predictions, y).predict(new),
            "boosted": trees.fit(predictions, y).predict(new),
        }

    def logs(chances):
        chances = loss.prepare(chances)
        return np.log(chances / (1 - chances) if chances.ndim == 2 else chances).reshape(
            len(chances), -1
        )

    folds = KFold(3, shuffle=True, random_state=0)
    linear = LogisticRegressionCV(Cs=np.logspace(-3.5, 0.5, 6), cv=folds, scoring="neg_log_loss")
    found = {}
    for name, model in (
        ("logistic", linear),
        ("boosted", HistGradientBoostingClassifier(**SMALL_TREES)),
    ):
        chances = model.fit(logs(predictions), y).predict_proba(logs(new))
        found[name] = loss.prepare((chances[:, 1] if new.ndim == 2 else chances)[:, None])[:, 0]
    return found


def one_draw(table, loss, n, seed, rivals):
    order = np.random.default_rng([seed, n]).permutation(len(table.y))
    (predictions, y), (new, truth) = (
        (table.predictions[rows], table.y[rows]) for rows in (order[:n], order[n : n + 5000])
    )
    guesses, found = {}, {}
    if rivals:
        weights = greedy_weights(loss, loss.terms(predictions, y))
        guesses["hill climbing"] = np.moveaxis(loss.prepare(new), 1, -1) @ weights
        try:
            guesses |= stackers(loss, predictions, y, new)
        except ValueError:  # a fold lacks a class, so there is no stack to ship
            guesses |= dict.fromkeys(["logistic", "boosted"], guesses["hill climbing"])
    kind = BlendClassifier if loss.classifies else BlendRegressor
    blends = {m: kind(m, loss=loss.name).fit(predictions, y) for m in ("progressive", "auto")}
    for method, blend in blends.items():
        guess = blend.predict_proba(new) if loss.classifies else blend.predict(new)
        guesses[method] = guess[:, 1] if guess.shape[1:] == (2,) else guess
        found[f"{method} bound"] = blend.certificate_.upper * blends["auto"].corrected_
    found |= {name: loss.row_losses(guess, truth).mean() for name, guess in guesses.items()}
    return found | {
        "corrected": float(blends["auto"].corrected_),
        "estimate": blends["auto"].estimate_,
    }


def measure(table, loss, n, draws, rivals):
    if table.predictions.ndim == 3:
        loss = loss.for_classes(table.predictions.shape[2])
    each = [one_draw(table, loss, n, seed, rivals) for seed in range(draws)]
    return {name: float(np.mean([draw[name] for draw in each])) for name in each[0]}


def report(n, by_table):
    names = [
        m
        for m in ("auto", "progressive", "ridge", "logistic", "boosted")
        if m in next(iter(by_table.values()))
    ]
    ratios = {t: {m: r[m] / r["hill climbing"] for m in names} for t, r in by_table.items()}
    for table, r in by_table.items():
        if r["corrected"]:
            ratios[table]["bound"] = r["auto bound"] / r["progressive bound"]
    columns = {m: [row[m] for row in ratios.values() if m in row] for m in (*names, "bound")}
    ratios["pooled"] = {m: geometric_mean(values) for m, values in columns.items() if values}
    print(f"\n{n:<5,} rows{'':11}" + "".join(f"{m:>12}" for m in (*names, "bound", "corrected")))
    for table, row in ratios.items():
        cells = [f"{row[m] - 1:+.1%}" if m in row else "" for m in (*names, "bound")]
        cells += [f"{by_table[table]['corrected']:.0%}"] if table in by_table else []
        print(f"{table:21}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main(part="regression", draws=20, again=None):
    warnings.simplefilter("ignore")
    loss = LogLoss() if part == "classes" else Squared()
    tasks = {"classes": ("binary", "multiclass"), "leaders": ("regression",)}.get(part, [part])
    tables = list(populations(*tasks))
    if part == "leaders":
        tables = list(map(with_leaders, tables))
    name = f"hill_climbing_{part}"
    results = json.loads((HERE / "results" / f"{name}.json").read_text()) if again else {}
    for n in SIZES[:1] if part == "leaders" else SIZES:
        by_table = results.setdefault(str(n), {})
        for table in tables:
            found = measure(table, loss, n, int(draws), rivals=not again)
            by_table[table.name] = by_table.get(table.name, {}) | found | {"draws": int(draws)}
        report(n, by_table)
    record(name, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
