"""certify speaks of exactly the predictor that it is given, or says how it differs."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from core_support import class_table, covered_mean, named, table, write_csv

from pacblend import BlendClassifier, BlendRegressor, InputError, PacblendWarning, certify, load

WEIGHTS = [0.1, 0.2, 0.7, 0, 0]


@pytest.mark.parametrize("shortfall", [9e-13, 1e-3])
def test_weights_that_nearly_sum_to_one_are_rescaled(shortfall):
    rng = np.random.default_rng(0)
    y = 1.7e12 + rng.uniform(0, 1e6, 12_000)
    X = y[:, None] + rng.normal(size=(len(y), 3))
    with pytest.warns(PacblendWarning, match="rescaled weights"):
        found = certify(X[:2000], y[:2000], [0.5, 0.25, 0.25 - shortfall])
    losses = (found.blend.predict(X[2000:]) - y[2000:]) ** 2
    assert math.fsum(found.blend.weights_) == pytest.approx(1, abs=3e-16)
    assert covered_mean(losses, found.certificate.coverage) < found.certificate.upper < 0.6


def test_fresh_rows_certify_the_shortfall_as_it_is():
    X, y = table()
    found = certify(X + 1e12, y + 1e12, [1 - 9e-13, 0, 0, 0, 0], fresh=True)
    assert found.estimate == pytest.approx(np.mean((X[:, 0] - 0.9 - y) ** 2), rel=1e-3)


@pytest.mark.parametrize(
    "columns", [None, range(5), [4, 3, 2, 1, 0], [10, 20, 30, 40, 50], "abcde"]
)
def test_weights_and_a_prior_are_matched_by_label(columns):
    X, y = table()
    prior = [1, 2, 3, 4, 5]
    right = certify(X, y, WEIGHTS, prior=prior).certificate.upper
    labels = list(columns or range(5))
    cells = X if columns is None else pd.DataFrame(X, columns=labels)
    weights, prior = (pd.Series(v, labels).sort_values(ascending=False) for v in (WEIGHTS, prior))
    for form in (lambda given: given, dict):
        found = certify(cells, y, form(weights), prior=form(prior))
        assert found.certificate.upper == pytest.approx(right)
        np.testing.assert_allclose(found.blend.predict(cells), X @ WEIGHTS)


@pytest.mark.parametrize("columns", [range(5), [4, 3, 2, 1, 0]])
def test_a_fitted_blend_finds_its_columns_as_it_does_to_predict(columns):
    X, y = table()
    frame = pd.DataFrame(X, columns=columns)
    blend = BlendRegressor().fit(frame[:300], y[:300])
    found = certify(frame.iloc[300:, ::-1], y[300:], blend, fresh=True)
    assert found.estimate == pytest.approx(np.mean((blend.predict(X[300:]) - y[300:]) ** 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": pd.Series([0.5, 0.5], ["m0", "m0"])}, "more than once"),
        ({"weights": pd.Series(WEIGHTS).sort_values()}, "the table's models are"),
        ({"weights": np.ma.masked_equal(WEIGHTS, 0)}, "finite"),
        ({"fresh": True, "prior": [1] * 5}, "no use for a prior"),
        ({"loss": "brier", "smoothing": 0.1}, "for the log loss"),
    ],
)
def test_nothing_is_dropped_in_silence(arguments, message):
    cube, y = class_table(d=5, classes=2)
    with pytest.raises(InputError, match=message):
        certify(pd.DataFrame(named(cube[:, :, 1])), y, **{"weights": WEIGHTS} | arguments)


def test_a_change_to_a_fitted_predictor_is_pointed_out():
    X, y = table()
    blend = BlendRegressor(y_range=(0, 1)).fit(X[:300], y[:300])
    for y_range, shown in (((-1, 2), r"\[-1, 2\]"), (None, "none")):
        with pytest.warns(PacblendWarning, match=rf"range is \[0, 1\], but here it is {shown}"):
            certify(X[300:], y[300:], blend, fresh=True, y_range=y_range)
    cube, y = class_table()
    blend = BlendClassifier(loss="log", smoothing=0.1).fit(cube[:300], y[:300])
    with pytest.warns(PacblendWarning, match="smoothing is 0.1, but here it is none"):
        certify(cube[300:], y[300:], blend, fresh=True, loss="brier")


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({"out_of_fold": True}, "out-of-fold"),
        ({"time_ordered": True}, "ordered in time"),
        ({"groups": np.arange(300) % 50}, "groups"),
    ],
)
def test_what_the_fit_knew_of_its_rows_is_not_forgotten(tmp_path, known, cause):
    X, y = table()
    BlendRegressor().fit(X[:300], y[:300], **known).save(tmp_path / "b.json")
    with pytest.raises(InputError, match=cause):
        certify(X[:300], y[:300], load(tmp_path / "b.json"))
    blend = load(tmp_path / "b.json")
    if cause != "out-of-fold":
        with pytest.raises(InputError, match=cause):
            certify(X[300:], y[300:], blend, fresh=True)
    assert certify(X[300:], y[300:], blend.weights_, fresh=True).certificate.unit == "row"


def test_new_rows_are_grouped_by_the_column_that_grouped_the_fit(cli, tmp_path):
    X, y = table()
    frame = pd.DataFrame(named(X)).assign(ward=[f"w{row // 6}" for row in range(600)], y=y)
    frame[:300].to_csv(tmp_path / "old.csv", index=False)
    frame[300:].to_csv(tmp_path / "new.csv", index=False)
    saved = tmp_path / "b.json"
    assert cli("fit", tmp_path / "old.csv", "--target=y", "--group=ward", "--out", saved)[0] == 0
    out = cli(
        "certify", tmp_path / "new.csv", "--target=y", "--weights", saved, "--fresh", "--json"
    )
    in_python = certify(frame[300:].drop(columns="y"), frame["y"][300:], load(saved), fresh=True)
    assert json.loads(out[1])["certificate"]["upper"] == pytest.approx(in_python.certificate.upper)
    assert (in_python.certificate.unit, in_python.certificate.rows) == ("group", 50)


def test_the_fitting_rows_are_not_taken_for_fresh():
    X, y = table()
    with pytest.raises(InputError, match="the rows that chose the weights"):
        certify(X[::-1], y[::-1], BlendRegressor().fit(X, y), fresh=True)


@pytest.mark.parametrize(
    "flags",
    [["--range", 0, 1], ["--quantile", 0.9], ["--absent", "mean", "--loss", "absolute"]],
    ids=str,
)
def test_a_printed_fit_is_certified_as_the_saved_one(cli, tmp_path, flags):
    X, y = table(noise=0.3)
    old, new = (write_csv(tmp_path / f"{k}.csv", {"y": y[k::2]} | named(X[k::2])) for k in (0, 1))
    saved, printed, first = (tmp_path / f"{name}.json" for name in ("saved", "printed", "first"))
    flags = [*flags, "--method", "progressive"]
    shown = json.loads(cli("fit", old, "--target", "y", *flags, "--json", "--out", saved)[1])
    printed.write_text(json.dumps(shown))
    first.write_text(json.dumps({k: shown[k] for k in shown.keys() - {"parameters", "sampling"}}))

    def certified(weights):
        status, out, err = cli(
            "certify", new, "--target=y", "--weights", weights, "--fresh", "--json"
        )
        assert status == 0, err
        return json.loads(out)["certificate"]

    assert certified(printed) == certified(saved)
    if "--quantile" not in flags:  # which the first release did not print
        assert certified(first) == certified(saved)


def test_a_saved_blend_finds_its_models_under_the_names_that_predict_accepts(cli, tmp_path):
    X, y = table(d=2)
    blend = BlendRegressor("signed").fit(pd.DataFrame(X[:300], columns=["oof_a", "oof_b"]), y[:300])
    blend.save(tmp_path / "b.json")
    new = write_csv(tmp_path / "t.csv", {"y": y[300:], "test_b": X[300:, 1], "test_a": X[300:, 0]})
    command = ["certify", new, "--target=y", "--weights", tmp_path / "b.json", "--fresh", "--json"]
    risk = np.mean((blend.predict(X[300:]) - y[300:]) ** 2)
    assert json.loads(cli(*command)[1])["estimate"] == pytest.approx(risk)
    assert "leave out --models" in cli(*command, "--models", "test_a")[2]


def test_a_fitted_threshold_is_part_of_what_is_certified():
    cube, y = class_table(classes=2)
    X = cube[:, :, 1]
    blend = BlendClassifier(loss="log", threshold=0.2).fit(X[:300], y[:300])
    found = certify(X[300:], y[300:], blend, fresh=True)
    np.testing.assert_array_equal(found.blend.predict(X), blend.predict(X))
    assert found.blend.accuracy_ == pytest.approx(blend.score(X[300:], y[300:]))
