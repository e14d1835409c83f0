"""What the stacks do with models, rows and mistakes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pacblend import (
    BlendRegressor,
    CertifiedStackingClassifier,
    CertifiedStackingRegressor,
    InputError,
    PacblendWarning,
)


class Spy(RegressorMixin, BaseEstimator):
    """Predicts column 1, and remembers the row numbers in column 0 that it was trained on."""

    def __init__(self, offset=0.0, fault=None):
        self.offset, self.fault = offset, fault

    def fit(self, X, y):
        if self.fault == "fit":
            raise RuntimeError("out of disk")
        self.seen_ = X[:, 0].astype(int)
        return self

    def predict(self, X):
        if self.fault == "predict":
            raise RuntimeError("server down")
        return np.where((X[:, 0] == 77) & (self.fault == "nan"), np.nan, X[:, 1] + self.offset)


@pytest.fixture
def numbered():
    rng = np.random.default_rng(0)
    y = rng.uniform(size=200)
    return np.column_stack([np.arange(200), y + rng.normal(0, 0.1, 200)]), y


@pytest.fixture
def friedman():
    return make_friedman1(400, n_features=5, noise=1, random_state=0)


@pytest.fixture
def blobs():
    X, y = make_blobs(300, centers=3, cluster_std=2.2, random_state=1)
    return (X - X.mean(axis=0)) / 3, np.array(["oak", "ash", "elm"])[y]


def regressors():
    return [("ridge", Ridge()), ("knn", KNeighborsRegressor())]


def classifiers():
    return [("logistic", LogisticRegression()), ("bayes", GaussianNB())]


@pytest.mark.parametrize("cv", ["holdout", 4])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_row_or_group_certifies_a_model_that_saw_it(numbered, cv, grouped):
    units = np.arange(200) % (23 if grouped else 200)
    stack = CertifiedStackingRegressor([("spy", Spy())], cv=cv)
    stack.fit(*numbered, groups=units.astype(str) if grouped else None)
    spies = stack.estimators_ if cv == "holdout" else stack.estimators_[0]
    for spy, held in zip(spies, stack.held_out_, strict=True):
        assert sorted([*spy.seen_, *held]) == list(range(200))
        assert not set(units[spy.seen_]) & set(units[held])
    assert stack.certificate_.rows == len(set(units[np.concatenate(stack.held_out_)]))
    assert stack.certificate_.unit == ("group" if grouped else "row")


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")  # sorted labels are noise
def test_one_table_has_one_split_in_any_units(blobs):
    X, y = blobs
    stack = CertifiedStackingClassifier(classifiers(), cv=3)
    folds = [stack.fit(*data).held_out_ for data in [(X, y), (3 * X + 1, y)]]
    np.testing.assert_array_equal(*folds)
    assert not np.array_equal(stack.set_params(random_state=1).fit(X, y).held_out_, folds[0])


@pytest.mark.parametrize("options", [{}, {"loss": "pinball", "quantile": 0.8}, {"method": "star"}])
def test_prefit_models_give_the_blend_of_their_table(friedman, options):
    X, y = friedman
    models = [(name, model.fit(X[:200], y[:200])) for name, model in regressors()]
    stack = CertifiedStackingRegressor(models, cv="prefit", n_jobs=2, **options)
    stack.fit(X[200:], y[200:])
    table = np.column_stack([model.predict(X) for _, model in models])
    blend = BlendRegressor(**options).fit(table[200:], y[200:])
    assert stack.certificate_ == blend.certificate_
    np.testing.assert_array_equal(stack.named_estimators_.ridge.coef_, models[0][1].coef_)
    np.testing.assert_allclose(stack.predict(X), blend.predict(table))


def test_each_fold_blends_its_own_clipped_models(friedman):
    X, y = friedman
    stack = CertifiedStackingRegressor(regressors(), cv=3, y_range=(0, 30), method="progressive")
    stack.fit(X, y)
    expected = sum(
        share * weight * copies[fold].predict(3 * X).clip(0, 30)
        for fold, (share, blend) in enumerate(zip(stack.shares_, stack.blends_, strict=True))
        for weight, copies in zip(blend.weights_, stack.estimators_, strict=True)
    )
    np.testing.assert_allclose(stack.predict(3 * X), expected)
    assert stack.weights_.sum() == pytest.approx(1)
    assert stack.blends_[0].certificate_ is None


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_mixed_frames_reach_a_pipeline_intact(library):
    rng = np.random.default_rng(0)
    columns = {"town": rng.choice(["Ely", "Rye"], 200), "size": rng.uniform(size=200)}
    y = 5 * (columns["town"] == "Ely") + columns["size"]
    index = rng.integers(5, size=200)
    frame = pd.DataFrame(columns, index=index) if library == "pandas" else pl.DataFrame(columns)
    encode = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["size"]))
    stack = CertifiedStackingRegressor([("id", make_pipeline(encode, Ridge(1e-3)))], cv=2)
    stack.fit(frame, pd.Series(y, index=index))
    np.testing.assert_allclose(stack.predict(frame), y, atol=0.01)
    assert stack.feature_names_in_.tolist() == ["town", "size"]


def test_texts_and_sparse_matrices_are_split_too(friedman):
    texts, labels = ["good film", "bad film", "so good", "so bad"] * 20, [True, False] * 40
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    stack = CertifiedStackingClassifier([("words", model)]).fit(texts, labels)
    assert stack.predict(["bad", "good"]).tolist() == [False, True]
    X, y = friedman
    assert (
        CertifiedStackingRegressor([("r", Ridge())]).fit(sparse.coo_array(X), y).score(X, y) > 0.5
    )


@pytest.mark.parametrize("cv", ["holdout", 2])
def test_a_model_of_weight_zero_is_never_asked(numbered, cv):
    models = [("good", Spy()), ("poor", Spy(offset=50))]
    stack = CertifiedStackingRegressor(models, cv=cv, max_models=1).fit(*numbered)
    for copy in np.ravel(stack.named_estimators_.poor):
        copy.fault = "predict"
    assert stack.used_models_.tolist() == ["good"]
    assert np.corrcoef(stack.predict(numbered[0]), numbered[0][:, 1])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("fit", "'flaky' failed to fit in fold 1 of 2: RuntimeError: out of disk"),
        ("predict", "'flaky' failed to predict: RuntimeError: server down"),
        ("nan", r"Row 77 \(counting from 0\), column 'flaky'"),
    ],
)
def test_a_failing_model_is_named(numbered, fault, message):
    with pytest.raises(InputError, match=message):
        CertifiedStackingRegressor([("ok", Spy()), ("flaky", Spy(fault=fault))], cv=2).fit(
            *numbered
        )


def test_workers_give_the_same_stack_and_report_progress(friedman, capsys):
    alone = CertifiedStackingRegressor(regressors(), cv=2).fit(*friedman)
    assert capsys.readouterr() == ("", "")
    shared = CertifiedStackingRegressor(regressors(), cv=2, n_jobs=2, verbose=True).fit(*friedman)
    assert shared.certificate_.upper == pytest.approx(alone.certificate_.upper)
    assert capsys.readouterr().err.splitlines()[-1].startswith("[4/4] 'knn' in fold 2 of 2")


@pytest.mark.parametrize("loss", ["brier", "log", "vote"])
@pytest.mark.parametrize("cv", ["holdout", 3])
def test_a_class_missing_from_a_training_part(blobs, loss, cv):
    X, y = blobs
    stack = CertifiedStackingClassifier(classifiers(), cv=cv, loss=loss)
    rare = y.copy()
    rare[stack.fit(X, y).held_out_[0][0]] = "box"
    stack.fit(X, rare)
    assert stack.classes_.tolist() == ["ash", "box", "elm", "oak"]
    assert stack.score(X, y) > 0.8
    np.testing.assert_allclose(stack.predict_proba(X).sum(axis=1), 1)


def test_a_training_part_with_one_class_predicts_that_class(blobs):
    X, y = blobs
    stack = CertifiedStackingClassifier(classifiers())
    rare = np.where(np.arange(len(y)) == stack.fit(X, y).held_out_[0][0], "box", "oak")
    with pytest.warns(PacblendWarning) as caught:
        stack.fit(X, rare)
    assert "only the class 'oak'" in str(caught[0].message)
    np.testing.assert_allclose(stack.predict_proba(X[:2]), [[0, 1], [0, 1]], atol=1e-12)


def test_prefit_probabilities_are_matched_by_class(blobs):
    X, y = blobs
    full, partial = GaussianNB().fit(X, y), GaussianNB().fit(X[y != "ash"], y[y != "ash"])
    stack = CertifiedStackingClassifier([("full", full), ("partial", partial)], cv="prefit")
    with pytest.raises(InputError, match="'partial' does not know the class 'ash'"):
        stack.fit(X, y)
    stack.set_params(classes=["oak", "elm", "ash"]).fit(X, y)
    padded = np.column_stack([np.zeros(len(X)), partial.predict_proba(X)])
    expected = stack.weights_[0] * full.predict_proba(X) + stack.weights_[1] * padded
    np.testing.assert_allclose(stack.predict_proba(X), expected[:, ::-1], atol=1e-12)
    with pytest.raises(InputError, match="no model knows the label 'ash'"):
        CertifiedStackingClassifier([("partial", partial)], cv="prefit").fit(X, y)


def test_a_model_without_probabilities_can_only_vote(blobs):
    stack = CertifiedStackingClassifier([("margin", RidgeClassifier()), *classifiers()])
    with pytest.raises(InputError, match="'margin' has no predict_proba"):
        stack.fit(*blobs)
    assert stack.set_params(loss="vote").fit(*blobs).accuracy_ > 0.8


@pytest.mark.parametrize("cv", ["holdout", 2])
def test_a_baseline_may_be_a_model_or_its_predictions(numbered, cv):
    X, y = numbered
    stack = CertifiedStackingRegressor([("spy", Spy())], cv=cv, y_range=(0, 1))
    old = DummyRegressor(strategy="constant", constant=0).fit(X, y)
    gain = stack.fit(X, y, baseline=old).gain_
    assert 0 < gain.lower < 1 / 3 - 0.01
    assert stack.fit(X, y, baseline=np.zeros(200)).gain_ == gain


def test_a_baseline_by_name(numbered):
    stack = CertifiedStackingRegressor([("new", Spy()), ("old", Spy(offset=1))], y_range=(0, 1))
    assert "beats 'old'" in str(stack.fit(*numbered, baseline="old").gain_)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"estimators": [Ridge()]}, {}, r"\(name, estimator\) pairs"),
        ({"estimators": [("a", Spy()), ("a", Spy())]}, {}, "Rename the model 'a'"),
        ({"estimators": [("cv", Spy())]}, {}, "Rename the model 'cv'"),
        ({"estimators": [("a", Ridge)]}, {}, "'a' is a class"),
        ({"estimators": [("a", "drop")]}, {}, "Keep at least one"),
        ({"estimators": [("a", GaussianNB())]}, {}, "'a' is a classifier"),
        ({"estimators": [("a", Ridge())], "cv": "prefit"}, {}, "'a' failed.*not fitted"),
        ({"cv": StratifiedKFold()}, {}, "draws its own folds"),
        ({"cv": 1}, {}, "from 2 up"),
        ({"cv": 3, "method": "star"}, {}, "progressive or signed"),
        ({"holdout": 1}, {}, "between 0 and 1"),
        ({"y_range": (0, 0.9)}, {}, "outside the declared range"),
        ({"coverage": 0.99}, {}, "cannot be certified from 60 rows"),
        ({"cv": 2, "coverage": 0.95}, {}, "each of the 2 folds"),
        ({"cv": 3}, {"groups": np.arange(200) % 2}, "2 groups"),
        ({}, {"groups": [None] + ["a"] * 199}, "Row 0.*group is missing"),
        ({"cv": 2}, {"baseline": "spy"}, "its own copy"),
        ({"cv": 2}, {"baseline": np.zeros(200)}, "only at full coverage"),
        ({}, {"baseline": np.zeros(7)}, "predictions of the shape"),
    ],
)
def test_mistakes_are_refused_before_any_model_is_fitted(numbered, parameters, arguments, message):
    stack = CertifiedStackingRegressor([("spy", Spy(fault="fit"))]).set_params(**parameters)
    with pytest.raises(InputError, match=message):
        stack.fit(*numbered, **arguments)


def test_a_vote_has_no_gain(blobs):
    with pytest.raises(InputError, match="no certified gain"):
        CertifiedStackingClassifier(classifiers(), cv=2, loss="vote").fit(*blobs, baseline=blobs[1])


def test_an_uncertified_stack_can_be_certified_on_new_rows(friedman):
    X, y = friedman
    stack = CertifiedStackingRegressor(regressors(), method="lasso").fit(X[:200], y[:200])
    assert stack.certificate_ is None
    assert "cv='prefit'" in stack.notes_[0]
    again = CertifiedStackingRegressor([("stack", stack)], cv="prefit").fit(X[200:], y[200:])
    np.testing.assert_allclose(again.predict(X), stack.predict(X))
    assert not again.certificate_.vacuous
