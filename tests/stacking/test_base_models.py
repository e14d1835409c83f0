"""Nothing that a base model does reaches the user's data, another model or a certified stack."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from pacblend import CertifiedStackingClassifier, CertifiedStackingRegressor, InputError


def linear(n=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(10, 1, (n, 3))
    return X, X @ [1.0, -0.5, 0.3] + rng.normal(0, 0.5, n)


def in_place():
    scaled = make_pipeline(StandardScaler(copy=False), Ridge())
    return [("scaled", scaled), ("plain", LinearRegression(copy_X=False))]


@pytest.mark.parametrize("cv", ["holdout", "prefit", 3])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_a_model_that_works_in_place_changes_nothing_else(cv, container):
    models = in_place()
    if cv == "prefit":
        models = [(name, model.fit(*linear(seed=2))) for name, model in models]
    (X, y), (new, truth) = linear(), linear(4000, seed=1)
    given, asked = container(X.copy()), container(new.copy())
    rival = in_place()[0][1].fit(*linear(seed=3))
    stack = CertifiedStackingRegressor(models, cv=cv, y_range=(0, 16)).fit(given, y, baseline=rival)
    assert np.mean((stack.predict(asked) - truth) ** 2) == pytest.approx(0.25, rel=0.1)
    np.testing.assert_array_equal(given, X)
    np.testing.assert_array_equal(asked, new)


@pytest.mark.parametrize("frozen", [False, True])
def test_refitting_a_given_model_leaves_the_stack_as_certified(frozen):
    model, (X, y) = Ridge().fit(*linear(seed=2)), linear()
    members = [("ridge", FrozenEstimator(model) if frozen else model)]
    stack = CertifiedStackingRegressor(members, cv="holdout" if frozen else "prefit").fit(X, y)
    before = stack.predict(X)
    model.fit(X, -y)
    np.testing.assert_array_equal(stack.predict(X), before)


class NumbersOnly(LogisticRegression):
    """Like XGBoost, it takes no labels but 0 to k − 1."""

    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(np.unique(y)))):
            raise ValueError("Invalid classes inferred from unique values of y")
        return super().fit(X, y)


@pytest.mark.parametrize("loss", ["brier", "vote"])
@pytest.mark.parametrize("labels", [["cat", "dog", "fox"], [1, 5, 9]])
def test_a_model_that_needs_class_numbers_gets_them_with_its_class_weights(loss, labels):
    X, codes = make_blobs(300, centers=3, cluster_std=3, random_state=0)
    y, heavy = np.array(labels)[codes], dict(zip(labels, [1, 20, 1], strict=True))
    strict, plain = (
        CertifiedStackingClassifier([("m", kind(class_weight=heavy))], loss=loss).fit(X, y)
        for kind in (NumbersOnly, LogisticRegression)
    )
    np.testing.assert_allclose(strict.predict_proba(X), plain.predict_proba(X))
    np.testing.assert_array_equal(strict.predict(X), plain.predict(X))


def test_a_fold_may_lack_a_rare_class():
    X, y = make_blobs(200, centers=2, random_state=0)
    y = 2 * y
    y[17] = 1
    boosted = LGBMClassifier(n_estimators=3, class_weight={0: 1, 1: 9, 2: 1}, n_jobs=1, verbose=-1)
    stack = CertifiedStackingClassifier([("a", NumbersOnly()), ("b", boosted)], cv=2).fit(X, y)
    assert stack.predict_proba(X).shape == (200, 3)
    assert stack.score(X, y) > 0.9


def test_a_model_that_fails_on_any_labels_is_blamed_for_its_own_error():
    X, y = make_blobs(60, centers=2, random_state=0)
    with pytest.raises(InputError, match=r"'m' failed to fit.*'C' parameter"):
        CertifiedStackingClassifier([("m", LogisticRegression(C=-1))]).fit(X, y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_groups_reach_an_inner_search(routing, piped):
    search = GridSearchCV(Ridge(), {"alpha": [1e-3, 1e6]}, cv=GroupKFold(3))
    models = [("search", make_pipeline(StandardScaler(), search) if piped else search)]
    with config_context(enable_metadata_routing=routing):
        stack = CertifiedStackingRegressor([*models, ("plain", Ridge())])
        fitted = stack.fit(*linear(), groups=np.arange(600) // 4).estimators_[0]
    assert (fitted[-1] if piped else fitted).best_params_ == {"alpha": 1e-3}


def test_a_precomputed_kernel_is_pointed_to_prefit_which_takes_it():
    X, y = linear(300)
    kernel, model = (X - 10) @ (X - 10).T, SVR(kernel="precomputed")
    with pytest.raises(InputError, match=r"'svr' takes a precomputed kernel.*cv='prefit'"):
        CertifiedStackingRegressor([("svr", model)]).fit(kernel, y)
    stack = CertifiedStackingRegressor(
        [("svr", model.fit(kernel[:150, :150], y[:150]))], cv="prefit"
    )
    assert stack.fit(kernel[150:, :150], y[150:]).estimate_ < 0.4


def test_row_weights_reach_the_models_that_take_them():
    (X, y), weights = linear(), np.random.default_rng(1).exponential(size=600)
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1.0]})
    models = [("ridge", Ridge()), ("search", search), ("knn", KNeighborsRegressor())]
    with pytest.warns(UserWarning, match="'knn' takes no sample_weight"):
        stack = CertifiedStackingRegressor(models).fit(X, y, sample_weight=weights)
    rows = np.setdiff1d(np.arange(600), stack.held_out_[0])
    alone = Ridge().fit(X[rows], y[rows], weights[rows])
    np.testing.assert_allclose(stack.estimators_[0].coef_, alone.coef_)
    piped = clone(search.estimator).fit(X[rows], y[rows], ridge__sample_weight=weights[rows])
    np.testing.assert_allclose(stack.estimators_[1].predict(X), piped.predict(X))


def test_series_in_another_order_are_matched_by_their_index():
    X, y = linear()
    keys = [f"row {k}" for k in range(600)]
    frame, y, groups = (
        pd.DataFrame(X, keys),
        pd.Series(y, keys),
        pd.Series(np.arange(600) // 3, keys),
    )
    stack = CertifiedStackingRegressor([("ridge", Ridge())])
    expected = stack.fit(frame, y, groups=groups).certificate_
    mixed = [column.sample(frac=1, random_state=k) for k, column in enumerate([y, groups])]
    assert stack.fit(frame, mixed[0], groups=mixed[1]).certificate_ == expected


def test_sorted_tables_do_not_all_hold_out_the_same_ranks():
    def held(seed):
        X, y = linear(100, seed)
        stack = CertifiedStackingRegressor([("ridge", Ridge())])
        return tuple(stack.fit(X[np.argsort(y)], np.sort(y)).held_out_[0])

    assert held(0) == held(0)
    assert len({held(seed) for seed in range(5)}) == 5


@pytest.mark.parametrize("cv", ["holdout", 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_stack_says_how_much_better_it_is(cv, weighted):
    X = linear(1500)[0]
    halves = [
        (f"x{j}", make_pipeline(make_column_transformer(("passthrough", [j])), Ridge()))
        for j in (0, 1)
    ]
    weights = np.random.default_rng(0).uniform(size=1500) if weighted else None
    y = X[:, 0] + X[:, 1]  # each model has the risk 1, and their mean a half
    stack = CertifiedStackingRegressor(halves, cv=cv, method="progressive")
    stack.fit(X, y, sample_weight=weights)
    assert stack.improvement_.low < 0.5 < stack.improvement_.high < 0.7
    assert (stack.certificate_ is None) == (weighted and cv == 3)
    assert ("row weights" in " ".join(stack.notes_)) == (weighted and cv == 3)
