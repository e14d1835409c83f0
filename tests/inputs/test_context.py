"""Context and scores, from each kind of input to the same predictions."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from pacblend import (
    BlendClassifier,
    BlendRegressor,
    CertifiedStackingClassifier,
    CertifiedStackingRegressor,
    InputError,
    PacblendWarning,
    certify,
    load,
)
from pacblend._data import files

MODELS, CONTEXT = ["a", "b"], ["region", "age"]


def regions(rows=800, seed=0):
    """Model a is good only in the region NA, and b only elsewhere."""
    rng = np.random.default_rng(seed)
    y, region = rng.normal(100, 10, rows), rng.choice(["NA", "EU", "007"], rows)
    noise = np.where(region == "NA", [[1], [6]], [[6], [1]]) * rng.normal(size=(2, rows))
    age = np.where(rng.random(rows) < 0.05, np.nan, rng.uniform(18, 90, rows))
    return pd.DataFrame(
        {"a": y + noise[0], "b": y + noise[1], "region": region, "age": age, "y": y}
    )


OLD, NEW = regions(), regions(300, 1)


def error(predictions):
    return np.mean((np.asarray(predictions) - NEW["y"]) ** 2)


@pytest.fixture(scope="module")
def blend():
    return BlendRegressor("auto").fit(OLD[MODELS], OLD["y"], context=OLD[CONTEXT])


@pytest.fixture(scope="module")
def expected(blend):
    return blend.predict(NEW[MODELS], context=NEW[CONTEXT])


def test_the_weights_follow_the_context(blend, expected):
    assert blend.corrected_
    assert error(expected) < 0.4 * error(NEW[MODELS] @ blend.weights_)
    np.testing.assert_array_equal(blend.predict(NEW), expected)
    np.testing.assert_array_equal(blend.predict(NEW[MODELS], NEW[CONTEXT[::-1]]), expected)
    with pytest.warns(PacblendWarning, match="never saw 'Mars' in 'region'"):
        unseen = blend.predict(NEW.assign(region="Mars"))
    np.testing.assert_array_equal(unseen, blend.predict(NEW.assign(region=None)))
    assert blend.score(NEW[MODELS], NEW["y"], context=NEW[CONTEXT]) > 0.95
    with pytest.raises(InputError, match="depend on 'region', 'age'"):
        blend.predict(NEW[MODELS])


FORMS = {
    "names": lambda t: (t[[*MODELS, *CONTEXT]], CONTEXT),
    "arrays": lambda t: (t[MODELS].to_numpy(), t[CONTEXT].to_numpy()),
    "polars": lambda t: (pl.from_pandas(t[MODELS]), pl.from_pandas(t[CONTEXT])),
    "categorical": lambda t: (t[MODELS], t[CONTEXT].astype({"region": "category"})),
    "dask": lambda t: (dd.from_pandas(t[[*MODELS, *CONTEXT]], 3), CONTEXT),
    "dask apart": lambda t: (dd.from_pandas(t[MODELS], 3), dd.from_pandas(t[CONTEXT], 3)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_blend(expected, form):
    X, context = FORMS[form](OLD)
    blend = BlendRegressor("auto").fit(X, OLD["y"].to_numpy(), context=context)
    np.testing.assert_allclose(np.asarray(blend.predict(*FORMS[form](NEW))), expected, rtol=1e-7)


@pytest.mark.parametrize("streamed", [False, True])
def test_the_command_gives_the_same_blend(cli, tmp_path, monkeypatch, blend, expected, streamed):
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0 if streamed else 10**6)
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    NEW.to_parquet("new.parquet")
    flags = "--target=y", "--method=auto", "--context", *CONTEXT, "--out=b.json"
    assert (
        cli("fit", "old.csv", *flags)[0]
        == cli("predict", "b.json", "new.parquet", "--out=p.csv")[0]
        == 0
    )
    np.testing.assert_allclose(pd.read_csv("p.csv")["prediction"], expected, rtol=1e-7)
    np.testing.assert_allclose(load("b.json").predict(NEW), expected, rtol=1e-7)
    NEW[MODELS].to_csv("bare.csv", index=False)
    assert "'region'" in cli("predict", "b.json", "bare.csv")[2]

    NEW[NEW["region"] != "007"].to_csv("fresh.csv", index=False)  # its codes would be other ones
    status, out, err = cli(
        "certify", "fresh.csv", "--target=y", "--weights=b.json", "--fresh", "--json"
    )
    assert status == 0, err
    risk = np.mean((expected - NEW["y"])[NEW["region"] != "007"] ** 2)
    assert json.loads(out)["estimate"] == pytest.approx(risk)


def test_a_blend_with_context_is_certified_on_new_rows(blend, expected):
    found = certify(NEW.drop(columns="y"), NEW["y"], blend, fresh=True)
    assert found.estimate == pytest.approx(error(expected))
    np.testing.assert_array_equal(found.blend.predict(NEW), expected)


@pytest.mark.parametrize(
    ("method", "context", "message"),
    [
        ("progressive", OLD["region"], "Context is for the default method"),
        ("auto", pd.Series(pd.date_range("2024", periods=800), name="day"), "holds dates"),
        ("auto", OLD["region"].to_numpy()[:10], "800 rows"),
        ("auto", "town", "no column 'town'"),
    ],
)
def test_context_that_cannot_be_used_is_refused(method, context, message):
    with pytest.raises(InputError, match=message):
        BlendRegressor(method).fit(OLD[MODELS], OLD["y"], context=context)


@pytest.mark.parametrize("cv", ["holdout", 2])
def test_a_stack_takes_context(cv):
    models = [
        (name, make_pipeline(make_column_transformer(("passthrough", [name])), LinearRegression()))
        for name in MODELS
    ]
    stack = CertifiedStackingRegressor(models, method="auto", cv=cv, holdout=0.6)
    stack.fit(OLD.drop(columns="y"), OLD["y"], context="region")
    assert stack.corrected_
    assert error(stack.predict(NEW.drop(columns="y"))) < 0.5 * error(NEW[MODELS].mean(axis=1))


def margins(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(0, 2, rows)
    y = 1 * (rng.random(rows) < expit(z))
    return pd.DataFrame({"weak": expit(z / 3 + rng.normal(size=rows)), "svm": 5 * z, "y": y})


def test_a_margin_is_a_model_if_it_is_named_or_has_its_own_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = margins(), margins(seed=1)
    old.to_csv("t.csv", index=False)
    old[["y"]].to_csv("train.csv", index=False)
    for name in "weak", "svm":
        np.save(f"val_{name}.npy", old[name])
    new.to_csv("new.csv", index=False)
    blend = BlendClassifier("auto").fit(old[["weak", "svm"]], old["y"])
    shares = blend.predict_proba(new)[:, 1]
    assert roc_auc_score(new["y"], shares) > roc_auc_score(new["y"], new["svm"]) - 0.02
    assert blend.certificate_.upper < 0.25
    flags = "--target=y", "--method=auto", "--out=b.json"
    assert "--models" in cli("fit", "t.csv", *flags)[2]
    for tables in (
        ["t.csv", "--models", "weak", "svm"],
        ["train.csv", "val_weak.npy", "val_svm.npy"],
    ):
        assert cli("fit", *tables, *flags)[0] == 0
        assert cli("predict", "b.json", "new.csv", "--out=p.csv")[0] == 0
        np.testing.assert_allclose(pd.read_csv("p.csv")["probability:1"], shares, atol=1e-7)
    with pytest.raises(InputError, match=r"column 'weak'.*outside \[0, 1\]"):
        blend.predict(new.assign(weak=new["svm"]))


def test_a_stack_calibrates_a_model_that_has_only_margins():
    old, new = margins(), margins(seed=1)
    blind = make_pipeline(make_column_transformer(("passthrough", ["weak"])), LogisticRegression())
    models = [("ridge", RidgeClassifier()), ("blind", blind)]
    stack = CertifiedStackingClassifier(models, method="auto", classes=[1, 0])
    shares = stack.fit(old[["weak", "svm"]], old["y"]).predict_proba(new[["weak", "svm"]])
    assert roc_auc_score(new["y"], shares[:, 0]) > 0.8


@pytest.mark.parametrize(("metric", "filler", "labels"), [("auc", 0, False), ("f1", 0.5, True)])
def test_a_submission_holds_what_the_metric_scores(
    cli, tmp_path, monkeypatch, metric, filler, labels
):
    monkeypatch.chdir(tmp_path)
    table = margins().assign(svm=lambda t: expit(t["svm"] / 5), id=range(600))
    table.to_csv("t.csv", index=False)
    table[["id"]].assign(y=filler).to_csv("sample.csv", index=False)
    assert cli("fit", "t.csv", "--target=y", "--metric", metric, "--out=b.json")[0] == 0
    assert cli("predict", "b.json", "t.csv", "--submission=sample.csv", "--out=s.csv")[0] == 0
    blend = load("b.json")
    expected = blend.predict(table) if labels else blend.predict_proba(table)[:, 1]
    np.testing.assert_allclose(pd.read_csv("s.csv")["y"], expected)
