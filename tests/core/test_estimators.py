import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from core_support import class_table, named, table
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import pacblend
from pacblend import BlendClassifier, BlendRegressor, InputError, PacblendWarning, _machine
from pacblend._data import arrays as inputs

quiet = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


class OnFeatures(BlendClassifier):
    """scikit-learn's checks pass raw features, which this turns into probabilities."""

    def fit(self, X, y):
        return super().fit(self._squashed(X), y)

    def predict(self, X):
        return super().predict(self._squashed(X))

    def predict_proba(self, X):
        return super().predict_proba(self._squashed(X))

    @staticmethod
    def _squashed(X):
        values = inputs.as_array(X)
        values = np.where(np.isfinite(values), expit(values.astype(float)), values)
        return pd.DataFrame(values, columns=X.columns) if hasattr(X, "columns") else values

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags


NOT_COPIES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A row of weight 2 is one draw, and its two copies would fall in different folds."
    )
}


@quiet
@estimator_checks.parametrize_with_checks(
    [BlendRegressor(), OnFeatures()], expected_failed_checks=lambda _: NOT_COPIES
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_search_clone_and_pickle():
    probabilities, y = class_table(classes=2)
    for blend, grid in (
        (BlendRegressor(), {"blendregressor__method": ["progressive", "best"]}),
        (BlendClassifier(), {"blendclassifier__loss": ["brier", "log"]}),
    ):
        search = GridSearchCV(make_pipeline(FunctionTransformer(), clone(blend)), grid, cv=2)
        search.fit(probabilities[:, :, 1], y)
        again = pickle.loads(pickle.dumps(search))
        assert (
            again.score(probabilities[:, :, 1], y) == search.score(probabilities[:, :, 1], y) > 0.3
        )


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, pacblend; light = set(sys.modules); import numpy as np; "
        "pacblend.BlendRegressor().fit(np.eye(9), np.ones(9)); "
        "print(sorted({'pyarrow', 'sklearn'} & light), "
        "sorted({'numba', 'dask', 'matplotlib', 'chardet'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], text=True).strip()
        == "[] []"
    )
    assert all(getattr(pacblend, name) for name in pacblend.__all__)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("long", [False, True])
def test_frames_are_matched_by_name(monkeypatch, frame, long):
    monkeypatch.setattr(inputs, "_COPIED_CELLS", 0 if long else 10**6)
    predictions, y = table()
    predictions[:, 4] = 5 * y
    columns = named(predictions)
    with pytest.warns(PacblendWarning, match="Left out 'id'"):
        blend = BlendRegressor("progressive").fit(frame({"id": np.arange(600)} | columns), y)
    np.testing.assert_allclose(blend.weights_, BlendRegressor().fit(predictions, y).weights_)
    assert "m4" not in blend.used_models_
    new = {"note": ["a"] * 600} | {name: columns[name] for name in blend.used_models_[::-1]}
    np.testing.assert_allclose(blend.predict(frame(new)), predictions @ blend.weights_)
    with pytest.raises(InputError, match="lack 1 column: 'm0'"):
        blend.predict(frame({name: new[name] for name in new if name != "m0"}))
    predictions[:, 4] = np.nan
    assert np.isfinite(blend.predict(predictions)).all()


@pytest.mark.parametrize("method", ["progressive", "signed"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e7)])
def test_units_and_offsets_leave_the_blend_alone(method, scale, offset):
    predictions, y = table()
    plain = BlendRegressor(method).fit(predictions, y)
    moved = BlendRegressor(method).fit(scale * predictions + offset, scale * y + offset)
    found = (moved.predict(scale * predictions + offset) - offset) / scale
    np.testing.assert_allclose(found, plain.predict(predictions), atol=1e-6)
    assert moved.certificate_.upper / scale**2 == pytest.approx(plain.certificate_.upper, rel=1e-5)


@quiet
@pytest.mark.parametrize(
    "options", [{}, {"y_range": (0, 1)}, {"method": "signed"}, {"loss": "absolute"}], ids=str
)
@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 3), (2, 3), (3, 600), (20, 1)])
def test_tiny_tables_give_a_number(options, n, d):
    predictions, y = table(n, d)
    blend = BlendRegressor(**options).fit(predictions, y)
    assert np.isfinite(
        [*blend.predict(predictions), blend.estimate_, blend.certificate_.upper]
    ).all()
    if n == 1:
        assert blend.certificate_.upper >= 0.95 * blend.certificate_.trivial
        assert "more rows" in blend.notes_[0]
        assert ("vacuous" in blend.notes_[0]) == ("y_range" not in options)


def test_signs_of_a_mistake_are_warned_of():
    predictions, y = table()
    with pytest.warns(PacblendWarning, match="'x5' equals the target"):
        blend = BlendRegressor().fit(np.column_stack([predictions, y]), y)
    assert blend.weights_[5] == pytest.approx(1)
    with pytest.warns(PacblendWarning, match="equals the target"):
        assert BlendRegressor().fit(np.column_stack([y, y]), y).certificate_.upper == 0
    with pytest.warns(PacblendWarning, match="No model beats a constant"):
        assert BlendRegressor().fit(predictions + 5, y).weights_.sum() == pytest.approx(1)


def test_copies_and_wild_models_are_named():
    predictions, y = table()
    assert BlendRegressor().fit(*table(3000)).notes_ == []
    predictions[:, 1] = 2 * y - predictions[:, 0]  # the same losses, but no copy
    predictions[:, 2] = predictions[:, 0]
    predictions[17, 3] = 40
    notes = " ".join(BlendRegressor().fit(predictions, y).notes_)
    assert "'x0', 'x2' are exact copies" in notes
    assert "'x3' inflates the bound" in notes


@pytest.mark.parametrize(
    "options", [{}, {"method": "best"}, {"holdout": 0.3}, {"loss": "absolute"}], ids=str
)
@pytest.mark.parametrize("groups", [None, np.arange(600) % 50])
def test_bad_cells_are_refused_with_column_row_and_count(options, groups):
    predictions, y = table()
    with pytest.raises(InputError, match=rf"Row {np.argmax(y > 0.9)} .*outside the declared range"):
        BlendRegressor(y_range=(0, 0.9), **options).fit(predictions, y, groups=groups)
    predictions[[40, 300, 599], 2] = np.nan, np.inf, np.nan
    with pytest.raises(InputError, match=r"Row 40 .*'x2'.*missing.*3 rows"):
        BlendRegressor(y_range=(0, 1), **options).fit(predictions, y, groups=groups)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": 0}, "delta must be"),
        ({"delta": float("nan")}, "delta must be"),
        ({"coverage": 0.999}, "at least 4,380 rows"),
        ({"coverage": 1}, "range is declared"),
        ({"y_range": (1, 0)}, "lower one first"),
        ({"y_range": (0, np.inf)}, "finite"),
        ({"method": "progresive"}, "Did you mean 'progressive'"),
        ({"loss": "brier"}, "loss must be"),
        ({"max_models": 0}, "max_models must be"),
        ({"max_models": 2, "method": "star"}, "max_models is for"),
        ({"method": "signed", "loss": "absolute"}, "needs the squared loss"),
        ({"quantile": 0.9}, "pinball"),
        ({"holdout": 0.0001}, "one side empty"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        BlendRegressor(**options).fit(*table())


@pytest.mark.parametrize(("scale", "message"), [(1e200, "too large"), (1e-200, "too small")])
def test_values_that_cannot_be_squared_are_refused(scale, message):
    predictions, y = table()
    with pytest.raises(InputError, match=message):
        BlendRegressor().fit(scale * predictions, scale * y)


def test_a_job_that_cannot_fit_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr(_machine, "_available", lambda: 10**9)
    predictions = np.broadcast_to(np.nan, (1_000_000, 500))
    with pytest.raises(InputError, match=r"needs about [\d.]+ GB of memory, and 1.0 GB are free"):
        BlendRegressor(loss="absolute").fit(predictions, np.zeros(1_000_000))


@pytest.mark.parametrize(
    ("flag", "reason"), [("out_of_fold", "out of fold"), ("time_ordered", "in time")]
)
def test_dependent_rows_get_weights_but_no_claims(flag, reason):
    blend = BlendRegressor().fit(*table(), baseline=0, **{flag: True})
    assert (blend.certificate_, blend.gain_) == (None, None)
    np.testing.assert_array_equal(blend.weights_, BlendRegressor().fit(*table()).weights_)
    assert reason in blend.notes_[0]


def test_the_rows_needed_for_a_gain_would_show_it():
    predictions, y = table(200_000, 3)
    blend = BlendRegressor(y_range=(0, 1)).fit(predictions[:300], y[:300], baseline=0)
    needed = blend.gain_.rows_needed
    assert "not shown" in str(blend.gain_)
    assert blend.fit(predictions[: 3 * needed], y[: 3 * needed], baseline=0).gain_.shown
    assert not blend.fit(predictions[: needed // 3], y[: needed // 3], baseline=0).gain_.shown


def test_a_baseline_outside_the_blend_leaves_the_cap_alone():
    predictions, y = table()
    rival = pd.Series(y + 3, name="live")
    blend = BlendRegressor().fit(predictions, y, baseline=rival)
    assert blend.certificate_.trivial < 1
    assert 8 < blend.gain_.lower < 9
    assert "'live'" in str(blend.gain_)
    assert "reverse the sign" in str(blend.gain_)


def test_absent_predictions_are_filled_on_request_only():
    predictions, y = table()
    holes = np.where(
        np.random.default_rng(0).uniform(size=(600, 5)) < [0.2, 0.2, 0, 0.2, 0.2],
        np.nan,
        predictions,
    )
    filled = np.where(np.isnan(holes), np.nanmean(holes, axis=1, keepdims=True), holes)
    blend, plain = BlendRegressor(absent="mean").fit(holes, y), BlendRegressor().fit(filled, y)
    assert blend.certificate_.upper == pytest.approx(plain.certificate_.upper)
    np.testing.assert_allclose(blend.predict(holes), plain.predict(filled))
    with pytest.raises(InputError, match="missing"):
        plain.predict(holes)
    holes[9] = np.nan
    for call in (blend.predict, lambda cells: blend.fit(cells, y)):
        with pytest.raises(InputError, match=r"Row 9 .*every model is absent"):
            call(holes)


def class_frame(probabilities, labels):
    return pd.DataFrame(
        {
            f"m{j}:{label}": probabilities[:, j, k]
            for k, label in enumerate(labels)
            for j in range(4)
        }
    )


@pytest.mark.parametrize("loss", ["brier", "log"])
@pytest.mark.parametrize(
    "labels", [["pear", "apple", "fig: dried"], [10, 2, 7], [True, False]], ids=str
)
def test_classes_are_matched_by_name_and_returned_as_given(loss, labels):
    probabilities, codes = class_table(classes=len(labels))
    probabilities[0, 0], y = np.eye(len(labels))[1], np.array(labels)[codes]
    frame = class_frame(probabilities.round(4), labels)
    blend = BlendClassifier(loss=loss).fit(frame, y)
    cube = BlendClassifier(loss=loss, classes=labels).fit(probabilities.round(4), y)
    assert blend.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(blend.weights_, cube.weights_, atol=2e-3)
    found = blend.predict_proba(frame[frame.columns[::-1]])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_allclose(
        found, cube.predict_proba(probabilities)[:, np.argsort(labels)], atol=2e-3
    )
    assert blend.predict(frame).dtype == y.dtype
    assert blend.score(frame, y) == np.mean(blend.predict(frame) == y)
    assert blend.accuracy_ == pytest.approx(blend.score(frame, y), abs=0.015)
    assert blend.accuracy_ > 0.6


def test_the_letter_case_of_a_header_does_not_change_the_classes():
    probabilities, codes = class_table()
    y = np.array(list("abc"))[codes]
    lower, upper = (BlendClassifier().fit(class_frame(probabilities, c), y) for c in ("abc", "ABC"))
    assert (upper.classes_.tolist(), upper.certificate_) == (list("abc"), lower.certificate_)


def test_bad_class_tables_are_refused_by_name():
    probabilities, codes = class_table()
    frame, y = class_frame(probabilities, "abc"), np.array(list("abc"))[codes]
    for cells, labels, message in (
        (frame.drop(columns="m2:b"), y, "'m2' has no column for the class 'b'"),
        (frame, np.where(np.arange(600) == 8, "z", y), r"Row 8 .*no model knows the label 'z'"),
        (frame, np.where(np.arange(600) == 8, None, y), r"Row 8 .*label is missing"),
        (frame.assign(**{"m1:a": 1.5}), y, r"'m1:a'.*outside \[0, 1\].*600 rows"),
        (frame.assign(**{"m1:a": 0.9}), y, "'m1'.*sum to"),
        (probabilities[:, :, 0], y, "model:class"),
    ):
        with pytest.raises(InputError, match=message):
            BlendClassifier().fit(cells, labels)


def test_a_vote_is_the_weighted_plurality():
    probabilities, codes = class_table(d=9)
    labels = np.array(["ant", "bee", "cat"])
    votes = labels[probabilities.argmax(axis=2)]
    blend = BlendClassifier(loss="vote").fit(pd.DataFrame(named(votes)), labels[codes])
    tallies = np.stack([(votes == label) @ blend.weights_ for label in labels], axis=1)
    np.testing.assert_array_equal(blend.predict(votes), labels[tallies.argmax(axis=1)])
    np.testing.assert_allclose(blend.predict_proba(votes), tallies)
    assert blend.estimate_ == pytest.approx(1 - blend.score(votes, labels[codes]), abs=0.02)


def test_a_vote_claims_a_gain_only_on_a_holdout():
    """The tandem loss can be far below the error rate, so its drop is no gain."""
    probabilities, y = class_table(4000, d=9)
    votes = probabilities.argmax(axis=2)
    with pytest.raises(InputError, match="holdout"):
        BlendClassifier(loss="vote").fit(votes, y, baseline=8)
    blend = BlendClassifier(loss="vote", holdout=0.5).fit(votes, y, baseline=8)
    assert 0 < blend.gain_.lower < blend.score(votes, y) - np.mean(votes[:, 8] == y)


def test_partial_fit_equals_one_fit_and_goes_on_from_one():
    predictions, y = table()
    whole = BlendRegressor("mixture", y_range=(0, 1)).fit(predictions, y, time_ordered=True)
    for first in ("fit", "partial_fit"):
        blend = BlendRegressor("mixture", y_range=(0, 1), shuffle=False)
        getattr(blend, first)(predictions[:250], y[:250]).partial_fit(predictions[250:], y[250:])
        np.testing.assert_allclose(blend.path_, whole.path_)
        np.testing.assert_allclose(blend.weights_, whole.weights_)
        assert (blend.regret_, blend.certificate_) == (pytest.approx(whole.regret_), None)
    assert not hasattr(BlendRegressor(), "partial_fit")
