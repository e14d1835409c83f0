"""A forecast hub's folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from online_support import LEVELS, RESUME, figures, forecasts, read, said

from pacblend import OnlineBlend

DAYS = pd.date_range("2024-01-06", periods=10, freq="7D").strftime("%Y-%m-%d").to_numpy()
CASES = ("hub", "--target", "cases")
CLASSES = np.array(["down", "level", "up"])


def make_hub(rounds=8, edit=lambda rows: rows, kind="quantile"):
    """Forecasts for a week ahead, in files whose columns come in different orders."""
    parameters, P, y, time, series = forecasts(
        "pinball" if kind == "quantile" else "brier classes", 8
    )
    keys = {"reference_date": DAYS[time], "horizon": 1, "target": "cases"}
    keys |= {"target_end_date": DAYS[time + 1], "location": [f"0{s}" for s in series]}
    rows = pd.DataFrame(keys).loc[np.arange(24).repeat(3)]
    levels = np.tile(LEVELS if kind == "quantile" else CLASSES, 24)
    rows = rows.assign(output_type=kind, output_type_id=levels)
    for j in range(4):
        folder = Path(f"hub/model-output/team-m{j}")
        folder.mkdir(parents=True, exist_ok=True)
        for day, part in rows.assign(value=P[:, j].ravel()).dropna().groupby("reference_date"):
            other = part[:1].assign(target="trend", output_type="sample", output_type_id="s1")
            if day in DAYS[:rounds]:
                part = edit(pd.concat([part, other])).iloc[:, :: -1 if j else 1]
                part.to_csv(folder / f"{day}-team-m{j}.csv", index=False)
    Path("hub/target-data").mkdir(exist_ok=True)
    truth = pd.DataFrame({"date": DAYS[time + 1], "location": keys["location"], "value": y})
    if kind == "pmf":
        happened = (y.repeat(3) == np.tile([0, 1, 2], 24)) * 1
        truth = rows.drop(columns="reference_date").assign(oracle_value=happened)
        truth.to_csv("hub/target-data/oracle-output.csv", index=False)
    else:
        truth[time < rounds - 2].to_csv("hub/target-data/cases.csv", index=False)
    return OnlineBlend(delay=2, **parameters).fit(P, np.where(time < 6, y, np.nan), time, series)


def test_a_hub_is_read_resumed_and_written_in_its_own_format(track, refusal):
    make_hub(5)
    assert "one of 'cases', 'trend'" in refusal("hub", "--target", "y")
    assert "is forecast as 'sample'" in refusal("hub", "--target", "trend")
    late = Path("hub/model-output/team-m1/2024-02-03-team-m1.csv")
    late.unlink()
    track(*CASES, "--out", "s.json")
    assert "New: 0 rounds and 0 outcomes" in said(track("hub", *RESUME))
    expected = make_hub(8)
    whole = track("hub/model-output", "--target", "cases", "--predictions", "p.csv")
    written = read("p.csv")
    assert list(written) == list(read("hub/model-output/team-m0/2024-01-06-team-m0.csv"))
    assert_allclose(written.value, expected.predictions_.ravel())
    assert figures(track("hub", *RESUME)) == figures(whole)
    file = Path("hub/model-output/team-m0/2024-01-13-team-m0.csv")
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines, lines[1]]))
    assert "2024-01-13-team-m0.csv, line 12" in refusal(*CASES)


@pytest.mark.parametrize("change", ["round id", "no target date", "csv folder", "parquet folder"])
def test_other_shapes_of_a_hub_give_the_same(change, track, refusal):
    make_hub()
    expected, file = figures(track(*CASES)), Path("hub/target-data/cases.csv")
    if change == "round id":
        make_hub(edit=lambda rows: rows.assign(round_id=rows.reference_date))
    elif change == "no target date":
        make_hub(edit=lambda rows: rows.drop(columns="target_end_date"))
        assert "no time_unit" in refusal(*CASES)
        targets = [
            {"target_id": "cases", "time_unit": "week"},
            {"target_id": "b", "time_unit": "day"},
        ]
        Path("hub/hub-config").mkdir()
        tasks = {"rounds": [{"model_tasks": [{"target_metadata": targets}]}]}
        Path("hub/hub-config/tasks.json").write_text(json.dumps(tasks))
    else:
        truth, suffix = read(file), change.split()[0]
        file.unlink()
        for target, part in ("cases", truth), ("trend", truth.assign(value=0.0)):
            (folder := file.parent / "time-series" / f"target={target}").mkdir(parents=True)
            getattr(part, f"to_{suffix}")(folder / f"part-0.{suffix}", index=False)
    assert figures(track(*CASES)) == expected


def test_a_target_may_begin_after_the_first_round(track):
    make_hub(edit=lambda rows: rows[(rows.reference_date > DAYS[1]) | (rows.target != "cases")])
    assert track(*CASES)["rounds"] == 6


def test_class_probabilities_are_blended_as_in_python(track):
    expected = make_hub(kind="pmf")
    assert track(*CASES, "--predictions", "p.csv", "--out", "s.json")["loss"] == "brier"
    written = read("p.csv")
    assert list(written.output_type_id[:3]) == list(CLASSES)
    assert_allclose(written.value, expected.predictions_.ravel())
    assert track("hub", *RESUME)["rows"] == 24
