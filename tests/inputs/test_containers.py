"""However a library stores a column, its values give the same fit."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from core_support import named, table

from pacblend import BlendClassifier, BlendRegressor, InputError, OnlineBlend

P, Y = table(300, 3)
FRAME = pd.DataFrame(named(P))


def coded(frame):
    columns = {name: pa.array(frame[name]).dictionary_encode() for name in frame}
    return pa.table(columns)


FORMS = {
    "record batch": pa.RecordBatch.from_pandas,
    "dictionary": coded,
    "dictionary in pandas": lambda frame: coded(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "sparse": lambda frame: frame.astype(pd.SparseDtype(float)),
    "sparse with zeros": lambda frame: frame.astype({"m1": pd.SparseDtype(float, 0.0)}),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize("estimator", [BlendRegressor, OnlineBlend])
def test_the_same_blend(form, estimator):
    y = form(FRAME.assign(m1=Y))["m1"]
    found, right = estimator().fit(form(FRAME), y), estimator().fit(FRAME, Y)
    np.testing.assert_allclose(found.weights_, right.weights_, atol=1e-9)
    np.testing.assert_allclose(found.predict(form(FRAME)), right.predict(FRAME))


@every_form
def test_a_gap_is_refused_at_its_row(form):
    with pytest.raises(InputError, match=r"Row 7 .*'m1'"):
        BlendRegressor().fit(form(FRAME.assign(m1=FRAME["m1"].mask(FRAME.index == 7))), Y)


def test_a_null_among_coded_labels_is_no_class():
    labels = pa.chunked_array([pa.array(["a", None, *["a", "b"] * 149]).dictionary_encode()])
    with pytest.raises(InputError, match="Row 1 "):
        BlendClassifier().fit(FRAME.clip(0, 1), labels)


@pytest.mark.parametrize(
    "form",
    [pa.table, pl.from_arrow, lambda cells: cells.to_pandas(types_mapper=pd.ArrowDtype)],
    ids=["arrow", "polars", "pandas"],
)
def test_a_column_of_nulls_is_a_model_that_is_absent(form):
    blend = BlendRegressor(absent="mean").fit(FRAME, Y)
    cells = pa.table(FRAME).set_column(1, "m1", pa.nulls(300))
    np.testing.assert_allclose(blend.predict(form(cells)), blend.predict(FRAME.assign(m1=np.nan)))
    with pytest.raises(InputError, match=r"Row 0 .*'m1'"):
        BlendRegressor().fit(form(cells), Y)


def test_the_same_columns_in_a_file(cli, tmp_path):
    cells = coded(FRAME.assign(y=Y))
    pq.write_table(cells.append_column("failed", pa.nulls(300)), path := tmp_path / "t.parquet")
    assert "row 1, column 'failed'" in cli("fit", path, "--target", "y")[2]
    found = json.loads(cli("fit", path, "--target", "y", "--ignore", "failed", "--json")[1])
    right = BlendRegressor().fit(FRAME, Y).weights_
    np.testing.assert_allclose(list(found["weights"].values()), right, atol=1e-9)
