"""Test error once folds are averaged, over hill climbing's, and how often "ship" is false.

Usage: fold_averages.py [regression] [held_back]. Needs xgboost, and builds its tables at first.
"""

import sys
import warnings

import numpy as np
from common import geometric_mean, greedy_weights, record
from fold_tables import fold_tables

from pacblend import BlendRegressor
from pacblend._losses import Squared


def measure(table, y, folds, copies, test_y):
    means = copies.mean(axis=0)
    singles = np.square(means - test_y[:, None]).mean(axis=0)
    climbed = np.mean(
        np.square(means @ greedy_weights(Squared(), Squared().terms(table, y)) - test_y)
    )
    found = {}
    for name, test in (("no test", None), ("means", means), ("copies", copies)):
        blend = BlendRegressor("auto").fit(table, y, folds=folds, test=test)
        risk, said = np.mean(np.square(blend.predict(means) - test_y)), blend.improvement_
        rival = singles[blend.model_names_.tolist().index(said.rival)]
        found[name] = {
            "over hill climbing": risk / climbed,
            "ship": said.conclusion == "better",
            "false ship": said.conclusion == "better" and bool(risk >= singles.min()),
            "share said": said.share,
            "true share": 1 - risk / rival,
        }
    return found


def pooled(tables):
    return {
        "over hill climbing": geometric_mean(t["over hill climbing"] for t in tables),
        "worst": max(t["over hill climbing"] for t in tables),
        "ship": sum(t["ship"] for t in tables),
        "false ship": sum(t["false ship"] for t in tables),
        "share said less true": np.mean([t["share said"] - t["true share"] for t in tables]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for task in sys.argv[1:] or ["regression", "held_back"]:
        found = {name: measure(**arrays) for name, arrays in fold_tables(task)}
        kinds = ("no test", "means", "copies")
        found["pooled"] = {kind: pooled([t[kind] for t in found.values()]) for kind in kinds}
        record(f"fold_averages_{task}", found)
        print(task, *found["pooled"].items(), sep="\n")
