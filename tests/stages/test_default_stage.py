"""The default stage, the signed correction and the choice of a support, against other routes."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from core_support import table

from pacblend import BlendRegressor
from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._stages import signed
from pacblend._stages.quadratic import gram_stage, gram_stages, objective
from pacblend._stages.schedule import rotations
from pacblend._stages.support import choose_support


def residuals(n, d, seed=0):
    predictions, y = table(n, d, seed)
    return predictions - y[:, None]


@pytest.mark.parametrize(("m", "d"), [(12, 30), (200, 8), (3000, 5)])
@pytest.mark.parametrize("settled", [0.0, 0.6])
def test_a_stage_minimises_the_documented_objective(m, d, settled):
    errors, share = residuals(m, d), 0.5
    past = np.random.default_rng(1).dirichlet(np.ones(d)) * (settled > 0)
    risks = np.mean(errors**2, axis=0)
    least = risks.min()
    centre = np.exp(-(risks / least - 1) * m / 4)
    distances = np.mean((errors - errors @ (centre / centre.sum())[:, None]) ** 2, axis=0)
    q, theta = 34 / (35 + m * share), cp.Variable(d, nonneg=True)
    mean = 0.8 * settled * past + (1 - 0.8 * settled) * theta
    penalised = (
        (1 - q) * cp.sum_squares(errors @ mean) / m
        + (q * risks + 24 * np.sqrt(least * distances / share) / m) @ mean
        + 135 * share**1.5 * least / m * (0.03 + past) @ cp.square(mean)
    )
    cp.Problem(cp.Minimize(penalised / least), [cp.sum(theta) == 1]).solve(cp.CLARABEL)
    found = gram_stage(errors.T @ errors, m, share, past, settled)
    np.testing.assert_allclose(found, theta.value, atol=2e-4)


def fold_grams(errors):
    buckets = np.array_split(errors, BUCKETS)
    grams = np.array([bucket.T @ bucket for bucket in buckets] + [np.zeros((errors.shape[1],) * 2)])
    return grams, np.array([float(len(bucket)) for bucket in buckets])


def test_rows_set_aside_warn_against_a_wild_model():
    grams, counts = fold_grams(residuals(320, 4))
    schedule = rotations(2, [8, 16])
    assert gram_stages(grams, counts, schedule)[..., 0].mean() > 0.3
    grams[ASIDE] = np.outer(*[[30, 0.1, 0.1, 0.1]] * 2)
    assert gram_stages(grams, counts, schedule)[..., 0].max() < 0.01


def test_a_wild_target_does_not_decide_the_weights():
    predictions, y = table(500, 4)
    predictions[:, 3] += 1  # far the worst model, but the nearest to the wild target
    y[0] = 1e6
    assert BlendRegressor().fit(predictions, y).weights_[3] < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_the_support_is_near_the_best_of_all(seed):
    errors = residuals(400, 8, seed)
    problem = objective(errors.T @ errors, 400, 1.0, np.zeros(8))

    def value(columns):
        theta = cp.Variable(3, nonneg=True)
        matrix = cp.psd_wrap(problem.matrix[np.ix_(columns, columns)])
        total = cp.quad_form(theta, matrix) + problem.linear[columns] @ theta
        return cp.Problem(cp.Minimize(total), [cp.sum(theta) == 1]).solve(cp.CLARABEL)

    best = min(value(list(columns)) for columns in combinations(range(8), 3))
    assert value(choose_support(errors.T @ errors, 400, 3)) <= 1.03 * best


def test_the_signed_correction_equals_refitting_without_each_row():
    predictions, y = table(40, 3)
    predictions = 0.8 * predictions + 0.05
    weights, rows = np.array([0.5, 0.3, 0.2]), (predictions, y, np.ones(40))
    ((_, design),) = signed._Design(rows, weights).blocks()
    errors = y - predictions @ weights

    def ridge(penalty, kept=slice(None)):
        part = design[kept]
        return np.linalg.solve(part.T @ part + penalty * np.eye(5), part.T @ errors[kept])

    def left_out(penalty):
        misses = [errors[i] - design[i] @ ridge(penalty, np.arange(40) != i) for i in range(40)]
        return np.sum(np.square(misses))

    penalties = np.logspace(-2, 4, 13)
    scores = np.array([*map(left_out, penalties), errors @ errors])
    trust = np.exp((1 - scores / scores.min()) * 40 / 6) * np.r_[np.ones(13), 3]
    correction = trust[:-1] @ [ridge(0.4 * penalty) for penalty in penalties] / trust.sum()
    coefficients, intercept = signed._corrected(rows, weights)
    np.testing.assert_allclose(
        predictions @ coefficients + intercept, predictions @ weights + design @ correction
    )


def test_signed_weights_undo_a_bias_that_no_convex_blend_can():
    predictions, y = table(4000, 4, noise=0.02)
    predictions = 0.7 * predictions + 0.2
    risks = {
        method: np.mean(
            (
                BlendRegressor(method, y_range=(0, 1))
                .fit(predictions[:1000], y[:1000])
                .predict(predictions[1000:])
                - y[1000:]
            )
            ** 2
        )
        for method in ("progressive", "signed")
    }
    assert risks["signed"] < 0.05 * risks["progressive"]
