import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

from pacblend._solvers.simplex import minimise_quadratic


def residuals(seed, n, d):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, 3)) @ rng.normal(0.4, 0.4, (3, d))
    return shared + rng.uniform(0.1, 1, d) * rng.normal(size=(n, d))


def solved(matrix, linear=None, start=None):
    solution = minimise_quadratic(matrix, linear, start)
    assert solution.converged
    assert solution.weights.min() >= 0
    assert solution.weights.sum() == pytest.approx(1, abs=1e-13)
    return solution.weights


@pytest.mark.parametrize(("n", "d"), [(50, 1), (200, 30), (5, 40), (1, 9), (40, 300), (900, 200)])
def test_matches_nnls(n, d):
    errors = residuals(0, n, d)
    theirs = nnls(np.vstack([errors, np.ones(d)]), np.r_[np.zeros(n), 1.0])[0]
    ours = solved(errors.T @ errors)
    best = np.sum((errors @ theirs / theirs.sum()) ** 2)
    assert np.sum((errors @ ours) ** 2) == pytest.approx(best, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(("n", "d"), [(100, 20), (4, 30), (1, 10), (15, 80)])
def test_matches_cvxpy_with_a_linear_term(n, d):
    errors = residuals(1, n, d)
    linear = np.random.default_rng(2).normal(size=d)
    theta = cp.Variable(d, nonneg=True)
    objective = cp.Minimize(cp.sum_squares(errors @ theta) + linear @ theta)
    best = cp.Problem(objective, [cp.sum(theta) == 1]).solve(solver="CLARABEL")
    ours = solved(errors.T @ errors, linear)
    assert np.sum((errors @ ours) ** 2) + linear @ ours == pytest.approx(best, abs=1e-6)


def awkward_problem(seed):
    """Low rank, copies, near copies, averages of other columns, ties and wild scales."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 25), rng.integers(2, 40)
    errors = residuals(seed, n, d)
    if seed % 3 == 0:
        errors = errors.round()
    for j, a, b in rng.integers(d, size=(rng.integers(d), 3)):
        near = errors[:, a] + 10.0 ** -rng.integers(3, 12) * rng.normal(size=n)
        options = [errors[:, a], (errors[:, a] + errors[:, b]) / 2, near]
        errors[:, j] = options[rng.integers(3)]
    if seed % 5 == 0:
        errors[:, rng.integers(d)] *= 1e3
    matrix = errors.T @ errors
    linear = [np.zeros(d), 0.1 * matrix.diagonal(), rng.normal(size=d)][rng.integers(3)]
    return matrix, linear, rng.dirichlet(np.ones(d)) if seed % 2 else None


def test_optimality_conditions_hold_on_awkward_problems():
    for seed in range(600):
        matrix, linear, start = awkward_problem(seed)
        weights = solved(matrix, linear, start)
        gradient = 2 * matrix @ weights + linear
        assert gradient @ weights - gradient.min() <= 1e-6 * (1 + np.median(matrix.diagonal()))


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e20, 1e200])
def test_units_do_not_matter(scale):
    for n in (100, 6):
        errors = residuals(3, n, 25)
        matrix = errors.T @ errors
        linear = 0.1 * matrix.diagonal()
        scaled = solved(scale * matrix, scale * linear)
        np.testing.assert_allclose(scaled, solved(matrix, linear), atol=1e-11)


def test_a_wild_model_does_not_blur_the_others():
    errors = residuals(4, 100, 10)
    wild = np.column_stack([1e40 * errors[:, 0], errors])
    np.testing.assert_allclose(solved(wild.T @ wild)[1:], solved(errors.T @ errors), atol=1e-12)


def test_ties_go_to_the_first():
    errors = residuals(5, 100, 12)
    matrix = errors.T @ errors
    expected = np.r_[solved(matrix), np.zeros(24)]
    np.testing.assert_allclose(solved(np.tile(matrix, (3, 3))), expected, atol=1e-12)
    assert solved(np.zeros((3, 3))).tolist() == [1, 0, 0]
    assert solved(np.zeros((3, 3)), np.array([2.0, 1.0, 1.0])).tolist() == [0, 1, 0]


def test_a_start_at_the_optimum_needs_no_iteration():
    errors = residuals(6, 300, 50)
    cold = minimise_quadratic(errors.T @ errors)
    warm = minimise_quadratic(errors.T @ errors, start=cold.weights)
    assert (cold.iterations > 0, warm.iterations) == (True, 0)
    assert np.array_equal(cold.weights, warm.weights)


def test_running_out_of_iterations_gives_feasible_weights_and_a_true_gap():
    errors = residuals(7, 300, 100)
    matrix = errors.T @ errors
    early, best = minimise_quadratic(matrix, max_iterations=1), solved(matrix)
    assert not early.converged
    assert early.weights.min() >= 0
    assert early.weights.sum() == pytest.approx(1)
    assert 0 < early.weights @ matrix @ early.weights - best @ matrix @ best <= early.gap
