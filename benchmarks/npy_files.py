"""A fit on one .npy file for each model, against loading them and P.T @ P.

Usage: python benchmarks/npy_files.py [ROWS]. The command runs in this process, so start-up is left
out, and on one thread as the product does. Its time includes reading the target from train.csv.
"""

import io
import sys
import tempfile
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import best_time, record, synthetic
from threadpoolctl import threadpool_limits

from pacblend._cli import main as pacblend

MODELS = 50


def write_files(folder, rows):
    predictions, y = synthetic(rows, MODELS)
    train = pa.table({"id": np.arange(rows), "fold": np.arange(rows) % 5, "y": y})
    pyarrow.csv.write_csv(train, folder / "train.csv")
    for j in range(MODELS):
        np.save(folder / f"oof_m{j}.npy", predictions[:, j])
    return folder / "train.csv", sorted(folder.glob("oof_*.npy"))


def bare(files):
    predictions = np.array([np.load(path) for path in files]).T  # the layout that stacks fastest
    return predictions.T @ predictions


def fit(train, files, *flags):
    with redirect_stdout(io.StringIO()):
        assert pacblend(["fit", str(train), *map(str, files), "--target", "y", *flags]) == 0


def allocated(job):
    """The most bytes that NumPy held at once. The mapped files, the one copy, are not counted."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(rows=1_000_000):
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        train, files = write_files(Path(folder), rows)
        jobs = {
            "load and P.T @ P": lambda: bare(files),
            "fit --fold": lambda: fit(train, files, "--fold", "fold"),
            "fit --fold --trust-folds": lambda: fit(
                train, files, "--fold", "fold", "--trust-folds"
            ),
        }
        results = {
            name: {"seconds": best_time(job), "copies": allocated(job) / (8 * rows * MODELS)}
            for name, job in jobs.items()
        }
    for name, run in results.items():
        run["ratio"] = run["seconds"] / results["load and P.T @ P"]["seconds"]
        print(
            f"{name:26} {run['seconds']:6.2f} s {run['ratio']:5.2f} x {run['copies']:5.2f} copies"
        )
    record("npy_files", {"rows": rows, "models": MODELS} | results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
