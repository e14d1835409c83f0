"""The theory of aggregation, reproduced on laws whose risks are known exactly.

Targets are ±1 throughout, so B = 1. Writes results/theory.json and two pictures in docs/img/.
"""

import itertools
from collections import defaultdict

import numpy as np
from common import HERE, record
from matplotlib.figure import Figure

from pacblend import rules
from pacblend._losses import Squared
from pacblend.linear import Box

LOSS = Squared((-1, 1))
SIZES = np.array([100, 400, 1600, 6400])


def signs(rng, mean):
    """±1 with these means."""
    return np.where(rng.uniform(-1, 1, np.shape(mean)) < mean, 1.0, -1.0)


def weights(method, table, y):
    return rules.resolve(method).fit(rules.Problem(table, y, LOSS)).predictor.weights


def best_model(rng, n, hard):
    """50 independent models of size γ, one of which is the mean of the target."""
    gamma = np.sqrt(np.log(50) / n) if hard else 0.5
    table, truth = gamma * signs(rng, np.zeros((n, 50))), np.eye(50)[rng.integers(50)]
    y = signs(rng, table @ truth)
    methods = ("mixture", "star", "q")
    return {m: gamma**2 * np.sum((weights(m, table, y) - truth) ** 2) for m in methods}


def convex_rate(n):
    return np.sqrt(np.log(11) / n)


def best_convex(rng, n, hard):
    """10√n independent signs; the mean of the target is the average of a few."""
    d, support = round(10 * np.sqrt(n)), int(np.ceil(1 / convex_rate(n))) if hard else 2
    table, truth = signs(rng, np.zeros((n, d))), (rng.permutation(d) < support) / support
    y = signs(rng, table @ truth)
    methods = ("convex", "exponentiated-gradient", "mirror-descent")
    return {m: np.sum((weights(m, table, y) - truth) ** 2) for m in methods}


def best_linear(rng, n, hard):
    """The indicators of 10 equally likely cells. No blend in the unit box leaves [−1, 1]."""
    table = np.eye(10)[rng.integers(10, size=n)]
    truth = signs(rng, np.zeros(10)) * (np.sqrt(10 / n) if hard else 0.5)
    y = signs(rng, table @ truth)
    fits = {
        "linear": weights(rules.Linear(Box(-1, 1), lam=n / 20), table, y),
        "least squares": np.linalg.lstsq(table, y)[0],
    }
    return {name: np.mean((found - truth) ** 2) for name, found in fits.items()}


PROBLEMS = {  # the instance, its rate, the rate's name and the number of runs
    "best model": (best_model, lambda n: np.log(50) / n, "log(d)/n", 100),
    "best convex blend": (best_convex, convex_rate, "√(log(1 + d/√n)/n)", 10),
    "best linear blend": (best_linear, lambda n: 10 / n, "d/n", 40),
}


def means(runs):
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


def rates(rng):
    """Mean excess risk over the optimal rate, by problem, signal, method and n."""
    results = defaultdict(dict)
    for (title, (instance, rate, _, runs)), signal in itertools.product(
        PROBLEMS.items(), ("hard", "fixed")
    ):
        found = [means([instance(rng, n, signal == "hard") for _ in range(runs)]) for n in SIZES]
        results[title][signal] = {m: [f[m] for f in found] / rate(SIZES) for m in found[0]}
    return results


def two_constants(rng, n, gamma, methods, runs):
    """√n times the excess over the better of the models +1 and −1, for a target of mean γ."""
    table, found = np.tile([1.0, -1.0], (n, 1)), defaultdict(list)
    for _ in range(runs):
        problem = rules.Problem(table, signs(rng, np.full(n, gamma)), LOSS)
        for method in methods:
            predictor = rules.resolve(method).fit(problem).predictor
            found[method].append(predictor.predict(table[:1, predictor.columns])[0])
    return {
        m: np.sqrt(n) * (1 - np.array(c)) * (2 * gamma - 1 - np.array(c)) for m, c in found.items()
    }


def selection(rng):
    methods = ("best", "mixture", "star")
    found = [two_constants(rng, n, 0.75 / np.sqrt(n), methods, 2000) for n in SIZES]
    return {m: [f[m].mean() for f in found] / np.sqrt(SIZES) for m in methods}


def tails(rng):
    methods = ("mixture", "indirect-mixture", "star")
    return {n: two_constants(rng, n, 1 / np.sqrt(n), methods, 10_000) for n in (625, 2500)}


def finite_laws(rng):
    """Predictions and targets on a few equally likely rows."""
    y = np.array([1.0, -1.0] * 4)
    yield y[:, None] * [1, -1, -1, -1], y  # one model always right, the others always wrong
    yield y[:, None] * [0.5, -0.5, -1, -1], y
    for _ in range(3):
        yield rng.choice([-1.0, 0.0, 1.0], (8, 4)), y


def least_risks(table, y):
    """What each rule's theorem compares it with."""

    def on_ball(columns):
        return rules.convex_erm(np.hstack([columns, -columns]), y).objective

    single, convex = ((table - y[:, None]) ** 2).mean(axis=0).min(), rules.convex_erm(table, y)
    return {
        **dict.fromkeys(("gibbs", "mixture", "indirect-mixture", "star"), single),
        **dict.fromkeys(
            ("grid-mixture", "exponentiated-gradient", "mirror-descent", "pac-bayes-convex"),
            convex.objective,
        ),
        "linear": on_ball(table),
        "sparse": min(on_ball(table[:, pair]) for pair in itertools.combinations(range(4), 2)),
    }


def constants(rng):
    """The most of its theorem that a rule uses: on average or, of a certificate, in any run."""
    shares = defaultdict(list)
    for (table, y), n in itertools.product(finite_laws(rng), (10, 100, 1000)):
        for method, least in least_risks(table, y).items():
            used = []
            for rows in rng.integers(len(y), size=(20, n)):
                fit = rules.resolve(method).fit(rules.Problem(table[rows], y[rows], LOSS))
                risk = np.mean((fit.predictor.predict(table[:, fit.predictor.columns]) - y) ** 2)
                used.append((risk - least) / fit.theorem.value)
            shares[method].append(np.mean(used) if fit.theorem.kind == "expectation" else max(used))
    return {method: max(found) for method, found in shares.items()}


def draw_rates(results):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for ax, (title, (_, rate, name, _)) in zip(
        figure.subplots(1, 3), PROBLEMS.items(), strict=True
    ):
        ax.loglog(SIZES, rate(SIZES), color="0.8", linewidth=6, label=name)
        for index, (method, ratios) in enumerate(results[title]["hard"].items()):
            fixed = results[title]["fixed"][method]
            ax.plot(
                SIZES, ratios * rate(SIZES), "o-", color=f"C{index}", markersize=3, label=method
            )
            ax.plot(SIZES, fixed * rate(SIZES), "--", color=f"C{index}", linewidth=1)
        ax.set(title=f"Against the {title}", xlabel="rows, n")
        ax.legend(fontsize="small")
    figure.supylabel("mean excess risk", fontsize="medium")
    figure.savefig(HERE.parent / "docs/img/rates.png", dpi=85)


def draw_mixing(chosen, excesses):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    colours = {"mixture": "C0", "star": "C1", "indirect-mixture": "C2", "best": "C3"}
    for method, excess in chosen.items():
        left.semilogx(SIZES, excess, "o-", color=colours[method], label=method)
    left.axhline(0, color="0.5", linewidth=1)
    left.set(title="Selection loses where mixing wins", xlabel="rows, n", ylabel="mean excess risk")
    levels, n = np.linspace(-1.1, 0.15, 2000), max(excesses)
    for method, excess in excesses[n].items():
        above = (excess[:, None] / np.sqrt(n) > levels).mean(axis=0)
        right.semilogy(levels, above, color=colours[method], label=method)
    right.axvline(0, color="0.5", linewidth=1)
    right.set(title=f"The tail, at n = {n:,}", xlabel="excess risk", ylabel="share of runs above")
    left.legend()
    right.legend()
    figure.savefig(HERE.parent / "docs/img/mixing.png", dpi=85)


def main():
    streams = np.random.default_rng(0).spawn(4)
    by_rate, chosen, excesses = rates(streams[0]), selection(streams[1]), tails(streams[2])
    draw_rates(by_rate)
    draw_mixing(chosen, excesses)
    tail = {
        n: {
            method: {
                "mean": e.mean() / n**0.5,
                "largest": e.max() / n**0.5,
                "above_1/sqrt(n)": np.mean(e > 1),
            }
            for method, e in found.items()
        }
        for n, found in excesses.items()
    }
    results = {"rows": SIZES, "excess_over_rate": by_rate, "selection_excess": chosen, "tail": tail}
    record("theory", results | {"share_of_theorem": constants(streams[3])})


if __name__ == "__main__":
    main()
