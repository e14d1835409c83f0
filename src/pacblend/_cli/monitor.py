"""pacblend monitor"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pacblend._cli.flags import Names
from pacblend._cli.output import check_outputs, say_json, say_note, say_warning
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._text import listed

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
    ignore: Names = None,
    report: str | None = None,
    details: bool = False,
    json: bool = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> int:
    """Check whether a blend has come to harm on new rows. An alarm gives exit status 3.

    Parameters
    ----------
    blend
        The file that --out saved.
    tables
        The new rows. Only the models that the blend reads are needed. Labels may be empty.
    target
        The column of true values. By default it is named as at the fit.
    time
        The column of times, by default the table's dates. Rows of one time may share their luck.
    group
        The column of groups, if the certificate is about groups. By default as at the fit.
    state
        Carry the evidence from run to run in this file. The first run makes it, and later
        ones skip the rows that it has counted.
    alpha
        The chance of ever raising a false alarm. By default 0.05, or what the state began with.
    rows_per_time
        The most rows that can share one time. By default it is judged from recent times.
    id
        The column that identifies a row, and on which several files are joined.
    ignore
        Columns that are no time or id, whatever they look like.
    report
        Write the loss and the evidence over time here, as one HTML page.
    details
        Print the evidence, the certificate and the assumptions too.
    json
        Print the result as one JSON object.
    """
    from pacblend._arguments import share
    from pacblend._atomic import locked
    from pacblend._data.roles import Roles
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
    result = watchable(_for_target(load(blend), target))
    wanted = target or result.schema.target
    table = open_table(tables, reading, id, target=wanted, classes=result.schema.classes)
    if target is None and table.find(wanted) is None:
        say_warning(f"{table.name} has no column {wanted!r}, so no row has a label (see --target).")
    roles = Roles(target or table.find(wanted), id=id, group=group, time=time)
    with locked(state), table.located():
        arrivals = in_files(result, table, replace(roles, ignored=tuple(ignore or ())))
        resumed = state is not None and Path(state).exists()
        past = (
            load_state(str(state), result, alpha) if resumed else State.fresh(result, alpha or 0.05)
        )
        now = counted_in(result, past.expecting(rows_per_time), arrivals, need_key=past.units > 0)
        status = Status(result, now)
        if report is not None:
            from pacblend._cli.report import write_report
            from pacblend._report.monitor_page import monitor_page

            write_report(report, monitor_page(status), table, None)
        if state is not None:  # last, so that a run that fails can be repeated
            save_state(now, state)
    if state is not None and now.last.sums is not None and not now.key:
        say_warning("To carry this state on, later tables need an id of each row, or a date.")
    _say(status, json, details)
    return ALARM if status.alarmed else 0


def _for_target(fitted: Any, target: str | None) -> Any:
    """Of the blends for several targets, the one that is named."""
    if not hasattr(fitted, "targets_"):
        return fitted
    for name, blend in zip(fitted.targets_, fitted.blends_, strict=True):
        if folded(name) == folded(target or ""):
            return blend
    raise InputError(
        f"This has a blend for each of {listed(fitted.targets_)}. Watch each in a run of its own, "
        "and name it with --target."
    )


def _say(status: "Status", json: bool, details: bool) -> None:
    from pacblend._cli.verdict import say_verdict
    from pacblend._monitor.verdict import monitor_verdict, summary

    verdict = monitor_verdict(status)
    for warning in verdict.warnings:
        say_warning(warning)
    for remark in status.state.last.remarks:
        say_note(remark)
    if json:
        say_json(summary(status))
    else:
        say_verdict(verdict, details)
