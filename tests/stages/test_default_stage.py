"""The default stage, the signed correction and the choice of a support, against other routes."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from core_support import table

from pacblend import BlendRegressor
from pacblend._combiners import signed
from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._stages import quadratic
from pacblend._stages.quadratic import SoFar, gram_stages, objective
from pacblend._stages.schedule import default_schedule, rotations
from pacblend._stages.support import choose_support


def residuals(n, d, seed=0):
    predictions, y = table(n, d, seed)
    return predictions - y[:, None]


def documented_stage(buckets, aside, past, settled):
    """docs/theory/stages.md, from the rows themselves."""
    errors, share = np.concatenate(buckets), len(buckets) / BUCKETS
    m, count = len(errors), 0.6 * share
    errors = np.vstack([errors, np.sqrt(count) * aside])
    risks = np.sum(errors**2, axis=0) / m
    least = risks.min()
    centre = np.exp(-(risks / least - 1) * m / 6)
    centre /= centre.sum()
    distances, sums = (
        np.sum((errors + sign * (errors @ centre)[:, None]) ** 2, axis=0) / m for sign in (-1, 1)
    )
    gaps = np.array([np.sum(bucket**2, axis=0) for bucket in [*buckets, aside[None]]])
    gaps -= (gaps @ centre)[:, None]
    variances = len(buckets) * gaps[:-1].var(axis=0, ddof=1) + count * gaps[-1] ** 2
    tails = min(5, np.sum(variances / risks**2) / np.sum(m * distances * sums / risks**2))
    blends = [1 / risks / np.sum(1 / risks), *([past] if settled else [])]
    left = min(1, *(np.sum((errors @ blend) ** 2) / m / least for blend in blends))

    ridge = 8 * share * (1 + tails) * left * least / m * (1 + 4 * past * (1 - past))
    theta = cp.Variable(len(risks), nonneg=True)
    mean = 0.75 * settled * past + (1 - 0.75 * settled) * theta
    penalised = (
        cp.sum_squares(errors @ mean) / m
        + 34 * left**4 / (1 + m * share) * risks @ mean
        + 34 * left**4 * least / m * np.sqrt(distances / risks / share) @ mean
        + ridge @ cp.square(mean)
    )
    cp.Problem(cp.Minimize(penalised / least), [cp.sum(theta) == 1]).solve(cp.CLARABEL)
    return theta.value


@pytest.mark.parametrize(("n", "d"), [(64, 30), (400, 8), (6000, 5)])
def test_stages_minimise_the_documented_objective(monkeypatch, n, d):
    monkeypatch.setattr(quadratic, "pruned", lambda weights, *_: weights)
    errors = residuals(n + 1, d)
    aside, buckets = errors[0] / 2, np.array_split(errors[1:], BUCKETS)
    grams, counts = fold_grams(errors[1:])
    grams[ASIDE] = np.outer(aside, aside)
    ((first, second),) = gram_stages(grams, counts, rotations(1, [8, 20]))
    expected = documented_stage(buckets[:8], aside, np.zeros(d), 0)
    np.testing.assert_allclose(first, expected, atol=5e-4)
    np.testing.assert_allclose(second, documented_stage(buckets[:20], aside, first, 0.5), atol=5e-4)


def mean_regrets(draw, n, draws):
    """Of the default blend and of least squares, with a large draw as the population."""
    rng = np.random.default_rng(0)
    errors = draw(rng, 100_000)
    moments, found = errors.T @ errors, []
    for _ in range(draws):
        sample = errors[rng.integers(len(errors), size=n)]
        grams, counts = fold_grams(sample)
        schedule = default_schedule(n)
        stages = gram_stages(grams, counts, schedule)
        ours = np.diff(schedule.refits, append=BUCKETS) @ stages.mean(axis=0)
        found.append([ours / ours.sum(), minimise_quadratic(sample.T @ sample).weights])
    best = minimise_quadratic(moments).weights
    risks = np.einsum("dmi,ij,dmj->m", found, moments, found) / draws
    return risks / (best @ moments @ best) - 1


def test_a_model_far_ahead_is_not_diluted():
    def draw(rng, n):
        return rng.normal(size=(n, 1)) + rng.normal(size=(n, 12)) * np.r_[0.15, np.full(11, 0.6)]

    ours, least_squares = mean_regrets(draw, 500, 12)
    assert ours < least_squares


@pytest.mark.parametrize("sizes", [np.linspace(0.5, 1.5, 6), np.ones(30)])
def test_errors_that_really_cancel_are_allowed_to(sizes):
    def draw(rng, n):
        return rng.normal(size=(n, len(sizes))) * sizes

    ours, least_squares = mean_regrets(draw, 300, 12)
    assert ours < 1.3 * least_squares


def test_among_many_alike_models_the_stage_beats_least_squares():
    def draw(rng, n):
        return rng.standard_t(4, size=(n, 1)) + 0.3 * rng.normal(size=(n, 20))

    ours, least_squares = mean_regrets(draw, 300, 12)
    assert ours < 0.6 * least_squares


@pytest.mark.parametrize("d", [6, 120])
def test_later_buckets_change_no_bit_of_an_earlier_stage(d):
    schedule, (grams, counts) = rotations(4, [1, 8, 20, 28]), fold_grams(residuals(640, d))
    others, before = fold_grams(residuals(900, d, 1) ** 3), gram_stages(grams, counts, schedule)
    for order, stage in [(0, 0), (1, 1), (3, 2)]:
        later, changed = schedule.orders[order, schedule.refits[stage] :], (grams + 0, counts + 0)
        for array, other in zip(changed, others, strict=True):
            array[later] = other[later]
        after = gram_stages(*changed, schedule)
        np.testing.assert_array_equal(after[order, : stage + 1], before[order, : stage + 1])
        assert not np.array_equal(after[order, stage + 1], before[order, stage + 1])


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_units_leave_the_stages_alone(unit):
    errors, schedule = residuals(320, 6), rotations(2, [4, 16])
    scaled, plain = (gram_stages(*fold_grams(u * errors), schedule) for u in (unit, 1))
    np.testing.assert_allclose(scaled, plain, atol=1e-9)


def test_one_blow_up_does_not_flatten_the_other_weights():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 3)) * [0.2, 0.8, 1]
    errors[0, 2] = 1e6
    last = gram_stages(*fold_grams(errors), rotations(1, [8, 16]))[0, -1]
    np.testing.assert_allclose(last, [16 / 17, 1 / 17, 0], atol=0.06)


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
    problem = objective(SoFar(errors.T @ errors, 400, 1.0, np.zeros((0, 8))), np.zeros(8))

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
    built = signed._SignedFeatures(rows, weights)
    ((_, part),) = built.blocks()
    design = part.T / built.sizes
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
