"""pacblend fit"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from pacblend._arguments import share
from pacblend._cli.arguments import expanded
from pacblend._cli.flags import BLEND, CLAIM, LARGE, MOST, OUTPUT, ROWS, FitFlags, Names
from pacblend._cli.output import check_outputs
from pacblend._cli.progress import progress
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._result.result import Result
    from pacblend._tables import Table

_TABLE_SUFFIX = re.compile(r"(?i)\.([ct]sv|parquet|feather|jsonl|xlsx|npy)(\.\w+)?$")


def fit(
    *tables: str,
    flags: FitFlags,
    method: Annotated[str, BLEND] = "auto",
    max_models: Annotated[int | None, BLEND] = None,
    baseline: Annotated[str | None, MOST] = None,
    metric: Annotated[Names, MOST] = None,
    context: Annotated[Names, BLEND] = None,
    costs: Annotated[str | None, BLEND] = None,
    budget: Annotated[float | None, BLEND] = None,
    test: Annotated[Names, ROWS] = None,
    submission: Annotated[str | None, OUTPUT] = None,
    predictions: Annotated[str | None, OUTPUT] = None,
    threshold: Annotated[str | None, BLEND] = None,
    by: Annotated[str | None, OUTPUT] = None,
    holdout: Annotated[float | None, CLAIM] = None,
    out_of_fold: Annotated[bool, ROWS] = False,
    trust_folds: Annotated[bool, ROWS] = False,
    time_ordered: Annotated[bool, ROWS] = False,
    threads: Annotated[int | None, LARGE] = None,
    scheduler: Annotated[str | None, LARGE] = None,
    out: Annotated[str | None, MOST] = None,
    report: Annotated[str | None, MOST] = None,
    details: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Choose a blend from a table of predictions, tell whether it is better, and certify it.

    Parameters
    ----------
    tables
        The table, a folder of Parquet files, files to join on --id, or - for standard input.
    method
        auto corrects the weights where that pays, and progressive gives plain weights. There are
        also signed and the classical rules; pacblend compare runs them all.
    max_models
        Ship at most this many models.
    baseline
        The model to beat, or a saved blend. Name a model in --ignore too, to keep it out of the
        blend.
    metric
        What the blend is for: rmse, mse, r2, mae, rmsle, mape, poisson, pinball, kappa; or auc,
        average-precision, log-loss, brier, accuracy, f1, mcc, kappa. The first is fitted for and
        judges, and any others are reported.
    context
        Let the weights depend on these columns, such as a region or a horizon.
    costs
        A file with each model's name and cost: latency, money, or anything that adds up.
    budget
        Ship the best blend whose costs add up to at most this.
    test
        For out-of-fold predictions: the test predictions, as each model's mean over its folds or
        one for each fold. The blend and the verdict then allow for the averaging.
    submission
        With --test: a competition's sample submission. The blend's predictions take its shape.
    predictions
        With --test: write the blend's predictions here. By default a submission goes to
        submission.csv.
    threshold
        For two classes: the probability above which the second is predicted, or a metric such as f1
        for the one that is best for it.
    by
        Compare the blend with its rival on each value of this column.
    holdout
        Certify on this share of the rows and fit on the rest, which works for any method.
    out_of_fold
        The predictions come from cross-validation: give weights and an estimate only.
    trust_folds
        With --fold: confirm what a certificate for the fold-averaged models assumes. Without this
        flag, the output lists it.
    time_ordered
        The rows are a time series: give weights and an estimate only, and do not shuffle them.
    threads
        By default, all the cores.
    scheduler
        The address of a Dask scheduler whose workers can read the same paths.
    out
        Save the blend here, as JSON.
    report
        Write the result here as one HTML page, to share.
    details
        Print every figure, assumption and note.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.beside import Beside
    from pacblend._cli.blending import deliver, open_inputs, settings_for
    from pacblend._cli.questions import questions_by, threshold_for
    from pacblend._data.inputs import make_dataset
    from pacblend._fitting import fit as fitting

    paths, targets = _tables_and_targets(tables, flags.target)
    beside = Beside(baseline, costs, test or [], submission, predictions, out, reading)
    check_outputs([beside.out, report, beside.predictions], [*paths, *beside.paths])
    each = flags.for_target(targets[0], share("delta", flags.delta) / len(targets))
    more: dict[str, Any] = {
        "baseline": beside.baseline_column,
        "segments": by,
        "on_cluster": bool(scheduler),
    }
    every = open_inputs(paths, each, reading, targets, context, **more)
    chosen: dict[str, Any] = {
        "method": method,
        "max_models": max_models,
        "holdout": holdout,
        "n_jobs": threads,
    }
    chosen |= {"metric": metric, "budget": budget} | threshold_for(threshold)
    plans = [(inputs, settings_for(inputs, each, **chosen)) for inputs in every]
    if len({settings.loss.classifies for _, settings in plans}) > 1:
        raise InputError(
            "Some targets look like classes and some like numbers. Fit the two kinds apart, or "
            "name one --loss for all."
        )
    results, asked = [], questions_by(every[0].table, by)
    for inputs, settings in plans:
        with inputs.table.located():
            data = make_dataset(
                inputs,
                settings.intent(beside.needs_every_row),
                out_of_fold=out_of_fold or bool(test),
                time_ordered=time_ordered,
                trust_folds=trust_folds,
            )
            data = beside.added_to(data, inputs.table, each, [one.target for one in every])
            source = data.source
            with _cluster(scheduler), progress(source.units, source.may_change) as source.progress:
                results.append(fitting.fit(data, settings, asked))
    if report is not None:
        _write_pages(report, results, every[0].table, flags.seed)
    deliver(results, flags.delta, beside.out, json, details)
    beside.write_predictions(results)


def _tables_and_targets(tables: Sequence[str], words: Sequence[str]) -> tuple[list[str], list[str]]:
    """In ``--target y table.csv``, the table is no second target."""
    # Beside a table, a folder that has a target's name is more likely chance.
    exists = os.path.isfile if tables else os.path.exists
    paths = [w for w in words[1:] if w == "-" or exists(w) or _TABLE_SUFFIX.search(w)]
    targets = list(dict.fromkeys([words[0], *(word for word in words[1:] if word not in paths)]))
    return [*tables, *(path for pattern in paths for path in expanded(pattern))], targets


def _write_pages(path: str, results: "Sequence[Result]", table: "Table", seed: int) -> None:
    """With several targets, each gets its own, as page-price.html."""
    from pacblend._cli.report import write_report
    from pacblend._report.blend_page import blend_page

    root, suffix = os.path.splitext(path)
    for result in results:
        mark = "-" + re.sub(r"[^\w.]+", "_", result.schema.target) if len(results) > 1 else ""
        write_report(f"{root}{mark}{suffix}", blend_page(result), table, seed)


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {address} has no workers. Start one first.")
        yield
