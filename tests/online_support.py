"""Forecasts over time, made up for the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import norm

LEVELS = (0.1, 0.5, 0.9)
CASES = ("squared", "absolute", "pinball", "brier", "log", "brier classes", "log classes")


def forecasts(case="squared", rounds=40, series=3, models=4, absent=0.15, seed=0):
    """The estimator's parameters, and P, y, time and series. The last model joins late."""
    rng, loss, rows = np.random.default_rng(seed), case.split()[0], rounds * series
    time, names = np.repeat(np.arange(rounds), series), np.tile(np.arange(series), rounds)
    signal = rng.normal(size=(rows, 3))
    guesses = (
        signal[:, None] + rng.normal(size=(rows, models, 3)) * np.linspace(0.3, 1, models)[:, None]
    )
    P, y = (
        guesses[:, :, 0] * (1 + names[:, None]),
        (signal[:, 0] + rng.normal(0.2, 0.3, rows)) * (1 + names),
    )
    if case.endswith("classes"):
        P, y = (
            softmax(2 * guesses, axis=2),
            (2 * signal + rng.gumbel(size=(rows, 3))).argmax(axis=1),
        )
    elif loss in ("brier", "log"):
        P, y = expit(P), rng.uniform(size=rows) < expit(y)
    elif loss == "pinball":
        P = P[:, :, None] + norm.ppf(LEVELS) * rng.uniform(0.2, 2, (rows, models, 1))
    if absent:
        gaps = rng.uniform(size=(rows, models)) < absent
        gaps[:, 0], gaps[time < rounds // 2, -1] = False, True
        P[gaps] = np.nan
    parameters = {"loss": loss, "quantile": LEVELS if loss == "pinball" else None}
    return parameters, P, y.astype(float), time, names


def wide(rounds=30, **options):
    _, P, y, time, series = forecasts(rounds=rounds, **options)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(time, "D")
    keys = {"day": days.strftime("%Y-%m-%d"), "shop": [f"0{s}" for s in series], "y": y}
    return pd.DataFrame(keys | dict(zip("abcd", P.T, strict=True)))


def nixtla(cutoffs=25, horizon=3, dates=True, seed=0):
    """As statsforecast's cross_validation gives it: by series, then cutoff, then date."""
    rng = np.random.default_rng(seed)
    truth = 50 + rng.normal(size=(3, cutoffs + horizon + 1)).cumsum(axis=1)
    series, cutoff, step = np.indices((3, cutoffs, horizon)).reshape(3, -1)
    ds, y = cutoff + step + 1, truth[series, cutoff + step + 1]
    when = pd.date_range("2020-01-01", periods=ds.max() + 1, freq="MS") if dates else np.arange(99)
    frame = {"unique_id": [f"s{s}" for s in series], "ds": when[ds], "cutoff": when[cutoff], "y": y}
    for name, spread in ("Naive", 2.0), ("Theta", 1.0), ("ETS", 1.3):
        point = y + spread * rng.normal(size=len(y))
        frame |= {name: point, f"{name}-lo-80": point - spread, f"{name}-hi-80": point + spread}
    return pd.DataFrame(frame)


KEYS = ("--target", "y", "--time", "day", "--series", "shop", "--delay", 1)
RESUME = ("--resume", "s.json", "--out", "s.json")


def figures(result):
    """Of what --json prints, all that must not depend on how the rows were fed."""
    bands = result.get("bands")
    names = (
        "weights",
        "estimate",
        "improvement",
        "gain",
        "models",
        "plain_mean",
        "rounds",
    )
    return [result[name] for name in (*names, "rows", "waiting")] + (
        figures(bands) if bands else []
    )


def said(result):
    return " ".join(result["notes"])


def read(source):
    """With every float exactly as it was written."""
    cells = pd.read_csv(source, dtype=str)
    floats = [n for n in cells if n == "value" or n.startswith(("prediction", "probability"))]
    return cells.assign(**{name: cells[name].map(float) for name in floats})


def backtest(cutoffs, noise, series=30, seed=0):
    """A Nixtla frame of horizon 7. ``noise`` has each model's error size, overall or by series."""
    rng = np.random.default_rng(seed)
    truth = 100 + 5 * np.random.default_rng(1).normal(size=(series, 99))
    grid = np.meshgrid(cutoffs, range(series), range(1, 8), indexing="ij")
    cutoff, code, step = (axis.ravel() for axis in grid)
    keys = {"unique_id": [f"s{c}" for c in code], "ds": cutoff + step, "cutoff": cutoff}
    table = pd.DataFrame(keys | {"y": truth[code, cutoff + step]})
    for name, size in noise.items():
        table[name] = table.y + np.broadcast_to(size, series)[code] * rng.normal(size=len(code))
    return table
