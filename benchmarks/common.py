"""What the benchmark scripts share: the tables, the rivals, timing and result files."""

import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import minimize_scalar
from scipy.special import expit

from pacblend._losses import BinaryBrier, Brier, Squared
from pacblend._solvers.simplex import minimise_quadratic

HERE = Path(__file__).parent
DATA = Path(os.environ.get("PACBLEND_DATA", HERE / "data"))  # written by make_tables.py


@dataclass
class Population:
    """A table that stands for a population: draw rows from it, and take true risks on all of it."""

    name: str
    task: str
    columns: list
    predictions: np.ndarray  # (rows, models), or (rows, models, classes); features under linear/
    y: np.ndarray  # class numbers for multiclass tables
    y_range: tuple | None

    def draw(self, n, seed):
        rows = np.random.default_rng([seed, n]).integers(len(self.y), size=n)
        return self.predictions[rows], self.y[rows]

    def clipped(self):
        predictions, y = (np.clip(a, *self.y_range) for a in (self.predictions, self.y))
        return Population(self.name, self.task, self.columns, predictions, y, self.y_range)


def populations(*tasks, wide=False):
    """The tables of these tasks: "regression", "binary", "multiclass" or "linear"."""
    folder = DATA / ("linear" if tasks == ("linear",) else "tables")
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry["task"] not in tasks or entry["name"].endswith("_wide") != wide:
            continue
        table = pq.read_table(folder / entry["file"])
        columns = [name for name in table.column_names if name != "y"]
        values = np.column_stack([table[name].to_numpy() for name in columns]).astype(float)
        y = table["y"].to_numpy()
        if entry["task"] == "multiclass":
            values = values.reshape(len(y), entry["models"], -1)
            y = np.searchsorted(entry["classes"], y)
        else:
            y = y.astype(float)
        y_range = tuple(entry["y_range"]) if "y_range" in entry else None
        yield Population(entry["name"], entry["task"], columns, values, y, y_range)


def greedy_weights(loss, terms, steps=25):
    """Greedy selection with replacement, keeping the best of its steps."""
    counts, total = np.zeros(terms.shape[2]), np.zeros((*terms.shape[:2], 1))
    best, least = None, np.inf
    for step in range(1, steps + 1):
        risks = loss.value((total + terms) / step).mean(axis=0)
        pick = risks.argmin()
        counts[pick] += 1
        total += terms[:, :, [pick]]
        if risks[pick] < least:
            best, least = counts / step, risks[pick]
    return best


def ideal_holdout(losses, delta):
    """The betting bound at the one stake that is best in hindsight."""

    def level(logit):
        stake = expit(logit)
        growth = np.log1p(-stake * losses).sum() + math.log(delta)
        return -math.expm1(growth / len(losses)) / stake

    return minimize_scalar(level, bounds=(-8, 12), method="bounded").fun


def quadratic_loss(table, ranged=False):
    if table.task == "regression":
        return Squared(table.y_range if ranged else None)
    return BinaryBrier() if table.task == "binary" else Brier()


def second_moments(terms):
    """The matrix whose quadratic form is a blend's risk, and the best convex weights."""
    flat = terms.reshape(-1, terms.shape[2])
    moments = flat.T @ flat / len(terms)
    return moments, minimise_quadratic(moments).weights


def synthetic(n, d, seed=0, dtype=np.float64):
    """Predictions with correlated errors: five shared factors plus noise of each model's own."""
    models = np.random.default_rng(0)
    loadings, spreads = models.normal(0.3, 0.3, (5, d)), models.uniform(0.3, 1.0, d)
    rng = np.random.default_rng([1, seed])
    y, predictions = rng.normal(size=n), np.empty((n, d), dtype)
    step = max(1, 1_000_000 // d)
    for start in range(0, n, step):
        truth = y[start : start + step, None]
        shared = rng.normal(size=(len(truth), 5)) @ loadings
        predictions[start : start + step] = truth + shared + spreads * rng.normal(size=shared.shape)
    return predictions, y


def best_time(function, repeats=5):
    """Seconds: the best of five, after one warm-up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def metered(*arguments, repeats=1):
    """Of new Python processes: the best time, the largest peak memory, and what was printed."""
    # A child's peak memory starts from its parent's, so a small process stands between them.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000, file=sys.stderr)"
    )
    command = [sys.executable, "-S", "-c", meter, sys.executable, *map(str, arguments)]
    times, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        peaks.append(float(done.stderr.splitlines()[-1]))
    return {"seconds": min(times), "MB": max(peaks)}, done.stdout


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def record(name, results):
    """Keep a run's raw figures in results/."""
    text = json.dumps(results, indent=1, default=lambda value: value.tolist())
    (HERE / "results" / f"{name}.json").write_text(text + "\n")
