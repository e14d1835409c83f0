"""Files as they come day by day give what one run on the whole history would."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from online_support import KEYS, RESUME, figures, nixtla, read, said, wide

from pacblend import OnlineBlend, PacblendWarning

Y = ("--target", "y")
FRAME = nixtla(dates=False)  # cut-offs 0 to 24, and three steps ahead
ACTUALS = FRAME[["unique_id", "ds", "y"]].drop_duplicates()
THETA = ["Theta", "Theta-lo-80", "Theta-hi-80"]


def known_on(day, frame=FRAME):
    return frame[frame.cutoff <= day].assign(y=frame.y.where(frame.ds <= day))


def made_on(day, frame=FRAME):
    return frame[frame.cutoff == day].drop(columns="y")


def test_outcomes_may_come_with_their_rows_or_alone(track, cli):
    frame = wide()
    whole, issued = track(frame, *KEYS, "--predictions", "p.csv"), read("p.csv")
    track(frame[:84].assign(y=frame.y[:81]), *KEYS, "--out", "s.json")
    assert track(frame[81:87].assign(y=frame.y[:84]), *RESUME)["waiting"] == 3
    track(frame.loc[:86, ["day", "shop", "y"]], *RESUME)
    frame[87:].drop(columns="y").assign(price=9.5).to_csv("future.csv", index=False)
    _, out, err = cli("predict", "s.json", "future.csv")
    assert "Left out 'price'" in err
    assert_array_equal(read(io.StringIO(out)), issued[87:].drop(columns="y"))
    assert figures(track(frame[87:], *RESUME)) == figures(whole)


def test_forecast_frames_go_on_in_python():
    whole, blend = OnlineBlend().fit(FRAME), OnlineBlend().fit(known_on(0))
    for day in range(1, 25):
        blend.update(ACTUALS[ACTUALS.ds <= day])
        rows = made_on(day).drop(columns="cutoff")
        assert_array_equal(blend.predict(rows), whole.predictions_[rows.index])
        assert_array_equal(blend.predict_bands(rows), whole.bands_[rows.index])
        blend.update(rows)
    assert (blend.update(ACTUALS).gain_, blend.estimate_) == (whole.gain_, whole.estimate_)


def test_a_rolling_backtest_may_overlap_the_state(track):
    windows = [FRAME[FRAME.cutoff.between(end - 12, end)] for end in (12, 18, 24)]
    whole = figures(track(FRAME, *Y))
    track(windows[0], *Y, "--out", "s.json")
    assert "Skipped 63 rows" in said(track(windows[1], *RESUME))
    refitted = windows[2].assign(ETS=FRAME.ETS + (FRAME.cutoff == 13))
    found = track(refitted, *RESUME)
    assert "Kept the forecasts first given for 9 rows" in said(found)
    assert figures(found) == whole == figures(track(*windows, *Y))


SPLITS = {
    "series": lambda rows: (rows[rows.unique_id == "s2"], rows[rows.unique_id != "s2"]),
    "horizons": lambda rows: (rows[rows.ds % 3 == 2], rows[rows.ds % 3 != 2]),
    "models": lambda rows: (rows.drop(columns=THETA), rows.filter(regex="^([a-z]|Theta)")),
}


@pytest.mark.parametrize("split", SPLITS)
def test_two_backtests_of_the_same_rounds_are_joined(split, track):
    frame = FRAME[[*FRAME.columns.drop(THETA), *THETA]]
    whole = track(frame, *Y, "--predictions", "whole.csv")
    assert figures(track(*SPLITS[split](frame), *Y, "--predictions", "p.csv")) == figures(whole)
    assert_array_equal(*(read(f).sort_values(list(FRAME)[:3]) for f in ("p.csv", "whole.csv")))


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("split", SPLITS)
def test_a_days_forecasts_may_come_in_two_files(split, runs, track):
    track(known_on(22), *Y, "--out", "s.json")
    dropped = [] if split == "horizons" else ["cutoff"]
    one, two = (part.drop(columns=dropped) for part in SPLITS[split](made_on(23)))
    for tables in [[one, two]] if runs == 1 else [[one], [two]]:
        track(ACTUALS[ACTUALS.ds <= 23], *tables, *RESUME)
    found, whole = track(made_on(24), ACTUALS, *RESUME), track(FRAME, *Y)
    if runs == 1 or split == "series":
        assert figures(found) == figures(whole)
    else:  # the first file's rows were issued with other steps ahead, or with fewer bands
        assert found["estimate"] == pytest.approx(whole["estimate"], rel=1e-2)
        assert (found["rows"], found["rounds"]) == (225, 25)


def test_the_last_round_may_take_more_series_with_their_outcomes(track):
    frame = wide(absent=0)
    track(frame[:88], *KEYS, "--out", "s.json")
    assert figures(track(frame[88:], *RESUME)) == figures(track(frame, *KEYS))


def test_prices_beside_outcomes_are_not_models(track):
    sales = ACTUALS.assign(price=3.5 + ACTUALS.ds % 4, promotion=ACTUALS.ds % 2)
    whole = figures(track(FRAME, *Y))
    track(known_on(24), *Y, "--out", "s.json")
    found = track(sales, *RESUME)
    assert "New: 0 rounds and 18 outcomes" in said(found)
    assert figures(found) == whole == figures(track(sales, FRAME.drop(columns="y"), *Y))
    blend = OnlineBlend().fit(known_on(24)).update(sales)
    assert blend.estimate_ == found["estimate"]


def test_prices_are_not_models_without_due_dates_either(track):
    frame = wide()
    sales = frame[["day", "shop", "y"]].assign(price=3.5 + frame.index % 7)
    assert figures(track(sales, frame.drop(columns="y"), *KEYS)) == figures(track(frame, *KEYS))


@pytest.mark.parametrize("dropped", [[], ["cutoff"]], ids=["cut-offs", "none"])
def test_a_series_may_come_a_day_late(dropped, track):
    late = FRAME.unique_id == "s0"
    track(known_on(22), *Y, "--out", "s.json")
    found = track(
        ACTUALS[ACTUALS.ds == 23], made_on(23, FRAME[~late]).drop(columns=dropped), *RESUME
    )
    assert "The new round lacks series 's0'" in said(found)
    track(ACTUALS[ACTUALS.ds == 24], *RESUME)
    for rows in made_on(23, FRAME[late]), made_on(24):
        track(rows.drop(columns=dropped), *RESUME)
    assert figures(track(ACTUALS[ACTUALS.ds > 24], *RESUME)) == figures(track(FRAME, *Y))


def test_a_series_whose_outcomes_lag_is_named_and_one_further_behind_is_still_blended(track):
    others = FRAME[(FRAME.unique_id != "s0") | (FRAME.cutoff <= 20)]
    track(known_on(22, others), *Y, "--out", "s.json")
    today = ACTUALS[(ACTUALS.ds == 23) & (ACTUALS.unique_id != "s0")]
    behind = made_on(21).query("unique_id == 's0'")
    found = track(
        today, pd.concat([made_on(23, others), behind]), *RESUME, "--predictions", "p.csv"
    )
    assert "No outcome came for series 's0' at 23" in said(found)
    assert "Blended 2 rows with today's weights, though made earlier (series 's0')" in said(found)
    assert read("p.csv").prediction.notna().sum() == 8  # the blend has seen day 22


def test_series_may_end_on_different_days(track):
    frame = FRAME[FRAME.cutoff % 3 == 0]
    frame = frame.assign(**{n: frame[n] - (frame.unique_id == "s0") for n in ("ds", "cutoff")})
    past, future = frame[frame.cutoff < 23], frame[frame.cutoff >= 23].drop(columns="y")
    expected = figures(track(past, future, *Y))
    assert figures(track(past, future.drop(columns="cutoff"), *Y)) == expected


def test_a_series_for_which_every_model_failed_is_named(track):
    failed = (FRAME.unique_id == "s1") & (FRAME.cutoff == 24)
    frame = FRAME.copy()
    frame.loc[failed, "Naive":] = np.nan
    track(FRAME[FRAME.cutoff < 24], *Y, "--out", "s.json")
    found = track(frame[frame.cutoff == 24], *RESUME, "--predictions", "p.csv")
    assert "No model has a forecast for 3 rows (series 's1')" in said(found)
    assert figures(found) == figures(track(FRAME[~failed], *Y))
    assert list(read("p.csv").prediction.isna()) == list(failed[FRAME.cutoff == 24])
    with pytest.warns(PacblendWarning, match="series 's1'"):
        issued = OnlineBlend().fit(known_on(23)).predict(made_on(24, frame).drop(columns="cutoff"))
    assert np.isnan(issued).sum() == 3
    assert figures(track(FRAME[failed], *RESUME)) == figures(track(FRAME, *Y))


def test_a_revised_outcome_is_used_until_it_has_been_learnt_from(track):
    track(known_on(23), *Y, "--out", "s.json")
    track(ACTUALS[ACTUALS.ds == 24].assign(y=0.5), *RESUME)
    revised = ACTUALS.assign(y=ACTUALS.y + (ACTUALS.ds == 5) * (ACTUALS.unique_id == "s2"))
    found = track(revised, made_on(24), *RESUME)
    assert "Used 3 revised outcomes" in said(found)
    assert "1 revised outcome came too late (series 's2')" in said(found)
    assert figures(found) == figures(track(FRAME, *Y))
    assert "revised" not in said(track(revised, *RESUME))


def test_a_grown_file_may_revise_outcomes_too(track):
    frame = wide()
    track(frame[:60].assign(y=frame.y + frame.index.isin([4, 58])), *KEYS, "--out", "s.json")
    found = track(frame, *RESUME)
    assert "Used 1 revised outcome (series '01'). 1 revised outcome came too late" in said(found)
    assert figures(found) == figures(track(frame.assign(y=frame.y + (frame.index == 4)), *KEYS))


def test_todays_forecasts_may_be_corrected_before_their_outcomes(track):
    track(known_on(24).assign(ETS=FRAME.ETS + 5 * (FRAME.cutoff == 24)), *Y, "--out", "s.json")
    assert "Blended 9 rows of the last round again" in said(track(made_on(24), *RESUME))
    assert track(ACTUALS, *RESUME)["estimate"] == track(FRAME, *Y)["estimate"]
