"""The time and memory of monitoring 1,000,000 new rows, beside those of predicting them."""

import contextlib
import io
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import best_time, record, synthetic

from pacblend import BlendRegressor, Monitor
from pacblend._cli import main

ROWS = 1_000_000


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def in_python(blend, predictions, y):
    times = np.arange(ROWS)

    def watch(rows, time):
        return lambda: Monitor(blend).update(predictions[:rows], y[:rows], time)

    plain = best_time(lambda: blend.predict(predictions))
    return {
        "predict_seconds": plain,
        "no_times": best_time(watch(ROWS, None)) / plain,
        "a_time_for_each_row": best_time(watch(ROWS, times)) / plain,
        "a_time_for_1000_rows": best_time(watch(ROWS, times // 1000)) / plain,
        "peak_megabytes": {n: peak_megabytes(watch(n, times[:n])) for n in (ROWS // 4, ROWS)},
    }


def as_commands(blend, predictions, y, folder):
    """In this process, so that neither pays for imports."""
    saved, table = str(folder / "blend.json"), str(folder / "new.parquet")
    blend.save(saved)
    columns = {f"x{j}": column for j, column in enumerate(predictions.T)}
    when = np.datetime64("2024-01-01T00:00:00") + np.arange(ROWS)
    pq.write_table(pa.table(columns | {"y": y, "when": when}), table, row_group_size=100_000)

    def seconds(*arguments):
        def run():
            with contextlib.redirect_stdout(io.StringIO()):
                assert main([arguments[0], saved, table, *arguments[1:]]) in (0, 3)

        return best_time(run, 3)

    plain = seconds("predict", "--out", str(folder / "out.parquet"))
    return {
        "predict_seconds": plain,
        "no_times": seconds("monitor") / plain,
        "a_time_for_each_row": seconds("monitor", "--time", "when") / plain,
    }


def measure():
    results = {}
    for models in (5, 30):
        blend = BlendRegressor().fit(*synthetic(10_000, models, seed=1))
        predictions, y = synthetic(ROWS, models)
        results[f"{models} models, {len(blend.used_models_)} used"] = in_python(
            blend, predictions, y
        )
    with tempfile.TemporaryDirectory() as folder:
        results["commands, 30 models"] = as_commands(blend, predictions, y, Path(folder))
    return results


if __name__ == "__main__":
    print(found := measure())
    record("monitor_speed", found)
