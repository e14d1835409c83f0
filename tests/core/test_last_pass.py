"""On a large table the last pass leaves out models with no weight, and that changes no answer."""

import json

import numpy as np
import pandas as pd
import pytest

from pacblend import InputError
from pacblend._certify import progressive, staged
from pacblend._certify.region import Claim
from pacblend._data import files
from pacblend._data.sources import Batch, Columns, Source
from pacblend._data.task import Task
from pacblend._losses import Squared

ROWS, GOOD, POOR = 6000, 3, 9
SAID = "weights", "estimate", "improvement", "certificate", "gain", "metrics", "notes", "spent"


def frame():
    """The poor models have the first one's error, several times over, so no stage uses them."""
    rng = np.random.default_rng(0)
    y, shared = rng.uniform(0.3, 0.7, ROWS), rng.normal(0, 0.02, ROWS)
    errors = [shared + rng.normal(0, 0.01, ROWS) for _ in range(GOOD)]
    errors += [(3 + j / 10) * shared + rng.normal(0, 0.002, ROWS) for j in range(POOR)]
    return pd.DataFrame({"y": y} | {f"m{j}": y + error for j, error in enumerate(errors)})


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: float(f"{value:.7g}") if isinstance(value, float) else value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}


@pytest.fixture
def read(monkeypatch):
    """The columns of each request for a file's rows."""
    requests, request = [], files.Reader.request

    def spy(reader):
        requests.append(set((found := request(reader))[0]))
        return found

    monkeypatch.setattr(files.Reader, "request", spy)
    return requests


CASES = {
    "plain": (lambda t: t, []),
    "a baseline with no weight": (lambda t: t, ["--baseline", "m11"]),
    "a baseline that is no model": (lambda t: t, ["--baseline", "m11", "--ignore", "m11"]),
    "a range": (lambda t: t, ["--range", 0, 1]),
    "a metric": (lambda t: t, ["--metric", "mae"]),
    "two classes": (lambda t: t.assign(y=(t.y > 0.5).astype(int)), ["--loss", "brier"]),
    "copies with no weight": (lambda t: t.assign(m10=t.m11), []),
    "a coverage": (lambda t: t, ["--coverage", 0.95]),
    "absent cells": (lambda t: t.assign(m1=t.m1.mask(t.index % 7 == 0)), ["--absent", "mean"]),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_that_of_reading_every_model(cli, tmp_path, monkeypatch, read, case, stream):
    (change, flags), plain = CASES[case], ("--method", "progressive")
    change(frame()).to_parquet(path := tmp_path / "t.parquet")

    def answer():
        status, out, err = cli("fit", path, "--target", "y", "--json", *plain, *flags)
        assert status == 0, err
        return flat({key: item for key, item in json.loads(out).items() if key in SAID})

    expected = answer()
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0)
    if stream:
        monkeypatch.setattr(files, "_STREAMED_CELLS", 0)
    assert answer() == expected
    if stream and case not in ("a coverage", "absent cells", "two classes", "a metric"):
        assert any({"m0", "m1", "m2", "y"} <= names and "m8" not in names for names in read)


def source_of(layout, cells, y, rival):
    shaped = {"rows": np.ascontiguousarray, "columns": lambda rows: Columns(list(rows.T.copy()))}
    return Source([lambda: [Batch(0, shaped[layout](cells), y, rival)]], None, cells.size)


def swap_rows(cells, y, rival):
    for array in (cells, y, rival):
        array[[0, 2048]] = array[[2048, 0]]


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize(
    "change",
    [
        lambda cells, y, rival: cells[17].put(1, cells[17, 1] + 1e-9),
        lambda cells, y, rival: y.put(17, y[17] + 1e-9),
        lambda cells, y, rival: rival.put(17, rival[17] + 1e-9),
        swap_rows,
    ],
)
def test_a_change_in_what_the_last_pass_reads_is_refused(monkeypatch, layout, change):
    table, schedule = frame(), staged.smooth_schedule
    y, rival, cells = (np.array(part) for part in (table.pop("y"), table.pop("m11"), table))
    task = Task(Squared(), tuple(table), baseline_name="rival")
    monkeypatch.setattr(staged, "COMPILED_CELLS", 0)
    assert progressive.fit_and_score(
        source_of(layout, cells, y, rival), task, Claim()
    ).statements()[1]

    def between_passes(*given):
        change(cells, y, rival)
        return schedule(*given)

    monkeypatch.setattr(staged, "smooth_schedule", between_passes)
    with pytest.raises(InputError, match="changed between two passes"):
        progressive.fit_and_score(source_of(layout, cells, y, rival), task, Claim())
