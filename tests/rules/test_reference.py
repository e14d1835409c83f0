import json
from pathlib import Path

import numpy as np
import pytest

from pacblend import rules

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "estimators.json").read_text())
CASES = [case for case in REFERENCE["cases"] if case["name"] in rules.__all__]


def check(result, expected):
    for key, value in expected.items():
        if key == "per_lam":
            for found, wanted in zip(result.per_lam, value, strict=True):
                check(found, wanted)
        else:
            np.testing.assert_allclose(getattr(result, key), value, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_plain_functions_match_the_reference_values(case):
    check(getattr(rules, case["name"])(**case["inputs"]), case["expected"])


def test_every_plain_function_has_a_reference_value():
    assert {case["name"] for case in CASES} == {name for name in rules.__all__ if name.islower()}
