"""What `pacblend fit` prints by default, and with --details."""

from pathlib import Path

import numpy as np
import pytest

from pacblend import BlendRegressor

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def fit(cli, tmp_path):
    def run(table, y, *flags):
        table.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
        status, out, err = cli("fit", tmp_path / "t.csv", "--target", "y", *flags)
        assert status == 0, err
        return out

    return run


def test_the_first_example_takes_one_screen_and_details_keep_the_rest(cli):
    command = "fit", EXAMPLES / "diamonds.csv", "--target", "price"
    brief, full = cli(*command)[1], cli(*command, "--details")[1]
    parts = ["Ship the blend", "interval", "RMSE without it", "Certificate:", "Left out"]
    assert sorted(parts, key=brief.index) == parts
    assert len(brief.split()) <= 150
    assert "Plain mean" in full
    assert "Assumes:" in full


def test_out_of_fold_rows_get_no_advice_to_ship_and_trust_shows_what_it_confirms(fit, draw):
    X, y = draw(2000)
    flags = "--fold", "fold", "--baseline", "gamma"
    text = fit(X.assign(fold=np.arange(2000) % 4), y, *flags)
    assert "Ship" not in text
    assert "--test" in text
    assert len(text.split()) <= 150
    assert "early stopping" in fit(X.assign(fold=np.arange(2000) % 4), y, *flags, "--details")
    trusted = fit(X.assign(fold=np.arange(2000) % 4), y, *flags, "--trust-folds")
    assert "early stopping" in trusted
    assert "Ship" not in trusted


def test_every_model_is_listed_or_counted(fit, draw):
    X, y = draw(names=[f"m{j}" for j in range(14)])
    brief, full = (fit(X, y, "--max-models", 2, *flags) for flags in ([], ["--details"]))
    assert "and 8 more" in brief
    assert all(f"  {name} " in full for name in X)


def test_a_second_metric_that_is_worse_is_said_beside_the_decision(fit, draw):
    rng = np.random.default_rng(0)
    X, _ = draw(3000, ["median", "mean"])
    scale = rng.uniform(5, 20, 3000)
    X = X.assign(median=scale, mean=scale * np.exp(0.5))
    text = fit(X, scale * rng.lognormal(0, 1, 3000), "--baseline", "median", "--metric", "rmse,mae")
    assert text.splitlines()[2] == "By MAE it is worse than 'median'."


@pytest.mark.parametrize("seen", [["alpha"], ["alpha", "beta"]])
def test_a_model_that_has_seen_its_rows_is_named_beside_the_decision(fit, draw, seen):
    X, y = draw(names=["alpha", "beta", *"cdef"])
    assert not any("implausibly" in note for note in BlendRegressor().fit(X, y).notes_)
    X[seen] = 0.37 * X[seen] + 0.63 * y[:, None]  # as a forest does on its training rows
    line = fit(X, y).splitlines()[2]
    assert "implausibly far ahead" in line
    assert all(repr(name) in line for name in seen)
