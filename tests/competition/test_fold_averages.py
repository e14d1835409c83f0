"""Out-of-fold tables with test predictions. Each model's copies have noise of a known size."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pacblend import BlendClassifier, BlendRegressor, InputError, load

NAMES = ["noisy", "steady", "other"]
LASTING, NOISE = np.array([0.3, 1.0, 1.2]), np.array([1.2, 0.0, 0.3])
AVERAGED = LASTING**2 + NOISE**2 / 5  # each model's variance once five copies are averaged


def competition(seed=0, n=3000, lasting=LASTING, noise=NOISE):
    rng = np.random.default_rng(seed)
    y = 5 * rng.normal(size=2 * n)
    shared = y[:, None] + rng.normal(size=(2 * n, len(noise))) * lasting
    copies = shared + rng.normal(size=(5, *shared.shape)) * noise
    folds = rng.integers(5, size=n)
    return copies[folds, np.arange(n)], y[:n], folds, copies[:, n:], y[n:]


@pytest.mark.parametrize("given", ["means", "copies"])
def test_the_weights_and_the_verdict_are_for_the_averaged_models(given):
    X, y, folds, copies, _ = competition()
    test = copies.mean(axis=0) if given == "means" else list(copies)
    usual = BlendRegressor("progressive").fit(X, y, folds=folds)
    blend = BlendRegressor("progressive").fit(X, y, folds=folds, test=test)
    best, (before, after) = (
        1 / np.sum(1 / AVERAGED),
        (b.weights_**2 @ AVERAGED for b in (usual, blend)),
    )
    assert after - best < 0.4 * (before - best)
    found = blend.improvement_
    assert (usual.improvement_.rival, found.rival) == ("x1", "x0")
    assert found.low < 1 - after / AVERAGED[0] < found.high
    assert found.share == pytest.approx(1 - after / AVERAGED[0], abs=0.08)


@pytest.mark.parametrize("given", ["means", "copies"])
def test_a_blend_that_loses_once_folds_are_averaged_is_not_called_better(given):
    for seed in range(4):
        X, y, folds, copies, y_test = competition(seed, 1500, [0, 1.5], [1.5, 0])
        test = copies.mean(axis=0) if given == "means" else copies
        blend = BlendRegressor("progressive").fit(X, y, folds=folds, test=test)
        means = copies.mean(axis=0)
        wins = np.var(blend.predict(means) - y_test) < np.var(means[:, 0] - y_test)
        assert wins or blend.improvement_.conclusion != "better"
        assert blend.improvement_.share < 0.25  # single copies show 0.5


def test_a_corrected_blend_moves_too_and_is_saved(tmp_path):
    X, y, folds, copies, y_test = competition()
    X, means = 0.8 * X + 1, 0.8 * copies.mean(axis=0) + 1
    usual = BlendRegressor("auto").fit(X, y, folds=folds)
    blend = BlendRegressor("auto").fit(X, y, folds=folds, test=means)
    assert blend.corrected_
    assert np.var(blend.predict(means) - y_test) < 0.85 * np.var(usual.predict(means) - y_test)
    assert blend.weights_[0] > usual.weights_[0] + 0.1
    blend.save(tmp_path / "blend.json")
    np.testing.assert_array_equal(
        load(tmp_path / "blend.json").predict(means), blend.predict(means)
    )


@pytest.mark.parametrize("loss", ["brier", "log"])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_stay_probabilities(loss, classes):
    rng = np.random.default_rng(3)
    scores = 2 * rng.normal(size=(3000, 1, classes))
    y = (scores[:, 0] + rng.gumbel(size=(3000, classes))).argmax(axis=1)
    logits = scores + rng.normal(size=(3000, 3, classes)) * LASTING[:, None]
    copies = np.exp(logits + rng.normal(size=(5, 3000, 3, classes)) * NOISE[:, None])
    copies /= copies.sum(axis=3, keepdims=True)
    copies = copies[..., 1] if classes == 2 else copies
    X, test, means = copies[0, :1500], copies[:, 1500:], copies[:, 1500:].mean(axis=0)
    usual, blend = (
        BlendClassifier(loss=loss).fit(X, y[:1500], out_of_fold=True, test=given)
        for given in (None, test)
    )
    before, after = (one.predict_proba(means) for one in (usual, blend))
    assert after.min() > 0
    np.testing.assert_allclose(after.sum(axis=1), 1)
    truth = np.eye(classes)[y[1500:]]
    assert np.square(after - truth).sum() < np.square(before - truth).sum()


def test_test_predictions_never_leave_a_certificate_for_independent_rows():
    X, y, folds, copies, _ = competition(n=4000)
    assert BlendRegressor().fit(X, y, test=copies[0]).certificate_ is None
    blend = BlendRegressor().fit(X, y, folds=folds, trust_folds=True, test=copies)
    assert blend.certificate_.basis == "folds"
    np.testing.assert_allclose(blend.predict(X), X @ blend.weights_)
    assert blend.weights_[0] > 0.37  # single copies give it 0.28


def test_the_folds_may_be_on_any_axis():
    X, y, _, copies, _ = competition(n=300)
    forms = [list(copies), copies, copies.transpose(1, 0, 2), copies.transpose(1, 2, 0)]
    first, *rest = (BlendRegressor("progressive").fit(X, y, test=form).weights_ for form in forms)
    np.testing.assert_allclose(rest, [first] * 3)


def test_bad_test_predictions_are_named():
    X, y, folds, copies, _ = competition(n=100)
    broken = copies[0].copy()
    broken[7, 1] = np.nan
    for test, message in [
        (broken, "In test.*x1"),
        (list(copies[:3]), "5 folds, but there are test predictions for 3"),
        ([*copies[:4], copies[4, 1:]], "from 99 to 100 rows"),
        (copies[0, :, :2], "2 features"),
    ]:
        with pytest.raises(InputError, match=message):
            BlendRegressor().fit(X, y, folds=folds, test=test)


def write_test_files(form, copies):
    ids, by_model = np.arange(copies.shape[1]) + 1000, dict(zip(NAMES, copies.T, strict=True))
    frames = [pd.DataFrame(copy, columns=NAMES).assign(id=ids) for copy in copies]
    for name, values in by_model.items():
        if form == "means":
            np.save(f"test_{name}.npy", values.mean(axis=1))
        elif form == "a column for each fold":
            np.save(f"test_{name}.npy", values)
        elif form == "a file for each model and fold":
            for fold, column in enumerate(values.T):
                np.save(f"test_{name}_fold{fold}.npy", column)
    if form == "a table for each fold":
        for fold, frame in enumerate(frames):
            frame.sample(frac=1, random_state=fold).to_csv(f"test_fold_{fold}.csv", index=False)
    elif form == "a column of folds":
        long = pd.concat(frame.assign(fold=fold) for fold, frame in enumerate(frames))
        long.sample(frac=1, random_state=0).to_csv("test_long.csv", index=False)
    elif form == "named columns":
        wide = {
            f"{name}_fold{k}": values[:, k] for name, values in by_model.items() for k in range(5)
        }
        pd.DataFrame(wide).assign(id=ids).to_csv("test_wide.csv", index=False)
    pd.DataFrame({"id": ids, "y": 0.0}).to_csv("sample.csv", index=False)
    return sorted(Path().glob("test_*"))


@pytest.mark.parametrize(
    "form",
    [
        "means",
        "a column for each fold",
        "a file for each model and fold",
        "a table for each fold",
        "a column of folds",
        "named columns",
    ],
)
def test_one_command_fits_and_writes_the_submission(form, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, folds, copies, _ = competition(n=400)
    pd.DataFrame(X, columns=NAMES).assign(y=y, fold=folds).to_csv("oof.csv", index=False)
    command = ["fit", "oof.csv", "--target", "y", "--fold", "fold", "--method", "progressive"]
    command += ["--test", *write_test_files(form, copies), "--submission", "sample.csv", "--json"]
    status, printed, errors = cli(*command)
    assert status == 0, errors
    means, weights = copies.mean(axis=0), list(json.loads(printed)["weights"].values())
    test = means if form == "means" else copies
    expected = BlendRegressor("progressive").fit(X, y, folds=folds, test=test)
    np.testing.assert_allclose(weights, expected.weights_, atol=2e-3)
    np.testing.assert_allclose(pd.read_csv("submission.csv")["y"], means @ weights)
    status, _, errors = cli(*command)
    assert (status, "submission.csv exists" in errors) == (2, True)


def test_several_targets_share_one_submission(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _, copies, _ = zip(*(competition(seed, 300) for seed in (0, 1)), strict=True)
    pd.DataFrame({"s": y[0], "t": y[1]}).to_csv("train.csv", index=False)
    pd.DataFrame({"id": range(300), "s": 0.0, "t": 0.0}).to_csv("sample.csv", index=False)
    means = np.stack(copies, axis=3).mean(axis=0)
    for j, name in enumerate(NAMES):
        np.save(f"oof_{name}.npy", np.stack(X, axis=2)[:, j])
        np.save(f"test_{name}.npy", means[:, j])
    command = ["fit", "train.csv", "oof_*.npy", "--target", "s", "t", "--method", "progressive"]
    status, _, errors = cli(*command, "--test", "test_*.npy", "--submission", "sample.csv")
    assert status == 0, errors
    blend = BlendRegressor("progressive").fit(np.stack(X, axis=2), np.stack(y, axis=1), test=means)
    np.testing.assert_allclose(pd.read_csv("submission.csv")[["s", "t"]], blend.predict(means))
