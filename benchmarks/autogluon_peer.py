"""Time AutoGluon's greedy ensemble selection, in the interpreter named by AUTOGLUON_PYTHON.

That interpreter needs `autogluon.core`. It runs this same file, and inherits the thread settings.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def autogluon_seconds(predictions, y, metric, *, quantile=0.5, steps=25, repeats=5, cpu=False):
    """Return (seconds, weights): the best of `repeats` fits, after one warm-up.

    `metric` is "root_mean_squared_error", "mean_absolute_error", "pinball_loss" (at `quantile`)
    or "log_loss". `predictions` is (rows, models), or (rows, models, classes). Only the fit is
    timed: by the wall clock or, with `cpu`, by processor time.
    """
    if "AUTOGLUON_PYTHON" not in os.environ:
        sys.exit("Set AUTOGLUON_PYTHON to an interpreter that has autogluon.core installed.")
    task = {"metric": metric, "quantile": quantile, "steps": steps, "repeats": repeats, "cpu": cpu}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npz"
        np.savez(path, predictions=predictions, y=y)
        command = [os.environ["AUTOGLUON_PYTHON"], __file__, path, json.dumps(task)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, weights = json.loads(output.splitlines()[-1])
    return seconds, np.array(weights)


def _measure(predictions, y, metric, quantile, steps, repeats, cpu):
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    problem = "regression"
    if metric == "log_loss":
        problem = "binary" if predictions.ndim == 2 else "multiclass"
    elif metric == "pinball_loss":
        problem, predictions = "quantile", predictions[:, :, None]
    models = list(np.ascontiguousarray(np.moveaxis(predictions, 1, 0)))
    clock, times = time.process_time if cpu else time.perf_counter, []
    for _ in range(1 + repeats):
        selection = EnsembleSelection(
            steps, problem, get_metric(metric, problem), quantile_levels=[quantile]
        )
        start = clock()
        selection.fit(models, y)
        times.append(clock() - start)
    return min(times[1:]), selection.weights_.tolist()


if __name__ == "__main__":
    with np.load(sys.argv[1]) as table:
        print(json.dumps(_measure(table["predictions"], table["y"], **json.loads(sys.argv[2]))))
