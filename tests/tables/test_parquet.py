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

from pacblend._data.roles import Roles, find_roles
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
    choice = find_roles(table, Roles("y"))
    assert choice.models == ("a",)
    assert choice.reasons["shop"] == "a saved row index"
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


def folder_of(*parts, names=None, name="log"):
    for k, columns in enumerate(parts):
        Path(name).mkdir(exist_ok=True)
        path = Path(name, names[k] if names else f"part.{k}.parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)
    return open_table([name], ReadOptions())


def test_parts_come_in_their_writers_order():
    assert folder_of(*({"a": [k]} for k in range(12))).read(["a"])["a"].tolist() == [*range(12)]


def test_parts_are_known_by_their_contents():
    Path("log").mkdir()
    Path("log/README").write_text("Notes")
    names = ["000001_0", "part-2.parquet.gzip", "part-3.c000"]
    assert folder_of({"a": [1]}, {"a": [2]}, {"a": [3]}, names=names).rows == 3
    assert "a.parquet.bak is Parquet under another suffix" in message_of(
        lambda: folder_of({"a": [1]}, names=["a.parquet.bak"])
    )


def test_a_linked_folder_is_read_once():
    folder_of({"a": [2]}, name="elsewhere")
    folder_of({"a": [1]})
    Path("log/z").symlink_to("../elsewhere")
    Path("log/loop").symlink_to(".")
    assert open_table(["log"], ReadOptions()).read(["a"])["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("named", ["lake", "lake/sales", "lake/sales/day=1"])
def test_folders_with_dead_rows_are_refused(log, kind, named):
    written({"a": [1]}, "lake/sales/day=1/part-0.parquet")
    Path("lake/sales", log).parent.mkdir()
    Path("lake/sales", log).touch()
    assert kind in message_of(lambda: open_table([named], ReadOptions()))


def test_partitions_are_columns():
    frame = pd.DataFrame({"y": [1.5, 2, 3], "a": 0.5, "fold": [2, 10, 1], "city": "São Paulo/SP"})
    frame.to_parquet("log", partition_cols=["fold", "city"])
    table = open_table(["log"], ReadOptions())
    assert find_roles(table, Roles("y")).reasons == {
        "fold": "a fold number",
        "city": "a partition of the folder",
    }
    assert table.read(["y"])["y"].tolist() == [3, 1.5, 2]
    labels = table.read([], ["fold", "city"])
    assert (labels["fold"].tolist(), labels["city"][0]) == (["1", "2", "10"], "São Paulo/SP")


NOON = datetime.datetime(2024, 1, 2, 12, 0, 0, 500)


@pytest.mark.parametrize(
    "keys",
    [
        ([10_000_000_001], [10_000_000_001.0], ["10000000001"], ["10000000001.0"]),
        (pa.array([70], pa.int8()), [decimal.Decimal("70.00")], pa.array([70], pa.float32())),
        (pa.array([0.1], pa.float32()), [0.1]),
        (*(pa.array([NOON], pa.timestamp(unit)) for unit in ("ns", "us")), [NOON.isoformat()]),
        [pa.array([NOON], pa.timestamp(*kind)) for kind in [("ns", "UTC"), ("us", "Asia/Tokyo")]],
        ([NOON.date()], pa.array([datetime.datetime(2024, 1, 2)], pa.timestamp("ms"))),
        (pa.array(["a"]).dictionary_encode(), pa.array(["a"], pa.large_string()), [b"a"]),
        ([True], ["True"]),
    ],
)
def test_a_key_means_the_same_in_every_part(keys):
    labels = folder_of(*({"g": key} for key in keys)).read([], ["g"])["g"]
    assert len(labels) == len(keys)
    assert len(set(labels)) == 1


@pytest.mark.parametrize(
    "keys",
    [([2**53 + 1], [float(2**53 + 1)]), ([NOON], pa.array([NOON], pa.timestamp("us", "UTC")))],
)
def test_keys_that_cannot_be_matched_are_refused(keys):
    table = folder_of(*({"g": key} for key in keys))
    assert "cannot be matched exactly" in message_of(lambda: table.read([], ["g"]))


def test_a_decimal_comma_leaves_stored_decimals_alone():
    written({"id": [1], "a": [decimal.Decimal("1.234")]})
    Path("t.csv").write_text("id;y\n1;1,5\n")
    table = open_table(["t.csv", "t.parquet"], ReadOptions(decimal=","), "id")
    assert table.read(["y", "a"]) == {"y": 1.5, "a": 1.234}
