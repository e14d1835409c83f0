"""One online blend: it takes rounds and outcomes, and gives back a later tracker.

Nothing here changes a tracker, so a refusal leaves the old one as it was. Nor does it matter how
the rounds are cut into sheets: every sum is taken in the same order. A round stays open until it
has been learnt from, so the last one can take more rows, and a recent outcome can be revised.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pacblend._codec import stored_as
from pacblend._errors import InputError
from pacblend._keys import Labels, changes, hashed, places_in_runs
from pacblend._online import arrivals, timing
from pacblend._online.hindsight import Fixed, best_on_rows
from pacblend._online.learner import blow_ups, issue
from pacblend._online.ledger import BASELINE, Ledger
from pacblend._online.memory import Memory, blank
from pacblend._online.news import Event, News
from pacblend._online.rows import HeldRows
from pacblend._online.series import SERIES, SeriesIndex
from pacblend._online.settings import MOST_MODELS, OnlineSettings
from pacblend._online.sheet import Sheet
from pacblend._online.snapshots import Snapshots
from pacblend._seen import Seen
from pacblend._types import Array, Floats, Ints

# Both count the later rounds that already have an outcome, so a pause in reporting costs nothing.
GRACE = 20  # until a round closes without its missing outcomes
PATIENCE = 200  # until they are given up
# The keys of past rows are remembered for whichever is more.
REMEMBERED_ROWS, REMEMBERED_ROUNDS = 50_000, 8


class Fed(NamedTuple):
    tracker: "Tracker"
    issued: Floats  # (rows, terms); NaN where the blend has no forecast
    skipped: Array  # the rows that were counted long enough ago for their forecast to be gone


@dataclass(frozen=True)
class Tracker:
    settings: OnlineSettings
    models: list[str]
    series: SeriesIndex = field(metadata=stored_as("roster"))
    memory: Memory
    rows: HeldRows
    settled: Ledger = field(metadata=stored_as("ledger"))  # of the rounds that can never change
    weights: Snapshots  # a round's time, then its mean weights
    present: list[str]  # the models of the last round
    first: float | None = None  # the times of the first and the last round
    last: float | None = None
    front: int = -1  # the last round that has an outcome
    outcomes: int = 0
    given_up: int = 0
    fixed: Fixed | None = None  # found from the rows, so only while they all came at once
    done: Seen = field(default_factory=Seen)  # the rows that are no longer held
    known_until: float = -np.inf  # the last round was blended with the outcomes up to here

    @classmethod
    def blank(cls, settings: OnlineSettings) -> "Tracker":
        terms = settings.scoring.terms
        parts = SeriesIndex.blank(), blank(terms), HeldRows.blank(0, terms), Ledger.blank(terms)
        return cls(settings, [], *parts, Snapshots.blank(), [])

    @property
    def rounds(self) -> int:
        return self.weights.rounds

    @property
    def reached(self) -> float:
        """The time of the last round, or else one that every round comes after."""
        return -np.inf if self.last is None else self.last

    @property
    def remembered(self) -> int:
        return max(REMEMBERED_ROWS, REMEMBERED_ROUNDS * len(self.series.cells))

    @property
    def held_series(self) -> Ints:
        return self.series.cells[self.rows.cell, SERIES]

    def lacks_baseline(self) -> bool:
        """Whether one was named, and has never made a forecast."""
        made = self.ledger.totals[BASELINE].any() or not np.isnan(self.rows.baseline).all()
        return self.settings.baseline is not None and not made

    def told(self, sheet: Sheet, revising: bool = True) -> "Tracker":
        """Take outcomes by their series and date."""
        self.settings.scoring.check_outcomes(sheet)
        return self._knowing(sheet, revising)._settled()

    def fed(self, sheet: Sheet, news: News) -> Fed:
        """Take new rounds, and rows of earlier ones. Gives each row's forecast, as issued."""
        self.settings.scoring.check_outcomes(sheet)
        tracker, sheet = self._aligned(sheet)
        order, slots = arrivals.in_order(sheet)
        sheet = sheet.take(order)
        assert sheet.time is not None
        issued, skipped = np.full(sheet.forecasts.shape[:2], np.nan), np.zeros(len(sheet), bool)
        old = int(np.searchsorted(sheet.time, self.reached, "right"))
        if old:
            again = tracker._again(sheet.take(slice(old)), slots[:old], news)
            tracker, issued[order[:old]], skipped[order[:old]] = again
        if self.settings.dated:
            tracker = tracker._knowing(sheet, revising=False)
        sheet, slots, order = sheet.take(slice(old, None)), slots[old:], order[old:]
        if not (usable := tracker._usable(sheet, news)).all():
            sheet, slots, order = sheet.take(usable), slots[usable], order[usable]
        if len(sheet):
            tracker = tracker._played(sheet, slots)
            issued[order] = tracker.rows.issued[-len(sheet) :]
        if len(sheet) and not self.rounds and not self.settings.scoring.quadratic:
            tracker = replace(tracker, fixed=best_on_rows(tracker.rows, self.settings.scoring))
        return Fed(tracker._settled(), issued, skipped)

    def next_round(self, sheet: Sheet, news: News) -> Floats:
        """The forecasts if all these rows were the next round."""
        time, y = np.full(len(sheet), np.inf), np.full(len(sheet), np.nan)
        order = np.arange(len(sheet))
        if sheet.due is not None:
            sheet = sheet if sheet.time is not None else replace(sheet, time=time)
            order, steps = arrivals.in_order(sheet)[0], np.empty_like(order)
            steps[order] = _steps(sheet.take(order))
            sheet = replace(sheet, step=steps)
        tracker, sheet = self._aligned(replace(sheet, time=time, y=y, due=None, weight=None))
        issued = np.full(sheet.forecasts.shape[:2], np.nan)
        order = order[~sheet.unforecast[order]]
        if not len(order):
            return issued
        tracker = tracker._played(sheet.take(order), 0 * order)
        tracker.name_blow_ups(np.inf, news)
        issued[order] = tracker.rows.issued[-len(order) :]
        return issued

    def name_blow_ups(self, since: float, news: News) -> None:
        if blown := blow_ups(self.rows.take(self.rows.time >= since), self.series, self.models):
            news.say(blown)

    def _aligned(self, sheet: Sheet) -> tuple["Tracker", Sheet]:
        """Both with the same models in the same order, and the forecasts checked."""
        scoring, models = self.settings.scoring, list(dict.fromkeys([*self.models, *sheet.models]))
        if len(models) > MOST_MODELS:
            raise InputError(
                f"There are {len(models):,} models, and an online blend takes at most "
                f"{MOST_MODELS}. Name the ones to use."
            )
        forecasts, baseline = scoring.prepared(sheet, sheet.forecasts, sheet.models), sheet.baseline
        if models != sheet.models:
            given, forecasts = forecasts, np.full((*forecasts.shape[:2], len(models)), np.nan)
            forecasts[:, :, [models.index(name) for name in sheet.models]] = given
        if baseline is not None:
            names = [self.settings.baseline or "baseline"]
            baseline = scoring.prepared(sheet, baseline[:, :, None], names)[:, :, 0]
        tracker = replace(self, models=models, rows=self.rows.widened(len(models)))
        return tracker, replace(sheet, models=models, forecasts=forecasts, baseline=baseline)

    def _knowing(self, sheet: Sheet, revising: bool) -> "Tracker":
        rows = self.rows
        if not len(rows) or (rows.known.all() and not revising):
            return self
        places = arrivals.outcome_places(rows, self.series, sheet, self.settings.dated)
        given = np.append(sheet.y, np.nan)[places]
        taken = ~rows.known | (arrivals.moved(given, rows.y) & revising)
        return self._with(replace(rows, y=np.where(taken, given, rows.y)))

    def _with(self, rows: HeldRows) -> "Tracker":
        """With these rows, of which more may have their outcomes."""
        arrived = int(rows.known.sum() - self.rows.known.sum())
        front = int(rows.number[rows.known].max(initial=self.front))
        same = np.array_equal(rows.y[rows.known], self.rows.y[self.rows.known])
        fixed = self.fixed if same else None
        return replace(self, rows=rows, front=front, outcomes=self.outcomes + arrived, fixed=fixed)

    def _usable(self, sheet: Sheet, news: News) -> Array:
        """The rows of new rounds that can be blended."""
        failed = sheet.unforecast
        stale = timing.may_be_learnt(sheet, self.known_until, self.settings) & ~failed
        news.add(Event.FAILED, sheet, failed)
        news.add(Event.STALE, sheet, stale)
        return ~(failed | stale)

    def _again(self, sheet: Sheet, slots: Ints, news: News) -> Fed:
        """Rows of rounds that have been forecast: repeats, revisions, and rows that come late."""
        assert sheet.time is not None
        found = arrivals.resent(
            self.rows, self.done, self.series, sheet, slots, self.settings.timed, news
        )
        tracker, held = replace(self._with(found.rows), done=found.done), found.places >= 0
        issued = np.full(sheet.forecasts.shape[:2], np.nan)
        issued[held] = found.rows.issued[found.places[held]]
        failed = found.unseen & sheet.unforecast
        late = found.unseen & ~failed
        stale = late & timing.is_stale(sheet, self)
        news.add(Event.FAILED, sheet, failed)
        news.add(Event.STALE, sheet, stale)
        news.add(Event.BEHIND, sheet, late & ~stale & (sheet.time != self.last))
        if (joining := found.reissue | (late & ~stale)).any():
            parts = sheet.take(joining), slots[joining], found.places[joining]
            tracker, issued[joining] = tracker._rejoined(*parts)
        return Fed(tracker, issued, ~held & ~found.unseen)

    def _rejoined(self, sheet: Sheet, slots: Ints, places: Ints) -> tuple["Tracker", Floats]:
        """Blend these rows in the last round, whose lesson is the last that was taken.

        Those with ``places`` are held already, and take the forecasts that come now.
        """
        new, places = places < 0, places.copy()
        series, added = self._admitted(sheet.take(new), slots[new], self.rounds - 1)
        rows = self.rows.followed_by(replace(added, number=0 * added.number + self.rounds - 1))
        places[new] = len(self.rows) + np.arange(len(added))
        for column, given in (rows.forecasts, sheet.forecasts), (rows.baseline, sheet.baseline):
            if given is not None:
                column[places] = np.where(np.isnan(given), column[places], given)

        names = Labels(series.series, series.cells[rows.cell, SERIES])
        order = np.lexsort([rows.slot, rows.due, names.ranks(), -rows.time, rows.number])
        rows, names, places = rows.take(order), names.take(order), np.argsort(order)[places]
        start = int(np.searchsorted(rows.number, self.rounds - 1))
        if self.settings.dated and sheet.step is None:  # more dates may lie between the others
            steps = places_in_runs(changes(rows.time[start:], names.codes[start:]))
            series, rows.cell[start:] = series.admitting(names.take(slice(start, None)), steps)
        centre = None if sheet.centre is None else np.zeros(len(rows) - start)
        if centre is not None:
            centre[places - start] = sheet.centre
        again = replace(rows, kept=rows.kept.copy(), issued=rows.issued.copy())
        span, no_lesson = np.array([start, len(rows)]), np.ones(len(rows), np.intp)
        memory = issue(self.memory, series, again, span, no_lesson, self.settings.scoring, centre)[
            0
        ]
        rows.kept[places], rows.issued[places] = again.kept[places], again.issued[places]
        present = self._present(rows.forecasts[start:])
        tracker = replace(self._with(rows), series=series, memory=memory, present=present)
        return replace(tracker, fixed=None), rows.issued[places]

    def _played(self, sheet: Sheet, slots: Ints) -> "Tracker":
        """Forecast new rounds."""
        assert sheet.time is not None
        rounds, opens = self.rounds, changes(sheet.time)
        series, new = self._admitted(sheet, slots, rounds)
        rows, times = self.rows.followed_by(new), sheet.time[opens]
        known_until = timing.known_until(sheet, self.known_until)
        lessons = np.searchsorted(known_until, self.settings.usable_from(rows.due))
        lessons = np.maximum(lessons, rows.number + self.settings.delay - rounds)
        starts = len(self.rows) + np.append(np.flatnonzero(opens), len(sheet))
        scoring = self.settings.scoring
        memory, weights = issue(self.memory, series, rows, starts, lessons, scoring, sheet.centre)
        snapshots = np.column_stack([times, weights])[self.weights.wanted(len(times))]
        return replace(
            self._with(rows),
            series=series,
            memory=memory,
            weights=self.weights.extended(len(times), snapshots),
            present=self._present(rows.forecasts[starts[-2] :]),
            first=float(times[0]) if self.first is None else self.first,
            last=float(times[-1]),
            known_until=float(known_until[-1]),
        )

    def _admitted(self, sheet: Sheet, slots: Ints, first: int) -> tuple[SeriesIndex, HeldRows]:
        """The sheet's rows, yet to be issued, in rounds numbered from ``first``."""
        assert sheet.time is not None
        series, cells = self.series.admitting(sheet.series, _steps(sheet))
        given = {"due": sheet.due, "baseline": sheet.baseline, "weight": self._weights(sheet)}
        return series, replace(
            HeldRows.blank(*sheet.forecasts.shape[:2]),
            number=first + np.cumsum(changes(sheet.time)) - 1,
            time=sheet.time,
            slot=slots,
            cell=cells,
            y=sheet.y,
            forecasts=sheet.forecasts,
            **{name: value for name, value in given.items() if value is not None},
        )

    def _weights(self, sheet: Sheet) -> Floats | None:
        """Rows that come without weights take those of their series' last rows."""
        if sheet.weight is None or not np.isnan(sheet.weight).any():
            return sheet.weight
        last = np.full(len(self.series.series) + 1, np.nan)
        last[self.held_series] = self.rows.weight
        codes = self.series.codes(sheet.series, len(sheet))
        weights = np.where(np.isnan(sheet.weight), last[codes], sheet.weight)
        if (missing := np.isnan(weights)).any():
            row = sheet.first(missing)
            raise sheet.refusal(row, f"the rows have weights, and {sheet.key(row)} has none.")
        return weights

    def _present(self, forecasts: Floats) -> list[str]:
        here = np.ravel(~np.isnan(forecasts[:, 0]).all(axis=0))
        return [name for name, found in zip(self.models, here, strict=True) if found]

    def _overdue(self) -> Ints:
        """For each held row, how many later rounds have an outcome, once its date has come."""
        due = self.settings.usable_from(self.rows.due) <= self.reached
        return due * (self.front - self.rows.number)

    def _closed(self, ledger: Ledger, end: int) -> Ledger:
        """With the held rounds before this number."""
        closing = (self.rows.number >= ledger.rounds) & (self.rows.number < end)
        if not closing.any():
            return ledger
        return ledger.closing(self.rows.take(closing), self.settings, self.series)

    def _first_open(self, unfinished: Array) -> int:
        """The first round that waits for an outcome, or has one of these rows."""
        waiting = ~self.rows.known & (self._overdue() < GRACE)
        still_open = (self.rows.number >= self.settled.rounds) & (waiting | unfinished)
        return int(self.rows.number[still_open].min(initial=self.rounds))

    def _settled(self) -> "Tracker":
        """Close the rounds that can be, in order, and let go of the rows that are done with."""
        rows, ledger, known = self.rows, self.settled, self.rows.known
        if not len(rows):
            return self
        if (late := (rows.number < ledger.rounds) & known & ~rows.scored).any():
            ledger = ledger.with_late(rows.take(late), self.settings, self.series)
        ledger = self._closed(ledger, min(self._first_open(known & ~rows.learnt), self.rounds - 1))
        closed = rows.number < ledger.rounds
        rows = replace(rows, scored=closed & known)
        lost = closed & ~known & (self._overdue() >= PATIENCE)
        over, done = lost | (rows.scored & rows.learnt), self.done
        if over.any():
            last = rows.take(np.flatnonzero(over)[-self.remembered - 1 :])
            keys = hashed(*arrivals.row_keys(last, self.series))
            done = done.including(keys, arrivals.summary_of(last.forecasts, last.y), last.time)
        return replace(
            self,
            rows=rows.take(~over),
            settled=ledger,
            given_up=self.given_up + int(lost.sum()),
            done=done.latest(self.remembered),
        )

    @cached_property
    def ledger(self) -> Ledger:
        """Of the rounds that wait for no outcome."""
        return self._closed(self.settled, self._first_open(np.zeros(len(self.rows), bool)))

    def ledger_so_far(self) -> Ledger:
        """With the rounds that wait too. Its bets may yet change, so they certify nothing."""
        return self._closed(self.ledger, self.front + 1)


def _steps(sheet: Sheet) -> Ints:
    """How far ahead each row is, for rows in order."""
    if sheet.step is not None:
        return sheet.step
    if sheet.due is None:
        return np.zeros(len(sheet), np.intp)
    return places_in_runs(changes(*replace(sheet, due=None, id=None).keys()))
