"""How many rows the monitor takes to see a loss that has doubled, and how well it dates that."""

import warnings

import numpy as np
from common import Population, populations, record
from scipy.special import expit

from pacblend import BlendClassifier, BlendRegressor, Monitor, PacblendWarning

FITTED, QUIET, MOST, DRAWS = 10_000, 2000, 32_000, 20


def rough_classifiers():
    """Five noisy copies of a true probability whose Brier score is about 0.1."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3.7, (20_000, 1))
    y = 1.0 * (rng.random(20_000) < expit(logits[:, 0]))
    chances = expit(logits + rng.normal(0, 1, (20_000, 5)))
    return Population("synthetic", "binary", [], chances, y, None)


def doubled(table, blend):
    """A function from rows to targets under which the blend's mean loss is twice as high.

    A regression's errors grow by √2. A classifier's labels are flipped at random.
    """
    if table.task == "regression":
        fitted = blend.predict(table.predictions)
        targets = fitted + np.sqrt(2) * (table.y - fitted)
        return lambda rows, rng: targets[rows]
    chances = blend.predict_proba(table.predictions)[:, 1]
    right, wrong = (np.mean((chances - y) ** 2) for y in (table.y, 1 - table.y))
    flips = right / (wrong - right)
    return lambda rows, rng: np.abs(table.y[rows] - (rng.random(len(rows)) < flips))


def delay(table, blend, spoil, quiet, seed, batch=None):
    """The rows from the change to the alarm, and the error in its date.

    Each row has a time of its own, unless they come in batches of this size with none.
    """
    rng, watch, seen = np.random.default_rng([seed, quiet]), Monitor(blend), 0
    while not watch.alarm_ and seen < quiet + MOST:
        size = batch if batch and seen < quiet + 4000 else 2000
        rows = rng.integers(len(table.y), size=size)
        y = table.y[rows] if seen < quiet else spoil(rows, rng)
        watch.update(table.predictions[rows], y, None if batch else seen + np.arange(size))
        seen += size
    if not watch.alarm_:
        return np.inf, np.nan
    found = watch.summary()
    return found["raised"]["row"] - quiet, abs(found["began"]["row"] - 1 - quiet)


def median(values):
    middle = np.median(values) if len(values) else np.inf
    return float(middle) if np.isfinite(middle) else None


def measure(table, blends):
    runs = {"at_once": [], "after_quiet": [], "in_batches_of_100": []}
    for seed, blend in enumerate(blends):
        spoil = doubled(table, blend)
        runs["at_once"].append(delay(table, blend, spoil, 0, seed))
        runs["after_quiet"].append(delay(table, blend, spoil, QUIET, seed))
        runs["in_batches_of_100"].append(delay(table, blend, spoil, QUIET, seed, 100))
    delays, errors = np.array(runs["after_quiet"]).T
    return {name: median([run[0] for run in own]) for name, own in runs.items()} | {
        "seen": float(np.isfinite(delays).mean()),
        "dating_error": median(errors[np.isfinite(errors)]),
        "estimate": median([blend.estimate_ for blend in blends]),
        "bound_over_estimate": median([b.certificate_.upper / b.estimate_ for b in blends]),
    }


def fits(table, **options):
    kind = BlendRegressor if table.task == "regression" else BlendClassifier
    return [kind(**options).fit(*table.draw(FITTED, seed)) for seed in range(DRAWS)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", PacblendWarning)
    results = {}
    for table in (rough_classifiers(), *populations("binary", "regression")):
        results[table.name] = {"task": table.task} | measure(table, fits(table))
        print(table.name, results[table.name], flush=True)
    record("monitor_delay", results)
