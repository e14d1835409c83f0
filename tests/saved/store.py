"""Store what this version writes, for every later one to open: ``python tests/saved/store.py``.

Run it once for each format. What it has written for a released format is never made again.
"""

import contextlib
import io
import json
import pickle
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import pacblend
from pacblend import BlendClassifier, BlendRegressor, Monitor, OnlineBlend, rules
from pacblend._cli import main
from pacblend._saved import FORMAT

HERE = Path(__file__).parent
MODELS = list("abcd")
FIT = "fit numbers.csv --target y --method progressive"
ANNOTATED = "fit annotated.csv --target y --method progressive --models a b c d"
COMMANDS = [
    FIT,
    f"{FIT} --range 0 100",
    f"{FIT} --coverage 0.95",
    f"{FIT} --baseline a",
    f"{FIT} --baseline a --ignore a --range 0 100",
    f"{FIT} --max-models 2",
    f"{FIT} --holdout 0.3",
    f"{FIT} --loss absolute",
    f"{FIT} --quantile 0.9",
    f"{FIT} --loss poisson",
    f"{FIT} --absent mean --seed 7 --delta 0.1",
    f"{FIT} --time-ordered",
    f"{FIT} --out-of-fold",
    f"{FIT} --loss squared --metric rmse mae r2",
    f"{ANNOTATED} --group shop",
    f"{ANNOTATED} --weight w",
    f"{ANNOTATED} --by region",
    f"{ANNOTATED} --fold fold",
    "fit numbers.csv --target y --method signed",
    "fit numbers.csv --target y --method signed --range 0 100",
    "fit numbers.csv --target y --method greedy",
    "fit numbers.csv --target y --method star --range 0 100",
    "fit numbers.csv --target y --method mixture --range 0 100",
    "fit binary.csv --target y --method progressive",
    "fit binary.csv --target y --method progressive --loss log --baseline a",
    "fit binary.csv --target y --method progressive --threshold f1",
    "fit classes.csv --target label --method progressive",
    "fit classes.csv --target label --method progressive --loss log",
    "fit votes.csv --target label --method progressive",
    "certify numbers.csv --target y --weights weights.json",
    "certify numbers.csv --target y --weights weights.json --range 0 100",
    "certify numbers.csv --target y --weights weights.json --fresh --baseline a",
    "compare numbers.csv --target y --methods progressive best uniform",
    "regress numbers.csv --target y",
    "bound --risk 0.1 --kl 5 --n 1000",
    "track backtest-1.csv --target y",
    "track daily-1.csv --target y --time day --delay 1 --baseline a",
]
# Each saves a file under the name that it is listed by.
STATES = {
    "blend": f"{FIT} --baseline a --out",
    "signed": "fit numbers.csv --target y --method signed --out",
    "groups": f"{ANNOTATED} --group shop --by region --loss squared --metric rmse mae --out",
    "folds": f"{ANNOTATED} --fold fold --out",
    "classes": "fit classes.csv --target label --loss log --out",
    "regression": "regress numbers.csv --target y --out",
    "track-backtest": "track backtest-1.csv --target y --out",
    "track-daily": "track daily-1.csv --target y --time day --delay 2 --loss absolute --out",
    "monitor-timed": "monitor {folder}/blend.json watch-1.csv --target y --time day --state",
    "monitor-untimed": "monitor {folder}/blend.json numbers.csv --target y --state",
}


def table(name):
    return pd.read_csv(HERE / "tables" / f"{name}.csv")


def run(command):
    """What a command prints with --json, when it is run among the tables."""
    printed = io.StringIO()
    with contextlib.chdir(HERE / "tables"), contextlib.redirect_stdout(printed):
        status = main([*shlex.split(command), "--json"])
    assert status in (0, 3), command
    return json.loads(printed.getvalue())


def estimators():
    """Fitted, each with a table that it can predict."""
    rows, more, binary, classes = map(table, ("numbers", "annotated", "binary", "classes"))
    X, y, chances = rows[MODELS], rows["y"], binary[list("abc")]
    yield "regressor", BlendRegressor().fit(X, y, baseline="a"), X
    yield "signed", BlendRegressor("signed", absent="mean").fit(X, y), X
    weighted = {"sample_weight": more["w"], "groups": more["shop"]}
    yield "weighted", BlendRegressor(loss="poisson").fit(X, y, **weighted), X
    yield "folds", BlendRegressor().fit(X, y, folds=more["fold"]), X
    yield "prior", BlendRegressor(rules.Gibbs(prior=[4, 3, 2, 1])).fit(X, y), X
    for rule in ("mixture", "indirect-mixture", "mirror-descent"):
        yield rule, BlendRegressor(rule, y_range=(0, 100)).partial_fit(X[:40], y[:40]), X
    yield "threshold", BlendClassifier(threshold="f1").fit(chances, binary["y"]), chances
    cube = classes.filter(like=":")
    yield "classes", BlendClassifier(loss="log").fit(cube, classes["label"]), cube
    yield "certified", pacblend.certify(X, y, [0.5, 0.3, 0.2, 0], fresh=True), X
    yield "comparison", pacblend.compare(X, y, methods=["progressive", "best"]), X
    yield "regression", pacblend.RobustLinearRegression().fit(X, y), X
    models = [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=2, random_state=0))]
    yield "stack", pacblend.CertifiedStackingRegressor(models).fit(X, y), X
    models = [("line", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]
    stack = pacblend.CertifiedStackingClassifier(models)
    yield "stack-classifier", stack.fit(chances, binary["y"]), chances


def running():
    """States that go on, each with the arguments of its next update."""
    yield "online-backtest", OnlineBlend().fit(table("backtest-1")), (table("backtest-2"),)
    early, late = (table(f"daily-{k}") for k in (1, 2))
    X, y, later = early[MODELS].to_numpy(), early["y"].to_numpy(), late[MODELS].to_numpy()
    yield "online-arrays", OnlineBlend().fit(X, y), (later, late["y"].to_numpy())
    quantiles, levels = np.stack([X - 2, X + 2], axis=2), (0.2, 0.8)
    more = np.stack([later - 2, later + 2], axis=2), late["y"].to_numpy()
    yield "online-quantiles", OnlineBlend("pinball", quantile=levels).fit(quantiles, y), more
    classes = table("classes")
    cube = classes.filter(like=":").to_numpy().reshape(-1, 3, 3)
    codes = np.unique(classes["label"], return_inverse=True)[1]
    more = cube[60:90], codes[60:90]
    yield "online-classes", OnlineBlend("brier").fit(cube[:60], codes[:60]), more
    rows, quiet, shifted = map(table, ("numbers", "watch-1", "watch-2"))
    blend = BlendRegressor().fit(rows[MODELS], rows["y"])
    first, second = ((days[MODELS], days["y"], days["day"]) for days in (quiet, shifted))
    yield "monitor-timed", Monitor(blend).update(*first), second
    yield "monitor-untimed", Monitor(blend).update(*first[:2]), second[:2]
    yield "monitor-alarmed", Monitor(blend).update(*second[:2]), first[:2]


def facts(found):
    """What must come back with a stored object, as plain values."""
    found = getattr(found, "blend", found)
    names = ("weights_", "coef_", "estimate_", "threshold_", "alarm_", "evidence_")
    values = {name: getattr(found, name, None) for name in names}
    values["cv_predictions_"] = getattr(found, "cv_predictions_", None)
    for name, part in (("certificate_", "upper"), ("gain_", "lower"), ("improvement_", "share")):
        values[name] = getattr(getattr(found, name, None), part, None)
    return {name: np.asarray(value).tolist() for name, value in values.items() if value is not None}


def store():
    folder = HERE / f"states-{FORMAT}"
    folder.mkdir()
    known = {"commands": {command: run(command) for command in COMMANDS}, "files": {}}
    for name, command in STATES.items():
        path = folder / f"{name}.json"
        known["files"][name] = run(f"{command.format(folder=folder)} {path}")
    for name, fitted, X in estimators():
        predicted = getattr(fitted, "blend", fitted).predict(X[:20]).tolist()
        record = {"object": fitted, "facts": facts(fitted), "predicted": predicted}
        record["X"] = X[:20].to_dict("list")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(record))
    for name, state, more in running():
        record = {"object": pickle.loads(pickle.dumps(state)), "facts": facts(state)}
        record["then"] = facts(state.update(*more))
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(record))
    for lock in folder.glob("*.lock"):
        lock.unlink()
    (folder / "printed.json").write_text(json.dumps(known, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pacblend.PacblendWarning)
    store()
