"""Certificates hold as often as they claim, on populations whose true risk is known."""

import numpy as np
import pytest
from core_support import class_table, covered_mean, table
from scipy import stats

from pacblend import BlendClassifier, BlendRegressor, bounds, certify
from pacblend._solvers.simplex import minimise_quadratic

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")

DELTA = 0.3  # high, so that misses are common enough to count


def assert_rare(misses):
    assert stats.binomtest(int(sum(misses)), len(misses), DELTA, "greater").pvalue > 0.01


def coins(seed):
    """The trap: nothing can be learned, yet 300 models can fit 200 rows."""
    flips = np.random.default_rng(seed).integers(2, size=(200, 301)).astype(float)
    return flips[:, 1:], flips[:, 0]


def coin_risk(weights):
    return 0.25 + weights @ weights / 4


def overfitted(predictions, y):
    errors = predictions - y[:, None]
    return minimise_quadratic(errors.T @ errors).weights


def test_the_trap_catches_a_leaky_bound_but_not_ours():
    for seed in range(4):
        predictions, y = coins(seed)
        weights = overfitted(predictions, y)
        assert bounds.betting((predictions @ weights - y) ** 2, DELTA).upper < coin_risk(weights)
        paid = certify(predictions, y, weights, y_range=(0, 1), delta=DELTA)
        assert paid.certificate.upper > coin_risk(weights)
        for size in (None, 5):
            blend = BlendRegressor(y_range=(0, 1), delta=DELTA, max_models=size).fit(predictions, y)
            assert coin_risk(blend.weights_) < blend.certificate_.upper < 0.6


def draws(count, n, size):
    return (np.random.default_rng(seed).integers(size, size=n) for seed in range(count))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"y_range": (0, 1)},
        {"coverage": 0.9},
        {"method": "signed"},
        {"loss": "pinball", "quantile": 0.9, "y_range": (0, 1)},
        {"method": "convex", "holdout": 0.5},
    ],
    ids=str,
)
def test_regression_certificates_and_gains(options):
    predictions, y = table(5000, 4, noise=0.3)

    def losses(found):
        error = found - y
        return np.maximum(0.1 * error, -0.9 * error) if "quantile" in options else error**2

    misses = []
    for rows in draws(25, 300, len(y)):
        rows = rows[np.argsort(y[rows])]  # a sorted file must do no harm
        blend = BlendRegressor(delta=DELTA, **options).fit(predictions[rows], y[rows], baseline=0)
        of_blend, certificate = losses(blend.predict(predictions)), blend.certificate_
        miss = covered_mean(of_blend, certificate.coverage) > certificate.upper
        if certificate.coverage == 1:
            miss |= losses(predictions[:, 0]).mean() - of_blend.mean() < blend.gain_.lower
        misses.append(miss)
        assert not certificate.vacuous
    assert_rare(misses)


@pytest.mark.parametrize("loss", ["brier", "log", "vote"])
def test_classification_certificates(loss):
    probabilities, y = class_table(5000)
    cells = probabilities.argmax(axis=2) if loss == "vote" else probabilities
    misses = []
    for rows in draws(20, 400, len(y)):
        blend = BlendClassifier(loss=loss, delta=DELTA).fit(cells[rows], y[rows])
        found = blend.predict_proba(cells)
        risk = {
            "brier": lambda: ((found - np.eye(3)[y]) ** 2).sum(axis=1).mean(),  # noqa: B023
            "log": lambda: -np.log(found[np.arange(len(y)), y]).mean(),  # noqa: B023
            "vote": lambda: (blend.predict(cells) != y).mean(),  # noqa: B023
        }[loss]()
        misses.append(risk > blend.certificate_.upper)
    assert_rare(misses)


def test_groups_hold_where_ignoring_them_fails():
    predictions, y = table(5000, 3, noise=0.3)
    misses = {"grouped": [], "ignored": []}
    for chosen in draws(40, 30, len(y)):
        rows, groups = np.repeat(chosen, 60), np.repeat(np.arange(30), 60)
        for name, given in (("grouped", groups), ("ignored", None)):
            blend = BlendRegressor(y_range=(0, 1), delta=0.05)
            blend.fit(predictions[rows], y[rows], groups=given)
            misses[name].append(
                np.mean((blend.predict(predictions) - y) ** 2) > blend.certificate_.upper
            )
    assert np.mean(misses["grouped"]) <= 0.05
    assert np.mean(misses["ignored"]) > 0.2
    assert any("Neighbouring rows" in note for note in blend.notes_)
