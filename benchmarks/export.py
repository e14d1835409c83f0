"""How far exported code's predictions lie from predict's, on real tables and in real engines.

It starts a PostgreSQL server of its own, as the tests do.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE, populations, record

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning, RobustLinearRegression
from pacblend._cli import main

sys.path.append(str(HERE.parent / "tests"))
from shipping_support import ENGINES, postgres_server

FITTED, NEW = 2000, 300


def cases():
    tables = {table.name: table for table in populations("regression", "binary", "multiclass")}

    def rows(name, absent=0.0):
        table = tables[name].clipped() if tables[name].y_range else tables[name]
        cells, y = table.draw(FITTED + NEW, 0)
        cells[np.random.default_rng(0).random(cells.shape[:2]) < absent] = np.nan
        if cells.ndim == 3:
            y = np.array([column.split(":")[1] for column in table.columns])[y]
        return pd.DataFrame(cells.reshape(len(y), -1), columns=table.columns), y

    ranged = {"y_range": tables["hotel_rate"].y_range}
    yield "weighted", BlendRegressor("progressive"), rows("hotel_rate")
    yield "corrected", BlendRegressor("auto"), rows("hotel_rate")
    yield "corrected classes", BlendClassifier("auto", loss="log"), rows("diamonds_cut")
    yield (
        "clipped, with absences",
        BlendRegressor("progressive", absent="mean", **ranged),
        rows("hotel_rate", 0.1),
    )
    yield "signed", BlendRegressor("signed"), rows("hotel_rate")
    frame, y = rows("hotel_rate")
    yield "indirect mixture", BlendRegressor("indirect-mixture", **ranged), (frame.iloc[:, :5], y)
    yield "robust regression", RobustLinearRegression(), (frame.iloc[:, :5], y)
    yield "threshold", BlendClassifier("progressive", threshold="f1"), rows("crash_death")
    yield (
        "classes, with absences",
        BlendClassifier("progressive", loss="log", absent="mean"),
        rows("diamonds_cut", 0.1),
    )
    frame, y = rows("employer_insurance")
    yield "vote", BlendClassifier(loss="vote"), (frame.round().astype(int), y.astype(int))


def measure(model, frame, to, run, folder):
    saved, out = str(folder / "blend.json"), folder / "code"
    model.save(saved)
    assert main(["export", saved, "--to", to, "--table", "scores", "--out", str(out)]) == 0
    found = run(out.read_text("utf-8"), frame)
    values, wanted, wrong = found["prediction"], model.predict(frame), 0
    if hasattr(model, "classes_"):
        wrong = int((values != wanted).sum())
        values, wanted = found.filter(like="probability:"), model.predict_proba(frame)
    error = np.abs(values.to_numpy(float) - wanted) / np.where(wanted == 0, 1, np.abs(wanted))
    return {"relative_error": error.max(), "other_labels": wrong, "bytes": out.stat().st_size}


if __name__ == "__main__":
    warnings.simplefilter("ignore", PacblendWarning)
    results = {}
    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres:
        engines = ENGINES | {"postgres": postgres}
        for name, model, (frame, y) in cases():
            model.fit(frame[:FITTED], y[:FITTED])
            new = frame[FITTED:].reset_index(drop=True)
            results[name] = {
                to: measure(model, new, to, run, Path(folder)) for to, run in engines.items()
            }
            print(
                name,
                model.corrected_ if hasattr(model, "corrected_") else "",
                results[name],
                flush=True,
            )
    record("export", results)
