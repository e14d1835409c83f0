import io
import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table, write_csv
from hypothesis import given
from hypothesis import strategies as st

from pacblend import BlendClassifier, BlendRegressor, _text, rules


@pytest.fixture
def data(tmp_path):
    predictions, y = table()
    predictions[:, 4] = y + 2 * (predictions[:, :4].mean(axis=1) - y) + (predictions[:, 0] - y)
    columns = {"": np.arange(600), "y": y, "id": np.arange(600)} | named(predictions)
    return write_csv(tmp_path / "t.csv", columns), predictions, y


def fitted(cli, *arguments):
    status, out, err = cli("fit", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def predicted(cli, *arguments):
    status, out, err = cli("predict", *arguments)
    assert status == 0, err
    return pd.read_csv(io.StringIO(out), engine="pyarrow")


def test_fit_and_predict_equal_the_library(cli, data, tmp_path):
    path, predictions, y = data
    blend = BlendRegressor(y_range=(-0.5, 4), delta=0.1, random_state=3).fit(predictions, y)
    result = fitted(
        cli,
        path,
        "--target",
        "Y",
        "--range",
        -0.5,
        4,
        "--delta",
        0.1,
        "--seed",
        3,
        "--out",
        tmp_path / "b.json",
    )
    assert list(result["weights"].values()) == pytest.approx(blend.weights_.tolist())
    assert result["certificate"]["upper"] == pytest.approx(blend.certificate_.upper)
    assert set(result["left_out"]) == {"Unnamed: 0", "id"}
    needed = {f"m{name[1:]}": predictions[:, int(name[1:])] for name in blend.used_models_}
    pd.DataFrame(needed).to_parquet(tmp_path / "new.parquet")
    found = predicted(cli, tmp_path / "b.json", tmp_path / "new.parquet")
    assert list(found) == ["prediction"]
    np.testing.assert_allclose(found["prediction"], blend.predict(predictions))


def test_the_text_states_the_bound_rounded_up(cli, data):
    certificate = fitted(cli, data[0], "--target", "y")["certificate"]
    out = cli("fit", data[0], "--target", "y", "--details")[1]
    share, rmse = map(
        float,
        re.search(r"95% confidence, on the best (.*)% .* RMSE is at most (\S+)", out).groups(),
    )
    assert 0 <= rmse - math.sqrt(certificate["upper"]) < 1e-3
    assert 0 <= certificate["coverage"] - share / 100 < 1e-3
    assert "no model was trained or tuned" in out
    assert "'id' (an id)" in out


@given(st.floats(1e-300, 1e300), st.floats(1e-9, 1, exclude_max=True))
def test_printed_numbers_round_away_from_the_claim(value, share):
    up, down = (float(text(value).replace(",", "")) for text in (_text.round_up, _text.round_down))
    assert value * 0.998 <= down <= value <= up <= value * 1.002
    assert float(_text.percent_down(share)[:-1]) <= 100 * share * (1 + 1e-15)


@pytest.mark.parametrize("method", ["signed", *rules.RULES])
def test_every_method_saves_what_it_fitted(cli, tmp_path, method):
    predictions, y = table(60, 3)
    path = write_csv(tmp_path / "t.csv", {"y": y} | named(predictions))
    arguments = (
        path,
        "--target",
        "y",
        "--method",
        method,
        "--holdout",
        0.4,
        "--out",
        tmp_path / "b.json",
    )
    assert "95% confidence" in cli("fit", *arguments)[1]
    assert fitted(cli, *arguments)["certificate"]["rows"] == 24
    expected = BlendRegressor(method, holdout=0.4).fit(predictions, y).predict(predictions)
    np.testing.assert_allclose(
        predicted(cli, tmp_path / "b.json", path)["prediction"], expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit {t}", "--target"),
        ("fit --target y", "Name the table"),
        ("fit {t}x --target y", "t.csvx"),
        ("fit {t} --target yy", "Did you mean 'y'"),
        ("fit {t} --target y --delta much", "--delta"),
        ("fit {t} --target y --range 0.5 1", "t.csv, line 3, column 'y'"),
        ("fit {t} --target y --loss brier --range 0 1", "--range does not go"),
        ("fit {t} --target y --out {t}", "also an input"),
        ("fit {t} --target y --out {t}.d/b.json", "no such folder"),
        ("fit {t} --target y --baseline y", "another role"),
        ("fit {t} --target y --baseline m0 --method star", "--holdout"),
        ("fit {t} --target y --method star --scheduler unused", "cannot run on a cluster"),
        ("predict {t} {t}", "not a saved blend"),
        ("predict {t}.json {t}", "No such file"),
        ("blend {t}", "blend"),
    ],
)
def test_mistakes_get_one_plain_message(cli, data, arguments, message):
    status, out, err = cli(*arguments.format(t=data[0]).split())
    assert (status, out) == (2, "")
    assert err.count("Error: ") == 1
    assert message in err


def test_names_stay_text_in_the_terminal(cli, tmp_path):
    predictions, y = table(d=2)
    columns = {"y": y, "[red]a[/]": predictions[:, 0], "b\x1b[2J": predictions[:, 1]}
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    out = cli("fit", tmp_path / "t.parquet", "--target", "y")[1]
    assert "[red]a[/]" in out
    assert "b\\x1b[2J" in out


def test_baseline_groups_and_out_of_fold(cli, tmp_path):
    predictions, y = table()
    groups = np.arange(600) % 120
    path = write_csv(tmp_path / "t.csv", {"y": y, "shop": groups} | named(predictions))
    result = fitted(
        cli, path, "--target", "y", "--group", "shop", "--baseline", "m4", "--ignore", "m4"
    )
    blend = BlendRegressor().fit(predictions[:, :4], y, groups=groups, baseline=predictions[:, 4])
    assert result["gain"]["lower"] == pytest.approx(blend.gain_.lower)
    result = fitted(cli, path, "--target", "y", "--models", "m0", "m1", "--out-of-fold")
    assert (list(result["weights"]), result["certificate"]) == (["m0", "m1"], None)


def test_files_are_joined_on_the_id(cli, tmp_path):
    predictions, y = table(d=2)
    ids, rng = np.array([f"{i:04}" for i in range(600)]), np.random.default_rng(0)
    files = [write_csv(tmp_path / "truth.csv", {"id": ids, "y": y})]
    for name, column in zip("ab", predictions.T, strict=True):
        order = rng.permutation(600)
        files.append(write_csv(tmp_path / f"{name}.csv", {"id": ids[order], "y": column[order]}))
    result = fitted(cli, *files, "--target", "y", "--id", "id", "--out", tmp_path / "b.json")
    blend = BlendRegressor().fit(predictions, y)
    assert result["weights"] == pytest.approx(dict(zip("ab", blend.weights_, strict=True)))
    found = predicted(cli, tmp_path / "b.json", *files[:0:-1], "--id", "id").sort_values("id")
    np.testing.assert_allclose(found["prediction"], blend.predict(predictions))


@pytest.mark.parametrize("form", ["binary", "words", "multiclass", "vote"])
def test_classification_tables_are_recognised(cli, tmp_path, form):
    probabilities, y = class_table(classes=2 if form in ("binary", "words") else 3)
    labels = np.array([0, 1] if form == "binary" else ["bad", "good", "other"])
    cells = {"multiclass": probabilities, "vote": labels[probabilities.argmax(axis=2)]}.get(
        form, probabilities[:, :, 1]
    )
    columns = (
        named(cells)
        if cells.ndim == 2
        else {f"m{j}:{labels[k]}": cells[:, j, k] for j, k in np.ndindex(4, 3)}
    )
    path = write_csv(tmp_path / "t.csv", {"y": labels[y]} | columns)
    status, out, err = cli("fit", path, "--target", "y", "--json", "--out", tmp_path / "b.json")
    assert status == 0, err
    assert "The table looks like" in err
    blend = BlendClassifier(loss="vote" if form == "vote" else "brier").fit(cells, labels[y])
    assert json.loads(out)["certificate"]["upper"] == pytest.approx(blend.certificate_.upper)
    found = predicted(cli, tmp_path / "b.json", path)
    np.testing.assert_array_equal(found["prediction"], blend.predict(cells))
    np.testing.assert_allclose(
        found[f"probability:{labels[1]}"], blend.predict_proba(cells)[:, 1], atol=1e-12
    )
    assert "Estimated accuracy" in cli("fit", path, "--target", "y", "--details")[1]
    if form == "binary":
        assert fitted(cli, path, "--target", "y", "--loss", "squared")["loss"] == "squared"


def test_absent_cells_need_the_flag_and_the_rule_is_saved(cli, tmp_path):
    predictions, y = table()
    predictions[[3, 9], 1] = np.nan
    pd.DataFrame({"y": y} | named(predictions)).to_csv(path := tmp_path / "t.csv", index=False)
    assert re.search(r"line 5, column 'm1'", cli("fit", path, "--target", "y")[2])
    fitted(cli, path, "--target", "y", "--absent", "mean", "--out", tmp_path / "b.json")
    expected = BlendRegressor(absent="mean").fit(predictions, y).predict(predictions)
    np.testing.assert_allclose(predicted(cli, tmp_path / "b.json", path)["prediction"], expected)


def test_a_dash_reads_standard_input(cli, data, tmp_path, monkeypatch):
    path, saved = data[0], tmp_path / "blend.json"

    def piped(*arguments):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        return arguments

    weights = fitted(cli, *piped("--target", "y", "--out", saved, "-"))["weights"]
    assert weights == fitted(cli, path, "--target", "y")["weights"]
    assert predicted(cli, *piped(saved, "-")).equals(predicted(cli, saved, path))
    status, _, err = cli("fit", path, "--target", "y", "--out", "-")
    assert status == 2
    assert "cannot be an option's value" in err


def test_the_help_says_what_each_command_does(cli):
    status, printed, _ = cli("--help")
    assert status == 0
    assert re.search(r"fit +Choose a blend.*regress +Fit least squares", printed, re.S)
