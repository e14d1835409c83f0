"""A split is one table's own: the same in any units, and unrelated to another table's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from core_support import named, table
from scipy import sparse, stats

from pacblend import BlendRegressor, PacblendWarning
from pacblend._data.inputs import Intent, make_dataset
from pacblend._data.memory import InMemory
from pacblend._data.splitting import Splitter, held_out, table_seed
from pacblend._losses import Squared


def dataset(X, y, groups=None, seed=0, **sampling):
    return make_dataset(InMemory(X, y, groups=groups), Intent(Squared(), seed=seed), **sampling)


def test_sorted_tables_hold_out_each_rank_equally_often():
    counts = np.zeros(40)
    for seed in range(400):
        rng = np.random.default_rng(seed)
        y = np.sort(rng.random(40) < 0.2).astype(float)
        counts += held_out(dataset(rng.random((40, 2)), y), 0.25)
    assert counts.sum() == 4000
    assert stats.chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1.8, 1e7)])
def test_units_and_the_order_of_the_columns_leave_the_split_alone(scale, offset):
    X, y = table()
    moved = dataset(scale * X[:, ::-1] + offset, scale * y + offset)
    np.testing.assert_array_equal(held_out(moved, 0.3), held_out(dataset(X, y), 0.3))
    assert (held_out(moved, 0.3) != held_out(dataset(X, y, seed=1), 0.3)).any()


def test_features_enter_the_seed_in_any_container():
    X, y = table()
    same = [X, X.tolist(), pd.DataFrame(X), pl.DataFrame(named(X)), X * [1, 10, 100, 1e3, 1e4]]
    assert len({table_seed(0, y, table) for table in same}) == 1
    words = [f"word {value}" for value in X[:, 0]]
    others = [X, X[::-1], None, words, words[::-1], sparse.csr_array(X)]
    assert len({table_seed(0, y, table) for table in others}) == len(others)


def test_a_time_series_is_cut_into_runs():
    data = dataset(*table(10), time_ordered=True)
    assert held_out(data, 0.3).tolist() == [False] * 7 + [True] * 3
    assert Splitter.of(data).folds(5).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    days, shops = (dataset(*table(12), g, time_ordered=True) for g in np.divmod(np.arange(12), 3))
    assert held_out(days, 0.25).tolist() == [False, False, False, True]
    with pytest.warns(PacblendWarning, match="overlap in time"):
        held_out(shops, 0.3)


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
@pytest.mark.parametrize("holdout", [0.2, None])
def test_certificates_hold_on_tables_sorted_by_their_target(holdout):
    misses = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = np.sort(rng.random(150) < 0.1)[::-1].astype(float)
        blend = BlendRegressor(holdout=holdout, y_range=(0, 1), delta=0.3)
        new = blend.fit(rng.uniform(0, 0.04, (150, 2)), y).predict(rng.uniform(0, 0.04, (2000, 2)))
        misses += np.mean(0.1 * (1 - new) ** 2 + 0.9 * new**2) > blend.certificate_.upper
    assert misses <= 9


def test_a_holdout_in_time_estimates_the_error_going_forward():
    X, y = table(500)
    X[350:] += 0.3
    blend = BlendRegressor(holdout=0.3).fit(X, y, time_ordered=True)
    assert blend.estimate_ == pytest.approx(np.mean((blend.predict(X[350:]) - y[350:]) ** 2))
