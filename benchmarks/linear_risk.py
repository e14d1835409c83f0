"""Excess risk of RobustLinearRegression over least squares', on tables and simulated noise."""

import warnings

import numpy as np
from common import geometric_mean, populations, record
from linear_tables import UNSEEN, built
from sklearn.linear_model import HuberRegressor

from pacblend.linear import RobustLinearRegression

DRAWS, SIZES = 200, (300, 2000)
NOISES = {
    "Gaussian": lambda rng, X: rng.normal(size=len(X)),
    "Student t, 2.1": lambda rng, X: rng.standard_t(2.1, len(X)),
    "0.5% times 30": lambda rng, X: rng.normal(0, np.where(rng.random(len(X)) < 0.005, 30, 1)),
    "log-normal": lambda rng, X: rng.lognormal(0, 1.5, len(X)) - np.exp(1.125),
    "log-normal, uneven": lambda rng, X: (
        (rng.lognormal(size=len(X)) - np.exp(0.5)) * np.exp(X[:, 0] / 2)
    ),
}
SHAPES = ((30, 2), (200, 2), (300, 20), (1000, 5))  # rows and coefficients


def solutions(X, y, huber):
    model = RobustLinearRegression().fit(X, y)
    yield "least squares", [*model.least_squares_coef_, model.least_squares_intercept_]
    yield "robust", [*model.coef_, model.intercept_]
    if huber:  # it gets standardised data, which it needs
        centre, spread = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        rival = HuberRegressor().fit((X - centre) / spread, y / y.std())
        coef = rival.coef_ * y.std() / spread
        yield "Huber", [*coef, rival.intercept_ * y.std() - centre @ coef]


def summary(samples, best, gram, huber=False):
    risks = {}
    for X, y in samples:
        for name, solution in solutions(X, y, huber):
            risks.setdefault(name, []).append((solution - best) @ gram @ (solution - best))
    return {
        name: {"median": np.median(r), "mean": np.mean(r), "95%": np.quantile(r, 0.95)}
        for name, r in risks.items()
    }


def on_tables(tables, draws, huber=False):
    cases = {}
    for table in tables:
        G = np.column_stack([table.predictions, np.ones(len(table.y))])
        best, gram = np.linalg.lstsq(G, table.y)[0], G.T @ G / len(G)
        for n in SIZES:
            samples = (table.draw(n, seed) for seed in range(draws))
            cases[f"{table.name}, n = {n}"] = summary(samples, best, gram, huber)
    return cases


def on_noise():
    cases = {}
    for name, noise in NOISES.items():
        for n, d in SHAPES:
            rng = np.random.default_rng([n, d])
            designs = (rng.normal(size=(n, d - 1)) for _ in range(DRAWS))
            samples = ((X, noise(rng, X)) for X in designs)
            cases[f"{name}, {n} x {d}"] = summary(samples, np.zeros(d), np.eye(d))
    for table in populations("linear"):  # real features have rows of high leverage
        G = np.column_stack([table.predictions, np.ones(len(table.y))])
        rng, n = np.random.default_rng(0), SIZES[0]
        samples = ((table.draw(n, seed)[0], rng.normal(size=n)) for seed in range(DRAWS))
        cases[f"Gaussian, {table.name}"] = summary(samples, np.zeros(G.shape[1]), G.T @ G / len(G))
    return cases


def ratio(case, name, figure):
    return case[name][figure] / case["least squares"][figure]


def show(cases):
    for label, case in cases.items():
        cells = (
            f"{name} " + "/".join(f"{ratio(case, name, figure):.2f}" for figure in case[name])
            for name in list(case)[1:]
        )
        print(f"{label:36}", *cells, sep="  ")


def pooled(cases):
    """Each estimator's pooled and worst ratios to least squares."""
    found = {}
    for name in list(next(iter(cases.values())))[1:]:
        for figure in ("mean", "95%"):
            ratios = [ratio(case, name, figure) for case in cases.values()]
            found[f"{name}, {figure}"] = {"pooled": geometric_mean(ratios), "worst": max(ratios)}
    return found


def main():
    warnings.simplefilter("ignore")
    print("Median/mean/95th percentile of the excess risk, over that of least squares")
    results = {
        "tuning": on_tables(populations("linear"), 2 * DRAWS),
        "unseen": on_tables(built(UNSEEN), DRAWS, huber=True),
        "noise": on_noise(),
    }
    for cases in results.values():
        show(cases)
    results["pooled"] = {name: pooled(results[name]) for name in ("tuning", "unseen")}
    print(results["pooled"])
    record("linear_risk", results)


if __name__ == "__main__":
    main()
