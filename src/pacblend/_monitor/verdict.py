"""The verdict of a watch: what harm the blend has come to, and what silence is worth."""

from collections.abc import Iterator, Sequence
from typing import Any

from pacblend._monitor.alarms import CERTIFICATE
from pacblend._monitor.bets import Alarm
from pacblend._monitor.status import Measured, ModelChange, Status
from pacblend._result import phrases
from pacblend._result.strays import stray_text, usual_at_fit
from pacblend._statements import shown, shown_measure
from pacblend._text import counted, listed, nearest, round_down, round_up
from pacblend._views.verdict import Listing, Tile, Verdict

MOST_LINES = 12
_FEW_STEPS = 10
_MODELS = "The blend's models"
_EVIDENCE = {
    CERTIFICATE: "against the certificate",
    "worse": "that it got worse",
    "biased": "of a bias",
    "behind": "that it fell behind",
}


def monitor_verdict(status: Status) -> Verdict:
    state, unit = status.state, status.certificate.unit
    batches = "" if state.batches < 2 else f" in {state.batches:,} batches"
    until = "" if state.last_time is None else f", up to {status.time(state.last_time)}"
    return Verdict(
        headline=_headline(status),
        context=f"The watch has counted {counted(state.units, f'new {unit}')}{batches}{until}.",
        lead=list(_lead(status)),
        tiles=list(_tiles(status)),
        statements=list(_statements(status)),
        guarantee=_guarantee(status),
        recipe=model_listing(status, MOST_LINES),
        actions=list(_actions(status)),
        reading=state.last.remarks,
        assumptions=list(_assumptions(status)),
        warnings=[*_old_or_outside(status, state.outside), *_vacuous(status)],
        notes=list(_notes(status)),
    )


def summary(status: Status) -> dict[str, Any]:
    """The object that --json prints."""
    verdict = monitor_verdict(status)
    return status.figures() | {
        "headline": verdict.headline,
        "statements": [*verdict.lead, *verdict.statements],
        "warnings": verdict.warnings,
        "notes": [*verdict.actions, *verdict.reading, *verdict.notes],
    }


def cautions(status: Status) -> Iterator[str]:
    """What Python warns of after a batch."""
    yield from _old_or_outside(status, status.state.outside if status.state.last.outside else 0)
    yield from _about_inputs(status)
    yield from _skipped(status)


def _headline(status: Status) -> str:
    last = status.state.last
    if status.first is not None:
        alarm, unit = status.first, status.certificate.unit
        since = status.time(alarm.onset_time) or f"new {unit} {alarm.onset + 1:,}"
        harms = _joined([_harm(status, name) for name in status.raised])
        return f"Alarm: since about {since}, the blend has {harms}{_blame(status)}"
    if strays := last.unlabelled_strays or last.strays:
        start = "Alarm:" if last.unlabelled_strays else "No alarm yet, but"
        return f"{start} {listed(strays, 3)} {'is' if len(strays) == 1 else 'are'} out of line"
    if not status.state.units:
        return "No alarm, and no labels yet"
    if status.risen:
        return "No alarm, but the loss is above its estimate"
    return "No alarm, but it is too early for one" if status.visible is None else "No alarm"


def _harm(status: Status, name: str) -> str:
    if name == "behind":
        return f"fallen behind {status.rival!r}"
    if name == "biased":
        side, label = status.bias
        return f"become biased (too {side}{'' if label is None else f' for {label!r}'})"
    return "broken its certificate" if name == CERTIFICATE else "got worse"


def _blame(status: Status) -> str:
    worse = [change.name for change in status.models if change.worse]
    if len(worse) == len(status.models) > 1:
        return "; every model changed"
    return f"; {listed(worse, 3)} changed most" if worse else ""


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _shown(status: Status, risk: float, digits: int = 4) -> str:
    return nearest(shown(status.certificate.loss, risk), digits)


def _measure(status: Status) -> str:
    name = shown_measure(status.certificate.loss)
    return name[0].upper() + name[1:]


def _lead(status: Status) -> Iterator[str]:
    state, usual = status.state, status.result.estimate
    if status.overall is None:
        yield _inputs_checked(status)
        return
    tile = _loss_tile(status, _measure(status), status.overall)
    estimate = "" if usual is None else f" The fit estimated {_shown(status, usual)}."
    yield f"{tile.label} so far: {tile.value}, {tile.scope}.{estimate}"
    yield _reach(status) if status.first is None else _timing(status, status.first)
    worse = [change.name for change in status.models if change.worse]
    if len(worse) == len(status.models) > 1:
        yield "Every model got worse, which points to the target or to inputs that they share."
    elif worse and not state.alarms:
        yield f"Got worse the most: {listed(worse)}."
    elif state.alarms and not worse and status.result.diagnostics is not None:
        yield "No single model is plainly worse. They may have come to err together."


def _inputs_checked(status: Status) -> str:
    rows = counted(status.state.last.waiting, "row")
    if usual_at_fit(status.result).inputs is None:
        return f"Nothing was checked on the {rows}: the blend keeps no summary of its inputs."
    return f"The {rows} could be checked only for a model that is grossly out of line."


def _tiles(status: Status) -> Iterator[Tile]:
    state = status.state
    if state.batches > 1 and status.latest is not None:
        yield _loss_tile(status, f"{_measure(status)} in the last batch", status.latest)
    for name, kind in status.alarms.kinds.items() if state.units else ():
        evidence, most = status.course.bets[name].evidence, max(1e6, kind.threshold)
        value = round_down(evidence, 3) if evidence >= 0.001 else "under 0.001"
        value = f"over {round_down(most, 1)}" if evidence > most else value
        which = "the guaranteed" if name == CERTIFICATE else "an approximate"
        scope = f"where {nearest(kind.threshold)} raises {which} alarm"
        yield Tile(f"Evidence {_EVIDENCE[name]}", value, scope)


def _loss_tile(status: Status, label: str, part: Measured) -> Tile:
    scope = f"on {counted(part.units, status.certificate.unit)}"
    if part.interval is not None:
        low, high = (_shown(status, end) for end in part.interval)
        scope += f" (approximate 95% interval: {low} to {high})"
    elif part.loss:
        scope += " (too few, or from too few times, for an interval)"
    return Tile(label, _shown(status, part.loss), scope)


def _chance(status: Status) -> str:
    return f"{round_up(round(100 * status.state.alpha, 12))}%"


def _guarantee(status: Status) -> str:
    """Which of the alarms that were raised is guaranteed, and which are approximate."""
    raised, chance = status.raised, _chance(status)
    guaranteed = f"while the certificate holds, the chance of ever raising it is at most {chance}"
    if CERTIFICATE in raised:
        others = " The others are approximate." * (len(raised) > 1)
        return f"The alarm on the certificate is guaranteed: {guaranteed}.{others}"
    if status.alarmed:
        these = "This alarm is" if len(raised) < 2 else "These alarms are"
        return (
            f"{these} approximate, being set from the rows of the fit. The guaranteed alarm, on "
            "the certificate, has not been raised."
        )
    others = ", and so are approximate ones on the usual errors" * (len(status.alarms.kinds) > 1)
    return f"The guaranteed alarm, on the certificate, is silent{others}."


def _statements(status: Status) -> Iterator[str]:
    certificate = status.certificate
    yield f"Watched: {certificate}"
    if certificate.trimmed:
        yield f"The losses shown here are not trimmed: they count every {certificate.unit}."
    yield (
        "While the certificate is true, the chance of ever raising its alarm is at most "
        f"{_chance(status)}, however often you look."
    )
    if len(status.alarms.kinds) > 1:
        yield (
            "The other alarms are approximate, being set from the rows of the fit. On data like "
            f"those, the chance of ever raising one should be under {_chance(status)} too."
        )


def _timing(status: Status, alarm: Alarm) -> str:
    unit, when = status.certificate.unit, status.time(alarm.raised_time)
    raised = f"new {unit} {alarm.raised:,}"
    doubt = ""
    if alarm.by_order:
        doubt = " Its start is judged from the order of the rows."
    elif alarm.onset_time is None:
        doubt = " With no times, its start is known only to a batch."
    return (
        f"The alarm was raised at {raised if when is None else f'{when} ({raised})'}. Since the "
        f"change, the {shown_measure(status.certificate.loss)} has been about "
        f"{_shown(status, status.recent.mean, 3)}.{doubt}"
    )


def _reach(status: Status) -> str:
    """What silence rules out."""
    certificate, visible, usual = status.certificate, status.visible, status.result.estimate
    if visible is None:
        return "So far, no rise in the loss could have raised an alarm: the silence says nothing."
    if 0 in (certificate.upper, certificate.trimmed_upper):
        return "The bound is 0, so the alarm counts how often the blend errs at all."
    rise = f"{_shown(status, visible, 3)}"
    if usual:
        times = shown(certificate.loss, visible) / shown(certificate.loss, usual)
        rise += f" ({nearest(times, 3 if times < 2 else 2)} times the estimate)"
    return (
        f"By now a lasting rise to about {rise} would probably have raised an alarm. A smaller or "
        "a recent one may not have."
    )


def model_listing(status: Status, most: int | None = None) -> Listing:
    result, name = status.result, shown_measure(status.certificate.loss)
    when = "so far" if status.first is None else "since the change"

    def cells(change: ModelChange) -> list[str]:
        before = "" if change.before is None else _shown(status, change.before)
        weight = phrases.weight_text(change.weight)
        return [change.name, weight, before, _shown(status, change.now)]

    header = ["model", phrases.weight_name(result), f"{name} at the fit", when]
    changes, remarks = status.models[:most], []
    if not changes:
        weights = (phrases.weight_text(result.weights[j]) for j in result.needed[:most])
        return Listing(
            _MODELS, [header[:2], *zip(result.names[result.needed], weights, strict=False)]
        )
    if more := len(status.models) - len(changes):
        remarks.append(f"And {more:,} more, whose losses have grown less.")
    if unread := len(result.names) - len(result.needed):
        remarks.append(f"The blend leaves out {counted(unread, 'model')}, and so does the watch.")
    return Listing(_MODELS, [header, *map(cells, changes)], remarks)


def _actions(status: Status) -> Iterator[str]:
    state, last = status.state, status.state.last
    yield from _about_inputs(status)
    yield from _skipped(status)
    if last.waiting and state.units:
        yield f"Not counted, for want of a label: {counted(last.waiting, 'row')}."
    if state.alarms:
        yield "The alarm stays raised. Once the cause is mended, start a new watch."
    elif state.open is not None and status.course.steps < _FEW_STEPS < state.units / 10:
        yield (
            f"Rows of one time may share their luck, so each time is one step, and an alarm takes "
            f"several. There {'has' if status.course.steps == 1 else 'have'} been "
            f"{counted(status.course.steps, 'step')}; the newest time counts once a later one "
            "comes. If the rows are independent, leave the times out (--ignore)."
        )


def _about_inputs(status: Status) -> Iterator[str]:
    if strays := status.state.last.strays | status.state.last.unlabelled_strays:
        yield stray_text(strays)


def _skipped(status: Status) -> Iterator[str]:
    state, last = status.state, status.state.last
    if last.repeated:
        yield f"Skipped {counted(last.repeated, 'row')} already counted, going by {state.key}."
    if last.too_old:
        yield (
            f"Skipped {counted(last.too_old, 'row')} from up to "
            f"{status.time(state.counted.seen.forgotten)}, which the watch has counted up to and "
            "keeps no keys for."
        )


def _assumptions(status: Status) -> Iterator[str]:
    state, unit = status.state, status.certificate.unit
    yield f"No new {unit} was left out, or came sooner or later, because of its loss."
    if state.untimed:
        yield f"The {unit}s of a batch with no times are independent."
    if status.course.sizes.max() > 1:
        yield (
            f"The number of {unit}s that share a time is unrelated to their losses, or else is "
            "no more than at recent times or in --rows-per-time (rows_per_time=)."
        )
    if state.late:
        yield (
            f"The guarantee is for one order of steps. {counted(state.late, unit).capitalize()} "
            "came after a later time had been counted, which makes it approximate."
        )
    if status.certificate.basis == "folds":
        yield "Each model's new predictions are the mean of its folds' copies."


def _old_or_outside(status: Status, outside: int) -> Iterator[str]:
    if outside:
        low, high = getattr(status.result.loss, "y_range", None) or (0, 0)
        yield (
            f"On {counted(outside, 'new row')} so far, the target is outside the declared range "
            f"[{low:.15g}, {high:.15g}], which the certificate assumes. The watch counts those "
            "losses in full."
        )
    if status.is_old:
        yield (
            "These look like the rows that the blend was fitted or certified on. They say nothing "
            "about new data."
        )


def _vacuous(status: Status) -> Iterator[str]:
    if status.certificate.vacuous:
        yield "The certificate is vacuous, so only a very large rise can raise its alarm."


def _notes(status: Status) -> Iterator[str]:
    if CERTIFICATE in status.raised:
        yield "Either the data have changed, or the certificate was wrong from the start."
    elif not status.alarmed:
        yield "No alarm is not a new certificate; pacblend certify --fresh (certify) gives one."
    if len(status.alarms.kinds) == 1:
        yield (
            "Only the certificate is watched, and it lies above the usual loss. A new fit on 50 "
            "rows or more also gets alarms for a smaller rise, a bias, and falling behind."
        )
