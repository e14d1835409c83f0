"""The certificate of a 100-tree forest's vote, against the classical PAC-Bayes-kl tandem bound.

    python benchmarks/votes.py [DRAWS]

Each forest is trained on 4,000 rows. The rest of its data set is the population.
"""

import sys
import warnings

import make_tables
import numpy as np
from common import record
from sklearn.ensemble import RandomForestClassifier

from pacblend import BlendClassifier, PacblendWarning, bounds

TREES = 100


def forests():
    """Each classification table's name, its trees' votes and the true labels."""
    for spec in make_tables.SPECS:
        if spec.task in ("binary", "multiclass"):
            features, target = make_tables.load(spec)
            seen, stop = make_tables.TRAIN_ROWS, make_tables.TRAIN_ROWS + spec.max_rows
            x = make_tables.encode(features[:stop])
            y = np.unique(target[:stop].to_numpy(), return_inverse=True)[1]
            forest = RandomForestClassifier(TREES, random_state=0).fit(x[:seen], y[:seen])
            votes = np.column_stack([tree.predict(x[seen:]) for tree in forest]).astype(int)
            yield spec.name, votes, y[seen:]


def true_error(ballots, y, weights):
    """The vote's error rate on the population, with ties broken by a fair draw."""
    shares = ballots @ weights
    winners = shares >= shares.max(axis=1, keepdims=True) - 1e-12
    return 1 - (winners[np.arange(len(y)), y] / winners.sum(axis=1)).mean()


def one_draw(votes, y, seed):
    """(bound, weights) for our vote, for equal weights and for the classical bound's minimiser."""
    wrong, equal = votes != y[:, None], np.full(TREES, 1 / TREES)
    ours = BlendClassifier(loss="vote", random_state=seed).fit(votes, y)
    classical = bounds.tandem(np.mean((wrong @ equal) ** 2), 0.0, len(y))
    minimiser = bounds.tandem_minimiser(wrong)
    return [
        (ours.certificate_.upper, ours.weights_),
        (classical.upper, equal),
        (minimiser.upper, minimiser.weights),
    ]


def main(draws=5):
    warnings.simplefilter("ignore", PacblendWarning)  # on rare events, a constant beats each tree
    results = []
    print("| Table | n | pacblend | Classical, equal weights | Classical, minimised |")
    print("|---|---|---|---|---|")
    for name, votes, y in forests():
        ballots = (votes[:, None] == np.arange(y.max() + 1)[:, None]).astype(float)
        for n in (500, 2000):
            found = []
            for seed in range(draws):
                rows = np.random.default_rng([seed, n]).integers(len(y), size=n)
                fits = one_draw(votes[rows], y[rows], seed)
                found.append([(bound, true_error(ballots, y, w)) for bound, w in fits])
            means = np.mean(found, axis=0)
            rivals = dict(zip(("pacblend", "equal", "minimised"), means, strict=True))
            results.append({"table": name, "n": n, "bound_and_error": rivals})
            cells = " | ".join(f"{bound:.3f} ({error:.2%})" for bound, error in means)
            print(f"| `{name}` | {n:,} | {cells} |", flush=True)
    record("votes", {"draws": draws, "results": results})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
