"""The time, memory and state of `pacblend track`, as the series, rounds and models grow."""

import copy
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import best_time, metered, record, synthetic

from pacblend import load

# Series, rounds and models.
SHAPES = (10_000, 8, 7), (100_000, 8, 7), (10_000, 100, 7), (10, 200, 50), (10, 200, 500)


def rows(series, rounds, models):
    time, name = np.divmod(np.arange(rounds.start * series, rounds.stop * series), series)
    P, y = synthetic(len(time), models, seed=rounds.start)
    keys = {"time": time, "series": name, "y": y}
    return pa.table(keys | {f"m{j}": p for j, p in enumerate(P.T)})


def tracked(folder, series, rounds, models):
    table, state = Path(folder, "table.parquet"), Path(folder, "state.json")
    state.unlink(missing_ok=True)
    pq.write_table(rows(series, range(rounds), models), table, row_group_size=100_000)
    flags = ["--target", "y", "--time", "time", "--series", "series", "--delay", 1, "--out", state]
    figures, _ = metered("-m", "pacblend", "track", table, *flags, repeats=2)
    blend, more = load(state), rows(series, range(rounds, rounds + 1), models).to_pandas()
    found = {
        "series": series,
        "rounds": rounds,
        "models": models,
        **figures,
        "state_mb": state.stat().st_size / 2**20,
        "one_more_round_seconds": best_time(lambda: copy.copy(blend).update(more), 2),
    }
    print(found, flush=True)
    return found


with tempfile.TemporaryDirectory() as folder:
    record("online_speed", [tracked(folder, *shape) for shape in SHAPES])
