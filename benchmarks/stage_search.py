"""What each term of the default stage is worth, and whether tuning them carries to new tables.

Prints the table in docs/default-stage.md. The draws are not those of regret.py.
"""

import numpy as np
from common import greedy_weights, populations, quadratic_loss, record, second_moments

from pacblend._engine.hashing import ASIDE, bucket_labels
from pacblend._stages.fitted import ConvexStages
from pacblend._stages.quadratic import TUNING, Tuning, gram_stages
from pacblend._stages.schedule import default_schedule, rotations

SIZES, DRAWS, CANDIDATES = (100, 500, 2000), range(1000, 1040), 40
PLAN = default_schedule(SIZES[-1])
SCHEDULES = ([3, 4, 6, 8, 12, 16, 22, 27], [1, 2, 4, 8, 16], [2, 4, 8, 12, 16, 24], [4, 8, 16, 24])
NAMED = {
    "the default": (TUNING, PLAN),
    "no spread": (TUNING._replace(spread=0), PLAN),
    "no distance": (TUNING._replace(distance=0), PLAN),
    "no ridge": (TUNING._replace(ridge=0), PLAN),
    "no catching up": (TUNING._replace(catch_up=0), PLAN),
    "without the row set aside": (TUNING._replace(aside=0), PLAN),
    "none of them: least squares": (Tuning(0, 0, 1, 0, 0, 0), PLAN),
    "one order": (TUNING, rotations(1, SCHEDULES[0])),
    "refits at 1, 2, 4, 8, 16": (TUNING, rotations(8, SCHEDULES[1])),
}


def random_candidates():
    rng = np.random.default_rng(0)
    for _ in range(CANDIDATES):
        sizes = np.exp(rng.uniform(np.log([5, 3, 1, 10]), np.log([200, 100, 30, 1000])))
        schedule = rotations(8, SCHEDULES[rng.integers(len(SCHEDULES))])
        yield Tuning(*sizes, catch_up=rng.uniform(0, 0.95), aside=rng.uniform()), schedule


def regret_ratios(table, n, candidates):
    loss = quadratic_loss(table)
    moments, best = second_moments(loss.terms(table.predictions, table.y))
    excess = np.zeros(len(candidates) + 1)
    for seed in DRAWS:
        terms = loss.terms(*table.draw(n, seed))
        errors, buckets = terms[:, 0], bucket_labels(0, np.arange(n))
        buckets[np.abs(errors).max(axis=1).argmax()] = ASIDE
        grams = np.array([errors[buckets == f].T @ errors[buckets == f] for f in range(ASIDE + 1)])
        counts, columns = np.bincount(buckets)[:ASIDE].astype(float), np.arange(len(best))
        blends = [
            ConvexStages(schedule, len(best), columns, gram_stages(grams, counts, schedule, tuning))
            .predictor(counts)
            .weights
            for tuning, schedule in candidates
        ]
        blends.append(greedy_weights(loss, terms))
        excess += [weights @ moments @ weights - best @ moments @ best for weights in blends]
    return excess[:-1] / excess[-1]


def main():
    candidates = [*NAMED.values(), *random_candidates()]
    logs = np.log(  # (tables, sizes, candidates)
        [[regret_ratios(t, n, candidates) for n in SIZES] for t in populations("regression")]
    )
    rows = {name: logs[:, :, k] for k, name in enumerate(NAMED)}
    random = logs[:, :, len(NAMED) :]
    totals = random.sum(axis=(0, 1))
    rows[f"best of {CANDIDATES} random settings, on all tables"] = random[:, :, totals.argmin()]
    rows["the same, chosen without the table that scores it"] = np.array(
        [own[:, (totals - own.sum(axis=0)).argmin()] for own in random]
    )
    results = {name: np.exp(values.mean(axis=0)) for name, values in rows.items()}
    record("stage_search", results)
    print("| Stage | n = 100 | 500 | 2,000 |\n|---|--:|--:|--:|")
    for name, ratios in results.items():
        print(f"| {name} | {' | '.join(f'{x:.2f}' for x in ratios)} |")


if __name__ == "__main__":
    main()
