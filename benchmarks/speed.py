"""Time and memory of a fit, beside the peers. Name shapes, such as 2000x30, to run only those.

Run it with OMP_NUM_THREADS=1, so that AutoGluon has one thread too. It is left out unless
AUTOGLUON_PYTHON is set.
"""

import os
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from autogluon_peer import autogluon_seconds
from common import best_time, populations, record, synthetic
from scipy.optimize import nnls
from sklearn.linear_model import RidgeCV

from pacblend import BlendClassifier, BlendRegressor

SHAPES = "3000x30 10000x100 100000x100 1000000x100 2000x500 2000x5000"
PEER_CELLS = 10_000_000  # the peers take minutes beyond this
SLOW = 2  # seconds: a peer this slow is timed once


def by_nnls(predictions, y):
    system = np.vstack(
        [(predictions - y[:, None]) / np.sqrt(len(y)), np.ones(predictions.shape[1])]
    )
    weights = nnls(system, np.r_[np.zeros(len(y)), 1])[0]
    return weights / weights.sum()


def timed(function):
    start = time.perf_counter()
    function()
    first = time.perf_counter() - start
    return first if first > SLOW else best_time(function)


def measure(n, d):
    predictions, y = synthetic(n, d)

    def fit(method, threads=1):
        return partial(BlendRegressor(method, n_jobs=threads).fit, predictions, y)

    row = {"auto": best_time(fit("auto")), "progressive": best_time(fit("progressive"))}
    row["auto, two threads"] = timed(fit("auto", 2))
    tracemalloc.start()
    row["corrected"] = fit("auto")().corrected_
    row["extra MB"] = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    if d <= 500:
        row["P.T @ P"] = best_time(lambda: predictions.T @ predictions)
    if n * d <= PEER_CELLS:
        row["nnls"] = timed(partial(by_nnls, predictions, y))
        row["RidgeCV"] = timed(partial(RidgeCV(np.logspace(-3, 5, 17)).fit, predictions, y))
        if "AUTOGLUON_PYTHON" in os.environ:
            repeats = 5 if d <= 500 else 1
            row["AutoGluon"] = autogluon_seconds(
                predictions, y, "root_mean_squared_error", repeats=repeats
            )[0]
    return row


def special_tables():
    """Classes, and 500 models of which some blend to the target exactly."""
    cuts = next(populations("multiclass"))
    predictions, noisy = synthetic(2000, 500)
    fits = {
        "12 models of 5 classes": (BlendClassifier(), cuts.predictions[:3000], cuts.y[:3000]),
        "500 models, noisy": (BlendRegressor(), predictions, noisy),
        "500 models, noise-free": (BlendRegressor(), predictions, predictions[:, :20].mean(axis=1)),
    }
    return {name: best_time(partial(blend.fit, *rows)) for name, (blend, *rows) in fits.items()}


def main():
    results = {}
    for shape in sys.argv[1:] or SHAPES.split():
        results[shape] = measure(*map(int, shape.split("x")))
        print(shape, {name: round(value, 4) for name, value in results[shape].items()}, flush=True)
    if not sys.argv[1:]:
        print(special := special_tables())
        record("speed", results | special)


if __name__ == "__main__":
    main()
