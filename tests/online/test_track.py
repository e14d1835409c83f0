"""pacblend track, and predict from its state."""

import io
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_support import KEYS, figures, forecasts, nixtla, read, said, wide
from sklearn.metrics import mean_poisson_deviance

import pacblend
from pacblend import OnlineBlend, plots
from pacblend._online import sheet
from pacblend._tables import parquet


def test_the_command_and_the_estimator_agree_and_share_a_state(track):
    frame = wide().sample(frac=1, random_state=0)
    found = track(frame, *KEYS[:-1], 2, "--predictions", "p.csv", "--out", "s.json")
    blend, written = OnlineBlend(delay=2).fit(frame, "y", "day", "shop"), read("p.csv")
    assert list(written) == ["day", "shop", "y", "prediction"]
    assert_array_equal(written.shop, frame.shop)
    assert_array_equal(written.prediction, blend.predictions_)
    assert found["weights"] == dict(zip("abcd", blend.weights_, strict=True))
    assert pacblend.load("s.json").update(wide(32)[90:]).gain_ == blend.update(wide(32)[90:]).gain_


@pytest.mark.parametrize("order", [["day"], ["shop", "day"]], ids=["by time", "by series"])
def test_a_long_file_streams_in_any_order(order, track, monkeypatch):
    frame = wide(120).sort_values(order)
    whole = track(frame, *KEYS, "--predictions", "whole.csv", suffix="parquet")
    monkeypatch.setattr(sheet, "CELLS_AT_ONCE", 500)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 50)
    assert figures(track(frame, *KEYS, "--predictions", "p.csv", suffix="parquet")) == figures(
        whole
    )
    assert_array_equal(*(read(f).sort_values(["day", "shop"]) for f in ("p.csv", "whole.csv")))


def test_a_row_for_each_model_is_the_same_as_a_column(track):
    frame = wide()
    long = frame.melt(["day", "shop", "y"], var_name="model").dropna()
    flags = (*KEYS, "--baseline", "b", "--ignore", "b")
    found = track(long, *flags, "--long", "model", "value")
    assert figures(found) == figures(track(frame, *flags))
    assert (list(found["weights"]), found["gain"]["baseline"]) == (list("acd"), "b")


@pytest.mark.parametrize("dates", [True, False])
def test_nixtlas_frames_need_no_flags(dates, track, cli):
    frame = nixtla(dates=dates)
    past, future = (
        frame[frame.cutoff.rank(method="dense") <= 22],
        frame[frame.cutoff == frame.cutoff.max()],
    )
    found = track(past, "--target", "y", "--out", "s.json")
    assert list(found["weights"]) == list(found["bands"]["weights"]) == ["Naive", "Theta", "ETS"]
    future.drop(columns=["cutoff", "y"]).to_csv("future.csv", index=False)
    written = read(io.StringIO(cli("predict", "s.json", "future.csv")[1]))
    assert list(written) == [
        "unique_id",
        "ds",
        "prediction",
        "prediction-lo-80",
        "prediction-hi-80",
    ]
    expected = OnlineBlend().fit(pd.concat([past, future]))
    assert_array_equal(written.iloc[:, 2:], np.c_[expected.predictions_, expected.bands_][-9:])
    assert track("future.csv", "--resume", "s.json")["waiting"] == 9


@pytest.mark.parametrize(
    "spell",
    [str.upper, lambda name: name.replace("-", "_"), lambda name: name.replace("_", " ").title()],
)
def test_headers_may_be_spelt_otherwise_at_first_or_later(spell, track, cli):
    frame = nixtla()
    early = frame.cutoff < frame.cutoff.max()
    clean = track(frame, "--target", "y")
    other = track(frame.rename(columns=spell), "--target", "y")
    assert other["estimate"] == clean["estimate"]
    assert list(other["bands"]["weights"].values()) == list(clean["bands"]["weights"].values())

    track(frame[early], "--target", "y", "--out", "s.json")
    resumed = track(frame[~early].rename(columns=spell), "--resume", "s.json")
    assert figures(resumed) == figures(track(frame[~early], "--resume", "s.json"))
    future = frame[~early].drop(columns="y")
    future.rename(columns=spell).to_csv("future.csv", index=False)
    written = read(io.StringIO(cli("predict", "s.json", "future.csv")[1]))
    blend = OnlineBlend().fit(frame[early].rename(columns=spell), spell("y"))
    expected = np.c_[blend.predict(new := future.rename(columns=spell)), blend.predict_bands(new)]
    assert_array_equal(written.iloc[:, -3:], expected)


def test_one_series_with_cutoffs_needs_no_id_to_wait_for_its_outcomes():
    frame = nixtla().query("unique_id == 's0'")
    found = OnlineBlend().fit(frame.drop(columns="unique_id"))
    assert_array_equal(found.predictions_, OnlineBlend().fit(frame).predictions_)


def test_a_series_spelt_two_ways_is_pointed_out():
    frame = nixtla()
    early = frame.cutoff < frame.cutoff.max()
    blend, later = OnlineBlend().fit(frame[early]), frame[~early].replace({"s1": "S1."})
    for step in blend.predict, blend.update:
        with pytest.warns(pacblend.PacblendWarning, match="'s1', 'S1.' count as different series"):
            step(later)


def test_a_backtest_with_other_names_is_read_as_nixtlas_is(track):
    frame = nixtla()
    other = frame.rename(columns={"ds": "timestamp", "unique_id": "item"})
    assert figures(track(other, "--target", "y")) == figures(track(frame, "--target", "y"))


def test_zoned_times_mean_the_same_in_python_and_in_a_file(track):
    frame = nixtla()
    for name in "ds", "cutoff":
        frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    early = frame.cutoff < frame.cutoff.max()
    OnlineBlend().fit(frame[early]).save("s.json")
    whole = figures(track(frame, "--target", "y"))
    for suffix in "csv", "parquet":
        assert figures(track(frame[~early], "--resume", "s.json", suffix=suffix)) == whole


def test_only_point_forecasts_are_blended_and_bands_follow_a_median(track):
    frame = nixtla().rename(columns={"Theta": "Theta-median"})
    spare = {"Naive-scale": 1 + frame.y % 1, "Naive_ql0.1": frame.Naive - 3}
    assert list(track(frame.assign(**spare), "--target", "y")["weights"]) == list(frame)[4::3]
    found = track(frame, "--target", "y", "--models", "Theta-median", "ETS")
    assert list(found["bands"]["weights"]) == ["Theta", "ETS"]


def test_a_stores_number_is_its_series_in_the_command_and_in_python(track):
    frame = wide().assign(note="ok", shop=np.tile([3, 17, 4001], 30))
    found = track(frame, *KEYS[:4], "--delay", 1)
    assert figures(found) == figures(track(frame, *KEYS))
    assert list(found["weights"]) == list("abcd")
    with pytest.warns(pacblend.PacblendWarning, match="Left out 'note'"):
        assert OnlineBlend(delay=1).fit(frame, time="day").estimate_ == found["estimate"]


def test_labels_may_be_words(track, refusal):
    frame = wide(case="brier")
    words = frame.assign(y=frame.y.map({0: "no", 1: "yes"}).mask(frame.index >= 87))
    expected = track(frame.assign(y=frame.y[:87]), *KEYS, "--loss", "brier")
    assert figures(track(words, *KEYS, "--out", "s.json", "--predictions", "p.csv")) == figures(
        expected
    )
    assert list(read("p.csv").y.dropna()) == list(words.y.dropna())
    blend = OnlineBlend("brier", delay=1).fit(words, "y", "day", "shop")
    assert blend.estimate_ == expected["estimate"]
    outcomes = words.loc[87:, ["day", "shop"]]
    assert track(outcomes.assign(y="yes"), "--resume", "s.json")["waiting"] == 0
    assert "line 2, column 'y': no model knows" in refusal(
        outcomes.assign(y="?!"), "--resume", "s.json"
    )


def test_class_probabilities_are_blended_as_in_python(track, cli):
    _, P, y, time, series = forecasts("log classes", rounds=30)
    labels = np.array(["cloud", "rain", "sun"])
    columns = {f"m{j}:{labels[k]}": P[:, j, k] for j in range(4) for k in (2, 0, 1)}
    frame = pd.DataFrame({"day": time, "shop": series, "y": labels[y.astype(int)]} | columns)
    expected = OnlineBlend("log").fit(P, y, time, series)
    flags = (*KEYS, "--loss", "log", "--baseline", "m0")
    track(frame[:87], *flags, "--out", "s.json")
    frame[87:].drop(columns="y").to_csv("next.csv", index=False)
    written = read(io.StringIO(cli("predict", "s.json", "next.csv")[1]))
    assert_allclose(
        written[[f"probability:{label}" for label in labels]], expected.predictions_[87:]
    )
    found = track(frame[87:], "--resume", "s.json")
    assert found["estimate"] == pytest.approx(expected.estimate_)
    assert found["improvement"]["rival"] == "m0"
    named = OnlineBlend("log", delay=1).fit(frame, "y", "day", "shop")
    assert_allclose(named.predictions_, expected.predictions_)


def test_rows_count_by_their_weight_and_a_series_keeps_its_last(track, refusal):
    frame = wide(absent=0).assign(price=np.tile([1.5, 40.0, 0.2], 30))
    found = track(frame, *KEYS, "--weight", "price", "--predictions", "p.csv")
    errors = (read("p.csv").prediction - frame.y) ** 2
    assert found["estimate"] == pytest.approx(np.average(errors, weights=frame.price))
    blend = OnlineBlend(delay=1).fit(frame, "y", "day", "shop", sample_weight="price")
    assert blend.estimate_ == found["estimate"]
    track(frame[:87], *KEYS, "--weight", "price", "--out", "s.json")
    later = frame[87:].drop(columns="price")
    assert figures(track(later, "--resume", "s.json")) == figures(found)
    assert "series '09' has none" in refusal(later.replace("02", "09"), "--resume", "s.json")
    assert "not negative" in refusal(frame.assign(price=-1.5), *KEYS, "--weight", "price")


def test_new_models_and_series_join_on_resuming(track):
    track(wide(), *KEYS, "--out", "s.json")
    rows = wide(32)[90:].rename(columns={"b": "e"}).replace("02", "09")
    found = track(rows, "--resume", "s.json")
    assert found["weights"]["b"] == 0 <= found["weights"]["e"]
    assert "1 series joined. Joined: 'e'." in said(found)


def test_the_metric_is_remembered_and_may_change(track, refusal, command):
    frame = nixtla()
    found = track(frame, "--target", "y", "--metric", "wape", "mae", "--out", "s.json")
    blend = OnlineBlend(metric=["wape", "mae"]).fit(frame)
    assert found["improvement"]["share"] == blend.improvement_.share
    assert pacblend.load("s.json").get_params() == blend.get_params() | {"delay": 1}
    assert "WAPE" in command(frame, "--resume", "s.json")[1]
    assert "WAPE" not in command(frame, "--resume", "s.json", "--metric", "mase")[1]
    assert "no metric 'auc'" in refusal(frame, "--target", "y", "--metric", "auc")


def test_counts_may_be_scored_by_the_poisson_loss(track):
    rng = np.random.default_rng(0)
    rate = rng.uniform(1, 9, 90)
    frame = wide().assign(
        y=rng.poisson(rate), **{m: rate * rng.lognormal(0, 0.2, 90) for m in "abcd"}
    )
    found = track(frame, *KEYS, "--loss", "poisson", "--predictions", "p.csv")
    deviance = mean_poisson_deviance(frame.y, read("p.csv").prediction)
    assert found["estimate"] == pytest.approx(deviance, rel=1e-3)


@pytest.mark.parametrize("dropped", [["y"], ["y", "cutoff"]])
def test_predict_names_a_forecast_that_has_blown_up(dropped):
    frame = nixtla()
    early = frame.cutoff < frame.cutoff.max()
    future = frame[~early].assign(ETS=frame.ETS * np.where(frame.unique_id == "s1", 100, 1))
    with pytest.warns(pacblend.PacblendWarning, match="'ETS'.*'s1'"):
        assert OnlineBlend().fit(frame[early]).predict(future.drop(columns=dropped)).max() < 100


def test_the_report_has_three_pictures_and_keeps_names_as_text(track):
    track(wide().rename(columns={"a": "<b>$a^$", "b": "_b"}), *KEYS, "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert page.count("<picture>") == 3
    assert "&lt;b&gt;$a^$" in page


def test_the_pictures_end_at_the_records_figures():
    frame = wide(100, absent=0)
    blend = OnlineBlend(delay=1).fit(frame, "y", "day", "shop")
    _, (top, middle, bottom) = plt.subplots(3)
    assert len(plots.plot_weights_over_time(blend, top).collections) == 4
    lead = ((frame[list("abcd")].mean(axis=1) - frame.y) ** 2).mean() / blend.estimate_ - 1
    assert plots.plot_cumulative_loss(blend, middle).lines[4].get_ydata()[-1] == pytest.approx(lead)
    assert plots.plot_gain_over_time(blend, bottom).lines[1].get_ydata()[-1] == blend.gain_.lower
    plt.close("all")


def test_the_example_gives_next_weeks_forecast_inside_its_band():
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "weekly_ridership.py"))
    assert found["future"].eval("low < blend < high").all()
    assert found["online"].improvement_.share > 0
