import numpy as np
import pytest

from pacblend._columns import non_model_reason
from pacblend._errors import InputError

RNG = np.random.default_rng(0)
Y = np.sort(RNG.integers(0, 10**6, 30))


def as_csv(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "name",
    ["id", "ID", "PassengerId", "row_id", "customerID", "uuid", "fold", "kfold", "cv_fold",
     "Fold Number", "Unnamed: 0", "Unnamed: 0.1", "__index_level_0__", "index", "", "...1", ".row"],
)  # fmt: skip
def test_names_of_bookkeeping(name):
    assert non_model_reason(name)


@pytest.mark.parametrize(
    "name",
    ["lgbm_fold1", "fold1", "id3_tree", "ID3", "ridge", "hybrid", "grid", "manifold", "forest:id",
     "level_1", "index_model", "0", "x", "模型"],
)  # fmt: skip
def test_names_of_models(name):
    assert non_model_reason(name) is None


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (range(30), "a row counter"),
        (RNG.permutation(30) + 1, "a row counter"),
        (np.cumsum(RNG.integers(1, 9, 30)), "whole numbers that only increase"),
        ([f"{i:04}" for i in RNG.permutation(999)[:30]], "leading zeros"),
        (["north", "south"] * 15, "text"),
        (["2024-03-01", "01/02/2024"] * 15, "dates"),
        (Y + 7, None),
        (RNG.integers(0, 10**6, 30), None),
        (np.sort(RNG.integers(0, 9, 30)), None),
        ([1.5] * 29 + ["oops"], None),
        (["NA"] * 29 + [1.5], None),
        (["$5"] * 30, None),
        ([""] * 30, None),
    ],
)
def test_columns_judged_by_their_cells(table_of, cells, reason):
    choice = table_of(as_csv(y=Y, a=Y + 0.5, other=cells)).choose(["y"])
    assert choice.used == (["a"] if reason else ["a", "other"])
    assert (reason or "") in choice.left_out.get("other", "")


def test_hard_labels(table_of):
    pets = ["cat", "dog"] * 15
    table = table_of(as_csv(who=[f"u{i}" for i in range(30)], y=pets, a=pets, b=pets[::-1]))
    assert table.choose(["y"], text_ok=True).used == ["a", "b"]
    with pytest.raises(InputError, match=r"no columns to use.*'a' \(text, not numbers\)"):
        table.choose(["y"])


def test_the_users_choice_comes_first(table_of):
    table = table_of("fold,y,Big Tree,b\n0,1,2,3\n1,4,5,6\n")
    choice = table.choose(["Y"], models=["big_tree", "fold"])
    assert (choice.used, choice.left_out) == (["Big Tree", "fold"], {"b": "not named in --models"})
    assert table.choose(["y"], ignore=["B"]).used == ["Big Tree"]
    with pytest.raises(InputError, match="'y' has another role"):
        table.choose(["y"], models=["y", "b"])
    with pytest.raises(InputError, match="Did you mean 'Big Tree'"):
        table.choose(["y"], ignore=["big tre"])


def test_names_that_differ_only_in_case(table_of):
    table = table_of("ab,AB\n1,2\n")
    assert table.resolve("AB") == "AB"
    with pytest.raises(InputError, match="could be 'ab', 'AB'"):
        table.resolve("Ab")
