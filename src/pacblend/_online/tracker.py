"""One online blend: it takes rounds and outcomes, and gives back a later tracker.

Nothing here changes a tracker, so a refusal leaves the old one as it was. Nor does it matter how
the rounds are cut into sheets: every sum is taken in the same order.
"""

from dataclasses import dataclass, replace

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import Labels, changes, places_in_runs
from pacblend._online import arrivals
from pacblend._online.hindsight import Fixed, best_on_rows
from pacblend._online.learner import issue
from pacblend._online.ledger import BASELINE, Ledger
from pacblend._online.memory import Memory, blank
from pacblend._online.rows import Rows
from pacblend._online.series import SeriesIndex
from pacblend._online.settings import MOST_MODELS, Settings
from pacblend._online.sheet import Sheet
from pacblend._online.snapshots import Snapshots
from pacblend._types import Floats, Ints

# Both count the later rounds that already have an outcome, so a pause in reporting costs nothing.
GRACE = 20  # until a round closes without its missing outcomes
PATIENCE = 200  # until they are given up


@dataclass(frozen=True)
class Tracker:
    settings: Settings
    models: list[str]
    roster: SeriesIndex
    memory: Memory
    rows: Rows
    ledger: Ledger
    weights: Snapshots  # a round's time, then its mean weights
    present: list[str]  # the models of the last round
    first: float | None = None  # the times of the first and the last round
    last: float | None = None
    front: int = -1  # the last round that has an outcome
    outcomes: int = 0
    given_up: int = 0
    fixed: Fixed | None = None  # found from the rows, so only while they all came at once

    @classmethod
    def blank(cls, settings: Settings) -> "Tracker":
        terms = settings.scoring.terms
        parts = SeriesIndex.blank(), blank(terms), Rows.blank(0, terms), Ledger.blank(terms)
        return cls(settings, [], *parts, Snapshots.blank(), [])

    @property
    def rounds(self) -> int:
        return self.weights.rounds

    def lacks_baseline(self) -> bool:
        """Whether one was named, and has never made a forecast."""
        made = self.ledger.totals[BASELINE].any() or not np.isnan(self.rows.baseline).all()
        return self.settings.baseline is not None and not made

    def told(self, sheet: Sheet) -> "Tracker":
        """Take outcomes for the rows that wait for them."""
        self.settings.scoring.check_outcomes(sheet)
        rows = arrivals.by_date(self.rows, self.roster, sheet, self.settings)
        return self._with(rows)._settled()

    def fed(self, sheet: Sheet) -> tuple["Tracker", Floats]:
        """Take new rounds, and waiting rows sent again. Gives each row's forecast, as issued."""
        self.settings.scoring.check_outcomes(sheet)
        tracker, sheet = self._aligned(sheet)
        order, slots = arrivals.in_order(sheet)
        sheet, issued = sheet.take(order), np.empty(sheet.forecasts.shape[:2])
        assert sheet.time is not None
        old = 0 if self.last is None else int(np.searchsorted(sheet.time, self.last, "right"))
        if old and self.last is not None:
            resent = sheet.take(slice(old))
            rows, places = arrivals.resent(
                tracker.rows, self.roster, resent, slots[:old], self.last
            )
            tracker, issued[order[:old]] = tracker._with(rows), rows.issued[places]
        if old < len(sheet):
            sheet = sheet.take(slice(old, None))
            if self.settings.dated and len(self.rows):
                rows = arrivals.by_date(tracker.rows, self.roster, sheet, self.settings)
                tracker = tracker._with(rows)
            tracker = tracker._played(sheet, slots[old:], self.rounds)
            issued[order[old:]] = tracker.rows.issued[-len(sheet) :]
        settled = tracker._settled()
        if not self.rounds and not self.settings.scoring.quadratic:
            settled = replace(settled, fixed=best_on_rows(tracker.rows, self.settings.scoring))
        return settled, issued

    def next_round(self, sheet: Sheet) -> tuple[Floats, Floats]:
        """The forecasts and mean weights if all these rows were the next round."""
        time, y = np.full(len(sheet), np.inf), np.full(len(sheet), np.nan)
        order = np.arange(len(sheet))
        if sheet.due is not None:
            sheet = sheet if sheet.time is not None else replace(sheet, time=time)
            order, steps = arrivals.in_order(sheet)[0], np.empty_like(order)
            steps[order] = _steps(sheet.take(order))
            sheet = replace(sheet, step=steps)
        tracker, sheet = self._aligned(replace(sheet, time=time, y=y))
        tracker = replace(tracker, weights=Snapshots.blank())
        tracker = tracker._played(sheet.take(order), 0 * order, self.rounds)
        issued = np.empty(sheet.forecasts.shape[:2])
        issued[order] = tracker.rows.issued[-len(sheet) :]
        return issued, tracker.weights.rows[0, 1:]

    def repeated_by(self, sheet: Sheet) -> Floats:
        """The times of the waiting rows whose forecasts this sheet begins with, if it does."""
        if self.rows.known.all():
            return np.zeros(0)
        tracker, sheet = self._aligned(sheet)
        waiting = tracker.rows.take(~tracker.rows.known)
        same = np.isclose(waiting.forecasts, sheet.forecasts[:1], 1e-7, 0, equal_nan=True)
        for start in np.flatnonzero(same.all(axis=(1, 2)))[:1]:
            again = waiting.take(slice(start, start + len(sheet)))
            if np.allclose(again.forecasts, sheet.forecasts[: len(again)], 1e-7, 0, equal_nan=True):
                return again.time
        return np.zeros(0)

    def next_weights(self) -> Floats:
        """For a series with no past of its own, given the models of the last round."""
        terms, series = self.settings.scoring.terms, Labels(["\0"], np.zeros(1, np.intp))
        forecasts = np.full((1, terms, len(self.present)), 1 / max(terms, 2))
        step = np.array([np.iinfo(np.intp).max])
        row = Sheet(self.present, forecasts, np.zeros(1), 0 * step, series=series, step=step)
        return self.next_round(row)[1]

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

    def _with(self, rows: Rows) -> "Tracker":
        """With these rows, of which more may have their outcomes."""
        arrived = int(rows.known.sum() - self.rows.known.sum())
        front = int(rows.number[rows.known].max(initial=self.front))
        fixed = None if arrived else self.fixed
        return replace(self, rows=rows, front=front, outcomes=self.outcomes + arrived, fixed=fixed)

    def _played(self, sheet: Sheet, slots: Ints, rounds: int) -> "Tracker":
        """Forecast new rounds, the first of which has the number ``rounds``."""
        assert sheet.time is not None
        absent = np.isnan(sheet.forecasts[:, 0])
        if (empty := np.all(absent, axis=1)).any():
            row = sheet.first(empty)
            what = "a forecast" if self.settings.scoring.terms == 1 else "a complete forecast"
            where = f" for {sheet.key(row)}" if np.isfinite(sheet.time[row]) else ""
            raise sheet.refusal(row, f"no model has {what}{where}. Leave the row out, or fill it.")
        opens = changes(sheet.time)
        times, held = sheet.time[opens], len(self.rows)
        roster, cells = self.roster.admitting(sheet.series, _steps(sheet))
        given = {"due": sheet.due, "baseline": sheet.baseline, "forecasts": sheet.forecasts}
        new = replace(
            Rows.blank(*sheet.forecasts.shape[:2]),
            number=rounds + np.cumsum(opens) - 1,
            time=sheet.time,
            slot=slots,
            cell=cells,
            y=sheet.y,
            **{name: value for name, value in given.items() if value is not None},
        )
        rows = self.rows.followed_by(new)

        lesson = np.searchsorted(times, self.settings.usable_from(rows.due))
        lesson = np.maximum(lesson, rows.number + self.settings.delay - rounds)
        starts = held + np.append(np.flatnonzero(opens), len(sheet))
        scoring = self.settings.scoring
        memory, weights = issue(self.memory, roster, rows, starts, lesson, scoring, sheet.centre)

        wanted = self.weights.wanted(len(times))
        here = ~absent[starts[-2] - held :].all(axis=0)
        return replace(
            self._with(rows),
            roster=roster,
            memory=memory,
            weights=self.weights.extended(len(times), np.column_stack([times, weights])[wanted]),
            present=[
                name for name, found in zip(self.models, np.ravel(here), strict=True) if found
            ],
            first=float(times[0]) if self.first is None else self.first,
            last=float(times[-1]),
        )

    def _settled(self) -> "Tracker":
        """Close the rounds that can be, in order, and let go of the rows that are done with."""
        rows, ledger, settings = self.rows, self.ledger, self.settings
        if not len(rows):
            return self
        known, closed = rows.known, rows.number < ledger.rounds
        if (late := closed & known & ~rows.scored).any():
            ledger = ledger.with_late(rows.take(late), settings)
        assert self.last is not None
        overdue = (settings.usable_from(rows.due) <= self.last) * (self.front - rows.number)
        waiting = ~closed & ~known & (overdue < GRACE)
        ready = rows.number < rows.number[waiting].min(initial=self.rounds)
        if (closing := ready & ~closed).any():
            ledger = ledger.closing(rows if closing.all() else rows.take(closing), settings)
        rows = replace(rows, scored=ready & known)
        lost = ready & ~known & (overdue >= PATIENCE)
        rows = rows.take(~(lost | (rows.scored & rows.learnt)))
        return replace(self, rows=rows, ledger=ledger, given_up=self.given_up + int(lost.sum()))

    def ledger_so_far(self) -> Ledger:
        """With the open rounds too. Its bets may yet change, so they certify nothing."""
        open_rows = (self.rows.number >= self.ledger.rounds) & (self.rows.number <= self.front)
        if not open_rows.any():
            return self.ledger
        return self.ledger.closing(self.rows.take(open_rows), self.settings)


def _steps(sheet: Sheet) -> Ints:
    """How far ahead each row is, for rows in order."""
    if sheet.step is not None:
        return sheet.step
    if sheet.due is None:
        return np.zeros(len(sheet), np.intp)
    return places_in_runs(changes(*sheet.keys()[:-1]))
