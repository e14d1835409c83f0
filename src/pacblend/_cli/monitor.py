"""pacblend monitor"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pacblend._cli.output import check_outputs, say_json, say_note, say_warning
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._monitor.status import Status

ALARM = 3


def monitor(
    blend: str,
    /,
    *tables: str,
    target: str | None = None,
    time: str | None = None,
    group: str | None = None,
    state: str | None = None,
    alpha: float | None = None,
    rows_per_time: int | None = None,
    id: str | None = None,
    report: str | None = None,
    json: bool = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> int:
    """Check new labelled rows against a blend's certificate. An alarm gives exit status 3.

    Parameters
    ----------
    blend
        The file that --out saved.
    tables
        The new rows. Only the columns that carry weight are needed, and the target.
    target
        The column of true values. By default it is named as at the fit.
    time
        The column of times at which the labels came. Rows of one time may share their luck.
    group
        The column of groups, if the certificate is about groups.
    state
        Carry the evidence from run to run in this file. The first run makes it.
    alpha
        The chance of ever raising a false alarm. By default 0.05, or what the state began with.
    rows_per_time
        The most rows that can share one time. Give it if busy and quiet times differ in loss.
    id
        The column on which several files are joined.
    report
        Write the loss and the evidence over time here, as one HTML page.
    json
        Print the result as one JSON object.
    """
    from pacblend._arguments import share
    from pacblend._estimators.loading import load
    from pacblend._monitor.counting import counted_in
    from pacblend._monitor.files import in_files
    from pacblend._monitor.state import State, load_state, save_state
    from pacblend._monitor.status import Status
    from pacblend._monitor.watched import watchable
    from pacblend._tables import open_table

    if not tables:
        raise InputError("Name the table of new rows after the saved blend.")
    check_outputs([state, report], [blend, *tables])
    alpha = None if alpha is None else share("--alpha", alpha)
    result = watchable(load(blend))
    target = target or result.schema.target
    table = open_table(tables, reading, id, target=target, classes=result.schema.classes)
    arrivals = in_files(result, table, target, time, group)
    for remark in arrivals.remarks:
        say_note(remark)
    with _locked(state):
        if state is not None and Path(state).exists():
            past = load_state(state, result, alpha)
        else:
            past = State.fresh(result, alpha or 0.05)
        with table.located():
            status = Status(result, counted_in(result, past.expecting(rows_per_time), arrivals))
        if report is not None:
            from pacblend._cli.report import write_report
            from pacblend._report.monitor_page import monitor_page

            write_report(report, monitor_page(status), table, None)
        if state is not None:  # last, so that a run that fails can be repeated
            save_state(status.state, state)
    _say(status, json)
    return 0 if status.state.alarm is None else ALARM


@contextmanager
def _locked(state: str | None) -> Iterator[None]:
    """Runs take turns. The lock is a file of its own, since writing the state replaces that."""
    if state is None:
        yield
        return
    from filelock import FileLock

    if Path(state).exists() and not Path(state).is_file():
        raise InputError(f"Cannot keep the state in {state}: it is not a file.")
    with FileLock(f"{Path(state).resolve()}.lock"):
        yield


def _say(status: "Status", json: bool) -> None:
    from pacblend._cli.verdict import say_verdict
    from pacblend._monitor.verdict import monitor_verdict, summary

    verdict = monitor_verdict(status)
    for warning in verdict.warnings:
        say_warning(warning)
    if json:
        say_json(summary(status))
    else:
        say_verdict(verdict)
