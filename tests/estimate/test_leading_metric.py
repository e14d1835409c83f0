"""The first metric is what the blend is fitted for, what picks its rival, and what judges it."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from pacblend import BlendClassifier, BlendRegressor, InputError, load

kappa = partial(metrics.cohen_kappa_score, weights="quadratic")


@pytest.fixture
def skewed():
    """A model of the median, and one of the mean."""
    rng = np.random.default_rng(0)
    scale = rng.uniform(5, 20, 1500)
    table = pd.DataFrame({"median": scale, "mean": scale * np.exp(0.5)})
    return table, scale * rng.lognormal(0, 1, 1500)


@pytest.fixture
def ranked():
    """The model that ranks best has the worst Brier score."""
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, 1500)
    noisy = expit(z[:, None] + rng.normal(size=(1500, 2)) * [1.2, 1.5])
    table = pd.DataFrame(noisy, columns=["a", "b"]).assign(weighted=expit(z + 3))
    return table, rng.binomial(1, expit(z))


@pytest.mark.parametrize(
    ("name", "loss", "reference"),
    [
        ("mae", "absolute", metrics.mean_absolute_error),
        ("rmsle", "squared-log", metrics.root_mean_squared_log_error),
        ("mape", "percentage", metrics.mean_absolute_percentage_error),
        ("r2", "squared", metrics.r2_score),
        ("mse", "squared", metrics.mean_squared_error),
    ],
)
def test_the_metric_brings_its_loss(skewed, tmp_path, name, loss, reference):
    X, y = skewed
    blend = BlendRegressor(metric=name).fit(X, y)
    found, best = blend.improvement_, max if name == "r2" else min
    alone = {model: reference(y, X[model]) for model in X}
    assert blend.certificate_.loss == loss
    assert found.rival == best(alone, key=alone.get)
    assert found.rival_score == pytest.approx(alone[found.rival])
    assert found.score == pytest.approx(reference(y, blend.cv_predictions_))
    assert reference(y, blend.predict(X)) == pytest.approx(found.score, rel=0.1, abs=0.01)
    blend.save(tmp_path / "blend.json")
    assert (load(tmp_path / "blend.json").predict(X) == blend.predict(X)).all()


def test_an_explicit_loss_wins_and_the_metric_still_judges(skewed):
    blend = BlendRegressor("progressive", "squared", metric="mae").fit(*skewed)
    assert blend.certificate_.loss == "squared"
    assert (blend.improvement_.rival, blend.improvement_.conclusion) == ("median", "no better")


def test_rmsle_blends_on_the_log_scale_and_takes_negative_predictions(skewed):
    X, y = skewed
    X.loc[:5, "mean"] = -3.0
    blend = BlendRegressor("progressive", metric="rmsle").fit(X, y)
    assert blend.predict(X) == pytest.approx(np.expm1(np.log1p(X.clip(0)) @ blend.weights_))
    low, high = blend.predict_interval(X).T
    assert 0.87 < np.mean((low <= y) & (y <= high)) < 0.93


@pytest.mark.parametrize(("name", "value"), [("rmsle", -0.5), ("mape", 0.0)])
def test_a_target_that_the_metric_cannot_take_is_named(skewed, name, value):
    X, y = skewed
    y[7] = value
    with pytest.raises(InputError, match=name.upper()):
        BlendRegressor(metric=name).fit(X, y)


@pytest.mark.parametrize("holdout", [None, 0.4])
def test_the_rival_is_the_best_by_the_metric(ranked, holdout):
    X, y = ranked
    assert BlendClassifier().fit(X, y).improvement_.rival == "a"
    blend = BlendClassifier("progressive", metric="auc", holdout=holdout).fit(X, y)
    assert (blend.improvement_.rival, blend.improvement_.ships) == ("weighted", False)
    if holdout is None:
        assert blend.improvement_.rival_score == pytest.approx(metrics.roc_auc_score(y, X.weighted))


def test_segments_are_in_the_metric(ranked):
    X, y = ranked
    side = pd.Series(np.where(np.arange(1500) % 3, "left", "right"), name="side")
    blend = BlendClassifier("progressive", metric="auc").fit(X, y, by=side)
    for segment in blend.segments_:
        rows = (side == segment.name).to_numpy()
        expected = metrics.roc_auc_score(y[rows], blend.cv_predictions_[rows])
        assert (segment.column, segment.rows) == ("side", rows.sum())
        assert segment.blend == pytest.approx(expected)
        assert segment.low < segment.share < segment.high


@pytest.mark.parametrize("name", ["f1", "mcc"])
def test_a_metric_of_labels_tunes_the_threshold_unless_one_is_given(chances, name):
    X, y = chances()
    assert BlendClassifier(metric=name).fit(X, y).threshold_ < 0.4
    assert BlendClassifier(metric=name, threshold=0.6).fit(X, y).threshold_ == 0.6


def graded(rows, seed):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    y = np.array([1, 2, 3, 5])[np.digitize(signal + rng.normal(size=rows), [-1.5, 0, 1.5])]
    return 2.7 + 0.8 * signal[:, None] + rng.normal(0, 0.4, (rows, 3)), y


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_kappa_cuts_numbers_into_grades(tmp_path, holdout):
    (X, y), (new, truth) = graded(1500, 0), graded(5000, 1)
    blend = BlendRegressor("progressive", metric="kappa", holdout=holdout).fit(X, y)
    nearest = np.array([1, 2, 3, 5])[np.digitize(new @ blend.weights_, [1.5, 2.5, 4])]
    score = kappa(truth, blend.predict(new))
    assert score > kappa(truth, nearest) + 0.01
    assert blend.improvement_.score == pytest.approx(score, abs=0.06)
    assert "before the cuts" in str(blend.certificate_)
    blend.save(tmp_path / "blend.json")
    assert (load(tmp_path / "blend.json").predict(new) == blend.predict(new)).all()
    with pytest.raises(InputError, match="at most 50 grades"):
        BlendRegressor(metric="kappa").fit(X, X[:, 0] + X[:, 1])


@pytest.mark.parametrize(
    ("name", "reference"), [("kappa", kappa), ("f1", partial(metrics.f1_score, average="macro"))]
)
def test_beyond_two_classes_tuned_labels_beat_the_likeliest(name, reference):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 1)) * [-1, 0, 1] + [0, 2, -0.5]
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    X = softmax(logits[:, None] + rng.normal(0, 0.3, (6000, 2, 3)), axis=2)
    blend = BlendClassifier("progressive", metric=name).fit(X[:2000], y[:2000])
    likeliest = blend.predict_proba(X[2000:]).argmax(axis=1)
    assert reference(y[2000:], blend.predict(X[2000:])) > reference(y[2000:], likeliest) + 0.03


def shortage(y, predictions):
    return -np.mean(np.where(predictions < y, 9 * (y - predictions), predictions - y))


def test_a_function_gets_its_nearest_loss_and_its_direction(skewed, tmp_path):
    X, y = skewed
    blend = BlendRegressor(metric=shortage).fit(X, y)
    assert (blend.certificate_.loss, blend.improvement_.rival) == ("pinball", "mean")
    assert blend.improvement_.score == pytest.approx(shortage(y, blend.cv_predictions_))
    blend.save(tmp_path / "blend.json")
    for again in load(tmp_path / "blend.json"), pickle.loads(pickle.dumps(blend)):
        assert "The blend's shortage is" in str(again.improvement_)
    with pytest.raises(InputError, match="must take sample_weight"):
        blend.fit(X, y, sample_weight=y)


def test_a_classifiers_function_gets_the_users_labels_and_what_it_can_read(chances):
    X, y = chances()
    labels = np.array(["no", "yes"])[y]

    def profit(truth, picked):
        return np.mean((picked == "yes") * np.where(truth == "yes", 4, -1))

    by_labels = BlendClassifier(metric=profit).fit(X, labels)
    assert 0.1 < by_labels.threshold_ < 0.35  # calibrated, the best would be 0.2
    by_chances = BlendClassifier(metric=partial(metrics.roc_auc_score, max_fpr=0.2)).fit(X, labels)
    expected = metrics.roc_auc_score(y, by_chances.cv_predictions_, max_fpr=0.2)
    assert (by_chances.threshold_, by_chances.improvement_.score) == pytest.approx((0.5, expected))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("rmsel", "no metric"),
        (lambda y: 1, "must take the targets"),
        (lambda y, p: 1, "cannot say"),
    ],
)
def test_a_metric_that_makes_no_sense(skewed, metric, message):
    with pytest.raises(InputError, match=message):
        BlendRegressor(metric=metric).fit(*skewed)
