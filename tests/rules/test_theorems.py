"""The theorems' values, and their truth on small laws whose risks are known exactly."""

import itertools
from dataclasses import replace
from math import log, sqrt

import numpy as np
import pytest

from pacblend import rules
from pacblend._losses import Squared
from pacblend.linear import Box, L1Ball, L2Ball, Simplex
from pacblend.rules import Problem

N, D, DELTA = 100, 4, 0.1
LINEAR = (107 * D + 98 * log(10)) / N
SPARSE = (107 * 2 + 98 * log(20)) / 50, 600 * log(2 * 6 / DELTA) / 50
IN_UNITS_OF_B_SQUARED = [
    (rules.Gibbs(), "certificate", 8 * sqrt(log(D * 4 * N / DELTA) / (2 * N - 1))),
    (rules.Mixture(), "expectation", 8 * log(D) / (N + 1)),
    (rules.Mixture([1, 3, 6, 0]), "expectation", 8 * log(10) / (N + 1)),
    (rules.Mixture(eta=1 / 400), "expectation", 16 * log(D) / (N + 1)),
    (rules.IndirectMixture(), "expectation", 2 * log(D) / (N + 1)),
    (rules.Star(), "certificate", 600 * log(D / DELTA) / N),
    (rules.GridMixture(m=5), "expectation", 3 / 25 + 8 * log(56) / (N + 1)),
    (rules.ExponentiatedGradient(), "expectation", 4 * sqrt(2 * log(D) / (N + 1))),
    (rules.ExponentiatedGradient(4 * N + 3), "expectation", 5 * sqrt(2 * log(D) / (N + 1))),
    (rules.MirrorDescent(), "expectation", 8 * sqrt(log(D) / (N + 1))),
    (rules.Linear(), "approximation", LINEAR),
    (rules.Linear(Simplex()), "approximation", LINEAR),
    (rules.Linear(L1Ball(0.5)), "approximation", LINEAR),
    (rules.Linear(L2Ball(1)), "approximation", 4 * LINEAR),
    (rules.Linear(Box([-2, 0, 0, 0], 1)), "approximation", 25 * LINEAR),
    (rules.Sparse(3), "approximation", (321 + 98 * log(20)) / 50 + 600 * log(8 / DELTA) / 50),
    (rules.Sparse(), "certificate", sum(SPARSE)),
    (rules.Sparse(radius=3), "certificate", 9 * SPARSE[0] + SPARSE[1]),
    (rules.Sparse(lam=10.0), "certificate", 600 * log(6 / DELTA) / 50),
]


@pytest.fixture
def shifted(make):
    """The range is [10, 20], so B is 5."""
    centred = make(n=N, d=D)
    return Problem(centred.predictions * 5 + 15, centred.y * 5 + 15, Squared((10, 20)), DELTA)


@pytest.mark.parametrize(("rule", "kind", "value"), IN_UNITS_OF_B_SQUARED, ids=str)
def test_the_value_uses_half_the_range_and_the_rows_seen(rule, kind, value, shifted):
    theorem = rule.fit(shifted).theorem
    assert (theorem.kind, theorem.vacuous) == (kind, value >= 4)
    assert theorem.value == pytest.approx(25 * value)
    assert theorem.delta == (DELTA if kind != "expectation" else None)


@pytest.mark.parametrize("name", ["convex", "q", "preselect"])
def test_a_rate_carries_no_number(name, shifted):
    theorem = rules.resolve(name).fit(shifted).theorem
    assert (theorem.kind, theorem.value) == ("rate", None)


@pytest.mark.parametrize(
    "rule", [rules.Mixture(eta=1 / 199), rules.Linear(lam=1.0), rules.QAggregation(nu=1)], ids=str
)
def test_parameters_outside_a_theorem_claim_none(rule, shifted):
    assert rule.fit(shifted).theorem is None


def law(seed, atoms, d):
    rng = np.random.default_rng(seed)
    table, y = rng.choice([-1, -0.5, 1.0], (atoms, d)), rng.choice([-1.0, 1.0], atoms)
    table[:, 0] = y * rng.uniform(0.7, 1)
    return Problem(table, y, Squared((-1, 1))), rng.dirichlet(np.ones(atoms))


def least_risk(population, chances, theorem):
    errors = np.sqrt(chances)[:, None] * (population.predictions - population.y[:, None])
    if "convex" in theorem.statement:
        return rules.convex_erm(errors, np.zeros(len(errors))).objective * len(errors)
    return (errors**2).sum(axis=0).min()


def sample(population, rows):
    return replace(population, predictions=population.predictions[rows], y=population.y[rows])


@pytest.mark.parametrize("name", ["mixture", "indirect-mixture"])
@pytest.mark.parametrize("seed", range(3))
def test_expectations_hold_exactly_over_all_samples(name, seed, shipped):
    (population, chances), excess = law(seed, atoms=2, d=2), 0
    for rows in map(list, itertools.product(range(2), repeat=7)):
        fit = rules.resolve(name).fit(sample(population, rows))
        excess += chances[rows].prod() * chances @ (shipped(fit, population) - population.y) ** 2
    assert excess - least_risk(population, chances, fit.theorem) <= fit.theorem.value < 1


@pytest.mark.parametrize(
    "name",
    [
        "gibbs",
        "star",
        "grid-mixture",
        "exponentiated-gradient",
        "mirror-descent",
        "pac-bayes-convex",
    ],
)
def test_bounds_hold_where_they_are_far_below_the_error_of_not_learning(name, shipped):
    for seed in range(4):
        (population, chances), n = law(seed, atoms=6, d=3), 30_000
        rule = rules.GridMixture(m=12) if name == "grid-mixture" else rules.resolve(name)
        fit = rule.fit(sample(population, np.random.default_rng(seed).choice(6, n, p=chances)))
        least = least_risk(population, chances, fit.theorem)
        risk = chances @ (shipped(fit, population) - population.y) ** 2
        idle = chances @ (population.predictions.mean(axis=1) - population.y) ** 2
        assert risk - least <= fit.theorem.value < idle - least
