"""The Poisson deviance, from the loss to the saved file."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

from pacblend import BlendRegressor, InputError, load
from pacblend._losses.poisson import Poisson


def claims(n, seed=0):
    """Four models of a rate, the counts, and the true rates."""
    rng = np.random.default_rng(seed)
    rate = np.exp(rng.normal(size=n))
    guesses = rate[:, None] * np.exp(rng.normal(size=(n, 4)) * [0.3, 0.4, 0.5, 1.5])
    return pd.DataFrame(guesses, columns=list("abcd")), rng.poisson(rate).astype(float)


@pytest.fixture(scope="module")
def blend():
    return BlendRegressor(loss="poisson").fit(*claims(2000))


def test_the_loss_is_scikit_learns():
    predictions, y = claims(200)
    loss, weights = Poisson(), np.array([0.4, 0.3, 0.2, 0.1])
    terms = loss.terms(predictions.to_numpy(), y)
    expected = mean_poisson_deviance(y, predictions @ weights)
    assert loss.value(terms @ weights).mean() == pytest.approx(expected)
    constant = mean_poisson_deviance(y, np.full(200, y.mean()))
    assert loss.constant_risk(y, np.ones(200)) == pytest.approx(constant)


def test_the_blend_nears_the_best_one(blend):
    predictions, y = claims(2000)
    weights = cp.Variable(4, nonneg=True)
    mean = predictions.to_numpy() @ weights
    problem = cp.Problem(cp.Minimize(cp.sum(mean) - y @ cp.log(mean)), [cp.sum(weights) == 1])
    problem.solve(cp.CLARABEL)
    ours, least, single = (
        mean_poisson_deviance(y, means)
        for means in (blend.predict(predictions), mean.value, predictions["a"])
    )
    assert ours - least < 0.1 * (single - least)


def test_the_estimate_and_the_certificate_are_of_the_deviance(blend):
    predictions, y = claims(100_000, seed=1)
    risk = mean_poisson_deviance(y, blend.predict(predictions))
    assert risk < blend.certificate_.upper < 1.3 * risk
    assert blend.estimate_ == pytest.approx(
        mean_poisson_deviance(claims(2000)[1], blend.cv_predictions_)
    )


def test_a_saved_blend_keeps_its_loss(blend, tmp_path):
    predictions, _ = claims(5)
    blend.save(tmp_path / "blend.json")
    again = load(tmp_path / "blend.json")
    np.testing.assert_array_equal(again.predict(predictions), blend.predict(predictions))
    predictions.loc[3, "a"] = 0
    with pytest.raises(InputError, match=r"Row 3 .*'a'.*not above 0"):
        again.predict(predictions)


def test_the_unit_of_a_rate_does_not_matter():
    predictions, y = claims(300)
    fits = (BlendRegressor(loss="poisson").fit(u * predictions, u * y) for u in (1e-6, 1e6))
    np.testing.assert_allclose(*(fit.weights_ for fit in fits), atol=1e-7)


@pytest.mark.parametrize("value", [0.0, -1.0])
@pytest.mark.parametrize("count", [0, 2])
def test_a_prediction_that_is_not_positive_is_refused(value, count):
    predictions, y = claims(100)
    predictions.loc[7, "c"], y[7] = value, count
    with pytest.raises(InputError, match=r"Row 7 .*'c'.*not above 0"):
        BlendRegressor(loss="poisson").fit(predictions, y)


def test_a_negative_target_and_a_range_are_refused():
    predictions, y = claims(100)
    with pytest.raises(InputError, match="does not bound the Poisson"):
        BlendRegressor(loss="poisson", y_range=(0, 99)).fit(predictions, y)
    y[4] = -1
    with pytest.raises(InputError, match=r"Row 4 .*negative"):
        BlendRegressor(loss="poisson").fit(predictions, y)
