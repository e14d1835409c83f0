"""Columns that are no models, and classes in disguise, in Python and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table

from pacblend import BlendClassifier, BlendRegressor, InputError, PacblendWarning, compare, load
from pacblend._data import files

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture
def fit(cli, tmp_path):
    """Run pacblend fit on a frame; return what --json printed, or the refusal."""

    def run(frame, *flags):
        frame.to_csv(tmp_path / "t.csv", index=False)
        status, out, err = cli("fit", tmp_path / "t.csv", "--target", "y", "--json", *flags)
        return err if status else json.loads(out) | {"stderr": err}

    return run


def prices():
    X, y = table(300, 3)
    return pd.DataFrame(named(50 * X + 80)).assign(y=50 * y + 80)


def chances(rows=300):
    cube, y = class_table(rows, classes=2)
    return pd.DataFrame(named(cube[:, :, 1])).assign(y=y)


def ballots(labels, rows=300):
    cube, y = class_table(rows, d=5, classes=len(labels))
    labels = np.array(labels)
    return pd.DataFrame(named(labels[cube.argmax(axis=2)])).assign(y=labels[y])


@pytest.mark.parametrize("low", [10**5, 1])
def test_a_column_that_is_no_model_is_named_first_and_kept(fit, monkeypatch, tmp_path, low):
    frame = prices().assign(**{"odd one": np.random.default_rng(1).uniform(low, 9 * low, 300)})
    with pytest.warns(PacblendWarning, match="^'odd one' does not look like a model"):
        blend = BlendRegressor().fit(frame.drop(columns="y"), frame["y"])
    assert "odd one" in blend.model_names_
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0 if low % 2 else 10**6)
    found = fit(frame, "--out", tmp_path / "b.json")
    assert found["warnings"] == blend.warnings_ == load(tmp_path / "b.json").warnings_
    assert "--ignore 'odd one'" in found["warnings"][0]
    assert fit(frame, "--ignore", "odd one")["warnings"] == []


def test_a_weak_model_or_one_wild_row_is_still_a_model():
    X, y = table(300)
    X[:, 0], X[7, 1] = y[::-1], 1e4
    assert BlendRegressor().fit(X, y).warnings_ == []


def test_a_model_named_like_bookkeeping_is_kept_if_it_has_fractions():
    frame = prices().rename(columns={"m0": "kfold"}).assign(index=range(300))
    blend = BlendRegressor().fit(frame.drop(columns="y"), frame["y"])
    assert blend.model_names_.tolist() == ["kfold", "m1", "m2"]


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2)])
def test_two_labels_and_probabilities_are_classes(fit, labels):
    frame = chances()
    recoded = frame.assign(y=np.array(labels)[frame["y"]])
    found = fit(recoded)
    assert (found["classes"], found["weights"]) == (list(labels), fit(frame)["weights"])
    with pytest.warns(PacblendWarning) as said:
        BlendRegressor().fit(recoded.drop(columns="y"), recoded["y"])
    assert "BlendClassifier" in str(said[0].message)


def test_whole_numbers_that_may_be_votes_are_pointed_out(fit):
    frame = ballots([0, 1, 2])
    found = fit(frame)
    assert found["loss"] == "squared"
    assert "--loss vote" in found["notes"][0]
    with pytest.warns(PacblendWarning, match="loss='vote'"):
        BlendRegressor().fit(frame.drop(columns="y"), frame["y"])


@pytest.mark.parametrize("separator", ["_", "."])
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], ["EU", "NA", "SA"]], ids=str)
def test_class_columns_need_no_colon(fit, separator, labels):
    cube, codes = class_table(300, 2, len(labels))
    columns = {f"m_{j}{separator}{c}": cube[:, j, k] for j in (0, 1) for k, c in enumerate(labels)}
    X, y = pd.DataFrame(columns), np.array(labels)[codes]
    right, blend = BlendClassifier().fit(cube, y), BlendClassifier().fit(X, y)
    np.testing.assert_allclose(blend.predict_proba(X.iloc[:, ::-1]), right.predict_proba(cube))
    weights = dict(zip(["m_0", "m_1"], right.weights_, strict=True))
    assert fit(X.assign(y=y))["weights"] == pytest.approx(weights)
    if isinstance(labels[0], int):
        with pytest.warns(PacblendWarning) as said:
            BlendRegressor().fit(X, y)
        assert "probability of each class" in str(said[0].message)


def test_two_seeds_are_not_two_classes(fit):
    frame = chances().set_axis(["a_0", "a_1", "b_0", "b_1", "y"], axis=1)
    assert list(fit(frame)["weights"]) == ["a_0", "a_1", "b_0", "b_1"]


def test_a_guessed_classifier_states_its_promise(fit):
    stated = fit(chances())["certificate"]["assumptions"]
    assert "The target only ever takes the values '0', '1', on new rows too." in stated


def test_counts_of_0_and_1_with_means_above_1_are_a_regression(fit):
    frame = chances()
    frame.loc[[5, 40], ["m1", "y"]] = 1.3, 1
    found = fit(frame)
    assert (found["loss"], found["certificate"]["coverage"] < 1) == ("squared", True)
    assert "'m1' lie outside [0, 1]" in " ".join(found["stderr"].split())
    with pytest.warns(PacblendWarning, match="taken for a regression"):
        assert compare(frame.drop(columns="y"), frame["y"], methods=["best"]).loss == "squared"


def test_a_feature_among_probabilities_is_refused_by_name(fit):
    refusal = fit(chances().assign(age=20 + np.sqrt(np.arange(300))))
    assert "'age'" in refusal
    assert "--ignore" in refusal


def test_true_and_false_are_votes(fit):
    frame = ballots([False, True])
    X, y = frame.drop(columns="y"), frame["y"]
    blend = BlendClassifier(loss="vote").fit(X, y)
    assert blend.predict(X).dtype == bool
    assert fit(frame)["weights"] == fit(frame.astype(int))["weights"]
    found = fit(frame, "--loss", "vote")
    assert list(found["weights"].values()) == pytest.approx(blend.weights_)


@pytest.mark.parametrize("labels", [["ant", "bee", "cat"], [3, 5, 7]], ids=str)
def test_an_abstention_follows_the_other_voters(fit, cli, tmp_path, labels):
    frame = ballots(labels)
    X, y = frame.drop(columns="y"), frame["y"]
    holes = X.mask(np.random.default_rng(0).random(X.shape) < [0.3, 0.3, 0, 0.3, 0.3])
    filled = holes.apply(lambda row: row.fillna(row.mode()[0]), axis=1)
    blend = BlendClassifier(loss="vote", absent="mean").fit(holes, y)
    plain = BlendClassifier(loss="vote").fit(filled, y)
    assert blend.certificate_.upper == pytest.approx(plain.certificate_.upper)
    assert "An absent vote" in blend.certificate_.assumptions[-1]
    np.testing.assert_allclose(blend.predict_proba(holes), plain.predict_proba(filled))

    saved, out = tmp_path / "b.json", tmp_path / "p.csv"
    found = fit(holes.assign(y=y), "--loss", "vote", "--absent", "mean", "--out", saved)
    assert found["certificate"]["upper"] == pytest.approx(plain.certificate_.upper)
    assert cli("predict", saved, tmp_path / "t.csv", "--out", out)[0] == 0
    assert pd.read_csv(out)["prediction"].tolist() == plain.predict(filled).tolist()
    assert "the cell is empty" in fit(holes.assign(y=y), "--loss", "vote")
    with pytest.raises(InputError, match=r"Row 9 .*every model is absent"):
        blend.predict(holes.drop(9).reindex(range(300)))


def test_how_files_were_joined_reaches_the_result(cli, tmp_path):
    frame = prices()
    frame[["y"]].to_csv(tmp_path / "truth.csv", index=False)
    for name in ("m0", "m1"):
        np.save(tmp_path / f"{name}.npy", frame[name])
    status, out, err = cli("fit", *sorted(tmp_path.iterdir()), "--target", "y", "--json")
    assert status == 0, err
    assert "position" in json.loads(out)["notes"][0]


@pytest.mark.parametrize("stray", [2020, "checked"])
def test_a_column_that_casts_no_votes_is_named(fit, stray):
    found = fit(ballots(["ant", "bee", "cat"]).assign(extra=stray))
    assert found["loss"] == "vote"
    assert "'extra' are not the target's" in found["notes"][0]


def test_labels_that_differ_only_in_case_are_pointed_out():
    frame = ballots(["ant", "bee", "cat"])
    frame.loc[3, "m1"] = "Cat"
    with pytest.warns(PacblendWarning, match="'Cat', 'cat' count as different classes"):
        BlendClassifier(loss="vote").fit(frame.drop(columns="y"), frame["y"])


def test_a_group_spelt_two_ways_is_one_and_a_fold_is_refused(fit):
    shops = [f"shop {row % 60}" for row in range(300)]
    clean = fit(prices().assign(shop=shops), "--group", "shop")
    shops[:150] = [shop.replace("shop 1", "Shop 1") for shop in shops[:150]]
    assert (
        fit(prices().assign(shop=shops), "--group", "shop")["certificate"] == clean["certificate"]
    )
    assert "count as different folds" in fit(
        prices().assign(shop=shops[:2] * 149 + ["shop 1"] * 2), "--fold", "shop"
    )


def test_a_segment_spelt_two_ways_is_pointed_out(cli, tmp_path):
    prices().assign(city=["Köln", "Ko\u0308ln", "Bonn"] * 100).to_csv(
        tmp_path / "t.csv", index=False
    )
    out = cli("fit", tmp_path / "t.csv", "--target", "y", "--by", "city", "--details")[1]
    assert "count as different segments" in " ".join(out.split())
