import numpy as np
import pytest


@pytest.fixture
def numbers():
    def draw(rows=400, models=4, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=rows)
        return y[:, None] + rng.normal(size=(rows, models)) * np.linspace(0.4, 0.9, models), y

    return draw


@pytest.fixture
def chances():
    """Probabilities of a class that is one row in five, with ties."""

    def draw(rows=600, seed=0):
        rng = np.random.default_rng(seed)
        chance = rng.beta(1, 4, rows)
        noise = rng.normal(size=(rows, 3)) * [0.05, 0.15, 0.2]
        return (chance[:, None] + noise).clip(0.01, 0.99).round(2), rng.binomial(1, chance)

    return draw
