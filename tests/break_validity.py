"""Edits that would each give a false certificate. The suite must notice every one.

Run ``python tests/break_validity.py [WORD ...]``. Each edit is made to a copy of the source, and
the tests that guard it are run on that copy until one fails. A control run, with no edit, must pass
them all. The status is 1 if it does not, or if an edit survives.
"""

import contextlib
import io
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "pacblend"


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    guard: str  # a file under tests/
    test: str  # part of the name of a test in it


EDITS = {
    "the holdout's blend trains on the held rows too": Edit(
        "_fitting/fit.py",
        "data.select(~held)",
        "data.select(held | ~held)",
        "core/test_arguments.py",
        "the_parts_of_delta",
    ),
    "the baseline has no share of delta on fresh rows": Edit(
        "_certify/fresh.py",
        "*bounds_for(task, *bounds))",
        "*bounds)",
        "core/test_arguments.py",
        "the_parts_of_delta",
    ),
    "every part of the budget is the whole of delta": Edit(
        "_certify/budget.py",
        "delta * share / total",
        "delta",
        "core/test_arguments.py",
        "a_budget_cannot_be_overspent",
    ),
    "a comparison does not pay for its choice": Edit(
        "_certify/region.py",
        '"rest": count - 1',
        '"rest": 0',
        "core/test_arguments.py",
        "a_paid_comparison_divides_delta_among_the_methods",
    ),
    "out-of-fold rows are certified as independent": Edit(
        "_certify/certifier.py",
        "if kind in self.accepts",
        "if kind",
        "core/test_arguments.py",
        "no_argument_for_independent_rows_accepts_others",
    ),
    "a stage sees the next bucket": Edit(
        "_stages/quadratic.py",
        "orders[:, done:end]",
        "orders[:, done : end + 1]",
        "core/test_progressive.py",
        "later_folds_do_not_reach_earlier_stages",
    ),
    "a stage scores a bucket that it saw": Edit(
        "_stages/schedule.py",
        "place, side=",
        "place + 1, side=",
        "core/test_progressive.py",
        "declared_range_matches_the_definition",
    ),
    "the choice of a support is free": Edit(
        "_certify/budget.py",
        " - log_choices",
        "",
        "core/test_progressive.py",
        "max_models_pays_for_the_support",
    ),
    "a correction learns from later rows": Edit(
        "_combiners/base.py",
        "self.stage(rows[:end], start)",
        "self.stage(rows, start)",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction's knots come from later rows": Edit(
        "_combiners/base.py",
        "self.stage(rows[:end], start)",
        "self.stage(replace(rows[:end], context=rows.context[-end:]), start)",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction's scales come from all the rows": Edit(
        "_combiners/base.py",
        "material.task.loss, sample.predictions))",
        "material.task.loss, sample.predictions / sample.predictions.std()))",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction's models are screened on all the rows": Edit(
        "_certify/staged.py",
        "allowed = np.arange(models) if",
        "allowed = plain.predictor(fitter.counts).columns if",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction starts from the final weights": Edit(
        "_combiners/base.py",
        "plain.early(place, refit)",
        "plain",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction uses the Gram matrices of later buckets": Edit(
        "_combiners/base.py",
        "x[order[:refit]]",
        "x[order]",
        "combiners/test_certified.py",
        "later_buckets_reach_nothing",
    ),
    "a correction's cap forgets the blend's error": Edit(
        "_stages/caps.py",
        "step * (2 * error + step)",
        "step * step",
        "combiners/test_certified.py",
        "no_row_of_a_region_passes_a_stages_cap",
    ),
    "the choice between plain and corrected is free": Edit(
        "_certify/staged.py",
        "math.log(len(self.eligible))",
        "0.0",
        "combiners/test_certified.py",
        "the_plain_blend_pays_for_the_choice_too",
    ),
    "each order counts as new rows": Edit(
        "_certify/bets.py",
        "return self.pairs / self.orders",
        "return self.pairs",
        "core/test_progressive.py",
        "declared_range_matches_the_definition",
    ),
    "the coverage forgets a unit that was set aside": Edit(
        "_certify/region.py",
        "_covered(len(cuts.numbers),",
        "_covered(max(1, len(cuts.numbers) - 1),",
        "core/test_cuts.py",
        "both_bounds_match_their_definitions",
    ),
    "forfeited stakes pass their mass on": Edit(
        "_certify/bets.py",
        "prior[safe]",
        "prior[safe] / prior[safe].sum()",
        "core/test_cuts.py",
        "both_bounds_match_their_definitions",
    ),
    "weights chosen on the same rows pay no KL": Edit(
        "_certify/same_rows.py",
        "scores.upper(region, kl)",
        "scores.upper(region, 0.0)",
        "core/test_certify.py",
        "same_rows_is_the_better_of_two_bounds",
    ),
    "every sorted table holds out the same ranks": Edit(
        "_data/splitting.py",
        "int.from_bytes(digest[:8]) >> 1",
        "seed",
        "inputs/test_splitting.py",
        "sorted_tables_hold_out_each_rank_equally_often",
    ),
    "a stack's models train on the rows that certify them": Edit(
        "_estimators/base_models.py",
        "shuffled[~held[shuffled]]",
        "shuffled",
        "stacking/test_stacks.py",
        "no_row_or_group_certifies_a_model_that_saw_it",
    ),
    "stratified folds are taken for random ones": Edit(
        "_certify/folds.py",
        "stretch * found",
        "found",
        "folds/test_fold_certificate.py",
        "two_classes_match_the_definition",
    ),
    "a weighted bound divides by the sample's mean weight": Edit(
        "_certify/region.py",
        "(least_mean(kept, budget.spend_log(least)),",
        "(kept.mean() + 0 * budget.spend(least),",
        "core/test_row_weights.py",
        "a_weighted_bound_is_that_on_the_weighted_losses_over_the_lea",
    ),
    "a repeated id counts as new rows": Edit(
        "_data/inputs.py",
        "else repeated_ids(inputs, roles)",
        "else None",
        "inputs/test_dependence.py",
        "a_row_without_an_id_is_its_own_group",
    ),
    "each of several targets has the whole of delta": Edit(
        "_estimators/blend_base.py",
        'share("delta", self.delta) / len(targets)',
        "self.delta",
        "inputs/test_targets.py",
        "each_target_gets_its_own_blend_at_a_share_of_delta",
    ),
    "the default bound may fall below the proved one": Edit(
        "_statements.py",
        "max(self.upper, estimate + _ERRORS_ABOVE * error)",
        "estimate + _ERRORS_ABOVE * error",
        "estimate/test_default_bound.py",
        "raising_never_lowers",
    ),
    "a forecast learns from an outcome before its delay is over": Edit(
        "_online/tracker.py",
        "rows.number + self.settings.delay - rounds",
        "rows.number + 1 - rounds",
        "online/test_looking_ahead.py",
        "a_round_uses_no_outcome_within_its_delay",
    ),
    "the bound over time ignores a delay": Edit(
        "_online/ledger.py",
        "numbers % settings.delay",
        "0 * numbers",
        "online/test_sequential.py",
        "the_bound_over_a_baseline_is_the_formulas",
    ),
    "the bound over time ignores a due date": Edit(
        "_online/sequential.py",
        "[number + delay, due]",
        "[number + delay, time]",
        "online/test_sequential.py",
        "no_stream_goes_on_before_its_outcomes_are_due",
    ),
    "the bound over time pays no delta": Edit(
        "_online/sequential.py",
        " + np.log(deltas)[..., None]",
        "",
        "online/test_sequential.py",
        "the_bound_over_every_model_pays_for_each",
    ),
    "the monitor bets as if every row were covered": Edit(
        "_monitor/bets.py",
        "covered + (1 - covered) * caps",
        "covered + 0 * caps",
        "shipping/test_monitor.py",
        "the_evidence_is_that_of_its_definition",
    ),
    "the monitor counts a known row again": Edit(
        "_monitor/counted.py",
        "new &= ~(rounded[batch.places] | skipped)",
        "pass",
        "shipping/test_monitor_keys.py",
        "test_are_skipped",
    ),
}


class Failures:
    def __init__(self):
        self.tests = []

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.tests.append(report.nodeid)


def failures(guarded, edit=None):
    """Which of these edits' guards fail on a copy of the source. It needs a new process."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(SOURCE, Path(folder, "pacblend")))
        if edit is not None:
            source = (copy / edit.file).read_text("utf-8")
            assert edit.old in source, f"{edit.file} has no {edit.old!r}"
            (copy / edit.file).write_text(source.replace(edit.old, edit.new, 1), "utf-8")
        sys.path.insert(0, folder)
        os.environ["PYTHONPATH"], failed = folder, Failures()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            tests = sorted({str(ROOT / "tests" / one.guard) for one in guarded})
            tests += ["-k", " or ".join(one.test for one in guarded)]
            status = pytest.main(["-xq", "-p", "no:cacheprovider", *tests], [failed])
        assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), printed.getvalue()
        assert Path(sys.modules["pacblend"].__file__).parent == copy
    return failed.tests


def main(words):
    chosen = {name: edit for name, edit in EDITS.items() if all(word in name for word in words)}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "pytest", "scipy.stats", "sklearn.linear_model"])
    with context.Pool(maxtasksperchild=1) as pool:
        control = pool.apply_async(failures, [list(chosen.values())])
        runs = {name: pool.apply_async(failures, [[e], e]) for name, e in chosen.items()}
        for name, run in runs.items():
            print("caught:" if run.get() else "SURVIVED:", name, flush=True)
        print(f"FAILED {control.get()[0]}:" if control.get() else "passed:", "the control run")
        return bool(control.get()) or not all(run.get() for run in runs.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
