"""The verdict of a watch: whether the certificate has failed, and what silence is worth."""

from collections.abc import Iterator
from typing import Any

from pacblend._monitor.state import Alarm
from pacblend._monitor.status import Measured, ModelChange, Status
from pacblend._result import phrases
from pacblend._statements import shown, shown_measure
from pacblend._text import counted, listed, nearest, round_down, round_up
from pacblend._views.verdict import Listing, Tile, Verdict

MOST_LINES = 12
OLD_ROWS = (
    "These look like the rows that the blend was fitted or certified on. They say nothing about "
    "new data."
)


def monitor_verdict(status: Status) -> Verdict:
    state, unit = status.state, status.certificate.unit
    batches = "" if state.batches == 1 else f" in {state.batches:,} batches"
    until = "" if state.last_time is None else f", up to {status.time(state.last_time)}"
    return Verdict(
        headline=_headline(status),
        context=f"The watch has counted {counted(state.units, f'new {unit}')}{batches}{until}.",
        tiles=list(_tiles(status)),
        statements=list(_statements(status)),
        recipe=model_listing(status, MOST_LINES),
        assumptions=list(_assumptions(status)),
        warnings=list(_cautions(status)),
        notes=list(_notes(status)),
    )


def summary(status: Status) -> dict[str, Any]:
    """The object that --json prints."""
    verdict = monitor_verdict(status)
    words = {"headline": verdict.headline, "statements": verdict.statements}
    return status.figures() | words | {"warnings": verdict.warnings, "notes": verdict.notes}


def _headline(status: Status) -> str:
    if status.state.alarm is not None:
        return "Alarm: the new data break the certificate"
    if status.risen:
        return "No alarm, but the loss is above its estimate"
    return "No alarm, but it is too early for one" if status.visible is None else "No alarm"


def _shown(status: Status, risk: float, digits: int = 4) -> str:
    return nearest(shown(status.certificate.loss, risk), digits)


def _tiles(status: Status) -> Iterator[Tile]:
    state, name = status.state, shown_measure(status.certificate.loss)
    name = name[0].upper() + name[1:]
    if state.batches > 1:
        yield _loss_tile(status, f"{name} in the last batch", status.latest)
    yield _loss_tile(status, f"{name} so far", status.overall)
    if status.result.estimate is not None:
        basis = ", on the rows that chose the weights" * (
            status.result.estimate_basis == "same-rows"
        )
        yield Tile("Estimate", _shown(status, status.result.estimate), f"made at the fit{basis}")
    evidence = state.purse.evidence
    value = round_down(evidence, 3) if evidence >= 0.001 else "under 0.001"
    if evidence > max(1e6, 1 / state.alpha):
        value = f"over {round_down(max(1e6, 1 / state.alpha), 1)}"
    scope = f"where {nearest(1 / state.alpha)} raises the alarm"
    yield Tile("Evidence against the certificate", value, scope)


def _loss_tile(status: Status, label: str, part: Measured) -> Tile:
    scope = f"on {counted(part.units, status.certificate.unit)}"
    if part.interval is not None:
        low, high = (_shown(status, end) for end in part.interval)
        scope += f" (approximate 95% interval: {low} to {high})"
    elif part.loss:
        scope += " (too few, or from too few times, for an interval)"
    return Tile(label, _shown(status, part.loss), scope)


def _statements(status: Status) -> Iterator[str]:
    state, certificate = status.state, status.certificate
    yield _reach(status) if state.alarm is None else _timing(status, state.alarm)
    if worse := [change.name for change in status.models if change.worse]:
        if len(worse) == len(status.models) > 1:
            yield (
                "Every model in the blend got worse, which points to the target or to inputs that "
                "they share."
            )
        else:
            yield f"Got worse the most: {listed(worse)}."
    elif state.alarm is not None and status.result.diagnostics is not None:
        yield "No single model is plainly worse. They may have come to err together."
    yield f"Watched: {certificate}"
    yield (
        "While that is true, the chance of ever raising a false alarm is at most "
        f"{round_up(round(100 * state.alpha, 12))}%, however often you look."
    )


def _timing(status: Status, alarm: Alarm) -> str:
    unit = status.certificate.unit

    def place(number: int, time: float | None) -> str:
        when = status.time(time)
        return f"new {unit} {number:,}" if when is None else f"{when} (new {unit} {number:,})"

    raised, began = place(alarm.raised, alarm.raised_time), place(alarm.onset + 1, alarm.onset_time)
    if alarm.by_order:
        began = f"at about {began}, if each table is in order of arrival"
    elif alarm.onset_time is None:
        began = f"in or near the batch that starts at {began}"
    else:
        began = f"at about {began}"
    since = f"{shown_measure(status.certificate.loss)} has been about"
    return (
        f"The alarm was raised at {raised}. The change began {began}, and since then the {since} "
        f"{_shown(status, status.recent.mean, 3)}."
    )


def _reach(status: Status) -> str:
    """What silence rules out."""
    certificate, visible, usual = status.certificate, status.visible, status.result.estimate
    if visible is None:
        return "So far, no rise in the loss could have raised the alarm: its silence says nothing."
    if certificate.upper == 0:
        return "The bound is 0, so the alarm counts how often the blend errs at all."
    rise = f"{_shown(status, visible, 3)}"
    if usual:
        times = shown(certificate.loss, visible) / shown(certificate.loss, usual)
        rise += f", or {nearest(times, 3 if times < 2 else 2)} times the estimate"
    return (
        f"By now the alarm would probably have seen a lasting rise in the "
        f"{shown_measure(certificate.loss)} to about {rise}. Its silence says little about a "
        "smaller or a recent rise."
    )


def model_listing(status: Status, most: int | None = None) -> Listing:
    result, name = status.result, shown_measure(status.certificate.loss)
    when = "so far" if status.state.alarm is None else "since the change"

    def cells(change: ModelChange) -> list[str]:
        before = "" if change.before is None else _shown(status, change.before)
        weight = phrases.weight_text(change.weight)
        return [change.name, weight, before, _shown(status, change.now)]

    header = ["model", phrases.weight_name(result), f"{name} at the fit", when]
    changes, remarks = status.models[:most], []
    if more := len(status.models) - len(changes):
        remarks.append(f"And {more:,} more, whose losses have grown less.")
    if unread := len(result.names) - len(result.needed):
        remarks.append(f"The blend leaves out {counted(unread, 'model')}, and so does the watch.")
    return Listing("The blend's models", [header, *map(cells, changes)], remarks)


def _assumptions(status: Status) -> Iterator[str]:
    state, unit = status.state, status.certificate.unit
    yield f"No new {unit} was left out, or came sooner or later, because of its loss."
    if state.untimed:
        yield (
            f"The {unit}s of a batch with no times are independent; if those of one time share "
            "their luck, pass --time (time=)."
        )
    if state.widest > 1:
        yield (
            f"How many {unit}s share a time is unrelated to their losses, or else is never above "
            "--rows-per-time (rows_per_time=)."
        )
    if status.certificate.basis == "folds":
        yield "Each model's new predictions are the mean of its folds' copies."


def range_warning(status: Status) -> str:
    low, high = status.result.loss.clip or (0, 0)
    return (
        f"On {counted(status.state.outside, 'new row')} so far, the target is outside the declared "
        f"range [{low:.15g}, {high:.15g}], which the certificate assumes. The watch counts those "
        "losses in full."
    )


def _cautions(status: Status) -> Iterator[str]:
    if status.state.outside:
        yield range_warning(status)
    if status.is_old:
        yield OLD_ROWS
    if status.certificate.vacuous:
        yield "The certificate is vacuous, so only a very large rise can raise the alarm."


def _notes(status: Status) -> Iterator[str]:
    state, unit = status.state, status.certificate.unit
    if state.doubtful:
        yield (
            "The last batch equals the one before it, and is too small or plain to tell a repeat "
            "from chance. It was not allowed to add evidence. Times would settle it."
        )
    if state.alarm is not None:
        yield (
            "Either the data have changed, or the certificate was wrong from the start. The alarm "
            "stays raised: once the cause is mended, start a new watch."
        )
        return
    if state.widest > 1 and not state.untimed:
        yield (
            f"The {unit}s of one time may share their luck, so they make one step, and there have "
            f"been {counted(state.steps, 'step')}. If they are independent, leaving out the times "
            "makes the alarm quicker."
        )
    yield "No alarm is not a new certificate; pacblend certify --fresh (certify) gives one."
