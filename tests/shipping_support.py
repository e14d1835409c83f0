"""Saved predictors of every kind, with new rows for each, and engines to run their SQL in."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import warnings
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from core_support import class_table, named, table

from pacblend import BlendClassifier, BlendRegressor, RobustLinearRegression, certify

LABELS = np.array(["cat", "dog's", "né"])


def _numbers(rows, seed):
    predictions, y = table(2 * rows, 4, noise=0.15)
    return pd.DataFrame(named(predictions))[seed::2].reset_index(drop=True), y[seed::2]


def _counts(rows, seed):
    frame, y = _numbers(rows, seed)
    return np.exp(frame), np.random.default_rng(seed).poisson(np.exp(y))


def _chances(rows, seed):
    chances, y = class_table(rows, 3, 2, seed)
    return pd.DataFrame(named(chances[:, :, 1])), y


def _per_class(classes):
    def draw(rows, seed):
        chances, y = class_table(rows, 3, classes, seed)
        names = [f"m{j}:{label}" for j in range(3) for label in LABELS[:classes]]
        return pd.DataFrame(chances.reshape(rows, -1).round(3), columns=names), LABELS[y]

    return draw


def _votes(labels):
    def draw(rows, seed):
        chances, y = class_table(rows, 4, len(labels), seed)
        return pd.DataFrame(named(labels[chances.argmax(axis=2)])), labels[y]

    return draw


def _with_gaps(draw, per_model=1):
    def gappy(rows, seed):
        frame, y = draw(rows, seed)
        gone = np.random.default_rng(seed).random((rows, frame.shape[1] // per_model)) < 0.3
        gone[gone.all(axis=1), 0] = False
        return frame.mask(gone.repeat(per_model, axis=1)), y

    return gappy


def _given(weights, **options):
    return lambda X, y: certify(X, y, weights, fresh=True, **options).blend


def _positive(rows, seed):
    frame, y = _numbers(rows, seed)
    return np.exp(3 * frame), np.exp(3 * y)


def _grades(rows, seed):
    frame, y = _numbers(rows, seed)
    return 4 * frame, (4 * y).round()


def _bent(draw):
    """Every model has the same fault, which only a correction can mend."""

    def bent(rows, seed):
        frame, y = draw(rows, seed)
        return 0.1 + frame.abs() ** 1.5 / 2, y

    return bent


def _timid(rows, seed):
    frame, y = _per_class(3)(rows, seed)
    return (frame + 1) / 4, y


def _margins(rows, seed):
    frame, y = _chances(rows, seed)
    return frame.assign(m2=3 * y - 1.5 + np.random.default_rng(seed).normal(size=rows)), y


CONTEXT = ["region", "age"]


def _regions(rows, seed):
    """New rows have a region that the fit never saw, and both have gaps."""
    (frame, y), rng = _numbers(rows, seed), np.random.default_rng(seed)
    region, age = rng.choice(["N", "it's", "7", f"new {seed}", None], rows), rng.normal(size=rows)
    frame = frame.add(0.3 * (region == "N") + 0.1 * np.abs(age), axis=0)
    return frame.assign(region=region, age=np.where(rng.random(rows) < 0.1, np.nan, age)), y


def _for_fold_averages(frame, y):
    noise = np.random.default_rng(0).normal(0, 0.12, (3, len(y)))
    test = [frame.assign(m3=frame["m3"] + copy) for copy in noise]
    return BlendRegressor("auto").fit(
        0.5 * frame, y, folds=np.arange(len(y)) % 3, test=[0.5 * copy for copy in test]
    )


PLAIN = "progressive"
RANGE = {"y_range": (0, 1)}
KINDS = {
    "plain": (_numbers, BlendRegressor(PLAIN).fit),
    "clipped": (_numbers, BlendRegressor(PLAIN, **RANGE).fit),
    "pinball": (_numbers, BlendRegressor(PLAIN, loss="pinball", quantile=0.8).fit),
    "poisson": (_counts, BlendRegressor(PLAIN, loss="poisson").fit),
    "free": (_numbers, _given([1.5, -0.75, 0, 0.5], intercept=-0.125, **RANGE)),
    "signed": (_numbers, BlendRegressor("signed", **RANGE).fit),
    "envelope": (_numbers, BlendRegressor("signed").fit),
    "indirect": (_numbers, BlendRegressor("indirect-mixture", holdout=0.7, **RANGE).fit),
    "absent": (_with_gaps(_numbers), BlendRegressor(PLAIN, absent="mean", **RANGE).fit),
    "absent-signed": (_with_gaps(_numbers), BlendRegressor("signed", absent="mean").fit),
    "brier": (_chances, BlendClassifier(PLAIN).fit),
    "threshold": (_chances, BlendClassifier(PLAIN, threshold=0.3).fit),
    "log": (_chances, BlendClassifier(PLAIN, loss="log", smoothing=0.02).fit),
    "two-columns": (_with_gaps(_per_class(2), 2), BlendClassifier(PLAIN, absent="mean").fit),
    "three-classes": (_per_class(3), BlendClassifier(PLAIN).fit),
    "log-absent": (
        _with_gaps(_per_class(3), 3),
        BlendClassifier(PLAIN, loss="log", absent="mean").fit,
    ),
    "vote": (_votes(LABELS), _given([0.25] * 4, loss="vote")),
    "vote-close": (_votes(np.arange(3)), _given([0.1, 0.2, 0.3, 0.4], loss="vote")),
    "vote-true": (_votes(np.array([False, True])), _given([0.4, 0.3, 0.3, 0], loss="vote")),
    "abstain": (_with_gaps(_votes(LABELS)), _given([0.5, 0.3, 0, 0.2], loss="vote", absent="mean")),
    "regression": (_numbers, RobustLinearRegression().fit),
    "rmsle": (_positive, BlendRegressor(PLAIN, metric="rmsle").fit),
    "mape": (_positive, BlendRegressor(PLAIN, metric="mape").fit),
    "class-cuts": (_per_class(3), BlendClassifier(PLAIN, metric="kappa").fit),
    "class-factors": (_per_class(3), BlendClassifier(PLAIN, metric="f1").fit),
}
#: Those whose new rows are not scored as certify scores them.
OTHERS = {
    "grades": (_grades, BlendRegressor(PLAIN, metric="kappa").fit),
    "corrected": (_bent(_numbers), BlendRegressor("auto").fit),
    "corrected-counts": (_bent(_counts), BlendRegressor("auto", loss="poisson").fit),
    "corrected-rmsle": (_bent(_positive), BlendRegressor("auto", metric="rmsle").fit),
    "corrected-odds": (_bent(_chances), BlendClassifier("auto").fit),
    "corrected-classes": (_timid, BlendClassifier("auto", loss="log").fit),
    "corrected-margins": (_margins, BlendClassifier("auto").fit),
    "corrected-context": (_regions, partial(BlendRegressor("auto").fit, context=CONTEXT)),
    "fold-averaged": (_numbers, _for_fold_averages),
}
ALL_KINDS = KINDS | OTHERS


@cache
def fitted(kind):
    draw, fit = ALL_KINDS[kind]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return fit(*draw(400, 0))


def new_rows(kind, rows=200):
    return ALL_KINDS[kind][0](rows, 1)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def in_sqlite(code, frame, name="scores"):
    with sqlite3.connect(":memory:") as engine:
        engine.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, frame.columns))})")
        places = ", ".join("?" * frame.shape[1])
        engine.executemany(f"INSERT INTO {quoted(name)} VALUES ({places})", records(frame))
        found = _frame(engine.execute(code))
    engine.close()
    return found


def in_duckdb(code, frame, name="scores"):
    with duckdb.connect(config={"threads": 1}) as engine:
        engine.register(name, pa.table(frame).append_column("place", [np.arange(len(frame))]))
        return _in_order(_frame(engine.execute(code)))


def postgres_programs():
    """The folder of the server's programs. Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def postgres_server():
    """A new server, which listens only on a socket in its own folder. Yields its `in_postgres`."""
    programs = postgres_programs()
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(folder, user)
        settings = {name: value for name, value in os.environ.items() if name[:2] != "PG"}

        def call(program, *arguments, **options):
            command = [programs / program, *arguments]
            options |= {"cwd": folder, "env": settings, "stdout": subprocess.PIPE}
            return subprocess.run(command, check=True, user=user, **options).stdout

        call(
            "initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )
        listening = f"-c listen_addresses= -k {folder} -F"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", listening)
        flags = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", folder, "-U", "tests", "postgres"]
        try:
            yield partial(in_postgres, partial(call, "psql", *flags))
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def in_postgres(psql, code, frame, name="scores"):
    frame = frame.assign(place=np.arange(len(frame)))
    kinds = {"f": "float8", "i": "bigint", "b": "boolean"}
    columns = ", ".join(f"{quoted(n)} {kinds.get(frame[n].dtype.kind, 'text')}" for n in frame)
    script = (
        f"SET client_encoding = 'UTF8';\nCREATE TEMP TABLE {quoted(name)} ({columns});\n"
        f"COPY {quoted(name)} FROM STDIN CSV;\n{frame.to_csv(index=False, header=False)}\\.\n"
        f"CREATE TEMP VIEW q AS {code};\nSELECT row_to_json(q) FROM q;"
    )
    return _in_order(pd.DataFrame(map(json.loads, psql(input=script.encode()).splitlines())))


def in_python(code, frame, name=None):
    namespace, found = {}, []
    exec(code, namespace)
    for cells in records(frame):
        row = dict(zip(frame.columns, cells, strict=True))
        try:
            outputs = {"prediction": namespace["predict"](row)}
            if "probabilities" in code.splitlines()[0]:
                chances = namespace["predict"](row, probabilities=True)
                outputs |= {f"probability:{label}": chance for label, chance in chances.items()}
        except ValueError:
            outputs = {"prediction": None}
        found.append(row | outputs)
    return pd.DataFrame(found)


def _in_order(found):
    """A query may give its rows in any order."""
    return found.sort_values("place", ignore_index=True).drop(columns="place")


def _frame(cursor):
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


ENGINES = {"sqlite": in_sqlite, "duckdb": in_duckdb, "python": in_python}
