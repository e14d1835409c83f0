"""Rows are known by their keys: none counts twice, and no state is lost or blocked."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from online_support import KEYS, RESUME, figures, forecasts, nixtla, read, said, wide

import pacblend
from pacblend import InputError, OnlineBlend, PacblendWarning
from pacblend._atomic import locked
from pacblend._cli import main
from pacblend._online import tracker


def fitted(frame):
    return OnlineBlend(delay=1).fit(frame, "y", "day", "shop")


def later(**changes):
    return wide(32)[90:].reset_index(drop=True).assign(**changes)


def test_a_grown_sorted_or_retried_file_counts_once(track):
    frame = wide()
    whole = figures(track(frame, *KEYS))
    track(frame[:60], *KEYS, "--out", "s.json")
    for table, skipped in (frame.sort_values("y"), 60), (frame[87:], 3):
        found = track(table, *RESUME, "--predictions", "p.csv")
        assert figures(found) == whole
        assert f"Skipped {skipped} rows that had already been counted" in said(found)
    assert_array_equal(read("p.csv").prediction, fitted(frame).predictions_[87:])


@pytest.mark.parametrize("time", [None, "day"])
def test_a_rows_id_is_a_key_and_its_values_are_not(time, track, refusal):
    frame = wide(absent=0).drop(columns=["shop", *([] if time else ["day"])])
    frame = frame.assign(id=[f"r{k}" for k in range(90)])
    frame.loc[60:, list("yabcd")] = frame.loc[30:59, list("yabcd")].to_numpy()
    flags = ("--target", "y", "--delay", 1, *(["--time", time] if time else []))
    whole = figures(track(frame.assign(y=frame.y[:87]), *flags))
    track(frame[:60].assign(y=frame.y[:59]), *flags, "--out", "s.json")
    found = track(frame.assign(y=frame.y[:87]), *RESUME)
    assert figures(found) == whole
    assert "Skipped 59 rows" in said(found)
    assert track(frame[87:].drop(columns=list("abcd")), *RESUME)["waiting"] == 0
    if not time:
        assert "counted with other forecasts" in refusal(frame[:2].assign(a=7.5), *RESUME)


def test_a_state_goes_on_only_with_keys_which_may_come_later(track, refusal):
    frame = wide(series=1, absent=0).drop(columns="shop")
    plain, flags = frame.drop(columns="day"), ("--target", "y", "--delay", 1)
    track(plain[:20], *flags, "--out", "s.json")
    assert "has no key" in refusal(plain[20:], *RESUME)
    assert "has no key" in refusal(plain[20:].assign(customer_id=["p", "q"] * 5), *RESUME)
    assert "first 20 rows came without keys" in said(track(frame[20:25], *RESUME, "--time", "day"))
    assert figures(track(frame[20:][::-1], *RESUME)) == figures(track(plain, *flags))
    assert "earlier than a round that is counted" in refusal(frame[:1], *RESUME)


def test_a_round_with_no_series_can_only_come_again_whole():
    _, P, y, time, _ = forecasts()
    blend = OnlineBlend().fit(P, np.where(time < 39, y, np.nan), time)
    with pytest.raises(InputError, match="no series or id tells its rows apart"):
        blend.update(P[:2], y[:2], 39)
    order = [119, 117, 118]
    assert blend.update(P[order], y[order], 39).estimate_ == OnlineBlend().fit(P, y, time).estimate_


def test_arrays_with_no_keys_take_their_outcomes_in_order():
    _, P, y, _, _ = forecasts(absent=0)
    blend = OnlineBlend(delay=3).fit(P, np.append(y[:117], [np.nan] * 3))
    with pytest.raises(InputError, match=r"update\(None, y\)"):
        blend.update(P[117:], y[117:])
    blend.update(None, y[117]).update(None, y[118:])
    assert blend.estimate_ == OnlineBlend(delay=3).fit(P, y).estimate_
    with pytest.raises(InputError, match="the last 0 rows await one"):
        blend.update(None, y[:1])


def test_the_state_stops_growing_and_says_what_it_cannot_check(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "REMEMBERED_ROWS", 100)
    sizes = []
    for rounds in (300, 3000):
        _, P, y, time, series = forecasts(rounds=rounds)
        y[::30] = np.nan
        (blend := OnlineBlend(delay=2).fit(P, y, time, series)).save(tmp_path / "s.json")
        sizes.append((tmp_path / "s.json").stat().st_size)
        assert blend.gain_.rounds >= rounds - 20
    assert sizes[1] < 1.02 * sizes[0]
    estimate = blend.estimate_
    with pytest.warns(PacblendWarning) as warned:
        assert blend.update(P, y, time, series).estimate_ == estimate
    assert "too old for the state to tell" in str(warned[-1].message)


@pytest.mark.parametrize("names", [("007", "7"), ("-5 off", "'-5 off"), ("true", "TRUE")])
def test_a_series_name_survives_a_round_trip(names, track):
    frame = wide().replace("01", names[0])
    whole = figures(track(frame, *KEYS))
    track(frame[:87].assign(y=frame.y[:84]), *KEYS, "--out", "s.json")
    back = frame.replace(*names)
    assert figures(track(back.loc[84:86, ["day", "shop", "y"]], back[87:], *RESUME)) == whole


def test_series_that_differ_in_their_zeros_stay_apart_and_strangers_are_named(track, refusal):
    frame = wide().replace({"00": "7", "01": "007"})
    track(frame.assign(y=frame.y[:87]), *KEYS, "--out", "s.json")
    outcomes = frame.loc[87:, ["day", "shop", "y"]]
    assert figures(track(outcomes, "--resume", "s.json")) == figures(track(frame, *KEYS))
    found = track(outcomes.replace("02", "1.2E+11"), "--resume", "s.json")
    assert "No outcome came for series '02'" in said(found)
    assert "'1.2E+11'" in said(found)
    assert "Spell them alike" in refusal(outcomes.assign(shop=list("pqr")), "--resume", "s.json")


def test_runs_on_one_state_take_turns(track):
    frame = wide()
    track(frame.assign(y=frame.y[:87]), *KEYS, "--out", "s.json")
    frame.loc[[87], ["day", "shop", "y"]].to_csv("mine.csv", index=False)
    other = threading.Thread(target=main, args=[["track", "mine.csv", *RESUME]])
    with locked("s.json"):
        other.start()
        blend = pacblend.load("s.json")
        other.join(0.5)
        with pytest.warns(PacblendWarning, match="No outcome came"):
            blend.update(frame.loc[88:, ["day", "shop", "y"]]).save("s.json")
    other.join()
    assert pacblend.load("s.json").estimate_ == fitted(frame).estimate_


@pytest.mark.parametrize("rounds", [1, 30])
def test_a_forgotten_resume_does_not_replace_the_state(rounds, track, refusal):
    frame = wide(31)
    for _ in range(2):  # the same command may be run again
        track(frame[: 3 * rounds], *KEYS, "--out", "s.json")
    before = Path("s.json").read_bytes()
    assert "pass --resume s.json" in refusal(
        frame[90:], *KEYS, *RESUME[2:], "--predictions", "p.csv"
    )
    assert Path("s.json").read_bytes() == before
    assert not Path("p.csv").exists()


@pytest.mark.parametrize("mistyped", [[60, 61, 62], [61]], ids=["a round", "a row"])
@pytest.mark.parametrize("first", [True, False], ids=["in the first table", "later"])
def test_a_mistyped_future_date_gives_way(mistyped, first, track):
    frame = wide()
    wrong = frame[:63].assign(day=frame.day.mask(frame.index.isin(mistyped), "2042-01-21"))
    if not first:
        track(frame[:60], *KEYS, "--out", "s.json")
    found = track(wrong, *KEYS, "--out", "s.json") if first else track(wrong[60:], *RESUME)
    assert "Round 2042-01-21 comes long after" in said(found)
    found = track(frame[60:], *RESUME)
    assert "Withdrew round 2042-01-21" in said(found)
    assert figures(found) == figures(track(frame, *KEYS))


def test_a_real_pause_changes_nothing(track):
    frame = wide()
    paused = frame.assign(
        day=frame.day.mask(frame.index >= 60, frame.day.str.replace("2024", "2025"))
    )
    track(paused[:63].assign(y=paused.y[:57]), *KEYS, "--out", "s.json")
    track(paused.loc[:62, ["day", "shop", "y"]], *RESUME)
    found = track(paused[63:], *RESUME)
    assert (found["rounds"], found["rows"]) == (30, 90)


def test_a_mistyped_due_date_is_refused(refusal):
    frame = nixtla()
    frame.loc[40, "ds"] += pd.DateOffset(years=20)
    assert "line 42" in refusal(frame, "--target", "y")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (later(shop="00"), "Row 1 .*round 2024-01-31, series '00' comes twice"),
        (later(day=["2024-02-01"] * 5 + ["soon"]), "Row 5 .*'soon' cannot be put in order"),
        (later(day=["03/04/2024"] * 3 + ["04/04/2024"] * 3), "day first or as month first"),
        (later(day="2024-02-01T00:00Z")[:3], "a time with a zone"),
        (later(day=[None] * 6), "Row 0 .*missing"),
        (later(a=np.nan, b=np.nan, c=np.nan, d=np.nan), "No model has a forecast for 6 rows"),
        (later(b=[1, 1, np.inf, 1, 1, 1]), "Row 2 .*column 'b'.*infinite"),
        (later(y=np.inf), "the outcome inf"),
        (later().drop(columns="shop"), "came with a series"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(rows, message):
    blend = fitted(wide())
    before = pickle.dumps(blend)
    with pytest.raises(InputError, match=message):
        blend.update(rows)
    assert pickle.dumps(blend) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([later()[:3], later().iloc[[3, 4, 3]]], "t1.csv, line 4: round 2024-02-01, series '00'"),
        ([later().replace("2024-02-01", "02/01/2024")], "line 5, column 'day'"),
        ([later(), "--delay", "2"], "delay has been 1"),
        ([later(), "--baseline", "a"], "fixed before the first round"),
        ([later(price=1.5), "--weight", "price"], "had no weights"),
        ([later().drop(columns="shop")], "'shop'"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(arguments, message, track, refusal):
    track(wide(), *KEYS, "--out", "s.json")
    before = Path("s.json").read_bytes()
    assert message in refusal(*arguments, *RESUME, "--predictions", "p.csv")
    assert Path("s.json").read_bytes() == before
    assert not Path("p.csv").exists()


def test_nothing_that_the_certificate_rests_on_can_change():
    _, P, y, _, _ = forecasts()
    blend = OnlineBlend().fit(P, y)
    with pytest.raises(InputError, match="before the first round"):
        blend.update(P[:5], y[:5], baseline=P[:5, 0])
    with pytest.raises(InputError, match=r"delta has been 0\.05"):
        blend.set_params(delta=0.5).update(P[:5], y[:5])


def test_predicting_a_past_round_warns():
    with pytest.warns(PacblendWarning, match="2024-01-01 is past"):
        fitted(wide()).predict(wide())
