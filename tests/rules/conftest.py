import numpy as np
import pytest

from pacblend._losses import Squared
from pacblend.rules import Problem


@pytest.fixture
def make():
    """A problem with targets in [-1, 1] and models of graded quality, some outside the range."""

    def problem(n=200, d=4, seed=0, y_range=(-1.0, 1.0), **options):
        rng = np.random.default_rng(seed)
        y = rng.uniform(-1, 1, n)
        predictions = y[:, None] + rng.normal(size=(n, d)) * np.linspace(0.3, 0.9, d)
        return Problem(predictions, y, Squared(y_range), **options)

    return problem


@pytest.fixture
def shipped():
    """A fit's predictions on a problem's own rows."""

    def predict(fit, problem):
        return fit.predictor.apply(problem.loss, problem.predictions[:, fit.predictor.columns])

    return predict
