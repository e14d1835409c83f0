import doctest
import json
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from pacblend import InputError, linear
from pacblend.linear import Box, L1Ball, L2Ball, Simplex, _functions, _robust, least_squares, ridge

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "estimators.json").read_text())
CASES = [
    case for case in REFERENCE["cases"] if case["spec"] in {"L2", "L3", "L4", "L6", "L7", "L8"}
]
CONSTRAINTS = {
    Box(-0.2, 0.3): lambda t: [t >= -0.2, t <= 0.3],
    Box(0, np.inf): lambda t: [t >= 0],
    L1Ball(0.7): lambda t: [cp.norm1(t) <= 0.7],
    L1Ball(500): lambda t: [cp.norm1(t) <= 500],
    L2Ball(0.4): lambda t: [cp.norm2(t) <= 0.4],
    L2Ball(500): lambda t: [cp.norm2(t) <= 500],
    Simplex(): lambda t: [t >= 0, cp.sum(t) == 1],
}


def problem(n, d, seed=0):
    rng = np.random.default_rng(seed)
    G = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    return G, G @ rng.normal(size=d) + rng.normal(size=n)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(case):
    result = getattr(linear, case["name"])(**case["inputs"])
    for name, expected in case["expected"].items():
        assert_allclose(getattr(result, name, result), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("module", [_functions, _robust])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


@pytest.mark.parametrize("n", [40, 3000])
def test_accuracy_does_not_depend_on_units(n):
    G, y = problem(n, 5)
    units = np.logspace(-9, 9, 5)
    assert_allclose(least_squares(G * units, y) * units, np.linalg.lstsq(G, y)[0], rtol=1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_squares_that_leave_floating_point(unit):
    G, y = problem(2000, 3)
    assert_allclose(least_squares(G * unit, y * unit), np.linalg.lstsq(G, y)[0], rtol=1e-10)


def test_polynomial_with_large_residuals_matches_exact_arithmetic():
    G = np.arange(25.0)[:, None] ** np.arange(6)
    y = G.sum(axis=1) + np.random.default_rng(0).integers(-(10**7), 10**7, 25)
    rows = np.array([[Fraction(v) for v in row] for row in np.column_stack([G, y])])
    system = rows[:, :6].T @ rows
    for j in range(6):
        system[j] /= system[j, j]
        for i in set(range(6)) - {j}:
            system[i] -= system[i, j] * system[j]
    assert_allclose(least_squares(G, y), system[:, 6].astype(float), rtol=1e-9)


@pytest.mark.parametrize("shape", [(30, 4), (3, 8), (2000, 4)])
def test_least_norm_solution(shape):
    G, y = problem(*shape)
    G = np.column_stack([G, 3 * G[:, 0] - G[:, 1], np.zeros(len(y))])
    assert_allclose(least_squares(G, y), np.linalg.pinv(G) @ y, atol=1e-10)


def test_a_huge_duplicate_does_not_disturb_a_tiny_column():
    G, y = problem(50, 2)
    a, b = np.linalg.lstsq(G, y)[0]
    coef = least_squares(G[:, [0, 0, 1]] * [1e9, 1e9, 1e-9], y)
    assert_allclose(coef, [a / 2e9, a / 2e9, b * 1e9], rtol=1e-9)


@pytest.mark.parametrize("shape", [(30, 4), (6, 20), (2000, 4)])
@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_matches_scikit_learn(shape, intercept):
    G, y = problem(*shape)
    ours = linear.RidgeRegression(0.3, fit_intercept=intercept).fit(G + 2, y)
    theirs = Ridge(0.3 * len(y), fit_intercept=intercept).fit(G + 2, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    values = np.linalg.svd(G - G.mean(axis=0) if intercept else G + 2)[1] ** 2 / len(y)
    assert_allclose(ours.effective_dimension_, (values / (values + 0.3)).sum() + intercept)


@pytest.mark.parametrize("region", CONSTRAINTS, ids=str)
@pytest.mark.parametrize(("shape", "penalty"), [((40, 5), 0), ((4, 9), 0), ((40, 5), 0.5)])
def test_regions_match_a_convex_solver(region, shape, penalty):
    G, y = problem(*shape)
    G[:, 1] = G[:, 0]
    theta = cp.Variable(shape[1])
    risk = cp.sum_squares(y - G @ theta) / len(y) + penalty * cp.sum_squares(theta)
    constraints = CONSTRAINTS[region](theta)
    best = cp.Problem(cp.Minimize(risk), constraints).solve(solver="CLARABEL")
    theta.value = ridge(G, y, penalty, region)
    assert max(np.max(constraint.violation()) for constraint in constraints) < 1e-12
    assert risk.value <= best + 1e-6


@pytest.mark.parametrize("region", [Box(), L1Ball(), L2Ball(), Simplex()], ids=str)
def test_regions_with_columns_from_tiny_to_huge(region):
    G, y = problem(60, 3)
    G *= [1e-9, 1, 1e9]
    coef = least_squares(G, 3 * y, region)
    # The huge column is free at no cost, the tiny one is useless, and the middle one is limited.
    residual = 3 * y - G[:, 1] * coef[1]
    free = residual @ G[:, 2] / (G[:, 2] @ G[:, 2])
    assert_allclose(coef[2], max(free, 0) if region == Simplex() else free, rtol=1e-6, atol=1e-18)
    middle = least_squares(G, 3 * y, Box([-1e-30, -1, -1], [1e-30, 1, 1]))[1]
    assert region == Simplex() or coef[1] == pytest.approx(middle, abs=1e-6)


def test_projection_uses_the_pseudo_inverse():
    G, y = problem(30, 2)
    G = G[:, [0, 1, 1]] * [1, 1, 3]
    Q = G.T @ G / 17
    assert_allclose(linear.projection_estimator(G, y, Q), np.linalg.pinv(Q) @ G.T @ y / 30)


def test_energy_survives_products_that_overflow():
    G, y = problem(600, 2)
    points = np.random.default_rng(1).normal(size=(5, 2))
    losses = (y - points @ G.T) ** 2
    w = 1e4 * (losses[:, None] - losses)
    expected = np.logaddexp.reduce(-np.log(1 - w + w**2 / 2).sum(axis=2), axis=1) - np.log(5)
    assert_allclose(linear.truncation_posterior(G, y, points, 1e4).energy, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Box(1, 1), "low < high"),
        (lambda: Box([0, 0], [1, 1, 1]), "low < high"),
        (lambda: L1Ball(0), "radius"),
        (lambda: least_squares([[1, 2]], [1], Box([0, 0, 0], 1)), "3 limits"),
        (lambda: least_squares([[1, 2]], [1], "box"), "region must be"),
        (lambda: least_squares([[1, 2]], [1, 2]), "1 row of features but 2"),
        (lambda: ridge([[1]], [1], -1), "penalty"),
        (lambda: linear.projection_estimator([[1, 2]], [1], [[1, 2], [2, 1]]), "semi-definite"),
        (lambda: linear.projection_estimator([[1, 2]], [1], [[1]]), "shape"),
        (lambda: linear.truncated_ols([[1, 2]], [1], 1, [[1]]), "G_new has 1 column"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
