"""Stages count weighted rows by what they are worth, whatever the weights' unit."""

import numpy as np
import pytest
from core_support import class_table, table

from pacblend import BlendClassifier, BlendRegressor
from pacblend._engine.hashing import BUCKETS
from pacblend._losses import Absolute
from pacblend._stages.effective import effective_rows, mass_sums
from pacblend._stages.quadratic import gram_stages
from pacblend._stages.schedule import rotations
from pacblend._stages.smooth import smooth_stages
from pacblend._stages.vote import vote_stages

PLAN = rotations(2, [1, 8, 20])


def by_gram(stages, buckets, counts):
    grams = [errors.T @ (errors * masses[:, None]) for errors, _, masses in buckets]
    masses = np.array([mass_sums(masses) for *_, masses in buckets])
    return stages(np.array([*grams, 0 * grams[0]]), counts, PLAN, masses=masses)


STAGES = {
    "quadratic": lambda *given: by_gram(gram_stages, *given),
    "vote": lambda buckets, counts: by_gram(
        vote_stages, [(1.0 * (errors > 0.1), y, masses) for errors, y, masses in buckets], counts
    ),
    "smooth": lambda *given: smooth_stages(Absolute(), *given, PLAN),
}


def in_buckets(masses):
    predictions, y = table(len(masses))
    columns = (np.split(values, BUCKETS) for values in (predictions - y[:, None], y, masses))
    return list(zip(*columns, strict=True))


def stages_of(kind, buckets):
    return STAGES[kind](buckets, np.array([float(len(y)) for _, y, _ in buckets]))


def test_the_effective_size():
    assert effective_rows(3, mass_sums(np.array([1.0, 1.0, 2.0]))) == pytest.approx(16 / 6)
    assert effective_rows(2, mass_sums(np.array([1.0, 0.5, 0.5]))) == 2  # a row, and a group of two
    assert effective_rows(3, mass_sums(np.zeros(3))) == 0


@pytest.mark.parametrize("kind", STAGES)
def test_rows_without_weight_might_as_well_be_absent(kind):
    masses = 7.0 * (np.random.default_rng(0).uniform(size=1280) < 0.3)
    masses[:40] = 0
    buckets = in_buckets(masses)
    left = [(errors[m > 0], y[m > 0], np.ones(np.count_nonzero(m))) for errors, y, m in buckets]
    np.testing.assert_allclose(stages_of(kind, buckets), stages_of(kind, left), atol=1e-7)


@pytest.mark.parametrize("kind", STAGES)
def test_later_weights_change_no_bit_of_an_earlier_stage(kind):
    masses = np.random.default_rng(0).exponential(size=640)
    changed = np.where(np.arange(640) < 160, masses, 1e3 * masses[::-1])
    before, after = (stages_of(kind, in_buckets(own))[0] for own in (masses, changed))
    np.testing.assert_array_equal(after[:2], before[:2])
    assert not np.array_equal(after[2], before[2])


@pytest.mark.parametrize(
    ("blend", "make"),
    [
        (BlendRegressor(max_models=3), table),
        (BlendRegressor("signed"), table),
        (BlendRegressor(loss="absolute", max_models=3), table),
        (BlendRegressor(), lambda n: table(n, 520)),
        (BlendClassifier(loss="log"), class_table),
    ],
)
def test_the_unit_of_the_weights_does_not_matter(blend, make):
    predictions, y = make(100)
    masses = np.random.default_rng(0).exponential(size=100) * (np.arange(100) % 5 > 0)
    fits = (blend.fit(predictions, y, sample_weight=unit * masses) for unit in (1e-9, 1e9))
    small, large = (getattr(fit, "predict_proba", fit.predict)(predictions) for fit in fits)
    np.testing.assert_allclose(small, large, atol=1e-7)
