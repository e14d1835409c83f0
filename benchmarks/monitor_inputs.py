"""How often the check of inputs objects, to sound rows and to a model with a gross fault.

Its limits were set on the tables in TUNED. Pass "tuned" to see only those.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from common import populations, record

from pacblend import BlendClassifier, BlendRegressor

TUNED = {"airport_temperature", "check_time", "diamonds_price", "flight_delay", "life_expectancy"}
TUNED |= {"movie_rating", "runs_batted_in", "crash_death", "diamonds_cut"}
FITTED, NEW, FITS = 3000, 5000, 3


def sound(table, cells, rng):
    """Rows that must pass, each with its kind."""
    level = cells.reshape(*cells.shape[:2], -1)[:, :, -1].mean(axis=1)
    ranked = cells[np.argsort(level)]
    yield "the whole table", table.predictions
    for size in 1, 5, 12, 30, 100, 1000:
        for _ in range(10):
            yield "1 to 1,000 rows", cells[rng.integers(len(cells), size=size)]
    for parts in 2, 5, 20, 100:
        for part in np.array_split(ranked, parts):
            yield "a slice of rows sorted by prediction", part
    centre = cells.mean(axis=1, keepdims=True)
    yield "less noise, as in fold averages", centre + (cells - centre) / 2
    if table.task == "regression":
        for moved in cells + 3 * level.std(), cells * 10, cells / 10, cells - 100 * level.std():
            yield "every model shifted or scaled", moved


def faults(table, column, rng):
    """Each takes one model's predictions."""
    yield "a constant", np.broadcast_to(column.mean(axis=0), column.shape)
    yield "another column's rows", rng.permutation(column)
    if table.task == "regression":
        yield "zeros", 0 * column
        yield "the log scale", np.log1p(np.abs(column))
        yield "100 times too large", 100 * column
    else:
        yield "classes swapped", 1 - column if column.ndim == 1 else column[:, ::-1]


def objection(blend, cells):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        blend.predict(cells)
    return " ".join(str(warning.message) for warning in caught)


if __name__ == "__main__":
    tallies = defaultdict(lambda: defaultdict(list))
    for table in populations("regression", "binary", "multiclass"):
        if "tuned" in sys.argv and table.name not in TUNED:
            continue
        tally = tallies["tuned" if table.name in TUNED else "held back"]
        for seed in range(FITS):
            kind = BlendRegressor if table.task == "regression" else BlendClassifier
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                blend = kind("auto").fit(*table.draw(FITTED, seed))
            cells, rng = table.draw(NEW, seed)[0], np.random.default_rng(seed)
            for name, rows in sound(table, cells, rng):
                tally[f"refused: {name}"].append(bool(said := objection(blend, rows)))
                if said:
                    print(table.name, name, len(rows), said[:200])
            for j in np.argsort(-blend.weights_)[:2]:
                for name, column in faults(table, cells[:, j], rng):
                    broken = cells.copy()
                    broken[:, j] = column
                    said = objection(blend, broken)
                    tally[f"named alone: {name}"].append(
                        f"'x{j}'" in said and said.count("'x") == 1
                    )
                    if not tally[f"named alone: {name}"][-1]:
                        print(table.name, name, j, said[:200] or "missed")
    results = {
        part: {name: [sum(found), len(found)] for name, found in tally.items()}
        for part, tally in tallies.items()
    }
    print(results)
    record("monitor_inputs", results)
