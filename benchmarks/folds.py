"""Out-of-fold tables: miss rates under real retraining, tightness, and the weights' quality.

Usage: folds.py [misses] [tightness] [weights]. The last needs tables with a `fold` and a `y`
column in $PACBLEND_DATA/out_of_fold, such as Matbench's published cross-validated predictions.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import DATA, geometric_mean, greedy_weights, record
from scipy.optimize import nnls
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeRegressor

from pacblend import BlendClassifier, BlendRegressor, certify
from pacblend._losses import Absolute, Squared

NEW = 20_000
DRAWS = 100


def population(n, rng, strength=1.0):
    """Features, and the chance that the target is 1."""
    X = rng.normal(size=(n, 4))
    return X, expit(strength * (X[:, 0] + 0.7 * X[:, 1] * X[:, 2]) - 0.8)


def unstable(X, y, asked, rng):
    """Trees, from a fully grown one, which memorises its rows, to a stump."""
    trees = (
        DecisionTreeRegressor(max_depth=d, max_features=2, random_state=rng.integers(9999))
        for d in (None, 6, 3, 1)
    )
    return np.column_stack([tree.fit(X, y).predict(asked) for tree in trees])


def noise(X, y, asked, rng):
    """100 models that know nothing."""
    return rng.uniform(size=(len(asked), 100))


def sound(X, y, asked, rng):
    def crossed(values):
        return np.c_[values, values[:, 1:] * values[:, :-1]]

    linear = [
        LogisticRegression().fit(f(X), y).predict_proba(f(asked))[:, 1] for f in (np.array, crossed)
    ]
    trees = [
        DecisionTreeRegressor(min_samples_leaf=size).fit(X, y).predict(asked) for size in (20, 80)
    ]
    return np.column_stack([*linear, *trees])


def competition(models, n, splitter, seed, strength=1.0, new=NEW, numeric=False):
    """Out-of-fold predictions, and the fold-averaged ones for new rows with their chances."""
    rng = np.random.default_rng(seed)
    (X, chance), (X_new, chance_new) = population(n, rng, strength), population(new, rng, strength)
    y, y_new = (
        p + 0.2 * rng.standard_t(3, len(p)) if numeric else 1 * (rng.uniform(size=len(p)) < p)
        for p in (chance, chance_new)
    )
    folds, table, shipped = np.empty(n, int), None, 0
    for k, (training, held) in enumerate(splitter(5, shuffle=True, random_state=seed).split(X, y)):
        out_of_fold, rest = np.split(
            models(X[training], y[training], np.r_[X[held], X_new], rng), [len(held)]
        )
        table = np.empty((n, out_of_fold.shape[1])) if table is None else table
        table[held], folds[held], shipped = out_of_fold, k, shipped + rest / 5
    return table, y, folds, shipped, y_new if numeric else chance_new


def brier(predicted, chance):
    return np.mean(chance * (1 - predicted) ** 2 + (1 - chance) * predicted**2)


def missed(table, y, folds, shipped, truth, delta, numeric):
    """For the default's weights, and for those that fit the table best."""
    given = {"folds": folds, "trust_folds": True}
    kind, loss = (BlendRegressor, "squared") if numeric else (BlendClassifier, "brier")
    greedy = greedy_weights(Squared(), Squared().terms(table, y))
    for blend in (
        kind(delta=delta).fit(table, y, **given),
        certify(table, y, greedy, loss=loss, delta=delta, **given).blend,
    ):
        if numeric:
            losses = np.sort((blend.predict(shipped) - truth) ** 2)
            risk = losses[: int(blend.certificate_.coverage * len(losses))].mean()
        else:
            risk = brier(blend.predict_proba(shipped)[:, 1], truth)
        yield risk > blend.certificate_.upper, blend.certificate_.upper / risk


def misses():
    results = {}
    for models in (unstable, noise):
        for name, splitter in (
            ("plain", KFold),
            ("stratified", StratifiedKFold),
            ("numeric", KFold),
        ):
            numeric, found = name == "numeric", {0.05: [], 0.3: []}
            for seed in range(DRAWS):
                drawn = competition(
                    models, 1500 if numeric else 600, splitter, seed, new=3000, numeric=numeric
                )
                for delta, draws in found.items():
                    draws.append(list(missed(*drawn, delta, numeric)))
            results[f"{models.__name__}, {name}"] = {
                delta: {
                    "miss rate": np.array(draws)[..., 0].mean(axis=0).max(),
                    "bound / risk": np.median(np.array(draws)[..., 1]),
                }
                for delta, draws in found.items()
            }
    return results


def tightness():
    found = []
    for seed in range(20):
        table, y, folds, shipped, chance = competition(sound, 10_000, StratifiedKFold, seed, 1.75)
        blend = BlendClassifier().fit(table, y, folds=folds, trust_folds=True)
        risk = brier(blend.predict_proba(shipped)[:, 1], chance)
        found.append([risk, blend.certificate_.upper / risk])
    return dict(zip(["Brier score", "bound / risk"], np.mean(found, axis=0), strict=True))


def left_out_risks(cells, y, folds, loss):
    """Each fold is predicted by weights from the others."""
    risks = dict.fromkeys(["pacblend", "greedy", "nnls"], 0.0)
    for k in np.unique(folds):
        P, t = cells[folds != k], y[folds != k]
        exact = nnls(
            np.vstack([(P - t[:, None]) / t.std(), np.ones(P.shape[1])]), np.r_[np.zeros(len(t)), 1]
        )[0]
        weights = {
            "pacblend": BlendRegressor("progressive", loss=loss.name)
            .fit(P, t, folds=folds[folds != k])
            .weights_,
            "greedy": greedy_weights(loss, loss.terms(P, t)),
            "nnls": exact / exact.sum(),
        }
        for name, blend in weights.items():
            risks[name] += loss.value(
                loss.terms(cells[folds == k], y[folds == k]) @ blend
            ).sum() / len(y)
    return risks


def weights():
    results = {}
    for loss in (Squared(), Absolute()):
        ratios = results[loss.name] = {}
        for path in sorted((DATA / "out_of_fold").glob("*.parquet")):
            frame = pd.read_parquet(path)
            y, folds = frame.pop("y").to_numpy(float), frame.pop("fold").to_numpy()
            risks = left_out_risks(frame.select_dtypes("float").to_numpy(float), y, folds, loss)
            ratios[path.stem] = {
                peer: risks["pacblend"] / risks[peer] for peer in ("greedy", "nnls")
            }
        ratios["pooled"] = {
            p: geometric_mean(r[p] for r in ratios.values()) for p in ("greedy", "nnls")
        }
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["misses", "tightness", "weights"]:
        record(f"folds_{part}", results := globals()[part]())
        print(part, results)
