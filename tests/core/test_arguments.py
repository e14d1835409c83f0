"""What each argument rests on, checked exactly: the parts of δ, and which rows each step reads."""

import math

import numpy as np
import pytest
from core_support import class_table, table
from scipy import stats

from pacblend import BlendClassifier, BlendRegressor, certify, compare
from pacblend._certify.budget import Budget
from pacblend._result.result import result_of

RANGE = {"y_range": (0, 1)}
BOTH_REGIONS = {"coverage": 0.00625, "gain's coverage": 0.00625, "risk": 0.01875, "gain": 0.01875}


def test_a_budget_cannot_be_overspent():
    budget = Budget(0.1, {"risk": 3, "gain": 1})
    assert (budget.spend("risk"), budget.spend("gain")) == pytest.approx((0.075, 0.025))
    with pytest.raises(RuntimeError, match="spent already"):
        budget.spend("gain")
    with pytest.raises(KeyError):
        budget.spend("a part that was forgotten")


@pytest.mark.parametrize(
    ("parameters", "baseline", "parts"),
    [
        (RANGE, None, {"risk": 0.05}),
        (RANGE, 0, {"risk": 0.025, "gain": 0.025}),
        ({}, None, {"coverage": 0.0125, "risk": 0.0375}),
        (RANGE | {"holdout": 0.5}, 0, {"risk": 0.025, "gain": 0.025}),
        ({"holdout": 0.5}, None, {"coverage": 0.0125, "risk": 0.0375}),
        (
            {"method": "convex"},
            None,
            {"coverage": 0.0125, "risk": 0.01875, "risk by pairs": 0.01875},
        ),
        ({}, 0, BOTH_REGIONS),
        ({"holdout": 0.5}, 0, BOTH_REGIONS),
        ({"coverage": 0.992}, 0, {"coverage": 0.0125, "risk": 0.01875, "gain": 0.01875}),
    ],
)
def test_the_parts_of_delta(parameters, baseline, parts):
    blend = BlendRegressor(**parameters).fit(*table(), baseline=baseline)
    assert result_of(blend).spent == pytest.approx(parts)


def test_a_baseline_halves_the_level_of_a_fresh_certificate():
    predictions, y = table()
    given = {"fresh": True, **RANGE}
    shared = certify(predictions, y, [0.2] * 5, baseline=4, **given).certificate
    assert (
        shared.upper == certify(predictions, y, [0.2] * 5, delta=0.025, **given).certificate.upper
    )


def test_the_error_rate_has_a_third_of_delta_beside_a_risk_and_a_gain():
    probabilities, y = class_table()
    found = certify(probabilities, y, [0.25] * 4, fresh=True, baseline=3, loss="brier")
    wrong = int((found.blend.predict(probabilities) != y).sum())
    exact = stats.beta.ppf(1 - 0.05 / 3, wrong + 1, len(y) - wrong)
    assert found.error_certificate.upper == pytest.approx(exact, rel=1e-6)


def test_a_paid_comparison_divides_delta_among_the_methods():
    predictions, y = table()
    found = compare(predictions, y, methods=["progressive", "best", "uniform"], pay=True, **RANGE)
    alone = BlendRegressor("progressive", delta=0.05 / 3, **RANGE).fit(predictions, y).certificate_
    assert found.blends["progressive"].certificate_.upper == pytest.approx(alone.upper)


@pytest.mark.parametrize("method", ["progressive", "convex"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_holdout_fits_on_some_rows_and_certifies_on_exactly_the_others(
    monkeypatch, method, grouped
):
    from pacblend._certify.fresh import FreshRows

    predictions, y = table(300)
    groups, seen, find = np.arange(300) // (3 if grouped else 1), [], FreshRows._find
    monkeypatch.setattr(
        FreshRows, "_find", lambda self, data, claim: seen.append(data) or find(self, data, claim)
    )
    more = {"groups": groups} if grouped else {}
    blend = BlendRegressor(method, holdout=0.4, **RANGE).fit(predictions, y, **more)
    held = np.isin(y, seen[0].rows.y)
    assert held.sum() == 120
    assert not set(groups[held]) & set(groups[~held])

    def on(rows):
        return {"groups": groups[rows]} if grouped else {}

    alone = BlendRegressor(method, **RANGE).fit(predictions[~held], y[~held], **on(~held))
    np.testing.assert_allclose(blend.weights_, alone.weights_, atol=1e-12)
    fresh = certify(predictions[held], y[held], alone, fresh=True, **on(held))
    assert blend.certificate_.upper == pytest.approx(fresh.certificate.upper)


@pytest.mark.parametrize("drawn", ["out_of_fold", "time_ordered"])
@pytest.mark.parametrize("parameters", [{}, {"holdout": 0.5}, {"method": "star"}])
def test_no_argument_for_independent_rows_accepts_others(drawn, parameters):
    probabilities, y = class_table(classes=2)
    blend = BlendClassifier(**parameters).fit(probabilities[:, :, 1], y, **{drawn: True})
    assert {blend.certificate_, blend.error_certificate_, blend.theorem_} == {None}
    assert math.isfinite(blend.estimate_)
    assert blend.notes_[0].startswith("There is no certificate, because the")
