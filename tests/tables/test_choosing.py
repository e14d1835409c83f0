import numpy as np
import pytest

from pacblend._columns import non_model_reason
from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._tables import ReadOptions, open_table

RNG = np.random.default_rng(0)
Y = np.sort(RNG.integers(0, 10**6, 30))


def roles_in(table, target, holds="numbers", **given):
    return find_roles(table, Roles(target, **given), holds).require_models(table.name)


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
        ([f"tensor({value:.1f})" for value in RNG.random(30)], None),
        ([f"[{value}]" for value in Y + 7], None),
        ([f"EUR {value}" for value in Y + 7], None),
        ([f"store {value}" for value in RNG.integers(1, 99, 30)], "text"),
        (["v1.2", "v1.3"] * 15, "text"),
        ([True, False] * 15, "True or False"),
    ],
)
def test_columns_judged_by_their_cells(table_of, cells, reason):
    roles = roles_in(table_of(as_csv(y=Y, a=Y + 0.5, other=cells)), "y")
    assert list(roles.models) == (["a"] if reason else ["a", "other"])
    assert (reason or "") in roles.left_out.get("other", "")


@pytest.mark.parametrize(
    ("name", "cells", "used"),
    [
        ("lgbm_up_to_date", Y + 0.25, True),
        ("lgbm_up_to_date", Y + 7, True),
        ("order_date", 20240101 + RNG.integers(0, 28, 30), False),
        ("sale_timestamp", 1.7e9 + RNG.random(30), False),
        ("date", 45000.5 + RNG.integers(0, 99, 30), False),
        ("kfold", Y + 0.25, True),
        ("kfold", RNG.integers(0, 5, 30) * 1.0, False),
        ("index", Y + 0.25, True),
        ("id", Y + 0.25, False),
    ],
)
def test_a_name_alone_leaves_out_no_model(table_of, name, cells, used):
    table = table_of(as_csv(y=Y, a=Y + 0.5, **{name: cells}))
    assert (name in list(roles_in(table, "y").models)) == used


def test_wrapped_numbers_are_refused_by_name(refusal_of):
    cells = [f"np.float64({value}.5)" for value in Y]
    assert "column 'b': 'np.float64(" in refusal_of(as_csv(y=Y, a=Y + 0.5, b=cells))


def test_true_and_false_are_votes(numbers_of):
    text = "y,a,b\nTrue,TRUE,0\nFalse,false,1\n"
    assert numbers_of(text) == {"y": [1, 0], "a": [1, 0], "b": [0, 1]}


def test_features_may_count_or_grow(table_of):
    grows = 10**7 + np.cumsum(RNG.integers(1, 999, 30))
    columns = {"no": range(1, 31), "year": range(1961, 1991), "population": grows}
    table = table_of(as_csv(y=Y, rain=Y + 0.5, promotion=[True, False] * 15, **columns))
    assert roles_in(table, "y", "features").left_out == {"no": "a row counter"}


def test_a_declared_label_is_no_missing_value(table_of):
    rows = "\nNA,0.5,0.5\nEU,0.25,0.75\n"
    assert table_of(f"y,m:NA,m:EU{rows}").read([], ["y"])["y"].tolist() == ["NA", "EU"]
    table = table_of(f"y,a,b{rows}")
    with pytest.raises(InputError, match="list the classes with --classes"):
        table.read([], ["y"])
    flagged = open_table(["t.csv"], ReadOptions(), classes=["EU", "NA"])
    table.declare(["NA"])
    assert table.read([], ["y"])["y"][0] == flagged.read([], ["y"])["y"][0] == "NA"


def test_hard_labels(table_of):
    pets = ["cat", "dog"] * 15
    table = table_of(as_csv(who=[f"u{i}" for i in range(30)], y=pets, a=pets, b=pets[::-1]))
    assert list(roles_in(table, "y", "labels").models) == ["a", "b"]
    with pytest.raises(InputError, match=r"no columns to use.*'a' \(text, not numbers\)"):
        roles_in(table, "y")


def test_the_users_roles_comes_first(table_of):
    table = table_of("fold,y,Big Tree,b\n0,1,2,3\n1,4,5,6\n")
    roles = roles_in(table, "Y", models=("big_tree", "fold"))
    assert (list(roles.models), roles.left_out) == (
        ["Big Tree", "fold"],
        {"b": "not named in --models"},
    )
    assert list(roles_in(table, "y", ignored=["B"]).models) == ["Big Tree"]
    with pytest.raises(InputError, match="'y' has another role"):
        roles_in(table, "y", models=["y", "b"])
    with pytest.raises(InputError, match="Did you mean 'Big Tree'"):
        roles_in(table, "y", ignored=["big tre"])


def test_names_that_differ_only_in_case(table_of):
    table = table_of("ab,AB\n1,2\n")
    assert table.resolve("AB") == "AB"
    with pytest.raises(InputError, match="could be 'ab', 'AB'"):
        table.resolve("Ab")
