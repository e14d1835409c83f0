"""The weighted majority vote and its tandem certificate."""

import numpy as np
import pytest

from pacblend import BlendClassifier, bounds
from pacblend._engine.hashing import BUCKETS
from pacblend._stages.schedule import default_schedule
from pacblend._stages.vote import vote_stages


def mistakes(rates, n, seed=0):
    return np.random.default_rng(seed).uniform(size=(n, len(rates))) < rates


def stages_of(wrong):
    buckets = [wrong[bucket::BUCKETS].astype(float) for bucket in range(BUCKETS)]
    grams, counts = np.array([f.T @ f for f in buckets]), np.array([len(f) for f in buckets], float)
    return vote_stages(grams, counts, default_schedule(len(wrong)))


def test_alike_voters_keep_nearly_equal_weights():
    last = stages_of(mistakes(np.full(50, 0.2), 500))[:, -1]
    assert (1 / np.square(last).sum(axis=1)).min() > 40  # the effective number of voters


def test_poor_voters_lose_their_say():
    last = stages_of(mistakes(np.repeat([0.05, 0.5], [5, 20]), 500))[:, -1]
    assert last[:, :5].sum(axis=1).min() > 0.9


@pytest.mark.parametrize("wrong", [np.zeros((0, 4)), np.zeros((90, 4)), np.ones((90, 4))])
def test_voters_that_never_differ_get_equal_weights(wrong):
    assert (stages_of(wrong) == 0.25).all()


def test_later_folds_change_no_bit_of_an_earlier_stage():
    wrong, schedule = mistakes(np.linspace(0.1, 0.4, 8), 640), default_schedule(640)
    later = np.isin(np.arange(640) % BUCKETS, schedule.orders[1, schedule.refits[1] :])
    before, after = stages_of(wrong)[1], stages_of(wrong ^ later[:, None])[1]
    np.testing.assert_array_equal(after[:2], before[:2])
    assert not np.array_equal(after[2], before[2])


def test_the_certificate_lies_between_the_truth_and_the_classical_bound():
    rates = np.linspace(0.15, 0.25, 40)
    wrong, y = mistakes(rates, 1000), np.arange(1000) % 2
    vote = BlendClassifier(loss="vote").fit(wrong ^ y[:, None], y)
    tandem = (vote.weights_ @ rates) ** 2 + vote.weights_**2 @ (rates * (1 - rates))
    assert 4 * tandem < vote.certificate_.upper < bounds.tandem_minimiser(wrong).upper
