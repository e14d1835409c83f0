import numpy as np
import pytest
from sklearn import metrics

from pacblend._losses import make_loss

RNG = np.random.default_rng(0)
Y, GUESS = RNG.lognormal(size=(2, 50))
CHANCES, LABELS = RNG.dirichlet(np.ones(3), 50), 1.0 * RNG.integers(3, size=50)
CASES = [
    ("squared", Y, GUESS, metrics.mean_squared_error),
    ("absolute", Y, GUESS, metrics.mean_absolute_error),
    ("pinball", Y, GUESS, metrics.mean_pinball_loss),
    ("poisson", Y, GUESS, metrics.mean_poisson_deviance),
    ("squared-log", Y, GUESS, metrics.mean_squared_log_error),
    ("percentage", Y - 1, GUESS, metrics.mean_absolute_percentage_error),
    ("brier", LABELS % 2, CHANCES[:, 0], metrics.brier_score_loss),
    ("brier", LABELS, CHANCES, metrics.brier_score_loss),
    ("log", LABELS % 2, CHANCES[:, 0], metrics.log_loss),
    ("log", LABELS, CHANCES, metrics.log_loss),
]


@pytest.mark.parametrize(("name", "y", "guess", "reference"), CASES)
def test_a_rows_value_and_gradient(name, y, guess, reference):
    loss = make_loss({"loss": name, "smoothing": 1e-12})
    loss = loss.for_classes(3) if guess.ndim == 2 else loss
    assert loss.row_losses(guess, y).mean() == pytest.approx(reference(y, guess))
    assert loss.model_losses(guess[:, None], y)[:, 0] == pytest.approx(loss.row_losses(guess, y))

    blend, step = loss.prepare(guess[:, None])[:, 0], 1e-7 * RNG.normal(size=guess.shape)
    assert loss.finish(blend) == pytest.approx(guess)
    up, down = (loss.row_losses(loss.finish(blend + sign * step), y) for sign in (1, -1))
    expected = (loss.gradient(blend, y) * step).reshape(len(y), -1).sum(axis=1)
    assert (up - down) / 2 == pytest.approx(expected, rel=1e-4, abs=1e-14)


@pytest.mark.parametrize("name", ["squared-log", "percentage"])
def test_a_range_gives_the_largest_loss_and_a_constant_its_least(name):
    loss, grid = make_loss({"loss": name, "y_range": (2, 9)}), np.linspace(2, 9, 141)
    assert loss.model_losses(np.tile(grid * 3 - 9, (141, 1)), grid).max() == pytest.approx(
        loss.largest
    )
    least = loss.model_losses(np.tile(grid, (141, 1)), grid).mean(axis=0).min()
    assert loss.constant_risk(*loss.condensed(grid, np.ones(141))) == pytest.approx(least, rel=1e-3)
