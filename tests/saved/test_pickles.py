"""The first release's pickles open whole. They are never made again."""

import io
import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from core_support import table

from pacblend import BlendRegressor, linear, load, rules

RELEASED = sorted((Path(__file__).parent / "pickles-1").glob("*.pickle"))
each_pickle = pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_as_released(found, record):
    if "X" not in record:
        assert repr(found) == repr(record["object"])
        return
    estimator = getattr(found, "blend", found)
    for method in {"predict", "predict_proba"} & set(record):
        predicted = getattr(estimator, method)(record["X"])
        if predicted.dtype.kind == "f":
            np.testing.assert_allclose(predicted, record[method], rtol=1e-12)
        else:
            np.testing.assert_array_equal(predicted, record[method])
    said = {name: str(getattr(estimator, name)).replace("trimmed ", "") for name in record["said"]}
    assert said == record["said"]
    if "more" in record:
        X, y, expected = record["more"]
        np.testing.assert_allclose(estimator.partial_fit(X, y).predict(record["X"]), expected)


@each_pickle
def test_a_released_pickle_predicts_and_says_the_same(path):
    record = pickle.loads(path.read_bytes())
    assert_as_released(record["object"], record)


@each_pickle
def test_a_new_pickle_names_no_module_that_could_move(path):
    record = pickle.loads(path.read_bytes())
    joblib.dump(record["object"], file := io.BytesIO(), protocol=2)
    assert set(re.findall(rb"cpacblend[\w.]*", file.getvalue())) == {b"cpacblend._pickles"}
    assert_as_released(joblib.load(io.BytesIO(file.getvalue())), record)


def test_every_public_estimator_and_rule_has_a_released_pickle():
    names = {path.stem for path in RELEASED}
    assert {f"rule-{name}" for name in rules.RULES} <= names
    assert {f"linear-{n}" for n in linear.__all__ if hasattr(getattr(linear, n), "fit")} <= names


def test_a_released_pickle_can_be_shown_and_saved(tmp_path):
    record = pickle.loads(RELEASED[0].with_name("regressor-out-of-fold.pickle").read_bytes())
    assert "out of fold" in record["object"]._repr_html_()
    record["object"].save(tmp_path / "blend.json")
    np.testing.assert_allclose(
        load(tmp_path / "blend.json").predict(record["X"]), record["predict"]
    )


@pytest.mark.parametrize("old", [True, False])
def test_a_pickle_opens_before_pacblend_is_imported(old):
    data = RELEASED[0].with_name("stack-regressor-3.pickle").read_bytes()
    if not old:
        data = pickle.dumps({"object": BlendRegressor(rules.Star()).fit(*table(d=3))})
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['object'].certificate_)"
    ran = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, check=True)
    assert b"With 95% confidence" in ran.stdout


class Mine(BlendRegressor):
    pass


def test_a_subclass_pickles_as_itself():
    assert type(pickle.loads(pickle.dumps(Mine().fit(*table())))) is Mine
