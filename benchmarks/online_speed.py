"""The online blend's time beside a fixed blend's, and its time and memory on a long file.

An argument sets the long file's rounds, 1,000 by default, each of 10,000 series and 10 models.
"""

import copy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, best_time, metered, record, synthetic

from pacblend import BlendRegressor, OnlineBlend, load

SERIES, MODELS, ROUNDS = 10_000, 10, int(sys.argv[1]) if sys.argv[1:] else 1000


def rows(time, series):
    P, y = synthetic(len(time), MODELS, seed=int(time[0] * SERIES + series[0]))
    return pa.table(
        {"time": time, "series": series, "y": y} | {f"m{j}": p for j, p in enumerate(P.T)}
    )


def write(path, rounds, by_series):
    with pq.ParquetWriter(
        path, rows([0], [0]).schema, compression=None, use_dictionary=False
    ) as file:
        for start in range(0, rounds * SERIES, 100_000):
            places = start + np.arange(100_000)
            keys = np.divmod(places, rounds)[::-1] if by_series else np.divmod(places, SERIES)
            file.write_table(rows(*keys))


def tracked(folder, rounds, by_series=False):
    table, state = Path(folder, "table.parquet"), Path(folder, "state.json")
    write(table, rounds, by_series)
    flags = ["--target", "y", "--time", "time", "--series", "series", "--out", state]
    figures, _ = metered("-m", "pacblend", "track", table, *flags, repeats=2)
    blend, more = load(state), rows(np.full(SERIES, rounds), np.arange(SERIES)).to_pandas()
    found = {
        "rounds": rounds,
        "sorted_by": "series" if by_series else "time",
        **figures,
        "file_mb": table.stat().st_size / 2**20,
        "state_mb": state.stat().st_size / 2**20,
        "one_more_round_seconds": best_time(lambda: copy.copy(blend).update(more)),
    }
    print(found)
    return found


prices = pd.read_parquet(DATA / "forecasts" / "epf_de.parquet")
P = prices.drop(columns=["time", "hour", "y"])
online = best_time(lambda: OnlineBlend().fit(P, prices.y, prices.time).gain_)
fixed = best_time(lambda: BlendRegressor().fit(P, prices.y))
results = {"epf_de": {"online_seconds": online, "fixed_seconds": fixed, "ratio": online / fixed}}
print(results)
with tempfile.TemporaryDirectory() as folder:
    results["long"] = [tracked(folder, rounds) for rounds in sorted({10, 100, ROUNDS})]
    results["long"].append(tracked(folder, 100, by_series=True))
record("online_speed", results)
