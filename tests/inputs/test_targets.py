"""Several targets: a blend for each, in one file and one submission."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

from pacblend import BlendClassifier, BlendRegressor, InputError, load

TARGETS, MODELS = ["price", "log_price", "days"], ["lgbm", "knn"]


def made(rows=300, seed=0):
    """Each target has its own scale and its own best model."""
    rng = np.random.default_rng(seed)
    y = rng.normal([100, 5, -20], [10, 1, 3], (rows, 3))
    noise = np.array([[1, 0.5, 0.3], [4, 0.1, 1.0]])
    return y[:, None, :] + noise * rng.normal(size=(rows, 2, 3)), pd.DataFrame(y, columns=TARGETS)


def wide(cube, form="{m}:{t}"):
    names = [form.format(m=m, t=t) for m in MODELS for t in TARGETS]
    return pd.DataFrame(cube.reshape(len(cube), -1), columns=names)


@pytest.fixture(scope="module")
def alone():
    cube, y = made()
    return [BlendRegressor(delta=0.05 / 3).fit(cube[:, :, k], y[t]) for k, t in enumerate(TARGETS)]


@pytest.fixture(scope="module")
def expected(alone):
    new = made(40, 1)[0]
    return new, np.column_stack([blend.predict(new[:, :, k]) for k, blend in enumerate(alone)])


@pytest.mark.parametrize("form", ["cube", "{m}:{t}", "{t}_{m}", "polars"])
def test_each_target_gets_its_own_blend_at_a_share_of_delta(form, alone, expected, tmp_path):
    def shaped(cube):
        if form == "polars":
            return pl.from_pandas(wide(cube))
        return cube if form == "cube" else wide(cube, form)

    cube, y = made()
    blend = BlendRegressor().fit(shaped(cube), pl.from_pandas(y) if form == "polars" else y)
    assert blend.targets_.tolist() == TARGETS
    np.testing.assert_allclose(blend.weights_, [one.weights_ for one in alone], atol=1e-9)
    assert [c.upper for c in blend.certificate_] == pytest.approx(
        [one.certificate_.upper for one in alone]
    )
    assert sum(c.delta for c in blend.certificate_) == pytest.approx(0.05)
    blend.save(tmp_path / "b.json")
    for again in blend, load(tmp_path / "b.json"), pickle.loads(pickle.dumps(blend)):
        np.testing.assert_allclose(again.predict(shaped(expected[0])), expected[1])
        assert again.get_params() == blend.get_params()
    assert blend.score(shaped(cube), y[TARGETS[::-1]]) > 0.9
    assert blend.predict_interval(shaped(cube)).shape == (300, 3, 2)


def test_a_refit_on_one_target_forgets_the_others():
    cube, y = made()
    blend = BlendRegressor().fit(wide(cube), y.to_numpy(), baseline="knn")
    assert [gain.baseline for gain in blend.gain_] == [f"knn:{t}" for t in TARGETS]
    assert blend.fit(cube[:, :, 0], y["price"]).predict(cube[:, :, 0]).shape == (300,)
    with pytest.raises(InputError, match="rows × models × 3"):
        blend.fit(cube[:, :, :2], y)


def test_several_labels():
    rng = np.random.default_rng(0)
    margin = rng.normal(0, 2, (300, 2))
    y = np.where(rng.random((300, 2)) < expit(margin), "yes", "no")
    cube = expit(margin[:, None, :] + rng.normal(size=(300, 3, 2)))
    blend = BlendClassifier().fit(cube, y)
    second = BlendClassifier(delta=0.025).fit(cube[:, :, 1], y[:, 1])
    np.testing.assert_allclose(blend.predict_proba(cube)[1], second.predict_proba(cube[:, :, 1]))
    np.testing.assert_array_equal(blend.predict(cube)[:, 1], second.predict(cube[:, :, 1]))


def files_of(folder, role, cube, suffix):
    if suffix == "one table":
        wide(cube, "{m}_{t}").assign(id=range(len(cube))).to_csv(
            folder / f"{role}.csv", index=False
        )
        return [folder / f"{role}.csv"]
    paths = [folder / f"{role}_{model}{suffix}" for model in MODELS]
    for j, path in enumerate(paths):
        if suffix == ".npy":
            np.save(path, cube[:, j])
        else:
            pd.DataFrame(cube[:, j], columns=TARGETS).rename_axis("id")[::-1].to_csv(path)
    return paths


@pytest.mark.parametrize("suffix", [".csv", ".npy", "one table"])
def test_one_saved_file_and_one_submission(cli, tmp_path, expected, suffix):
    cube, y = made()
    y.rename_axis("id").to_csv(tmp_path / "train.csv")
    paths, saved = files_of(tmp_path, "val", cube, suffix), tmp_path / "b.json"
    status, out, err = cli(
        "fit", tmp_path / "train.csv", *paths, "--target", *TARGETS, "--out", saved, "--json"
    )
    assert status == 0, err
    found = json.loads(out)["targets"]
    assert [len(found[target]["weights"]) for target in TARGETS] == [2, 2, 2]

    sample = pd.DataFrame({"id": range(40), "days": 0, "price": 0, "log_price": 0})
    sample.to_csv(tmp_path / "sample.csv", index=False)
    new, out = files_of(tmp_path, "test", expected[0], suffix), tmp_path / "out.csv"
    status, _, err = cli(
        "predict", saved, *new, "--submission", tmp_path / "sample.csv", "--out", out
    )
    assert status == 0, err
    assert list(pd.read_csv(out)) == list(sample)
    np.testing.assert_allclose(pd.read_csv(out)[TARGETS], expected[1])
    assert cli("predict", saved, *new, "--out", out)[0] == 0
    np.testing.assert_allclose(
        np.sort(pd.read_csv(out)["days:prediction"]), np.sort(expected[1][:, 2])
    )


def test_the_table_may_follow_the_targets(cli, tmp_path):
    cube, y = made()
    wide(cube).join(y).to_csv(path := tmp_path / "t.csv", index=False)
    status, out, err = cli("fit", "--baseline", "knn", "--target", *TARGETS, path)
    assert status == 0, err
    assert all(f"{target!r}: " in out for target in TARGETS)
    assert "hold together with 95% confidence" in " ".join(out.split())
