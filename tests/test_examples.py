"""Every example runs, and shows what it sets out to show."""

import runpy
from pathlib import Path

import numpy as np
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
