"""What must hold for each registered rule."""

import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from pacblend import BlendRegressor, InputError, load, rules
from pacblend._losses import Absolute, BinaryBrier, Brier, LogLoss, Pinball, Squared, Tandem
from pacblend._saved import to_json
from pacblend.linear import Box, L2Ball, Simplex
from pacblend.rules import RULES, Problem, _base

every_rule = pytest.mark.parametrize("rule", [kind() for kind in RULES.values()], ids=list(RULES))
WITH_PRIOR = [kind for kind in RULES.values() if issubclass(kind, _base.PriorRule)]
CONFIGURED = [
    rules.Gibbs({"x0": 1, "x1": 2, "x2": 0, "x3": 1}),
    rules.Mixture(np.arange(4), eta=0.5),
    rules.IndirectMixture([1, 0, 2, 1]),
    rules.QAggregation([1, 2, 3, 4], nu=0.25, beta=1.0, steps=3),
    rules.GridMixture(m=np.int64(2)),
    rules.ExponentiatedGradient(horizon=50),
    rules.Linear(Box([-1, 0, 0, 0], 1)),
    rules.Linear(L2Ball(2), lam=30.0),
    rules.Linear(Simplex()),
    rules.Sparse(size=1, radius=3.0),
    rules.Lasso(alpha=0.01),
]


@every_rule
@pytest.mark.parametrize("y_range", [(-1.0, 1.0), None])
@pytest.mark.parametrize(("factor", "shift"), [(1e-100, 0), (1e100, 0), (1.8, 3200)])
def test_a_change_of_units_changes_only_the_units(rule, y_range, factor, shift, make, shipped):
    problem = make(n=60, y_range=y_range, shuffle=True)
    moved = replace(
        problem,
        predictions=problem.predictions * factor + shift,
        y=problem.y * factor + shift,
        loss=Squared(y_range and (shift - factor, shift + factor)),
    )
    fit, other = rule.fit(problem), rule.fit(moved)
    tolerance = 0.05 if rule.name == "linear" else 1e-7  # rounding may send a chain elsewhere
    found = (shipped(other, moved) - shift) / factor
    np.testing.assert_allclose(found, shipped(fit, problem), atol=tolerance)
    if y_range is None:
        assert other.theorem is None
    elif fit.theorem and fit.theorem.value:
        assert other.theorem.value == pytest.approx(fit.theorem.value * factor**2)


AWKWARD = {
    "copies": lambda p: replace(p, predictions=p.predictions[:, [0, 1, 0, 1]]),
    "all the same": lambda p: replace(p, predictions=p.predictions[:, [0, 0, 0, 0]]),
    "constant columns": lambda p: replace(p, predictions=p.predictions * [1, 0, 0, 1] + 0.1),
    "constant target": lambda p: replace(p, y=np.full(p.n, 0.25)),
    "all zero": lambda p: replace(p, predictions=0 * p.predictions, y=0 * p.y),
    "perfect model": lambda p: replace(p, y=p.predictions[:, 1].clip(-1, 1)),
    "wild model": lambda p: replace(p, predictions=p.predictions * [1, 1, 1, 1e12]),
    "wide": lambda p: replace(p, predictions=p.predictions[:3], y=p.y[:3]),
    "two rows": lambda p: replace(p, predictions=p.predictions[:2], y=p.y[:2]),
    "one model": lambda p: replace(p, predictions=p.predictions[:, :1], names=()),
}


@every_rule
@pytest.mark.parametrize("y_range", [(-1.0, 1.0), None])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables_give_finite_fits(rule, y_range, make, shipped):
    for name, change in AWKWARD.items():
        problem = change(make(n=40, y_range=y_range))
        problem.predictions.flags.writeable = False
        fit = rule.fit(problem)
        assert np.isfinite(shipped(fit, problem)).all(), name
        assert json.loads(to_json([fit.details, fit.theorem])), name
        if rule.name not in ("linear", "sparse", "lasso", "indirect-mixture"):
            assert fit.predictor.convex, name


@every_rule
def test_each_rule_but_the_average_finds_a_strong_signal(rule, make, shipped):
    problem = make(n=3000, d=3)
    problem.predictions[:, 0] *= -1
    problem.predictions[:, 1] = problem.y
    error = np.mean((shipped(rule.fit(problem), problem) - problem.y) ** 2)
    average = np.mean((problem.predictions.clip(-1, 1).mean(axis=1) - problem.y) ** 2)
    assert error == pytest.approx(average) if rule.name == "uniform" else error < average / 4


@every_rule
def test_layout_precision_and_compilation_do_not_matter(rule, make, shipped, monkeypatch):
    problem = make(n=50, shuffle=True)
    single = np.asfortranarray(problem.predictions, dtype=np.float32)
    problem = replace(problem, predictions=np.ascontiguousarray(single, dtype=np.float64))
    expected = shipped(rule.fit(problem), problem)
    monkeypatch.setattr(_base, "COMPILED_CELLS", 0)
    monkeypatch.setattr(_base, "_GRAM_ROWS", 1)
    monkeypatch.setattr(_base, "BLOCK_CELLS", 28)
    for predictions in (single, problem.predictions):
        found = shipped(rule.fit(replace(problem, predictions=predictions)), problem)
        np.testing.assert_allclose(found, expected, atol=0.05 if rule.name == "linear" else 1e-8)


@pytest.mark.parametrize("name", ["star", "mixture", "exponentiated-gradient", "mirror-descent"])
def test_the_table_is_never_copied_whole(name, make):
    problem = make(n=60_000, d=60, shuffle=True)
    rules.resolve(name).fit(make())
    tracemalloc.start()
    rules.resolve(name).fit(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < problem.predictions.nbytes / 3


@pytest.mark.parametrize("rule", [*(kind() for kind in RULES.values()), *CONFIGURED], ids=repr)
def test_a_rule_survives_cloning_pickling_and_saving(rule, make, tmp_path):
    problem = make(n=50)
    assert pickle.loads(pickle.dumps(rule)) == rule
    blend = clone(BlendRegressor(method=rule, y_range=(-1, 1))).fit(problem.predictions, problem.y)
    blend.save(tmp_path / "blend.json")
    loaded = load(tmp_path / "blend.json")
    assert (loaded.method, loaded.theorem_) == (rule, blend.theorem_)
    np.testing.assert_array_equal(*(b.predict(problem.predictions) for b in (loaded, blend)))


def test_which_rules_take_which_losses():
    for loss in (Absolute(), Pinball(), Brier(), LogLoss(), Tandem()):
        taking = {name for name, kind in RULES.items() if kind().supports(loss)}
        assert taking == {"best", "uniform", "greedy", "gibbs"}
    assert all(kind().supports(BinaryBrier()) for kind in RULES.values())


@pytest.mark.parametrize("kind", WITH_PRIOR)
def test_a_prior_pulls_the_weights_and_zero_excludes_a_model(kind, make):
    problem = make(n=30, names=list("abcd"))
    plain = kind().fit(problem).predictor.summary_weights(4)
    fit = kind({"d": 1, "a": 0, "c": 1000, "b": 1}).fit(problem)
    weights = fit.predictor.summary_weights(4)
    assert 0 not in fit.predictor.columns
    assert weights[2] > plain[2] + 0.1
    np.testing.assert_allclose(
        kind([0, 2, 2000, 2]).fit(problem).predictor.summary_weights(4), weights
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda p: rules.Mixture([1, -1, 1, 1]), "non-negative"),
        (lambda p: rules.Mixture([0, 0]), "not all of them 0"),
        (lambda p: rules.Mixture("flat"), "number for each model"),
        (lambda p: rules.Mixture([1, 1]).fit(p), "2 weights for 4 models"),
        (lambda p: rules.Gibbs({"0": 1}).fit(p), "leaves out '1', '2', '3'"),
        (lambda p: rules.Gibbs({"forest": 1}).fit(p), "names 'forest'"),
        (lambda p: rules.QAggregation(nu=2), "nu must lie"),
        (lambda p: rules.Mixture(eta=float("nan")), "eta must be"),
        (lambda p: rules.Greedy(steps=2.5), "whole number"),
        (lambda p: rules.ExponentiatedGradient(10, 0.1), "not both"),
        (lambda p: rules.Linear("ball"), "region must be"),
        (lambda p: rules.Linear(Box(0, np.inf)).fit(p), "bounded region"),
        (lambda p: rules.resolve("stra"), "Did you mean 'star'"),
        (lambda p: rules.Sparse().fit(Problem(np.ones((1, 3)), np.ones(1))), "1 sample"),
        (lambda p: rules.Convex().fit(Problem(np.ones((2, 5001)), np.ones(2))), "at most 5,000"),
        (lambda p: rules.Linear().fit(Problem(np.ones((2, 501)), np.ones(2))), "at most 500"),
        (lambda p: rules.mirror_descent(p.predictions, p.y, B=0.1), "outside"),
        (lambda p: rules.convex_erm([[1, np.nan]], [1]), r"G\[0, 1\] is missing"),
        (lambda p: rules.empirical_star(p.predictions, p.y[1:]), "y must have the shape"),
    ],
)
def test_mistakes_are_named(attempt, message, make):
    with pytest.raises(InputError, match=message):
        attempt(make())
