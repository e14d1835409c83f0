"""Indexes, masks and column labels are honoured or refused, never ignored."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from pacblend import BlendRegressor, InputError, bounds, linear, rules

COEF = np.array([0.5, -0.3, 0.1])
ESTIMATORS = [kind for kind in vars(linear).values() if hasattr(kind, "fit")]
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (40, 3)), [f"row {i}" for i in range(40)], list("abc"))
    return X, X @ COEF


@every_estimator
def test_a_target_in_another_order_is_matched_by_its_index(kind, table):
    X, y = table
    model = kind().fit(X, y[::-1])
    assert_allclose(model.coef_, kind().fit(X.to_numpy(), y.to_numpy()).coef_, atol=1e-9)
    weights = y.rank()
    assert model.score(X, y[::-1], weights[::-1]) == model.score(X, y, weights)


@every_estimator
def test_what_cannot_be_matched_is_refused(kind, table):
    X, y = table[0].to_numpy(), table[1].to_numpy()
    with pytest.raises(InputError, match="not clear which rows go together"):
        kind().fit(pd.DataFrame(X), pd.Series(y)[::-1])
    with pytest.raises(InputError, match=r"Row 7 .*'y'"):
        kind().fit(X, np.ma.masked_array(y, np.arange(40) == 7))
    with pytest.raises(InputError, match=r"Row 2 .*'x1'"):
        kind().fit(np.ma.masked_equal(X, X[2, 1]), y)
    with pytest.raises(InputError, match=r"Call collect\(\)"):
        kind().fit(pl.LazyFrame(X), y)


def test_new_rows_are_refused_likewise(table):
    X, model = table[0].to_numpy(), linear.LeastSquares().fit(*table)
    with pytest.raises(InputError, match="Row 2"):
        model.predict(np.ma.masked_equal(X, X[2, 1]))
    with pytest.raises(InputError, match=r"Call collect\(\)"):
        model.predict(pl.LazyFrame(X, list("abc")))


@pytest.mark.parametrize("labels", [[2020, 2021, 2022], [2, 0, 1], ["a", 7, ("b", 1)]])
def test_columns_that_are_not_named_by_text_are_matched_by_name(labels, table):
    X, y = table[0].set_axis(labels, axis=1), table[1]
    model = linear.RobustLinearRegression().fit(X, y)
    for order in ([2, 1, 0], [1, 2, 0]):
        assert_allclose(model.predict(X.iloc[:, order]), y, atol=1e-12)
    with pytest.raises(InputError, match="lacks 1 column"):
        model.predict(X.iloc[:, [0, 2]])


def test_columns_that_are_only_counted_go_by_position_unless_they_were_moved(table):
    X, y = table[0].set_axis(range(3), axis=1), table[1]
    assert_allclose(linear.LeastSquares().fit(*table).predict(X), y, atol=1e-12)
    with pytest.raises(InputError, match="out of order"):
        linear.LeastSquares().fit(X, y).predict(X[[2, 1, 0]])


def test_the_plain_functions_do_the_same(table):
    X, y = table
    assert_allclose(linear.least_squares(X, y[::-1]), COEF)
    assert_allclose(rules.convex_erm(X, X["b"][::-1]).weights, [0, 1, 0], atol=1e-12)
    masked = np.ma.masked_array(y.abs(), np.arange(40) == 7)
    for attempt in (linear.least_squares, rules.convex_erm):
        with pytest.raises(InputError, match="missing"):
            attempt(X.to_numpy(), masked)
    with pytest.raises(InputError, match="masked cells"):
        bounds.betting(masked)


def test_a_prior_in_a_series_is_matched_by_name(table):
    X, y = table[0], table[0] @ [0.8, 0.1, 0.1]
    prior = pd.Series({"c": 1.0, "a": 0.0, "b": 0.0})
    assert BlendRegressor(rules.Mixture(prior)).fit(X, y).used_models_ == ["c"]
    assert rules.Mixture(prior.reset_index(drop=True)).prior == (1, 0, 0)
    with pytest.raises(InputError, match="'a' more than once"):
        rules.Mixture(prior.set_axis(list("aab")))
