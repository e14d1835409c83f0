"""From a fitted AutoGluon TabularPredictor to a blend, and back to predictions.

Running this file needs `autogluon.tabular[lightgbm]`; its three functions only need a predictor.
"""

import pandas as pd

from pacblend import BlendClassifier, BlendRegressor


def model_table(predictor, rows=None, models=None):
    """Each model's predictions for these rows or, with none, for AutoGluon's validation rows."""
    if predictor.problem_type == "regression":
        return pd.DataFrame(predictor.predict_multi(rows, models))
    each = predictor.predict_proba_multi(rows, models)
    return pd.DataFrame(
        {f"{m}:{label}": frame[label] for m, frame in each.items() for label in frame}
    )


def fit_blend(predictor, rows):
    """Certified, if AutoGluon never saw these rows. Its own choice of model is the one to beat."""
    blend = BlendRegressor() if predictor.problem_type == "regression" else BlendClassifier()
    table = model_table(predictor, rows)
    return blend.fit(table, rows[predictor.label], baseline=predictor.model_best)


def predict(predictor, blend, rows):
    """Only the models that carry weight are asked."""
    return blend.predict(model_table(predictor, rows, list(blend.used_models_)))


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    from autogluon.tabular import TabularPredictor
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(5000, noise=1, random_state=0)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    training, held_out, new = data[:2000], data[2000:4000], data[4000:]
    with TemporaryDirectory() as folder:
        models = {"GBM": {}, "XT": {"n_estimators": 50}, "KNN": {}, "LR": {}}
        fitted = TabularPredictor("y", path=folder, verbosity=0).fit(
            training, hyperparameters=models
        )
        blend = fit_blend(fitted, held_out)
        print(blend.improvement_, blend.certificate_, sep="\n")
        print(
            "Mean squared error on new rows:",
            ((predict(fitted, blend, new) - new["y"]) ** 2).mean(),
        )
