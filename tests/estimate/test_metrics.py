import numpy as np
import pytest
from sklearn import metrics

from pacblend._estimate.metrics import Guesses, paired_metric
from pacblend._estimate.thresholds import best_threshold, unseen_thresholds


def chances(rows, seed=0):
    rng = np.random.default_rng(seed)
    chance = rng.beta(1, 4, rows)
    return 1.0 * (rng.uniform(size=rows) < chance), chance


@pytest.mark.parametrize("name", ["f1", "accuracy"])
def test_the_threshold_is_the_best_of_all(name):
    y, chance = chances(300)
    chance, weights = chance.round(1), np.random.default_rng(1).uniform(size=300)

    def score(cut):
        return getattr(metrics, f"{name}_score")(y, chance > cut, sample_weight=weights)

    best = max(map(score, np.unique(chance)))
    assert score(best_threshold(name, y, chance, weights)) == pytest.approx(best)


def test_a_rare_class_leaves_the_threshold_alone():
    y = 1.0 * (np.arange(200) < 9)
    assert best_threshold("f1", y, 0.1 + 0.1 * y, np.ones(200)) == 0.5


@pytest.mark.parametrize("forward", [False, True])
def test_a_block_has_no_say_in_its_own_threshold(forward):
    y, chance = chances(800)
    blocks, ones = np.arange(800) // 200, np.ones(800)
    before = unseen_thresholds("f1", y, chance, ones, blocks, forward)
    after = unseen_thresholds("f1", np.where(blocks == 2, 1 - y, y), chance, ones, blocks, forward)
    assert (before != after)[::200].tolist() == [not forward, not forward, False, True]


@pytest.mark.parametrize(("groups", "size"), [(400, 1), (50, 8), (30_000, 1)])
def test_the_bootstrap_agrees_with_the_standard_error_of_a_mean(groups, size):
    blend, rival = np.random.default_rng(2).normal(size=(2, groups)).repeat(size, axis=1)
    y, parts = np.zeros(len(blend)), np.arange(groups).repeat(size)
    found = paired_metric("mae", y, (Guesses(blend), Guesses(rival)), y + 1, parts, 0)
    error = (np.abs(blend) - np.abs(rival)).std() / groups**0.5
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * error, rel=0.15)
    assert found.blend == pytest.approx(np.abs(blend).mean())


def test_too_few_of_a_class_give_no_interval_and_one_class_no_auc():
    _, chance = chances(100)
    guesses, rows = (Guesses(chance), Guesses(1 - chance)), np.arange(100)
    rare = paired_metric("auc", 1.0 * (rows < 3), guesses, np.ones(100), rows, 2)
    assert rare.blend == pytest.approx(metrics.roc_auc_score(rows < 3, chance))
    assert rare.low is None
    assert paired_metric("auc", np.zeros(100), guesses, np.ones(100), rows, 2).blend is None
