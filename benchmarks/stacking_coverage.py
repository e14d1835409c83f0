"""How often a stack's certificate is below its true risk, in each mode and under each loss.

    python benchmarks/stacking_coverage.py [DRAWS]

A draw is 600 rows of a 20,000-row population with a noisy 0/1 target. One base model is a fully
grown tree, which would make any leak between training and certifying rows show.
"""

import sys
import warnings

import numpy as np
from common import record
from scipy.special import expit
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pacblend import CertifiedStackingClassifier, CertifiedStackingRegressor, PacblendWarning

ROWS, DELTAS = 600, (0.05, 0.3)
RANGE = {"y_range": (0, 1)}
# Each case: the stack's parameters, and how many copies of a drawn row make up its group.
CASES = {
    "prefit, squared": ({"cv": "prefit", **RANGE}, 1),
    "holdout, squared": (RANGE, 1),
    "holdout, squared, no range": ({}, 1),
    "holdout, squared, groups": (RANGE, 5),
    "holdout, absolute": ({"loss": "absolute", **RANGE}, 1),
    "holdout, pinball": ({"loss": "pinball", "quantile": 0.7, **RANGE}, 1),
    "holdout, log": ({"loss": "log"}, 1),
    "3 folds, squared": ({"cv": 3, **RANGE}, 1),
    "3 folds, squared, no range": ({"cv": 3}, 1),
    "3 folds, squared, groups": ({"cv": 3, **RANGE}, 5),
    "3 folds, Brier": ({"cv": 3, "loss": "brier"}, 1),
    "3 folds, vote": ({"cv": 3, "loss": "vote"}, 1),
}


def population(rows=20_000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3)).astype(np.float32)
    return X, (rng.uniform(size=rows) < expit(3 * X[:, 0] + X[:, 1])).astype(int)


def make_stack(parameters, X, y):
    classifies = parameters.get("loss") in ("brier", "log", "vote")
    tree = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    models = [(f"depth {depth}", tree(max_depth=depth, random_state=0)) for depth in (1, 3, None)]
    if parameters.get("cv") == "prefit":
        models = [(name, clone(model).fit(X[:ROWS], y[:ROWS])) for name, model in models]
    kind = CertifiedStackingClassifier if classifies else CertifiedStackingRegressor
    return kind(models, **parameters)


def true_risk(stack, X, y):
    """The mean loss on the best share of the population that the certificate covers."""
    if stack.certificate_.loss in ("brier", "log"):
        right = stack.predict_proba(X)[np.arange(len(y)), y]
        losses = -np.log(right) if stack.certificate_.loss == "log" else (1 - right) ** 2
    else:
        errors = stack.predict(X) - y
        losses = errors**2 if stack.certificate_.loss == "squared" else abs(errors)
        if stack.certificate_.loss == "pinball":
            losses = losses * np.where(errors < 0, stack.quantile, 1 - stack.quantile)
    return np.sort(losses)[: int(np.ceil(stack.certificate_.coverage * len(y)))].mean()


def bounds_over_risks(stack, copies, X, y, draws):
    for seed in range(draws):
        groups = np.repeat(np.arange(ROWS), copies)
        rows = np.random.default_rng(seed).integers(len(y), size=ROWS)[groups]
        stack.set_params(random_state=seed)
        stack.fit(X[rows], y[rows], groups=groups if copies > 1 else None)
        yield stack.certificate_.upper / true_risk(stack, X, y)


def main(draws=100):
    warnings.simplefilter("ignore", PacblendWarning)
    X, y = population()
    results = []
    print("| Mode and loss | Misses at δ = 0.05 | Misses at δ = 0.3 | Bound / risk at δ = 0.05 |")
    print("|---|---|---|---|")
    for label, (parameters, copies) in CASES.items():
        stacks = [make_stack(parameters | {"delta": delta}, X, y) for delta in DELTAS]
        ratios = np.array([list(bounds_over_risks(s, copies, X, y, draws)) for s in stacks])
        misses, typical = (ratios < 1).mean(axis=1), np.median(ratios, axis=1)
        results.append({"case": label, "miss_rates": misses, "bound_over_risk": typical})
        print(f"| {label} | {misses[0]:.0%} | {misses[1]:.0%} | {typical[0]:.2f} |", flush=True)
    record("stacking_coverage", {"draws": draws, "deltas": DELTAS, "results": results})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
