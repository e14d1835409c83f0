"""Failure probabilities, summed exactly over every possible sample."""

import itertools

import numpy as np
import pytest
from scipy import stats

from pacblend import bounds

SIZES = [1, 2, 3, 7, 20, 100, 1000]
DELTAS = [0.5, 0.05, 1e-4]
RATES = np.array([1e-3, 0.02, 0.1, 0.3, 0.5, 0.8, 0.98])


def worst_failure(n, upper, lower=None):
    """The greatest failure probability over all error rates, for bounds indexed by the count.

    It is reached just outside one of the bounds, so those are the rates to try.
    """
    lower = np.zeros(n + 1) if lower is None else lower
    rates = np.concatenate([np.nextafter(upper, 2), np.nextafter(lower, -1)])
    rates = rates[(rates > 1e-250) & (rates < 1), None][:: 1 + n // 100]
    wrong = (rates > upper) | (rates < lower)
    return (stats.binom.pmf(np.arange(n + 1), n, rates) * wrong).sum(axis=1).max(initial=0)


def counts(n):
    risk = np.arange(n + 1) / n
    return risk, risk * (1 - risk) * n / max(n - 1, 1)


@pytest.mark.parametrize("name", ["mcallester", "seeger", "seeger_pinsker", "seeger_bernstein"])
def test_both_sides_hold_together(name):
    for n, delta in itertools.product(SIZES, DELTAS):
        bound = getattr(bounds, name)(counts(n)[0], 0, n, delta)
        assert worst_failure(n, bound.upper, bound.lower) <= delta


@pytest.mark.parametrize("a", [None, 0.05, 0.5, 1.2, 4])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("catoni_2002", {}),
        ("catoni_2002_sharp", {}),
        ("catoni_2007", {}),
        ("catoni_localised", {"beta": 0.04}),
        ("audibert_bernoulli_variance", {}),
        ("audibert_known_variance", {"variance": 0.25}),
        ("zhang_subgaussian", {"variance_proxy": 0.25}),
    ],
)
def test_bounds_with_a_temperature(name, options, a):
    for n, delta in itertools.product(SIZES, DELTAS):
        lam = a and n * min(a, 1.25 if name == "catoni_2002" else a)
        bound = getattr(bounds, name)(counts(n)[0], 0, n, delta, lam=lam, **options)
        assert worst_failure(n, bound.upper) <= delta


def test_the_check_catches_a_bound_that_is_slightly_too_small():
    upper = bounds.binomial(np.arange(101), 100).upper
    assert worst_failure(100, upper * 0.999) > 0.05


def test_the_binomial_bound_is_exact_on_each_side():
    for n, delta in itertools.product(SIZES, DELTAS):
        bound = bounds.binomial(np.arange(n + 1), n, delta)
        assert 0.999 * delta < worst_failure(n, bound.upper) <= delta
        assert 0.999 * delta < worst_failure(n, np.ones(n + 1), bound.lower) <= delta


def test_bounds_that_rest_on_a_variance_or_a_moment():
    for n, delta in itertools.product(SIZES[1:], DELTAS):
        risk, sample = counts(n)
        rate = RATES[:, None]
        chances, variance = stats.binom.pmf(np.arange(n + 1), n, rate), rate * (1 - rate)
        failures = [
            bounds.audibert_known_variance(risk, 0, n, delta, variance=variance).upper < rate,
            bounds.audibert_sample_variance(risk, 0, n, delta, sample_variance=sample).upper < rate,
            bounds.zhang_second_moment(risk, 0, n, delta, second_moment=rate).upper < rate,
            bounds.variance_upper(sample, 0, n, delta).upper < variance,
            bounds.variance_upper(sample, 0, n, delta, lam=n / 2).upper < variance,
        ]
        assert (chances * np.array(failures)).sum(axis=-1).max() <= delta


def test_bounds_on_the_losses_themselves():
    for n, delta in itertools.product([1, 2, 7, 40], DELTAS):
        samples = np.tri(n + 1, n, -1)
        for bound in (
            lambda x, delta: bounds.betting(x, delta),
            lambda x, delta: bounds.log_transform(x, 0, delta, loss_max=1),
            lambda x, delta: bounds.log_transform(x, 0, delta, loss_max=1, lam=0.9 * len(x)),
        ):
            assert worst_failure(n, np.array([bound(x, delta).upper for x in samples])) <= delta


def test_soft_truncation_on_a_rare_huge_loss():
    n, size = 30, 1000.0
    for rate, delta in itertools.product([1e-3, 0.02, 0.3], DELTAS):
        uppers = [
            bounds.soft_truncation(size * x, 0, delta, second_moment=rate * size**2).upper
            for x in np.tri(n + 1, n, -1)
        ]
        assert stats.binom.pmf(np.arange(n + 1), n, rate) @ np.less(uppers, rate * size) <= delta


def test_choices_made_afterwards_are_paid_for():
    for n, delta in itertools.product(SIZES[1:], DELTAS):
        risk, sample = counts(n)
        survey = bounds.side_by_side(risk, 0, n, delta, sample_variance=sample)
        grid = bounds.catoni_2007_grid(risk, 0, n, delta, lams=np.geomspace(0.1, 5 * n, 12))
        assert worst_failure(n, survey.least.upper) <= delta
        assert worst_failure(n, grid.upper) <= delta


def test_a_risk_estimated_from_draws():
    """Half of the hypotheses always err and half never do, so only the draws are random."""
    for draws, delta in itertools.product(SIZES, DELTAS):
        estimates = counts(draws)[0]
        bound = bounds.from_draws(bounds.seeger, estimates, draws, kl=0, n=10**9, delta=delta)
        assert worst_failure(draws, bound.upper) <= delta / 2
        assert bound.lower is None


@pytest.mark.parametrize(
    ("name", "promises"),
    [
        ("mcallester", {}),
        ("seeger", {}),
        ("catoni_2007", {}),
        ("catoni_localised", {}),
        ("log_transform", {"loss_max": 1}),
    ],
)
def test_the_best_posterior_among_many_equal_hypotheses(name, promises):
    """The luckiest of 2,000 fair coins looks good, but its risk is 1/2."""
    rng = np.random.default_rng(0)
    for _ in range(5):
        losses = rng.random((30, 2000)) < 0.5
        assert bounds.binomial(losses.sum(axis=0).min(), 30).upper < 0.5
        assert bounds.best_posterior(losses, name, **promises).upper > 0.5


@pytest.mark.parametrize(("lam", "beta"), [(4, 0.5), (12, 3), (12, 9), (40, 2)])
def test_the_localised_bound_holds_for_all_posteriors_at_once(lam, beta):
    """Three independent hypotheses; a sample fails if any posterior on a lattice does."""
    n, risks, prior = 12, np.array([0.25, 0.4, 0.6]), np.array([0.2, 0.3, 0.5])
    errors = np.array(list(itertools.product(range(n + 1), repeat=3)))
    chances = stats.binom.pmf(errors, n, risks).prod(axis=1)
    rhos = np.array([(i, j, 8 - i - j) for i in range(9) for j in range(9 - i)]) / 8
    local = prior * np.exp(-beta * errors / n)
    kl = bounds.kl_discrete(rhos, (local / local.sum(axis=1, keepdims=True))[:, None])
    for delta in (0.9, 0.5, 0.1):
        bound = bounds.catoni_localised(errors @ rhos.T / n, kl, n, delta, lam=lam, beta=beta)
        assert chances @ (bound.upper < rhos @ risks).any(axis=1) <= delta
