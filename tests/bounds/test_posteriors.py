"""The best posterior for each bound, against a search that knows nothing of Gibbs."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from pacblend import InputError, bounds

N = 400
PRIOR = np.array([0.2, 0.3, 0.5])
RNG = np.random.default_rng(3)
LOSSES = RNG.beta([0.1, 4, 0.5], [0.9, 34, 4], (N, 3))
ERRORS = RNG.random((N, 3)) < [0.07, 0.08, 0.1]
PROMISES = {
    "mcallester": {},
    "seeger": {},
    "seeger_pinsker": {},
    "seeger_bernstein": {},
    "catoni_2002": {},
    "catoni_2002_sharp": {},
    "catoni_2007": {},
    "catoni_2007_grid": {},
    "audibert_known_variance": {"variance": 0.06},
    "audibert_bernoulli_variance": {},
    "audibert_sample_variance": {},
    "zhang_second_moment": {"second_moment": 0.1},
    "zhang_subgaussian": {"variance_proxy": 0.1},
    "log_transform": {"loss_max": 1},
    "soft_truncation": {"second_moment": 0.1},
    "first_order": {},
    "tandem": {},
}

pytestmark = pytest.mark.filterwarnings("error")


def bound_of(name, losses, weights):
    """The public bound for these weights; with no λ given, it pays for its grid."""
    bound, kl = getattr(bounds, name), bounds.kl_discrete(weights, PRIOR)
    if name in ("log_transform", "soft_truncation"):
        return bound(losses, kl, weights=weights, **PROMISES[name]).raw
    risk = np.mean((losses @ weights) ** (2 if name == "tandem" else 1))
    if name == "audibert_sample_variance":
        return bound(risk, kl, N, sample_variance=losses.var(axis=0, ddof=1) @ weights).raw
    return bound(risk, kl, N, **PROMISES[name]).raw


@pytest.mark.parametrize("name", PROMISES)
def test_the_posterior_has_its_bound_and_none_does_better(name):
    losses = ERRORS if name in ("first_order", "tandem") else LOSSES
    best = bounds.best_posterior(losses, name, prior=PRIOR, **PROMISES[name])
    assert best.upper == pytest.approx(bound_of(name, losses, best.weights), rel=1e-10)
    assert best.kl == pytest.approx(bounds.kl_discrete(best.weights, PRIOR))
    assert best.delta == 0.05
    rival = minimize(lambda x: bound_of(name, losses, softmax([0, *x])), [0, 0], tol=1e-7)
    assert best.upper <= rival.fun + 1e-10 < 1


def test_the_localised_posterior_pays_for_its_pairs():
    best = bounds.best_posterior(LOSSES, "catoni_localised", prior=PRIOR)
    local = bounds.gibbs_weights(LOSSES.mean(axis=0), PRIOR, best.beta).weights
    kl_local = bounds.kl_discrete(best.weights, local)
    # Of λ/n = 0.05, 0.1, …, 12.8, β = λ/64 is of use at all 9, λ/16 at 8 and λ/4 at 6.
    paid = bounds.catoni_localised(best.risk, kl_local, N, 0.05 / 23, lam=best.lam, beta=best.beta)
    assert best.upper == pytest.approx(paid.upper)


def test_localising_forgives_many_bad_hypotheses():
    risks = np.append(0.02, np.full(10_000, 0.5))
    prior = np.append(1e-12, np.full(10_000, 1e-4))
    local, plain = (
        bounds.best_posterior(risks, name, prior=prior, n=1000).upper
        for name in ("catoni_localised", "seeger")
    )
    assert local < 0.8 * plain


@pytest.mark.parametrize("name", ["mcallester", "seeger", "seeger_pinsker", "seeger_bernstein"])
def test_the_better_of_two_local_minima_wins(name):
    prior, shares = [2.0**-40, 1 - 2.0**-40], softmax(np.linspace([0, -40], [0, 40], 4001), axis=1)
    kls, sides = bounds.kl_discrete(shares, prior), set()
    for gap in np.linspace(0.1, 0.4, 7):
        best = bounds.best_posterior([0, gap], name, prior=prior, n=100)
        assert best.raw <= getattr(bounds, name)(shares[:, 1] * gap, kls, 100).raw.min() + 1e-11
        sides.add(round(best.weights[0]))
    assert sides == {0, 1}


@pytest.mark.parametrize(
    "name", ["mcallester", "seeger", "catoni_2007", "catoni_localised", "audibert_sample_variance"]
)
def test_the_units_do_not_change_the_posterior(name):
    unit = bounds.best_posterior(LOSSES, name)
    moved = bounds.best_posterior(50 * LOSSES - 7, name, loss_range=(-7, 43))
    np.testing.assert_allclose(moved.weights, unit.weights, atol=1e-4)
    assert (moved.upper, moved.risk) == pytest.approx(
        (50 * unit.upper - 7, 50 * unit.risk - 7), 1e-3
    )


@pytest.mark.parametrize("name", [*PROMISES, "catoni_localised"])
def test_degenerate_losses(name):
    promises = PROMISES.get(name, {})
    for losses in (np.zeros((2, 1)), np.ones((2, 3)), np.eye(3)):
        prior = np.eye(losses.shape[1])[-1]
        best = bounds.best_posterior(losses, name, prior=prior, **promises)
        assert best.weights.tolist() == prior.tolist()
        assert math.isfinite(best.upper)


@pytest.mark.parametrize("n", [1, 10**9])
@pytest.mark.parametrize("name", ["mcallester", "seeger", "catoni_2002", "catoni_localised"])
def test_extreme_sizes(name, n):
    best = bounds.best_posterior([0, 0.3, 1], name, n=n)
    assert 0 < best.upper <= (1 if n == 1 else 1e-3)


def test_the_tandem_bound_spreads_the_vote_and_covers_it():
    errors = np.random.default_rng(0).random((5000, 9)) < np.linspace(0.1, 0.14, 9)
    spread, narrow = bounds.tandem_minimiser(errors), bounds.best_posterior(errors, "first_order")
    assert spread.kl < 0.1 < 1 < narrow.kl
    assert np.mean(errors @ spread.weights >= 0.5) < spread.upper < narrow.upper


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0.1],), {}, "needs n"),
        ((LOSSES,), {"n": 5}, "has 400 rows"),
        ((LOSSES, "best"), {}, "one of the names"),
        ((LOSSES, "catoni_2007"), {"lam": 3}, "takes loss_range, not lam"),
        ((LOSSES, "log_transform"), {}, "loss_max is needed"),
        (([0.1], "log_transform"), {"n": 9, "loss_max": 1}, "matrix of losses"),
        (([[0, 2], [0, 0]],), {}, r"losses\[0, 1\] is 2"),
        ((LOSSES, "tandem"), {}, "only 0 and 1"),
        ((LOSSES,), {"prior": [0.5, 0.5]}, "each of the 3"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        bounds.best_posterior(*arguments, **options)
