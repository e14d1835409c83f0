"""Each sampler against quadrature of its posterior, written here from the definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import kstest, truncnorm
from sklearn.exceptions import ConvergenceWarning

from pacblend.linear import (
    AudibertCatoniRegression,
    Box,
    GibbsRegression,
    L1Ball,
    L2Ball,
    LogTransformRegression,
    Simplex,
)
from pacblend.linear._gibbs_sampler import gibbs_mean
from pacblend.linear._line_kernels import on_interval

SETTINGS = [(Box(), 1), (L2Ball(), 1), (Box(), 2), (L1Ball(), 2), (L2Ball(), 2), (Simplex(), 2)]


def quadrature(region, d, size):
    """Gauss–Legendre points on the region, and the logarithms of their prior weights."""
    x, w = np.polynomial.legendre.leggauss(size)
    if d == 1:
        return x[:, None], np.log(w / 2)
    if region == Simplex():
        return np.column_stack([1 + x, 1 - x]) / 2, np.log(w / 2)
    u, v = (grid.ravel() for grid in np.meshgrid(x, x))
    points, w = np.column_stack([u, v]), np.outer(w, w).ravel()
    if region == L1Ball():
        points = np.column_stack([u + v, u - v]) / 2
    if region == L2Ball():
        radius = (1 + u) / 2
        points, w = (radius * [np.cos(np.pi * v), np.sin(np.pi * v)]).T, w * radius
    return points, np.log(w / w.sum())


def sample(n, d, noise=0.2):
    rng = np.random.default_rng(d)
    G = rng.uniform(-0.5, 0.5, (n, d)) + rng.uniform(-0.5, 0.5, (n, 1))
    return G, G @ [0.9, 0.5][:d] + noise * rng.uniform(-1, 1, n)


def truncation_mean(G, y, a, points, prior):
    losses = a * (y - points @ G.T) ** 2
    gaps = (row - losses for row in losses)
    energy = np.array([logsumexp(prior - np.log(1 - w + w**2 / 2).sum(axis=1)) for w in gaps])
    return softmax(prior - energy) @ points


def assert_within_error(model, exact):
    assert (np.abs(model.coef_ - exact) < 3.5 * model.monte_carlo_error_).all()
    assert model.monte_carlo_error_.max() < 0.03


@pytest.mark.parametrize(("low", "high"), [(-9, 9), (-0.5, 1), (0.1, 0.2), (40, 41), (-1e4, -300)])
def test_truncated_normal(low, high):
    rng = np.random.default_rng(0)
    draws = [on_interval(0.0, 1.0, float(low), float(high), rng) for _ in range(1000)]
    assert kstest(draws, truncnorm(low, high).cdf).pvalue > 0.001


@pytest.mark.parametrize(("region", "d"), SETTINGS, ids=str)
@pytest.mark.parametrize("lam", [3, 300])
def test_gibbs_mean(region, d, lam):
    (G, y), (points, prior) = sample(50, d), quadrature(region, d, 120)
    exact = softmax(prior - lam * ((y - points @ G.T) ** 2).mean(axis=1)) @ points
    assert_within_error(GibbsRegression(region, lam=lam).fit(G, y), exact)


@pytest.mark.parametrize(("region", "d"), SETTINGS, ids=str)
def test_truncation_mean(region, d):
    G, y = sample(120, d)
    model = AudibertCatoniRegression(region).fit(G, y := y + 4 * (np.arange(120) == 0))
    sigma = np.sqrt(((y - quadrature(region, d, 60)[0] @ G.T) ** 2).mean(axis=1).min())
    H = (region._support(G) + region._support(-G)).max()
    exact = truncation_mean(G, y, 0.32 / (2 * sigma + H) ** 2, *quadrature(region, d, 16))
    assert_within_error(model, exact)


@pytest.mark.filterwarnings("ignore:The data contradict")
@pytest.mark.parametrize("outlier", [30, 100])
def test_the_energy_is_truncated(outlier):
    G, y = sample(100, 1)
    G[0], y[0] = 0.9, -outlier
    model = AudibertCatoniRegression(Box(), sigma=0.1, H=2).fit(G, y)
    points, prior = quadrature(Box(), 1, 300)
    exact = truncation_mean(G, y, 0.32 / 2.2**2, points, prior)
    assert_within_error(model, exact)
    untruncated = softmax(prior - 0.32 / 2.2**2 * ((y - points @ G.T) ** 2).sum(axis=1)) @ points
    assert abs(exact - untruncated) > 0.3


@pytest.mark.parametrize(("region", "d"), SETTINGS, ids=str)
def test_log_transform_mean_and_bound(region, d):
    (G, y), (points, prior) = sample(400, d), quadrature(region, d, 50)
    model = LogTransformRegression(region, max_loss=14, particles=256).fit(G, y)
    logs = prior + np.log1p(-model.lam_ / 400 * (y - points @ G.T) ** 2).sum(axis=1)
    assert_within_error(model, softmax(logs) @ points)
    assert model.theorem_.value * model.lam_ == pytest.approx(np.log(20) - logsumexp(logs), abs=0.2)


def test_the_reported_error_is_the_real_one():
    gram, moment = np.array([[1, 0.99], [0.99, 1]]), np.array([1.2, 1.1])
    points, prior = quadrature(L1Ball(), 2, 150)
    exact = softmax(prior - 30 * ((points @ gram - 2 * moment) * points).sum(axis=1)) @ points
    rng = np.random.default_rng(0)
    runs = [gibbs_mean(gram, moment, 30, L1Ball(), rng, 200) for _ in range(60)]
    scores = np.array([(run.mean - exact) / run.error for run in runs])
    assert 0.75 < np.sqrt(np.mean(scores**2)) < 1.35


def test_collinear_columns_of_many_scales_reach_the_gaussian_mean():
    rng = np.random.default_rng(0)
    units = np.logspace(-9, 9, 30)
    G = (rng.normal(size=(200, 1)) + 0.01 * rng.normal(size=(200, 30))) * units
    theta = rng.uniform(-0.5, 0.5, 30) / units
    gram = G.T @ G / 200
    mean, error, size = gibbs_mean(gram, gram @ theta, 1e8, Box(-1 / units, 1 / units), rng)
    assert size >= 1000
    assert np.abs((mean - theta) / error).max() < 4.5


@pytest.mark.parametrize("region", [Box(0, 1), L1Ball(), L2Ball(), Simplex()], ids=str)
def test_copies_of_a_column_share_its_weight(region):
    mean, error, size = gibbs_mean(
        np.ones((12, 12)), np.ones(12), 1e6, region, np.random.default_rng(0)
    )
    assert size > 500
    assert np.abs((mean - 1 / 12) / error).max() < 4.5


def test_draws_spread_like_the_posterior():
    G, y = sample(1000, 1)
    y -= 0.9 * G[:, 0]
    model = AudibertCatoniRegression(Box(), sigma=0.2, H=2, draw=True, particles=256)
    draws = [model.set_params(random_state=seed).fit(G, y).coef_[0] for seed in range(25)]
    assert_allclose(np.std(draws), (2 * 0.32 / 2.4**2 * (G**2).sum()) ** -0.5, rtol=0.4)


def test_too_few_particles_void_the_bound():
    G, y = np.random.default_rng(0).uniform(-0.2, 0.2, (200, 20)), np.zeros(200)
    model = AudibertCatoniRegression(L2Ball(), sigma=0.2, H=2, particles=512)
    assert model.fit(G, y).theorem_.kind == "approximation"
    with pytest.warns(ConvergenceWarning, match="effective size is only"):
        model.set_params(particles=128).fit(G, y)
    assert model.theorem_.value is None
    assert "sampler cannot be trusted" in model.theorem_.statement


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (GibbsRegression(B=1e9), "rate"),
        (AudibertCatoniRegression(sigma=1, H=2e9), "rate"),
        (LogTransformRegression(max_loss=1e18), "certificate"),  # it covers the sampling
    ],
)
def test_monte_carlo_error_that_swamps_the_target_is_reported(model, kind):
    G, y = sample(50, 2)
    with pytest.warns(ConvergenceWarning, match="exceeds the target itself"):
        model.fit(G * [1e-9, 1e9], y)
    assert model.theorem_.kind == kind


@pytest.mark.filterwarnings("ignore:The data contradict")
def test_a_sampler_that_cannot_be_trusted_says_so():
    G, y = sample(100, 2)
    y[:4] = 1e7
    with pytest.warns(ConvergenceWarning, match="effective size is only"):
        AudibertCatoniRegression(Box(), sigma=0.2, H=4, particles=256).fit(G, y)
