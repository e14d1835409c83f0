"""The online blend never looks ahead, and does not care how its rounds are cut up."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_support import CASES, LEVELS, forecasts, nixtla, wide
from scipy.optimize import linprog, nnls
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_pinball_loss

import pacblend
from pacblend import InputError, OnlineBlend
from pacblend._online import sheet
from pacblend._online.record import record_of, state_of
from pacblend._online.solving import convex_weights
from pacblend._solvers.simplex import minimise_quadratic


def numbers(blend):
    return blend.weights_.tolist(), blend.estimate_, blend.improvement_, blend.gain_


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize("case", CASES)
def test_no_round_sees_a_later_outcome_or_forecast(case, delay):
    parameters, P, y, time, series = forecasts(case)
    _, other_P, other_y, _, _ = forecasts(case, seed=1)
    blend = OnlineBlend(delay=delay, **parameters)
    issued = blend.fit(P, y, time, series).predictions_
    for t in (0, 5, 19, 30):
        changed = P.copy()
        changed[time > t] = other_P[time > t]
        again = blend.fit(changed, np.where(time > t - delay, other_y, y), time, series)
        assert_array_equal(again.predictions_[time <= t], issued[time <= t])
    usable = np.where(time == 30 - delay, y == 0, y)
    assert (blend.fit(P, usable, time, series).predictions_ != issued)[time == 30].any()


def test_a_dated_outcome_is_used_from_its_date_on_and_never_before():
    frame = nixtla(dates=False)
    issued, now = OnlineBlend().fit(frame), frame.cutoff == 12
    later = OnlineBlend().fit(frame.assign(y=frame.y + 9 * (frame.ds > 12)))
    assert_array_equal(later.predictions_[now], issued.predictions_[now])
    assert_array_equal(later.bands_[now], issued.bands_[now])
    today = OnlineBlend().fit(frame.assign(y=frame.y + 9 * (frame.ds == 12)))
    assert (today.predictions_ != issued.predictions_)[now].all()


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize("case", CASES)
def test_resuming_gives_exactly_one_runs_numbers(case, delay, tmp_path):
    parameters, P, y, time, series = forecasts(case)
    whole = OnlineBlend(delay=delay, **parameters).fit(P, y, time, series)
    blend, issued = OnlineBlend(delay=delay, **parameters), []
    for rows in np.split(np.arange(len(y)), [3, 6, 45, 48, 90]):
        seen = P[rows, :3] if rows[-1] < 60 else P[rows]  # the last model is yet to be heard of
        issued.append(blend.update(seen, y[rows], time[rows], series[rows]).predictions_)
        blend.save(tmp_path / "state.json")
        blend = pacblend.load(tmp_path / "state.json")
    assert_array_equal(np.concatenate(issued), whole.predictions_)
    assert numbers(blend) == numbers(whole)


@pytest.mark.parametrize("again", [True, False], ids=["rows again", "outcomes alone"])
def test_outcomes_that_come_later_give_one_runs_numbers(again):
    _, P, y, time, series = forecasts(rounds=20)
    whole, blend = OnlineBlend(delay=2).fit(P, y, time, series), OnlineBlend(delay=2)
    for t in range(22):
        now, then = time == t, time == t - 2
        if then.any():
            blend.update(P[then] if again else None, y[then], time[then], series[then])
        if now.any():
            ahead = blend.predict(P[now], series[now]) if t else whole.predictions_[now]
            blend.update(P[now], np.full(3, np.nan), time[now], series[now])
            assert_array_equal(blend.predictions_, whole.predictions_[now])
            assert_array_equal(ahead, whole.predictions_[now])
    assert numbers(blend) == numbers(whole)


@pytest.mark.parametrize("keyed", [True, False])
def test_rows_may_come_in_any_order_and_be_worked_on_in_pieces(keyed, monkeypatch):
    _, P, y, time, series = forecasts()
    whole = OnlineBlend().fit(P, y, time, series if keyed else None)
    order = np.random.default_rng(0).permutation(len(y))
    monkeypatch.setattr(sheet, "CELLS_AT_ONCE", 400)
    mixed = OnlineBlend().fit(P[order], y[order], time[order], series[order] if keyed else None)
    assert_array_equal(mixed.predictions_, whole.predictions_[order])
    assert numbers(mixed) == numbers(whole)


@pytest.mark.parametrize("case", CASES[:3])
def test_units_do_not_matter_even_series_by_series(case):
    parameters, P, y, time, series = forecasts(case)
    blend = OnlineBlend(**parameters).fit(P, y, time, series)
    size = np.array([1e-9, 1.0, 3e12])[series]
    other = clone(blend).fit((size * (P.T + 1000)).T, size * (y + 1000), time, series)
    assert_allclose(other.weights_, blend.weights_, atol=1e-6)
    assert_allclose((other.predictions_.T / size).T - 1000, blend.predictions_, atol=1e-6)


def test_the_estimate_is_the_mean_loss_of_what_was_issued():
    parameters, P, y, time, series = forecasts("pinball")
    blend = OnlineBlend(**parameters).fit(P[:, :, ::-1], y, time, series)
    assert (np.diff(blend.predictions_, axis=1) >= 0).all()
    losses = [
        mean_pinball_loss(y, q, alpha=a) for q, a in zip(blend.predictions_.T, LEVELS, strict=True)
    ]
    assert blend.estimate_ == pytest.approx(np.mean(losses))
    parameters, P, y, time, series = forecasts("log classes")
    blend = OnlineBlend(**parameters).fit(P, y, time, series)
    assert blend.estimate_ == pytest.approx(log_loss(y, blend.predictions_))


def test_a_row_for_each_level_is_the_same_as_a_third_axis():
    parameters, P, y, time, series = forecasts("pinball")
    blend = OnlineBlend(**parameters).fit(P, y, time, series)
    rows = [np.repeat(column, 3) for column in (y, time, series)]
    long = P.swapaxes(1, 2).reshape(-1, 4)
    other = OnlineBlend("pinball").fit(long, *rows, level=np.tile(LEVELS, len(y)))
    assert_array_equal(other.predictions_, blend.predictions_.ravel())


@pytest.mark.parametrize("case", CASES)
def test_it_beats_the_plain_mean_of_unequal_models(case):
    parameters, P, y, time, series = forecasts(case, rounds=400, models=5)
    P[:, 1] = np.roll(P[:, 1], 7, axis=0)  # useless
    record = record_of(state_of(OnlineBlend(**parameters).fit(P, y, time, series)).points)
    assert record.mean.improvement.share > 0.03
    assert record.weights.sum() == pytest.approx(1)
    assert record.weights[1] < 0.1


def test_it_follows_a_change_of_the_best_model_and_each_series_own_best():
    rng = np.random.default_rng(0)
    time, series = np.repeat(np.arange(400), 4), np.tile(np.arange(4), 400)
    for second in (time >= 200, series >= 2):
        y = rng.normal(size=1600)
        P = y[:, None] + rng.normal(size=(1600, 2)) * np.where(second[:, None], [2, 0.2], [0.2, 2])
        issued = OnlineBlend().fit(P, y, time, series).predictions_
        assert np.mean((issued - y)[time >= 280] ** 2) < 0.1  # the best fixed blend has 1


@pytest.mark.parametrize("case", ["perfect", "copies", "constant", "one model", "wild", "glitch"])
def test_odd_models_do_no_harm(case):
    _, P, y, time, series = forecasts(rounds=120, absent=0)
    usual = np.mean((OnlineBlend().fit(P, y, time, series).predictions_ - y)[-90:] ** 2)
    if case == "perfect":
        P[:, 2], usual = y, 1e-3
    elif case == "constant":
        P[:], y[:], usual = 3.0, 3.0, 1e-20
    elif case == "wild":
        P[:, 3] *= 1e6
    elif case == "glitch":
        P[60, 3] = 1e9
    else:
        P = np.repeat(P[:, :1], 3 if case == "copies" else 1, axis=1)
        usual = np.mean((P[-90:, 0] - y[-90:]) ** 2)
    blend = OnlineBlend().fit(P, y, time, series)
    assert np.mean((blend.predictions_ - y)[-90:] ** 2) < 1.3 * usual
    assert blend.weights_.sum() == pytest.approx(1)
    assert "record so far" in blend._repr_html_()


def test_counts_never_turn_negative():
    rng = np.random.default_rng(0)
    y = rng.poisson(0.3, 500).astype(float)
    P = np.maximum(y[:, None] + rng.normal(1, 1, (500, 3)), 0)
    assert OnlineBlend().fit(P, y).predictions_.min() >= 0


def test_the_small_solver_agrees_with_the_large_one():
    rng = np.random.default_rng(0)
    for _ in range(30):
        errors = rng.normal(size=(12, 8)) + rng.normal(size=(12, 1)) * rng.uniform(0, 3, 8)
        gram, found = errors.T @ errors, rng.dirichlet(np.ones(8)) * (rng.uniform(size=8) < 0.5)
        convex_weights(gram, 100.0, 2.0, 1.0, np.zeros(8), np.ones(8, bool), found)
        matrix = 0.9 * gram + 0.02 * gram.diagonal().min() * np.eye(8)
        assert_allclose(found, minimise_quadratic(matrix, 0.1 * gram.diagonal()).weights, atol=1e-6)


def test_the_best_fixed_blend_agrees_with_other_solvers():
    _, P, y, time, series = forecasts(absent=0)
    errors = P - y[:, None]
    weights = nnls(np.vstack([errors, np.full(4, 1e5)]), np.append(0 * y, 1e5))[0]
    fixed = record_of(state_of(OnlineBlend().fit(P, y, time, series)).points).fixed
    assert fixed.risk == pytest.approx(np.mean((errors @ weights) ** 2))
    sides = np.block([[errors, -np.eye(120)], [-errors, -np.eye(120)]])
    models = np.arange(124) < 4
    least = linprog(~models / 120, sides, np.zeros(240), [models], [1]).fun
    fixed = record_of(state_of(OnlineBlend("absolute").fit(P, y, time, series)).points).fixed
    assert fixed.risk == pytest.approx(least, rel=1e-3)


def test_an_outcome_that_comes_after_its_round_has_closed_still_counts():
    _, P, y, time, series = forecasts(rounds=60)
    blend = OnlineBlend().fit(P, np.append(np.nan, y[1:]), time, series)
    issued, gain = blend.predictions_, blend.gain_
    blend.update(None, y[:1], time[:1], series[:1])
    assert blend.estimate_ == pytest.approx(np.mean((issued - y) ** 2))
    assert blend.gain_ == gain


def test_a_pickle_goes_on_as_the_original_does():
    frame = wide()
    blend = OnlineBlend(delay=1).fit(frame[:60], "y", "day", "shop", baseline="b")
    copy = pickle.loads(pickle.dumps(blend))
    assert numbers(copy.update(frame[60:])) == numbers(blend.update(frame[60:]))
    assert (blend.gain_.baseline, blend.improvement_.rival) == ("b", "b")


def test_rows_are_paired_by_index_and_models_by_name():
    frame = wide().set_index(pd.Index(np.arange(90) * 2))
    P, blend = frame[list("abcd")], OnlineBlend(delay=1).fit(frame, "y", "day", "shop")
    other = OnlineBlend(delay=1).fit(P, frame.y[::-1].rename("a"), frame.day, frame.shop)
    assert_array_equal(other.predictions_, blend.predictions_)
    assert_array_equal(
        other.predict(P[list("dcba")].assign(e=9), frame.shop), blend.predict(P, frame.shop)
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"delay": 0}, "delay must be"),
        ({"delta": 2}, "delta must be"),
        ({"loss": "vote"}, "loss must be"),
        ({"loss": "pinball"}, "needs the quantile"),
        ({"quantile": 0.5}, "need the pinball loss"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        OnlineBlend(**parameters).fit(*forecasts()[1:])
