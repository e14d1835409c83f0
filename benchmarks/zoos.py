"""The models whose predictions fill the benchmark tables."""

import itertools

import lightgbm as lgb
import numpy as np
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

SEED = 20240607
FOREST = {"n_estimators": 40, "random_state": SEED}
HGB = {"early_stopping": False, "random_state": SEED}
LGB = {"n_jobs": 1, "verbose": -1, "random_state": SEED, "deterministic": True}
MLP = {
    "early_stopping": True,
    "max_iter": 60,
    "learning_rate_init": 0.003,
    "random_state": SEED,
}
BOOSTING = {
    "stumps": {"num_leaves": 2, "n_estimators": 300},
    "small": {"num_leaves": 6, "n_estimators": 100, "learning_rate": 0.05},
    "default": {},
    "slow": {
        "num_leaves": 12,
        "n_estimators": 250,
        "learning_rate": 0.02,
        "colsample_bytree": 0.6,
    },
    "deep": {"num_leaves": 96, "min_child_samples": 5, "n_estimators": 60},
}


def on_unit_target(model):
    return TransformedTargetRegressor(model, transformer=StandardScaler())


def splines(knots: int, model):
    return make_pipeline(SplineTransformer(n_knots=knots, degree=2), model)


def rbf(gamma: float, model):
    features = Nystroem(gamma=gamma, n_components=300, random_state=SEED)
    return make_pipeline(features, model)


def regression_zoo(width: int) -> dict:
    lm, knn = linear_model, neighbors.KNeighborsRegressor
    forest, extra = ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor
    hgb = ensemble.HistGradientBoostingRegressor
    zoo = {
        "ridge_1": lm.Ridge(1),
        "ridge_1000": lm.Ridge(1000),
        "lasso_0.003": on_unit_target(lm.Lasso(0.003)),
        "lasso_0.03": on_unit_target(lm.Lasso(0.03)),
        "huber_linear": on_unit_target(lm.HuberRegressor()),
        "spline4_ridge": splines(4, lm.Ridge(1)),
        "spline10_ridge": splines(10, lm.Ridge(3)),
        "rbf_wide_ridge": rbf(0.1 / width, lm.Ridge(0.03)),
        "rbf_narrow_ridge": rbf(0.7 / width, lm.Ridge(0.3)),
        "knn_5": knn(5, algorithm="brute"),
        "knn_25": knn(25, algorithm="brute"),
        "knn_100": knn(100, algorithm="brute"),
        "forest_leaf1": forest(max_features=0.5, **FOREST),
        "forest_leaf15": forest(min_samples_leaf=15, max_features=0.4, **FOREST),
        "extra_leaf2": extra(min_samples_leaf=2, max_features=0.7, **FOREST),
        "extra_leaf10": extra(min_samples_leaf=10, max_features=0.7, **FOREST),
        "lgbm_huber": on_unit_target(lgb.LGBMRegressor(objective="huber", **LGB)),
        "hgb_depth3": hgb(max_depth=3, **HGB),
        "hgb_leaf60": hgb(min_samples_leaf=60, learning_rate=0.05, **HGB),
        "hgb_median": hgb(loss="absolute_error", max_leaf_nodes=12, **HGB),
    }
    for depth in (4, 9):
        zoo[f"tree_depth{depth}"] = tree.DecisionTreeRegressor(
            max_depth=depth, min_samples_leaf=8, random_state=SEED
        )
    for name, options in BOOSTING.items():
        zoo[f"lgbm_{name}"] = lgb.LGBMRegressor(**options, **LGB)
    for layers in ((16,), (64,), (64, 32)):
        model = neural_network.MLPRegressor(hidden_layer_sizes=layers, **MLP)
        zoo["mlp_" + "x".join(map(str, layers))] = on_unit_target(model)
    return zoo


def binary_zoo(width: int) -> dict:
    knn = neighbors.KNeighborsClassifier
    forest, extra = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
    hgb = ensemble.HistGradientBoostingClassifier

    def logit(c, **options):
        return linear_model.LogisticRegression(C=c, max_iter=300, **options)

    lasso = {"l1_ratio": 1, "solver": "liblinear", "random_state": SEED}
    zoo = {
        "logit_c1": logit(1),
        "logit_c0.003": logit(0.003),
        "logit_l1_c0.1": logit(0.1, **lasso),
        "logit_l1_c0.02": logit(0.02, **lasso),
        "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.001),
        "naive_bayes": GaussianNB(var_smoothing=0.01),
        "spline4_logit": splines(4, logit(1)),
        "spline10_logit": splines(10, logit(0.3)),
        "rbf_wide_logit": rbf(0.1 / width, logit(30)),
        "rbf_narrow_logit": rbf(0.7 / width, logit(3)),
        "knn_5": knn(5, algorithm="brute"),
        "knn_25": knn(25, algorithm="brute"),
        "knn_100": knn(100, algorithm="brute"),
        "forest_leaf1": forest(**FOREST),
        "forest_leaf15": forest(min_samples_leaf=15, max_features=0.4, **FOREST),
        "extra_leaf2": extra(min_samples_leaf=2, **FOREST),
        "extra_leaf10": extra(min_samples_leaf=10, max_features=0.7, **FOREST),
        "hgb_depth3": hgb(max_depth=3, **HGB),
        "hgb_leaf60": hgb(min_samples_leaf=60, learning_rate=0.05, **HGB),
        "hgb_l2": hgb(l2_regularization=20, max_leaf_nodes=12, **HGB),
    }
    for depth in (4, 9):
        zoo[f"tree_depth{depth}"] = tree.DecisionTreeClassifier(
            max_depth=depth, min_samples_leaf=8, random_state=SEED
        )
    for name, options in BOOSTING.items():
        zoo[f"lgbm_{name}"] = lgb.LGBMClassifier(**options, **LGB)
    for layers in ((16,), (64,), (64, 32)):
        model = neural_network.MLPClassifier(hidden_layer_sizes=layers, **MLP)
        zoo["mlp_" + "x".join(map(str, layers))] = model
    return zoo


def multiclass_zoo(width: int) -> dict:
    zoo = binary_zoo(width)
    names = (
        "logit_c1 naive_bayes spline4_logit rbf_narrow_logit knn_25 tree_depth9 "
        "forest_leaf1 extra_leaf10 hgb_depth3 lgbm_default lgbm_slow mlp_64"
    )
    return {name: zoo[name] for name in names.split()}


def wide_zoo(width: int) -> dict:
    """500 models: 300 randomised single trees and a 200-point parameter sweep."""
    zoo = {}
    for depth, seed in itertools.product((4, 6, 8, 11, 14), range(60)):
        zoo[f"tree_depth{depth}_seed{seed}"] = tree.DecisionTreeRegressor(
            max_depth=depth, min_samples_leaf=5, max_features=0.3, random_state=seed
        )
    grid = (4, 8, 16, 32, 64), (0.03, 0.06, 0.12, 0.25), (5, 20, 80), (0.4, 1.0)
    for leaves, rate, leaf, share in itertools.product(*grid):
        zoo[f"lgbm_leaves{leaves}_lr{rate}_leaf{leaf}_col{share}"] = lgb.LGBMRegressor(
            num_leaves=leaves,
            learning_rate=rate,
            min_child_samples=leaf,
            colsample_bytree=share,
            **LGB,
        )
    for alpha in np.logspace(-1, 4, 20):
        zoo[f"ridge_{alpha:.3g}"] = linear_model.Ridge(alpha)
    for gamma, alpha in itertools.product((0.03, 0.1, 0.3, 1), np.logspace(-3, 1, 10)):
        model = rbf(gamma / width, linear_model.Ridge(alpha))
        zoo[f"rbf{gamma}_ridge{alpha:.2g}"] = model
    for k, weights in itertools.product(2 ** np.arange(10), ("uniform", "distance")):
        zoo[f"knn_{k}_{weights}"] = neighbors.KNeighborsRegressor(k, weights=weights)
    return zoo


ZOOS = {
    "regression": regression_zoo,
    "binary": binary_zoo,
    "multiclass": multiclass_zoo,
}
