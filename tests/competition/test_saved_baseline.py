"""Yesterday's blend as today's baseline."""

import json

import numpy as np
import pandas as pd
import pytest

from pacblend import BlendClassifier, BlendRegressor, InputError, PacblendWarning


def rows(seed, n=1500):
    rng = np.random.default_rng(seed)
    y = rng.uniform(size=n)
    return pd.DataFrame(y[:, None] + rng.normal(0, 0.1, (n, 3)), columns=["a", "b", "new"]), y


def test_it_is_the_same_as_its_predictions():
    (X, y), (later, y_later) = rows(0), rows(1)
    earlier, groups = BlendRegressor().fit(X[["b", "a"]], y), np.arange(len(y)) % 500
    found, expected = (
        BlendRegressor().fit(later, y_later, baseline=baseline, groups=groups)
        for baseline in (earlier, earlier.predict(later))
    )
    assert found.gain_.lower == expected.gain_.lower
    assert found.improvement_.share == expected.improvement_.share


def test_its_classes_are_matched_by_label():
    def table(seed):
        X, y = rows(seed)
        return X.clip(0, 1), np.where(np.random.default_rng(seed + 9).random(len(y)) < y, "u", "v")

    (X, y), (later, y_later) = table(0), table(1)
    earlier = BlendClassifier(classes=["v", "u"]).fit(X[["a", "b"]], y)
    both = pd.concat([later[["a", "b"]], 1 - later["new"]], axis=1)
    found = BlendClassifier().fit(both[["new", "a", "b"]], y_later, baseline=earlier)
    brier = np.mean(np.square(earlier.predict_proba(later)[:, 1] - (y_later == "u")))
    assert found.estimate_ / (1 - found.improvement_.share) == pytest.approx(brier)
    with pytest.raises(InputError, match="predicts the probabilities of 'v', 'u'"):
        BlendRegressor().fit(*rows(1), baseline=earlier)


def test_rows_that_it_was_fitted_on_certify_no_gain():
    (X, y), (more, y_more) = rows(0), rows(1)
    earlier = BlendRegressor().fit(X[["a", "b"]], y)
    grown, order = pd.concat([X[-300:], more], ignore_index=True), np.arange(1800)[::-1]
    with pytest.warns(PacblendWarning, match="flatters"):
        found = BlendRegressor().fit(
            grown.iloc[order].astype("float32"), np.r_[y[-300:], y_more][order], baseline=earlier
        )
    assert found.gain_ is None
    assert found.certificate_ is not None
    assert found.improvement_.named


@pytest.mark.parametrize("same_rows", [False, True])
def test_the_command_takes_a_saved_blend(same_rows, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in (("old.csv", rows(0)), ("new.csv", rows(0 if same_rows else 1))):
        X.assign(y=y).to_csv(name, index=False)
    cli("fit", "old.csv", "--target", "y", "--ignore", "new", "--out", "old.json")
    command = ["fit", "new.csv", "--target", "y", "--baseline", "old.json", "--ignore", "a"]
    found = json.loads(cli(*command, "--json")[1])
    assert found["improvement"]["rival"] == "old.json"
    assert (found["gain"] is None) == ("flatters" in cli(*command)[1]) == same_rows
