"""Time the reader against bare pyarrow. Usage: python benchmarks/reading.py [ROWS]"""

import sys
import tempfile
from collections import deque
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from common import best_time, record, synthetic

from pacblend._data.roles import Roles, find_roles
from pacblend._tables import ReadOptions, open_table

COLUMNS = 30


def write_files(folder, rows):
    predictions, y = synthetic(rows, COLUMNS - 1)
    columns = {"y": y} | {f"m{j}": predictions[:, j] for j in range(COLUMNS - 1)}
    table = pa.table({name: np.round(values, 6) for name, values in columns.items()})
    pyarrow.csv.write_csv(table, folder / "table.csv")
    pq.write_table(table, folder / "table.parquet", use_dictionary=False)
    return folder / "table.csv", folder / "table.parquet"


def ours(path, whole):
    """All that a command does: open the file, choose the models, and read them."""
    table = open_table([path], ReadOptions())
    names = ["y", *find_roles(table, Roles("y")).models]
    return table.read(names) if whole else deque(table.batches(names), 0)


def main(rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        text, parquet = write_files(Path(folder), rows)
        jobs = {
            "csv, pyarrow": lambda: pyarrow.csv.read_csv(text),
            "csv, read": lambda: ours(text, whole=True),
            "csv, batches": lambda: ours(text, whole=False),
            "parquet, pyarrow": lambda: deque(pq.ParquetFile(parquet).iter_batches(), 0),
            "parquet, batches": lambda: ours(parquet, whole=False),
        }
        seconds = {name: best_time(task) for name, task in jobs.items()}
    ratios = {name: s / seconds[name.split(",")[0] + ", pyarrow"] for name, s in seconds.items()}
    for name in jobs:
        print(f"{name:18} {seconds[name]:7.3f} s {ratios[name]:6.2f} x")
    settings = {"rows": rows, "columns": COLUMNS, "threads": pa.cpu_count()}
    record("reading", settings | {"seconds": seconds, "ratios": ratios})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
