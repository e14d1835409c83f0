"""pacblend compare"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pacblend._cli.flags import CLAIM, LARGE, MOST, OUTPUT, ROWS, Names, TableFlags
from pacblend._cli.output import check_outputs, say, say_json, say_note, say_table
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._text import counted, listed

if TYPE_CHECKING:
    from pacblend._result.comparison import Comparison


def compare(
    *tables: str,
    flags: TableFlags,
    methods: Annotated[Names, MOST] = None,
    folds: Annotated[int, CLAIM] = 5,
    pay: Annotated[bool, MOST] = False,
    holdout: Annotated[float | None, CLAIM] = None,
    out_of_fold: Annotated[bool, ROWS] = False,
    time_ordered: Annotated[bool, ROWS] = False,
    threads: Annotated[int | None, LARGE] = None,
    out: Annotated[str | None, MOST] = None,
    plot: Annotated[str | None, OUTPUT] = None,
    report: Annotated[str | None, MOST] = None,
    json: Annotated[bool, OUTPUT] = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Run every method on a table: its cross-validated loss, certificate, models and time.

    Parameters
    ----------
    tables
        The table, a folder of Parquet files, files to join on --id, or - for standard input.
    methods
        Compare only these. A shorter list, fixed in advance, makes the choice cheaper.
    folds
        The number of folds of the cross-validation.
    pay
        Divide delta among the methods, so that whichever you choose keeps its certificate.
    holdout
        Certify every method on this share of the rows, and fit it on the rest.
    out_of_fold
        The predictions come from cross-validation: give estimates only.
    time_ordered
        The rows are a time series: give estimates only, and do not shuffle them.
    threads
        By default, all the cores.
    out
        Save the certified blend with the least cross-validated loss, as JSON. Implies --pay.
    plot
        Draw the comparison in this .png, .svg or .pdf file.
    report
        Write the result here as one HTML page, to share.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.blending import open_inputs, settings_for
    from pacblend._data.inputs import make_dataset
    from pacblend._estimators.contest import Contest

    check_outputs([out, plot, report], tables)
    if plot is not None:
        from pacblend._views.figure import plot_format

        plot_format(plot)
    contest = Contest.of(methods, folds, pay or out is not None)
    (inputs,) = open_inputs(tables, flags, reading)
    settings = settings_for(
        inputs, flags, holdout=holdout, shuffle=not time_ordered, n_jobs=threads
    )
    with inputs.table.located(), _progress() as progress:
        intent = settings.intent(in_memory="A comparison")
        data = make_dataset(inputs, intent, out_of_fold=out_of_fold, time_ordered=time_ordered)
        result, left_out = contest.run(data, settings, progress), data.noticed.left_out
    if plot is not None:
        from pacblend._report.comparison import plot_comparison
        from pacblend._views.figure import save_plot

        save_plot(plot, partial(plot_comparison, result))
        say_note(f"Wrote {plot}.")
    if out is not None:
        result.blend.save(out)
    if report is not None:
        from pacblend._cli.report import write_report
        from pacblend._report.comparison_page import comparison_page

        write_report(report, comparison_page(result), inputs.table, settings.seed)
    if json:
        say_json(_document(result, left_out))
    else:
        _describe(result, left_out, out)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar over all the fits, on a terminal only."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    hidden = not sys.stderr.isatty()
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=hidden,
    ) as bars:
        bar = bars.add_task("Reading", total=None)
        yield lambda what, done, fits: bars.update(
            bar, description=what, completed=done, total=fits
        )


def _document(result: "Comparison", left_out: dict[str, str]) -> dict[str, Any]:
    from pacblend._result.comparison import remarks
    from pacblend._result.summary import certificate_summary

    plain = ("loss", "rows", "unit", "folds", "delta", "paid", "chosen", "refused")
    return {name: getattr(result, name) for name in plain} | {
        "scores": [
            asdict(s) | {"certificate": certificate_summary(s.certificate)} for s in result.scores
        ],
        "models": result.blend.model_names_,
        "left_out": left_out,
        "notes": remarks(result),
    }


def _describe(result: "Comparison", left_out: dict[str, str], out: str | None) -> None:
    from pacblend._result.comparison import cells, heading, remarks

    names = result.blend.model_names_
    say(heading(result))
    say(f"They blend {counted(len(names), 'model')}: {listed(names, 12)}.")
    if left_out:
        say(f"Left out: {listed(left_out, 12)}.")
    say()
    say_table(cells(result), "<" + ">" * 8)
    for remark in remarks(result):
        say()
        say(remark)
    if (certificate := result.blend.certificate_) is not None:
        say()
        say(f"Chosen: {result.chosen}, the certified method with the least loss. {certificate}")
        say(f"Assumes: {' '.join(certificate.assumptions)}")
    if out is not None:
        say()
        say(f"Saved the blend of the method {result.chosen!r} to {out}.")
