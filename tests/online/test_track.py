"""pacblend track, and predict from its state."""

import io
import json
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_support import LEVELS, forecasts, nixtla, wide

import pacblend
from pacblend import OnlineBlend, plots
from pacblend._online import sheet
from pacblend._tables import parquet

KEYS = ("--target", "y", "--delay", 1, "--time", "day", "--series", "shop")
NUMBERS = ("weights", "estimate", "improvement", "gain", "models", "plain_mean", "rounds", "bands")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def track(cli):
    def run(table, *flags, name="t.csv"):
        if isinstance(table, pd.DataFrame):
            (table.to_csv if name.endswith("csv") else table.to_parquet)(name, index=False)
        status, out, err = cli(
            "track", name if isinstance(table, pd.DataFrame) else table, *flags, "--json"
        )
        assert status == 0, err
        return json.loads(out)

    return run


def numbers(result):
    return [result[name] for name in NUMBERS]


def read(source):
    """With every float exactly as it was written."""
    cells = pd.read_csv(source, dtype=str)
    floats = [name for name in cells if name in ("y", "value") or name.startswith("prediction")]
    return cells.assign(**{name: cells[name].map(float) for name in floats})


def test_the_command_and_the_estimator_agree_and_share_a_state(track):
    frame = wide().sample(frac=1, random_state=0)
    found = track(
        frame, *KEYS[:2], *KEYS[4:], "--delay", 2, "--predictions", "p.csv", "--out", "s.json"
    )
    blend, written = OnlineBlend(delay=2).fit(frame, "y", "day", "shop"), read("p.csv")
    assert list(written) == ["day", "shop", "y", "prediction"]
    assert_array_equal(written.shop, frame.shop)
    assert_array_equal(written.prediction, blend.predictions_)
    assert found["weights"] == dict(zip("abcd", blend.weights_, strict=True))
    assert pacblend.load("s.json").update(wide(32)[90:]).gain_ == blend.update(wide(32)[90:]).gain_


def test_daily_use_gives_one_runs_numbers(track, cli):
    frame = wide()
    whole, issued = track(frame, *KEYS, "--predictions", "p.csv"), read("p.csv")
    track(frame[:84].assign(y=frame.y[:81]), *KEYS, "--out", "s.json")
    resume = ("--resume", "s.json", "--out", "s.json")
    assert track(frame[81:87].assign(y=frame.y[:84]), *resume)["waiting"] == 3
    track(frame.loc[:86, ["day", "shop", "y"]], *resume)
    frame[87:].drop(columns="y").assign(price=9.5).to_csv("future.csv", index=False)
    status, out, err = cli("predict", "s.json", "future.csv")
    assert status == 0
    assert "Left out 'price'" in err
    assert_array_equal(read(io.StringIO(out)), issued[87:].drop(columns="y"))
    assert numbers(track(frame[87:], *resume)) == numbers(whole)


@pytest.mark.parametrize("order", [["day"], ["shop", "day"]], ids=["by time", "by series"])
def test_a_long_file_streams_in_any_order(order, track, monkeypatch):
    frame = wide(120).sort_values(order)
    whole = track(frame, *KEYS, "--predictions", "whole.csv", name="t.parquet")
    monkeypatch.setattr(sheet, "CELLS_AT_ONCE", 500)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 50)
    assert numbers(track(frame, *KEYS, "--predictions", "p.csv", name="t.parquet")) == numbers(
        whole
    )
    assert_array_equal(*(read(f).sort_values(["day", "shop"]) for f in ("p.csv", "whole.csv")))


def test_a_row_for_each_model_is_the_same_as_a_column(track):
    frame = wide()
    long = frame.melt(["day", "shop", "y"], var_name="model").dropna()
    flags = (*KEYS, "--baseline", "b", "--ignore", "b")
    found = track(long, *flags, "--long", "model", "value")
    assert numbers(found) == numbers(track(frame, *flags))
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
    assert numbers(resumed) == numbers(track(frame[~early], "--resume", "s.json"))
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


def test_a_model_is_not_a_band_for_its_name_alone():
    frame = wide().rename(columns={"b": "a_hi_10"})
    assert "a_hi_10" in OnlineBlend(delay=1).fit(frame, "y", "day", "shop").feature_names_in_


def test_a_series_spelt_two_ways_is_pointed_out():
    frame = nixtla()
    early = frame.cutoff < frame.cutoff.max()
    blend, later = OnlineBlend().fit(frame[early]), frame[~early].replace({"s1": "S1."})
    for step in blend.predict, blend.update:
        with pytest.warns(pacblend.PacblendWarning, match="'s1', 'S1.' count as different series"):
            step(later)


def make_hub(rounds):
    """Forecasts for a week ahead, in files whose columns come in different orders."""
    parameters, P, y, time, series = forecasts("pinball", rounds=12)
    days = pd.date_range("2024-01-06", periods=14, freq="7D").strftime("%Y-%m-%d").to_numpy()
    keys = {"reference_date": days[time], "horizon": 1, "target": "cases"}
    keys |= {"target_end_date": days[time + 1], "location": [f"0{s}" for s in series]}
    rows = pd.DataFrame(keys).loc[np.arange(36).repeat(3)]
    rows = rows.assign(output_type="quantile", output_type_id=np.tile(LEVELS, 36))
    for j in range(4):
        folder = Path(f"hub/model-output/team-m{j}")
        folder.mkdir(parents=True, exist_ok=True)
        for day, own in rows.assign(value=P[:, j].ravel()).dropna().groupby("reference_date"):
            other = own[:1].assign(target="trend", output_type="pmf", output_type_id="up")
            if day in days[:rounds]:
                own = pd.concat([own, other]).iloc[:, :: -1 if j else 1]
                own.to_csv(folder / f"{day}-team-m{j}.csv", index=False)
    Path("hub/target-data").mkdir(exist_ok=True)
    truth = pd.DataFrame({"date": days[time + 1], "location": keys["location"], "value": y})
    truth[time < rounds - 2].to_csv("hub/target-data/cases.csv", index=False)
    return OnlineBlend(delay=2, **parameters).fit(P, np.where(time < 10, y, np.nan), time, series)


def test_a_hub_is_read_resumed_and_written_in_its_own_format(track, cli):
    make_hub(7)
    assert "one of 'cases', 'trend'" in cli("track", "hub", "--target", "y")[2]
    track("hub", "--target", "cases", "--out", "s.json")
    assert "has already been fed" in cli("track", "hub", "--resume", "s.json")[2]
    expected = make_hub(12)
    whole = track("hub/model-output", "--target", "cases", "--predictions", "p.csv")
    written = read("p.csv")
    assert list(written) == list(read("hub/model-output/team-m0/2024-01-06-team-m0.csv"))
    assert_allclose(written.value, expected.predictions_.ravel())
    assert numbers(track("hub", "--resume", "s.json")) == numbers(whole)
    file = Path("hub/model-output/team-m0/2024-01-13-team-m0.csv")
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines, lines[1]]))
    assert "2024-01-13-team-m0.csv, line 12" in cli("track", "hub", "--target", "cases")[2]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (wide()[87:], [], "t.csv, line 2: round 2024-01-30 has already been fed"),
        (wide(32).iloc[[90, 91, 90]], [], "line 4: round 2024-01-31, series '00' comes twice"),
        (wide(32)[90:].replace("2024-02-01", "02/01/2024"), [], "line 5, column 'day'"),
        (wide(32)[90:], ["--delay", "2"], "delay has been 1"),
        (wide(32)[90:], ["--baseline", "a"], "fixed before the first round"),
        (wide(32)[90:].drop(columns="shop"), [], "'shop'"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(rows, flags, message, track, cli):
    track(wide(), *KEYS, "--out", "s.json")
    before = Path("s.json").read_bytes()
    rows.to_csv("t.csv", index=False)
    outputs = ("--out", "s.json", "--predictions", "p.csv")
    status, out, err = cli("track", "t.csv", "--resume", "s.json", *outputs, *flags)
    assert (status, out) == (2, "")
    assert message in err
    assert Path("s.json").read_bytes() == before
    assert not Path("p.csv").exists()


def test_new_models_and_series_join_on_resuming(track):
    track(wide(), *KEYS, "--out", "s.json")
    rows = wide(32)[90:].rename(columns={"b": "e"}).replace("02", "09")
    found = track(rows, "--resume", "s.json")
    assert found["weights"]["b"] == 0 < found["weights"]["e"]
    assert {"1 series joined.", "Joined: 'e'."} <= set(found["notes"])


def test_keys_are_not_blended_and_a_time_left_unnamed_is_pointed_out(cli):
    wide().assign(hour=np.tile([0, 1, 2], 30)).to_csv("t.csv", index=False)
    _, out, err = cli("track", "t.csv", "--target", "y", "--ignore", "shop", "--json")
    assert list(json.loads(out)["weights"]) == list("abcd")
    assert "name it with --time" in err


def test_the_verdict_says_when_the_total_disagrees_and_when_the_mean_would_do(track):
    rng = np.random.default_rng(0)
    y = 100 * rng.normal(size=6000)
    frame = pd.DataFrame(y[:, None] + rng.normal(size=(6000, 4)), columns=list("abcd"))
    frame = frame.assign(y=y, day=np.arange(6000) // 10)
    assert "plain mean of the models would have done" in track(frame, *KEYS[:6])["statements"][1]
    frame.loc[5990:, "b"] += 1000
    found = track(frame, *KEYS[:6])
    assert found["gain"]["lower"] > 0 > found["improvement"]["share"]
    assert found["statements"][-1].startswith("The two disagree")


def test_the_report_has_three_pictures_and_keeps_names_as_text(track):
    track(wide().rename(columns={"a": "<b>$a^$", "b": "_b"}), *KEYS, "--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    assert page.count("<picture>") == 3
    assert "&lt;b&gt;$a^$" in page


def test_the_pictures_end_at_the_records_numbers():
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
