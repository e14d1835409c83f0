"""Time of RobustLinearRegression against HuberRegressor, at 100,000 rows and 50 features."""

from functools import partial

import numpy as np
from common import best_time, record, synthetic
from sklearn.linear_model import HuberRegressor

from pacblend.linear import RobustLinearRegression

N, D = 100_000, 50


def problems():
    yield "correlated columns", *synthetic(N, D)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, D))
    signal = X @ rng.normal(size=D)
    yield "Gaussian", X, signal + rng.normal(size=N)
    yield "Student t, 2.5", X, signal + rng.standard_t(2.5, N)
    yield "log-normal", X, signal + rng.lognormal(0, 1.5, N)
    yield "three gross rows", X, signal + rng.normal(size=N) + 1e6 * (np.arange(N) < 3)
    X = np.column_stack([X[:, :-1], X[:, 0] + X[:, 1]])
    yield "a collinear column", X, X @ rng.normal(size=D) + rng.standard_t(2.5, N)


if __name__ == "__main__":
    results = {}
    for name, X, y in problems():
        ours = best_time(partial(RobustLinearRegression().fit, X, y))
        huber = best_time(partial(HuberRegressor().fit, X, y))
        results[name] = {"seconds": ours, "huber_seconds": huber, "speedup": huber / ours}
        print(f"{name:18} {ours:.3f} s against {huber:.3f} s: {huber / ours:.1f} times as fast")
    record("linear_speed", results)
