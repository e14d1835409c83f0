"""The verdict on an online blend: its record, its gain, and how far that is more than luck."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacblend._online.ledger import BASELINE, MODELS
from pacblend._online.record import Record, Rival, record_of
from pacblend._online.state import OnlineState
from pacblend._online.tracker import PATIENCE
from pacblend._statements import lower_or_higher, measure, shown, shown_measure
from pacblend._text import confidence, counted, listed, nearest, round_down
from pacblend._views.verdict import Listing, Tile, Verdict

_MOST_LINES = 12
_FEW_ROUNDS = 150
_SLIGHT, _CLEAR = 0.005, 0.03  # shares of a rival's loss
_ASSUMPTIONS = (
    "Each model's forecast was made by its round's time, with no later data.",
    "The models, the baseline and the first round were not picked for how this record looks.",
)


def online_verdict(state: OnlineState, record: Record, reading: Sequence[str] = ()) -> Verdict:
    scored = record.estimate is not None
    return Verdict(
        headline=_headline(record),
        context=_context(state),
        tiles=list(_tiles(record)) if scored else [],
        statements=list(_statements(record)) if scored else [],
        recipe=weights_listing(record, _MOST_LINES),
        tables=[standings(record, _MOST_LINES)] if scored else [],
        assumptions=_ASSUMPTIONS if scored else (),
        notes=[*_notes(record), *_band_notes(state)],
        lead=list(_lead(record)),
        reading=reading,
    )


def _as_good_as_mean(record: Record) -> bool:
    """Whether the blend has not clearly beaten the plain mean of several models."""
    unclear = record.mean.improvement.conclusion != "better"
    return unclear and len(record.models) > 1 and record.estimate is not None


def _headline(record: Record) -> str:
    total, rival = record.improvement, record.gain.rival
    if record.estimate is None:
        return "No outcome is known yet"
    if record.gain.shown and any(_lost_in_total(record)):
        return f"The blend beat {rival} in an average round, but not in total"
    if record.gain.shown:
        return f"The blend has beaten {rival} so far"
    if total.conclusion == "better":
        return f"The blend is ahead of {total.rival!r} so far, with no certificate yet"
    if total.conclusion == "no better":
        return f"The blend has done no better than {total.rival!r} so far"
    return f"These rounds do not settle whether the blend beats {total.rival!r}"


def _context(state: OnlineState) -> str:
    tracker, settings = state.points, state.settings
    assert tracker.first is not None
    assert tracker.last is not None
    span = f" from {state.show(tracker.first)} to {state.show(tracker.last)}"
    series = f" of {len(tracker.roster.series):,} series" if settings.keyed else ""
    usable = "before it" if settings.delay == 1 else f"at least {settings.delay:,} before it"
    usable = f"the outcomes of rounds {usable}"
    if settings.dated:
        usable = f"outcomes dated {'before' if settings.reported_late else 'up to'} its own time"
    span = span if settings.timed else ", one to a row"
    return (
        f"{counted(tracker.rounds, 'round')}{series}{span}. Each was blended using only {usable}."
    )


def _tiles(record: Record) -> Iterator[Tile]:
    loss, gain = record.improvement.loss, record.gain
    assert record.estimate is not None
    scope = f"over {counted(record.mean.rows, 'forecast')}, with no warm-up left out"
    yield Tile(f"The blend's {shown_measure(loss)}", nearest(shown(loss, record.estimate)), scope)
    if (share := record.improvement.share) is not None:
        scope = f"against {record.improvement.rival!r}"
        yield Tile("Total loss", lower_or_higher(share), scope)
    label, scope = "Certified gain", f"over {gain.rival}"
    if gain.shown:
        scope += f" in an average round so far, with {confidence(gain.delta)} confidence"
        yield Tile(label, _bound(gain.lower), scope, "certified", "at least")
    else:
        yield Tile(label, "not shown", scope, "unproven")


def _bound(lower: float | None) -> str:
    return "" if lower is None else "vacuous" if lower <= -1 else f"{round_down(100 * lower, 2)}%"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%" if share > -10 else f"{100 * share:,.0f}%"


def _lost_in_total(record: Record) -> Iterator[Rival]:
    """The rivals that lost an average round, and yet had less loss in all."""
    for at, rival in enumerate(record.rivals):
        ahead = at == record.main and (rival.average_gain or 0) > _SLIGHT
        if (ahead or (rival.lower or 0) > 0) and (rival.improvement.share or 0) < 0:
            yield rival


def _statements(record: Record) -> Iterator[str]:
    gain, main = record.gain, record.rivals[record.main]
    yield f"Certificate: {gain}" if gain.shown else str(gain)
    beaten = [model.name for model in record.models if (model.lower or 0) > 0]
    if beaten and not gain.shown:
        yield f"With {confidence(gain.delta)} confidence, a gain is shown over {listed(beaten)}."
    lost = min(_lost_in_total(record), key=lambda r: r.improvement.share or 0, default=None)
    if lost is not None:
        yield (
            f"The two disagree: against {lost.name!r} the blend gained "
            f"{_percent(lost.average_gain)} in an average round, and yet its total loss was "
            f"{lower_or_higher(lost.improvement.share or 0)}. A few rounds with large losses "
            "decide the total, while the certificate counts every round alike."
        )
    elif (main.average_gain or 0) < -_SLIGHT and (main.improvement.share or 0) > _SLIGHT:
        yield (
            f"The two disagree: against {main.name!r} the blend won in total, and yet lost "
            f"{_percent(-(main.average_gain or 0))} in an average round. Its lead comes from "
            "rounds with large losses."
        )


def _lead(record: Record) -> Iterator[str]:
    if record.estimate is not None:
        yield f"In total: {record.improvement}"
    if _as_good_as_mean(record) and (share := record.mean.improvement.share) is not None:
        doubt = "" if record.mean.improvement.conclusion == "no better" else ", which may be luck"
        how = "better" if share < -_SLIGHT else "about as well" if share < _CLEAR else None
        claim = f"would have done {how}" if how else "is not clearly beaten"
        yield (
            f"The plain mean of the models {claim}: the blend's "
            f"{measure(record.improvement.loss)} is {lower_or_higher(share)}{doubt}."
        )
    yield f"{_headline(record)}."


def _heaviest(record: Record) -> list[int]:
    return list(np.argsort(-record.weights, kind="stable"))


def weights_listing(record: Record, most: int | None = None) -> Listing:
    """The models from the heaviest down, with the bound over each if there is one."""
    order, weights = _heaviest(record), record.weights
    rows = [["model", "weight", "certified gain over it"]]
    for j in order[:most]:
        model = record.models[j]
        rows.append([model.name, f"{weights[j]:.4f}", _bound(model.lower)])
    if rest := order[len(rows) - 1 :]:
        rows.append([f"({len(rest):,} more, in all)", f"{weights[rest].sum():.4f}", ""])
    rows = rows if any(row[2] for row in rows[1:]) else [row[:2] for row in rows]
    remark = "The weights are the next round's, before corrections: predict with the saved state."
    return Listing("Weights now", rows, [remark])


def standings(record: Record, most: int | None = None) -> Listing:
    """The blend beside the heaviest models, its main rival, and the other ways to blend."""
    loss, fixed, estimate = record.improvement.loss, record.fixed, record.estimate

    def error(risk: float | None) -> str:
        return "" if risk is None else nearest(shown(loss, risk))

    def line(rival: Rival, name: str) -> list[str]:
        name += " *" if 0 < rival.rows < record.mean.rows else ""
        gains = rival.improvement.share, rival.average_gain
        return [name, error(rival.risk), *map(_percent, gains)]

    rows = [["", shown_measure(loss), "total gain", "average round"]]
    rows.append(["(the blend)", error(estimate), "", ""])
    for at in dict.fromkeys([record.main, *(MODELS + j for j in _heaviest(record)[:most])]):
        rival = record.rivals[at]
        rows.append(line(rival, f"(baseline) {rival.name}" if at == BASELINE else rival.name))
    rows.append(line(record.mean, "(plain mean)"))
    if fixed is not None and estimate is not None:
        share = 1 - estimate / fixed.risk if fixed.risk else None
        rows.append(["(best fixed, in hindsight)", error(fixed.risk), _percent(share), ""])
    remarks = [f"Gains are the blend's over each rival, in {measure(loss)}."]
    if any(row[0].endswith(" *") for row in rows):
        remarks.append("* Absent from some rows. The blend is compared with it on the others.")
    return Listing("The record so far", rows, remarks)


def _notes(record: Record) -> Iterator[str]:
    tracker, gain = record.tracker, record.gain
    if record.waiting:
        yield f"Outcomes are awaited for {counted(record.waiting, 'forecast')}."
    if tracker.given_up:
        yield (
            f"{counted(tracker.given_up, 'forecast')} had no outcome {PATIENCE} rounds on, and "
            "will never be scored."
        )
    if record.estimate is None:
        return
    if not gain.shown and gain.rounds < _FEW_ROUNDS * max(1, len(tracker.ledger.bets)):
        yield f"A certificate seldom shows a gain under {_FEW_ROUNDS} rounds, or more with a delay."
    if record.fixed is None:
        yield (
            "Under this loss, the best fixed blend in hindsight needs all the rows at once, and "
            "the state does not keep them."
        )
    if levels := tracker.settings.scoring.levels:
        shares = record.shares_below[[0, -1][: len(levels)]]
        pairs = zip((levels[0], levels[-1]), shares, strict=False)
        below = (f"the {level:g} quantile {_percent(share)} of the time" for level, share in pairs)
        yield f"The outcome was at most {', and '.join(below)}."


def _band_notes(state: OnlineState) -> Iterator[str]:
    if state.bands is None or (record := record_of(state.bands)).estimate is None:
        return
    levels, below = state.band_levels, record.shares_below
    held = [
        f"the {100 * (1 - 2 * low):g}% band held {_percent(below[-1 - k] - below[k])}"
        for k, low in enumerate(levels)
        if low < 0.5 and abs(low + levels[-1 - k] - 1) < 1e-9
    ]
    yield (
        f"The bands are blended as quantiles, with no guarantee. Their mean pinball loss is "
        f"{nearest(record.estimate)}, against {nearest(record.mean.risk or 0)} for the plain mean."
        + (f" Of the outcomes, {' and '.join(held)}." if held else "")
    )
