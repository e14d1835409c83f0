"""The stacks behave as scikit-learn's own meta-estimators do."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1, make_moons
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from pacblend import CertifiedStackingClassifier, CertifiedStackingRegressor

NOT_COUNTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weight is no count of rows"
    for kind in ("dense", "sparse")
}


def regressor(**parameters):
    models = [("linear", Ridge()), ("tree", DecisionTreeRegressor(max_depth=4, random_state=0))]
    return CertifiedStackingRegressor(models, **parameters)


def classifier(**parameters):
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    return CertifiedStackingClassifier(
        [("linear", LogisticRegression()), ("tree", tree)], **parameters
    )


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")  # the checks fit pure noise
@parametrize_with_checks(
    [regressor(), regressor(cv=2), classifier(), classifier(cv=2)],
    expected_failed_checks=lambda _: NOT_COUNTS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("stack", "data", "name", "bad", "good"),
    [
        (regressor(), make_friedman1(400, random_state=0), "alpha", 1e9, 1.0),
        (classifier(), make_moons(400, noise=0.2, random_state=0), "C", 1e-12, 1.0),
    ],
)
@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")  # the bad setting is a constant
def test_grid_search_reaches_a_base_model_inside_a_pipeline(stack, data, name, bad, good):
    pipeline = make_pipeline(StandardScaler(), clone(stack).set_params(tree="drop"))
    key = f"{pipeline.steps[-1][0]}__linear__{name}"
    search = GridSearchCV(pipeline, {key: [bad, good]}, cv=2).fit(*data)
    assert search.best_params_ == {key: good}
    assert search.best_estimator_[-1].model_names_.tolist() == ["linear"]


def test_replacing_a_model_leaves_the_callers_list_alone():
    stack = regressor()
    given = stack.estimators
    stack.set_params(tree=Ridge(), tree__alpha=7, delta=0.1)
    assert isinstance(given[1][1], DecisionTreeRegressor)
    assert (stack.get_params()["tree__alpha"], stack.delta) == (7, 0.1)


@pytest.mark.parametrize("cv", ["holdout", 3])
def test_a_pickle_keeps_predictions_and_certificate(cv):
    X, y = make_friedman1(300, random_state=0)
    stack = regressor(cv=cv, y_range=(0, 30)).fit(X, y)
    copy = pickle.loads(pickle.dumps(stack))
    assert copy.certificate_ == stack.certificate_
    np.testing.assert_array_equal(copy.predict(X), stack.predict(X))


def test_frozen_models_survive_cloning():
    X, y = make_friedman1(400, random_state=0)
    frozen = [(n, FrozenEstimator(m.fit(X[:200], y[:200]))) for n, m in regressor().estimators]
    stack = CertifiedStackingRegressor(frozen, cv="prefit")
    assert (
        clone(stack).fit(X[200:], y[200:]).certificate_ == stack.fit(X[200:], y[200:]).certificate_
    )
