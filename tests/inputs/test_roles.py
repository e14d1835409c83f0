"""One table has the same models at every entry point."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pacblend import BlendClassifier, BlendRegressor, InputError, OnlineBlend, certify, compare

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
MODELS = ["Net", "rounded", "h"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    y = rng.normal(100, 10, 240)
    net = y + rng.normal(size=240)
    columns = {
        "unique_id": ["p", "q", "r"] * 80,
        "cutoff": np.arange(240) // 3,
        "ds": np.arange(240) // 3 + 1,
        "Net": net,
        "Net-scale": 1 + rng.random(240),
        "Net_ql0.1": net - 2,
        "rounded": (y + rng.normal(0, 3, 240)).round(),
        "h": y + rng.normal(0, 2, 240),
        "store": rng.integers(90, 110, 240),
        "outlet": [3, 17, 4001] * 80,
        "sample_weight": rng.uniform(0.5, 2, 240),
        "note": "fine",
        "promoted": rng.random(240) < 0.5,
        "y": y,
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_every_command_finds_the_same_models(cli, tmp_path, frame, suffix):
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    (weights := tmp_path / "w.json").write_text('{"Net": 1}')

    def printed(command, *flags):
        status, out, err = cli(command, path, "--target=y", "--json", *flags)
        assert status == 0, err
        return json.loads(out)

    fitted = printed("fit", "--method=progressive")
    assert list(fitted["weights"]) == list(printed("track")["weights"]) == MODELS
    assert list(printed("certify", "--weights", weights)["weights"]) == MODELS
    assert printed("compare", "--methods=best")["models"] == MODELS
    assert "--weight" in " ".join(fitted["notes"])
    assert {"sample_weight", "unique_id", "note"} <= set(printed("regress")["left_out"])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_python_finds_them_too(frame, convert):
    X, y = convert(frame.drop(columns="y")), frame["y"]
    assert BlendRegressor("progressive").fit(X, y).model_names_.tolist() == MODELS
    assert certify(X, y, {"Net": 1}).blend.model_names_.tolist() == MODELS
    assert compare(X, y, methods=["best"]).blend.model_names_.tolist() == MODELS
    assert list(OnlineBlend().fit(convert(frame)).feature_names_in_) == MODELS


def test_naive_forecasts_of_counts_are_no_codes():
    rng = np.random.default_rng(0)
    y = rng.poisson(0.7, 300)
    X = pd.DataFrame({"naive": np.roll(y, 1), "zero": 0, "mean": rng.normal(0.7, 0.1, 300)})
    assert BlendRegressor("progressive").fit(X, y).model_names_.tolist() == list(X)


def test_quantiles_are_models_under_the_pinball_loss(frame):
    blend = BlendRegressor("progressive", "pinball", quantile=0.1)
    assert "Net_ql0.1" in blend.fit(frame[["Net", "Net_ql0.1"]], frame["y"]).model_names_


def test_python_matches_new_columns_as_the_command_does(frame):
    X = frame[["Net", "h"]].add_prefix("oof_")
    blend = BlendRegressor("progressive").fit(X, frame["y"])
    new = frame[["h", "Net"]].set_axis(["test_h", "TEST net"], axis=1)
    np.testing.assert_array_equal(blend.predict(new), blend.predict(X))


@pytest.mark.parametrize("stored", ["parquet", "csv"])
def test_text_labels_order_an_arrays_columns_as_text(cli, tmp_path, stored):
    rng = np.random.default_rng(0)
    y, order = rng.choice(12, 400), sorted(map(str, range(12)))
    score = np.exp(rng.normal(size=(2, 400, 12)) + 5 * np.eye(12)[y])
    cube = (score / score.sum(axis=2, keepdims=True))[:, :, list(map(int, order))]
    paths, saved = [tmp_path / f"val_{name}.npy" for name in "uv"], tmp_path / "b.json"
    for path, shares in zip(paths, cube, strict=True):
        np.save(path, shares)
    truth = pd.DataFrame({"y": y.astype(str)})
    getattr(truth, f"to_{stored}")(train := tmp_path / f"train.{stored}", index=False)
    command = "fit", train, *paths, "--target=y", "--method=progressive", "--out", saved
    status, _, err = cli(*command)
    if stored == "csv":  # which does not say that they are text
        assert f"--classes {' '.join(order)}" in " ".join(err.split())
        status, _, err = cli(*command, "--classes", *order)
    assert status == 0, err
    assert cli("predict", saved, *paths, "--out", tmp_path / "p.csv")[0] == 0
    assert np.mean(pd.read_csv(tmp_path / "p.csv")["prediction"] == y) > 0.95
    with pytest.raises(InputError, match="classes in another order"):
        BlendClassifier("progressive").fit(cube.swapaxes(0, 1), y)
