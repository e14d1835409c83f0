"""Stages drop the weights that are not worth a model, and only those."""

import numpy as np
import pytest

from pacblend import BlendRegressor
from pacblend._stages import quadratic, smooth
from pacblend._stages.pruning import pruned


def dropped(weights, past=0.0, curvatures=1.0, allowed=1.0):
    weights = np.array(weights)
    found = pruned(weights, past + 0 * weights, curvatures + 0 * weights, allowed)
    assert found.sum() == pytest.approx(1)
    return np.flatnonzero(found == 0).tolist()


def test_the_lightest_go_first_until_the_allowance_is_spent():
    weights = [0.04, 0.93, 0.01, 0.02]
    assert dropped(weights, allowed=0.035**2) == [2, 3]
    assert dropped(weights, allowed=0.075**2) == [0, 2, 3]


def test_a_small_weight_that_matters_stays():
    assert dropped([0.999, 0.001], curvatures=np.array([0, 1e7])) == []


def test_a_model_already_paid_for_stays():
    assert dropped([0.98, 0.01, 0.01], past=np.array([0.9, 0.1, 0])) == [2]


def test_equal_weights_all_stay_however_small():
    assert dropped(np.full(1000, 0.001), allowed=1e9) == []


def test_copies_stay_together():
    assert dropped([0.97, 0.01, 0.01 + 1e-12, 0.01 - 1e-12], allowed=0.025**2) == []


def with_and_pruned(monkeypatch, loss, predictions, y):
    clean = BlendRegressor(loss=loss).fit(predictions, y).weights_
    for module in (quadratic, smooth):
        monkeypatch.setattr(module, "pruned", lambda weights, *_: weights)
    return BlendRegressor(loss=loss).fit(predictions, y).weights_, clean


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_fewer_models_are_shipped_and_none_is_dust(monkeypatch, loss):
    rng = np.random.default_rng(0)
    truth = 3 * rng.normal(size=600)
    predictions = truth[:, None] + rng.normal(size=(600, 60)) * np.linspace(0.2, 1, 60)
    y = truth + rng.normal(size=600)
    dusty, clean = (w[w > 0] for w in with_and_pruned(monkeypatch, loss, predictions, y))
    assert len(clean) < len(dusty)
    assert clean.min() > 2e-4


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_many_small_weights_that_matter_together_stay(monkeypatch, loss):
    rng, sizes = np.random.default_rng(0), np.r_[0.15, np.ones(40)]
    y = rng.normal(size=3000)
    predictions = y[:, None] + rng.normal(size=(3000, 41)) * sizes
    dusty, clean = with_and_pruned(monkeypatch, loss, predictions, y)
    assert clean[1:].sum() > 0.3
    assert np.square(clean * sizes).sum() < 1.01 * np.square(dusty * sizes).sum()
