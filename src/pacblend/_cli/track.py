"""pacblend track"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pacblend._atomic import locked
from pacblend._cli.flags import BLEND, CLAIM, COLUMNS, MOST, OUTPUT, ROWS, Names
from pacblend._cli.output import check_outputs, say_json
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

_Loss = Literal["squared", "absolute", "pinball", "poisson", "brier", "log"]


def track(
    *tables: str,
    target: Annotated[str | None, MOST] = None,
    metric: Annotated[Names, MOST] = None,
    resume: Annotated[str | None, MOST] = None,
    out: Annotated[str | None, MOST] = None,
    predictions: Annotated[str | None, MOST] = None,
    time: Annotated[str | None, ROWS] = None,
    due: Annotated[str | None, ROWS] = None,
    delay: Annotated[int | None, ROWS] = None,
    series: Annotated[Names, ROWS] = None,
    id: Annotated[str | None, ROWS] = None,
    models: Annotated[Names, COLUMNS] = None,
    ignore: Annotated[Names, COLUMNS] = None,
    weight: Annotated[str | None, COLUMNS] = None,
    level: Annotated[str | None, COLUMNS] = None,
    long: Annotated[tuple[str, str] | None, COLUMNS] = None,
    classes: Annotated[Names, COLUMNS] = None,
    outcomes: Annotated[str | None, COLUMNS] = None,
    observed: Annotated[tuple[str, str] | None, COLUMNS] = None,
    loss: Annotated[_Loss | None, BLEND] = None,
    quantile: Annotated[float | None, BLEND] = None,
    baseline: Annotated[str | None, CLAIM] = None,
    delta: Annotated[float | None, CLAIM] = None,
    details: Annotated[bool, OUTPUT] = False,
    report: Annotated[str | None, OUTPUT] = None,
    json: Annotated[bool, OUTPUT] = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Blend forecasts over time, and certify the gain so far.

    Parameters
    ----------
    tables
        Tables of forecasts, which may split the rounds, series or models, and tables of outcomes;
        or a hub's folder. Leave an outcome empty until it is known.
    target
        The column of outcomes, or the name of a hub's target.
    metric
        Judge point forecasts by mase, rmsse, smape, wape, mae or rmse. The first leads.
    time
        The column of when each row was forecast. Without one, each row is a round.
    series
        The columns that tell a round's rows apart: a store, a place, an hour, a horizon.
    delay
        A round's outcomes are known this many rounds later: 1 for the next. Needed unless the
        table has due dates or horizons.
    due
        The column of the date that each row is about. Its outcome is used from then on.
    loss
        By default squared; pinball for quantiles; brier for labels.
    quantile
        The level of the quantile that every row forecasts.
    level
        The column of levels, in a table with a row for each quantile.
    long
        MODEL VALUE: the columns of names and forecasts, in a table with a row for each model.
    classes
        The labels, if the first table lacks some. One probability is the second label's.
    weight
        A column that says how much each row counts, such as a price.
    id
        The column of each row's id, if no time and series tell the rows apart.
    baseline
        Certify the gain over this model, and not over every one. --ignore keeps it unblended.
    delta
        The probability that the certificate is ever false. By default 0.05.
    models
        Blend only these models.
    ignore
        Leave out these columns or models.
    outcomes
        A hub's target file. By default, the one in target-data.
    observed
        DATE VALUE: that file's columns, if their names are unusual.
    resume
        Go on from this state, which remembers the flags. It changes only if --out names it.
    out
        Save the state here, as JSON.
    predictions
        Write what the blend issued here, beside each row's keys.
    details
        Also print the tables of the record, the assumptions, and how the files were read.
    report
        Write the result here as one HTML page, to share.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.tracking import Choices, Tracking, write_forecasts
    from pacblend._cli.verdict import say_verdict
    from pacblend._online.documents import check_replaceable, read_state, write_state
    from pacblend._online.record import record_of, summary
    from pacblend._online.verdict import online_verdict

    if not tables:
        raise InputError("Name the table of forecasts.")
    if predictions == "-":
        raise InputError("The verdict goes to standard output, so give --predictions a file.")
    check_outputs([out, predictions, report], [*tables, *filter(None, [outcomes])])
    check_outputs([predictions, report], filter(None, [resume]))
    columns = {"target": target, "time": time, "due": due, "level": level, "baseline": baseline}
    columns |= {"weight": weight, "id": id}
    lists = {"series": series, "long": long, "models": models, "ignored": ignore}
    lists |= {"observed": observed, "classes": classes}
    named = columns | {role: names and tuple(names) for role, names in lists.items()}
    given = {role: names for role, names in named.items() if names}
    choices = Choices(given, loss, delay, delta, quantile, outcomes, metric)
    with locked(out if resume else None):
        earlier = None if resume is None else read_state(resume)
        if resume is not None and earlier is None:
            raise InputError(
                f"{resume} holds fixed weights, not a state that pacblend track saved."
            )
        job = Tracking(tables, choices, reading, earlier)

        def forecasts() -> Iterator[dict[str, Any]]:
            yield from job.forecasts(wanted=predictions is not None)
            if out is not None:  # before any file is written
                check_replaceable(out, job.result, resume)

        write_forecasts(predictions, forecasts())
        state = job.result
        record = record_of(state.points, state.metrics)
        verdict = online_verdict(state, record, job.remarks, job.notices)
        if report is not None:
            from pacblend._cli.report import write_report
            from pacblend._report.online_page import online_page

            page = online_page(state, record, verdict)
            write_report(report, page, job, None)  # type: ignore[arg-type]
        if out is not None:  # last, so that after any failure the same command can be run again
            write_state(out, state, record)
    if json:
        bands = None if state.bands is None else summary(record_of(state.bands))
        notes = [*job.remarks, *verdict.actions, *verdict.notes]
        statements = [verdict.headline, *verdict.lead, *verdict.statements]
        extra = {"bands": bands, "left_out": job.left_out, "statements": statements}
        say_json(summary(record) | extra | {"notes": list(dict.fromkeys(notes))})
    else:
        say_verdict(verdict, details)
