"""Certificates for given weights, against the formulas with every pair of models written out."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table, write_csv
from scipy import optimize, special, stats

from pacblend import BlendClassifier, BlendRegressor, InputError, bounds, certify, load
from pacblend.bounds._wealth import default_stakes

WEIGHTS = np.array([0.5, 0.3, 0.2, 0, 0])
KL = special.rel_entr(WEIGHTS, 0.2).sum()


def bound(values, masses, delta, price):
    stakes, prior = default_stakes(len(values), delta)
    growth = np.array([(np.log1p(-stake * values) * masses).sum() for stake in stakes])

    def excess(mean):
        wealth = special.logsumexp(growth - len(values) * np.log1p(-stakes * mean), b=prior)
        return wealth + math.log(delta) - price

    return optimize.brentq(excess, 0, 1, xtol=1e-15)


@pytest.mark.parametrize("y_range", [None, (0, 1)])
@pytest.mark.parametrize("twins", [False, True])
def test_same_rows_is_the_better_of_two_bounds(y_range, twins):
    predictions, y = table(noise=0.3)
    if twins:  # no gain from mixing, so the bound on the models' mean risk wins
        predictions[:, 1:3] = predictions[:, :1]
    errors, delta, scale = np.clip(predictions, 0, 1) - y[:, None], 0.025, 1.0
    if y_range is None:
        errors, delta = predictions - y[:, None], 0.02
        scores = (errors**2).max(axis=1)
        errors, scale = errors[scores < scores.max()] / math.sqrt(scores.max()), scores.max()
    single = bound(errors**2, WEIGHTS, delta, KL)
    paired = bound(errors[:, :, None] * errors[:, None], np.outer(WEIGHTS, WEIGHTS), delta, 2 * KL)
    assert (single < paired) == twins
    found = certify(predictions, y, WEIGHTS, y_range=y_range).certificate.upper / scale
    assert min(single, paired) <= found <= 1.015 * min(single, paired)


def test_same_rows_under_another_loss_and_prior():
    predictions, y = table()
    losses, prior = np.abs(np.clip(predictions, 0, 1) - y[:, None]), np.array([4, 3, 1, 1, 1]) / 10
    exact = bound(losses, WEIGHTS, 0.05, special.rel_entr(WEIGHTS, prior).sum())
    found = certify(predictions, y, WEIGHTS, loss="absolute", y_range=(0, 1), prior=prior)
    assert exact <= found.certificate.upper <= 1.001 * exact


def test_fresh_rows_take_any_weights_and_certify_the_clipped_predictor():
    predictions, y = table()
    weights = np.array([1.3, 0.4, -0.5, 0, 0])
    found = certify(predictions, y, weights, fresh=True, intercept=-0.1, y_range=(0, 1))
    shipped = np.clip(np.clip(predictions, 0, 1) @ weights - 0.1, 0, 1)
    np.testing.assert_allclose(found.blend.predict(predictions), shipped)
    assert found.certificate.upper == pytest.approx(
        bounds.betting((shipped - y) ** 2, 0.05).upper, 1e-4
    )


def test_on_fresh_rows_an_unused_wild_model_costs_nothing():
    predictions, y = table()
    losses = np.sort((predictions @ WEIGHTS - y) ** 2)
    predictions[3, 4] = 1e6
    found = certify(predictions, y, WEIGHTS, fresh=True).certificate
    assert found.trimmed_upper == pytest.approx(
        losses[-1] * bounds.betting(losses[:-1] / losses[-1], 0.0375).upper, 1e-4
    )


@pytest.mark.parametrize(("loss", "statements"), [("brier", 2), ("vote", 1)])
def test_accuracy_on_fresh_rows_has_the_exact_binomial_bound(loss, statements):
    probabilities, y = class_table(1200)
    cells = probabilities.argmax(axis=2) if loss == "vote" else probabilities
    blend = BlendClassifier(loss=loss).fit(cells[:600], y[:600])
    found = certify(cells[600:], y[600:], blend, fresh=True)
    errors = (blend.predict(cells[600:]) != y[600:]).sum()
    exact = stats.beta.ppf(1 - 0.05 / statements, errors + 1, 600 - errors)
    assert found.error_certificate.upper == pytest.approx(exact)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1.2, -0.2, 0, 0, 0], "'m1' is negative.*--fresh"),
        ([0.5, 0.4, 0, 0, 0], "sum to 0.9"),
        ([0.5, 0.5], "2 weights for 5 models"),
        ({"m0": 0.5, "m9": 0.5}, "'m9'"),
        ({"m0": 1.0, "gone": 0.0}, "every model that could have been chosen"),
        ([np.nan, 1, 0, 0, 0], "finite"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    predictions, y = table()
    with pytest.raises(InputError, match=message):
        certify(pd.DataFrame(named(predictions)), y, weights)


def test_a_signed_blend_needs_fresh_rows():
    predictions, y = table(1200)
    blend = BlendRegressor("signed").fit(predictions[:600], y[:600])
    with pytest.raises(InputError, match="not a weighted sum"):
        certify(predictions[:600], y[:600], blend)
    found = certify(predictions[600:], y[600:], blend, fresh=True)
    assert found.estimate == pytest.approx(
        np.mean((blend.predict(predictions[600:]) - y[600:]) ** 2)
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("w.json", '{"m0": 0.5, "M1": 0.3, "m2": 0.2}'),
        ("w.json", '{"weights": {"m0": 0.5, "m1": 0.3, "m2": 0.2}, "loss": "squared"}'),
        ("w.json", '[{"model": "m0", "w": 0.5}, {"model": "m1", "w": 0.3}, ["m2", 0.2]]'),
        ("w.csv", "name,weight\nm0,0.5\nm1,0.3\nm2,0.2\n"),
        ("w.csv", "Model;Risk;Coef\nm0;2;0,5\nm1;3;0,3\nm2;4;0,2\n"),
        ("w.csv", '"","x"\n"m0",0.5\n"m1",0.3\n"m2",0.2\n'),
        ("w.csv", "note,name,weight\nbest,m0,0.5\nold,m1,0.3\nnew,m2,0.2\n"),
        ("w.csv", "m0,m1,m2\n0.5,0.3,0.2\n"),
    ],
)
def test_the_command_reads_weights_as_tools_write_them(cli, tmp_path, name, text):
    predictions, y = table()
    data = write_csv(tmp_path / "t.csv", {"y": y} | named(predictions))
    (tmp_path / name).write_text(text)
    status, out, err = cli("certify", data, "--target", "y", "--weights", tmp_path / name, "--json")
    assert status == 0, err
    assert json.loads(out)["certificate"]["upper"] == pytest.approx(
        certify(predictions, y, WEIGHTS).certificate.upper
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("w.json", '{"m0": 0.5, "m0": 0.5}', "more than one weight"),
        ("w.json", '{"m0": "heavy"}', "not a number"),
        ("w.json", "[0.5, 0.5]", "does not pair names"),
        ("w.json", "{", "not JSON"),
        ("w.json", '{"m0": 1, "(Intercept)": 0.1}', "there is an intercept"),
        ("w.csv", "m0,0.5\nm1,0.3\nm2,0.2\n", "header"),
    ],
)
def test_the_command_refuses_bad_weight_files(cli, tmp_path, name, text, message):
    predictions, y = table(50)
    data = write_csv(tmp_path / "t.csv", {"y": y} | named(predictions))
    (tmp_path / name).write_text(text)
    status, _, err = cli("certify", data, "--target", "y", "--weights", tmp_path / name)
    assert status == 2
    assert message in err


@pytest.mark.parametrize("method", ["progressive", "signed"])
def test_a_saved_blend_is_certified_as_it_predicts(cli, tmp_path, method):
    predictions, y = table(1200, noise=0.3)
    old, new = (
        write_csv(tmp_path / f"{k}.csv", {"y": y[k::2]} | named(predictions[k::2])) for k in (0, 1)
    )
    saved, again = tmp_path / "blend.json", tmp_path / "again.json"
    cli("fit", old, "--target", "y", "--range", 0, 1, "--method", method, "--out", saved)
    status, out, err = cli(
        "certify", new, "--target", "y", "--weights", saved, "--fresh", "--json", "--out", again
    )
    assert status == 0, err
    shipped = load(saved).predict(predictions[1::2])
    assert json.loads(out)["estimate"] == pytest.approx(np.mean((shipped - y[1::2]) ** 2))
    np.testing.assert_array_equal(load(again).predict(predictions[1::2]), shipped)
