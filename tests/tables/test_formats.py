"""Feather, JSON lines, NumPy's files, and text whose separator is hard to see."""

import gzip
import json
import pickle
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._tables import ReadOptions, npy, open_table

VALUES = np.random.default_rng(0).normal(100, 20, (30, 3))
FRAME = pd.DataFrame(VALUES, columns=["y", "a", "b"])


def opened(path, **more):
    return open_table([path], ReadOptions(), **more)


def matrix(table):
    return np.column_stack(list(table.read(find_roles(table, Roles()).models).values()))


def as_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


def as_lines(frame, path):
    frame.to_json(path, orient="records", lines=True, double_precision=15)


@pytest.mark.parametrize(
    ("path", "write"),
    [
        ("t.feather", lambda frame, path: frame.to_feather(path, chunksize=7)),
        ("t.arrow", lambda frame, path: pl.from_pandas(frame).write_ipc(path)),
        ("t.arrow", as_stream),
        ("t.jsonl", as_lines),
        ("t.ndjson.gz", as_lines),
        ("t.parquet.gzip", pd.DataFrame.to_parquet),
    ],
)
def test_typed_formats(path, write):
    write(FRAME.assign(town=pd.Categorical(["Oslo", "NA"] * 15), note="x"), path)
    table = opened(path)
    np.testing.assert_allclose(matrix(table), VALUES, rtol=1e-14)
    assert table.read([], ["town", "note"])["town"][:2].tolist() == ["Oslo", "NA"]


def test_json_lines_are_counted_as_an_editor_does(numbers_of, refusal_of):
    text = '{"y": 1, "a": 2}\n\n{"a": 2.5, "y": 3}\r\n'
    for encoding in "utf-8-sig", "utf-16":
        assert numbers_of(text.encode(encoding), "t.jsonl") == {"y": [1, 3], "a": [2, 2.5]}
    assert "line 4, column 'a': the value is null" in refusal_of(text + '{"y": 1}', "t.jsonl")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (FRAME.to_json(), "t.json", "holds one object"),
        (FRAME.to_json(orient="records"), "t.json", "lines=True"),
        ('{"y": 1}\n{"y": "one"}', "t.jsonl", "line 2, column 'y': its type"),
        ('{"y": 1}\n\n{"y": 1,}', "t.jsonl", "line 3: this is not JSON"),
        ("y,a\n1,2\n", "t.feather", "as Feather"),
        ("y,a\n1,2\n", "t.npy", "as a NumPy array"),
        (b"", "t.npy", "as a NumPy array"),
        (pickle.dumps(VALUES), "t.npy", "as a NumPy array"),
        (pickle.dumps(VALUES), "t.pkl", "never loaded"),
        (gzip.compress(b"x", mtime=0), "t.npy.gz", "Unpack it"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_bad_files(refusal_of, content, name, message):
    assert message in refusal_of(content, name)


@pytest.mark.parametrize(
    "array",
    [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f8"), VALUES.astype("f2"),
     VALUES.astype("i2"), VALUES.astype(np.longdouble), VALUES[:, :, None]],
)  # fmt: skip
def test_arrays(array):
    np.save("t.npy", array)
    assert opened("t.npy").names == ["x0", "x1", "x2"]
    np.testing.assert_array_equal(matrix(opened("t.npy")), array.reshape(30, 3))


def test_arrays_with_names_and_labels():
    np.save("t.npy", FRAME.to_records(index=False))
    assert find_roles(opened("t.npy"), Roles("y")).models == ("a", "b")
    np.save("test_knn.npy", np.array(["cat", "NA"]))
    assert opened("test_knn.npy").read([], ["knn"])["knn"].tolist() == ["cat", "NA"]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([Trap()]), "pickled Python objects"),
        (np.ones(3, complex), "holds complex128"),
        (np.ones((2, 2, 2, 2)), "not that of a table"),
        (np.ones(()), "has no rows"),
        (np.ones((0, 3)), "has no rows"),
        (np.array([1, np.nan, 2]), r"t\.npy, row 1 \(counting from 0\), column 't'"),
    ],
)
def test_bad_arrays(array, message):
    np.save("t.npy", array)
    with pytest.raises(InputError, match=message):
        matrix(opened("t.npy"))
    assert not Path("ran").exists()


def test_a_large_array_is_not_copied(monkeypatch):
    monkeypatch.setattr(npy, "_MAPPED_BYTES", 0)
    np.save("y.npy", VALUES[:, 0])
    np.save("oof_a.npy", VALUES[:, 1])
    values = open_table(["y.npy", "oof_a.npy"], ReadOptions(), target="y").read(["a"])["a"]
    np.load("oof_a.npy", "r+")[0] = 7
    assert values[0] == 7


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["x0", "x1", "x2"]),
        ({"delimiter": ","}, ["x0", "x1", "x2"]),
        ({"delimiter": "\t", "fmt": "%.17g"}, ["x0", "x1", "x2"]),
        ({"header": "y a b"}, ["y", "a", "b"]),
        ({"header": "y,a,b", "delimiter": ","}, ["y", "a", "b"]),
        ({"header": "y a b", "comments": ""}, ["y", "a", "b"]),
    ],
)
def test_savetxt(options, names):
    np.savetxt("t.txt", VALUES, **options)
    assert opened("t.txt").names == names
    np.testing.assert_array_equal(matrix(opened("t.txt")), VALUES)


def test_numbers_in_the_first_row(table_of):
    assert table_of("0.5\n0.25\n", "oof_a.txt").read(["a"])["a"].tolist() == [0.5, 0.25]
    assert table_of("1,2\n0.25,0.75\n0.5,0.5\n").names == ["1", "2"]
    assert table_of("# of rooms,y\n1,2.5\n").names == ["# of rooms", "y"]
    assert table_of("my pred\n1 234.5\n").read(["my pred"])["my pred"] == 1234.5
    with pytest.raises(InputError, match="the first row holds numbers"):
        table_of("10,100\n1.5,2.5\n")  # perhaps the penalties of two models


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", "\t"), ("t.txt", "\t"), ("t.csv", ";")])
def test_long_text_in_the_first_column(name, separator):
    reviews = ["slow, but " * (40 + k) for k in range(30)]
    pd.DataFrame({"review": reviews}).join(FRAME).to_csv(name, sep=separator, index=False)
    np.testing.assert_array_equal(matrix(opened(name)), VALUES)


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_what_a_type_says(suffix):
    ids = [uuid.UUID(int=2**127 + k) for k in range(30)]
    frame = FRAME.assign(
        month=pd.period_range("2023-12", periods=30, freq="M"),
        quarter=pd.period_range("2023Q4", periods=30, freq="Q"),
        b=list(VALUES[:, 2:]),
        embedding=list(VALUES),
    )
    table = pa.table(frame).append_column("key", pa.array([i.bytes for i in ids], pa.uuid()))
    if suffix == "parquet":
        pq.write_table(table, "t.parquet")
    else:
        as_stream(table, "t.feather")
    table = opened(f"t.{suffix}")
    np.testing.assert_array_equal(matrix(table), VALUES)
    assert find_roles(table, Roles()).reasons["month"] == "dates or times"
    labels = table.read([], ["month", "quarter", "key"])
    assert [column[1] for column in labels.values()] == ["2024-01", "2024Q1", str(ids[1])]


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_an_index_that_pandas_stores_as_a_range(write):
    path = f"t.{write.__name__[3:]}"
    write(FRAME.set_axis(pd.RangeIndex(100, 160, 2, name="id")), path)
    assert opened(path).read([], ["id"])["id"].tolist() == list(range(100, 160, 2))
    assert find_roles(opened(path), Roles("y")).models == ("a", "b")


@pytest.mark.parametrize("pattern", ["r[1]/*/summary/oof_preds.npy", "r*/*/summary/oof_*.npy"])
def test_a_pattern_for_files_that_differ_in_a_higher_folder(cli, pattern):
    FRAME[["y"]].to_csv("train.csv", index=False)
    for model, name in ("ridge", "a"), ("forest", "b"):
        (folder := Path("r[1]", model, "summary")).mkdir(parents=True)
        for rows in "oof", "test":
            np.save(folder / f"{rows}_preds.npy", FRAME["y"] + FRAME[name] / 10 - 10)
    fitted = cli("fit", "train.csv", pattern, "--target", "y", "--out", "b.json", "--json")
    assert list(json.loads(fitted[1])["weights"]) == ["forest/summary", "ridge/summary"]
    assert len(cli("predict", "b.json", pattern.replace("oof", "test"))[1].splitlines()) == 31
    assert "No file matches gone*.npy" in cli("predict", "b.json", "gone*.npy")[2]


def test_a_header_keeps_its_line_break(table_of):
    table = table_of('y,"model\na"\n1,2.5\n')
    assert table.names == ["y", "model\na"]
    assert table.read(["model a"])["model a"] == 2.5
