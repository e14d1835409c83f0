"""The command on large Parquet files: time, peak memory, and one Dask worker against two.

It writes 8 GB to a temporary folder. Every run is a new process with one thread, unless stated.
Set ROWS for another size, in millions, and REPEATS for the best of other than three runs.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import metered, record, synthetic
from distributed import LocalCluster

MODELS, GROUP = 30, 1_000_000
ROWS, REPEATS = int(os.environ.get("ROWS", 30)) * GROUP, int(os.environ.get("REPEATS", 3))
SCAN = """import sys, pyarrow.parquet as pq
for batch in pq.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches(use_threads=False): pass"""


def write(path, rows):
    """With pyarrow's default encoding and compression. Row groups repeat, which only saves time."""
    names = ["y", *(f"m{j}" for j in range(MODELS))]
    predictions, y = synthetic(GROUP, MODELS)
    group = pa.table([y, *predictions.T], names=names)
    with pq.ParquetWriter(path, group.schema) as writer:
        for _ in range(rows // GROUP):
            writer.write_table(group)
    return path


def fit(path, *flags):
    command = ["-m", "pacblend", "fit", path, "--target", "y", "--json"]
    figures, printed = metered(*command, *flags, repeats=REPEATS)
    return figures, np.array(list(json.loads(printed)["weights"].values()))


def main():
    results = {}

    def note(name, figures):
        results[name] = figures
        print(name, figures, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        small, path = (write(Path(folder) / f"{k}.parquet", n) for k, n in enumerate([GROUP, ROWS]))
        fit(small)  # compiles the kernels, if they are not cached
        note(f"{GROUP:,} rows: one thread", fit(small, "--threads", 1)[0])
        note(f"{ROWS:,} rows: bare scan", metered("-c", SCAN, path, repeats=REPEATS)[0])
        figures, weights = fit(path, "--threads", 1)
        note(f"{ROWS:,} rows: one thread", figures)
        for workers in (1, 2):
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=workers, **options) as cluster:
                figures, found = fit(path, "--scheduler", cluster.scheduler_address)
            difference = np.abs(found - weights).max()
            note(
                f"{ROWS:,} rows: {workers} Dask workers",
                {"seconds": figures["seconds"], "weights differ by": difference},
            )
    record("streaming", results)


if __name__ == "__main__":
    main()
