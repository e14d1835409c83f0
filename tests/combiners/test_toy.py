"""A new kind of blend is one file and one line: this one shifts the plain blend by a constant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from combiner_support import numbers
from core_support import named
from shipping_support import in_python, in_sqlite

from pacblend import BlendRegressor, load
from pacblend._combiners import METHODS
from pacblend._combiners.base import Plain, RowCombiner, Stage
from pacblend._data import files
from pacblend._formula import weighted_sum
from pacblend._types import Floats


@dataclass(frozen=True, eq=False)
class ShiftStage(Stage):
    kind = "toy-shift"
    weights: Floats
    shift: float

    def predict(self, predictions, context=None):
        return predictions @ self.weights + self.shift

    def formula(self, models, context):
        return [weighted_sum(self.weights, [cells[0] for cells in models], self.shift)]

    def cap(self, caps):
        return caps.shifted(self.weights, self.models, abs(self.shift))


class Shift(RowCombiner):
    name = "shift"

    def stage(self, rows, start):
        shift = np.median(rows.y - rows.predictions @ start.weights) if len(rows) else 0.0
        return ShiftStage(np.arange(len(start.weights)), start.weights, float(shift))


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(METHODS, "auto", (Plain(), Shift()))


def biased(n, seed=0):
    predictions, y = numbers(n, seed=seed)
    return pd.DataFrame(named(predictions + 1.5)), y


def test_it_is_certified_and_estimated():
    blend, (X, y) = BlendRegressor("auto", y_range=(0, 20)).fit(*biased(3000)), biased(20_000, 1)
    risk = np.mean(np.square(blend.predict(X) - y))
    assert blend.corrected_
    assert risk < 0.6 * np.mean(np.square(X.to_numpy() @ blend.weights_ - y))
    assert risk < blend.certificate_.upper < 3 * risk
    assert blend.estimate_ == pytest.approx(risk, rel=0.1)


def test_it_is_streamed_saved_and_exported(cli, tmp_path, monkeypatch):
    X, y = biased(1000)
    X.assign(y=y).to_parquet(table := tmp_path / "t.parquet", row_group_size=300)
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0)
    saved = tmp_path / "blend.json"
    assert cli("fit", table, "--target", "y", "--method", "auto", "--out", saved)[0] == 0
    expected = BlendRegressor("auto").fit(X, y).predict(X)
    assert load(saved).corrected_
    np.testing.assert_allclose(load(saved).predict(X), expected)
    for to, run in (("sqlite", in_sqlite), ("python", in_python)):
        code = cli("export", saved, "--to", to, "--table", "scores")[1]
        np.testing.assert_allclose(run(code, X)["prediction"].astype(float), expected)
