"""One file for each model, as competitors keep them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError, PacblendWarning
from pacblend._tables import ReadOptions, open_table
from pacblend._tables.classes import columns_by_class
from pacblend._tables.file_names import model_names

RNG = np.random.default_rng(0)
N = 24
TRAIN = pd.DataFrame(
    {
        "id": 100 + RNG.permutation(N),
        "age": RNG.normal(40, 9, N),
        "lgbm": RNG.random(N),
        "fold": np.arange(N) % 3,
        "pet": RNG.permutation(["fox", "cat", "NA"] * 8),
        "churn": RNG.permutation([0, 1] * 12),
    }
)
P, SHARES, MIXED = RNG.random(N), RNG.dirichlet([1, 1, 1], N), RNG.permutation(N)


def roles_in(table, target, holds="numbers", **given):
    return find_roles(table, Roles(target, **given), holds).require_models(table.name)


def joined(files, target="churn", **more):
    for path, content in files.items():
        Path(path).parent.mkdir(exist_ok=True)
        if path.endswith(".npy"):
            np.save(path, content)
        elif path.endswith(".parquet"):
            content.to_parquet(path)
        else:
            content.to_csv(path, index=not isinstance(content.index, pd.RangeIndex))
    return open_table(list(files), ReadOptions(), target=target, **more)


def models(table, target="churn"):
    return table.read(roles_in(table, target).models)


def shuffled(frame):
    return frame.iloc[MIXED].reset_index(drop=True)


@pytest.mark.parametrize(
    "path",
    ["oof_lgbm.npy", "test_lgbm.npy", "lgbm_oof.csv", "lgbm-test-preds.csv.gz", "OOF_lgbm.parquet",
     "y_pred_lgbm.npy", "lgbm.oof.npy", "sub_lgbm.csv", "train_lgbm.npy", "lgbmOof.npy",
     "oof_preds_lgbm.npy", "lgbm_test_proba.npy", "out_of_fold_lgbm.csv", "cv_lgbm.npy",
     "oof/lgbm.npy", "lgbm/oof.npy", "lgbm/test_preds.npy", "lgbm_submission.csv"],
)  # fmt: skip
def test_spellings_of_one_model(path):
    assert model_names(path)[0] == "lgbm"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("lgbm_oof_v2.npy", "lgbm_v2"),
        ("ridge_cv_oof.npy", "ridge_cv"),
        ("oof_lgbm_0.81.npy", "lgbm_0.81"),
        ("oof_latest_subspace.npy", "latest_subspace"),
        ("oof_PROBIT.npy", "PROBIT"),
        ("oof1.npy", "1"),
        ("oof.npy", "oof"),
    ],
)
def test_the_rest_of_a_name_stays(path, name):
    assert model_names(path)[0] == name


@pytest.mark.parametrize(
    ("path", "content", "by_position"),
    [
        ("oof_lgbm.npy", P, True),
        ("oof_lgbm.npy", P[:, None], True),
        ("oof_lgbm.npy", np.c_[1 - P, P], True),
        ("oof_lgbm.csv", pd.DataFrame({"0": P}), True),
        ("oof_lgbm.csv", pd.DataFrame({"churn": P}, np.arange(N) * 2), True),
        ("oof_lgbm.csv", shuffled(pd.DataFrame({"ID": TRAIN.id, "churn": P})), False),
        ("oof_lgbm.csv", shuffled(pd.DataFrame({"id": TRAIN.id * 1.0, "chance": P})), False),
        ("lgbm_oof.parquet", shuffled(TRAIN.assign(oof=P)), False),
        ("lgbm_oof.parquet", shuffled(TRAIN.assign(pred=P)).set_index("id")[["pred"]], False),
        ("lgbm.csv", shuffled(TRAIN[["id", "fold", "churn"]].assign(churn_pred=P)), False),
        ("oof_lgbm.csv", shuffled(TRAIN[["id"]].assign(p_0=1 - P, p_1=P)), False),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_models_file_beside_the_table(path, content, by_position, step):
    files = [("train.csv", TRAIN), ("oof_nn.npy", 1 - P), (path, content)][::step]
    if step < 0 and "churn" in getattr(content, "columns", ()) and content.shape[1] > 2:
        files = files[1:] + files[:1]  # first, with the target and a prediction, it would lead
    table = joined(dict(files))
    found = models(table)
    assert sorted(found) == ["lgbm", "nn"]
    np.testing.assert_array_equal([found["lgbm"], found["nn"]], [P, 1 - P])
    assert table.read(["churn"])["churn"].tolist() == TRAIN.churn.tolist()
    left_out = roles_in(table, "churn").left_out
    assert (left_out["fold"], left_out["id"]) == ("a fold number", "an id")
    assert "features of the table" in left_out["age"]
    assert (path in table.remarks[-1]) == by_position


def test_the_target_and_the_folds_may_be_arrays_too():
    files = {"oof_a.npy": P, "folds.npy": TRAIN.fold, "y_train.npy": TRAIN.churn}
    table = joined(files, target="y_train")
    assert list(roles_in(table, "y_train").models) == ["a"]
    assert table.read([], ["folds"])["folds"].tolist() == TRAIN.fold.tolist()


def test_the_first_file_may_be_a_model_too():
    frame = TRAIN[["id", "churn"]].assign(pred=P)
    assert list(models(joined({"a.csv": frame, "b.csv": shuffled(frame)}))) == ["a", "b"]


def test_files_of_columns_joined_on_a_given_id_are_all_models():
    files = {"h.csv": TRAIN[["id", "churn", "lgbm"]], "more.csv": TRAIN[["id"]].assign(knn=P)}
    assert list(models(joined(files, id="id"))) == list(models(joined(files))) == ["lgbm", "knn"]


def test_keys_of_any_name():
    keys = pd.DataFrame({"store": np.arange(N) // 4, "week": np.arange(N) % 4})
    for key in keys, TRAIN[["id"]].set_axis(["customer_no"], axis=1):
        files = {"train.csv": key.assign(churn=TRAIN.churn), "a.csv": shuffled(key.assign(pred=P))}
        np.testing.assert_array_equal(models(joined(files))["a"], P)


def test_columns_of_probabilities_get_their_classes():
    named = pd.DataFrame(SHARES, columns=["pet_NA", "pet_cat", "pet_fox"]).iloc[:, ::-1]
    files = {"train.csv": TRAIN, "oof_a.npy": SHARES, "oof_b.csv": named}
    table = joined(files | {"oof_c.csv": pd.DataFrame(SHARES)}, "pet")
    found = models(table, "pet")
    for model in "abc":
        columns = [found.pop(f"{model}:{label}") for label in ("NA", "cat", "fox")]
        np.testing.assert_array_equal(np.transpose(columns), SHARES)
    assert not found
    assert (
        "'oof_a.npy', 'oof_c.csv' are taken for the classes 'NA', 'cat', 'fox'" in table.remarks[1]
    )
    assert "NA" in table.read([], ["pet"])["pet"]
    given = joined(files, "pet", classes=["fox", "NA", "cat"]).read(["a:fox", "b:fox"])
    np.testing.assert_array_equal(list(given.values()), SHARES[:, [0, 2]].T)


def test_an_array_with_too_few_classes():
    with pytest.raises(InputError, match="of 2 classes, but there are 3 labels"):
        joined({"train.csv": TRAIN, "oof_a.npy": np.c_[P, 1 - P]}, "fold")
    with pytest.raises(InputError, match=r"oof_b\.npy has one column"):
        joined({"train.csv": TRAIN, "oof_a.npy": SHARES, "oof_b.npy": TRAIN.fold}, "fold")


def test_a_matrix_of_several_models():
    table = joined({"train.csv": TRAIN, "oof.npy": np.c_[P, P + 1, P + 2]}, "age")
    assert list(roles_in(table, "age").models) == ["x0", "x1", "x2"]


@pytest.mark.parametrize(
    ("columns", "labels", "found"),
    [
        (["Status_D", "Status_CL", "Status_C"], ["C", "CL", "D"], [2, 1, 0]),
        (["Class_2", "Class_1"], ["Class_1", "Class_2"], [1, 0]),
        (["p(dog)", "p(cat)"], ["cat", "dog"], [1, 0]),
        (["p1", "p0", "p2"], ["1", "2", "3"], [1, 0, 2]),
        (["1.0", "0.0"], ["False", "True"], [1, 0]),
        (["0", "1", "2"], ["0", "2"], [0, 1, 2]),
        (["left", "right"], ["cat", "dog"], None),
    ],
)
def test_names_of_class_columns(columns, labels, found):
    by_class = columns_by_class(columns, labels)
    assert (by_class and list(map(columns.index, by_class.values()))) == found


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("oof_a.npy", P[:-1], "oof_a.npy has 23 rows, but train.csv has 24"),
        ("oof_a.csv", pd.DataFrame({"pred": [*P, 1]}), "oof_a.csv has 25 rows, but train.csv has"),
        ("oof_a.csv", TRAIN[["id"]], "has only 'id', and no predictions"),
        ("oof_a.npy", SHARES.T, "rows and columns seem swapped"),
        ("oof_a.csv", shuffled(TRAIN[["churn"]].assign(pred=P)), "different values of 'churn'"),
        ("more.csv", TRAIN.assign(churn=TRAIN.churn[::-1].to_numpy()), "never one below"),
        ("oof_a.csv", shuffled(TRAIN[["fold"]].assign(pred=P)), "of 'fold' in train.csv, in an"),
        ("oof_a.csv", shuffled(pd.DataFrame({"row_id": TRAIN.id, "pred": P})), "another order"),
        ("oof_a.csv", pd.DataFrame({"pred": P}, MIXED), "the saved row index steps back"),
        ("oof_a.csv", pd.DataFrame({"id": TRAIN.id + 1, "pred": P}), "no row with the id '100'"),
    ],
)
def test_files_that_do_not_line_up(path, content, message):
    with pytest.raises(InputError, match=message):
        joined({"train.csv": TRAIN, path: content}).read(["churn"])


def test_files_with_ids_must_agree_where_the_target_has_none():
    frame = TRAIN[["id"]].assign(pred=P)
    with pytest.raises(InputError, match="another order"):
        joined({"churn.npy": TRAIN.churn, "a.csv": frame, "b.csv": shuffled(frame)})


def test_a_copy_of_the_target_may_be_rounded_or_coded():
    copies = {"age": TRAIN.age.astype("f4").round(3), "churn": TRAIN.churn.map({0: "No", 1: "Yes"})}
    for target, copy in copies.items():
        table = joined({"t.csv": TRAIN, "oof/a.csv": copy.to_frame().assign(oof=P)}, target)
        assert list(models(table, target)) == ["a"]
        assert {"oof/a.csv", "oof"} < set(table.origins)


def test_other_folds_are_pointed_out():
    frame = TRAIN[["id"]].assign(pred=P, fold=TRAIN.fold.to_numpy()[MIXED])
    with pytest.warns(PacblendWarning, match="other folds"):
        joined({"train.csv": TRAIN, "oof_a.csv": frame})
