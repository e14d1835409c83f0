"""Each rule that sees the whole table, against an independent answer."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.special import softmax
from scipy.stats import truncnorm
from sklearn import linear_model
from sklearn.linear_model import LassoCV

from pacblend import InputError, PacblendWarning, rules
from pacblend._losses import Absolute, Brier, LogLoss, Squared, Tandem
from pacblend._predictors import ClippedMean
from pacblend.linear import _gibbs_sampler
from pacblend.rules import Problem, _entropic, _greedy, _lasso, _sparse
from pacblend.rules._pair_means import pair_means


def errors_of(problem):
    return problem.loss.terms(problem.predictions, problem.y)[:, 0]


def on_simplex(objective, d):
    weights = cp.Variable(d, nonneg=True)
    return cp.Problem(cp.Minimize(objective(weights)), [cp.sum(weights) == 1]).solve(cp.CLARABEL)


def test_the_star_matches_a_search_of_its_segments(make):
    problem = make(n=30, d=9)
    errors = errors_of(problem)
    centre, shares = (errors**2).sum(axis=0).argmin(), np.linspace(0, 1, 2001)[:, None, None]
    risks = (((1 - shares) * errors[:, [centre]] + shares * errors) ** 2).mean(axis=1)
    star = rules.empirical_star(problem.predictions.clip(-1, 1), problem.y)
    assert (star.centre, star.partner) == (centre, risks.min(axis=0).argmin())
    assert star.risk == pytest.approx(risks.min(), rel=1e-5)


def test_the_star_takes_the_first_of_copies_and_no_useless_partner(make):
    problem = make()
    copies = replace(problem, predictions=problem.predictions[:, [1, 0, 0, 1]])
    assert rules.Star().fit(copies).details == {"centre": "1", "partner": "0"}
    alone = replace(problem, predictions=problem.predictions[:, [0, 0, 0, 0]])
    assert rules.Star().fit(alone).details == {"centre": "0", "partner": None}


@pytest.mark.parametrize("nu", [0, 0.5, 1])
def test_q_aggregation_matches_a_general_solver(nu, make):
    problem, prior = make(n=15, d=25, y_range=None), np.arange(1, 26) / 325
    errors = errors_of(problem)
    linear = nu * (errors**2).mean(axis=0) - 0.3 / 15 * np.log(prior)
    least = on_simplex(lambda w: (1 - nu) * cp.sum_squares(errors @ w) / 15 + linear @ w, 25)
    found = rules.q_aggregation(problem.predictions, problem.y, prior, nu, beta=0.3)
    assert found.objective == pytest.approx(least, rel=1e-6)


def test_greedy_q_aggregation_is_sparse_and_closes_its_gap(make):
    problem = make(d=30)
    least = rules.QAggregation(nu=0.1).fit(problem).details["objective"]
    for steps in (1, 3, 200):
        fit = rules.QAggregation(nu=0.1, steps=steps).fit(problem)
        assert len(fit.predictor.columns) <= steps
        assert 0 < fit.details["objective"] - least <= min(fit.details["gap"], 1 / steps)


@pytest.mark.parametrize("n", [50, 200_000])
def test_the_product_space_minimiser_is_stationary_at_every_trade_off(n, make):
    problem, prior = make(n=n, d=6), np.array([1, 2, 3, 4, 5, 1e-9]) / (15 + 1e-9)
    errors = errors_of(problem)
    gram = errors.T @ errors / n
    found = rules.product_space_aggregate(problem.predictions, problem.y, prior, B=1)
    for lam, weights, _ in found.per_lam:
        gradient = 2 * (1 - lam) * gram @ weights + 2 * lam * gram.diagonal()
        tilted = softmax(np.log(prior) - n * gradient / (2 * (8 / lam + 18 + 12 * lam)))
        np.testing.assert_allclose(weights, tilted, atol=1e-7)


@pytest.mark.parametrize("strength", [1, 1e3, 1e6])
def test_the_entropic_solver_matches_a_general_one(strength, make):
    errors, prior = errors_of(make(n=8, d=12)), np.full(12, 1 / 12)
    found = _entropic.minimise_entropic(strength * errors.T @ errors, np.zeros(12), prior, prior)

    def objective(w):
        return cp.sum_squares(errors @ w) + cp.sum(cp.rel_entr(w, prior)) / strength

    assert found.converged
    assert objective(found.weights).value == pytest.approx(on_simplex(objective, 12), abs=1e-6)


def test_a_solver_that_stops_short_warns_and_bounds_the_weights_it_has(make, monkeypatch):
    problem = make(n=20_000)
    least = rules.PacBayesConvex().fit(problem).theorem.value
    monkeypatch.setattr(_entropic, "_MOST_STEPS", 0)
    with pytest.warns(PacblendWarning, match="ran out of iterations"):
        assert rules.PacBayesConvex().fit(problem).theorem.value > least


def test_a_lasso_that_stops_short_bounds_its_distance_from_the_least(make, monkeypatch):
    problem = make(y_range=None)

    def objective(fit):
        errors = fit.predictor.predict(problem.predictions[:, fit.predictor.columns]) - problem.y
        return np.mean(errors**2) / 2 + 0.001 * np.abs(fit.predictor.weights).sum()

    least = objective(rules.Lasso(0.001).fit(problem))
    monkeypatch.setattr(_lasso, "_MOST_STEPS", 2)
    with pytest.warns(PacblendWarning, match="ran out of iterations up to"):
        fit = rules.Lasso(0.001).fit(problem)
    assert 0 < objective(fit) - least <= fit.details["gap"]


def other_losses():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=80).astype(float)
    logits = np.eye(3)[labels.astype(int), None] * np.linspace(1, 2, 5)[:, None]
    chances = softmax(logits + rng.normal(size=logits.shape), axis=2)
    return [
        Problem(chances, labels, Brier()),
        Problem(chances, labels, LogLoss(3)),
        Problem(chances.argmax(axis=2).astype(float), labels, Tandem()),
        Problem(chances @ np.arange(3), labels, Absolute((0, 2))),
        Problem(chances @ np.arange(3), labels, Squared((0, 2))),
    ]


each_loss = pytest.mark.parametrize("problem", other_losses(), ids=lambda p: p.loss.name)


@each_loss
def test_greedy_and_best_match_a_plain_loop(problem, monkeypatch):
    terms, picks, history = problem.loss.terms(problem.predictions, problem.y), [], []
    for _ in range(7):
        risks = [problem.loss.value(terms[:, :, [*picks, j]].mean(axis=2)).mean() for j in range(5)]
        picks.append(np.argmin(risks))
        history.append(min(risks))
    kept = picks[: np.argmin(history) + 1]
    expected = np.bincount(kept, minlength=5) / len(kept)
    assert rules.Best().fit(problem).predictor.columns.tolist() == picks[:1]
    np.testing.assert_allclose(rules.Greedy(7).fit(problem).predictor.weights, expected)
    monkeypatch.setattr(_greedy, "_MOST_FOR_GRAM", 0)
    np.testing.assert_allclose(rules.Greedy(7).fit(problem).predictor.weights, expected)


@each_loss
def test_gibbs_weights_minimise_the_bound_over_the_temperature(problem):
    risks = problem.loss.value(problem.loss.terms(problem.predictions, problem.y)).mean(axis=0)
    risks = risks / problem.loss.largest
    family = softmax(-np.linspace(1, 300, 30_000)[:, None] * risks, axis=1)
    nats = (family * np.log(5 * family)).sum(axis=1) + np.log(4 * 80 / 0.05)
    fit = rules.Gibbs().fit(problem)
    best = family[(family @ risks + np.sqrt(nats / 159)).argmin()]
    np.testing.assert_allclose(fit.predictor.weights, best, atol=1e-4)
    assert (fit.theorem is None) == (problem.loss.name == "vote")


def test_preselection_drops_a_clearly_worse_model(make):
    problem = make(n=4000, names=list("abcd"))
    problem.predictions[:, 2] *= -1
    assert "c" not in rules.Preselect().fit(problem).details["kept"]


PAIRS = {
    "inside": ([[1, 0.2], [0.2, 0.5]], [0.3, -0.1], 30),
    "outside": ([[1, 0.2], [0.2, 0.5]], [2, 1.5], 10),
    "copies": ([[1, 1], [1, 1]], [0.9, 0.9], 50),
    "ridge": ([[1, 0.99], [0.99, 1]], [0.97, 0.96], 200),
}


@pytest.mark.parametrize(("gram", "moment", "lam"), PAIRS.values(), ids=list(PAIRS))
def test_pair_means_match_adaptive_quadrature(gram, moment, lam):
    (a, b), (_, c), (p, q) = *gram, moment

    def integral(weight):
        def density(t, s):
            energy = a * s * s + 2 * b * s * t + c * t * t - 2 * p * s - 2 * q * t + p * p
            return weight(s, t) * np.exp(-lam * energy)

        edges = (lambda s: abs(s) - 1, lambda s: 1 - abs(s))
        return sum(dblquad(density, *ends, *edges, epsabs=1e-13)[0] for ends in [(-1, 0), (0, 1)])

    expected = np.array([integral(lambda s, t: s), integral(lambda s, t: t)])
    found = pair_means(np.array([gram], float), np.array([moment]), lam, 1.0)[0]
    np.testing.assert_allclose(found, expected / integral(lambda s, t: 1), atol=1e-6)


@pytest.mark.parametrize("lam", [1e-3, 10, 1e4, 1e9])
@pytest.mark.parametrize("centre", [-0.4, 1.99, 2.001])
def test_single_means_match_the_truncated_normal_and_pairs_separate(lam, centre):
    spread = (2 * lam) ** -0.5
    expected = truncnorm.mean((-2 - centre) / spread, (2 - centre) / spread, centre, spread)
    assert pair_means(np.ones((1, 1, 1)), np.array([[centre]]), lam, 2.0) == pytest.approx(expected)
    pair = pair_means(2 * np.eye(2)[None], np.array([[2 * centre, 0]]), lam, 2.0)[0]
    np.testing.assert_allclose(pair, [expected, 0], atol=1e-7)


def test_the_linear_rule_is_the_gibbs_mean_about_the_middle_of_the_range(make, shipped):
    centred = make(n=300, d=2)
    moved = Problem(centred.predictions * 5 + 15, centred.y * 5 + 15, Squared((10, 20)))
    values = centred.predictions.clip(-1, 1)
    mean = pair_means(values.T[None] @ values / 300, centred.y[None] @ values / 300, 15, 1.0)[0]
    fit = rules.Linear().fit(moved)
    assert np.abs(fit.predictor.weights - mean).max() < 4 * fit.details["monte_carlo_error"] < 0.03
    np.testing.assert_allclose(shipped(fit, moved), values @ fit.predictor.weights * 5 + 15)


def test_a_poorly_mixed_sampler_warns_and_claims_nothing_of_the_posterior(make, monkeypatch):
    assert rules.Linear().fit(make()).theorem is not None
    monkeypatch.setattr(_gibbs_sampler, "TRUSTED_SIZE", 10**9)
    with pytest.warns(PacblendWarning, match="can be trusted"):
        assert rules.Linear().fit(make()).theorem is None
    with pytest.warns(PacblendWarning, match="can be trusted"):
        assert "made on the first half" in str(rules.Sparse(size=3).fit(make()).theorem)


def planted(n, d, coefficients):
    """The last models explain the target; all share a factor, so the others look useful too."""
    rng = np.random.default_rng(2)
    table = (rng.uniform(-1, 1, (n, d)) + rng.uniform(-1, 1, (n, 1))) / 2
    return Problem(table, table[:, d - len(coefficients) :] @ coefficients, Squared((-1, 1)))


@pytest.mark.parametrize(
    ("d", "coefficients"), [(12, [0.5, -0.4]), (300, [0.5, -0.4]), (5, [0.3] * 3)]
)
def test_the_sparse_rule_finds_a_planted_support(d, coefficients):
    size = len(coefficients)
    fit = rules.Sparse(size).fit(planted(8000, d, coefficients))
    np.testing.assert_allclose(fit.predictor.weights[-size:], coefficients, atol=0.1)
    assert len(fit.predictor.columns) <= 2 * size
    assert fit.details["screened"] == ("screening" in fit.theorem.statement) == (d == 300)


def test_screening_is_forward_selection_of_a_ridge_regression(make):
    problem = make(n=25, d=40)
    values, chosen = problem.predictions.clip(-1, 1), []

    def objective(columns):
        coef = linear_model.ridge_regression(values[:, columns], problem.y, alpha=25 * 0.01)
        return np.mean((values[:, columns] @ coef - problem.y) ** 2) + 0.01 * coef @ coef

    for _ in range(5):
        chosen.append(min(set(range(40)) - set(chosen), key=lambda j: objective([*chosen, j])))
    assert _sparse._forward_selection(problem, np.arange(25), 5, 0.01).tolist() == sorted(chosen)


def test_too_many_supports_are_refused_with_the_count_and_an_alternative(make):
    with pytest.raises(InputError, match=r"124,750 supports.*screen=True"):
        rules.Sparse(screen=False).fit(make(d=500))


def test_sparse_fits_that_can_leave_the_range_are_clipped_before_they_are_joined(shipped):
    table = np.random.default_rng(0).uniform(-1, 1, (6000, 3))
    problem = Problem(table + 5, np.sign(table[:, 0]) + 5, Squared((4, 6)))
    fit = rules.Sparse(size=1, radius=2).fit(problem)
    assert isinstance(fit.predictor, ClippedMean)
    stages = (table @ fit.predictor.coefficients.T).clip(-1, 1)
    np.testing.assert_allclose(shipped(fit, problem), stages @ fit.predictor.shares + 5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n", "d", "least"), [(83, 12, 0), (23, 40, 1e-2)])
def test_the_lasso_chooses_its_penalty_as_scikit_learn_does(n, d, least, make):
    problem = make(n=n, d=d, y_range=None)
    centred = problem.predictions - problem.predictions.mean(axis=0)
    shares = _lasso._PENALTIES[least <= _lasso._PENALTIES]
    search = LassoCV(alphas=shares * np.abs(problem.y @ centred).max() / n, cv=5)
    expected = search.fit(problem.predictions, problem.y).alpha_
    assert rules.Lasso().fit(problem).details["alpha"] == pytest.approx(expected)


def test_the_lasso_is_that_of_scikit_learn_in_the_users_units(make, shipped):
    problem = make(y_range=None)
    problem = replace(problem, predictions=problem.predictions * 30 + 7, y=problem.y * 30 + 7)
    for rule in (rules.Lasso(), rules.Lasso(alpha=40.0)):
        fit = rule.fit(problem)
        peer = linear_model.Lasso(fit.details["alpha"], tol=1e-10).fit(
            problem.predictions, problem.y
        )
        np.testing.assert_allclose(
            shipped(fit, problem), peer.predict(problem.predictions), atol=0.05
        )
    assert fit.details["alpha"] == pytest.approx(40)
