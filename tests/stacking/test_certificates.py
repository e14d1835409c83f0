"""The stacks' certificates, against a direct computation and against known risks."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from pacblend import CertifiedStackingRegressor
from pacblend._certify.fold_ensembles import fold_claim, fold_shares, fold_statements
from pacblend._certify.progressive import fit_and_score
from pacblend._certify.region import Claim
from pacblend._certify.staged import Recipe
from pacblend._data.sources import ArraySource, Batch
from pacblend._data.task import Task
from pacblend._engine.hashing import bucket_labels
from pacblend._losses import Squared
from pacblend._stages.support import Limit
from pacblend.bounds._wealth import default_stakes


def tables(sizes):
    rng = np.random.default_rng(0)
    targets = [rng.uniform(size=size) for size in sizes]
    return [((y[:, None] + rng.normal(0, 0.2, (len(y), 4))).clip(0, 1), y) for y in targets]


def runs_of(folds, loss, claim, size=None):
    task = Task(loss, tuple("abcd"))
    recipe = Recipe(limit=size and Limit(size))
    return [fit_and_score(ArraySource(Batch(0, *fold)), task, claim, recipe) for fold in folds]


@pytest.mark.parametrize("size", [4, 2])
def test_the_pooled_bound_equals_a_direct_computation(size):
    folds = tables([90, 150, 40])
    runs = runs_of(folds, Squared((0, 1)), Claim(), size)
    losses, pairs, orders = [], np.zeros(3), 0
    for k, ((predictions, y), found) in enumerate(zip(folds, runs, strict=True)):
        stages, labels = found.stages, bucket_labels(0, np.arange(len(y)))
        for weights, scoring in zip(stages.weights, stages.schedule.scoring_stage(), strict=True):
            rows = scoring[labels] >= 0
            blend = (predictions[:, stages.columns] * weights[scoring[labels]]).sum(axis=1)
            losses.extend((blend - y)[rows] ** 2)
            pairs[k] += rows.sum()
            orders += 1
    n, delta = len(losses) / orders, 0.05 / math.comb(4, size)
    stakes, prior = default_stakes(n, delta)
    growth = np.log1p(-np.outer(stakes, losses)).sum(axis=1) / orders
    direct = brentq(
        lambda mu: prior @ np.exp(growth - n * np.log1p(-stakes * mu)) - 1 / delta, 0, 0.9
    )
    assert direct <= fold_statements(runs, Claim())[0].upper < direct * 1.001
    np.testing.assert_allclose(fold_shares(runs), pairs / pairs.sum())


def test_without_a_range_the_folds_divide_delta_and_the_rows_set_aside():
    claim = Claim(0.1, coverage=0.9)
    runs = runs_of(tables([400, 400, 400]), Squared(), fold_claim(claim, Squared(), 3, 400))
    whole = fold_statements(runs, claim)[0]
    runs = runs_of(tables([400, 400, 400]), Squared(), fold_claim(claim, Squared(), 3, 400))
    each = [found.statements()[0] for found in runs]
    assert sum(one.delta for one in each) == pytest.approx(whole.delta) == 0.1
    assert 0.9 <= whole.coverage == pytest.approx(1 - sum(1 - one.coverage for one in each))
    assert whole.upper > fold_shares(runs) @ [one.upper for one in each]


def test_too_few_rows_for_a_coverage_are_reported_as_vacuous():
    X, y = tables([30])[0]
    stack = CertifiedStackingRegressor([("ridge", Ridge())], cv=5).fit(X, y)
    assert stack.certificate_.vacuous
    assert "vacuous" in stack.notes_[0]


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")  # no model can beat a constant
@pytest.mark.parametrize("cv", ["holdout", 3])
@pytest.mark.parametrize("copies", [1, 6])
def test_a_model_that_memorises_earns_no_false_certificate(cv, copies):
    """The target is a fair coin, so a prediction p has the risk 1/4 + (p − 1/2)²."""
    misses, draws = 0, 14
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(150), copies)
        X, y = rng.uniform(size=(150, 1))[groups], rng.integers(2, size=150)[groups]
        models = [("tree", DecisionTreeRegressor()), ("ridge", Ridge())]
        stack = CertifiedStackingRegressor(
            models, cv=cv, y_range=(0, 1), delta=0.3, random_state=seed
        )
        stack.fit(X, y, groups=groups if copies > 1 else None)
        risk = 0.25 + np.mean((stack.predict(np.linspace(0, 1, 2000)[:, None]) - 0.5) ** 2)
        misses += risk > stack.certificate_.upper
        assert stack.certificate_.upper < 0.6
    assert misses <= 0.3 * draws
