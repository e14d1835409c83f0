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


def pooled(regrets, greedy):
    """None for a rule that beats the best convex blend somewhere, as its ratio is then negative."""
    ratios = [regrets[table] / greedy[table] for table in regrets]
    return geometric_mean(ratios) if min(ratios) > 0 else None


def main():
    tables = {table.name: measure(table.clipped()) for table in populations("regression")}
    regrets = {name: {table: t[name][0] for table, t in tables.items()} for name in RULES}
    results = {
        name: {
            "regret_ratio": pooled(regrets[name], regrets["greedy"]),
            "models": np.mean([t[name][1] for t in tables.values()]),
            "regret": regrets[name],
        }
        for name in RULES
    }
    for name, result in results.items():
        print(name, result["regret_ratio"], result["models"])
    record("rule_regret", results)


if __name__ == "__main__":
    main()
