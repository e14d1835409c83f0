"""The one-pass rules at 1,000,000 × 100, with and without the estimate, against np.exp."""

from functools import partial

import numpy as np
from common import best_time, record, synthetic

from pacblend import BlendRegressor
from pacblend._data.inputs import make_dataset
from pacblend._data.memory import input_of
from pacblend._fitting.fit import fit
from pacblend._fitting.settings import Settings

METHODS = ("star", "mixture", "exponentiated-gradient", "mirror-descent")
RANGE = (-6, 6)


def blocked_exp(table, rows=1000):
    out = np.empty((rows, table.shape[1]))
    for start in range(0, len(table), rows):
        np.exp(table[start : start + rows], out=out)


def without_estimate(blend, predictions, y):
    settings = Settings.of(blend.get_params())
    return fit(make_dataset(input_of(predictions, y), settings.intent()), settings, None)


def main():
    predictions, y = synthetic(1_000_000, 100)
    y = y.clip(*RANGE)
    exp_seconds = best_time(partial(blocked_exp, predictions))
    results = {"exp_seconds": exp_seconds}
    for method in METHODS:
        blend = BlendRegressor(method, y_range=RANGE, n_jobs=1)  # np.exp has one thread too
        results[method] = {
            "alone": best_time(partial(without_estimate, blend, predictions, y)),
            "with_estimate": best_time(partial(blend.fit, predictions, y)),
        }
        for name, seconds in results[method].items():
            print(f"{method:24}{name:14}{seconds:6.2f} s{seconds / exp_seconds:6.1f} × np.exp")
    record("rule_speed", results)


if __name__ == "__main__":
    main()
