"""Rows with times or ids: how they are split into batches, repeated or revised."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shipping_support import fitted, new_rows

from pacblend import BlendRegressor, InputError, Monitor, PacblendWarning
from pacblend._monitor import arrivals, counted, counting, scoring

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
ANSWER = ("alarm", "raised", "began", "rows", "last_time", "headline")


def rows(count, seed=1, scale=1.0):
    rng = np.random.default_rng(seed)
    y = rng.normal(100, 10, count)
    errors = rng.normal(0, [[4], [5]], (2, count)) * scale
    return pd.DataFrame({"y": y, "a": y + errors[0], "b": y + errors[1]})


def days(sizes, seed=1, scale=1.0):
    scales = np.repeat(np.broadcast_to(scale, len(sizes)), sizes)
    dates = pd.date_range("2024-01-01", periods=len(sizes)).repeat(sizes)
    return rows(sum(sizes), seed, scales).assign(date=dates)


@cache
def blend():
    past = rows(2000, seed=0)
    return BlendRegressor("progressive").fit(past[["a", "b"]], past["y"])


def watched(*batches):
    watch = Monitor(blend())
    for batch in batches:
        watch.update(batch, batch["y"])
    return watch


def assert_same_answer(found, wanted):
    found, wanted = found.summary(), wanted.summary()
    assert [found[key] for key in ANSWER] == [wanted[key] for key in ANSWER]
    assert found["evidence"] == pytest.approx(wanted["evidence"])
    assert found["all"] == pytest.approx(wanted["all"])
    for name, alarm in wanted["approximate"].items():
        assert found["approximate"][name]["evidence"] == pytest.approx(alarm["evidence"])


UNEVEN = days([900, *np.random.default_rng(0).integers(5, 60, 58), 700], scale=[1] * 30 + [2] * 30)


@pytest.mark.parametrize("seed", range(3))
def test_rows_with_dates_may_be_cut_into_runs_anywhere(seed):
    cuts = [0, *np.sort(np.random.default_rng(seed).choice(len(UNEVEN), 12)), len(UNEVEN)]
    runs = [UNEVEN[first:end] for first, end in pairwise(cuts) if end > first]
    assert watched(UNEVEN).alarm_
    assert_same_answer(watched(*runs), watched(UNEVEN))


def test_rows_with_ids_too_may_come_in_any_order():
    table = UNEVEN.assign(id=np.arange(len(UNEVEN)))
    shuffled = table.sample(frac=1, random_state=0)
    assert_same_answer(watched(shuffled[:500], shuffled[300:2000], shuffled), watched(table))


@pytest.mark.parametrize("order", [1, -1])
def test_pieces_and_settled_times_change_nothing(order, monkeypatch):
    wanted = watched(UNEVEN).summary()
    monkeypatch.setattr(arrivals, "_MOST_ROWS", 70)
    monkeypatch.setattr(scoring, "_MOST_HELD", 100)
    monkeypatch.setattr(counting, "_OPEN_TIMES", 5)
    found = watched(UNEVEN[::order]).summary()
    assert (found["raised"], found["began"]) == (wanted["raised"], wanted["began"])
    assert found["evidence"] == pytest.approx(wanted["evidence"])


def test_a_later_busy_day_does_not_erase_an_alarm():
    table = days([10] * 30 + [5000, 10], scale=[3] * 30 + [1, 1])
    assert watched(table).summary()["raised"] == watched(table[:300]).summary()["raised"] != None  # noqa: E711


def test_a_backlog_on_the_first_day_does_not_deafen_the_watch():
    found = watched(days([20_000] + [50] * 30, scale=[1] + [2] * 30)).summary()
    assert found["raised"]["time"] < "2024-01-15"


def test_days_that_share_their_luck_raise_no_false_alarms():
    alarms = {"dated": 0, "undated": 0}
    for seed in range(6):
        table = days([200] * 30, seed, scale=0.6)
        table["y"] += np.random.default_rng(seed).normal(0, 2.5, 30).repeat(200)
        alarms["dated"] += watched(table).alarm_
        undated = table.drop(columns="date")
        alarms["undated"] += watched(*(undated[k : k + 200] for k in range(0, 6000, 200))).alarm_
    assert alarms["dated"] <= 1 < alarms["undated"]


def test_rows_of_one_customer_count_as_one():
    table = rows(3000).assign(customer_id=np.arange(3000) // 300)
    table.loc[:299, "y"] += 12
    assert watched(table.drop(columns="customer_id")).alarm_
    assert not watched(table).alarm_


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.set_index("date"),
        lambda table: table.set_index("date").rename_axis(None),
        lambda table: table.assign(date=table["date"].dt.strftime("%d.%m.%Y")),
        lambda table: pl.from_pandas(table),
    ],
)
def test_a_frame_s_dates_are_found(form):
    assert_same_answer(watched(form(UNEVEN)), watched(UNEVEN))


def test_of_two_date_columns_one_must_be_named():
    table = UNEVEN.assign(paid_date=UNEVEN["date"])
    with pytest.raises(InputError, match="times in 'date', 'paid_date'"):
        watched(table)
    assert Monitor(blend()).update(table, table["y"], table["date"]).alarm_


KEYED = {
    "id": lambda: rows(330).assign(id=[f"r{k}" for k in range(330)]),
    "time": lambda: days([1] * 330),
    "shared dates": lambda: days([22] * 15),
    "date and store": lambda: days([3] * 110).assign(store=["N", "S", "W"] * 110),
}


@pytest.mark.parametrize("key", KEYED)
class TestCountedRows:
    @pytest.mark.parametrize(
        ("again", "new"),
        [
            (lambda table: table[:300], 0),
            (lambda table: table[:300].round({"y": 4, "a": 4, "b": 4}), 0),
            (lambda table: table[100:200], 0),
            (lambda table: table.sort_values("y"), 30),
            (lambda table: table[250:], 30),
        ],
        ids=["retried", "rounded", "part", "grown and sorted", "overlapping"],
    )
    def test_are_skipped(self, key, again, new):
        table = KEYED[key]()
        watch, batch = watched(table[:300]), again(table)
        with pytest.warns(PacblendWarning, match=f"Skipped {len(batch) - new} rows"):
            found = watch.update(batch, batch["y"]).summary()
        assert (found["rows"], found["skipped"]) == (300 + new, len(batch) - new)
        assert found["all"]["loss"] == pytest.approx(
            watched(table[: 300 + new]).summary()["all"]["loss"]
        )

    @pytest.mark.parametrize("column", ["y", "a"])
    @pytest.mark.parametrize("batch", [slice(None), slice(286, 300)])
    def test_cannot_be_revised(self, key, column, batch):
        table = KEYED[key]()
        watch = watched(table[:300])
        before = pickle.dumps(watch)
        table.loc[290, column] += 9
        with pytest.raises(InputError, match="counted, with other values"):
            watch.update(table[batch], table["y"][batch])
        assert pickle.dumps(watch) == before

    def test_wait_for_their_labels(self, key):
        table = KEYED[key]()
        watch = watched(table.assign(y=table["y"].mask(table.index % 7 == 3)))
        assert (watch.summary()["rows"], watch.summary()["waiting"]) == (283, 47)
        assert watch.update(table, table["y"]).summary()["rows"] == 330


def test_new_rows_that_equal_old_ones_are_counted():
    frame, y = new_rows("vote-true")
    watch = Monitor(fitted("vote-true")).update(frame, y).update(frame, y)
    assert watch.summary()["rows"] == 400
    for day in range(3):
        watch.update(frame[:100], y[:100], day)
    assert watch.update(frame[100:], y[100:], 2).summary()["rows"] == 800


def test_a_watch_keeps_to_its_first_key():
    table = KEYED["id"]()
    with pytest.raises(InputError, match="knows its rows by 'id', and these lack 'id'"):
        watched(table, days([5, 5]))
    assert (
        watched(table[:300], table.assign(date=pd.Timestamp(2024, 1, 1))).summary()["rows"] == 330
    )


def test_rows_before_the_keys_that_are_kept_are_skipped_and_named(monkeypatch):
    monkeypatch.setattr(counted, "_MOST_KEPT", 100)
    table = days([10] * 40)
    watch = watched(table[:300], table)
    assert watch.summary()["rows"] == 400
    assert "keeps no keys for" in str(watch)


def test_a_group_is_found_by_its_name_and_waits_for_its_last_label():
    table = rows(2400).assign(customer_id=np.arange(2400) // 4)
    model = BlendRegressor("progressive").fit(table[:2000].drop(columns="y"), table["y"][:2000])
    new = table[2000:].assign(id=range(400))
    watch = Monitor(model).update(new, new["y"].mask(new["id"] == 7))
    assert (watch.summary()["rows"], watch.summary()["waiting"]) == (99, 4)
    assert watch.update(new, new["y"]).summary()["rows"] == 100
    with pytest.raises(InputError, match="the group '500' has already been counted"):
        watch.update(new[:1].assign(id=999), [100.0])
