import datetime
import decimal
import hashlib
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pacblend._errors import InputError, RowError
from pacblend._tables import ReadOptions, open_table, parquet


def written(columns, path="t.parquet", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return open_table([path], ReadOptions())


def message_of(job):
    with pytest.raises(InputError) as caught:
        job()
    return str(caught.value)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 20)


def test_types():
    table = written(
        {
            "single": np.array([0.1, 2], np.float32),
            "whole": np.array([1, 2], np.int8),
            "flag": [True, False],
            "money": [decimal.Decimal("1.10"), decimal.Decimal("2.25")],
            "text": ["1.234", "−2"],
            "kind": pa.array(["NA", "b"]).dictionary_encode(),
            "huge": np.array([2**63 + 1, 1], np.uint64),
            "real": [1.0, 1e16],
        }
    )
    numbers = table.read(["single", "whole", "flag", "money", "text"])
    assert numbers.pop("single").dtype == np.float32
    assert [v.tolist() for v in numbers.values()] == [[1, 2], [1, 0], [1.1, 2.25], [1.234, -2]]
    labels = table.read([], ["whole", "kind", "huge", "real"])
    assert labels.pop("whole").dtype == np.int64
    assert [v[0] for v in labels.values()] == ["NA", str(2**63 + 1), "1"]
    assert labels["real"][1] == str(10**16)


def test_columns_that_the_file_marks():
    frame = pd.DataFrame({"y": [1.0, 2], "a": [1.5, 3], "when": [datetime.date.today()] * 2})
    frame.assign(tags=[[1], [2]]).set_axis(pd.Index([9, 4], name="shop")).to_parquet("t.parquet")
    table = open_table(["t.parquet"], ReadOptions())
    choice = table.choose(["y"])
    assert choice.used == ["a"]
    assert choice.left_out["shop"] == "a saved row index"
    assert "not numbers or text" in message_of(lambda: table.read(["tags"]))


def test_a_dot_in_a_name_selects_only_that_column():
    table = written({"a": [1.0], "a.b": [2.0], "y": [3.0]})
    assert table.read(["a.b", "y"]) == {"a.b": 2, "y": 3}


@pytest.mark.usefixtures("small_parts")
def test_the_parts_of_a_folder_cover_it_once(monkeypatch, tmp_path):
    y = np.arange(130.0)
    written({"y": y[:100], "g": [1] * 100}, "log/day=1/a.parquet", row_group_size=15)
    pq.write_table(pa.table({"y": y[:0], "g": pa.array([], pa.int64())}), "log/day=1/b.parquet")
    written({"g": ["x"] * 30, "y": y[100:]}, "log/day=2/a.parquet")
    written({"other": [1]}, "log/_temporary/a.parquet")
    Path("log/_SUCCESS").touch()
    table = open_table(["log"], ReadOptions())
    assert table.rows == 130
    assert table.place(100) == "log/day=2/a.parquet, row 1"
    monkeypatch.chdir(tmp_path.parent)  # as on a worker
    parts = pickle.loads(pickle.dumps(table.parts()))
    assert [part.start for part in parts] == [0, 30, 60, 90, 100]
    batches = [batch for part in parts for batch in part.batches(["y"], ["g"])]
    assert [batch.columns["y"][0] for batch in batches] == [batch.start for batch in batches]
    assert np.concatenate([batch.columns["y"] for batch in batches]).tolist() == y.tolist()
    assert [str(batch.columns["g"].dtype) for batch in batches] == ["<U1"] * 5


@pytest.mark.usefixtures("small_parts")
def test_a_part_refuses_as_the_whole_table_does():
    table = written({"a": [None if i in (25, 70) else 1.0 for i in range(80)]}, row_group_size=20)
    message = message_of(lambda: table.read(["a"]))
    assert message.startswith("t.parquet, row 26, column 'a': the cell is empty.")
    assert "2 unusable cells in 80 rows" in message
    assert message_of(lambda: list(table.parts()[-1].batches(["a"]))) == message
    assert np.isnan(table.read(["a"], missing_ok=["a"])["a"]).sum() == 2


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_the_caller_finds_gets_the_readers_message(value):
    table = written({"a": [1, value, 2, value]})

    def found_by_caller(row):
        with table.located():
            raise RowError("too high", row, "a")

    assert message_of(lambda: found_by_caller(3)) == message_of(lambda: table.read(["a"]))
    assert message_of(lambda: found_by_caller(2)) == "t.parquet, row 3, column 'a': too high"


def test_memory_does_not_follow_the_row_group():
    values = np.random.default_rng(0).normal(size=1_000_000)
    table = written({"a": values, "b": values}, use_dictionary=False)
    before = pa.total_allocated_bytes()
    peak = max(pa.total_allocated_bytes() for _ in table.batches(["a", "b"]))
    assert peak - before < table.bytes / 2


def test_changes_are_refused():
    first = written({"a": [1.0]}, "log/1.parquet")
    folder = open_table(["log"], ReadOptions())
    part = first.parts()[0]
    assert first.digest() == hashlib.sha256(Path("log/1.parquet").read_bytes()).hexdigest()
    written({"a": [1.0]}, "log/2.parquet")
    assert "log changed while" in message_of(lambda: folder.read(["a"]))
    written({"a": [1.0, 2.0]}, "log/1.parquet")
    assert "1.parquet changed while" in message_of(lambda: list(part.batches(["a"])))
    Path("log/1.parquet").unlink()
    assert "is no longer at" in message_of(lambda: list(part.batches(["a"])))


def test_bad_files(refusal_of):
    assert "Cannot read t.parquet as Parquet" in refusal_of("y,a\n1,2\n", "t.parquet")
    assert "has no rows" in message_of(lambda: written({"a": np.empty(0)}))
    Path("log").mkdir()
    assert "no Parquet files" in message_of(lambda: open_table(["log"], ReadOptions()))
    written({"a": [1]}, "log/1.parquet")
    written({"a": [1], "b": [2]}, "log/2.parquet")
    assert "only one has 'b'" in message_of(lambda: open_table(["log"], ReadOptions()))
