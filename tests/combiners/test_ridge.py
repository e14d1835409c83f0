"""The ridge path against a general solver, and its leaving out against real refits."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax

from pacblend._combiners import curves, ridge
from pacblend._engine.sample import Sample

N, FEATURES = 120, 4


def problem(kind, rng):
    features = rng.normal(size=(N, 3 if kind == "softmax" else 1, FEATURES))
    signal = 0.3 * features.sum(axis=2)
    errors = signal[:, 0] + rng.normal(size=N)
    curve = {
        "parabola": lambda: curves.Parabola(errors),
        "kink": lambda: curves.RoundedKink(errors, np.full(N, 2.0), 0.6),
        "deviance": lambda: curves.Deviance(
            np.full(N, 3.0), rng.poisson(3 * np.exp(signal[:, 0] / 2))
        ),
        "logistic": lambda: curves.Logistic(
            np.zeros(N), 1.0 * (rng.random(N) < expit(signal[:, 0]))
        ),
        "softmax": lambda: curves.Softmax(
            softmax(np.zeros((N, 3)), axis=1), (signal + rng.gumbel(size=(N, 3))).argmax(axis=1)
        ),
    }[kind]()
    return features, curve


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("kind", ["parabola", "kink", "deviance", "logistic", "softmax"])
def test_a_path_matches_refits(kind, size, monkeypatch):
    monkeypatch.setattr(ridge, "RELAXED", 0)
    rng = np.random.default_rng(0)
    (features, curve), weights, units = (
        problem(kind, rng),
        rng.uniform(0.5, 1.5, N),
        np.arange(N) // size,
    )
    rows, penalty = Sample(features, weights, weights, features, units, units), 5.0
    whitened = (curve.whiten(features) * np.sqrt(weights)[:, None, None]).reshape(-1, FEATURES)
    fitter = ridge._Ridge(curve, weights, rows, np.full(ridge.WINDOW, penalty))
    path = fitter.path(features, whitened.T @ whitened, np.arange(FEATURES))

    def losses(coefficients):
        return weights * curve.value((features @ coefficients)[..., None])[:, 0]

    def best(kept):
        return minimize(lambda b: losses(b) @ kept + penalty * b @ b / 2, path.coefficients[:, 0]).x

    whole = best(np.ones(N))
    np.testing.assert_allclose(path.coefficients[:, 0], whole, atol=3e-3)
    left_out = sum(losses(best(units != unit)) @ (units == unit) for unit in np.unique(units))
    optimism = left_out - losses(whole).sum()
    exact = kind == "parabola" and size == 1
    assert path.losses[0] == pytest.approx(left_out, abs=optimism * (1e-3 if exact else 0.2))
