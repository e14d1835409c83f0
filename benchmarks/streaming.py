"""The command on large Parquet files: time, peak memory, and one Dask worker against two.

It writes 9 GB to a temporary folder. Every run is a new process with one thread, unless stated.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import record, synthetic
from distributed import LocalCluster

MODELS, GROUP = 30, 1_000_000
REPEATS = int(os.environ.get("REPEATS", 5))
SCAN = """import sys, pyarrow.parquet as pq
for batch in pq.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches(use_threads=False): pass"""
# A child's peak memory starts from its parent's, so a small process stands between them.
METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000, file=sys.stderr)"""


def write(path, rows):
    """With pyarrow's default encoding and compression."""
    names = ["y", *(f"m{j}" for j in range(MODELS))]
    with pq.ParquetWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for seed in range(rows // GROUP):
            predictions, y = synthetic(GROUP, MODELS, seed)
            writer.write_table(pa.table([y, *predictions.T], names=names))
    return path


def run(*arguments):
    """The best time after a warm-up, the largest peak memory in MB, and what was printed."""
    times, peaks = [], []
    for _ in range(1 + REPEATS):
        command = [sys.executable, "-S", "-c", METER, sys.executable, *map(str, arguments)]
        start = time.perf_counter()
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        peaks.append(float(done.stderr.splitlines()[-1]))
    return {"seconds": min(times[1:]), "MB": max(peaks[1:])}, done.stdout


def fit(path, *flags):
    figures, printed = run("-m", "pacblend", "fit", path, "--target", "y", "--json", *flags)
    return figures, np.array(list(json.loads(printed)["weights"].values()))


def main():
    results = {}

    def note(name, figures):
        results[name] = figures
        print(name, figures, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        for rows in (3_000_000, 30_000_000):
            path = write(Path(folder) / f"{rows}.parquet", rows)
            note(f"{rows:,} rows: bare scan", run("-c", SCAN, path)[0])
            for threads in (1, 2):
                figures, weights = fit(path, "--threads", threads)
                note(f"{rows:,} rows: {threads} threads", figures)
        # glibc's default, then what docs/large-tables.md advises
        for pad, workers in product((131_072, 32_000_000), (1, 2)):
            os.environ["MALLOC_TOP_PAD_"] = str(pad)
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=workers, **options) as cluster:
                figures, found = fit(path, "--scheduler", cluster.scheduler_address)
            difference = np.abs(found - weights).max()
            note(
                f"{rows:,} rows: {workers} Dask workers, pad {pad:,}",
                {"seconds": figures["seconds"], "weights differ by": difference},
            )
    record("streaming", results)


if __name__ == "__main__":
    main()
