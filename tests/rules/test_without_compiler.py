"""Every compiled loop of the rules and the samplers, where numba cannot compile or cannot cache."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import pacblend

FITS = """
import json
import numpy as np
from pacblend import BlendRegressor, linear, rules
from pacblend.linear._gibbs_sampler import gibbs_mean

rng = np.random.default_rng(0)
y = rng.uniform(-0.5, 0.5, 40)
G = y[:, None] + rng.uniform(-1, 1, (40, 2)) * [0.1, 0.5]
methods = rules.Mixture([1, 0]), rules.Mixture(eta=1e4), "indirect-mixture", "mirror-descent"
exact = [BlendRegressor(m, y_range=(-1, 1)).fit(G, y).predict(G[:2]).tolist() for m in methods]
points = [[1, 0], [0, 1], [1e3, 0]]  # the last makes a product overflow
exact.append(linear.truncation_posterior(G, y, points, 1.0).weights[:2].tolist())


def sampled(*regions):
    gram, moment = G.T @ G / 40, y @ G / 40
    return [gibbs_mean(gram, moment, 1e5, r, rng, 100).mean.tolist() for r in regions]


REGIONS = linear.Box(), linear.L1Ball(), linear.L2Ball(), linear.Simplex()
"""


def run(then, folder, **settings):
    paths = os.pathsep.join([os.path.dirname(pacblend.__path__[0]), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths} | settings
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", FITS + then]
    ran = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


@pytest.fixture(scope="module")
def compiled():
    names = {}
    exec(FITS, names)
    return names


def test_plain_python_gives_the_compiled_answers(compiled, tmp_path):
    then = "print(json.dumps([exact, sampled(*REGIONS)]))"
    exact, sampled = run(then, tmp_path, NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(exact, compiled["exact"], atol=1e-12)
    np.testing.assert_allclose(sampled, compiled["sampled"](*compiled["REGIONS"]), atol=0.005)


def test_no_cache_is_needed(compiled, tmp_path):
    # numba may look only in NUMBA_CACHE_DIR, and a file stands where that folder would go.
    (tmp_path / "file").touch()
    exact = run(
        "import pacblend.linear._line_kernels; print(json.dumps(exact))",
        tmp_path,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )
    np.testing.assert_allclose(exact, compiled["exact"], atol=1e-12)
