"""Every example runs, and shows what it sets out to show."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("error::pacblend.PacblendWarning")


def run(name):
    return runpy.run_path(str(EXAMPLES / name))


def test_the_stack_beats_every_model_of_its_zoo():
    found = run("stack_zoo.py")
    stack, new = found["stack"], (found["X_new"], found["y_new"])
    assert stack.score(*new) > max(model.score(*new) for model in stack.estimators_)
    assert np.mean((stack.predict(new[0]) - new[1]) ** 2) < stack.certificate_.upper


def test_blended_probabilities_beat_the_model_in_use(capsys):
    assert run("class_probabilities.py")["blend"].gain_.shown
    assert "error rate is at most 0." in capsys.readouterr().out


def test_the_blended_quantile_keeps_its_bound_on_new_rows():
    found = run("quantile_forecasts.py")
    blend, new = found["blend"], found["new"]
    forecast = blend.predict(found["forecasts"][new])
    assert mean_pinball_loss(found["minutes"][new], forecast, alpha=0.9) < blend.certificate_.upper


def test_weights_from_elsewhere_are_certified_both_ways(capsys):
    run("certify_weights.py")
    assert capsys.readouterr().out.count("RMSE is at most") == 2


def test_a_competition_goes_from_its_files_to_a_certified_submission(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = run("out_of_fold.py")["y_test"]
    flags = "--target churn --fold fold --trust-folds --out blend.json --json"
    status, out, err = cli("fit", "train.csv", *tmp_path.glob("oof_*"), *flags.split())
    assert status == 0, err
    flags = "--submission sample_submission.csv --out submission.csv"
    assert cli("predict", "blend.json", *tmp_path.glob("test_*"), *flags.split())[0] == 0
    score = np.mean((pd.read_csv("submission.csv")["churn"] - truth) ** 2)
    assert score < json.loads(out)["certificate"]["upper"] < 1.4 * score


class Predictor:
    """The part of AutoGluon's TabularPredictor that the recipe uses."""

    label, model_best = "y", "a"

    def __init__(self, problem_type):
        self.problem_type = problem_type

    def predict_multi(self, data, models=None):
        return {name: data[name] for name in models or "abc"}

    def predict_proba_multi(self, data, models=None):
        chances = self.predict_multi(data, models).items()
        return {name: pd.DataFrame({"no": 1 - yes, "yes": yes}) for name, yes in chances}


@pytest.mark.parametrize("kind", ["regression", "binary"])
def test_the_autogluon_recipe_goes_there_and_back(kind):
    recipe, rng = run("autogluon_blend.py"), np.random.default_rng(0)
    chance = rng.uniform(size=1000)
    cells = np.clip(chance[:, None] + rng.normal(0, 0.2, (1000, 3)), 0, 1)
    y = chance if kind == "regression" else np.where(rng.uniform(size=1000) < chance, "yes", "no")
    rows = pd.DataFrame(cells, rng.permutation(1000), list("abc")).assign(y=y)
    blend = recipe["fit_blend"](Predictor(kind), rows)
    found = recipe["predict"](Predictor(kind), blend, rows)
    assert blend.gain_.baseline == "a"
    if kind == "regression":
        np.testing.assert_allclose(found, blend.predict(cells))
    else:
        np.testing.assert_array_equal(found, np.where(cells @ blend.weights_ > 0.5, "yes", "no"))
