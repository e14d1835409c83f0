"""--metric, --threshold and --by."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from pacblend import BlendClassifier, BlendRegressor, InputError, load
from pacblend._data import files
from pacblend._estimate import tally


@pytest.fixture
def fit(cli, tmp_path):
    def run(X, y, *flags, status=0, **columns):
        table = pd.DataFrame(X).add_prefix("m").assign(y=y, **columns)
        table.to_csv(tmp_path / "t.csv", index=False)
        found, out, err = cli("fit", tmp_path / "t.csv", "--target", "y", *flags)
        assert found == status, err
        return json.loads(out) if "--json" in flags else err if status else out

    return run


def test_the_verdict_leads_with_the_improvement_and_keeps_it_apart(fit, numbers):
    text = fit(*numbers(), "--baseline", "m2")
    parts = ["Ship the blend", "approximate 95% interval", "weight", "Certificate:"]
    assert sorted(parts, key=text.index) == parts
    assert "certif" not in text[: text.index("Certificate:")].lower()


def test_a_blend_that_adds_nothing_is_not_recommended(fit, numbers):
    X, y = numbers(2000)
    text = fit(np.c_[X[:, 0], 2 * X[:, 0] - y], y, "--method", "progressive")
    assert "The blend is no better than 'm0' alone." in text
    assert "Ship" not in text


def test_regression_metrics_are_scikit_learns(fit, numbers):
    X, y = numbers(100)
    found = fit(X, y, "--baseline", "m1", "--metric", "rmse,MAE", "--metric", "r2", "--json")
    ours = BlendRegressor().fit(X, y).cv_predictions_
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    for entry, score in zip(found["metrics"].values(), scores, strict=True):
        assert (entry["blend"], entry["rival"]) == pytest.approx(
            (score(y, ours), score(y, X[:, 1]))
        )
        assert entry["low"] < entry["blend"] - entry["rival"] < entry["high"]


def test_class_metrics_are_scikit_learns(fit, chances):
    X, y = chances()
    scores = {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log-loss": metrics.log_loss,
        "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.3),
        "f1": lambda y, p: metrics.f1_score(y, p > 0.3),
    }
    found = fit(X, y, "--baseline", "m2", "--threshold", 0.3, "--metric", *scores, "--json")
    ours = BlendClassifier().fit(X, y).cv_predictions_
    for entry, score in zip(found["metrics"].values(), scores.values(), strict=True):
        assert (entry["blend"], entry["rival"]) == pytest.approx(
            (score(y, ours), score(y, X[:, 2]))
        )
    assert (found["base_rate"], found["threshold"]) == pytest.approx((y.mean(), 0.3))
    assert found["accuracy"] == pytest.approx(found["metrics"]["accuracy"]["blend"])


def test_three_classes_take_the_mean_over_classes(cli, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=150)
    X = np.exp(rng.normal(size=(150, 2, 3)) + np.eye(3)[y][:, None])
    X /= X.sum(axis=2, keepdims=True)
    names = [f"{model}:{label}" for model in "ab" for label in range(3)]
    pd.DataFrame(X.reshape(150, 6), columns=names).assign(y=y).to_csv(tmp_path / "t.csv")
    _, out, _ = cli("fit", tmp_path / "t.csv", "--target", "y", "--metric", "auc", "f1", "--json")
    ours, found = BlendClassifier().fit(X, y).cv_predictions_, json.loads(out)["metrics"]
    assert found["auc"]["blend"] == pytest.approx(metrics.roc_auc_score(y, ours, multi_class="ovr"))
    assert found["f1"]["blend"] == pytest.approx(
        metrics.f1_score(y, ours.argmax(1), average="macro")
    )


def test_the_best_threshold_is_saved_and_used(fit, cli, chances, tmp_path):
    X, y = chances()
    found = fit(X, y, "--threshold", "F1", "--out", tmp_path / "b.json", "--json")
    blend, cut = load(tmp_path / "b.json"), found["threshold"]
    assert blend.threshold_ == cut < 0.4
    ours = BlendClassifier().fit(X, y).cv_predictions_
    assert metrics.f1_score(y, ours > cut) > metrics.f1_score(y, ours > 0.5) + 0.1
    expected = blend.predict_proba(X)[:, 1] > cut
    assert (blend.predict(X) == expected).all()
    cli("predict", tmp_path / "b.json", tmp_path / "t.csv", "--out", tmp_path / "p.csv")
    assert (pd.read_csv(tmp_path / "p.csv")["prediction"] == expected).all()


def test_the_error_certificate_is_for_the_threshold_which_held_rows_do_not_choose(chances):
    X, y = chances()
    X += np.random.default_rng(0).uniform(0, 0.01, X.shape)  # so that only held rows match below
    blend = BlendClassifier(threshold="f1", holdout=0.5).fit(X, y)
    held = np.isclose(blend.cv_predictions_, blend.predict_proba(X)[:, 1], rtol=1e-13, atol=0)
    assert held.sum() == 300
    wrong = np.sum(blend.predict(X[held]) != y[held])
    delta = blend._result.spent["error rate"]
    assert blend.error_certificate_.upper == pytest.approx(
        stats.beta.ppf(1 - delta, wrong + 1, 300 - wrong)
    )
    assert blend.accuracy_ == pytest.approx(1 - wrong / 300)
    assert blend.threshold_ == BlendClassifier(threshold="f1").fit(X[~held], y[~held]).threshold_


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
def test_too_few_rows_for_a_threshold_or_a_metric(fit, chances):
    text = fit(*chances(30), "--threshold", "f1", "--metric", "auc")
    assert "The threshold stays at 0.5" in text
    assert "too few here for an interval" in text
    assert "nan" not in text.lower().split()


@pytest.mark.parametrize("threshold", ["auc", 1.5, float("nan")])
def test_a_threshold_that_makes_no_sense(chances, threshold):
    with pytest.raises(InputError, match="threshold"):
        BlendClassifier(threshold=threshold).fit(*chances())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric", "rmse", "auc"], "Choose from 'rmse', 'mse', 'r2'"),
        (["--threshold", "0.3"], "for the probabilities of two classes"),
        (["--by", "m0"], "more than 200 distinct values"),
        (["--by", "nowhere"], "nowhere"),
    ],
)
def test_refusals(fit, numbers, flags, message):
    assert message in fit(*numbers(), *flags, status=2)


def segmented(numbers):
    """Model 3 is the worst, bar in one segment, where it is nearly exact."""
    X, y = numbers(600)
    names = np.array(["7", "007", "NA", ""], dtype=object)[np.arange(600) % 4]
    names[:3] = "=tiny"
    X[names == "007", 3] = y[names == "007"] + 0.1 * X[names == "007", 0]
    return X, y, names


@pytest.mark.parametrize("grouped", [False, True])
def test_segments_keep_their_names_and_a_worse_one_stands_out(fit, numbers, grouped):
    X, y, names = segmented(numbers)
    groups = np.arange(600) % 150
    flags = ["--baseline", "m3", "--by", "region", *["--group", "id"] * grouped]
    found = fit(
        X,
        y,
        *flags,
        "--json",
        region=[" =tiny ", *names[1:]],
        id=groups if grouped else np.arange(600),
    )
    assert "region" not in found["left_out"]
    segments = {entry["name"]: entry for entry in found["segments"]}
    ours = BlendRegressor().fit(X, y, groups=groups if grouped else None).cv_predictions_
    for name in set(names):
        entry, rows = segments.pop(name or "(blank)"), names == name
        assert entry["rows"] == rows.sum()
        assert entry["blend"] == pytest.approx(np.mean((ours - y)[rows] ** 2))
        assert entry["rival"] == pytest.approx(np.mean((X[:, 3] - y)[rows] ** 2))
        assert (entry["worse"], entry["low"] is None) == (name == "007", name == "=tiny")
    assert not segments


def test_a_worse_segment_comes_first_and_numbered_segments_are_no_model(fit, numbers):
    X, y, names = segmented(numbers)
    lines = fit(X, y, "--baseline", "m3", "--by", "g", g=5 + (names == "007")).splitlines()
    header = next(k for k, line in enumerate(lines) if line.split()[:2] == ["g", "rows"])
    assert lines[header + 1].split()[0] == "6"
    assert lines[header + 1].endswith("WORSE")
    assert sum(line.split()[:1] == ["g"] for line in lines) == 1


def test_each_fold_is_shown(fit, numbers):
    X, y = numbers()
    flags = ["--fold", "fold", "--method", "convex", "--baseline", "m1", "--json"]
    found = fit(X, y, *flags, fold=np.arange(400) % 4)
    assert [entry["rows"] for entry in found["segments"]] == [100] * 4
    assert np.mean([entry["blend"] for entry in found["segments"]]) == pytest.approx(
        found["estimate"]
    )
    assert found["improvement"]["rival"] == "m1"


def test_a_streamed_table_gives_exact_segments_and_sampled_metrics(fit, numbers, monkeypatch):
    X, y, names = segmented(numbers)
    flags = ["--by", "region", "--metric", "rmse", "mae", "--json"]
    whole = fit(X, y, *flags, region=names)
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0)
    monkeypatch.setattr(tally, "_STREAMED_ROWS", 300)
    streamed = fit(X, y, *flags, region=names)
    assert streamed["segments"] == [pytest.approx(entry) for entry in whole["segments"]]
    assert 250 < streamed["metrics_sampled_rows"] < 350
    assert whole["metrics_sampled_rows"] is None
