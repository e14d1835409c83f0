"""Values computed independently in 40-digit arithmetic."""

import doctest
import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pacblend import InputError, bounds


def cases(file, names=None):
    document = json.loads((Path(__file__).parents[1] / "reference" / file).read_text())
    tolerance = {key: document["tolerance"][key] for key in ("rtol", "atol")}
    return [
        pytest.param(case, tolerance, id=case["name"])
        for case in document["cases"]
        if names is None or case["name"] in names
    ]


@pytest.mark.parametrize(
    ("case", "tolerance"),
    cases("bounds.json") + cases("estimators.json", ("gibbs_weights", "mcallester_minimiser")),
)
def test_reference_case(case, tolerance):
    function, expected = getattr(bounds, case["name"]), case["expected"]
    if "error" in expected:
        with pytest.raises(InputError, match="must be below"):
            function(**case["inputs"])
        return
    result = function(**case["inputs"])
    for key, value in expected.items():
        found = result if key == "value" else getattr(result, key)
        assert key == "weights" or type(found) is float
        np.testing.assert_allclose(found, value, **tolerance)


def test_docstring_examples():
    modules = {getattr(bounds, name).__module__ for name in bounds.__all__}
    results = [doctest.testmod(importlib.import_module(module)) for module in modules]
    assert sum(result.attempted for result in results) > 5
    assert not any(result.failed for result in results)


def test_import_is_light():
    heavy = "{'sklearn', 'matplotlib', 'numba', 'scipy.stats', 'scipy.optimize'}"
    code = f"import sys, pacblend.bounds; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
