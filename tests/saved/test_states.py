"""What each released format stored opens whole, and a running state carries on."""

import copy
import io
import json
import pickle
import re
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from saved.store import MODELS, facts, run, running, table

from pacblend import load

FOLDERS = sorted(Path(__file__).parent.glob("states-*"))
PICKLES = [path for folder in FOLDERS for path in sorted(folder.glob("*.pickle"))]
RUNNING = [path for path in PICKLES if path.stem.startswith(("online", "monitor"))]
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore::pacblend.PacblendWarning"
)


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def files(*names):
    return each([folder / f"{name}.json" for folder in FOLDERS for name in names])


def printed_with(path):
    return json.loads(path.with_name("printed.json").read_text())["files"][path.stem]


def assert_as_stored(found, record):
    now = facts(found)
    for name, value in record["facts"].items():
        if name != "weights_" or "X" in record:  # the next round's are a later version's to choose
            np.testing.assert_allclose(now[name], value, rtol=1e-12, err_msg=name)
    if "X" in record:
        predicted = getattr(found, "blend", found).predict(pd.DataFrame(record["X"]))
        if predicted.dtype.kind == "f":
            np.testing.assert_allclose(predicted, record["predicted"], rtol=1e-12)
        else:
            assert predicted.tolist() == record["predicted"]


@pytest.fixture(scope="module")
def next_updates():
    return {name: more for name, _, more in running()}


@each(PICKLES)
def test_a_pickle_opens_whole_and_then_names_no_module_that_could_move(path):
    record = pickle.loads(path.read_bytes())
    assert_as_stored(record["object"], record)
    assert repr(record["object"])
    joblib.dump(record["object"], file := io.BytesIO(), protocol=2)
    assert set(re.findall(rb"cpacblend[\w.]*", file.getvalue())) == {b"cpacblend._pickles"}
    assert_as_stored(joblib.load(io.BytesIO(file.getvalue())), record)


@each(RUNNING)
def test_a_pickled_state_carries_on(path, next_updates):
    record = pickle.loads(path.read_bytes())
    again = copy.deepcopy(record["object"])
    now = facts(record["object"].update(*next_updates[path.stem]))
    assert facts(again.update(*next_updates[path.stem])) == now
    if "alarm_" in now:
        assert now["alarm_"] == record["then"]["alarm_"]
    else:  # a later version may blend otherwise, but not much worse
        assert record["facts"]["estimate_"] != now["estimate_"] < 1.05 * record["then"]["estimate_"]


@each([path for path in PICKLES if path.stem in ("mixture", "mirror-descent")])
def test_a_pickled_rule_takes_more_rows(path):
    blend, rows = pickle.loads(path.read_bytes())["object"], table("numbers")[:80]
    fresh = type(blend)(**blend.get_params()).partial_fit(rows[MODELS], rows["y"])
    blend.partial_fit(rows[MODELS][40:], rows["y"][40:])
    np.testing.assert_allclose(blend.weights_, fresh.weights_)


@files("blend", "signed", "groups", "folds", "classes")
def test_a_saved_blend_keeps_its_statements(path, tmp_path):
    load(path).save(tmp_path / "again.json")
    then = printed_with(path)
    for blend in (load(path), load(tmp_path / "again.json")):
        assert blend.estimate_ == then["estimate"]
        assert blend.improvement_.share == then["improvement"]["share"]
        assert getattr(blend.certificate_, "upper", None) == (then["certificate"] or {}).get(
            "upper"
        )
        assert blend.used_models_.tolist() == then["used_models"]
        assert blend._repr_html_()


@files("track-backtest", "track-daily")
def test_a_saved_online_blend_carries_on(path, tmp_path):
    then, later = printed_with(path), f"{path.stem.removeprefix('track-')}-2"
    assert load(path).estimate_ == pytest.approx(then["estimate"], rel=1e-12)
    now = run(f"track {later}.csv --resume {path} --out {tmp_path / 'state.json'}")
    assert now["rounds"] == then["rounds"] + table(later).filter(["cutoff", "day"]).nunique().item()
    assert load(tmp_path / "state.json").estimate_ == pytest.approx(now["estimate"], rel=1e-12)


@files("monitor-timed", "monitor-untimed")
def test_a_saved_monitor_carries_on(path, tmp_path):
    state, then = shutil.copy(path, tmp_path), printed_with(path)
    blend = path.with_name("blend.json")
    now = run(f"monitor {blend} watch-2.csv --target y --time day --state {state}")
    assert (then["alarm"], now["alarm"]) == (False, True)
    assert now["rows"] == then["rows"] + 300
