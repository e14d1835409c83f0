import numpy as np
import pandas as pd
import pytest

from pacblend import BlendRegressor, InputError, load


def skewed(rows, seed):
    """Errors that are skewed, and grow with the target."""
    rng = np.random.default_rng(seed)
    level = rng.uniform(1, 20, rows)
    return level[:, None] * rng.normal(1, 0.05, (rows, 3)), level * rng.gamma(8, 1 / 8, rows)


@pytest.mark.parametrize(
    "parameters", [{}, {"method": "signed"}, {"loss": "pinball", "quantile": 0.7}, {"holdout": 0.6}]
)
def test_intervals_hold_their_share_and_widen_with_the_errors(parameters):
    blend, (X, y) = BlendRegressor(**parameters).fit(*skewed(2500, 0)), skewed(20_000, 1)
    for level in (0.5, 0.9):
        low, high = blend.predict_interval(X, level).T
        assert np.mean(y < low) == pytest.approx((1 - level) / 2, abs=0.025)
        assert np.mean(y > high) == pytest.approx((1 - level) / 2, abs=0.025)
    small, large = X[:, 0] < 5, X[:, 0] > 15
    assert (high - low)[large].mean() > 3 * (high - low)[small].mean()
    assert np.mean(((low <= y) & (y <= high))[large]) == pytest.approx(0.9, abs=0.04)


def test_a_saved_blend_gives_the_same_intervals_from_its_own_columns(tmp_path):
    X, y = skewed(300, 0)
    X = pd.DataFrame(X).add_prefix("m")
    blend = BlendRegressor(max_models=2, y_range=(0, y.max())).fit(X, y)
    blend.save(tmp_path / "b.json")
    ends = load(tmp_path / "b.json").predict_interval(X[blend.used_models_] * 2, 0.99)
    assert (ends == blend.predict_interval(X * 2, 0.99)).all()
    assert ends.max() == y.max()


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_units_do_not_matter(scale):
    X, y = skewed(100, 0)
    ends = BlendRegressor().fit(scale * X, scale * y).predict_interval(scale * X)
    assert ends / scale == pytest.approx(BlendRegressor().fit(X, y).predict_interval(X))


@pytest.mark.parametrize(
    ("rows", "level", "message"),
    [(15, 0.9, "at least 20 rows"), (100, 0.999, "at least 2,000 rows"), (50, 90, "0 and 1")],
)
def test_a_level_that_the_rows_cannot_give_is_refused(rows, level, message):
    X, y = skewed(rows, 0)
    with pytest.raises(InputError, match=message):
        BlendRegressor().fit(X, y).predict_interval(X, level)
