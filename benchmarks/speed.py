"""Time, memory and quality in memory, beside the peers. Prints the tables of docs/benchmarks/.

Run it with OMP_NUM_THREADS=1, so that AutoGluon has one thread too. It is left out unless
AUTOGLUON_PYTHON is set. Name shapes, such as 2000x30, to run only those. A shared machine's speed
drifts, so set ROUNDS to measure each shape several times.
"""

import os
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from autogluon_peer import autogluon_seconds
from common import best_time, record, synthetic
from scipy.optimize import nnls
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from pacblend import BlendRegressor

SHAPES = "2000x30 10000x100 100000x100 1000000x100 2000x500 2000x5000"
PEER_CELLS = 10_000_000  # the peers take minutes beyond this
ROUNDS = int(os.environ.get("ROUNDS", 1))
RATIOS = {  # the shape, and whose time is divided by whose
    "2000x30": [("AutoGluon", "ours")],
    "100000x100": [("nnls", "ours"), ("AutoGluon", "ours")],
    "1000000x100": [("ours", "P.T @ P"), ("ours", "ours, two threads")],
    "2000x5000": [("nnls", "ours"), ("AutoGluon", "ours")],
}
SLOW = 2  # seconds: a peer this slow is timed once


def by_nnls(predictions, y):
    system = np.vstack(
        [(predictions - y[:, None]) / np.sqrt(len(y)), np.ones(predictions.shape[1])]
    )
    weights = nnls(system, np.r_[np.zeros(len(y)), 1])[0]
    return weights / weights.sum()


def timed(function):
    start = time.perf_counter()
    found = function()
    first = time.perf_counter() - start
    return found, first if first > SLOW else best_time(function)


def measure(n, d):
    predictions, y = synthetic(n, d)
    new, truth = synthetic(min(50_000, 100_000_000 // d), d, seed=1)

    def risk(found):
        return np.mean((found - truth) ** 2)

    def fit(threads):
        return BlendRegressor(n_jobs=threads).fit(predictions, y)

    row = {"ours": best_time(partial(fit, 1)), "ours, two threads": timed(partial(fit, 2))[1]}
    tracemalloc.start()
    blend = fit(2)
    row |= {
        "extra MB": tracemalloc.get_traced_memory()[1] / 1e6,
        "input MB": predictions.nbytes / 1e6,
    }
    tracemalloc.stop()
    risks = {"ours": risk(blend.predict(new))}
    if d <= 500:
        row["P.T @ P"] = best_time(lambda: predictions.T @ predictions)
        with threadpool_limits(2):
            row["P.T @ P, two threads"] = best_time(lambda: predictions.T @ predictions)
    if n * d <= PEER_CELLS:
        weights, row["nnls"] = timed(partial(by_nnls, predictions, y))
        risks["nnls"] = risk(new @ weights)
        if "AUTOGLUON_PYTHON" in os.environ:
            row["AutoGluon"], weights = autogluon_seconds(
                predictions, y, "root_mean_squared_error", repeats=5 if d <= 500 else 1
            )
            risks["AutoGluon"] = risk(new @ weights)
        ridge, row["RidgeCV"] = timed(partial(RidgeCV(np.logspace(-3, 5, 17)).fit, predictions, y))
        risks["RidgeCV"] = risk(ridge.predict(new))
    return row | {"risks": risks}


def print_ratios(results):
    print("\n| Rows × models | Time of | over that of | Median | Range |\n|---|---|---|--:|--:|")
    for shape, rounds in results.items():
        for slow, fast in RATIOS.get(shape, []):
            if slow not in rounds[0]:
                continue
            low, middle, high = np.quantile([r[slow] / r[fast] for r in rounds], [0, 0.5, 1])
            print(f"| {shape} | {slow} | {fast} | {middle:.2f} | {low:.2f} to {high:.2f} |")


def main():
    results = {}
    print(
        "| Rows × models | pacblend | two threads | extra memory | `P.T @ P` | `nnls` | AutoGluon "
        "| `RidgeCV` |"
    )
    print("|---|" + "--:|" * 7)
    for shape in sys.argv[1:] or SHAPES.split():
        n, d = map(int, shape.split("x"))
        rounds = results[shape] = [measure(n, d) for _ in range(ROUNDS)]
        row = {name: np.median([r[name] for r in rounds]) for name in rounds[0] if name != "risks"}
        row["risks"] = rounds[0]["risks"]

        def cell(name, row=row):
            quality = f" ({row['risks'][name]:.3g})" if name in row["risks"] else ""
            return f"{row[name]:.3g}{quality}" if name in row else ""

        cells = [cell("ours"), cell("ours, two threads"), f"{row['extra MB']:.0f} MB"]
        cells += map(cell, ("P.T @ P", "nnls", "AutoGluon", "RidgeCV"))
        print(f"| {n:,} × {d:,} | {' | '.join(cells)} |", flush=True)
    print_ratios(results)
    if not sys.argv[1:]:
        record("speed", results)


if __name__ == "__main__":
    main()
