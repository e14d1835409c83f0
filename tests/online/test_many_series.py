"""What the online blend learns from many series and few rounds, and which models it listens to."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_support import CASES, LEVELS, backtest, forecasts
from scipy.stats import norm
from sklearn.metrics import mean_poisson_deviance

from pacblend import InputError, OnlineBlend, PacblendWarning
from pacblend._online.learning import slope
from pacblend._online.memory import LOOPS
from pacblend._online.scoring import Scoring


def error(blend, future):
    return np.abs(blend.predict(future.drop(columns=["y", "cutoff"])) - future.y).mean()


@pytest.mark.parametrize(("cutoffs", "most"), [([21], 1.12), ([7, 14, 21], 1.05)])
def test_each_series_gets_its_weights_from_the_first_cutoff(cutoffs, most):
    odd = np.arange(200) % 2
    noise = {"A": 1 + 3 * odd, "B": 4 - 3 * odd, "C": 4}
    past, future = backtest(cutoffs, noise, 200), backtest([28], noise, 200, seed=2)
    inverse = 1 / (past[list(noise)].sub(past.y, axis=0) ** 2).groupby(past.unique_id).mean()
    weights = inverse.div(inverse.sum(axis=1), axis=0).loc[future.unique_id].to_numpy()
    simple = np.abs((future[list(noise)].to_numpy() * weights).sum(axis=1) - future.y).mean()
    blend = OnlineBlend().fit(past)
    assert error(blend, future) <= most * simple
    assert blend.weights_[0] == pytest.approx(blend.weights_[1], abs=0.05)


def test_the_median_is_used_where_any_model_may_slip():
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    P = y[:, None] + rng.normal(size=(3000, 7)) * np.where(rng.random((3000, 7)) < 0.1, 1, 0.1)
    issued = OnlineBlend().fit(P, y, np.arange(3000) // 10).predictions_
    assert np.mean((issued - y)[1500:] ** 2) < 0.4 * np.mean((P.mean(axis=1) - y) ** 2)


def test_a_late_model_has_no_weight_until_it_has_earned_it():
    noise = {"A": 1, "B": 1.5, "C": 2, "D": 3}
    past = backtest([7, 14, 21], noise)
    blend = OnlineBlend().fit(past)
    first = backtest([28], noise | {"poor": 10, "good": 0.1}, seed=2)
    without = error(blend, first.drop(columns=["poor", "good"]))
    assert np.abs(blend.update(first).predictions_ - first.y).mean() < 1.01 * without
    blend.update(backtest([35, 42, 49], noise | {"poor": 10, "good": 0.1}, seed=3))
    assert blend.weights_[-1] > 0.3 > 0.05 > blend.weights_[-2]


@pytest.mark.parametrize("models", ["AD", "ABD", "ABCD"])
@pytest.mark.parametrize("factor", [100, 3, -1])
def test_a_blown_up_forecast_is_left_out_and_named(models, factor):
    noise = dict.fromkeys(models, 1)
    blend, future = OnlineBlend().fit(backtest([7, 14], noise)), backtest([21], noise, seed=2)
    clean = error(blend, future)
    future.loc[future.unique_id == "s3", "D"] *= factor
    with pytest.warns(PacblendWarning, match="Check 'D': forecasts in series 's3' lay"):
        assert error(blend, future) < 1.03 * clean
    later = blend.update(future).update(backtest([28], noise, seed=3))
    assert "in series &#39;s3&#39; lay very far" in later._repr_html_()


def test_a_blow_up_in_the_first_round_teaches_nothing():
    noise = dict.fromkeys("ABCD", 1)
    past, future = backtest([7], noise), backtest([14], noise, seed=2)
    clean = error(OnlineBlend().fit(past), future)
    past.loc[past.unique_id == "s3", "D"] *= 100
    blend = OnlineBlend().fit(past)
    assert blend.predictions_.max() < 200
    assert error(blend, future) < 1.03 * clean


def test_a_lone_model_is_heard_once_it_has_been_right_from_afar():
    noise = dict.fromkeys("ABCD", 1)
    table = backtest([7, 14, 21], noise)
    promoted = table.unique_id == "s" + table.cutoff.astype(str)
    table.loc[promoted, ["y", "D"]] += 60
    lead = (OnlineBlend().fit(table).predictions_ - table[list("ABC")].mean(axis=1))[promoted]
    assert lead[table.cutoff == 14].max() < 2 < 6 < lead[table.cutoff == 21].min()


def test_forecasts_around_zero_and_sparse_counts_are_not_taken_for_blow_ups():
    rng = np.random.default_rng(0)
    time, series = np.divmod(np.arange(1200), 300)
    counts = rng.poisson(0.1, 1200).astype(float)
    sparse = np.column_stack([np.roll(counts, 300), rng.uniform(0, 0.2, (1200, 2))])
    for P, y in (rng.normal(size=(1200, 3)), rng.normal(size=1200)), (sparse, counts):
        blend = OnlineBlend().fit(P[:900], y[:900], time[:900], series[:900])
        with warnings.catch_warnings(action="error"):
            assert np.isfinite(blend.predict(P[900:], series=series[900:])).all()


def test_a_model_that_is_wild_in_one_series_from_the_start_does_not_set_its_scale():
    noise = dict.fromkeys("AD", 1)  # of two forecasts with no record, either could be right
    table = backtest([7, 14, 21, 28], noise)
    table.loc[table.unique_id == "s3", "D"] *= 100
    missed = (OnlineBlend().fit(table).predictions_ - table.y)[table.cutoff > 7].abs()
    assert missed[table.unique_id == "s3"].mean() < 5


def test_the_few_good_models_are_found_among_hundreds_however_the_rounds_come():
    rng = np.random.default_rng(0)
    time, y = np.arange(600) // 10, rng.normal(size=600)
    sizes = np.full((600, 300), 3.0)
    sizes[:, 200:204], sizes[300:, 290] = 0.2, 0.02
    P = y[:, None] + sizes * rng.normal(size=sizes.shape)
    whole = OnlineBlend().fit(P, y, time)
    assert np.mean((whole.predictions_ - y)[100:300] ** 2) < 0.02  # those four alone have 0.01
    blend = OnlineBlend().fit(P[:250], y[:250], time[:250]).update(P[250:], y[250:], time[250:])
    assert_array_equal(blend.predictions_, whole.predictions_[250:])


def test_quantiles_stay_near_the_plain_mean_through_a_sharp_peak():
    """The model that extrapolates wins all the way up, and then overshoots by far."""
    rng = np.random.default_rng(0)
    time, series = np.divmod(np.arange(18 * 20), 20)
    curve = np.exp(0.45 * (12 - np.abs(np.arange(-2, 18) - 12)))
    y, last = curve[time + 2] * rng.lognormal(0, 0.05, 360), curve[time + 1]
    centres = np.column_stack([last**2 / curve[time], last, 0.8 * last])
    centres *= rng.lognormal(0, 0.1, centres.shape)
    P = centres[:, :, None] * np.exp(0.2 * norm.ppf(LEVELS))
    miss, levels = y[:, None] - P.mean(axis=1), np.array(LEVELS)
    plain = np.maximum(levels * miss, (levels - 1) * miss).mean()
    blend = OnlineBlend("pinball", delay=2, quantile=LEVELS).fit(P, y, time, series)
    assert blend.estimate_ < 1.02 * plain


def test_counts_are_blended_under_the_poisson_loss():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(0, 1, 1500)
    y, P = rng.poisson(rate), rate[:, None] * rng.lognormal(0, [0.1, 0.6, 1], (1500, 3))
    blend = OnlineBlend("poisson").fit(P, y, np.arange(1500) // 5)
    assert blend.estimate_ == pytest.approx(mean_poisson_deviance(y, blend.predictions_))
    assert blend.estimate_ < 1.05 * mean_poisson_deviance(y, P[:, 0])
    with pytest.raises(InputError, match="0 is not above 0"):
        OnlineBlend("poisson").fit(0 * P, y)


@pytest.mark.parametrize("name", ["squared", "absolute", "pinball", "poisson", "brier", "log"])
def test_the_loops_slope_is_the_losses_gradient(name):
    scoring = Scoring(name, (0.8,) if name == "pinball" else ())
    shape, blend, y = scoring.shape(), np.linspace(0.1, 0.9, 6), np.arange(6.0) % 2
    slopes = [slope(shape.kind, shape.levels[0], True, *row) for row in zip(blend, y, strict=True)]
    gradient = scoring.losses[0].gradient(blend, y)
    assert_allclose(gradient, (1 if name in ("pinball", "log") else 2) * np.array(slopes))


@pytest.mark.parametrize("case", CASES)
def test_plain_python_and_compiled_loops_give_the_same_bits(case, monkeypatch):
    parameters, *table = forecasts(case, rounds=12)
    issued = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(LOOPS, "patience", patience)
        issued.append(OnlineBlend(**parameters).fit(*table).predictions_)
    assert_array_equal(*issued)


def test_a_table_of_the_readmes_size_is_not_compiled():
    table = Path(__file__).parents[2] / "examples" / "ridership.csv"
    script = (
        "import sys; from pacblend._cli import main; "
        "sys.exit(main(['track', sys.argv[1], '--target', 'y']) or 'numba' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, table], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 50 < len(done.stdout.split()) <= 150
