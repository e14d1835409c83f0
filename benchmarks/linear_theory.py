"""Every linear estimator against its theorem, the d/n rate, and the samplers' reach in d."""

import time

import numpy as np
from common import HERE, record
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.linear_model import HuberRegressor

from pacblend import linear
from pacblend.linear._truncation_sampler import truncation_particles

THETA = np.array([0.3, -0.2, 0.2])  # two features of ±1, then the constant 1: Q is the identity
N, DRAWS = 1000, 200
QUANTILES = np.exp(1.5 * norm.ppf((np.arange(20_000) + 0.5) / 20_000))
NOISES = {  # populations of mean 0 and standard deviation 0.2
    "uniform": np.linspace(-1, 1, 20_000),
    "log-normal": QUANTILES - QUANTILES.mean(),
}
SIGMA = 0.2
SIZES, DIMENSIONS, REPEATS = (500, 2000, 8000, 32_000, 128_000), (2, 4, 8), 20


def estimators(largest):
    """Each with the tightest promises that are true of the population."""
    ball, bare, most = linear.L1Ball(), {"fit_intercept": False}, np.abs(THETA).sum()
    catoni = {"region": ball, "sigma": SIGMA, "H": 2, "particles": 256}
    return {
        "RobustLinearRegression": linear.RobustLinearRegression(**bare),
        "HuberRegressor": HuberRegressor(**bare),
        "LeastSquares": linear.LeastSquares(sigma=SIGMA, **bare),
        "LeastSquares(L1Ball())": linear.LeastSquares(ball, **bare),
        "TruncatedLeastSquares": linear.TruncatedLeastSquares(most, **bare),
        "ProjectionRegression": linear.ProjectionRegression(np.eye(3), sigma=SIGMA, H=most),
        "RidgeRegression": linear.RidgeRegression(**bare),
        "GaussianGibbsRegression": linear.GaussianGibbsRegression(),
        "GibbsRegression": linear.GibbsRegression(ball, B=max(1, most + largest)),
        "LogTransformRegression": linear.LogTransformRegression(
            ball, max_loss=(1 + most + largest) ** 2, particles=128
        ),
        "AudibertCatoniRegression": linear.AudibertCatoniRegression(**catoni),
        "AudibertCatoniRegression(draw=True)": linear.AudibertCatoniRegression(**catoni, draw=True),
    }


def distribution(noise):
    """The excess risk in units of σ²d/n, which is about the mean for least squares."""
    noise, unit = SIGMA * noise / noise.std(), SIGMA**2 * 3 / N
    corners = np.array([[a, b, 1.0] for a in (-1, 1) for b in (-1, 1)])
    results = {}
    for name, model in estimators(np.abs(noise).max()).items():
        risks, bounds = [], []
        for seed in range(DRAWS):
            rng = np.random.default_rng(seed)
            X = rng.choice(corners, N)
            model.random_state = seed
            model.fit(X, X @ THETA + rng.choice(noise, N))
            risks.append(np.mean((model.predict(corners) - corners @ THETA) ** 2) / unit)
            if getattr(model, "theorem_", None) and model.theorem_.value:
                bounds.append(model.theorem_.value / unit)
        figures = {
            "median": np.median(risks),
            "mean": np.mean(risks),
            "95%": np.quantile(risks, 0.95),
        }
        results[name] = figures | {"bound": np.mean(bounds) if bounds else None}
        print(f"  {name:36}", *(f"{value or np.nan:9.3g}" for value in results[name].values()))
    return results


def sphere(rng, n, d):
    """Unit rows, so that Q = I/d and H = 2 on the unit ball, and t noise with σ = 0.5."""
    X = rng.normal(size=(n, d))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, 0.3 * X[:, 0] + 0.5 * rng.standard_t(3, n) / np.sqrt(3)


def rate(n, d):
    """n/d times the excess risk: averaged over the Audibert–Catoni posterior, and of its mean."""
    risks = []
    for seed in range(REPEATS):
        rng = np.random.default_rng([seed, n, d])
        run = truncation_particles(*sphere(rng, n, d), 0.32 / 3**2, linear.L2Ball(), 256, rng)
        errors = run.points - 0.3 * np.eye(d)[0]
        risks.append([run.weights @ (errors**2).sum(axis=1), ((run.weights @ errors) ** 2).sum()])
    return np.mean(risks, axis=0) * n / d**2


def draw_rates(rates):
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    falling, flat = figure.subplots(1, 2)
    for colour, (d, values) in enumerate(rates.items()):
        rows, (draws, means) = np.array(SIZES) / d, np.transpose(values)
        falling.plot(rows, 17 * 3**2 * (d + np.log(40)) / d / rows, ":", color=f"C{colour}")
        falling.plot(rows, draws / rows, "o-", color=f"C{colour}", ms=4)
        falling.plot(rows, means / rows, "s--", color=f"C{colour}", ms=4)
        flat.plot(rows, draws, "o-", color=f"C{colour}", ms=4, label=f"d = {d}")
    for style, label in ((":", "bound"), ("o-", "one draw"), ("s--", "posterior mean")):
        falling.plot([], style, color="0.3", ms=4, label=label)
    rows = np.array(SIZES) / DIMENSIONS[0]
    growth = rates[DIMENSIONS[0]][0][0] * np.log(rows) / np.log(rows[0])
    flat.plot(rows, growth, "--", color="0.5", label="if it grew as log(n/d)")
    falling.set(yscale="log", ylabel="mean excess risk", title="The excess risk falls as d/n")
    flat.set(ylim=0, ylabel="one draw's mean excess risk × n/d", title="No logarithm is left over")
    for ax in (falling, flat):
        ax.set(xscale="log", xlabel="rows per coefficient, n/d")
        ax.legend(frameon=False)
    figure.savefig(HERE.parent / "docs" / "img" / "linear-rate.png", dpi=100)


def reach(d):
    """The effective size and the seconds of one fit, at the default settings."""
    X, y = sphere(np.random.default_rng(d), 20_000, d)
    models = (
        linear.GibbsRegression(),
        linear.AudibertCatoniRegression(sigma=0.5, H=2),
        linear.LogTransformRegression(),
    )
    results = {}
    for model in models:
        start = time.perf_counter()
        size = model.fit(X, y).effective_size_
        results[type(model).__name__] = {"size": size, "seconds": time.perf_counter() - start}
    return results


if __name__ == "__main__":
    results = {}
    for name, noise in NOISES.items():
        print(f"{name} noise: median, mean, 95th percentile and mean bound")
        results[name] = distribution(noise)
    rates = {d: [rate(n, d) for n in SIZES] for d in DIMENSIONS}
    draw_rates(rates)
    sizes = {d: reach(d) for d in (5, 20, 100, 500)}
    print("Rates:", rates, "\nEffective sizes:", sizes)
    record("linear_theory", {"excess": results, "rates": rates, "effective_sizes": sizes})
