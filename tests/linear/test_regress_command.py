import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from pacblend import InputError, RobustLinearRegression, load
from pacblend._report.influence import plot_influence


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(80), "age": rng.normal(40, 9, 80), "size": rng.random(80)})
    frame["cost"] = 3 * frame.age - 5 * frame["size"] + rng.uniform(-1, 1, 80)
    frame.loc[15, "cost"] = 99_999
    return frame.assign(town="Leeds")


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "costs.csv", index=False)
    return tmp_path / "costs.csv"


def test_text_names_rows_as_the_file_does(cli, table):
    table.write_text("Costs by patient\n\n" + table.read_text())
    status, out, _ = cli("regress", table, "--target", "Cost")
    assert status == 0
    assert "least squares" in out
    assert "Left out 'town': text" in out
    assert any("line 19" in line and "dropped" in line for line in out.splitlines())


def test_columns_left_out_for_one_reason_share_a_line(cli, table):
    out = cli("regress", table, "--target", "cost", "--features", "age")[1]
    (line,) = (line for line in out.splitlines() if "not named in --features" in line)
    assert "'size'" in line
    assert "'town'" in line


def test_json_matches_the_estimator(cli, table, frame):
    flags = ["--features", "age", "--penalty", 0.5, "--no-intercept", "--json"]
    result = json.loads(cli("regress", table, "--target", "cost", *flags)[1])
    model = RobustLinearRegression(fit_intercept=False, penalty=0.5).fit(frame[["age"]], frame.cost)
    assert result["coefficients"] == {"age": pytest.approx(model.coef_[0])}
    assert result["least_squares"]["coefficients"]["age"] == pytest.approx(
        *model.least_squares_coef_
    )
    assert [row["row"] for row in result["downweighted"]] == list(model.downweighted_)
    assert result["left_out"]["size"] == "not named in --features"


def test_predict_applies_the_saved_model(cli, table, frame, tmp_path):
    saved, plot = tmp_path / "model.json", tmp_path / "influence.svg"
    assert cli("regress", table, "--target", "cost", "--out", saved, "--plot", plot)[0] == 0
    assert "line 17" in plot.read_text()
    frame[["size", "age"]].to_csv(table, index=False)
    status, out, err = cli("predict", saved, table)
    assert (status, err) == (0, "")
    expected = RobustLinearRegression().fit(frame[["age", "size"]], frame.cost).predict(frame)
    assert_allclose(pd.read_csv(io.StringIO(out)).prediction, expected)
    with pytest.raises(InputError, match="not saved"):
        plot_influence(load(saved))


def test_collinear_columns_are_pointed_out(cli, frame, table):
    frame.assign(months=12 * frame.age).to_csv(table, index=False)
    assert "Only 3 of the 4 terms" in cli("regress", table, "--target", "cost")[1]


def test_a_missing_cell_is_refused_with_its_place(cli, frame, table):
    frame.assign(age=frame.age.where(frame.id != 4)).to_csv(table, index=False)
    status, out, err = cli("regress", table, "--target", "cost")
    assert (status, out) == (2, "")
    assert "line 6" in err
    assert "'age'" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ignore", "age", "size"], "--features names"),
        (["--features", "cost"], "cannot be in --features"),
        (["--penalty=-1"], "penalty"),
        (["--plot", "influence.bmp"], ".png"),
    ],
)
def test_mistakes(cli, table, flags, message):
    status, out, err = cli("regress", table, "--target", "cost", *flags)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("n", [50, 50_000])
def test_the_plot_shows_influence_before_and_after(n):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 2)), rng.normal(size=n) + 1e4 * (np.arange(n) == 9)
    model = RobustLinearRegression().fit(X, y)
    ordinary, before, after = plot_influence(model, Figure().subplots()).lines
    rows = model.downweighted_
    assert len(ordinary.get_xdata()) <= 20_000
    assert_allclose(before.get_xydata().T, [rows, model.influence_[rows]])
    assert_allclose(after.get_ydata() / before.get_ydata(), model.row_weights_[rows])
