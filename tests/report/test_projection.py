"""Projections against real fits on ten times the rows."""

import numpy as np
import pytest

from pacblend import BlendClassifier, BlendRegressor
from pacblend._report.outlook import projections
from pacblend._result.result import result_of

RANGE = {"y_range": (0, 1)}
CASES = {
    "range": (BlendRegressor, RANGE),
    "no range": (BlendRegressor, {}),
    "coverage": (BlendRegressor, {"coverage": 0.98}),
    "classical": (BlendRegressor, RANGE | {"method": "convex"}),
    "classical, absolute": (BlendRegressor, RANGE | {"method": "uniform", "loss": "absolute"}),
    "holdout": (BlendRegressor, RANGE | {"holdout": 0.5}),
    "brier": (BlendClassifier, {}),
    "vote": (BlendClassifier, {"loss": "vote"}),
    "classical vote": (BlendClassifier, {"loss": "vote", "method": "uniform"}),
    "held-out vote": (BlendClassifier, {"loss": "vote", "holdout": 0.5}),
}


def fit(draw, kind, parameters, rows):
    X, y = draw(rows, seed=rows)
    if kind is BlendClassifier:
        X, y = (X > 0.5).astype(int) if parameters.get("loss") == "vote" else X, 1 * (y > 0.5)
    return kind(**parameters).fit(X, y)


@pytest.mark.parametrize(("kind", "parameters"), CASES.values(), ids=CASES)
def test_ten_times_the_rows(draw, kind, parameters):
    small = fit(draw, kind, parameters, 2000)
    claim = small.certificate_
    now, later = projections(result_of(small), [claim.rows, 10 * claim.rows])[claim.coverage]
    coverage = {} if claim.coverage == 1 else {"coverage": claim.coverage}
    real = fit(draw, kind, parameters | coverage, 20_000).certificate_.upper
    assert now == pytest.approx(claim.upper, rel=1e-6)
    assert later == pytest.approx(real, rel=0.15)
    assert later < now


@pytest.mark.parametrize("rows", [2000, 30_000], ids=["all rows watched", "a sample watched"])
def test_less_coverage(draw, rows):
    blend = fit(draw, BlendRegressor, RANGE, rows)
    curves = projections(result_of(blend), [rows, 5 * rows, 100 * rows])
    assert curves[1][0] == pytest.approx(blend.certificate_.upper, rel=1e-6)
    for coverage in 0.99, 0.9:
        real = fit(draw, BlendRegressor, RANGE | {"coverage": coverage}, rows).certificate_
        assert curves[coverage][0] == pytest.approx(real.upper, rel=0.15)
    table = np.array(list(curves.values()))
    assert (np.diff(table, axis=0) <= 0).all()
    assert (np.diff(table, axis=1) < 0).all()
