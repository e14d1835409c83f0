"""What each model adds, and the best blend within a budget."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from combiner_support import chances, counts
from scipy.optimize import nnls
from scipy.special import expit, logit

from pacblend import BlendClassifier, BlendRegressor, InputError, load

COSTS = {"a": 5.0, "b": 3.0, "c": 2.0, "twin": 0.5, "poor": 0.1}


def rows(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    y, errors = 5 * rng.normal(size=n), rng.normal(size=(n, 5)) * [1, 1.2, 1.5, 0.05, 1]
    errors[:, 3] += errors[:, 2]
    errors[:, 4] += 2 * errors[:, :3].sum(axis=1)
    return pd.DataFrame(y[:, None] + errors, columns=list(COSTS)), y


def least_risk(X, y):
    errors = X.to_numpy() - y[:, None]
    weights = nnls(np.vstack([errors, np.ones(X.shape[1])]), np.r_[np.zeros(len(y)), 1])[0]
    return np.mean(np.square(errors @ weights / weights.sum()))


def test_a_contribution_is_the_rise_of_the_best_blend_without_the_model():
    X, y = rows()
    rises = [least_risk(X.drop(columns=name), y) / least_risk(X, y) - 1 for name in X]
    found = BlendRegressor("progressive").fit(X, y).contributions_
    np.testing.assert_allclose(found, rises, atol=0.005)
    assert found[0] > 0.5 > 0.005 > found[2:].max()  # a twin stands in


def test_a_corrected_blend_counts_a_model_that_has_no_weight():
    X, y = rows()
    X = X.drop(columns="twin")

    def risk(columns):
        design = np.c_[X[columns], np.ones(len(y))]
        return np.linalg.lstsq(design, y)[1][0]

    rises = [risk(X.columns.drop(name)) / risk(X.columns) - 1 for name in X]
    blend = BlendRegressor("auto").fit(X, y)
    assert blend.corrected_
    assert blend.weights_[-1] < 0.01 < 1 < blend.contributions_[-1]
    np.testing.assert_allclose(blend.contributions_, rises, rtol=0.2)


def sure_and_shy(n):
    """One model is often sure, as nearest neighbours are, so its log odds say little."""
    X, y = chances(n, 3)
    return np.c_[X[:, :2], np.round(5 * expit(3 * logit(X[:, 2]))) / 5], y


@pytest.mark.parametrize(
    ("blend", "make"),
    [(BlendClassifier(), sure_and_shy), (BlendRegressor(loss="poisson"), counts)],
    ids=["sure probabilities", "weights that depend on the row"],
)
def test_a_corrected_blends_contributions_are_of_the_size_of_refits(blend, make):
    X, y = make(3000)
    without = [blend.fit(np.delete(X, j, 1), y).estimate_ for j in range(X.shape[1])]
    assert blend.fit(X, y).corrected_
    ratios = blend.contributions_ / (np.array(without) / blend.estimate_ - 1)
    assert 0.6 < np.median(ratios) < 1.5
    assert ratios.max() < 2


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_a_classifiers_useless_model_adds_nothing(loss):
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(3000, 3))
    y = scores[:, :2].sum(axis=1) + rng.logistic(0, 0.3, 3000) > 0
    found = BlendClassifier(loss=loss).fit(1 / (1 + np.exp(-2 * scores)), y).contributions_
    assert found[:2].min() > 0.05 > 0.005 > found[2]


@pytest.mark.parametrize("budget", [0.1, 0.6, 3.4, 5.5, 8.4])
@pytest.mark.parametrize("method", ["progressive", "auto"])
def test_the_blend_is_the_best_within_the_budget(budget, method):
    X, y = rows(2000)
    sets = [list(one) for k in range(1, 6) for one in itertools.combinations(COSTS, k)]
    best = min(least_risk(X[one], y) for one in sets if sum(map(COSTS.get, one)) <= budget + 1e-9)
    blend = BlendRegressor(method, budget=budget).fit(X, y, costs=COSTS)
    assert sum(map(COSTS.get, blend.used_models_)) <= budget + 1e-9
    assert np.mean(np.square(blend.predict(X) - y)) < 1.01 * best


def test_a_search_among_many_sets_comes_near_the_best():
    rng = np.random.default_rng(2)
    y, costs = rng.normal(size=3000), rng.uniform(1, 3.5, 14)
    shared = rng.normal(size=(3000, 3)) @ rng.normal(0, 0.4, (3, 14))
    X = pd.DataFrame(y[:, None] + shared + rng.normal(size=(3000, 14)) * 2 / np.sqrt(costs))
    sets = [list(one) for k in range(1, 7) for one in itertools.combinations(range(14), k)]
    full = [one for one in sets if 8 - costs.min() < costs[one].sum() <= 8]
    blend = BlendRegressor("progressive", budget=8).fit(X.to_numpy(), y, costs=costs)
    assert len(full) > 128
    assert costs[blend.weights_ > 0].sum() <= 8
    risk = np.mean(np.square(blend.predict(X.to_numpy()) - y))
    assert risk < 1.02 * min(least_risk(X[one], y) for one in full)


def test_the_certificate_pays_for_the_set_and_for_its_size():
    X, y = rows(500)
    X, y, kept = X.clip(-30, 30), y.clip(-30, 30), ["a", "b"]
    costs, options = dict.fromkeys(X, 2.0) | dict.fromkeys(kept, 1.0), {"y_range": (-30, 30)}
    blend = BlendRegressor("progressive", budget=2, **options).fit(X, y, costs=costs)
    assert blend.used_models_.tolist() == kept
    price = 2 * math.comb(5, 2)  # one model or two, and then which
    alone = BlendRegressor("progressive", delta=0.05 / price, **options).fit(X[kept], y)
    assert blend.certificate_.upper == pytest.approx(alone.certificate_.upper, rel=2e-3)
    free = BlendRegressor("progressive", delta=0.05 / (price / 2), **options).fit(X[kept], y)
    assert blend.certificate_.upper > 1.01 * free.certificate_.upper


@pytest.mark.parametrize(
    ("budget", "costs", "message"),
    [
        (1, None, "needs each model's cost"),
        (0.01, COSTS, "the cheapest, 'poor', costs 0.1"),
        (-1, COSTS, "at least 0"),
        (1, {"a": 1}, "not the model 'b'"),
        (1, COSTS | {"b": -1}, "The cost of 'b' is -1"),
        (1, [1, 2], "2 costs for 5 models"),
    ],
)
def test_bad_costs_are_named(budget, costs, message):
    with pytest.raises(InputError, match=message):
        BlendRegressor(budget=budget).fit(*rows(100), costs=costs)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("costs.json", json.dumps(COSTS)),
        ("costs.csv", "model,latency_ms\n" + "".join(f"{k},{v}\n" for k, v in COSTS.items())),
        (
            "costs.csv",
            "Model;Cost\nold;9\n" + "".join(f"{k.upper()};{v}\n" for k, v in COSTS.items()),
        ),
    ],
)
def test_the_command_takes_costs(name, text, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = rows(1000)
    X.assign(y=y).to_csv("table.csv", index=False)
    (tmp_path / name).write_text(text)
    flags = ["--costs", name, "--budget", 5.5, "--out", "blend.json", "--json"]
    found = json.loads(cli("fit", "table.csv", "--target", "y", *flags)[1])
    assert found["cost"] == sum(map(COSTS.get, found["used_models"])) <= found["budget"] == 5.5
    assert load("blend.json").contributions_.tolist() == list(found["contributions"].values())
    for option in found["frontier"]:
        assert option["cost"] == pytest.approx(sum(map(COSTS.get, option["models"])))
        rise = least_risk(X[option["models"]], y) / least_risk(X, y) - 1
        assert option["rise"] == pytest.approx(rise, rel=0.02, abs=0.01)
