import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from pacblend import BlendClassifier, BlendRegressor, CertifiedStackingRegressor, load
from pacblend._certify import staged
from pacblend._estimate import tally

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")

WAYS = [
    {},
    {"max_models": 2},
    {"method": "signed"},
    {"method": "convex"},
    {"loss": "absolute"},
    {"loss": "pinball", "quantile": 0.8, "max_models": 2},
]


def mean_loss(blend, y, predictions, weights=None):
    if blend.loss is None:
        return metrics.mean_squared_error(y, predictions, sample_weight=weights)
    if blend.loss == "absolute":
        return metrics.mean_absolute_error(y, predictions, sample_weight=weights)
    return metrics.mean_pinball_loss(y, predictions, sample_weight=weights, alpha=blend.quantile)


@pytest.mark.parametrize("parameters", WAYS, ids=str)
def test_the_estimate_is_the_loss_of_the_predictions_and_groups_count_once(numbers, parameters):
    X, y = numbers(200)
    groups = np.random.default_rng(1).integers(60, size=200)
    blend = BlendRegressor(**parameters).fit(X, y, groups=groups)
    shares = 1 / np.bincount(groups)[groups]
    assert blend.estimate_ == pytest.approx(mean_loss(blend, y, blend.cv_predictions_, shares))
    assert (blend.improvement_.rows, blend.improvement_.unit) == (len(set(groups)), "group")


TWO_OF_THEM = {"method": "progressive", "max_models": 2}


@pytest.mark.parametrize(
    ("parameters", "models"), [*((way, 4) for way in WAYS), ({"max_models": 2}, 520)], ids=str
)
def test_a_rows_target_has_no_say_in_its_prediction(numbers, parameters, models):
    """Even for the wildest row, which is set aside, so that any shipped stage may see it."""
    X, y = numbers(120, models)
    X[7, 0] += 60
    fits = [
        BlendRegressor(**parameters).fit(X, np.where(np.arange(120) == 7, value, y))
        for value in (X[7, 0], X[7, 1])
    ]
    assert fits[0].cv_predictions_[7] == pytest.approx(fits[1].cv_predictions_[7])
    assert fits[0].estimate_ != fits[1].estimate_


@pytest.mark.parametrize(
    ("parameters", "models"),
    [(TWO_OF_THEM, 150), (TWO_OF_THEM, 520), ({"method": "best"}, 300)],
    ids=str,
)
def test_choosing_among_noise_is_not_mistaken_for_skill(parameters, models):
    """Every model's risk is 1, and a blend's is the sum of its squared weights."""
    ratios, rivals = [], []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(100, models))
        blend = BlendRegressor(**parameters).fit(X, np.zeros(100))
        ratios.append(blend.estimate_ / (blend.weights_ @ blend.weights_))
        found = blend.improvement_
        if found.repicked is not None:
            rivals.append(blend.estimate_ / (1 - found.repicked))
    assert np.mean(ratios) > 0.85
    assert np.mean(rivals) > 0.8  # the best of so many measures about 0.65 in hindsight


@pytest.mark.parametrize("limit", [None, 2])
def test_a_correction_fitted_to_noise_is_not_mistaken_for_skill(limit):
    """The models say nothing of the target, so no predictor's risk is below 1."""
    luck = []
    for seed in range(4):
        *X, y = np.random.default_rng(seed).normal(size=(61, 120))
        luck.append(BlendRegressor(max_models=limit).fit(np.transpose(X), y).estimate_ / y.var())
    assert np.mean(luck) > 0.98


@pytest.mark.parametrize("outsider", [False, True])
def test_the_improvement_over_a_baseline(numbers, outsider):
    X, y = numbers()
    baseline = pd.Series(X[:, 2], name="old") if outsider else 2
    blend = BlendRegressor().fit(X, y, baseline=baseline)
    found = blend.improvement_
    assert found.rival == ("old" if outsider else blend.model_names_[2])
    assert found.share == pytest.approx(1 - blend.estimate_ / np.mean((X[:, 2] - y) ** 2))
    assert 0 < found.low < found.share < found.high < 1
    assert found.named


def test_the_best_model_is_the_rival_and_a_pick_that_varies_widens_the_interval(numbers):
    X = np.random.default_rng(0).normal(size=(300, 12))
    X /= X.std(axis=0)
    blend, best = BlendRegressor("progressive").fit(X, np.zeros(300)), (X**2).mean(axis=0).argmin()
    found, named = blend.improvement_, blend.fit(X, np.zeros(300), baseline=best).improvement_
    assert (found.rival, found.share, found.low) == (named.rival, named.share, named.low)
    assert found.repicked > found.share
    assert found.high > named.high
    X, y = numbers()
    assert BlendRegressor().fit(X[:, [0, 1, 0, 2]], y).improvement_.repicked is None


def test_a_stack_has_one_rival_for_all_its_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = X.sum(axis=1)
    models = [
        (f"m{j}", make_pipeline(make_column_transformer(("passthrough", [j])), LinearRegression()))
        for j in range(4)
    ]
    stack = CertifiedStackingRegressor(models, cv=3).fit(X, y)
    assert len({blend.improvement_.rival for blend in stack.blends_}) > 1
    sizes = list(map(len, stack.held_out_))
    ours = np.dot(sizes, [blend.estimate_ for blend in stack.blends_])
    theirs = np.dot(sizes, [blend._result.risks for blend in stack.blends_])
    assert stack.improvement_.rival == f"m{theirs.argmin()}"
    assert stack.improvement_.share == pytest.approx(1 - ours / theirs.min())


def test_row_weights_count(numbers):
    X, y = numbers()
    weights = np.random.default_rng(0).integers(4, size=400)
    blend = BlendRegressor().fit(X, y, baseline=1, sample_weight=weights)
    assert blend.estimate_ == pytest.approx(mean_loss(blend, y, blend.cv_predictions_, weights))
    rival = mean_loss(blend, y, X[:, 1], weights)
    assert blend.improvement_.share == pytest.approx(1 - blend.estimate_ / rival)


@pytest.mark.parametrize("loss", ["brier", "log", "vote"])
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers(loss, classes):
    rng = np.random.default_rng(0)
    y, labels = rng.integers(classes, size=200), np.array(["a", "b", "c"])
    X = np.exp(rng.normal(size=(200, 3, classes)) + np.eye(classes)[y][:, None])
    X /= X.sum(axis=2, keepdims=True)
    blend = BlendClassifier(loss=loss).fit(labels[X.argmax(2)] if loss == "vote" else X, labels[y])
    found = blend.cv_predictions_
    if loss == "vote":
        assert blend.estimate_ == pytest.approx(np.mean(found != labels[y]))
        return
    found = found if classes > 2 else np.c_[1 - found, found]
    brier = np.square(found - np.eye(classes)[y]).sum(axis=1).mean() / (2 if classes == 2 else 1)
    assert blend.estimate_ == pytest.approx(metrics.log_loss(y, found) if loss == "log" else brier)
    assert blend.accuracy_ == pytest.approx(np.mean(found.argmax(axis=1) == y))


@pytest.mark.parametrize("method", ["progressive", "convex"])
def test_a_holdout_scores_the_blend_and_the_models_on_the_same_rows(numbers, method):
    X, y = numbers()
    blend = BlendRegressor(method, holdout=0.25).fit(X, y)
    held = np.isclose(blend.cv_predictions_, blend.predict(X), rtol=1e-12, atol=0)
    assert held.sum() == blend.improvement_.rows == 100
    risks = np.mean((X[held] - y[held, None]) ** 2, axis=0)
    assert blend._result.risks == pytest.approx(risks)
    assert blend.improvement_.share == pytest.approx(1 - blend.estimate_ / risks[0])


@pytest.mark.parametrize("method", ["progressive", "convex"])
def test_rows_in_time_are_predicted_from_earlier_ones(numbers, method):
    X, y = numbers(400)
    blend = BlendRegressor(method).fit(X, y, baseline=1, time_ordered=True)
    later = BlendRegressor(method).fit(X, np.r_[y[:200], X[200:, 3]], time_ordered=True)
    assert (blend.cv_predictions_[:250] == later.cv_predictions_[:250]).all()
    assert (blend.cv_predictions_[250:] != later.cv_predictions_[250:]).all()
    assert blend.estimate_ == pytest.approx(np.mean((blend.cv_predictions_ - y)[50:] ** 2))
    rival = np.mean((X[50:, 1] - y[50:]) ** 2)
    assert blend.improvement_.share == pytest.approx(1 - blend.estimate_ / rival)
    assert "pacblend track" in blend.notes_[0]


def test_the_interval_in_time_allows_for_neighbours_that_err_alike(numbers):
    X, y = (values.repeat(20, axis=0) for values in numbers(100))
    widths = [
        found.high - found.low
        for ordered in (False, True)
        for found in [BlendRegressor().fit(X, y, baseline=0, time_ordered=ordered).improvement_]
    ]
    assert widths[1] > 3 * widths[0]


@pytest.mark.parametrize("time_ordered", [False, True])
def test_dask_gives_the_same_answers(numbers, time_ordered, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(tally, "_SAMPLED_ROWS", 1000)
    X, y = numbers(5000)
    here = BlendRegressor().fit(X, y, time_ordered=time_ordered)
    lazy = BlendRegressor().fit(
        da.from_array(X, (1700, -1)), da.from_array(y, 1700), time_ordered=time_ordered
    )
    assert lazy.cv_predictions_ is None
    assert vars(lazy.improvement_) == pytest.approx(vars(here.improvement_))
    assert lazy.predict_interval(X[:9]) == pytest.approx(here.predict_interval(X[:9]))


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_kernels_give_the_same_answers(numbers, order, monkeypatch):
    X, y = numbers()
    plain = BlendRegressor().fit(X, y, baseline=X[:, 1] + 0.1)
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0)
    fast = BlendRegressor().fit(np.asarray(X, order=order), y, baseline=X[:, 1] + 0.1)
    assert fast.cv_predictions_ == pytest.approx(plain.cv_predictions_)
    assert vars(fast.improvement_) == pytest.approx(vars(plain.improvement_))
    assert fast._result.fair.mean_risk == pytest.approx(np.mean((X.mean(axis=1) - y) ** 2))


@pytest.mark.parametrize("rows", [1, 2, 9])
@pytest.mark.parametrize("parameters", [{}, {"method": "star"}, {"max_models": 2}], ids=str)
@pytest.mark.parametrize("time_ordered", [False, True])
def test_too_few_rows_get_a_sentence(numbers, rows, parameters, time_ordered, tmp_path):
    blend = BlendRegressor(**parameters).fit(*numbers(rows), time_ordered=time_ordered)
    assert blend.improvement_.low is None
    assert "too few" in str(blend.improvement_)
    blend.save(tmp_path / "blend.json")  # which refuses NaN
    assert load(tmp_path / "blend.json").improvement_ == blend.improvement_


@pytest.mark.parametrize("tail", [0, 1e4])
def test_a_rule_is_not_fitted_again_where_its_rows_cannot_flatter_it(numbers, monkeypatch, tail):
    X, y = numbers(20_000)
    y[3] += tail
    refitted = BlendRegressor("convex").fit(X, y)
    monkeypatch.setattr("pacblend._estimate.measuring._MANY_UNITS", 0)
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0)
    once = BlendRegressor("convex").fit(X, y)
    assert np.allclose(once.cv_predictions_, once.predict(X)) == (tail == 0)
    assert once.estimate_ == pytest.approx(refitted.estimate_, rel=1e-3)
    assert once._result.fair.mean_risk == pytest.approx(np.mean(np.square(X.mean(axis=1) - y)))
