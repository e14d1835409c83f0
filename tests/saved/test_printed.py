"""The numbers that the last release printed with --json, for a wide set of commands."""

import json
import re
from pathlib import Path

import pytest
from saved.store import run

RELEASED = json.loads((Path(__file__).parent / "states-2" / "printed.json").read_text())["commands"]
# Sentences, times, and what CHANGELOG.md lists: patterns of the command, and of the path in it.
FREE = [
    ("", r"statement|assumptions|notes|warnings|uncertified|seconds"),
    ("", r"improvement/(low|high|rows_needed|conclusion)|segments/\d+/(low|high|worse)"),
    ("--metric|--threshold", r"metrics/\w+/(low|high)"),
    ("^track", r"weights|estimate|improvement/(share|rows)|gain|lower|shares_below"),
]


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{name}")
    else:
        yield path, value


@pytest.mark.parametrize("command", RELEASED)
def test_a_command_prints_the_released_numbers(command):
    free = "|".join(paths for commands, paths in FREE if re.search(commands, command))
    then = {path: value for path, value in leaves(RELEASED[command]) if not re.search(free, path)}
    now = dict(leaves(run(command)))
    if (proved := now.get("/certificate/trimmed_upper")) is not None:  # before it was raised
        now["/certificate/trivial"] -= now["/certificate/upper"] - proved
        now["/certificate/upper"] = proved
    assert len(then) > 5
    numbers = {path: value for path, value in then.items() if isinstance(value, float)}
    expected = then | {path: pytest.approx(value, rel=1e-8) for path, value in numbers.items()}
    assert {path: now.get(path, "missing") for path in then} == expected
