"""Make a competition's files in this folder: train.csv, oof_*.npy, test_*.npy, a sample submission.

No model here stops early or is tuned on its own fold, so the blend of them can be certified:

    pacblend fit train.csv oof_*.npy --target churn --fold fold --trust-folds --out blend.json
    pacblend predict blend.json test_*.npy --submission sample_submission.csv --out submission.csv
"""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

ROWS, FOLDS = 10_000, 5
MODELS = {
    "logistic": LogisticRegression(),
    "qda": QuadraticDiscriminantAnalysis(),
    "knn": KNeighborsClassifier(15),
    "tree": DecisionTreeClassifier(min_samples_leaf=20, random_state=0),
}

features, churn = make_classification(
    ROWS + 2000, 6, n_informative=5, n_redundant=0, weights=[0.7], flip_y=0.15, random_state=0
)
(X, X_test), (y, y_test) = np.split(features, [ROWS]), np.split(churn, [ROWS])
fold = np.empty(ROWS, dtype=int)
for k, (_, held) in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y)):
    fold[held] = k

for name, model in MODELS.items():
    out_of_fold, test = np.empty(ROWS), np.zeros(len(X_test))
    for k in range(FOLDS):
        copy = clone(model).fit(X[fold != k], y[fold != k])
        out_of_fold[fold == k] = copy.predict_proba(X[fold == k])[:, 1]
        test += copy.predict_proba(X_test)[:, 1] / FOLDS  # the mean of the copies is what ships
    np.save(f"oof_{name}.npy", out_of_fold)
    np.save(f"test_{name}.npy", test)

train = pd.DataFrame(X).add_prefix("feature_").assign(fold=fold, churn=y)
train.to_csv("train.csv", index_label="id")
sample = pd.DataFrame({"id": ROWS + np.arange(len(X_test)), "churn": 0.5})
sample.to_csv("sample_submission.csv", index=False)
