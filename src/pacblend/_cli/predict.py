"""pacblend predict"""

from pacblend._cli.flags import Names
from pacblend._cli.output import check_outputs, say_note
from pacblend._cli.progress import progress
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError


def predict(
    blend: str,
    /,
    *tables: str,
    id: str | None = None,
    keep: Names = None,
    interval: float | None = None,
    submission: str | None = None,
    no_check: bool = False,
    out: str | None = None,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Apply a saved blend or regression to new rows.

    Parameters
    ----------
    blend
        The file that --out saved.
    tables
        The new rows, or a file for each model. Only the models that carry weight are needed.
    id
        The column on which several files are joined. It is carried to the output.
    keep
        Carry these columns to the output too. Those that identify a row always are.
    interval
        Add an approximate interval that should hold this share of the targets, such as 0.9.
    submission
        A competition's sample submission. The output takes its columns, ids and order.
    no_check
        Predict even if a model is grossly out of line with the others, as on another scale.
    out
        Write CSV, TSV, Parquet or Feather here. By default CSV goes to standard output.
    """
    from pacblend._cli.predicting import NewRows, open_new_rows
    from pacblend._estimators.loading import load
    from pacblend._estimators.several import results_of
    from pacblend._result.result import HoldsResult
    from pacblend._tables.writing import check_writable, write_table

    if not tables:
        raise InputError("Name the table of new rows after the saved blend.")
    if submission and (keep or interval is not None):
        flag = "--keep" if keep else "--interval"
        raise InputError(f"A submission has just the sample's columns, so leave out {flag}.")
    check_outputs([out], [blend, *tables, *filter(None, [submission])])
    check_writable(out)
    model = load(blend)
    if type(model).__name__ == "OnlineBlend":  # to import the class would load numba
        from pacblend._cli.tracking import predict_online

        if submission or id or interval is not None:
            raise InputError("--id, --submission and --interval are for a blend that fit saved.")
        predict_online(model, tables, keep or [], out, reading)
        return
    fitted = results_of(model) if isinstance(model, HoldsResult) else [model]
    table = open_new_rows(fitted, tables, reading, id)
    rows = NewRows(fitted, table, checked=not no_check)
    if interval is not None:
        rows.allow_interval(interval)
    for remark in rows.remarks:
        say_note(remark)
    with progress(table.rows, out is not None) as advance:
        if submission is None:
            write_table(out, rows.keyed(keep or [], interval, advance))
            return
        remarks = rows.submit(submission, reading, out, advance)
    for remark in remarks:
        say_note(remark)
