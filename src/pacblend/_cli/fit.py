"""pacblend fit"""

from collections.abc import Iterator
from contextlib import contextmanager

from pacblend._cli.flags import Names, TableFlags
from pacblend._cli.output import check_outputs
from pacblend._cli.progress import progress
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError


def fit(
    *tables: str,
    flags: TableFlags,
    method: str = "progressive",
    max_models: int | None = None,
    baseline: str | None = None,
    metric: Names = None,
    context: Names = None,
    threshold: str | None = None,
    by: str | None = None,
    holdout: float | None = None,
    out_of_fold: bool = False,
    trust_folds: bool = False,
    time_ordered: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    out: str | None = None,
    report: str | None = None,
    details: bool = False,
    json: bool = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Choose a blend from a table of predictions, tell whether it is better, and certify it.

    Parameters
    ----------
    tables
        The table, a folder of Parquet files, files to join on --id, or - for standard input.
    method
        progressive, signed, or a classical rule; pacblend compare runs them all.
    max_models
        Ship at most this many models.
    baseline
        The model to beat. Name it in --ignore too, to keep it out of the blend.
    metric
        Also compare the blend with its rival by these: mae, rmse, r2; or auc, average-precision,
        log-loss, accuracy, f1.
    context
        Let the weights depend on these columns, such as a region or a horizon.
    threshold
        For two classes: the probability above which the second is predicted, or f1 or accuracy for
        the one that is best for that metric.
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
    from pacblend._cli.blending import deliver, open_input, settings_for
    from pacblend._cli.questions import questions_for, threshold_for
    from pacblend._data.inputs import make_dataset
    from pacblend._fitting import fit as fitting

    check_outputs([out, report], tables)
    inputs = open_input(
        tables, flags, reading, context, baseline=baseline, segments=by, on_cluster=bool(scheduler)
    )
    chosen = {"method": method, "max_models": max_models, "holdout": holdout, "n_jobs": threads}
    settings = settings_for(inputs, flags, metric=metric, **chosen, **threshold_for(threshold))
    with inputs.table.located():
        data = make_dataset(
            inputs,
            settings.intent(),
            out_of_fold=out_of_fold,
            time_ordered=time_ordered,
            trust_folds=trust_folds,
        )
        source, asked = data.source, questions_for(inputs, data, metric, by)
        with _cluster(scheduler), progress(source.units, source.may_change) as source.progress:
            result = fitting.fit(data, settings, asked)
    if report is not None:
        from pacblend._cli.report import write_report
        from pacblend._report.blend_page import blend_page

        write_report(report, blend_page(result), inputs.table, settings.seed)
    deliver(result, out, json, details)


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
