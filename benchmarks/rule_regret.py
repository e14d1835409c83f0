"""Each classical rule's regret on the regression tables, as a ratio to greedy selection's."""

import numpy as np
from common import geometric_mean, populations, record

from pacblend._losses import Squared
from pacblend.rules import RULES, Problem, convex_erm

ROWS, DRAWS = 500, 20


def measure(table):
    """Each rule's mean regret and number of models."""
    loss, least = Squared(table.y_range), convex_erm(table.predictions, table.y).objective
    found = {name: [] for name in RULES}
    for seed in range(DRAWS):
        problem = Problem(*table.draw(ROWS, seed), loss, seed=seed)
        for name, rule in RULES.items():
            predictor = rule().fit(problem).predictor
            errors = predictor.apply(loss, table.predictions[:, predictor.columns]) - table.y
            found[name].append((np.mean(errors**2) / least - 1, len(predictor.columns)))
    return {name: np.mean(draws, axis=0) for name, draws in found.items()}


def main():
    tables = {table.name: measure(table.clipped()) for table in populations("regression")}
    results = {
        name: {
            "regret_ratio": geometric_mean(t[name][0] / t["greedy"][0] for t in tables.values()),
            "models": np.mean([t[name][1] for t in tables.values()]),
            "regret": {table: t[name][0] for table, t in tables.items()},
        }
        for name in RULES
    }
    for name, result in results.items():
        print(f"{name:24}{result['regret_ratio']:8.2f}{result['models']:6.1f}")
    record("rule_regret", results)


if __name__ == "__main__":
    main()
