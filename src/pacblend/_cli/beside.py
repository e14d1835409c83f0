"""The files that come beside fit's table: costs, an earlier blend, and test predictions."""

from collections.abc import Sequence
from pathlib import Path

from pacblend._cli.flags import TableOptions
from pacblend._cli.output import say_note
from pacblend._cli.predicting import BoundModel, NewRows, open_like
from pacblend._cli.unlabelled import TestFiles
from pacblend._cli.weights_file import read_blend, read_costs
from pacblend._data.dataset import Dataset
from pacblend._data.per_model import with_costs
from pacblend._errors import InputError
from pacblend._estimators import several
from pacblend._fitting.saved_baseline import with_saved_baseline
from pacblend._fitting.settings import needs_every_row
from pacblend._result.result import Result
from pacblend._tables import ReadOptions, Table
from pacblend._tables.writing import check_writable, write_table

_SUBMISSION = "submission.csv"


class Beside:
    """Whatever can be refused is refused here, before the fit."""

    def __init__(
        self,
        baseline: str | None,
        costs: str | None,
        test: Sequence[str],
        submission: str | None,
        predictions: str | None,
        out: str | None,
        reading: ReadOptions,
    ) -> None:
        if (submission or predictions) and not test:
            flag = "--submission" if submission else "--predictions"
            raise InputError(f"{flag} needs the models' test predictions, from --test.")
        if submission and not Path(submission).exists():
            raise InputError(
                f"--submission names the competition's sample, and there is no {submission}. The "
                "file to write is named by --predictions."
            )
        if submission and not predictions and out and not out.lower().endswith(".json"):
            predictions, out = out, None  # as predict takes them
        if submission and not predictions and Path(predictions := _SUBMISSION).exists():
            raise InputError(
                f"{_SUBMISSION} exists. Name the file to write, or to replace, with --predictions."
            )
        check_writable(predictions)
        saved = baseline if baseline and baseline.lower().endswith(".json") else None
        self.out, self.predictions, self.baseline_column = (
            out,
            predictions,
            None if saved else baseline,
        )
        self.paths = [*test, *filter(None, [saved, costs, submission])]
        self.needs_every_row = needs_every_row(bool(test), bool(saved))
        self._earlier = several.results_of(read_blend(saved)) if saved else []
        self._earlier_name = Path(saved or "").name
        self._costs = read_costs(costs) if costs else None
        self._test_paths, self._submission, self._reading = test, submission, reading
        self._test: TestFiles | None = None

    def added_to(
        self, data: Dataset, table: Table, flags: TableOptions, targets: Sequence[str]
    ) -> Dataset:
        target, models = data.schema.target, data.schema.models
        if self._costs is not None:
            costs = {several.model_for(m, models, target): c for m, c in self._costs.items()}
            data = with_costs(data, costs)
        if self._earlier:
            saved = self._earlier[several.place_of(target, self._earlier)]
            rows = BoundModel(saved, table, checked=False).all_rows()
            data = with_saved_baseline(data, saved, self._earlier_name, *rows)
        if not self._test_paths:
            return data
        if self._test is None:
            test = open_like(data.schema, targets, self._test_paths, self._reading, flags.id)
            self._test = TestFiles(test, self._reading)
        return self._test.added_to(data, flags.fold)

    def write_predictions(self, results: Sequence[Result]) -> None:
        if self._test is None or self.predictions is None:
            return
        rows = NewRows(results, self._test.averaged())
        if self._submission is None:
            write_table(self.predictions, rows.keyed([], None, None))
        else:
            for remark in rows.submit(self._submission, self._reading, self.predictions, None):
                say_note(remark)
        say_note(f"The test predictions are in {self.predictions}.")
