import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression, Ridge

from pacblend import InputError, PacblendWarning, RobustLinearRegression, load
from pacblend.linear import _minmax, minmax_criterion

pytestmark = pytest.mark.filterwarnings("error")
COEF = np.array([2.0, -1.0, 0.5])


def sample(n=200, noise=lambda rng, n: rng.lognormal(0, 1.5, n) - np.exp(1.125), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X @ COEF + 4 + noise(rng, n)


def gaussian(rng, n):
    return rng.normal(size=n)


def excess_risks(draws, **arguments):
    fits = [RobustLinearRegression().fit(*sample(seed=seed, **arguments)) for seed in range(draws)]
    robust = np.array([[*fit.coef_, fit.intercept_] for fit in fits])
    plain = np.array([[*fit.least_squares_coef_, fit.least_squares_intercept_] for fit in fits])
    return (((solutions - [*COEF, 4]) ** 2).sum(axis=1) for solutions in (robust, plain))


def test_it_costs_almost_nothing_under_gaussian_noise():
    robust, plain = excess_risks(100, n=100, noise=gaussian)
    assert robust.mean() < 1.05 * plain.mean()


def test_it_cuts_the_bad_days_under_skewed_noise():
    robust, plain = excess_risks(150, n=300)
    assert np.quantile(robust, 0.95) < 0.6 * np.quantile(plain, 0.95)


def test_it_aims_at_the_mean_and_not_the_median():
    model = RobustLinearRegression().fit(*sample(100_000))
    assert model.intercept_ == pytest.approx(4, abs=0.1)  # the median is 2.08 lower


def test_a_tail_that_many_rows_share_is_kept():
    """A feature acts only through rare large values, so capping them would erase its slope."""
    risks = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 6))
        y = 30 * (rng.random(2000) < 0.01) * np.sign(X[:, 0]) + 0.1 * rng.normal(size=2000)
        model, best = RobustLinearRegression().fit(X, y), np.eye(6)[0] * 0.3 * np.sqrt(2 / np.pi)
        risks.append([((c - best) ** 2).sum() for c in (model.coef_, model.least_squares_coef_)])
    robust, plain = np.mean(risks, axis=0)
    assert robust < 0.95 * plain


def test_one_wild_row_is_not_drawn_back():
    X, y = sample(noise=gaussian)
    clean = LinearRegression().fit(X, y).predict(X)
    y[0] += 25  # too small to be dropped
    model = RobustLinearRegression().fit(X, y)
    assert 0 < model.row_weights_[0] < 0.5
    plain = X @ model.least_squares_coef_ + model.least_squares_intercept_
    assert np.sum((model.predict(X) - clean) ** 2) < 0.3 * np.sum((plain - clean) ** 2)


def test_the_fit_beats_least_squares_on_its_criterion():
    X, y = sample()
    model = RobustLinearRegression(fit_intercept=False).fit(X, y - 4)
    assert_allclose(model.least_squares_coef_, np.linalg.lstsq(X, y - 4)[0])
    assert minmax_criterion(X, y - 4, model.coef_, model.least_squares_coef_, 6 / y.var()) < 0


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("unit", [1e-150, -3.0, 1e150])
def test_it_follows_units_and_offsets(n, unit):
    X, y = sample(n)
    moved = (X + np.array([1e6, -5, 300])) * [1e-9, -1, 1e9]
    one, other = RobustLinearRegression().fit(X, y), RobustLinearRegression()
    other.fit(moved, (y + 1e4) * unit)
    assert len(one.downweighted_)
    assert_allclose(other.predict(moved) / unit - 1e4, one.predict(X), atol=1e-6)
    assert_allclose(other.row_weights_, one.row_weights_, atol=1e-6)


def test_the_order_of_rows_does_not_matter():
    X, y = sample()
    one, other = RobustLinearRegression().fit(X, y), RobustLinearRegression().fit(X[::-1], y[::-1])
    assert_allclose(one.coef_, other.coef_)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("sizes", [[1e4], [1e4] * 10, [1e300, -1e15, 1e4]])
def test_gross_targets_are_dropped(n, sizes):
    X, y = sample(n, gaussian)
    y[: len(sizes)] += sizes
    model = RobustLinearRegression().fit(X, y)
    assert_array_equal(np.flatnonzero(model.row_weights_ == 0), range(len(sizes)))
    assert_allclose(model.coef_, LinearRegression().fit(X[10:], y[10:]).coef_, atol=0.15)


@pytest.mark.parametrize("value", [1e3, 999_999, 1e10])
def test_a_wild_feature_is_dropped_unless_its_target_agrees(value):
    X, y = sample(noise=gaussian)
    honest = y + (np.arange(200) == 7) * COEF[0] * (value - X[7, 0])
    X[7, 0] = value
    model = RobustLinearRegression().fit(X, y)
    assert model.row_weights_[7] == 0
    assert_allclose(model.coef_, COEF, atol=0.25)
    assert model.fit(X, honest).row_weights_[7] > 0


def test_a_row_that_alone_sets_a_coefficient_is_kept():
    X, y = sample()
    y[3] = 1e6
    X = np.column_stack([X, np.arange(200) == 3])
    model = RobustLinearRegression().fit(X, y)
    assert model.row_weights_[3] == 1
    assert model.predict(X)[3] == pytest.approx(1e6)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("outliers", [0, 1, 6])
def test_an_exact_fit_outliers_aside(n, outliers):
    X, y = sample(n, lambda rng, n: 0)
    y[:outliers] += 5
    model = RobustLinearRegression().fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], [*COEF, 4], rtol=1e-12)
    assert sorted(model.downweighted_) == list(range(outliers))


@pytest.mark.parametrize("value", [0.0, 0.1, 1e12])
def test_a_constant_target(value):
    model = RobustLinearRegression().fit(sample()[0], np.full(200, value))
    assert_array_equal([*model.coef_, model.intercept_], [0, 0, 0, value])


def test_rare_events_are_not_dropped_in_silence():
    with pytest.warns(PacblendWarning, match="constant but for 3 rows"):
        RobustLinearRegression().fit(sample()[0], np.arange(200) < 3)


@pytest.mark.parametrize("n", [200, 3000])
def test_collinear_and_constant_columns(n):
    X, y = sample(n)
    plain = RobustLinearRegression().fit(X, y)
    wide = np.column_stack([X, 1000 * X[:, 0] + 1e6, np.full(n, 0.1), np.zeros(n)])
    model = RobustLinearRegression().fit(wide, y)
    half = plain.coef_[0] / 2
    assert_allclose(model.coef_, [half, *plain.coef_[1:], half / 1000, 0, 0], rtol=1e-6)
    assert model.rank_ == 4


@pytest.mark.parametrize("intercept", [False, True])
def test_every_level_of_a_category_on_many_rows(intercept):
    X, y = sample(3000)
    levels = np.eye(4)[np.arange(3000) % 4]
    full = np.column_stack([levels, X * [1e-9, 1, 1e9], np.ones(3000), np.zeros(3000)])
    model = RobustLinearRegression(fit_intercept=intercept).fit(full, y)
    reduced = np.column_stack([levels[:, 1:], X])
    expected = RobustLinearRegression().fit(reduced, y).predict(reduced)
    assert_allclose(model.predict(full), expected, atol=1e-6)
    assert model.rank_ == 7


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_a_near_copy_is_a_column_of_its_own(gap):
    X, y = sample(3000)
    near = np.column_stack([X[:, :2], X[:, 0] + gap * X[:, 2]])
    model = RobustLinearRegression().fit(near, y)
    assert_allclose(model.predict(near), RobustLinearRegression().fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("intercept", [False, True])
def test_no_column_varies(intercept):
    y = sample()[1]
    model = RobustLinearRegression(fit_intercept=intercept).fit(np.zeros((200, 2)), y)
    assert_array_equal(model.coef_, 0)
    assert model.least_squares_intercept_ == pytest.approx(y.mean() * intercept)


@pytest.mark.parametrize("d", [9, 10, 40])
def test_as_many_columns_as_rows(d):
    X, y = np.random.default_rng(0).normal(size=(10, d)), np.arange(10.0)
    with pytest.warns(PacblendWarning, match="passes through every one"):
        assert_allclose(RobustLinearRegression().fit(X, y).predict(X), y, atol=1e-9)
    penalised = RobustLinearRegression(penalty=0.5).fit(X, y)
    assert_allclose(penalised.least_squares_coef_, Ridge(5).fit(X, y).coef_, atol=1e-9)


def test_the_penalty_survives_an_outlier():
    X, y = sample(noise=gaussian)
    clean = Ridge(200 * 0.5).fit(X[1:], y[1:])
    y[0] = 1e5
    assert_allclose(RobustLinearRegression(penalty=0.5).fit(X, y).coef_, clean.coef_, atol=0.02)


def test_it_warns_if_the_refit_has_not_settled(monkeypatch):
    monkeypatch.setattr(_minmax, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match=r"still moved the predictions by 0\."):
        RobustLinearRegression().fit(*sample())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    X, y = sample()
    columns = dict(zip("abc", X.T, strict=True))
    model = RobustLinearRegression().fit(frame(columns), y)
    shuffled = frame({"note": ["x"] * 200} | dict(reversed(columns.items())))
    assert_allclose(model.predict(shuffled), model.predict(X))
    with pytest.raises(InputError, match="lacks 1 column: 'c'"):
        model.predict(frame({"a": [1], "b": [1]}))
    with pytest.warns(PacblendWarning, match="Left out 'note'"):
        assert model.fit(shuffled, y).n_features_in_ == 3
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    "frame", [pl.DataFrame, pd.DataFrame, lambda cells: pd.DataFrame(cells).convert_dtypes()]
)
def test_missing_cells_are_refused_with_their_place(frame):
    with pytest.raises(InputError, match=r"Row 1 .*column 'b'.* 2 such cells"):
        RobustLinearRegression().fit(frame({"a": [1, 2, 3], "b": [1, None, None]}), [1, 2, 3])
    with pytest.raises(InputError, match=r"Row 2 .*column 'y'"):
        RobustLinearRegression().fit(frame({"a": [1, 2, 3]}), frame({"y": [1, 2, None]})["y"])


def test_saving(tmp_path):
    X, y = sample(3000)
    path, frame = tmp_path / "model.json", pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(NotFittedError):
        RobustLinearRegression().save(path)
    model = RobustLinearRegression(penalty=0.01).fit(frame, y)
    model.save(path)
    loaded = load(path)
    assert_array_equal(loaded.predict(frame[["c", "b", "a"]]), model.predict(frame))
    for name in vars(model).keys() - {"influence_"}:
        assert_array_equal(getattr(loaded, name), getattr(model, name))
    assert len(json.loads(path.read_text())["downweighted"]["rows"]) == len(model.downweighted_) > 0
    assert path.stat().st_size < 3000
