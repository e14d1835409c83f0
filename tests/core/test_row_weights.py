"""Certificates on a weighted risk: E[weight × loss] / E[weight] on a region."""

import math

import numpy as np
import pytest
from core_support import class_table, table
from scipy import optimize, stats

from pacblend import BlendClassifier, BlendRegressor, InputError, bounds, certify, load
from pacblend._certify import progressive as core
from pacblend._certify.region import Claim
from pacblend._certify.row_weights import least_mean
from pacblend._data.sources import ArraySource, Batch
from pacblend._data.task import Task
from pacblend._losses import Squared
from pacblend._result.result import result_of

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


def exposures(rows, seed=1):
    return np.random.default_rng(seed).lognormal(size=rows)


def test_the_mirror_bet_matches_its_definition_and_holds():
    weights = exposures(500) * (np.arange(500) % 7 > 0)
    stakes = np.geomspace(0.999, 0.5 / math.sqrt(500), 16)[:, None]
    exact = optimize.brentq(
        lambda m: np.prod(1 - stakes + stakes * weights / m, axis=1).mean() - 20, 0.7, 3
    )
    assert exact * 0.9995 < least_mean(weights, math.log(0.05)) <= exact
    misses = [least_mean(exposures(50, seed), math.log(0.3)) > math.e**0.5 for seed in range(60)]
    assert np.mean(misses) <= 0.3


def test_a_weighted_bound_is_that_on_the_weighted_losses_over_the_least_mean_weight():
    """A weight v on a squared residual is a factor √v on the residual."""
    (predictions, y), weights = table(2000), exposures(2000)
    errors, task = predictions - y[:, None], Task(Squared(), tuple("abcde"))
    theta, level = np.array([0.6, 0.4, 0, 0, 0]), 0.0375 / 2.25
    found = certify(predictions, y, theta, sample_weight=weights)
    scaled = errors * np.sqrt(weights)[:, None]
    region = core.fit_and_score(
        ArraySource(Batch(0, predictions, y, weights=weights)), task, Claim()
    ).region
    plain = core.fit_and_score(ArraySource(Batch(0, scaled, 0 * y)), task, Claim()).region
    np.testing.assert_array_equal(region.aside, plain.aside)
    np.testing.assert_allclose(region.caps, plain.caps)
    least = least_mean(np.delete(weights, region.aside), math.log(level / 4))
    same_level = certify(scaled, 0 * y, theta, delta=level * 8 / 3, coverage=0.9946).certificate
    assert found.certificate.upper == pytest.approx(same_level.upper / least, rel=1e-6)


def test_fresh_rows_match_the_definition():
    (predictions, y), weights = table(), exposures(600)
    found = certify(predictions, y, [0.2] * 5, fresh=True, sample_weight=weights)
    losses = weights * (predictions.mean(axis=1) - y) ** 2
    kept, cap = losses < losses.max(), losses.max()
    upper = cap * bounds.betting(losses[kept] / cap, 0.03).upper
    assert found.certificate.upper == pytest.approx(
        upper / least_mean(weights[kept], math.log(0.0075)), rel=2e-4
    )
    assert found.estimate == pytest.approx(losses.sum() / weights.sum())


@pytest.mark.parametrize("grouped", [False, True])
def test_the_bounds_hold_on_their_own_regions(grouped):
    """Weights follow the errors, so an unweighted bound would be far too low."""
    predictions, y = table(6000, 3, noise=0.3)
    errors, size = predictions - y[:, None], 3 if grouped else 1
    weights = exposures(6000) * np.abs(errors[:, 0])
    whole = Batch(0, predictions, y, sizes=np.full(2000, 3) if grouped else None)
    task, misses, shown = Task(Squared(), tuple("abc"), baseline=2, baseline_name="c"), [], []
    for seed in range(12):
        units = np.random.default_rng(seed).integers(whole.units, size=1500 // size)
        rows = (size * units[:, None] + np.arange(size)).ravel()
        sizes = np.full(len(units), 3) if grouped else None
        sample = Batch(0, predictions[rows], y[rows], sizes=sizes, weights=weights[rows])
        found = core.fit_and_score(ArraySource(sample), task, Claim(0.3))
        certificate, gain = found.statements()
        losses, truths = (errors @ found.predictor.weights) ** 2, []
        for rival, wager in zip([0 * y, errors[:, 2] ** 2], found.scores.wagers, strict=True):
            values = whole.by_unit(np.maximum, weights[:, None] * (errors**2 - rival[:, None]))
            inside = np.repeat((values <= wager.region.caps).all(axis=1), size)
            truths.append(np.average((losses - rival)[inside], weights=weights[inside]))
        misses.append(truths[0] > certificate.upper or -truths[1] < gain.lower)
        shown.append(gain.shown)
        assert losses.mean() < certificate.upper < 5 * truths[0]
    assert stats.binomtest(sum(map(int, misses)), 12, 0.3, "greater").pvalue > 0.05
    assert np.mean(shown) > 0.7


@pytest.mark.parametrize("options", [{}, {"holdout": 0.5}], ids=str)
def test_the_scale_of_the_weights_changes_nothing(options):
    (predictions, y), weights = table(1500), exposures(1500)
    one, other = (
        BlendRegressor(**options).fit(predictions, y, baseline=4, sample_weight=scale * weights)
        for scale in (1, 2.0**-20)
    )
    assert other.certificate_.upper == pytest.approx(one.certificate_.upper, rel=1e-6)
    assert other.gain_.lower == pytest.approx(one.gain_.lower, rel=1e-6)
    assert sum(result_of(one).spent.values()) == pytest.approx(0.05)


@pytest.mark.parametrize("holdout", [None, 0.5])
@pytest.mark.parametrize("loss", ["brier", "vote"])
def test_a_weighted_classifier_sets_rows_aside_and_says_so(tmp_path, loss, holdout):
    probabilities, y = class_table(1500)
    cells, weights = probabilities.argmax(axis=2) if loss == "vote" else probabilities, 1.0 + y
    blend = BlendClassifier(loss=loss, holdout=holdout).fit(cells, y, sample_weight=weights)
    certificate = blend.certificate_
    assert certificate.coverage < 1
    assert blend.estimate_ < certificate.upper <= certificate.trivial <= 2
    assert "weighted" in str(certificate)
    assert "the best" not in str(certificate)
    assert blend.error_certificate_ is None
    blend.save(tmp_path / "b.json")
    assert load(tmp_path / "b.json").certificate_ == certificate


def test_what_weights_cannot_certify_is_said():
    predictions, y = table()
    blend = BlendRegressor().fit(predictions, y, sample_weight=np.arange(600) == 7)
    assert blend.certificate_ is None
    assert "nearly all the weight" in blend.notes_[0]
    with pytest.raises(InputError, match="may weigh more"):
        BlendRegressor(y_range=(0, 1), coverage=1).fit(predictions, y, sample_weight=1 + y)
    with pytest.raises(InputError, match="too small"):
        BlendRegressor().fit(predictions, y, sample_weight=1e-200 * y)
