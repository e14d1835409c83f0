"""Monotonicity, ordering, edges, units and refusals."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pacblend import InputError, bounds

TWO_SIDED = [bounds.seeger, bounds.seeger_bernstein, bounds.seeger_pinsker, bounds.mcallester]
TEMPERED = [
    bounds.catoni_2007,
    bounds.catoni_2002_sharp,
    bounds.audibert_bernoulli_variance,
    partial(bounds.catoni_localised, beta=0.5),
    partial(bounds.audibert_known_variance, variance=0),
    partial(bounds.audibert_known_variance, variance=0.1),
]
VOTES = [bounds.first_order, bounds.tandem]
BOUNDED = [*TWO_SIDED, *TEMPERED, bounds.catoni_2002, *VOTES]
UNBOUNDED = [
    partial(bounds.zhang_second_moment, second_moment=2),
    partial(bounds.zhang_subgaussian, variance_proxy=2),
]
RISKS = np.array([0, 1e-12, 1e-3, 0.1, 0.5, 0.9, 1])[:, None, None, None]
KLS = np.array([0, 1e-3, 1, 50, 1e6, 1e300, math.inf])[:, None, None]
SIZES = np.array([1, 2, 10, 1000, 10**6, 10**9])[:, None]
DELTAS = np.array([0.99, 0.05, 1e-12, 1e-300])

pytestmark = pytest.mark.filterwarnings("error")


def never_falls(values, axis):
    values = np.moveaxis(values, axis, 0)
    return (values[1:] >= values[:-1] * (1 - 1e-12)).all()


@pytest.mark.parametrize("bound", BOUNDED + UNBOUNDED)
def test_monotone_and_never_nan(bound):
    result = bound(RISKS, KLS, SIZES, DELTAS)
    assert result.upper.shape == (7, 7, 6, 4)
    assert (result.upper <= result.trivial).all()
    assert (result.raw >= RISKS).all()
    assert result.vacuous[:, -1].all()
    assert all(never_falls(result.upper, axis) for axis in (0, 1, 3))
    assert never_falls(result.upper[:, :, :1:-1], 2)
    if bound in TWO_SIDED:
        assert ((result.lower >= 0) & (result.lower <= RISKS)).all()
    else:
        assert result.lower is None


@pytest.mark.parametrize("bound", TEMPERED)
@pytest.mark.parametrize("lam", [0.6, 1e3, 1e12, 1e300])
def test_any_temperature_gives_a_number(bound, lam):
    upper = bound(RISKS, KLS, SIZES, DELTAS, lam=lam).upper
    assert (upper >= RISKS).all()
    assert never_falls(upper, 0)


def test_the_sample_variance_bound_is_monotone():
    sample = np.array([0, 0.01, 0.5]).reshape(-1, 1, 1, 1, 1)
    result = bounds.audibert_sample_variance(RISKS, KLS, SIZES[1:], DELTAS, sample_variance=sample)
    assert all(never_falls(result.upper, axis) for axis in (0, 1, 2, 4))


@pytest.mark.parametrize("bound", BOUNDED + UNBOUNDED)
def test_arrays_agree_with_scalars(bound):
    sizes = [1, 50, 4**6, 4**6 + 1, 10**7]
    together = bound(0.01, 2, sizes).raw
    np.testing.assert_allclose(together, [bound(0.01, 2, n).raw for n in sizes], rtol=1e-13)


@given(st.floats(0, 1), st.floats(0, 100), st.integers(1, 10**6), st.floats(1e-3, 1.25))
def test_relaxations_are_never_tighter(risk, kl, n, a):
    seeger = bounds.seeger(risk, kl, n)
    for bound in TWO_SIDED[1:]:
        assert bound(risk, kl, n).upper >= seeger.upper - 1e-13
        assert bound(risk, kl, n).lower <= seeger.lower + 1e-13
    catoni = bounds.catoni_2007(risk, kl, n, lam=a * n).upper
    for bound in (bounds.catoni_2002, bounds.catoni_2002_sharp, bounds.audibert_bernoulli_variance):
        assert bound(risk, kl, n, lam=a * n).upper >= catoni - 1e-13


@pytest.mark.parametrize("bound", [*TWO_SIDED, *TEMPERED[:4], bounds.catoni_2002])
def test_a_loss_range_is_mapped_back(bound):
    unit, moved = bound(0.25, 3, 500), bound(-1, 3, 500, loss_range=(-3, 5))
    assert moved.upper == pytest.approx(8 * unit.upper - 3)
    assert moved.lower == (unit.lower and pytest.approx(8 * unit.lower - 3))
    assert bound(5, 3, 500, loss_range=(-3, 5)).upper == 5


def test_variances_and_moments_follow_the_units():
    losses = np.random.default_rng(0).beta(2, 9, 400)

    def uppers(s):
        common = {"risk": 0.2 * s, "kl": 1, "n": 400}
        ranged = common | {"loss_range": (0, s)}
        found = [
            bounds.audibert_known_variance(**ranged, variance=0.01 * s**2),
            bounds.audibert_sample_variance(**ranged, sample_variance=0.01 * s**2),
            bounds.zhang_second_moment(**common, second_moment=0.1 * s**2),
            bounds.log_transform(losses * s, 1, loss_max=s),
            bounds.soft_truncation(losses * s, 1, second_moment=0.1 * s**2),
            bounds.betting(losses * s, loss_range=(0, s)),
            bounds.from_draws(bounds.seeger, draws=100, **ranged),
        ]
        return [bound.upper / s for bound in found]

    np.testing.assert_allclose(uppers(1e6), uppers(1))


def test_the_default_temperature_pays_for_the_values_that_are_allowed():
    grid = bounds.lambda_grid(1000)
    np.testing.assert_allclose(grid, math.sqrt(1000) * 2 ** np.arange(9))
    for bound, lams in ((bounds.catoni_2007, grid), (bounds.catoni_2002, grid[:6])):
        each = bound(0.1, 5, 1000, 0.05 / len(lams), lam=lams).upper
        gridded = bounds.on_grid(bound, lams, risk=0.1, kl=5, n=1000)
        for result in (bound(0.1, 5, 1000), gridded):
            assert result.upper == pytest.approx(each.min())
            assert (result.lam, result.delta) == (lams[each.argmin()], 0.05)


def test_transforms_average_over_the_posterior():
    losses, weights = np.random.default_rng(0).random((50, 3)), np.array([0.2, 0, 0.8])
    for bound in (
        partial(bounds.log_transform, loss_max=1, lam=[5, 20]),
        partial(bounds.soft_truncation, second_moment=1, lam=[5, 20]),
    ):
        each = [bound(column, 0.7).raw for column in losses.T]
        np.testing.assert_allclose(bound(losses, 0.7, weights=weights).raw, weights @ each)


def test_the_binomial_bound_is_safe_at_any_size():
    for n, share, delta in itertools.product([10**4, 10**9], [0, 1e-6, 0.1, 0.999], [0.05, 1e-12]):
        errors = round(share * n)
        bound = bounds.binomial(errors, n, delta)
        assert 0.99 * delta < stats.binom.cdf(errors, n, bound.upper) <= delta
        assert not errors or 0.99 * delta < stats.binom.sf(errors - 1, n, bound.lower) <= delta


def test_betting_gains_from_a_small_variance():
    losses = np.random.default_rng(0).uniform(0.29, 0.31, 40_000)
    seeger = bounds.seeger(losses.mean(), 0, len(losses)).upper
    assert 0 < bounds.betting(losses).upper - losses.mean() < (seeger - losses.mean()) / 10


def test_the_least_of_a_survey_pays_for_each_rival():
    survey = bounds.side_by_side(0.1, 5, 1000, variance=0.01, draws=500)
    paid = bounds.sampled_risk(0.1, 500, 0.025).upper
    expected = bounds.audibert_known_variance(paid, 5, 1000, 0.025 / 3, variance=0.01)
    assert survey.rivals == ("seeger", "catoni_2007", "audibert_known_variance")
    assert (survey.least.upper, survey.least_name) == (expected.upper, survey.rivals[2])
    assert survey.bounds["seeger"].lower is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.seeger(1.2, 1, 10), "between 0 and 1, but it is 1.2"),
        (lambda: bounds.seeger(math.nan, 1, 10), "it is nan"),
        (lambda: bounds.seeger("low", 1, 10), "risk must be a number"),
        (lambda: bounds.seeger(0.1, -1, 10), "kl must be at least 0"),
        (lambda: bounds.seeger(0.1, 1, 10.5), "whole number"),
        (lambda: bounds.seeger(0.1, 1, 10, 95), "0.05 gives 95%"),
        (lambda: bounds.seeger([0.1, 0.2], [1, 2, 3], 10), r"risk \(2,\), kl \(3,\)"),
        (lambda: bounds.seeger(0.1, 1, 10, loss_range=(1, 0)), "the lower first"),
        (lambda: bounds.catoni_2007(0.1, 1, 10, lam=0), "above 0"),
        (lambda: bounds.catoni_2002(0.1, 1, [100, 10], lam=13), "12.5643120863 here"),
        (lambda: bounds.catoni_2007_grid(0.1, 1, 10, lams=[]), "non-empty"),
        (lambda: bounds.catoni_localised(0.1, 1, 10, lam=2, beta=2), "above beta"),
        (lambda: bounds.variance_upper(0.1, 1, 10, lam=18), "18 here"),
        (lambda: bounds.variance_upper(0.1, 1, 1), "from 2"),
        (lambda: bounds.log_transform([0.5, 2], 0, loss_max=1), r"losses\[1\] is 2"),
        (lambda: bounds.log_transform(np.eye(2), 0, loss_max=1), "needs weights"),
        (lambda: bounds.zhang_second_moment(-1, 0, 9, second_moment=1), "at least 0"),
        (lambda: bounds.binomial(11, 10), "at most n"),
        (lambda: bounds.betting([]), "non-empty"),
        (lambda: bounds.from_draws(UNBOUNDED[0], 0.1, 9, kl=1, n=9), "bounded loss"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
