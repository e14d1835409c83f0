import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pacblend._errors import InputError
from pacblend._tables import ReadOptions, open_table, write_table

IDS = np.array(["007", "a,b", 'say "x"', "é\tb", "-5", "two\nlines"])


@pytest.mark.parametrize(
    "path", ["o.csv", "o.tsv", "o.csv.gz", "o.tsv.zst", "o.bz2", "o.lz4", "o.parquet", "o.feather"]
)
def test_round_trip(path):
    values = np.random.default_rng(0).normal(size=6) * 10.0 ** np.arange(-15, 15, 5)
    write_table(path, ({"id": IDS[at], "p": values[at]} for at in (slice(1), slice(1, 6))))
    columns = open_table([path], ReadOptions()).read(["p"], ["id"])
    assert columns["p"].tolist() == values.tolist()
    assert columns["id"].tolist() == IDS.tolist()
    if path == "o.csv.gz":
        assert pd.read_csv(path)["id"].tolist() == IDS.tolist()


def test_text_cannot_become_a_formula():
    risky = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    write_table("o.csv", [{"=name": np.array([*risky, "-2.5", "a=b"]), "p": -np.ones(8)}])
    with open("o.csv", newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert list(texts) == ["'=name", *("'" + text for text in risky), "-2.5", "a=b"]
    assert set(numbers) == {"p", "-1"}


def test_standard_output(capsys):
    write_table(None, [{"id": np.array([7]), "prediction": np.array([0.1])}])
    assert capsys.readouterr().out == "id,prediction\n7,0.1\n"


@pytest.mark.parametrize("path", ["o.csv", "o.parquet"])
def test_a_failure_leaves_the_old_file(path):
    def batches():
        yield {"p": np.ones(3)}
        raise KeyboardInterrupt

    Path(path).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, batches())
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [(path, "old")]


@pytest.mark.parametrize("path", ["o.xlsx", "o.npy", "o.pkl", "o.jsonl", "o.parquet.gz", "o.zip"])
def test_no_format_is_faked(path):
    with pytest.raises(InputError, match=r"use \.csv"):
        write_table(path, [{"p": np.ones(1)}])


def test_stored_keys_are_written_in_full(capsys):
    when = pa.array([86_400_000], pa.timestamp("ms"))
    write_table(None, [{"customer": pa.array([1e10 + 1]), "when": when, "gap": pa.nulls(1)}])
    assert capsys.readouterr().out.splitlines()[1] == "10000000001,1970-01-02 00:00:00,"
