"""The command on a large Parquet file, against a bare scan: time and peak memory.

Usage: python benchmarks/streaming.py [MILLIONS OF ROWS] [REPEATS]. It writes 8 GB to a temporary
folder. Every run is a new process with one thread.
"""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from common import metered, record, synthetic

MODELS, GROUP = 30, 1_000_000
SCAN = """import sys, pyarrow.parquet as pq
for batch in pq.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches(use_threads=False): pass"""


def write(path, millions):
    """With pyarrow's default encoding and compression. Row groups repeat, which only saves time."""
    names = ["y", *(f"m{j}" for j in range(MODELS))]
    predictions, y = synthetic(GROUP, MODELS)
    group = pa.table([y, *predictions.T], names=names)
    with pq.ParquetWriter(path, group.schema) as writer:
        for _ in range(millions):
            writer.write_table(group)
    return path


def fit(path, *flags):
    return "-m", "pacblend", "fit", path, "--target", "y", "--json", "--threads", 1, *flags


def main(millions=30, repeats=1):
    with tempfile.TemporaryDirectory() as folder:
        small = write(Path(folder, "small.parquet"), max(1, millions // 10))
        large = write(Path(folder, "large.parquet"), millions)
        os.sync()  # or else writing the files slows the first runs
        metered(*fit(small))  # compiles the kernels, if they are not cached
        results = {
            "bare scan": metered("-c", SCAN, large, repeats=3)[0],
            "progressive": metered(*fit(large, "--method", "progressive"), repeats=repeats)[0],
            "default": metered(*fit(large), repeats=repeats)[0],
            "default, a tenth of the rows": metered(*fit(small))[0],
        }
    for name, run in results.items():
        run["scans"] = run["seconds"] / results["bare scan"]["seconds"]
        print(f"{name:30}{run['seconds']:6.1f} s{run['scans']:5.1f} scans{run['MB']:6.0f} MB")
    record("streaming", {"rows": millions * GROUP} | results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
