from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError, RowError
from pacblend._tables import ReadOptions, open_table

TRUTH = "id,y\n1,10\n2,20\n3,30\n"


def roles_in(table, target, holds="numbers", **given):
    return find_roles(table, Roles(target, **given), holds).require_models(table.name)


def joined(files, id="id"):
    for path, text in files.items():
        Path(path).parent.mkdir(exist_ok=True)
        if text is not None:
            Path(path).write_text(text)
    return open_table(list(files), ReadOptions(), id)


def model(header, offset):
    width = header.count(",")
    return header + "\n" + "".join(f"{i}{f',{10 * i + offset}' * width}\n" for i in (3, 1, 2))


def test_rows_meet_by_id_across_formats():
    pq.write_table(pa.table({"ID": [2, 3, 1], "knn": [22.0, 32, 12]}), "b.parquet")
    table = joined({"truth.csv": TRUTH, "a.csv": model("id,pred", 1), "b.parquet": None})
    assert list(roles_in(table, "y").models) == ["a", "knn"]
    columns = table.read(["y", "a", "knn"], [table.id_column])
    assert {name: values.tolist() for name, values in columns.items()} == {
        "y": [10, 20, 30],
        "a": [11, 21, 31],
        "knn": [12, 22, 32],
        "id": ["1", "2", "3"],
    }
    with pytest.raises(InputError, match=r"^a.csv, line 2, column 'a': odd$"), table.located():
        raise RowError("odd", 2, "a")


@pytest.mark.parametrize(
    ("paths", "header", "names"),
    [
        (("a.csv", "b.csv"), "id,y", ["a", "b"]),
        (("a.csv", "b.csv"), "id,prediction", ["a", "b"]),
        (("a.csv", "b.csv"), "id,price_hat", ["a", "b"]),
        (("a.csv", "b.csv"), "id,fold,y,oof", ["a", "b"]),
        (("a.csv", "b.csv"), "id,cat,dog", ["a:cat", "a:dog", "b:cat", "b:dog"]),
        (("a.csv", "b.csv"), "id,0,1", ["a:0", "a:1", "b:0", "b:1"]),
        (("r1/p.csv", "r2/p.csv"), "id,pred", ["r1/p", "r2/p"]),
    ],
)
def test_names_hold_among_fewer_files_in_any_order(paths, header, names):
    files = {path: model(header, offset) for offset, path in enumerate(paths, 1)}
    table = joined({"truth.csv": TRUTH} | files)
    assert list(roles_in(table, "y").models) == names
    assert table.read(["y"])["y"].tolist() == [10, 20, 30]
    for later in dict.fromkeys(paths[::-1]), dict.fromkeys(paths), {paths[1]: None}:
        table = joined(later)
        name = table.resolve(names[-1])
        assert table.read([name])[name].tolist() == [32, 12, 22]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a\n1,1\n3,3\n", "a.csv has no row with the id '2' of truth.csv, line 3 (1 id missing"),
        ("id,a\n1,1\n2,2\n3,3\n4,4\n", "truth.csv has no row with the id '4' of a.csv, line 5"),
        ("id,a\n01,1\n02,2\n03,3\n", "Ids are compared as text, and its first is '01'"),
        ("id,a\n1,1\n2,2\n1,3\n", "line 4, column 'id': the id '1' is repeated from a.csv, line 2"),
        ("id,a\n1,1\n,2\n3,3\n", "a.csv, line 3, column 'id': the cell is empty"),
        ("key,a\n1,1\n", "a.csv has no column 'id'"),
        ("id,a\n3,NA\n1,1\n2,2\n", "a.csv, line 2, column 'a': 'NA' marks a missing value"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError) as caught:
        joined({"truth.csv": TRUTH, "a.csv": text}).read(["y", "a"])
    assert message in str(caught.value)
