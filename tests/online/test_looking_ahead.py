"""When an outcome becomes known comes from the table or from the user, and is never guessed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from online_support import figures, nixtla

from pacblend import InputError, OnlineBlend

DAYS = pd.date_range("2023-01-01", periods=60)


def walk(lag=7):
    y = pd.Series(np.random.default_rng(0).normal(size=60).cumsum())
    naive = y.shift(lag).fillna(0)
    return pd.DataFrame({"y": y, "naive": naive, "mean3": naive.rolling(3, min_periods=1).mean()})


HOURS = pd.date_range("2023-01-01", periods=60, freq="h")
IN_DOUBT = {
    "no keys": (walk(), {}, None, "--delay"),
    "a date alone": (walk().assign(day=DAYS), {"time": "day"}, None, "--delay"),
    "no cut-off": (nixtla(horizon=1).drop(columns="cutoff"), {}, None, "--delay"),
    "newest first": (walk().assign(day=DAYS)[::-1], {}, 1, "is 'day' when each row was forecast"),
    "numbered weeks": (walk().assign(week=np.arange(60) // 5), {}, 1, "is 'week' when"),
    "a second date": (
        walk().assign(made=DAYS, on=DAYS.shift(7)),
        {"time": "made"},
        1,
        "is 'on' when",
    ),
    "days or hours": (walk().assign(made=HOURS, horizon=2), {"time": "made"}, None, "--delay"),
    "series in turn": (
        walk().assign(made=DAYS, horizon=2, shop=list("abc") * 20),
        {"time": "made", "series": "shop"},
        None,
        "--delay",
    ),
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_table_that_leaves_it_in_doubt_is_refused_everywhere(case, refusal):
    frame, roles, delay, question = IN_DOUBT[case]
    flags = [f"--{k}={v}" for k, v in (roles | {"delay": delay}).items() if v]
    assert question in refusal(frame, "--target", "y", *flags)
    with pytest.raises(InputError, match=question):
        OnlineBlend(delay=delay).fit(frame, **roles)


def test_a_date_that_plays_no_part_can_be_ignored(track):
    flags = ("--target", "y", "--delay", 1)
    ignored = track(walk().assign(day=DAYS), *flags, "--ignore", "day")
    assert figures(ignored) == figures(track(walk(), *flags))


@pytest.mark.parametrize(("horizons", "delay"), [([7], 7), ([1, 2, 3], 3), ([0, 1, 2], 3)])
def test_a_horizon_sets_the_delay(horizons, delay, track, refusal):
    frame = pd.concat([walk(h + 1).assign(day=DAYS, horizon=h) for h in horizons])
    flags = ("--target", "y", "--time", "day")
    found = track(frame, *flags, "--out", "s.json")
    assert figures(found) == figures(track(frame, *flags, "--delay", delay))
    assert OnlineBlend().fit(frame, time="day").estimate_ == found["estimate"]
    further = frame[-1:].assign(day=DAYS[-1:].shift(1), horizon=9)
    assert "now reaches 9 rounds ahead" in refusal(further, "--resume", "s.json")


def test_arrays_keep_a_delay_of_one_unless_their_index_objects():
    frame = walk().set_index(DAYS)
    P, y = frame[["naive", "mean3"]], frame.y
    expected = OnlineBlend(delay=1).fit(frame).predictions_
    for X in P, P.to_numpy():
        assert_array_equal(OnlineBlend().fit(X, y).predictions_, expected)
    with pytest.raises(InputError, match="index has dates that repeat or are out of order"):
        OnlineBlend().fit(P[::-1], y[::-1])


def test_a_round_uses_no_outcome_within_its_delay():
    frame, blend = walk(), OnlineBlend(delay=3)
    issued = blend.fit(frame).predictions_
    again = blend.fit(frame.assign(y=frame.y + 9 * (frame.index == 30))).predictions_
    assert np.flatnonzero(issued != again)[0] == 33


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("back", [0, 2])
@pytest.mark.parametrize("since", [0, 12])
def test_a_nowcast_does_not_see_its_own_outcome(back, since):
    frame = nixtla(dates=False, horizon=4).assign(cutoff=lambda f: f.cutoff + 1 + back)
    frame = frame[(frame.ds > frame.cutoff) | (frame.cutoff >= since)]
    issued = OnlineBlend().fit(frame).predictions_
    for date in 10, 11, 12:
        about = frame.ds == date
        again = OnlineBlend().fit(frame.assign(y=frame.y + 50 * about)).predictions_
        assert_array_equal(again[about], issued[about])
        assert not np.array_equal(again, issued, equal_nan=True)


def test_rows_that_come_after_their_round_are_not_scored_with_hindsight():
    frame = nixtla(dates=False)
    skipped = frame.cutoff == 10
    blend = OnlineBlend().fit(frame[~skipped & (frame.cutoff < 24)])
    with pytest.warns(UserWarning, match="Left out 9 rows that came after their round"):
        blend.update(frame[skipped | (frame.cutoff == 24)])
    assert blend.estimate_ == OnlineBlend().fit(frame[~skipped]).estimate_
    with pytest.raises(InputError, match="No row could be used"):
        blend.update(frame[skipped])


def test_forecasts_that_change_once_their_outcome_is_known_are_not_taken():
    frame = nixtla(dates=False)
    last = frame.cutoff == 24
    blend = OnlineBlend().fit(frame.assign(y=frame.y.mask(last)))
    with pytest.warns(UserWarning, match="Kept the forecasts first given for 9 rows"):
        blend.update(frame[last].assign(Naive=frame.y, Theta=frame.y, ETS=frame.y))
    assert blend.estimate_ == OnlineBlend().fit(frame).estimate_
