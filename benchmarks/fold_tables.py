"""Out-of-fold tables with test predictions, from the regression data sets of make_tables.py.

Five folds of seven models on the first 4,000 rows, and each copy's predictions on up to 8,000 more.
"""

import lightgbm as lgb
import numpy as np
from common import DATA
from data_sets import SPECS
from make_tables import TRAIN_ROWS, encode, load
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor
from zoos import BOOSTING, LGB, SEED

TEST_ROWS = 8000


def models():
    return [
        Ridge(),
        DecisionTreeRegressor(min_samples_leaf=5, random_state=SEED),
        KNeighborsRegressor(15, algorithm="brute"),
        ExtraTreesRegressor(20, random_state=SEED),
        lgb.LGBMRegressor(**LGB),
        lgb.LGBMRegressor(**BOOSTING["slow"], **LGB),
        XGBRegressor(n_jobs=1, random_state=SEED),
    ]


def build(spec):
    features, target = load(spec)
    stop = TRAIN_ROWS + TEST_ROWS
    x, y = encode(features[:stop]), target[:stop].to_numpy(float)
    table, folds, copies = np.empty((TRAIN_ROWS, 7)), np.empty(TRAIN_ROWS, int), []
    splits = KFold(5, shuffle=True, random_state=SEED).split(x[:TRAIN_ROWS])
    for fold, (training, held) in enumerate(splits):
        asked = np.r_[x[held], x[TRAIN_ROWS:]]
        found = np.column_stack([m.fit(x[training], y[training]).predict(asked) for m in models()])
        table[held], folds[held] = found[: len(held)], fold
        copies.append(found[len(held) :])
    return {
        "table": table,
        "y": y[:TRAIN_ROWS],
        "folds": folds,
        "copies": np.array(copies),
        "test_y": y[TRAIN_ROWS:],
    }


def fold_tables(task):
    """Each data set's name and arrays, which are built once."""
    (DATA / "folds").mkdir(parents=True, exist_ok=True)
    for spec in SPECS:
        if spec.task == task and not spec.wide:
            if not (path := DATA / "folds" / f"{spec.name}.npz").exists():
                np.savez(path, **build(spec))
            yield spec.name, dict(np.load(path))
