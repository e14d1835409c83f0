import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from pacblend import InputError, PacblendWarning
from pacblend.linear import (
    AudibertCatoniRegression,
    Box,
    GaussianGibbsRegression,
    GibbsRegression,
    L1Ball,
    L2Ball,
    LeastSquares,
    LogTransformRegression,
    ProjectionRegression,
    RidgeRegression,
    RobustLinearRegression,
    TruncatedLeastSquares,
    least_squares,
)

THETA = np.array([0.4, -0.2])
ESTIMATORS = [
    RobustLinearRegression(),
    LeastSquares(),
    LeastSquares(L1Ball(100)),
    TruncatedLeastSquares(),
    ProjectionRegression(),
    RidgeRegression(),
    GibbsRegression(effective_size=100),
    GaussianGibbsRegression(),
    AudibertCatoniRegression(particles=256),
    LogTransformRegression(particles=128),
]


def sample(n=500, seed=0):
    """Orthonormal features of size 1, and noise of size 0.3."""
    rng = np.random.default_rng(seed)
    X = rng.choice([-1.0, 1.0], (n, 2))
    return X, X @ THETA + rng.choice([-0.3, 0.3], n)


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning", "ignore:The sampler's effective")
@pytest.mark.filterwarnings("ignore:The Monte Carlo error")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_no_number_without_a_promise(estimator):
    theorem = estimator.fit(*sample()).theorem_
    assert (theorem.kind, theorem.value) == ("rate", None)


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning", "error::RuntimeWarning")
@pytest.mark.filterwarnings("ignore:The Monte Carlo error")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.parametrize("trouble", ["zeros", "constant", "exact", "copies", "wide", "scales"])
def test_awkward_data_give_a_finite_fit(estimator, trouble):
    X, y = sample(40)
    X, y = {
        "zeros": (0 * X, 0 * y),
        "constant": (np.column_stack([X, np.ones(40)]), np.full(40, 3.0)),
        "exact": (X, X @ THETA),
        "copies": (X[:, [0, 0, 1]], y),
        "wide": (X.T[:, :6], y[:2]),
        "scales": (X * [1e-9, 1e9], y),
    }[trouble]
    assert np.isfinite(estimator.fit(X, y).predict(X)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("estimator", "kind", "value"),
    [
        (LeastSquares(sigma=0.3), "expectation", 0.09 * 3),
        (ProjectionRegression(np.eye(2), sigma=0.3, H=0.6), "expectation", 0.45 * 2),
        (GibbsRegression(L1Ball(), B=1, delta=0.1), "approximation", 214 + 98 * np.log(10)),
        (
            AudibertCatoniRegression(L1Ball(), sigma=0.3, H=2),
            "approximation",
            17 * 2.6**2 * (2 + np.log(40)),
        ),
    ],
)
def test_stated_bounds(estimator, kind, value):
    theorem = estimator.fit(*sample()).theorem_
    assert (theorem.kind, theorem.vacuous) == (kind, False)
    assert theorem.value == pytest.approx(value / 500)
    assert estimator.fit(*sample(20)).theorem_.vacuous == (kind == "approximation")


@pytest.mark.parametrize(
    ("estimator", "promise"),
    [
        (LeastSquares(sigma=0.2), "sigma"),
        (ProjectionRegression(np.eye(2) / 2, sigma=1, H=1), "Q"),
        (ProjectionRegression(np.diag([9, 0]), sigma=1, H=1), "Q"),
        (ProjectionRegression(np.eye(2), sigma=0.3, H=0.1), "sigma and H"),
        (GibbsRegression(Box(), B=1), "B"),
        (AudibertCatoniRegression(Box(), sigma=0.3, H=2), "H"),
        (AudibertCatoniRegression(Box(), sigma=0.2, H=4), "sigma"),
        (LogTransformRegression(Box(), max_loss=4), "max_loss"),
    ],
)
def test_contradicted_promises_void_the_bound(estimator, promise):
    with pytest.warns(PacblendWarning, match=f"contradict {promise}"):
        theorem = estimator.fit(*sample()).theorem_
    assert theorem.value is None
    assert f"contradict {promise}" in theorem.statement


def test_one_large_residual_does_not_contradict_sigma():
    X, y = sample()
    y[0] = 30  # the sample's mean square is 15 times sigma², as heavy tails can make it
    assert AudibertCatoniRegression(L1Ball(), sigma=0.35, H=2).fit(X, y).theorem_.value


def test_another_temperature_voids_the_gibbs_bound():
    assert GibbsRegression(L1Ball(), B=1, lam=26).fit(*sample()).theorem_.value is None


def test_the_projection_bound_holds_on_average():
    model = ProjectionRegression(np.eye(2), sigma=0.3, H=0.6)
    excess = [((model.fit(*sample(50, seed)).coef_ - THETA) ** 2).sum() for seed in range(100)]
    assert model.theorem_.value / 4 < np.mean(excess) < model.theorem_.value


def test_the_log_transform_bound_covers_the_returned_predictor():
    model, slacks = LogTransformRegression(L1Ball(), max_loss=3.61, particles=128), []
    for seed in range(20):
        model.fit(*sample(2000, seed))
        slacks.append(model.theorem_.value - 0.09 - ((model.coef_ - THETA) ** 2).sum())
    assert 0 < min(slacks) <= max(slacks) < 0.06


def test_the_default_gram_matrix_must_suit_the_features():
    X, y = sample()
    with pytest.warns(PacblendWarning, match="too large to be orthonormal"):
        ProjectionRegression().fit(3 * X, y)


@pytest.mark.parametrize(
    ("region", "intercept", "established"),
    [(Box(), False, True), (Box(), True, False), (Box(0, np.inf), False, False)],
)
def test_the_rate_on_a_region_needs_every_coefficient_bounded(region, intercept, established):
    theorem = LeastSquares(region, fit_intercept=intercept).fit(*sample()).theorem_
    assert ("not established" not in theorem.statement) == established


def test_truncated_predictions_are_clipped():
    X, y = sample()
    model = TruncatedLeastSquares(0.7).fit(X, y)
    assert_array_equal(model.predict([[9, 0], [-9, 0]]), [0.7, -0.7])


def test_the_intercept_is_free_on_a_region():
    X, y = sample()
    model = LeastSquares(L2Ball(0.1)).fit(X + 5, y + 100)
    assert_allclose(model.coef_, least_squares(X - X.mean(axis=0), y - y.mean(), L2Ball(0.1)))
    assert model.predict(X + 5).mean() == pytest.approx(100 + y.mean())


def test_a_posterior_intercept_is_the_last_coordinate():
    X, y = sample()
    model = GibbsRegression(Box([-1, -1, 9], [1, 1, 11]), lam=1e4, fit_intercept=True).fit(
        X, y + 10
    )
    assert_allclose([*model.coef_, model.intercept_], [*THETA, 10], atol=0.05)


def test_the_gaussian_posterior_risk():
    X, y = sample(30)
    model = GaussianGibbsRegression(7, 0.5).fit(X, y)
    spread = np.trace(X.T @ X / 30 @ model.covariance_)
    assert model.posterior_risk_ == pytest.approx(np.mean((y - model.predict(X)) ** 2) + spread)


@pytest.mark.parametrize(
    ("estimator", "columns", "message"),
    [
        (GibbsRegression(Box(0, np.inf)), 2, "bounded region"),
        (GibbsRegression(), 501, "at most 500"),
        (GibbsRegression(delta=1), 2, "delta"),
        (AudibertCatoniRegression(particles=10**6), 2, "particles"),
        (AudibertCatoniRegression(sigma=-1), 2, "sigma"),
        (LogTransformRegression(max_loss=10, lam=1), 2, "below n/max_loss"),
        (RobustLinearRegression(penalty=np.nan), 2, "penalty"),
        (RobustLinearRegression(fit_intercept="no"), 2, "fit_intercept"),
    ],
)
def test_refusals(estimator, columns, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(np.ones((5, columns)), np.ones(5))


def test_a_robust_fit_loads_no_compiler_or_plotting():
    code = (
        "import sys, pacblend; pacblend.RobustLinearRegression().fit([[0], [1], [3]], [0, 1, 2]);"
        "sys.exit(bool({'numba', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
