"""The certificate for fold-averaged models, against its definition written out pair by pair."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table
from scipy import optimize, special, stats

from pacblend import BlendClassifier, BlendRegressor, InputError, certify, load
from pacblend._result.result import result_of
from pacblend.bounds._wealth import default_stakes

TRUSTED = {"trust_folds": True}


def random_folds(n, count=4, seed=1):
    return np.random.default_rng(seed).choice(
        count, n, p=np.arange(2, count + 2) / sum(range(2, count + 2))
    )


def bet(values, masses, folds, nats, delta):
    """``values`` is (rows, draws) in [−1, 1], and ``masses`` the draws' probabilities."""
    sizes = np.bincount(folds)
    exponents, n = (1 / sizes) / (1 / sizes).sum(), len(sizes) / (1 / sizes).sum()
    stakes, prior = default_stakes(n, delta)
    growth = np.array([exponents[folds] @ np.log1p(-stake * values) @ masses for stake in stakes])

    def excess(mean):
        wealth = special.logsumexp(growth - n * np.log1p(-stakes * mean), b=prior)
        return wealth - nats + math.log(delta)

    return 1.0 if excess(1) < 0 else optimize.brentq(excess, 0, 1, xtol=1e-14)


def class_ratios(y, folds, delta):
    counts = np.bincount(y)
    most = stats.beta.ppf(1 - delta / len(counts), counts + 1, len(y) - counts)
    return np.array(
        [most[label] / np.mean(y[folds == k] == label) for k, label in zip(folds, y, strict=True)]
    )


def divergence(weights):
    return special.rel_entr(weights, 1 / len(weights)).sum()


def test_two_classes_match_the_definition():
    probabilities, y = class_table(1500, classes=2)
    cells, folds = probabilities[:, :, 1], random_folds(1500)
    blend = BlendClassifier().fit(cells, y, folds=folds, **TRUSTED)
    weights, errors, ratios = blend.weights_, cells - y[:, None], class_ratios(y, folds, 0.01)
    scaled, kl = ratios[:, None] / ratios.max(), divergence(blend.weights_)
    pairs = (errors[:, :, None] * errors[:, None]).reshape(len(y), -1)
    exact = ratios.max() * min(
        bet(scaled * errors**2, weights, folds, kl, 0.02),
        bet(scaled * pairs, np.outer(weights, weights).ravel(), folds, 2 * kl, 0.02),
    )
    assert exact <= blend.certificate_.upper <= 1.002 * exact
    assert (blend.certificate_.basis, blend.certificate_.coverage) == ("folds", 1)
    assert sum(result_of(blend).spent.values()) == pytest.approx(0.05)


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_three_classes_match_the_definition(loss):
    probabilities, y = class_table(1200)
    folds, weights = random_folds(1200), np.array([0.7, 0.2, 0.1, 0])
    found = certify(probabilities, y, weights, loss=loss, folds=folds, **TRUSTED)
    if loss == "brier":
        losses, largest = ((probabilities - np.eye(3)[y][:, None]) ** 2).sum(axis=2), 2
    else:
        losses = -np.log(0.999 * probabilities[np.arange(1200), :, y] + 0.001 / 3)
        largest = math.log(3000)
    ratios = class_ratios(y, folds, 0.01)
    scaled = losses / largest * ratios[:, None] / ratios.max()
    exact = largest * ratios.max() * bet(scaled, weights, folds, divergence(weights), 0.04)
    assert exact <= found.certificate.upper <= 1.002 * exact


def test_groups_count_once_and_must_not_be_stratified():
    probabilities, y = class_table(400)
    folds, weights = random_folds(400), np.full(4, 0.25)
    thrice = [np.repeat(column, 3, axis=0) for column in (probabilities, y, folds, np.arange(400))]
    found = certify(
        *thrice[:2], weights, loss="brier", folds=thrice[2], groups=thrice[3], **TRUSTED
    ).certificate
    losses = ((probabilities - np.eye(3)[y][:, None]) ** 2).sum(axis=2) / 2
    assert found.upper == pytest.approx(2 * bet(losses, weights, folds, 0, 0.05), rel=5e-3)
    assert (found.rows, found.unit) == (400, "group")
    assert "not stratified" in " ".join(found.assumptions)


def test_a_regression_is_certified_in_each_fold_alone():
    (cells, y), folds = table(6000), random_folds(6000, 3)
    blend = BlendRegressor(coverage=0.97).fit(cells, y, folds=folds, **TRUSTED)
    each = [
        certify(cells[folds == k], y[folds == k], blend.weights_, delta=0.05 / 3, coverage=0.99)
        for k in range(3)
    ]
    coverages, uppers = np.array([(f.certificate.coverage, f.certificate.upper) for f in each]).T
    assert 0.97 <= blend.certificate_.coverage == pytest.approx(1 - (1 - coverages).sum())
    assert blend.certificate_.upper * blend.certificate_.coverage == pytest.approx(
        np.mean(coverages * uppers)
    )
    assert sum(result_of(blend).spent.values()) == pytest.approx(0.05)


def test_weights_that_the_rows_did_not_choose_pay_nothing():
    (probabilities, y), given = (
        class_table(),
        {"loss": "log", "folds": random_folds(600), **TRUSTED},
    )
    fresh = certify(probabilities, y, [1, 0, 0, 0], fresh=True, **given).certificate
    assert fresh.upper == pytest.approx(
        certify(probabilities[:, :1], y, [1], **given).certificate.upper
    )
    assert fresh.upper < certify(probabilities, y, [1, 0, 0, 0], **given).certificate.upper


def test_without_trust_the_assumptions_are_listed_and_nothing_is_certified():
    blend = BlendRegressor().fit(*table(), folds=random_folds(600), baseline=4)
    assert (blend.certificate_, blend.gain_) == (None, None)
    assert all(word in blend.notes_[0] for word in ("trust_folds", "early stopping", "every model"))


def test_the_certificate_says_what_voids_it_and_keeps_that_when_saved(tmp_path):
    blend = BlendRegressor().fit(*table(3000), folds=random_folds(3000), baseline=4, **TRUSTED)
    blend.save(tmp_path / "blend.json")
    loaded = load(tmp_path / "blend.json")
    assert (loaded.certificate_, loaded.gain_) == (blend.certificate_, None)
    assert "early stopping" in str(loaded.certificate_)
    assert "early stopping" in " ".join(loaded.certificate_.assumptions)


@pytest.mark.parametrize(
    ("spread", "word"), [(lambda r: r // 400, "differ"), (lambda r: r % 5, "stratified")]
)
def test_folds_that_follow_the_target_get_no_certificate(spread, word):
    cells, y = table(2000)
    blend = BlendRegressor().fit(cells, y, folds=spread(y.argsort().argsort()), **TRUSTED)
    assert blend.certificate_ is None
    assert word in blend.notes_[0]


@pytest.mark.parametrize(
    ("parameters", "rows", "word"),
    [({"method": "signed"}, 600, "not a convex"), ({}, 24, "none covered")],
)
def test_other_reasons_for_none(parameters, rows, word):
    blend = BlendRegressor(**parameters).fit(*table(rows), folds=np.arange(rows) % 4, **TRUSTED)
    assert blend.certificate_ is None
    assert word in blend.notes_[0]


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"y_range": (0, 1)}, {}, "a declared range"),
        ({"absent": "mean"}, {}, "absent predictions"),
        ({"holdout": 0.3}, {}, "a holdout"),
        ({}, {"sample_weight": np.arange(600)}, "row weights"),
        ({}, {"groups": np.arange(600) // 2}, "groups have rows in more than one fold"),
        ({}, {"folds": None}, "needs each row's fold"),
        ({}, {"time_ordered": True}, "not ordered in time"),
        ({}, {"folds": np.zeros(600)}, "only the fold '0'"),
        ({}, {"folds": np.arange(600)}, "at most 100 folds"),
        ({}, {"folds": [None, *[1, 2] * 299, 1]}, "Row 0 .*fold is missing"),
    ],
)
def test_what_cannot_be_covered_is_refused_by_name(parameters, arguments, message):
    with pytest.raises(InputError, match=message):
        BlendRegressor(**parameters).fit(
            *table(), **{"folds": random_folds(600), **TRUSTED} | arguments
        )


def test_a_fold_without_a_class_and_a_vote_are_refused():
    (probabilities, y), folds = class_table(), random_folds(600)
    with pytest.raises(InputError, match="a vote"):
        BlendClassifier(loss="vote").fit(probabilities.argmax(axis=2), y, folds=folds, **TRUSTED)
    with pytest.raises(InputError, match="fold '3' has no row of the class '2'"):
        BlendClassifier().fit(probabilities, y, folds=np.where(y == 2, folds % 3, folds), **TRUSTED)


@pytest.fixture
def frame():
    cells, y = table(2000)
    return pd.DataFrame(named(cells)).assign(y=y, Fold=random_folds(2000))


def test_an_unexplained_fold_column_gets_no_certificate(cli, frame, tmp_path):
    frame.to_csv(path := tmp_path / "t.csv", index=False)

    def result(*flags):
        return json.loads(cli("fit", path, "--target", "y", "--json", *flags)[1])

    for flags in ([], ["--models", "m0", "m1"]):
        assert result(*flags)["certificate"] is None
        assert all(f in result(*flags)["notes"][0] for f in ("--fold", "--out-of-fold", "--ignore"))
    assert result("--ignore", "fold")["certificate"]["basis"] == "progressive"
    blend = BlendRegressor().fit(frame.iloc[:, :5], frame["y"], folds=frame["Fold"], **TRUSTED)
    trusted = result("--fold", "fold", "--trust-folds")["certificate"]
    assert trusted["upper"] == pytest.approx(blend.certificate_.upper)


def test_the_same_in_python_and_for_models_named_out_of_fold(frame):
    y = frame.pop("y")
    with pytest.warns(UserWarning, match="Fold"):
        assert BlendRegressor().fit(frame, y).certificate_ is None
    models = frame.drop(columns="Fold")
    assert BlendRegressor().fit(models.add_prefix("oof_"), y).certificate_ is None
    assert BlendRegressor().fit(models.add_prefix("proof_"), y).certificate_ is not None
    with pytest.raises(InputError, match="named as out of fold"):
        certify(models.add_suffix("_OOF"), y, [0.2] * 5)


@pytest.mark.parametrize("name", ["oof_{}.npy", "oof/{}.npy", "{}/oof.npy"])
def test_files_named_out_of_fold_get_no_certificate(cli, frame, tmp_path, name):
    frame[["y"]].to_csv(tmp_path / "train.csv", index=False)
    for path, model in (paths := {tmp_path / name.format(m): m for m in ("m0", "m1")}).items():
        path.parent.mkdir(exist_ok=True)
        np.save(path, frame[model])
    result = json.loads(cli("fit", tmp_path / "train.csv", *paths, "--target", "y", "--json")[1])
    assert result["certificate"] is None
    assert any("named as out of fold" in note for note in result["notes"])
