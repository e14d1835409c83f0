"""Solvers and samplers that stop at their limits say so, with what is left."""

import re

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from pacblend import PacblendWarning, bounds
from pacblend.bounds import _vote
from pacblend.linear import (
    Box,
    GibbsRegression,
    L1Ball,
    Simplex,
    _constrained,
    _gibbs_sampler,
    least_squares,
)


def stated_gap(caught):
    return float(re.search(r"up to (\S+) above", str(caught[-1].message))[1].replace(",", ""))


@pytest.mark.parametrize("region", [Box(0, 0.1), Box(0, np.inf), L1Ball(), Simplex()], ids=str)
def test_least_squares_on_a_region_bounds_its_distance_from_the_least(region, monkeypatch):
    rng = np.random.default_rng(0)
    G = rng.normal(size=(200, 60)) + 2 * rng.normal(size=(200, 1))
    y = G @ rng.normal(0.02, 0.05, 60) + rng.normal(size=200)
    least = np.mean((y - G @ least_squares(G, y, region)) ** 2)
    monkeypatch.setattr(_constrained, "_steps", lambda coefficients: 1)
    with pytest.warns(ConvergenceWarning, match="ran out of iterations") as caught:
        coef = least_squares(G, y, region)
    assert -1e-12 < np.mean((y - G @ coef) ** 2) - least <= stated_gap(caught)


def test_a_sampler_short_of_its_aim_says_how_far(monkeypatch):
    draw = _gibbs_sampler.Chains.draw
    monkeypatch.setattr(  # chains that move only at every 40th sweep
        _gibbs_sampler.Chains, "draw", lambda self, n: draw(self, n // 40).repeat(40, axis=1)
    )
    G = np.random.default_rng(0).uniform(-0.5, 0.5, (100, 2))
    with pytest.warns(ConvergenceWarning, match="of the 2,000 aimed for") as caught:
        model = GibbsRegression(B=1).fit(G, G[:, 0])
    assert f"only {int(model.effective_size_):,} of" in str(caught[0].message)
    assert model.theorem_.kind == "approximation"


def test_a_vote_that_is_not_the_least_keeps_a_true_bound(monkeypatch):
    errors = np.random.default_rng(0).random((300, 6)) < np.linspace(0.1, 0.4, 6)
    monkeypatch.setattr(_vote, "_MOST_STEPS", 1)
    with pytest.warns(PacblendWarning, match="ran out of iterations up to"):
        found = bounds.tandem_minimiser(errors)
    kl = bounds.kl_discrete(found.weights, np.full(6, 1 / 6))
    exact = bounds.tandem(np.mean((errors @ found.weights) ** 2), kl, 300)
    assert found.upper == pytest.approx(exact.upper)
