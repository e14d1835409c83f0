"""From files of predictions to keyed rows, or to a submission."""

import io
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from pacblend import BlendClassifier, BlendRegressor, load

RNG = np.random.default_rng(0)
N = 40
Y = RNG.normal(100, 20, 200)
ROWS = pd.DataFrame(Y[:, None] + RNG.normal(0, 5, (200, 2)), columns=["lgbm", "nn"])
NEW, IDS, MIXED = ROWS[:N], 500 + RNG.permutation(900)[:N], RNG.permutation(N)
PETS = np.array(["cat", "dog", "fox"])

pytestmark = pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")


@pytest.fixture(scope="module")
def regressor():
    return BlendRegressor().fit(ROWS, Y)


@pytest.fixture
def values(regressor):
    regressor.save("blend.json")
    return regressor.predict(NEW)


@pytest.fixture
def predicted(cli):
    def run(*arguments):
        status, out, err = cli("predict", "blend.json", *arguments)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out), keep_default_na=False)

    return run


@pytest.fixture
def refusal(cli):
    def run(*arguments):
        status, out, err = cli("predict", "blend.json", *arguments)
        assert (status, out) == (2, "")
        return err

    return run


def shares(classes, rows, seed):
    """True classes, and two models' probabilities of them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    odds = np.exp(np.eye(classes)[y] + rng.normal(size=(2, rows, classes)))
    return y, odds / odds.sum(axis=2, keepdims=True)


@pytest.mark.parametrize(
    "keys",
    [
        {"customer_no": IDS},
        {"key": [str(uuid.UUID(int=int(k) << 90)) for k in IDS]},
        {"country": ["NA", "007", *(f"c{k}" for k in range(N - 2))]},
        {"unique_id": [f"s{k}" for k in range(N)], "ds": "2024-01-01"},
        {"unique_id": [f"s{k}" for k in range(N)], "ds": 45296},
        {"unique_id": ["a", "b"] * 20, "step": np.arange(N) // 2},
        {"store": np.arange(N) // 8, "week": np.arange(N) % 8},
    ],
    ids="+".join,
)
def test_the_columns_that_identify_a_row_are_carried(values, predicted, keys):
    keys = pd.DataFrame(keys)
    keys.join(NEW).assign(y=IDS, fold=1, age=NEW.nn / 3, sex="f").to_csv("new.csv", index=False)
    found = predicted("new.csv")
    assert_allclose(found.pop("prediction"), values)
    assert found.equals(keys)


@pytest.mark.usefixtures("values")
def test_kept_columns_keep_their_types_and_spelling(cli, predicted, refusal):
    stored = {
        "key": pa.array([uuid.UUID(int=int(k)).bytes for k in IDS], pa.uuid()),
        "when": pa.array(IDS, pa.timestamp("ns", "Asia/Tokyo")),
        "visits": pa.array([None, *IDS[1:].tolist()], pa.int16()),
    }
    pq.write_table(pa.table(stored | dict(NEW.assign(prediction=0.5).items())), "new.parquet")
    cli("predict", "blend.json", "new.parquet", "--keep", "Visits", "--out", "p.parquet")
    assert pq.read_table("p.parquet").drop_columns("prediction").equals(pa.table(stored))
    assert predicted("new.parquet")["key"][0] == str(uuid.UUID(int=int(IDS[0])))
    assert "its own 'prediction'" in refusal("new.parquet", "--keep", "prediction")
    Path("new.csv").write_text("id,lgbm,nn,note\n 007 ,1.50,2.5,\n")
    assert "\n007,1.50,," in cli("predict", "blend.json", "new.csv", "--keep", "lgbm", "note")[1]


@pytest.mark.usefixtures("values")
def test_an_interval_for_each_row(cli, regressor, predicted, refusal):
    NEW.to_csv("new.csv", index=False)
    found = predicted("new.csv", "--interval", 0.8)
    assert_allclose(found[["lower", "upper"]], regressor.predict_interval(NEW, 0.8))
    assert "approximate" in cli("predict", "blend.json", "new.csv", "--interval", 0.8)[2]
    assert "between 0 and 1" in refusal("new.csv", "--interval", 90)
    assert "leave out --interval" in refusal("new.csv", "--interval", 0.8, "--submission", "s.csv")


def test_a_model_is_found_under_its_usual_spellings(values, predicted, refusal):
    NEW.add_prefix("test_").to_csv("new.csv", index=False)
    assert_allclose(predicted("new.csv")["prediction"], values)
    for path in "test_lgbm.npy", "lgbm_pred.npy":
        np.save(path, NEW.lgbm)
    np.savetxt("nn.test.txt", NEW.nn)
    assert_allclose(predicted("nn.test.txt", "test_lgbm.npy")["prediction"], values)
    assert "needs 'nn', and no file gives it" in refusal("test_lgbm.npy")
    assert "'lgbm' could be in" in refusal("test_lgbm.npy", "lgbm_pred.npy", "nn.test.txt")


def test_one_file_with_a_key_of_any_name(predicted):
    BlendRegressor("progressive").fit(ROWS[["nn"]], Y).save("blend.json")
    pd.DataFrame({"customer_no": IDS, "sales": NEW.nn}).to_csv("test_nn.csv", index=False)
    assert_allclose(predicted("test_nn.csv"), np.c_[IDS, NEW.nn])


def test_arrays_are_matched_by_position(predicted):
    y, cube = shares(3, 100, 0)
    cube = cube.transpose(1, 0, 2)
    blend = BlendClassifier(classes=[2, 0, 1]).fit(cube, y)
    blend.save("blend.json")
    np.save("new.npy", cube)
    assert_allclose(predicted("new.npy").iloc[:, 1:], blend.predict_proba(cube))


def test_a_submission_has_the_samples_columns_ids_and_order(values, predicted, refusal):
    ids = [f"-{k}x" for k in IDS]
    sample = pd.DataFrame({"Id": ids, "price": 0})
    for name in NEW:
        pd.DataFrame({"id": ids, "price": NEW[name]}).to_csv(f"test_{name}.csv", index=False)
    files = "test_nn.csv", "test_lgbm.csv", "--submission", "sample.csv"
    sample.iloc[MIXED].to_csv("sample.csv", index=False)
    found = predicted(*files)
    assert (list(found), list(found.Id)) == (["Id", "price"], list(sample.Id[MIXED]))
    assert_allclose(found.price, values[MIXED])
    sample[1:].to_csv("sample.csv", index=False)
    assert f"sample.csv has no row with the id '{ids[0]}'" in refusal(*files)
    NEW.to_csv("new.csv", index=False)
    assert "has 40 rows, but sample.csv has 39" in refusal("new.csv", *files[2:])
    sample.assign(cost=0).to_csv("sample.csv", index=False)
    assert "Cannot tell which column" in refusal(*files)
    assert "also an input" in refusal(*files, "--out", "sample.csv")


def save_models(kind, suffix, probabilities, labels, ids):
    for name, shares in zip(("lgbm", "nn"), probabilities, strict=True):
        path = f"{kind}_{name}.{suffix}"
        if suffix == "npy":
            np.save(path, shares[:, 1] if shares.shape[1] == 2 and name == "nn" else shares)
            continue
        frame = pd.DataFrame(shares, columns=labels).assign(id=ids)
        frame = frame.iloc[:, 1:].set_axis(["pet", "id"], axis=1) if len(labels) == 2 else frame
        frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path)
    return [f"{kind}_nn.{suffix}", f"{kind}_lgbm.{suffix}"]


def fit_on_files(cli, labels, suffix="npy"):
    """The test files, and the blend's probabilities for them."""
    y, oof = shares(len(labels), 200, 0)
    train = pd.DataFrame({"id": range(200), "age": Y, "pet": np.array(labels)[y]})
    train.to_csv("train.csv", index=False)
    files = save_models("oof", suffix, oof, labels, train.id)
    flags = "--target pet --method progressive --out blend.json --json"
    status, out, err = cli("fit", "train.csv", *files, *flags.split())
    assert status == 0, err
    weights = json.loads(out)["weights"]
    assert list(load("blend.json").classes_.astype(str)) == list(map(str, labels))
    assert sorted(weights) == ["lgbm", "nn"]
    assert json.loads(out)["accuracy"] > 0.6
    test = shares(len(labels), N, 1)[1]
    blended = weights["lgbm"] * test[0] + weights["nn"] * test[1]
    return save_models("test", suffix, test, labels, IDS)[::-1], blended


@pytest.mark.parametrize("suffix", ["npy", "csv", "parquet"])
@pytest.mark.parametrize("labels", [["cat", "dog"], ["cat", "dog", "fox"]], ids=len)
def test_from_out_of_fold_files_to_a_submission(cli, predicted, labels, suffix):
    files, blended = fit_on_files(cli, labels, suffix)
    columns = [f"pet_{label}" for label in labels]
    pd.DataFrame({"id": IDS} | dict.fromkeys(columns[::-1], 0)).to_csv("sample.csv", index=False)
    found = predicted(*files, "--submission", "sample.csv")
    assert (list(found), list(found.id)) == (["id", *columns[::-1]], list(IDS))
    assert_allclose(found[columns], blended)
    pd.DataFrame({"id": IDS, "pet": "cat"}).to_csv("sample.csv", index=False)
    found = predicted(*files, "--submission", "sample.csv")
    assert list(found.pet) == list(PETS[blended.argmax(axis=1)])


@pytest.mark.parametrize(
    ("labels", "cell", "written"),
    [
        ([0, 1], "0.5", None),
        ([0, 1], "0.0", None),
        (["No", "Yes"], "0", None),
        ([0, 1], "0", ["0", "1"]),
        ([0, 1], "False", ["False", "True"]),
        ([2, 10, 11], "10", ["2", "10", "11"]),
    ],
)
def test_labels_or_a_probability_as_the_sample_has(cli, labels, cell, written):
    files, blended = fit_on_files(cli, labels)
    pd.DataFrame({"id": IDS, "answer": cell}).to_csv("sample.csv", index=False)
    _, out, err = cli("predict", "blend.json", *files, "--submission", "sample.csv")
    answers = pd.read_csv(io.StringIO(out), dtype=str).answer
    assert "by position" in err
    if written is None:
        assert_allclose(answers.astype(float), blended[:, 1])
        assert f"the probability of '{labels[1]}'" in err
    else:
        assert list(answers) == [written[k] for k in blended.argmax(axis=1)]


def test_a_sample_with_other_labels_is_refused(cli, refusal):
    files, _ = fit_on_files(cli, [0, 1, 2])
    pd.DataFrame({"id": IDS, "pet": "cat"}).to_csv("sample.csv", index=False)
    assert "it holds 'cat', but the blend's classes" in refusal(
        *files, "--submission", "sample.csv"
    )
