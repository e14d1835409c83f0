"""The verdict on an online blend: its record, its gain, and how far that is more than luck."""

from collections.abc import Iterator, Sequence

from pacblend._improvement import NEGLIGIBLE, Improvement, change, lower_or_higher
from pacblend._online.ledger import PLAIN_MEAN
from pacblend._online.listings import bound, percent, standings, weights_listing
from pacblend._online.record import FEW_ROUNDS, Record, Rival, record_of
from pacblend._online.state import OnlineState
from pacblend._online.tracker import PATIENCE
from pacblend._statements import shown
from pacblend._text import confidence, counted, listed, nearest, round_up
from pacblend._views.verdict import Tile, Verdict

_MOST_LINES = 12
_ASSUMPTIONS = (
    "Each model's forecast was made by its round's time, with no later data.",
    "The models, the baseline and the first round were not picked for how this record looks.",
)


def online_verdict(
    state: OnlineState, record: Record, reading: Sequence[str] = (), notices: Sequence[str] = ()
) -> Verdict:
    """``reading`` is for the details, and ``notices`` are what the user must see."""
    scored = record.estimate is not None
    bands = None if state.bands is None else record_of(state.bands)
    return Verdict(
        headline=_headline(record),
        lead=[*_lead(record), *_bands_held(state, bands)] if scored else [],
        recipe=weights_listing(record, _MOST_LINES),
        guarantee=_guarantee(record),
        actions=[*notices, *_actions(record)],
        context=_context(state),
        reading=reading,
        tiles=list(_tiles(record)) if scored else [],
        tables=[standings(record, _MOST_LINES)] if scored else [],
        statements=list(_statements(record)) if scored else [],
        assumptions=_ASSUMPTIONS if scored else (),
        notes=[*_notes(record), *_band_notes(bands)],
    )


def _headline(record: Record) -> str:
    found, gain = record.improvement, record.gain
    rival, conclusion = repr(found.rival), found.conclusion
    if record.estimate is None:
        return "No outcome is known yet"
    if conclusion == "better" and found.unit == "series":
        return f"The blend beats {rival} across these {found.rows:,} series"
    if conclusion == "better":
        if gain.shown and all(model.conclusion == "better" for model in _totals_claimed(record)):
            return f"The blend has beaten {gain.rival} so far"
        return f"The blend is ahead of {rival} so far"
    if conclusion == "negligible":
        return f"The blend's gain over {rival} is too small to matter"
    if gain.shown and not record.scores:
        total = "not in total" if any(_lost_in_total(record)) else "its total gain may be luck"
        return f"The blend beat {gain.rival} in an average round, but {total}"
    if conclusion == "no better":
        return f"The blend has done no better than {rival} so far"
    if conclusion == "unknown":
        return f"There are too few rounds to tell whether the blend beats {rival}"
    evidence = "series" if found.unit == "series" else "rounds"
    return f"These {evidence} do not settle whether the blend beats {rival}"


def _totals_claimed(record: Record) -> list[Improvement]:
    return [rival.improvement for rival in record.rivals if rival.lower is not None]


def _lead(record: Record) -> Iterator[str]:
    if not record.informed:
        yield (
            "With no earlier outcome to learn from, it issued the plain mean. Its next forecasts "
            "use what it has learnt since."
        )
        return
    yield str(record.improvement)
    if (spread := record.spread) is not None:
        worst = (f"{name!r} ({round_up(ratio, 2)}×)" for name, ratio in spread.worst.items())
        lost = f", and loses most on {', '.join(worst)}" if spread.worst else ""
        yield f"It wins on {spread.won:,} of {spread.series:,} series{lost}."
    if record.scores and record.scores[0].without_warm_up:
        yield "These figures leave out the start, when it had no outcome to learn from."
    if record.improvement.unit == "series":
        yield "Series share shocks, so the interval is about these dates."
    mean = record.against(PLAIN_MEAN)
    if len(record.models) < 2 or mean.share is None or mean.conclusion == "better":
        return
    if mean.conclusion != "unknown" or mean.share < NEGLIGIBLE:
        if mean.share < -NEGLIGIBLE:
            yield f"The plain mean did better: the blend's error is {change(mean, mean.share)}."
        else:
            yield f"Its error is {change(mean, mean.share)} than the plain mean's, perhaps by luck."


def _certified(record: Record) -> list[str]:
    return [model.name for model in record.models if (model.lower or 0) > 0]


def _guarantee(record: Record) -> str:
    gain = record.gain
    if not record.can_certify:
        return f"No certificate: that takes about {FEW_ROUNDS} rounds, or more with a delay."
    lowers = [gain.lower] if gain.shown else [m.lower for m in record.models if (m.lower or 0) > 0]
    if not lowers:
        return f"No certificate: the bound on an average round's gain is {bound(gain.lower)}."
    rivals = (
        gain.rival if gain.shown else f"{listed(_certified(record), 3)}, though not all models,"
    )
    return (
        f"Certificate: with {confidence(gain.delta)} confidence, the expected gain over {rivals} "
        f"in an average round so far is at least {bound(min(filter(None, lowers)))}, if no "
        "forecast saw later data."
    )


def _actions(record: Record) -> Iterator[str]:
    if blown := record.set_aside:
        yield blown
    if given_up := record.tracker.given_up:
        yield (
            f"{counted(given_up, 'forecast')} had no outcome {PATIENCE} rounds on, and will never "
            "be scored."
        )
    if (lost := _most_lost(record)) is not None:
        yield (
            f"The blend's total loss is {lower_or_higher(lost.improvement.share or 0)} than that "
            f"of {lost.name!r}: a few rounds with large losses decide the total, while the "
            "certificate counts every round alike."
        )


def _context(state: OnlineState) -> str:
    tracker, settings = state.points, state.settings
    assert tracker.first is not None
    assert tracker.last is not None
    span = f" from {state.show(tracker.first)} to {state.show(tracker.last)}"
    series = f" of {len(tracker.series.series):,} series" if settings.keyed else ""
    usable = "before it" if settings.delay == 1 else f"at least {settings.delay:,} before it"
    usable = f"the outcomes of rounds {usable}"
    if settings.dated:
        usable = f"outcomes dated {'before' if settings.reported_late else 'up to'} its own time"
    span = span if settings.timed else ", one to a row"
    return (
        f"{counted(tracker.rounds, 'round')}{series}{span}. Each was blended using only {usable}."
    )


def _tiles(record: Record) -> Iterator[Tile]:
    found, gain, spread = record.improvement, record.gain, record.spread
    assert record.estimate is not None
    if found.score is None:
        scope = f"over {counted(record.mean.rows, 'forecast')}, with no warm-up left out"
        yield Tile(
            f"The blend's {found.measure}", nearest(shown(found.loss, record.estimate)), scope
        )
    if found.share is not None and record.informed:
        yield Tile(
            f"Change in {found.measure}", change(found, found.share), f"against {found.rival!r}"
        )
    if spread is not None and record.informed:
        yield Tile("Series won", f"{spread.won / spread.series:.0%}", f"of {spread.series:,}")
    label, scope = "Certified gain", f"over {gain.rival}"
    if gain.shown:
        scope += f" in an average round so far, with {confidence(gain.delta)} confidence"
        yield Tile(label, bound(gain.lower), scope, "certified", "at least")
    elif record.can_certify:
        yield Tile(label, "not shown", scope, "unproven")


def _lost_in_total(record: Record) -> Iterator[Rival]:
    """The rivals over which an average round's gain is certified, and that had less loss in all."""
    return (r for r in record.rivals if (r.lower or 0) > 0 and (r.improvement.share or 0) < 0)


def _most_lost(record: Record) -> Rival | None:
    return min(_lost_in_total(record), key=lambda rival: rival.improvement.share or 0, default=None)


def _statements(record: Record) -> Iterator[str]:
    gain, main = record.gain, record.rivals[record.main]
    if not record.can_certify:
        yield _guarantee(record)
        return
    yield f"Certificate: {gain}" if gain.shown else str(gain)
    if (beaten := _certified(record)) and not gain.shown:
        yield f"With {confidence(gain.delta)} confidence, a gain is shown over {listed(beaten)}."
    average, total = main.average_gain or 0, main.improvement.share or 0
    if (
        average * total < 0
        and min(abs(average), abs(total)) > NEGLIGIBLE
        and not _most_lost(record)
    ):
        yield (
            f"Against {main.name!r} the blend {'gained' if average > 0 else 'lost'} "
            f"{percent(abs(average))} in an average round, and yet its total loss was "
            f"{lower_or_higher(total)}: rounds with large losses decide the total."
        )


def _notes(record: Record) -> Iterator[str]:
    yield (
        "The weights are the next round's, averaged over the series and before corrections: "
        "predict with the saved state."
    )
    if record.waiting:
        yield f"Outcomes are awaited for {counted(record.waiting, 'forecast')}."
    if record.estimate is not None and (levels := record.tracker.settings.scoring.levels):
        shares = record.coverage[1, [0, -1][: len(levels)]]
        pairs = zip((levels[0], levels[-1]), shares, strict=False)
        below = (f"the {level:g} quantile {percent(share)} of the time" for level, share in pairs)
        yield f"The outcome was at most {', and '.join(below)}."


def _bands_held(state: OnlineState, bands: Record | None) -> Iterator[str]:
    if bands is None or bands.estimate is None:
        return
    levels, (below, at_most) = state.band_levels, bands.coverage
    held = [
        f"{100 * (1 - 2 * low):g}% band held {percent(at_most[-1 - k] - below[k])}"
        for k, low in enumerate(levels)
        if low < 0.5 and abs(low + levels[-1 - k] - 1) < 1e-9
    ]
    if held:
        yield f"Its {' and its '.join(held)} of the outcomes."


def _band_notes(bands: Record | None) -> Iterator[str]:
    if bands is not None and bands.estimate is not None:
        yield (
            f"The bands are blended as quantiles, with no guarantee. Their mean pinball loss is "
            f"{nearest(bands.estimate)}, against {nearest(bands.mean.risk or 0)} for the plain "
            "mean."
        )
