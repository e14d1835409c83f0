import numpy as np
import pytest
from scipy import stats

from pacblend import Improvement
from pacblend._estimate.paired import share_saved


def test_against_a_steady_rival_the_interval_is_a_paired_t_interval():
    blend = np.random.default_rng(0).uniform(0, 1.8, 3000)
    found = share_saved(blend, np.ones(3000))
    assert found.share == pytest.approx(1 - blend.mean())
    expected = stats.ttest_1samp(1 - blend, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-3)


@pytest.mark.parametrize("rows", [40, 1000])
def test_the_interval_covers_the_true_share(rows):
    rng, covered = np.random.default_rng(1), 0
    for _ in range(400):
        shared, extra = rng.normal(size=(2, rows))
        found = share_saved(shared**2, (shared + 0.5 * extra) ** 2)
        covered += found.low <= 1 - 1 / 1.25 <= found.high
    assert 0.92 <= covered / 400 <= 0.99


@pytest.mark.parametrize("scale", [1e-260, 1e280])
def test_units_do_not_matter(scale):
    blend, rival = np.random.default_rng(2).exponential(size=(2, 50))
    assert share_saved(scale * blend, scale * rival) == pytest.approx(share_saved(blend, rival))


def test_a_handful_of_mistakes_settles_nothing():
    mistakes = np.arange(500)
    assert share_saved(np.zeros(500), 1.0 * (mistakes < 1)) == (1, None, None)
    assert share_saved(np.zeros(500), 1.0 * (mistakes < 2)).low < 0.05
    assert 0.5 < share_saved(np.zeros(500), 1.0 * (mistakes < 10)).low < 0.85


def test_edges_give_no_nan():
    ones = np.ones(30)
    assert share_saved(ones[:5], 2 * ones[:5]) == (0.5, None, None)
    assert share_saved(ones[:0], ones[:0]) == (None, None, None)
    assert share_saved(ones, 0 * ones) == (None, None, None)
    assert share_saved(1e290 * ones, 1e-290 * ones) == (None, None, None)
    assert share_saved(ones * (1 - 1e-14), ones) == (0, 0, 0)


@pytest.mark.parametrize(
    ("numbers", "conclusion", "words"),
    [
        ((0.04, 0.01, 0.07), "better", "Ship the blend"),
        ((-0.02, -0.04, 0.001), "no better", "no better than 'old' alone"),
        ((0.01, -0.01, 0.03), "too close", "about 1,600 rows would settle it"),
        ((0.3, None, None), "unknown", "cannot tell"),
    ],
)
def test_one_conclusion(numbers, conclusion, words):
    improvement = Improvement("old", *numbers, "squared", 200)
    assert improvement.conclusion == conclusion
    assert words in improvement.advice
    assert "certif" not in str(improvement)


def test_95_per_cent_is_said_only_of_a_rival_named_in_advance():
    assert "95%" in str(Improvement("old", 0.04, 0.01, 0.07, "log", 200))
    assert "95%" not in str(Improvement("old", 0.04, 0.01, 0.07, "log", 200, named=False))


@pytest.mark.parametrize("rows", [500, 3000])
@pytest.mark.parametrize("shared", [0, 1])
def test_heavy_tails_seldom_pass_for_a_gain(rows, shared):
    rng, better = np.random.default_rng(3), 0
    for _ in range(300):  # both sides' risk is the same
        noise = shared * rng.normal(size=rows)
        ours = noise + (2 / 3) ** 0.5 * rng.standard_t(3, (rows, 2)).mean(axis=1)
        better += share_saved(ours**2, (noise + rng.normal(size=rows)) ** 2).low > 0
    assert better / 300 <= 0.07


def test_a_heavy_tail_that_both_sides_share_costs_no_power():
    rng, better = np.random.default_rng(4), 0
    for _ in range(100):
        noise, first, second = rng.standard_t(3, 2000), *rng.normal(size=(2, 2000))
        ours, theirs = noise + 0.3 * (first + second), noise + 0.6 * first
        better += share_saved(ours**2, theirs**2).low > 0
    assert better >= 90


def test_a_real_gain_can_be_too_small_to_matter():
    slight = Improvement("old", 0.002, 0.001, 0.003, "squared", 10**6)
    assert (slight.conclusion, slight.ships) == ("negligible", False)
    assert "too small to matter" in slight.advice


def test_a_gain_out_of_fold_is_no_advice_to_ship():
    found = Improvement("old", 0.2, 0.1, 0.3, "squared", 1000, out_of_fold=True)
    assert (found.conclusion, found.ships) == ("better", False)
    assert "Ship" not in found.advice
