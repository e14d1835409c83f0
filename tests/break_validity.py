"""Edits that would each give a false certificate. The suite must notice every one.

Run ``python tests/break_validity.py [WORD ...]``. Each edit is made to a copy of the source, and
the tests that guard it are run on that copy until one fails. The status is 1 if an edit survives.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "pacblend"


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    guard: str  # under tests/


EDITS = {
    "the holdout's blend trains on the held rows too": Edit(
        "_fitting/fit.py",
        "data.select(~held)",
        "data.select(held | ~held)",
        "core/test_arguments.py",
    ),
    "the baseline has no share of delta on fresh rows": Edit(
        "_certify/fresh.py", "*bounds_for(task, *bounds))", "*bounds)", "core/test_arguments.py"
    ),
    "every part of the budget is the whole of delta": Edit(
        "_certify/budget.py", "delta * share / total", "delta", "core/test_arguments.py"
    ),
    "a comparison does not pay for its choice": Edit(
        "_certify/region.py", '"rest": count - 1', '"rest": 0', "core/test_arguments.py"
    ),
    "out-of-fold rows are certified as independent": Edit(
        "_certify/certifier.py", "if kind in self.accepts", "if kind", "core/test_arguments.py"
    ),
    "a stage sees the next bucket": Edit(
        "_stages/quadratic.py",
        "orders[:, done:end]",
        "orders[:, done : end + 1]",
        "core/test_progressive.py",
    ),
    "a stage scores a bucket that it saw": Edit(
        "_stages/schedule.py", "place, side=", "place + 1, side=", "core/test_progressive.py"
    ),
    "the choice of a support is free": Edit(
        "_certify/budget.py", " - log_choices", "", "core/test_progressive.py"
    ),
    "each order counts as new rows": Edit(
        "_certify/bets.py", "self.pairs / self.orders", "self.pairs", "core/test_progressive.py"
    ),
    "the coverage forgets a unit that was set aside": Edit(
        "_certify/region.py",
        "_covered(len(cuts.numbers),",
        "_covered(max(1, len(cuts.numbers) - 1),",
        "core/test_cuts.py",
    ),
    "forfeited stakes pass their mass on": Edit(
        "_certify/bets.py",
        "prior[safe]",
        "prior[safe] / prior[safe].sum()",
        "core/test_cuts.py",
    ),
    "weights chosen on the same rows pay no KL": Edit(
        "_certify/same_rows.py",
        "scores.upper(region, kl)",
        "scores.upper(region, 0.0)",
        "core/test_certify.py",
    ),
    "every sorted table holds out the same ranks": Edit(
        "_data/splitting.py", "int.from_bytes(digest[:8]) >> 1", "seed", "inputs/test_splitting.py"
    ),
    "a stack's models train on the rows that certify them": Edit(
        "_estimators/base_models.py",
        "shuffled[~held[shuffled]]",
        "shuffled",
        "stacking/test_stacks.py",
    ),
    "stratified folds are taken for random ones": Edit(
        "_certify/folds.py", "stretch * found", "found", "folds"
    ),
    "a weighted bound divides by the sample's mean weight": Edit(
        "_certify/region.py",
        "(least_mean(kept, budget.spend_log(least)),",
        "(kept.mean() + 0 * budget.spend(least),",
        "core/test_row_weights.py",
    ),
}


def is_caught(edit):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(SOURCE, Path(folder, "pacblend"))) / edit.file
        copy.write_text(copy.read_text("utf-8").replace(edit.old, edit.new, 1), "utf-8")
        command = [sys.executable, "-m", "pytest", "-xq", f"tests/{edit.guard}"]
        ran = subprocess.run(
            command, cwd=ROOT, env=os.environ | {"PYTHONPATH": folder}, capture_output=True
        )
    return ran.returncode == 1  # some test failed, and not the collection


if __name__ == "__main__":
    survivors = 0
    for name, edit in EDITS.items():
        if all(word in name for word in sys.argv[1:]):
            survivors += not (caught := is_caught(edit))
            print("caught  " if caught else "SURVIVED", name, flush=True)
    sys.exit(survivors > 0)
