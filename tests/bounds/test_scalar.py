"""The scalar functions and the divergences."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from pacblend import InputError, bounds

MEANS = [0, 1e-305, 1e-100, 1e-17, 1e-9, 1e-3, 0.1, 0.5, 0.77, 0.999, 1 - 1e-9, 1 - 2**-53, 1]
BUDGETS = [1e-305, 1e-100, 1e-30, 1e-17, 1e-9, 1e-4, 0.03, 0.7, 5, 36, 700, 1e6]


def exact_kl(p, q):
    with mp.workdps(400):
        pairs = [(mp.mpf(p), mp.mpf(q)), (1 - mp.mpf(p), 1 - mp.mpf(q))]
        return sum(a * mp.log(a / b) if b else mp.inf for a, b in pairs if a)


def check_inverses(p, c):
    """Each inverse is past the root, and a hair's breadth back is not."""
    upper, lower = bounds.kl_inverse_upper(p, c), bounds.kl_inverse_lower(p, c)
    assert 0 <= lower <= p <= upper <= 1
    assert upper == 1 or exact_kl(p, upper) >= c
    assert lower == 0 or exact_kl(p, lower) >= c
    assert exact_kl(p, max(p, upper * (1 - 1e-13) - 1e-299)) <= c
    assert exact_kl(p, min(p, lower * (1 + 1e-11) + 1e-299)) <= c


def test_inverses_are_safe_and_tight_at_the_extremes():
    for p, c in itertools.product(MEANS, BUDGETS):
        check_inverses(p, c)


def test_inverses_are_safe_and_tight_in_between():
    rng = np.random.default_rng(0)
    for logit, exponent in zip(rng.normal(0, 5, 400), rng.uniform(-12, 1, 400), strict=True):
        check_inverses(1 / (1 + math.exp(logit)), 10**exponent)


def test_inverses_at_the_ends_of_the_budget():
    for invert, end in ((bounds.kl_inverse_upper, 1), (bounds.kl_inverse_lower, 0)):
        assert invert(MEANS, 0).tolist() == MEANS
        assert (invert(MEANS, math.inf) == end).all()
        assert invert([], 0.1).shape == (0,)


def test_inverses_broadcast_across_blocks():
    p, c = np.linspace(0, 1, 9001)[:, None], np.array([0.01, 0.5])
    found = bounds.kl_inverse_upper(p, c)
    assert found.shape == (9001, 2)
    for row in (0, 4095, 4096, 8999):
        assert found[row, 1] == pytest.approx(bounds.kl_inverse_upper(p[row, 0], 0.5), rel=1e-14)


def test_bernoulli_divergence_keeps_its_digits():
    for p, q in itertools.product(MEANS, MEANS):
        assert bounds.kl_bernoulli(p, q) == pytest.approx(float(exact_kl(p, q)), 1e-12, 1e-300)
    assert bounds.kl_bernoulli(0.3, 0.30001) == pytest.approx(
        float(exact_kl(0.3, 0.30001)), 1e-10, 0
    )


@given(st.floats(1e-9, 5), st.floats(0, 1))
def test_phi_inverse_undoes_phi(a, p):
    assert bounds.phi_inverse(a, bounds.phi(a, p)) == pytest.approx(p)


def test_psi_and_phi_at_large_arguments():
    assert bounds.psi([800, -1e200]).tolist() == [math.inf, pytest.approx(1e-200, abs=0)]
    assert bounds.phi(1000, [0, 1]).tolist() == [0, 1]


def test_discrete_divergence():
    rho, prior = [0.5, 0.5, 0], [0.2, 0.3, 0.5]
    assert bounds.kl_discrete(rho, prior) == pytest.approx(stats.entropy(rho, prior))
    assert bounds.kl_discrete(rho) == pytest.approx(math.log(3 / 2))
    assert bounds.kl_discrete([rho, prior], [prior, rho])[1] == math.inf


def test_gaussian_divergence_against_quadrature():
    rho, prior = stats.norm(0.7, 0.5), stats.norm(-1, 2)
    expected = integrate.quad(lambda x: rho.pdf(x) * (rho.logpdf(x) - prior.logpdf(x)), -9, 9)[0]
    assert bounds.kl_gaussian(0.7, 0.25, -1, 4) == pytest.approx(expected)
    assert bounds.kl_gaussian([0.7] * 3, 0.25, -1, 4 * np.eye(3)) == pytest.approx(3 * expected)


def test_gaussian_divergence_ignores_a_change_of_coordinates():
    rng = np.random.default_rng(0)
    (m, m0), (v, v0), a = rng.normal(size=(2, 4)), rng.random((2, 4)), rng.normal(size=(4, 4))
    moved = bounds.kl_gaussian(a @ m, a * v @ a.T, a @ m0, a * v0 @ a.T)
    assert moved == pytest.approx(bounds.kl_gaussian(m, v, m0, v0))


def test_gibbs_attains_the_legendre_transform():
    rng = np.random.default_rng(0)
    h, prior, others = rng.normal(size=5), rng.dirichlet([1] * 5), rng.dirichlet([1] * 5, 500)
    top, gibbs = bounds.log_partition(h, prior), bounds.gibbs_weights(-h, prior, 1)
    assert gibbs.weights @ h - gibbs.kl == pytest.approx(top)
    gaps = top - (others @ h - bounds.kl_discrete(others, prior))
    np.testing.assert_allclose(gaps, bounds.kl_discrete(others, gibbs.weights))


def test_gibbs_from_the_prior_to_its_best_hypotheses():
    prior = [0, 0.1, 0.3, 0.6]
    path = bounds.gibbs_weights([-1e300, 5, 5, 6], prior, [0, 1, 1e300, math.inf])
    np.testing.assert_allclose(path.weights[[0, 2, 3]], [prior, *[[0, 0.25, 0.75, 0]] * 2])
    np.testing.assert_allclose(path.kl, bounds.kl_discrete(path.weights, prior), atol=1e-15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.kl_inverse_upper([0.1, 1.5], 1), r"p\[1\] is 1.5"),
        (lambda: bounds.kl_inverse_lower(0.1, math.nan), "c must be at least 0"),
        (lambda: bounds.kl_discrete([1, 1]), "sum of rho must be 1"),
        (lambda: bounds.kl_discrete([0.5, 0.5], [[1.0]]), "each of the 2"),
        (lambda: bounds.gibbs_weights([0, 1], [1.5, -0.5], 1), r"prior\[1\] is -0.5"),
        (lambda: bounds.gibbs_weights([], None, 1), "a vector"),
        (lambda: bounds.kl_gaussian([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: bounds.kl_gaussian([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: bounds.kl_gaussian([0, 0], [1, 1, 1]), "must have shape"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
