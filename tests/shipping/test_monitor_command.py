"""pacblend monitor"""

import json
import threading

import numpy as np
import pandas as pd
import pytest
from core_support import named, table
from shipping_support import fitted, new_rows

from pacblend import BlendRegressor, Monitor, OnlineBlend, load
from pacblend._cli import main
from pacblend._estimators import loading
from pacblend._monitor import counted, counting


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Hourly rows whose last 500 are spoilt, in a folder with a blend of earlier ones."""
    monkeypatch.chdir(tmp_path)
    predictions, y = table(4000, 3)
    frame = pd.DataFrame(named(predictions))
    BlendRegressor().fit(frame[:2000], y[:2000]).save("blend.json")
    frame.loc[3500:, "m0"] += 0.3
    frame = frame.assign(y=y)[2000:].reset_index(drop=True)
    return frame.assign(when=pd.date_range("2024-01-01", periods=2000, freq="h"))


@pytest.fixture
def monitor(cli):
    def run(frame, *flags, blend="blend.json"):
        frame.to_csv("new.csv", index=False)
        return cli("monitor", blend, "new.csv", "--target", "y", *flags)

    return run


@pytest.mark.parametrize("key", ["id", "when"])
def test_runs_with_a_state_agree_with_python(key, rows, monitor):
    watch, statuses = Monitor(load("blend.json")), []
    rows = rows if key == "when" else rows.drop(columns="when").assign(id=rows.index)
    for first in range(0, 2000, 500):
        batch = rows[first : first + 500]
        status, printed, _ = monitor(batch, "--state", "state.json", "--json")
        wanted, found = watch.update(batch, batch["y"]).summary(), json.loads(printed)
        assert found["evidence"] == pytest.approx(wanted["evidence"])
        assert found["statements"] == wanted["statements"]
        statuses.append(status)
    assert statuses == [0, 0, 0, 3]
    assert found["worse"] == ["m0"]


def test_the_text_puts_the_loss_beside_the_estimate(rows, monitor):
    status, printed, errors = monitor(rows[:500])
    error = np.sqrt(np.mean((load("blend.json").predict(rows[:500]) - rows["y"][:500]) ** 2))
    assert (status, errors.count("\n")) == (0, 1)
    assert f"RMSE so far: {error:.4g}, on 500 rows (approximate 95% interval" in printed
    assert "times the estimate" in printed


@pytest.mark.parametrize("key", ["id", "when"])
def test_counted_rows_are_skipped_in_any_format(key, rows, monitor, cli):
    rows = rows if key == "when" else rows.drop(columns="when").assign(id=rows.index)
    monitor(rows[:500], "--state", "state.json")
    rows[400:900].sort_values("y").astype({"m0": "float32"}).to_parquet("later.parquet")
    status, printed, _ = cli("monitor", "blend.json", "later.parquet", "--state", "state.json")
    assert status == 0
    assert "Skipped 100 rows already counted" in printed
    assert "on 900 rows" in printed


def test_a_state_is_not_carried_on_without_a_key(rows, monitor, tmp_path):
    rows = rows.drop(columns="when")
    assert "later tables need an id" in monitor(rows[:500], "--state", "state.json")[2]
    before = (tmp_path / "state.json").read_bytes()
    status, _, errors = monitor(rows[500:600], "--state", "state.json")
    assert (status, (tmp_path / "state.json").read_bytes()) == (2, before)
    assert "no id of each row and no date" in errors


def test_a_date_column_is_used_unless_it_is_ignored(rows, monitor):
    day = rows[1500:].assign(when="2024-01-01")
    status, printed, errors = monitor(day)
    assert status == 0
    assert "'when'" in errors
    assert "--ignore" in printed
    assert monitor(day, "--ignore", "when")[0] == 3


def test_rows_wait_for_their_labels_and_their_times(rows, monitor):
    log = rows[:300].copy()
    log.loc[250:, ["y", "when"]] = None
    status, printed, _ = monitor(log, "--state", "state.json")
    assert status == 0
    assert "on 250 rows" in printed
    assert "for want of a label: 50 rows" in printed
    assert json.loads(monitor(rows[:300], "--state", "state.json", "--json")[1])["rows"] == 300


def test_each_of_several_targets_has_its_own_watch(rows, monitor):
    cells = rows[["m0", "m1"]][:1000]
    models = pd.concat([cells.add_suffix(":y"), -cells.add_suffix(":z")], axis=1)
    table = models.assign(y=rows["y"], z=-rows["y"])
    BlendRegressor("progressive").fit(models[:600], table[["y", "z"]][:600]).save("blend.json")
    assert monitor(table[600:].assign(z=9))[0] == 0
    assert monitor(table[600:].assign(y=9))[0] == 3


@pytest.mark.parametrize(
    ("spell", "last"),
    [
        (lambda when: when.dt.strftime("%d.%m.%Y %H:%M"), "2024-01-05 03:00:00"),
        (lambda when: when.dt.tz_localize("Etc/GMT-2"), "2024-01-05 01:00:00 UTC"),
        (lambda when: when.dt.date, "2024-01-05"),
        (lambda when: when.index, "99"),
    ],
)
def test_times_as_people_write_them(spell, last, rows, monitor, cli):
    frame = rows[:100].assign(when=spell(rows["when"][:100]))
    monitor(frame[:48], "--time", "when", "--state", "state.json")
    frame[48:][::-1].to_parquet("later.parquet", index=False)
    flags = "--time", "when", "--state", "state.json", "--json"
    found = json.loads(cli("monitor", "blend.json", "later.parquet", *flags)[1])
    assert (found["rows"], found["last_time"]) == (100, last)


def test_a_state_is_tied_to_its_blend_and_alpha(rows, monitor, tmp_path):
    monitor(rows[:100], "--state", "state.json", "--alpha", "0.01")
    BlendRegressor().fit(rows[["m0", "m1"]], rows["y"]).save("other.json")
    later = rows[100:200]
    assert "another blend" in monitor(later, "--state", "state.json", blend="other.json")[2]
    assert "--alpha 0.01" in monitor(later, "--state", "state.json", "--alpha", "0.2")[2]
    assert "not a monitor's state" in monitor(later, "--state", "other.json")[2]
    assert "also an input" in monitor(later, "--state", "blend.json")[2]
    assert json.loads(monitor(later, "--state", "state.json", "--json")[1])["threshold"] == 100
    state = tmp_path / "state.json"
    state.write_text(state.read_text().replace('"batches": 2', '"batches": 1'))
    assert "damaged" in monitor(rows[200:300], "--state", "state.json")[2]


def test_the_state_stops_growing(rows, monitor, tmp_path, monkeypatch):
    monkeypatch.setattr(counted, "_MOST_KEPT", 50)
    monkeypatch.setattr(counting, "_OPEN_TIMES", 50)
    sizes = []
    for year in range(4):
        monitor(
            rows[:1500].assign(when=rows.index[:1500] + 2000 * year),
            "--state",
            "state.json",
            "--time",
            "when",
        )
        sizes.append((tmp_path / "state.json").stat().st_size)
    assert sizes[-1] < sizes[1] + 100 < 40_000


def test_two_runs_at_once_lose_nothing(rows, monitor, monkeypatch):
    """Each waits for the other before it counts, which only the lock can prevent."""
    meeting, count = threading.Barrier(2), counting.counted_in

    def waiting(*arguments, **options):
        with pytest.raises(threading.BrokenBarrierError):
            meeting.wait(0.5)
        return count(*arguments, **options)

    runs = []
    for k in range(2):
        rows[100 * k : 100 * k + 100].to_csv(f"{k}.csv", index=False)
        command = ["monitor", "blend.json", f"{k}.csv", "--state", "state.json"]
        runs.append(threading.Thread(target=main, args=[command]))
    with monkeypatch.context() as patch:
        patch.setattr(counting, "counted_in", waiting)
        for run in runs:
            run.start()
        for run in runs:
            run.join()
    assert (
        "300 new rows in 3 batches"
        in monitor(rows[200:300], "--state", "state.json", "--details")[1]
    )


def test_bad_cells_and_missing_columns_are_named(rows, monitor, tmp_path):
    spoilt = rows[:50].astype({"when": object})
    spoilt.loc[7, "when"] = "soon"
    assert "line 9" in monitor(spoilt, "--time", "when", "--state", "state.json")[2].lower()
    spoilt.loc[3, "m1"] = np.nan
    assert "line 5" in monitor(spoilt, "--state", "state.json")[2].lower()
    assert "'m0'" in monitor(rows.drop(columns="m0"))[2]
    assert "two roles" in monitor(rows, "--time", "y")[2]
    assert not (tmp_path / "state.json").exists()


@pytest.mark.parametrize(
    "kind",
    [
        "abstain",
        "vote-true",
        "log-absent",
        "two-columns",
        "corrected-margins",
        "corrected-classes",
        "corrected-context",
    ],
)
def test_other_kinds_of_blend(kind, rows, monitor):
    (frame, y), blend = new_rows(kind), fitted(kind)
    blend.save("blend.json")
    wanted = Monitor(blend).update(frame, y).summary()["new"]
    assert json.loads(monitor(frame.assign(y=y), "--json")[1])["new"] == pytest.approx(wanted)
    assert monitor(frame.assign(y=y[::-1]))[0] == 3


def test_groups_and_a_blend_without_names(rows, monitor):
    cells, shops = rows[["m0", "m1", "m2"]].to_numpy(), np.arange(2000) // 2
    BlendRegressor().fit(cells[:1000], rows["y"][:1000], groups=shops[:1000]).save("blend.json")
    later = rows.assign(shop=shops)[1000:]
    assert "--group" in monitor(later.drop(columns="shop"))[2]
    status, printed, errors = monitor(later, "--group", "shop", "--time", "when")
    assert status == 3
    assert "on 500 groups" in printed
    assert "matched by position" in errors


def test_an_online_blend_is_refused_plainly(rows, monitor, cli, monkeypatch):
    monkeypatch.setattr(loading, "load", lambda path: OnlineBlend())  # a fit would compile
    assert "no fixed predictor" in monitor(rows, blend="online.json")[2]
    assert "no fixed predictor" in cli("export", "online.json", "--to", "python")[2]


@pytest.mark.parametrize(("count", "time"), [(2000, ("--time", "when")), (1, ())])
def test_the_report_repeats_the_text_and_draws_both_pictures(count, time, rows, monitor, tmp_path):
    printed = monitor(rows[:count], "--report", "report.html", *time)[1]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert printed.split(".")[0].split(";")[0][:30] in page
    assert page.count("<picture>") == 2
