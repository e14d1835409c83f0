"""Indexes, masks and names of any type are honoured, or objected to."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from core_support import class_table, named, table
from sklearn.metrics import r2_score

from pacblend import (
    BlendClassifier,
    BlendRegressor,
    InputError,
    PacblendWarning,
    certify,
    compare,
    load,
)

pytestmark = pytest.mark.filterwarnings("error::pacblend.PacblendWarning")

INDEXES = {
    "text": pd.Index([f"r{k}" for k in range(200)]),
    "dates": pd.date_range("2024", periods=200),
    "levels": pd.MultiIndex.from_product([range(20), list("abcdefghij")]),
}


def labelled(index):
    X, y = table(200)
    columns = {"y": y, "baseline": y + X[:, 0] / 50, "groups": np.arange(200) // 2}
    return pd.DataFrame(named(X), index), {k: pd.Series(v, index) for k, v in columns.items()}


def shuffled(values):
    return values.sample(frac=1, random_state=0)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("moved", ["y", "baseline", "groups"])
def test_rows_are_matched_by_their_labels(index, moved):
    X, columns = labelled(INDEXES[index])
    right = BlendRegressor().fit(X, **columns)
    found = BlendRegressor().fit(X, **columns | {moved: shuffled(columns[moved])})
    assert (found.certificate_, found.gain_) == (right.certificate_, right.gain_)


@pytest.mark.parametrize("form", [np.asarray, lambda X: X.reset_index(drop=True)])
def test_the_target_leads_where_the_predictions_have_no_labels(form):
    X, columns = labelled(INDEXES["text"])
    y, baseline = columns["y"], columns["baseline"]
    right = BlendRegressor().fit(X, y, baseline=baseline)
    assert BlendRegressor().fit(form(X), y, baseline=shuffled(baseline)).gain_ == right.gain_


@pytest.mark.parametrize("index", [pd.RangeIndex(200), pd.Index(np.arange(200) // 2)])
@pytest.mark.parametrize(
    "call", [BlendRegressor().fit, compare, lambda X, y: certify(X, y, [1, 0, 0, 0, 0])]
)
def test_an_order_that_could_be_meant_either_way_is_refused(index, call):
    X, columns = labelled(index)
    with pytest.raises(InputError, match=r"index of y .* another order.*to_numpy"):
        call(X, shuffled(columns["y"]))


def test_other_labels_altogether_are_matched_by_position_with_a_warning():
    X, columns = labelled(INDEXES["text"])
    with pytest.warns(PacblendWarning, match="index of y has other labels"):
        blend = BlendRegressor().fit(X, columns["y"].set_axis(INDEXES["dates"]))
    assert blend.certificate_ == BlendRegressor().fit(X, columns["y"]).certificate_


@pytest.mark.parametrize("name", ["X", "y", "baseline", "groups"])
def test_masked_cells_are_missing(name):
    X, y = table(200)
    given = {"X": X, "y": y, "baseline": X[:, 0], "groups": np.arange(200)}
    given[name] = np.ma.array(given[name])
    given[name][7] = np.ma.masked
    with pytest.raises(InputError, match=r"Row 7 .*missing"):
        BlendRegressor().fit(**given)


def test_masked_predictions_can_be_absent():
    X, y = table(200)
    holes = np.eye(200, 5, dtype=bool)
    blend, masked = BlendRegressor(absent="mean").fit(X, y), np.ma.array(X, mask=holes)
    np.testing.assert_array_equal(blend.predict(masked), blend.predict(np.where(holes, np.nan, X)))


@pytest.mark.parametrize(
    "names", [range(5), [4, 3, 2, 1, 0], [1, 2, 3, 4, 5], [0.1, 0.3, "a", 7, None]], ids=str
)
def test_columns_are_matched_by_names_of_any_type(names, tmp_path):
    X, y = table(200)
    frame = pd.DataFrame(X, columns=names)
    BlendRegressor("progressive").fit(frame, y).save(tmp_path / "b.json")
    blend = load(tmp_path / "b.json")
    for new in (X, frame, frame.iloc[:, [2, 0, 4, 1, 3]], frame.iloc[:, ::-1].assign(extra=0)):
        np.testing.assert_allclose(blend.predict(new), X @ blend.weights_)
    with pytest.raises(InputError, match="lack"):
        blend.predict(frame.set_axis(range(10, 15), axis=1))


def test_numbered_columns_out_of_order_are_refused_after_a_fit_on_an_array():
    X, y = table(200)
    with pytest.raises(InputError, match="out of order"):
        BlendRegressor().fit(X, y).predict(pd.DataFrame(X).iloc[:, ::-1])


def test_a_number_that_is_a_name_and_a_position_is_no_baseline():
    X, y = table(200)
    frame = pd.DataFrame(X, columns=[1, 2, 3, 4, 5])
    assert BlendRegressor().fit(frame, y, baseline=5).gain_.baseline == "5"
    with pytest.raises(InputError, match="name of one column and the position of another"):
        BlendRegressor().fit(frame, y, baseline=2)


def test_two_levels_of_columns_are_models_and_classes():
    cube, y = class_table(300)
    models = {f"m{j}": pd.DataFrame(cube[:, j]).iloc[:, ::-1] for j in range(4)}
    blend = BlendClassifier().fit(pd.concat(models, axis=1), y, baseline=models["m3"])
    right = BlendClassifier().fit(cube, y, baseline=cube[:, 3])
    assert blend.model_names_.tolist() == list(models)
    assert blend.gain_.estimate == pytest.approx(right.gain_.estimate)


def test_a_query_must_be_collected():
    X, y = table(200)
    frame = pl.DataFrame(named(X))
    for call in (lambda X: BlendRegressor().fit(X, y), BlendRegressor().fit(frame, y).predict):
        with pytest.raises(InputError, match=r"LazyFrame.*collect\(\)"):
            call(frame.lazy())


@pytest.mark.parametrize(
    "spellings",
    [
        [int, float, str, Decimal, lambda k: f"{k}.0", lambda k: f"{k:.10e}"],
        [str, lambda k: str(k).encode(), lambda k: f" {k} "],
        [
            lambda k: pd.Timestamp(k % 100, unit="D").as_unit("ns"),
            lambda k: np.datetime64(k % 100, "D").astype("datetime64[us]"),
            lambda k: np.datetime64(k % 100, "D").astype("datetime64[ns]"),
            lambda k: pd.Timestamp(k % 100, unit="D", tz="UTC").tz_convert("Asia/Tokyo"),
            lambda k: dt.date(1970, 1, 1) + dt.timedelta(k % 100),
            lambda k: str(np.datetime64(k % 100, "D")),
        ],
    ],
    ids=["numbers", "text", "moments"],
)
def test_a_group_is_one_group_in_any_type(spellings):
    X, y = table(240)
    keys = [10_000_000_001 + row % 40 for row in range(240)]
    mixed = [spellings[row // 40 % len(spellings)](key) for row, key in enumerate(keys)]
    found = BlendRegressor().fit(X, y, groups=np.array(mixed, dtype=object)).certificate_
    assert found == BlendRegressor().fit(X, y, groups=keys).certificate_
    assert found.rows == 40


def test_a_null_is_not_the_class_that_is_spelled_like_it():
    cube, codes = class_table(300)
    classes = ["Mild", "NA", "None"]
    y = np.array(classes, dtype=object)[codes]
    assert BlendClassifier().fit(cube, y).classes_.tolist() == classes
    y[5] = None
    with pytest.raises(InputError, match=r"Row 5 .*label is missing"):
        BlendClassifier().fit(cube, y)


def test_score_pairs_rows_as_fit_does():
    X, columns = labelled(INDEXES["text"])
    y, weights = columns["y"], columns["groups"]
    blend = BlendRegressor().fit(X, y)
    right = r2_score(y, blend.predict(X), sample_weight=weights)
    assert blend.score(X, shuffled(y), shuffled(weights)) == pytest.approx(right)
