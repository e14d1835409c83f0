"""Harm that stays under the certificate, and models that are out of line."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from shipping_support import fitted, new_rows

from pacblend import BlendClassifier, BlendRegressor, Monitor, PacblendWarning, load

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


def prices(rows, seed, models="ab"):
    rng = np.random.default_rng(seed)
    mean = rng.normal(100, 10, rows)
    frame = pd.DataFrame({name: mean + rng.normal(0, 3, rows) for name in models})
    return frame, mean + rng.normal(0, 5, rows)


def chances(rows, seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(-1, 2, rows)
    frame = pd.DataFrame({name: expit(score + rng.normal(0, 0.7, rows)) for name in "abc"})
    return frame, np.where(rng.random(rows) < expit(score), "yes", "no")


@cache
def regressor(models="ab", baseline=None):
    """Its range makes the certificate far too loose to see a small harm."""
    blend = BlendRegressor("progressive", y_range=(-400, 600))
    return blend.fit(*prices(3000, 0, models), baseline=baseline)


@cache
def classifier():
    return BlendClassifier("progressive").fit(*chances(3000, 0))


def raised(watch):
    found = watch.summary()
    return {
        name for name, one in (found["guaranteed"] | found["approximate"]).items() if one["alarm"]
    }


def test_a_steady_stream_raises_no_alarm():
    for seed in range(1, 6):
        assert not Monitor(regressor()).update(*prices(5000, seed)).alarm_
        assert not Monitor(classifier()).update(*chances(5000, seed), np.arange(5000)).alarm_


@pytest.mark.parametrize("per_day", [1, 100])
@pytest.mark.parametrize(("move", "side"), [(5.4, "high"), (-5.4, "low")])
def test_a_bias_is_named_dated_and_blamed(move, side, per_day):
    frame, y = prices(6000, 1)
    frame.loc[2000:, "a"] += move
    watch = Monitor(regressor()).update(frame, y, np.arange(6000) // per_day)
    found = watch.summary()
    assert "biased" in raised(watch) <= {"biased", "behind", "worse"}
    assert found["approximate"]["biased"]["direction"] == side
    assert abs(found["began"]["row"] - 2001) <= 200
    first_line = str(watch).splitlines()[0]
    assert f"since about {found['began']['time']}," in first_line
    assert f"biased (too {side})" in first_line
    assert "'a' changed most" in first_line
    assert "approximate" in str(watch)


def test_a_probability_that_drifts_is_a_bias_for_its_class():
    frame, y = chances(5000, 1)
    frame["b"] = (frame["b"] + 0.4).clip(0, 1)
    found = Monitor(classifier()).update(frame, y).summary()["approximate"]["biased"]
    assert (found["direction"], found["class"]) == ("high", "yes")


def test_noisier_targets_are_worse_and_nothing_else():
    frame, y = prices(5000, 1)
    watch = Monitor(regressor()).update(frame, y + np.random.default_rng(2).normal(0, 4.5, 5000))
    assert raised(watch) == {"worse"}
    assert "every model changed" in str(watch)


@pytest.mark.parametrize("baseline", [None, "b"])
def test_a_noisy_model_puts_the_blend_behind_the_other(baseline):
    frame, y = prices(5000, 1)
    frame["a"] += np.random.default_rng(2).normal(0, 6, 5000)
    watch = Monitor(regressor(baseline=baseline)).update(frame, y)
    assert watch.summary()["approximate"]["behind"]["rival"] == "b"
    assert "biased" not in raised(watch)


def test_a_baseline_outside_the_blend_is_watched_where_it_is_given():
    frame, y = prices(3000, 0, "abc")
    blend = BlendRegressor("progressive").fit(frame[["a", "b"]], y, baseline=frame["c"])
    frame, y = prices(2000, 1, "abc")
    frame["c"] = np.where(np.arange(2000) % 9, y + (frame["c"] - y) / 2, np.nan)
    assert Monitor(blend).update(frame, y).summary()["approximate"]["behind"]["rival"] == "c"
    without = Monitor(blend).update(frame[["a", "b"]], y)
    assert not without.alarm_
    assert "lack the baseline 'c'" in str(without)


def test_groups_are_watched_by_their_means():
    frame, y = prices(4000, 0)
    blend = BlendRegressor("progressive", y_range=(-400, 600))
    blend.fit(frame, y, groups=np.arange(4000) // 4)
    (frame, y), groups = prices(4000, 1), np.arange(4000) // 4
    assert not Monitor(blend).update(frame, y, groups=groups).alarm_
    assert "biased" in raised(Monitor(blend).update(frame, y + 2, groups=groups))


def test_a_saved_blend_keeps_its_alarms_and_an_old_one_has_only_the_certificate(tmp_path):
    regressor().save(tmp_path / "blend.json")
    frame, y = prices(2000, 1)
    saved, kept = (
        Monitor(blend).update(frame, y + 3)
        for blend in (load(tmp_path / "blend.json"), regressor())
    )
    assert saved.summary()["approximate"] == kept.summary()["approximate"] != {}
    old = load(Path(__file__).parents[1] / "saved/format-2/intervals.blend.json")
    cells = np.random.default_rng(0).uniform(size=(50, old.n_features_in_))
    assert Monitor(old).update(cells, old.predict(cells)).summary()["approximate"] == {}


def objection(blend, frame):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PacblendWarning)
        blend.predict(frame)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("models", ["ab", "abc", "abcdef"])
@pytest.mark.parametrize(
    "fault",
    [
        np.log1p,
        lambda a: 100 * a,
        lambda a: a / 10,
        lambda a: 0 * a,
        lambda a: 0 * a + 100,
        np.negative,
    ],
)
def test_a_model_out_of_line_is_named(fault, models):
    frame = prices(200, 1, models)[0]
    said = objection(regressor(models), frame.assign(a=fault(frame["a"])))
    assert said.startswith("The model 'a' is")
    assert said.count("The model") == 1


def test_rows_in_another_order_and_swapped_classes_are_named():
    frame = prices(500, 1, "abc")[0]
    said = objection(regressor("abc"), frame.assign(b=frame["b"].to_numpy()[::-1]))
    assert (said[:31], said.count("The model")) == ("The model 'b' has a correlation", 1)
    frame = chances(500, 1)[0]
    assert objection(classifier(), frame.assign(c=1 - frame["c"])).startswith("The model 'c'")
    frame = new_rows("vote")[0]
    assert "'m1' gives one label" in objection(fitted("vote"), frame.assign(m1="cat"))


def test_two_models_that_change_places_are_both_named():
    frame, y = prices(1000, 0)
    blend = BlendRegressor("progressive").fit(frame + np.array([30, -30]), y)
    said = objection(blend, prices(200, 1)[0] + np.array([-30, 30]))
    assert said.count("The model") == 2


@pytest.mark.parametrize("models", ["a", "ab", "abcdef"])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame + 80,
        lambda frame: frame * 3,
        lambda frame: frame / 50,
        lambda frame: frame[:3],
        lambda frame: frame[:12],
        lambda frame: frame.sort_values("a")[-40:],
        lambda frame: frame.sort_values("a")[200:300],
        lambda frame: frame.add(frame.mean(axis=1) * 2, axis=0) / 3,  # as fold averages are
        lambda frame: (frame + 25).assign(a=(frame["a"] + 25).clip(0, 120)),  # as a tree does
    ],
)
def test_a_change_in_the_population_passes(change, models):
    assert objection(regressor(models), change(prices(500, 1, models)[0])) == ""


def test_rows_without_labels_are_checked_by_the_monitor(cli, tmp_path):
    regressor().save(blend := tmp_path / "blend.json")
    frame, y = prices(300, 1)
    frame.to_csv(table := tmp_path / "new.csv", index=False)
    status, printed, errors = cli("monitor", blend, table, "--report", tmp_path / "page.html")
    assert (status, printed.splitlines()[0]) == (0, "No alarm, and no labels yet.")
    assert "no column 'y'" in errors
    frame.loc[200:, "b"] = 0
    frame.assign(y=np.where(frame["b"], y, np.nan)).to_csv(table, index=False)
    status, printed, _ = cli("monitor", blend, table, "--json")
    found = json.loads(printed)
    assert (status, found["rows"], found["waiting"]) == (3, 200, 100)
    assert found["out_of_line"] == {"b": "is 0 on every row"}
    watch = Monitor(regressor()).update(frame[200:])
    assert str(watch).startswith("Alarm: 'b' is out of line")
    assert not watch.update(frame[:200], y[:200]).alarm_
