import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from pacblend import BlendRegressor, InputError, rules
from pacblend._losses import Squared
from pacblend.rules import Problem, _base, _indirect_mixture
from pacblend.rules._exponential_weights import MOST_PATH

STREAMING = [
    rules.Mixture([1, 2, 0, 4]),
    rules.IndirectMixture([1, 2, 0, 4]),
    rules.GridMixture(m=3),
    rules.ExponentiatedGradient(horizon=100),
    rules.MirrorDescent(),
]
streaming = pytest.mark.parametrize("rule", STREAMING, ids=lambda rule: rule.name)


def first_rows(problem, n):
    return replace(problem, predictions=problem.predictions[:n], y=problem.y[:n])


@streaming
def test_any_batching_equals_one_fit(rule, make, shipped):
    problem = make(n=1500)
    whole, learner = rule.learn(problem), rule.start(first_rows(problem, 1))
    for first, end in pairwise([0, 1, 1, 8, 512, 513, 1029, 1500]):
        learner = pickle.loads(pickle.dumps(learner))
        learner.update(problem.predictions[first:end], problem.y[first:end])
        assert learner.path_rows[-1] == end
        assert learner.result().theorem.kind == "expectation"
    np.testing.assert_array_equal(
        shipped(learner.result(), problem), shipped(whole.result(), problem)
    )
    np.testing.assert_array_equal(learner.path, whole.path)
    np.testing.assert_array_equal(learner.path_rows, whole.path_rows)
    assert learner.regret == pytest.approx(whole.regret, rel=1e-12)
    assert learner.result().theorem == whole.result().theorem


@streaming
def test_reading_a_large_table_in_small_blocks_changes_no_bit(rule, make, monkeypatch):
    problem = make(n=700, shuffle=True)
    expected = rule.learn(problem)
    monkeypatch.setattr(_base, "COMPILED_CELLS", 0)
    monkeypatch.setattr(_base, "BLOCK_CELLS", 100)
    np.testing.assert_array_equal(rule.learn(problem).path, expected.path)


@streaming
def test_partial_fit_equals_fit_without_shuffling(rule, make):
    problem = make()
    blend = BlendRegressor(method=rule, y_range=(-1, 1), shuffle=False)
    expected = blend.fit(problem.predictions, problem.y).predict(problem.predictions)
    blend = BlendRegressor(method=rule, y_range=(-1, 1))
    for rows in np.array_split(np.arange(problem.n), 3):
        blend.partial_fit(problem.predictions[rows], problem.y[rows])
    np.testing.assert_array_equal(blend.predict(problem.predictions), expected)


@streaming
def test_the_thinned_path_holds_the_weights_of_its_times(rule, make):
    problem = make(n=2051)
    learner = rule.learn(problem)
    assert MOST_PATH / 2 < len(learner.path) == len(learner.path_rows) <= MOST_PATH + 2
    np.testing.assert_allclose(learner.path[0], rule.prior_weights(problem.names))
    for point in (1, 100, -2, -1):
        shorter = rule.learn(first_rows(problem, learner.path_rows[point]))
        np.testing.assert_allclose(learner.path[point], shorter.path[-1], rtol=1e-12)


@pytest.mark.parametrize("rule", [STREAMING[0], *STREAMING[2:]], ids=lambda rule: rule.name)
def test_regret_and_average_follow_from_the_path(rule, make):
    problem = make()
    learner = rule.learn(problem)
    errors = problem.predictions.clip(-1, 1) - problem.y[:, None]
    incurred = np.sum((learner.path[:-1] * errors).sum(axis=1) ** 2)
    assert learner.regret == pytest.approx(incurred - (errors**2).sum(axis=0).min())
    np.testing.assert_allclose(learner.result().predictor.weights, learner.path.mean(axis=0))


def test_the_compiled_loop_matches_numpy_over_the_whole_range_of_exp(make):
    problem = make(n=400, d=37)
    totals = np.cumsum((problem.predictions.clip(-1, 1) - problem.y[:, None]) ** 2, axis=0)
    expected = softmax(-10 * totals, axis=1)
    assert expected.min() < 1e-300
    path = rules.Mixture(eta=10.0).learn(problem).path
    np.testing.assert_allclose(path[1:], expected, rtol=1e-10, atol=1e-210)


def test_a_model_with_no_weight_left_can_recover():
    y = np.repeat([1.0, -1.0], [3000, 3100])
    problem = Problem(np.tile([1.0, -1.0], (len(y), 1)), y)
    assert rules.Mixture(eta=1.0).learn(problem).path[-1, 1] == pytest.approx(1)


def test_shuffling_is_a_seeded_permutation(make):
    problem = make(shuffle=True, seed=3)
    order = problem.order()
    assert sorted(order) == list(range(problem.n)) != list(order)
    permuted = Problem(problem.predictions[order], problem.y[order], problem.loss)
    np.testing.assert_array_equal(
        *(rules.MirrorDescent().learn(p).path for p in (problem, permuted))
    )


@pytest.mark.parametrize("d", [2, 50])
def test_regret_nears_but_keeps_its_bound_when_all_models_but_one_are_always_wrong(d):
    n = 300
    y = np.random.default_rng(0).choice([-1.0, 1.0], n)
    problem = Problem(y[:, None] * np.append(1, -np.ones(d - 1)), y, Squared((-1, 1)))
    for rule in (
        rules.Mixture(),
        rules.IndirectMixture(),
        rules.ExponentiatedGradient(),
        rules.MirrorDescent(),
    ):
        learner = rule.learn(problem)
        limit = learner.result().theorem.value * (n + 1)
        assert limit / 40 < learner.regret <= limit


def test_the_substitution_is_no_worse_than_the_mixed_loss_for_any_target():
    rng, targets = np.random.default_rng(0), np.linspace(10, 30, 41)
    for _ in range(20):
        weights, rows = rng.dirichlet(np.full(3, 0.5)), rng.uniform(5, 35, (50, 3)).clip(10, 30)
        found = _indirect_mixture.Substitution(weights[None], np.array([10.0, 30])).predict(rows)
        losses = (rows[:, None] - targets[:, None]) ** 2
        mixed = -200 * logsumexp(-losses / 200, b=weights, axis=2)
        assert ((found[:, None] - targets) ** 2 <= mixed + 1e-9).all()


def test_the_indirect_regret_is_that_of_its_own_predictions(make):
    problem = make(n=20)
    learner, values = rules.IndirectMixture().learn(problem), problem.predictions.clip(-1, 1)
    running = [
        _indirect_mixture.Substitution(weights[None], np.array([-1.0, 1])).predict(row[None])[0]
        for weights, row in zip(learner.path[:-1], values, strict=True)
    ]
    best = ((values - problem.y[:, None]) ** 2).sum(axis=0).min()
    assert learner.regret == pytest.approx(np.sum((running - problem.y) ** 2) - best)


def test_the_indirect_mixture_refuses_rows_past_its_cap_and_keeps_its_state(make, monkeypatch):
    problem = make(n=20)
    monkeypatch.setattr(_indirect_mixture, "MOST_WEIGHTS", 100)
    learner = rules.IndirectMixture().learn(problem)
    with pytest.raises(InputError, match=r"would be 160\. Use 'mixture'"):
        learner.update(problem.predictions, problem.y)
    assert learner.path_rows[-1] == 20


@streaming
def test_a_stream_needs_the_range(rule, make):
    with pytest.raises(InputError, match="Declare y_range"):
        rule.start(make(y_range=None))


@pytest.mark.parametrize(
    ("name", "remedy"), [("grid-mixture", "m="), ("exponentiated-gradient", "horizon=")]
)
def test_a_stream_refuses_to_tune_to_its_first_batch(name, remedy, make):
    with pytest.raises(InputError, match=remedy):
        rules.resolve(name).start(make())


@pytest.mark.parametrize("kind", [rules.Mixture, rules.ExponentiatedGradient])
def test_a_given_step_streams_without_a_range_and_claims_nothing(kind, make):
    problem = make(y_range=None)
    learner = kind(eta=0.1).start(first_rows(problem, 1))
    learner.update(problem.predictions, problem.y)
    np.testing.assert_array_equal(learner.average, kind(eta=0.1).learn(problem).average)
    assert learner.result().theorem is None


@pytest.mark.parametrize(("d", "m", "size"), [(2, 50, 51), (3, 3, 10), (5, 2, 15), (1, 4, 1)])
def test_the_grid_matches_a_mixture_over_points_listed_by_brute_force(d, m, size, make):
    problem = make(n=30, d=d)
    points = np.array([p for p in np.ndindex(*[m + 1] * d) if sum(p) == m]) / m
    lifted = problem.predictions.clip(-1, 1) @ points.T
    found = rules.grid_progressive_mixture(problem.predictions, problem.y, B=1, m=m)
    assert found.grid_size == len(points) == size
    expected = rules.progressive_mixture(lifted, problem.y, B=1).weights @ points
    np.testing.assert_allclose(found.weights, expected)


def test_the_default_grid_has_the_least_bound(make):
    problem = make(n=500, d=3)
    bounds = {m: rules.GridMixture(m).fit(problem).theorem.value for m in range(1, 25)}
    assert rules.GridMixture().fit(problem).details["m"] == min(bounds, key=bounds.get) < 24


@pytest.mark.parametrize(("m", "count"), [(5, "91,962,520"), (10**9, r"about 10\^735")])
def test_a_grid_past_the_cap_is_refused_with_its_size_and_an_alternative(m, count, make):
    with pytest.raises(InputError, match=f"{count} points.*m=3 or less.*mirror-descent"):
        rules.GridMixture(m).fit(make(d=100))
