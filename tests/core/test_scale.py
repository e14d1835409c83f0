"""Streams and clusters give the result of one array."""

import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from core_support import class_table, named, table
from distributed import Client, LocalCluster

from pacblend import BlendClassifier, BlendRegressor, InputError
from pacblend._certify import staged as core
from pacblend._data import files


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield client


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0)


def write_folder(folder, frame):
    folder.mkdir()
    for k, rows in enumerate(np.split(np.arange(len(frame)), [700, 701, 2200])):
        frame.iloc[rows].to_parquet(folder / f"part-{k}.parquet", index=False, row_group_size=400)
    return folder


def assert_same(weights, upper, blend):
    np.testing.assert_allclose(list(weights), blend.weights_, atol=1e-9)
    assert upper == pytest.approx(blend.certificate_.upper, rel=1e-9)


@pytest.mark.parametrize("coverage", [None, 0.98])
@pytest.mark.parametrize("form", ["csv", "folder", "cluster"])
def test_a_stream_equals_an_array(cli, tmp_path, streamed, request, form, coverage):
    predictions, y = table(3000)
    frame, path = pd.DataFrame({"y": y} | named(predictions)), tmp_path / "t.csv"
    frame.to_csv(path, index=False)
    flags = [] if coverage is None else ["--coverage", coverage]
    if form != "csv":
        path = write_folder(tmp_path / "parts", frame)
    if form == "cluster":
        flags += ["--scheduler", request.getfixturevalue("client").scheduler.address]
    status, out, err = cli("fit", path, "--target", "y", "--json", "--threads", 2, *flags)
    assert status == 0, err
    result = json.loads(out)
    blend = BlendRegressor(coverage=coverage).fit(predictions, y)
    assert_same(result["weights"].values(), result["certificate"]["upper"], blend)


@pytest.mark.parametrize("cell", [np.inf, np.nan, 7.0])
def test_a_bad_cell_gets_one_message_wherever_it_is_found(cli, tmp_path, monkeypatch, client, cell):
    predictions, y = table(3000)
    frame = pd.DataFrame({"y": y} | named(predictions))
    frame.loc[[2100, 2900], "y" if cell == 7 else "m3"] = cell
    arguments = "fit", write_folder(tmp_path / "parts", frame), "--target", "y", "--range", 0, 1
    small = cli(*arguments)
    assert small[0] == 2
    assert "part-2.parquet" in small[2]
    monkeypatch.setattr(files, "_STREAMED_CELLS", 0)
    assert cli(*arguments) == small
    assert cli(*arguments, "--scheduler", client.scheduler.address) == small


def test_a_file_that_changes_between_passes_is_an_error(cli, tmp_path, streamed, monkeypatch):
    predictions, y = table(3000)
    frame, path = pd.DataFrame({"y": y} | named(predictions)), tmp_path / "t.parquet"
    frame.to_parquet(path)
    plan = core.smooth_schedule

    def between_passes(*given):
        frame.assign(m0=y).to_parquet(path)
        return plan(*given)

    monkeypatch.setattr(core, "smooth_schedule", between_passes)
    status, out, err = cli("fit", path, "--target", "y", "--out", tmp_path / "b.json")
    assert (status, out) == (2, "")
    assert "changed" in err
    assert not (tmp_path / "b.json").exists()


def test_an_array_is_never_copied_whole():
    predictions, y = table(150_000, 25)
    predictions = predictions.astype(np.float32)
    for cells in (predictions, pd.DataFrame(named(predictions))):
        peaks = []
        for rows in (75_000, 150_000):
            part = cells[:rows]
            tracemalloc.start()
            BlendRegressor(n_jobs=1).fit(part, y[:rows])
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_an_interrupt_exits_cleanly_and_leaves_no_output(tmp_path):
    predictions, y = table(500_000, 3)
    frame = pd.DataFrame(named(predictions))
    BlendRegressor().fit(frame[:500], y[:500]).save(tmp_path / "b.json")
    (tmp_path / "parts").mkdir()
    frame.to_parquet(tmp_path / "parts" / "0.parquet")
    for k in range(1, 40):
        os.link(tmp_path / "parts" / "0.parquet", tmp_path / "parts" / f"{k}.parquet")
    command = [sys.executable, "-m", "pacblend", "predict", "b.json", "parts", "--out", "out.csv"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*.tmp")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "Error: Interrupted.\n"
    assert process.returncode == 130
    assert sorted(p.name for p in tmp_path.iterdir()) == ["b.json", "parts"]


@pytest.mark.parametrize("chunks", [3000, 333, (1, 0, 2998, 1)])
def test_dask_arrays_with_any_partitioning(on_cluster, chunks):
    predictions, y = table(3000)
    lazy = da.from_array(predictions, (chunks, 2))
    blend = BlendRegressor().fit(lazy, da.from_array(y, 700), baseline=2)
    plain = BlendRegressor().fit(predictions, y, baseline=2)
    assert_same(blend.weights_, blend.certificate_.upper, plain)
    assert blend.gain_.lower == pytest.approx(plain.gain_.lower)
    np.testing.assert_allclose(blend.predict(lazy).compute(), plain.predict(predictions))


def test_dask_frames_of_class_probabilities(on_cluster):
    probabilities, codes = class_table(2000)
    columns = {f"m{j}:{'abc'[k]}": probabilities[:, j, k] for j, k in np.ndindex(4, 3)}
    frame = pd.DataFrame(columns | {"y": np.array(list("abc"))[codes]})
    lazy = dd.from_pandas(frame, npartitions=5)
    blend = BlendClassifier().fit(lazy[list(columns)], lazy["y"])
    plain = BlendClassifier().fit(frame[list(columns)], frame["y"])
    assert_same(blend.weights_, blend.certificate_.upper, plain)
    np.testing.assert_allclose(blend.predict_proba(lazy).compute(), plain.predict_proba(frame))
    np.testing.assert_array_equal(blend.predict(lazy).compute(), plain.predict(frame))


def test_a_method_that_cannot_stream_says_so_before_it_reads():
    unreadable = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (5, 2), float)
    unreadable = da.concatenate([da.ones((5, 2)), unreadable])  # the first part shows the columns
    with pytest.raises(InputError, match="'star' needs every row in memory"):
        BlendRegressor("star").fit(unreadable, np.zeros(10))


def test_a_worker_that_dies_midway_changes_nothing(on_cluster, tmp_path):
    predictions, y = table(3000)
    marker = tmp_path / "died"

    def fragile(block, block_id=None):
        if block_id[0] == 6 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(predictions, (300, 5)).map_blocks(fragile, meta=predictions[:0])
    blend = BlendRegressor().fit(lazy, y)
    assert marker.exists()
    assert_same(blend.weights_, blend.certificate_.upper, BlendRegressor().fit(predictions, y))
