from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from pacblend._estimate.metrics import Guesses, Targets
from pacblend._losses import BinaryBrier, Squared
from pacblend._metrics import METRICS, best_score
from pacblend._metrics.labelling import LabelRule
from pacblend._metrics.tuning import tuned, unseen_labels

EVEN = LabelRule(cuts=(0.5,))
OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": partial(metrics.cohen_kappa_score, weights="quadratic"),
}
OF_NUMBERS = {
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mape": metrics.mean_absolute_percentage_error,
    "pinball": metrics.mean_pinball_loss,
    "poisson": metrics.mean_poisson_deviance,
}
OF_PROBABILITIES = {
    "brier": metrics.brier_score_loss,
    "log-loss": metrics.log_loss,
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "average-precision": metrics.average_precision_score,
}


def chances(rows, seed=0):
    rng = np.random.default_rng(seed)
    chance = rng.beta(1, 4, rows)
    return 1.0 * (rng.uniform(size=rows) < chance), chance


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_scikit_learns(name, classes):
    rng = np.random.default_rng(classes)
    y, guess = 1.0 * rng.integers(classes, size=(2, 200))
    weights, reference = rng.uniform(size=200), (OF_LABELS | OF_NUMBERS | OF_PROBABILITIES)[name]
    if name in OF_NUMBERS:
        y, guess = rng.lognormal(size=(2, 200))
    elif name in OF_PROBABILITIES:
        guess = rng.dirichlet(np.ones(classes), 30)[rng.integers(30, size=200)]  # with ties
        guess = guess[:, 1] if classes == 2 else guess
    elif name == "f1" and classes > 2:
        reference = partial(reference, average="macro")
    expected = reference(y, guess, sample_weight=weights)
    assert METRICS[name].score(y, guess, weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", OF_LABELS)
def test_the_threshold_is_the_best_of_all(name):
    y, chance = chances(300)
    chance, weights = chance.round(1), np.random.default_rng(1).uniform(size=300)

    def score(cut):
        return OF_LABELS[name](y, chance > cut, sample_weight=weights)

    best = max(map(score, np.unique(chance)))
    assert score(*tuned(METRICS[name], y, chance, weights, EVEN).cuts) == pytest.approx(best)
    assert best_score(METRICS[name], y, chance, weights) == pytest.approx(best)


def test_cuts_between_grades_are_as_good_as_a_full_search():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=400).round(1)
    y, ones = 1.0 * np.digitize(signal + rng.normal(size=400), [-1, 0.5]), np.ones(400)
    kappa, grid = METRICS["kappa"], np.unique(signal) + 0.05
    pairs = ((low, high) for low in grid for high in grid if low <= high)
    best = max(kappa.score(y, np.digitize(signal, pair), ones) for pair in pairs)
    assert best_score(kappa, y, signal, ones) == pytest.approx(best, abs=2e-3)


def test_a_rare_class_leaves_the_threshold_alone():
    y = 1.0 * (np.arange(200) < 9)
    assert tuned(METRICS["f1"], y, 0.1 + 0.1 * y, np.ones(200), EVEN) == EVEN


@pytest.mark.parametrize("forward", [False, True])
def test_a_block_has_no_say_in_its_own_labels(forward):
    y, chance = chances(800)
    blocks, ones = np.arange(800) // 200, np.ones(800)
    before, after = (
        unseen_labels(METRICS["f1"], labels, chance, ones, EVEN, blocks, forward)
        for labels in (y, np.where(blocks == 2, 1 - y, y))
    )
    moved = (before != after).reshape(4, -1).any(axis=1)
    assert moved.tolist() == [not forward, not forward, False, True]


@pytest.mark.parametrize(("groups", "size"), [(400, 1), (50, 8), (30_000, 1)])
def test_the_bootstrap_agrees_with_the_standard_error_of_a_mean(groups, size):
    blend, rival = np.random.default_rng(2).uniform(size=(2, groups)).repeat(size, axis=1)
    y, parts = np.zeros(len(blend)), np.arange(groups).repeat(size)
    targets = Targets(Squared(), y, y + 1, parts, parts)
    found = targets.paired(METRICS["mae"], (Guesses(blend), Guesses(rival)), 0)
    error = (blend - rival).std() / groups**0.5
    assert found.blend - found.rival - found.low == pytest.approx(1.96 * error, rel=0.15)
    assert found.blend == pytest.approx(blend.mean())


def test_too_few_of_a_class_give_no_interval_and_one_class_no_auc():
    _, chance = chances(100)
    sides, rows = (Guesses(chance), Guesses(1 - chance)), np.arange(100)
    rare, none = (
        Targets(BinaryBrier(), 1.0 * (rows < count), np.ones(100), rows, rows).paired(
            METRICS["auc"], sides, 0
        )
        for count in (3, 0)
    )
    assert rare.blend == pytest.approx(metrics.roc_auc_score(rows < 3, chance))
    assert rare.low is None
    assert none.blend is None
