"""How often a statement with no range is false, on tables with ties, a wild model or sorted rows.

The plain blend's statements are checked on their exact regions, coverages included: a draw
is a miss if any of them fails. The others are checked on the predictor's best share of rows.
"""

import warnings
from collections import defaultdict

import numpy as np
from certificates import covered_mean
from common import greedy_weights, record

from pacblend import BlendRegressor, PacblendWarning, certify
from pacblend._certify.cuts import SINGLE_CUTS, scales_from
from pacblend._certify.progressive import fit_and_score
from pacblend._certify.region import Claim
from pacblend._data.sources import ArraySource, Batch
from pacblend._data.task import Task
from pacblend._engine.hashing import tie_breaks
from pacblend._losses import Squared

DELTAS, DRAWS, ROWS, POPULATION, MODELS = (0.05, 0.3), 60, 2000, 20_000, 4
CASES = {
    "the plain blend": {},
    "with a gain": {"baseline": 1},
    "with a gain, coverage 0.97": {"baseline": 1, "coverage": 0.97},
    "with row weights and a gain": {"baseline": 1, "weighted": True},
}


def population(kind):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 3, POPULATION)
    errors = rng.standard_t(5, (POPULATION, 1)) / 2 + rng.normal(size=(POPULATION, MODELS))
    if kind == "a wild model":
        errors[:, 0] *= 30
        errors[:, 2] += 50 * (rng.uniform(size=POPULATION) < 0.001)
    if kind == "ties":
        y, errors = y.round(), errors.round().clip(-2, 2)
    return y[:, None] + errors, y, rng.lognormal(0, 0.5, POPULATION) * (1 + np.abs(errors[:, 1]))


def membership(losses, values, weights, rows, count):
    """Each population row's chance of ranking below all the cuts that the sample ``rows`` makes."""
    ties, left = tie_breaks(0, np.arange(len(rows))) / 2**64, np.ones(len(rows), bool)
    inside, aside = np.ones(len(losses)), []
    for step in range(count):
        if weights is not None and step == count - 1:
            scores = weights
        elif step == 0:
            scores = losses.max(axis=1)
        elif step <= SINGLE_CUTS:
            scores = (values / scales_from(losses[rows[aside]])).max(axis=1)
        unit = np.lexsort((ties, np.where(left, scores[rows], -np.inf)))[-1]
        level = scores[rows[unit]]
        inside = np.minimum(inside, np.where(scores == level, ties[unit], scores < level))
        left[unit] = False
        aside.append(unit)
    return inside, sorted(aside)


def progressive_miss(table, rows, delta, baseline=None, coverage=None, weighted=False):
    predictions, y, weights = table
    weights = weights if weighted else np.ones(len(y))
    sample = Batch(0, predictions[rows], y[rows], weights=weights[rows] if weighted else None)
    name = None if baseline is None else "rival"
    task = Task(Squared(), tuple(map(str, range(MODELS))), baseline=baseline, baseline_name=name)
    found = fit_and_score(ArraySource(sample), task, Claim(delta, coverage))
    alone = weights[:, None] * np.square(predictions - y[:, None])
    losses, miss = weights * np.square(predictions @ found.predictor.weights - y), False
    for side, (wager, said) in enumerate(
        zip(found.scores.wagers, found.statements(), strict=False)
    ):
        rival, region = alone[:, baseline] if side else 0 * y, wager.region
        heaviest = weights if side and weighted else None
        inside, aside = membership(alone, alone - rival[:, None], heaviest, rows, len(region.aside))
        assert aside == region.aside.tolist()
        truth = inside @ (losses - rival) / (inside @ weights)
        miss |= inside.mean() < said.coverage or truth > (-said.lower if side else said.upper)
    return miss


def given_misses(table, rows, other, delta):
    predictions, y, _ = table
    weights = greedy_weights(Squared(), Squared().terms(predictions[rows], y[rows]))
    losses = np.square(predictions @ weights - y)
    same = certify(predictions[rows], y[rows], weights, delta=delta).certificate
    yield "greedy weights, same rows", covered_mean(losses, same.coverage) > same.upper
    fresh = certify(predictions[other], y[other], weights, delta=delta, fresh=True, baseline=1)
    excess, said = losses - np.square(predictions[:, 1] - y), fresh.certificate
    miss = covered_mean(losses, said.coverage) > said.upper
    miss |= covered_mean(excess, fresh.gain.coverage) > -fresh.gain.lower
    yield "greedy weights, fresh rows, with a gain", miss


def corrected_miss(seed, delta):
    """Whether the proved bound fails, and whether a correction ships, under t(2.5) noise."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 3, ROWS + 5 * POPULATION)
    shared = rng.normal(size=(len(truth), 1)) * np.linspace(1, 2, MODELS)
    predictions = 0.8 * truth[:, None] + shared + 0.2 * rng.normal(size=shared.shape)
    y = truth + 0.5 * rng.standard_t(2.5, len(truth))
    blend = BlendRegressor(delta=delta).fit(predictions[:ROWS], y[:ROWS])
    losses, said = np.square(blend.predict(predictions[ROWS:]) - y[ROWS:]), blend.certificate_
    return covered_mean(losses, said.coverage) > said.trimmed_upper, blend.corrected_


def main():
    warnings.simplefilter("ignore", PacblendWarning)
    kinds, misses = ("ties", "a wild model", "sorted rows"), defaultdict(lambda: defaultdict(int))
    for kind in kinds:
        table = population(kind)
        for seed in range(DRAWS):
            rows, other = np.random.default_rng(seed).integers(POPULATION, size=(2, ROWS))
            if kind == "sorted rows":
                errors = np.abs(table[0] - table[1][:, None]).max(axis=1)
                rows, other = (drawn[np.argsort(errors[drawn])] for drawn in (rows, other))
            for delta in DELTAS:
                found = [(n, progressive_miss(table, rows, delta, **o)) for n, o in CASES.items()]
                for name, miss in (*found, *given_misses(table, rows, other, delta)):
                    misses[name][f"{kind}, δ = {delta}"] += int(miss)
    missed, shipped = np.mean([corrected_miss(seed, 0.3) for seed in range(200)], axis=0)
    corrected = {"delta": 0.3, "draws": 200, "missed": missed, "corrected": shipped}
    record("region_misses", {"draws": DRAWS, "misses": misses, "heavy tails": corrected})
    print(corrected)
    columns = list(misses["the plain blend"])
    print(f"| Misses in {DRAWS} draws | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, row in misses.items():
        print(f"| {name} | {' | '.join(map(str, row.values()))} |")


if __name__ == "__main__":
    main()
