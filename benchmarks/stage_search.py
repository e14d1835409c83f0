"""Whether the default stage's constants carry to a table that had no say in them.

    python benchmarks/stage_search.py [DRAWS]

Each constant is moved down and up. For each table, the other tables choose among those settings.
The draws are not those of regret.py.
"""

import sys

import numpy as np
from common import greedy_weights, populations, quadratic_loss, record, second_moments
from regret import SIZES, staged_weights

from pacblend._stages.quadratic import CONSTANTS

OTHERS = {
    "caution": (24, 48),
    "softness": (3, 12),
    "ridge": (5, 13),
    "catch_up": (0.6, 0.85),
    "aside": (0.4, 0.9),
}
SETTINGS = {"the default": CONSTANTS} | {
    f"{name} = {value}": CONSTANTS._replace(**{name: value})
    for name, values in OTHERS.items()
    for value in values
}


def regret_ratios(table, n, draws):
    loss = quadratic_loss(table)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    excess = np.zeros(len(SETTINGS) + 1)
    for seed in range(1000, 1000 + draws):
        terms = loss.terms(*table.draw(n, seed))
        blends = [*staged_weights(loss, terms, SETTINGS.values()), greedy_weights(loss, terms)]
        excess += [weights @ moments @ weights - best @ moments @ best for weights in blends]
    return excess[:-1] / excess[-1]


def main(draws=8):
    logs = np.log(  # (tables, sizes, settings)
        [[regret_ratios(t, n, draws) for n in SIZES] for t in populations("regression")]
    )
    rows = {name: logs[:, :, k] for k, name in enumerate(SETTINGS)}
    totals = logs.sum(axis=(0, 1))
    chosen = [(totals - own.sum(axis=0)).argmin() for own in logs]
    rows["chosen by the other tables"] = logs[np.arange(len(logs)), :, chosen]
    results = {name: np.exp(values.mean(axis=0)) for name, values in rows.items()}
    record("stage_search", {"draws": draws, "pooled": results})
    print("| Setting | n = 100 | 500 | 2,000 |\n|---|--:|--:|--:|")
    for name, ratios in results.items():
        print(f"| {name} | {' | '.join(f'{x:.3f}' for x in ratios)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
