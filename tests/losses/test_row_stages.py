"""Stages under absolute, pinball and log loss."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import expit

from pacblend._engine.hashing import BUCKETS
from pacblend._losses import Absolute, LogLoss, Pinball
from pacblend._solvers.smooth import minimise_smooth
from pacblend._stages.schedule import Schedule
from pacblend._stages.smooth import smooth_schedule, smooth_stages
from pacblend._stages.support import row_support

LOSSES = [Absolute(), Pinball(quantile=0.9), LogLoss()]
PLAN = Schedule((np.arange(BUCKETS) + np.array([[0], [16]])) % BUCKETS, np.array([4, 12, 28]))
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)


def make_terms(loss, n, d=6, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=n)
    guesses = truth[:, None] + rng.normal(size=(n, d)) * np.linspace(0.5, 1.5, d)
    if isinstance(loss, LogLoss):
        return loss.terms(expit(2 * guesses), rng.uniform(size=n) < expit(2 * truth))[:, 0]
    return loss.terms(guesses, truth + 0.3 * rng.standard_t(3, n))[:, 0]


def in_folds(values):
    return [values[bucket::BUCKETS] for bucket in range(BUCKETS)]


def as_rows(terms, masses=None):
    """A bucket. None of these losses reads the targets."""
    return terms, np.zeros(len(terms)), np.ones(len(terms)) if masses is None else masses


def stages_of(loss, buckets, masses=None, counts=None):
    counts = np.array(counts or [len(bucket) for bucket in buckets], dtype=float)
    return smooth_stages(loss, [*map(as_rows, buckets, masses or [None] * BUCKETS)], counts, PLAN)


def mean_stage(loss, terms):
    return stages_of(loss, in_folds(terms)).mean(axis=0).T @ [8, 16, 4] / 28


def risk(loss, terms, weights):
    return loss.value((terms @ weights)[:, None]).mean()


def least_risk(loss, terms):
    weights = cp.Variable(terms.shape[1], nonneg=True)
    blend = terms @ weights
    if isinstance(loss, LogLoss):
        losses = -cp.log(blend)
    else:
        losses = cp.maximum(*(slope * blend for slope in loss.slopes))
    problem = cp.Problem(cp.Minimize(cp.sum(losses)), [cp.sum(weights) == 1])
    return problem.solve(cp.CLARABEL) / len(terms)


@every_loss
def test_the_mean_stage_nears_the_best_blend(loss):
    terms = make_terms(loss, 3000)
    least, single = least_risk(loss, terms), loss.value(terms[:, None]).mean(axis=0).min()
    assert risk(loss, terms, mean_stage(loss, terms)) - least < 0.1 * (single - least)


@every_loss
def test_newton_reaches_the_optimum_of_the_stated_problem(loss):
    objective, terms = loss.objective(), make_terms(loss, 200, d=40)
    start = np.eye(40)[-1] / 2 + np.eye(40)[-2] / 2
    problem = objective.problem(objective.rows(*as_rows(terms)), start)
    weights, curve = cp.Variable(40, nonneg=True), problem.curve
    blend = terms @ weights
    if isinstance(loss, LogLoss):
        losses = -cp.log(blend)
    else:
        losses = curve.tilt * blend + curve.height * cp.norm(
            cp.vstack([blend, curve.widths]), axis=0
        )
    total = cp.sum(losses) + problem.linear @ weights + problem.ridge * cp.sum_squares(weights)
    least = cp.Problem(cp.Minimize(total), [cp.sum(weights) == 1]).solve(cp.CLARABEL)
    found = minimise_smooth(problem, start).weights
    assert -1e-4 < problem.value(found, terms @ found) - least < problem.tolerance


@every_loss
@pytest.mark.parametrize(("n", "d"), [(300, 6), (200, 150), (12_000, 4)])
def test_later_folds_change_no_bit_of_an_earlier_stage(loss, n, d):
    buckets, others = in_folds(make_terms(loss, n, d)), in_folds(make_terms(loss, 2 * n, d, 1) ** 3)
    weights = [np.full(len(bucket), 0.5) for bucket in buckets]
    before = stages_of(loss, buckets, weights)
    for order, stage in [(0, 0), (1, 1)]:
        changed, reweighted = list(buckets), list(weights)
        for bucket in PLAN.orders[order, PLAN.refits[stage] :]:
            changed[bucket], reweighted[bucket] = others[bucket], np.ones(len(others[bucket]))
        after = stages_of(loss, changed, reweighted)
        np.testing.assert_array_equal(after[order, : stage + 1], before[order, : stage + 1])
        assert not np.array_equal(after[order, stage + 1], before[order, stage + 1])


@pytest.mark.parametrize("loss", LOSSES[:2], ids=lambda loss: loss.name)
@pytest.mark.parametrize("unit", [1e-200, 0.3, 1e200])
def test_units_leave_the_weights_alone(loss, unit):
    terms = make_terms(loss, 400)
    np.testing.assert_allclose(mean_stage(loss, unit * terms), mean_stage(loss, terms), atol=1e-9)


@every_loss
def test_rounding_to_float32_barely_moves_the_weights(loss):
    terms = make_terms(loss, 400, d=20)
    rounded = terms.astype(np.float32).astype(float)
    np.testing.assert_allclose(mean_stage(loss, rounded), mean_stage(loss, terms), atol=1e-5)


@every_loss
def test_a_group_of_copies_counts_as_one_row(loss):
    buckets = in_folds(make_terms(loss, 300))
    sizes = [1 + np.arange(len(bucket)) % 3 for bucket in buckets]
    copies = [np.repeat(bucket, size, axis=0) for bucket, size in zip(buckets, sizes, strict=True)]
    grouped = stages_of(
        loss, copies, [np.repeat(1 / size, size) for size in sizes], [*map(len, sizes)]
    )
    np.testing.assert_allclose(grouped, stages_of(loss, buckets), atol=1e-9)


@every_loss
def test_a_sorted_table_gives_the_same_weights(loss):
    buckets = in_folds(make_terms(loss, 30_000))
    ordered = [bucket[np.argsort(bucket[:, 0])] for bucket in buckets]
    found = stages_of(loss, ordered)
    np.testing.assert_allclose(found, stages_of(loss, buckets), atol=2e-3)


@every_loss
@pytest.mark.parametrize(("n", "d"), [(0, 3), (1, 3), (5, 1), (20, 2000)])
def test_tiny_and_wide_tables_give_simplex_weights(loss, n, d):
    stages = stages_of(loss, in_folds(make_terms(loss, n, d)))
    assert stages.min() >= 0
    np.testing.assert_allclose(stages.sum(axis=2), 1)
    if n <= 5:
        np.testing.assert_array_equal(stages[1, 0], np.full(d, 1 / d))  # no rows so far


@every_loss
def test_copies_share_their_weight(loss):
    terms = make_terms(loss, 5000, d=9)[:, [0] * 8 + [1]]
    weights = mean_stage(loss, terms)
    np.testing.assert_allclose(weights[:8], weights[0], atol=1e-6)
    assert risk(loss, terms, weights) < risk(loss, terms, np.eye(9)[0])


@pytest.mark.parametrize("d", [2, 6])
def test_a_wild_model_gets_no_weight_and_does_no_harm(d):
    loss = Pinball(quantile=0.9)
    terms = make_terms(loss, 2000, d)
    wild = np.column_stack([terms, 1e12 * np.random.default_rng(1).normal(size=2000)])
    weights = mean_stage(loss, wild)
    assert weights[-1] < 1e-12
    assert risk(loss, wild, weights) < 1.005 * least_risk(loss, terms)


def test_a_perfect_model_takes_all():
    terms = make_terms(Absolute(), 100) * [1, 1, 0, 1, 1, 1]
    np.testing.assert_array_equal(mean_stage(Absolute(), terms), np.eye(6)[2])


def test_the_level_decides_which_forecast_wins():
    y = np.random.default_rng(0).normal(size=3000)
    for level in (0.1, 0.9):
        loss, forecasts = Pinball(quantile=level), np.array([-2.0, -1.0, 1.0, 2.0])
        blend = forecasts @ mean_stage(loss, forecasts - y[:, None])
        assert (y < blend).mean() == pytest.approx(level, abs=0.025)


@every_loss
@pytest.mark.parametrize("size", [1, 2, 4])
def test_the_support_is_as_good_as_brute_force(loss, size):
    terms = make_terms(loss, 400, d=5, seed=2)[:, [3, 0, 4, 1, 2]]
    risks = {own: least_risk(loss, terms[:, own]) for own in combinations(range(5), size)}
    assert risks[tuple(row_support(loss, [as_rows(terms)], 400, size))] < 1.005 * min(
        risks.values()
    )


@every_loss
@pytest.mark.parametrize("n", [0, 3, 200])
def test_the_support_is_padded_to_its_size(loss, n):
    support = row_support(loss, [as_rows(make_terms(loss, n, d=40))], n, 33)
    np.testing.assert_array_equal(np.diff(support) > 0, [True] * 32)


def test_only_pinball_stages_on_few_rows_wait():
    first = [smooth_schedule(loss, n).refits[0] for loss in LOSSES[1:] for n in (500, 100_000)]
    assert first[0] > max(first[1:])


@every_loss
def test_completing_fixed_weights_is_the_same_problem(loss):
    objective, terms = loss.objective(), make_terms(loss, 200)
    rng = np.random.default_rng(0)
    past, *stages = rng.dirichlet(np.ones(6), size=4)
    problem = objective.problem(objective.rows(*as_rows(terms)), past)
    rest = problem.completing(0.4 * past)
    means = [0.4 * past + 0.6 * stage for stage in stages]
    np.testing.assert_allclose(
        np.diff([rest.value(stage, terms @ stage) for stage in stages]),
        np.diff([problem.value(mean, terms @ mean) for mean in means]),
    )


@every_loss
def test_curvatures_match_second_differences(loss):
    objective, terms, weights = loss.objective(), make_terms(loss, 200), np.arange(1, 7) / 21
    problem = objective.problem(objective.rows(*as_rows(terms)), weights)
    for corner, curvature in zip(np.eye(6), problem.curvatures(weights), strict=True):
        points = weights + np.outer([-1e-4, 0, 1e-4], corner - weights)
        values = [problem.value(point, terms @ point) for point in points]
        assert curvature == pytest.approx(np.diff(values, 2)[0] / 2e-8, rel=1e-3)
