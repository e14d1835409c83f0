"""All that goes from one day to the next: the blend, that of any bands, and how tables are read."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._keys import JOINT, Labels, bare, matches
from pacblend._online import arrivals, outcomes, timing
from pacblend._online.layout import Layout
from pacblend._online.news import Event, News, series_listed
from pacblend._online.numbering import no_numbers, numbered
from pacblend._online.scoring import Scoring
from pacblend._online.settings import OnlineSettings
from pacblend._online.sheet import Sheet, by_level, rows_at_once
from pacblend._online.tracker import Tracker
from pacblend._pickles import Stored
from pacblend._seen import Seen
from pacblend._spellings import look_alikes, respelled
from pacblend._tables.times import Clock
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints


class Issued(NamedTuple):
    """The blend's forecasts for a sheet's rows, with NaN where it has none."""

    forecasts: Floats  # (rows, terms)
    bands: Floats  # (rows, levels)
    skipped: Array  # the rows that were counted long enough ago for their forecast to be gone
    y: Floats  # with the outcomes that came apart from the rows

    @classmethod
    def blank(cls, sheet: Sheet) -> "Issued":
        levels = len(sheet.bands.levels) if sheet.bands else 0
        widths = sheet.forecasts.shape[1], levels
        nothing = (np.full((len(sheet), width), np.nan) for width in widths)
        return cls(*nothing, np.zeros(len(sheet), bool), sheet.y.copy())

    def put(self, rows: Array | slice, part: "Issued") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[rows] = values

    def take(self, rows: Array) -> "Issued":
        return Issued(*(values[rows] for values in self))

    def by_row(self, places: tuple[Ints, Ints] | None) -> "Issued":
        """Back in a table with a row for each level."""
        if places is None:
            return self
        return self.take(places[0])._replace(forecasts=self.forecasts[places][:, None])


@dataclass(frozen=True)
class OnlineState(Stored):
    stored_kind = "online"
    layout: Layout
    points: Tracker
    bands: Tracker | None = None
    clock: Clock | None = None
    reported: Seen = field(default_factory=outcomes.no_outcomes)
    numbers: Seen = field(default_factory=no_numbers)  # of the rounds, if they have no times
    before_leap: "OnlineState | None" = None  # without the last round, if its time looks mistyped

    @classmethod
    def start(cls, layout: Layout, scoring: Scoring, delay: int, delta: float) -> "OnlineState":
        kinds = layout.time is not None, layout.due is not None, bool(layout.series), layout.hub
        settings = OnlineSettings(scoring, delay, delta, layout.baseline, *kinds)
        return cls(layout, Tracker.blank(settings))

    @property
    def settings(self) -> OnlineSettings:
        return self.points.settings

    @property
    def band_levels(self) -> tuple[float, ...]:
        return () if self.bands is None else self.bands.settings.scoring.levels

    def show(self, time: float) -> str:
        return ((self.settings.timed and self.clock) or Clock("number")).show(time)

    def fed(self, sheet: Sheet, news: News) -> tuple["OnlineState", Issued]:
        """Take forecasts or outcomes. This state stays as it was."""
        sheet = self._as_known(sheet, news)
        self._check_keys(sheet)
        state, (sheet, places) = replace(self, clock=sheet.clock or self.clock), self._wide(sheet)
        if not self.settings.timed:
            numbers, sheet = numbered(self.numbers, sheet, self.points, news)
            state = replace(state, numbers=numbers)
        issued = Issued.blank(sheet)
        if not sheet.models:
            return state._told(sheet, news), issued.take(np.arange(0))
        if sheet.time is None:
            dates = np.zeros(0) if self.reported.times is None else self.reported.times
            sheet = replace(sheet, time=timing.cutoffs(sheet, self.points, dates, self.layout.time))
        timing.refuse_far_dates(sheet, self.points)
        state = state._without_leap(sheet, news)
        reported, sheet = outcomes.completed(state.reported, sheet, state.points.last)
        state = replace(state, reported=reported)
        for rows in sheet.pieces():
            state, part = state._fed(sheet.take(rows), news)
            issued.put(rows, part)
        if len(reported) > len(self.reported):
            state = state._trimmed()
        return state, issued.by_row(places)

    def finished(self, earlier: "OnlineState", news: News) -> "OnlineState":
        """After all of a command's tables: refuse them if they were of no use, and name gaps."""
        now, then = self.points, earlier.points
        if not now.rounds:
            raise InputError(" ".join(["There are no forecasts to blend.", *news.sentences]))
        counts = [(t.rounds, t.outcomes, len(t.rows)) for t in (now, then)]
        unused = {Event.UNCHECKED, Event.STALE, Event.FAILED}
        if (
            counts[0] == counts[1]
            and set() < set(+news.counts) <= unused
            and not news.outcomes_apart
        ):
            raise InputError(" ".join(["No row could be used.", *news.sentences]))
        known = set(now.series.series)
        strangers = [name for name in news.reported if name not in known]
        if strangers and len(strangers) == len(news.reported):
            raise InputError(
                f"The outcomes are for {series_listed(strangers)}, and the forecasts for "
                f"{series_listed(now.series.series)}. Spell them alike."
            )
        if then.rounds or news.outcomes_apart:
            _name_gaps(self, then, strangers, news)
        if self.before_leap is not None and now.last != then.last:
            assert now.last is not None
            assert self.before_leap.points.last is not None
            news.say(
                f"Round {self.show(now.last)} comes long after the one before it, "
                f"{self.show(self.before_leap.points.last)}. If its time is mistyped, send its "
                "rows with the right one, and they take its place."
            )
        return self._trimmed()

    def _trimmed(self) -> "OnlineState":
        return replace(self, reported=outcomes.trimmed(self.reported, self.points))

    def _as_known(self, sheet: Sheet, news: News) -> Sheet:
        """A model's name may change its case between tables, and a series' its leading zeros."""
        if sheet.series is not None:
            sheet = replace(sheet, series=_respelled(sheet.series, self.points.series.series, news))
        if (bands := sheet.bands) is not None and self.bands is not None:
            bands = bands._replace(models=respelled(bands.models, self.bands.models))
        return replace(sheet, models=respelled(sheet.models, self.points.models), bands=bands)

    def _wide(self, sheet: Sheet) -> tuple[Sheet, tuple[Ints, Ints] | None]:
        scoring = self.settings.scoring
        if sheet.level is None or not sheet.models:
            return sheet, None
        return by_level(sheet, scoring.levels or tuple(range(scoring.classes)))

    def _check_keys(self, sheet: Sheet) -> None:
        settings, dated = self.settings, sheet.due is not None
        for what, wanted, given in (
            ("a time", settings.timed, settings.timed and (sheet.time is not None or dated)),
            (
                "the date that it is about",
                settings.dated,
                dated if sheet.models else settings.dated,
            ),
            ("a series", settings.keyed, sheet.series is not None),
        ):
            if wanted and not given:
                raise InputError(f"Each row so far came with {what}, so these need one too.")
            if given and not wanted:
                raise InputError(f"No row so far came with {what}, so these cannot. Start anew.")

    def _told(self, sheet: Sheet, news: News) -> "OnlineState":
        self.settings.scoring.check_outcomes(sheet)
        reported, sheet = outcomes.reported(self.reported, sheet, self.points, news)
        return replace(
            self,
            points=self.points.told(sheet),
            bands=self.bands and self.bands.told(sheet),
            reported=reported,
            before_leap=self.before_leap and self.before_leap._told(sheet, News()),
        )

    def _without_leap(self, sheet: Sheet, news: News) -> "OnlineState":
        """Withdraw a last round that lies far ahead, if its own series go on from before it."""
        before, points = self.before_leap, self.points
        if before is None or sheet.time is None or points.last is None:
            return self
        earlier = before.points
        keys = arrivals.sheet_keys(sheet, earlier.series, np.zeros(len(sheet), np.intp))
        held = matches(keys[:3], arrivals.row_keys(earlier.rows, earlier.series)[:3]) >= 0
        leaping = points.held_series[points.rows.time == points.last]
        between = (sheet.time >= earlier.last) & (sheet.time < points.last) & ~held
        if not np.isin(points.series.codes(sheet.series, len(sheet))[between], leaping).any():
            return self
        news.say(
            f"Withdrew round {self.show(points.last)}, since earlier rounds have come after it. If "
            "its time was right, send its rows again."
        )
        return replace(before, layout=self.layout, clock=self.clock, reported=self.reported)

    def _fed(self, sheet: Sheet, news: News) -> tuple["OnlineState", Issued]:
        """Whole rounds. The state before a last round that leaps ahead is kept up to date too."""
        assert sheet.time is not None
        last = -np.inf if self.points.last is None else self.points.last
        times = np.unique(sheet.time[sheet.time > last])
        if len(times) and not timing.ends_in_a_leap(times, self.points):
            return replace(self, before_leap=None)._blended(sheet, news)
        early = sheet.time < (times[-1] if len(times) else last)
        if not len(times):
            before = self.before_leap
            if before is not None and early.any():
                before = before._blended(sheet.take(early), News())[0]
            return replace(self, before_leap=before)._blended(sheet, news)
        before, issued = replace(self, before_leap=None), Issued.blank(sheet)
        if early.any():
            before, part = before._blended(sheet.take(early), news)
            issued.put(early, part)
        state, part = before._blended(sheet.take(~early), news)
        issued.put(~early, part)
        leapt = state.points.last != before.points.last and before.points.rounds
        before = replace(before, reported=outcomes.no_outcomes())
        return replace(state, before_leap=before if leapt else None), issued

    def _blended(self, sheet: Sheet, news: News) -> tuple["OnlineState", Issued]:
        points, forecasts, skipped = self.points.fed(sheet, news)
        tracker, (banded, rows) = self.bands, _bands_of(sheet, forecasts)
        issued = Issued.blank(sheet)._replace(forecasts=forecasts, skipped=skipped)
        if tracker is not None and (others := ~rows & ~skipped).any():
            tracker = tracker.told(sheet.take(others), revising=False)
        if banded is not None:
            tracker, issued.bands[rows], _ = self._band_tracker(sheet, tracker).fed(banded, News())
        # Rows that the points have done with never reach the bands.
        return replace(self, points=points, bands=tracker and replace(tracker, done=Seen())), issued

    def _band_tracker(self, sheet: Sheet, known: Tracker | None) -> Tracker:
        assert sheet.bands is not None
        scoring = Scoring("pinball", sheet.bands.levels)
        return known or Tracker.blank(replace(self.settings, scoring=scoring, baseline=None))

    def predict(self, sheet: Sheet) -> Issued:
        """What `fed` would issue, knowing no more outcomes. With no time, it is the next round."""
        if not sheet.models:
            raise InputError(f"There is no forecast of any of {listed(self.points.models)}.")
        news, series = News(), sheet.series if self.settings.keyed else None
        sheet = replace(sheet, y=np.full(len(sheet), np.nan), series=series)
        sheet = self._as_known(sheet, news)
        if absent := [name for name in self.points.present if name not in sheet.models]:
            warn(f"There are no forecasts of {listed(absent)}, so the others share the weight.")
        if self._is_yet_to_come(sheet):
            weight = None if sheet.weight is None else np.nan_to_num(sheet.weight, nan=1)
            issued = self.fed(replace(sheet, weight=weight), news)[1]
        else:
            sheet, places = self._wide(sheet)
            issued = self._next(sheet)
            news.add(Event.FAILED, sheet, np.isnan(issued.forecasts[:, 0]))
            issued = issued.by_row(places)
        news.counts[Event.REPEATED] = news.counts[Event.REISSUED] = 0
        if np.isnan(issued.forecasts).all():
            raise InputError(" ".join(news.sentences))
        for sentence in news.sentences:
            warn(sentence)
        return issued

    def _is_yet_to_come(self, sheet: Sheet) -> bool:
        """Whether the rows have all their keys, and are of rounds that are new or still wait."""
        if sheet.time is None or not self.settings.timed:
            return False
        rows, last = self.points.rows, self.points.last
        over = (sheet.time <= last) & ~np.isin(sheet.time, rows.time[~rows.known])
        if self.before_leap is not None:
            over &= sheet.time <= self.before_leap.points.last
        if over.any():
            warn(
                f"Round {sheet.show(sheet.time[sheet.first(over)])} is past, so all the rows "
                "are blended with today's weights, which have seen its outcomes."
            )
        return not over.any() and (sheet.series is not None) == self.settings.keyed

    def _next(self, sheet: Sheet) -> Issued:
        issued = Issued.blank(sheet)
        size = rows_at_once(sheet.forecasts[:1].size) if sheet.due is None else len(sheet)
        for start in range(0, len(sheet), size):
            rows = slice(start, start + size)
            issued.forecasts[rows] = self.points.next_round(part := sheet.take(rows))[0]
            banded, marked = _bands_of(part, issued.forecasts[rows])
            if banded is not None:
                tracker = self._band_tracker(part, self.bands)
                issued.bands[rows][marked] = tracker.next_round(banded)[0]
        return issued


def _bands_of(sheet: Sheet, forecasts: Floats) -> tuple[Sheet | None, Array]:
    """The sheet of the rows that have a band and a point forecast, and which rows those are."""
    if sheet.bands is None:
        return None, np.zeros(len(sheet), bool)
    models, _, quantiles = sheet.bands
    centre = forecasts[:, forecasts.shape[1] // 2]
    rows = np.any(~np.any(np.isnan(quantiles), axis=1), axis=1) & ~np.isnan(centre)
    banded = replace(sheet, models=models, forecasts=quantiles, baseline=None, centre=centre)
    return banded.take(rows) if rows.any() else None, rows


def _respelled(series: Labels, known: list[str], news: News) -> Labels:
    """A new name is a known one that has been through a spreadsheet, if just one fits."""
    given = set(series.names)
    if not (new := sorted(given.difference(known))):
        return series
    spellings: dict[str, list[str]] = {}
    if absent := [name for name in known if name not in given]:
        for name, plain in zip(absent, _bare(absent), strict=True):
            spellings.setdefault(plain, []).append(name)
    fits = {name: spellings.pop(plain, []) for name, plain in zip(new, _bare(new), strict=True)}
    found = {name: others[0] for name, others in fits.items() if len(others) == 1}
    if shortened := [name for name in found if name.replace("'", "") != found[name]]:
        taken = series_listed([found[name] for name in shortened])
        news.say(f"Took {series_listed(shortened)} for {taken}.")
    names = (*known, *(name for name in new if name not in found))
    if alike := look_alikes((name.replace(JOINT, ", ") for name in names), "series"):
        news.say(alike)
    return series._replace(names=[found.get(name, name) for name in series.names])


def _bare(names: list[str]) -> list[str]:
    parts = np.array([name.split(JOINT, names[0].count(JOINT)) for name in names])
    return [JOINT.join(name) for name in bare(parts).tolist()]


def _name_gaps(state: OnlineState, then: Tracker, strangers: list[str], news: News) -> None:
    """Series that have fallen behind the others since ``then``."""
    now, names = state.points, state.points.series.series
    if not state.settings.keyed:
        return
    dates, earlier = (t.rows.due if state.settings.dated else t.rows.time for t in (now, then))
    since = earlier[then.rows.known].max(initial=-np.inf)
    overdue = (
        ~now.rows.known & (dates > since) & (dates <= dates[now.rows.known].max(initial=since))
    )
    if overdue.any():
        behind = series_listed([names[code] for code in np.unique(now.held_series[overdue])])
        spelt = f" There is one for {series_listed(strangers)}, with no forecast." * bool(strangers)
        news.say(f"No outcome came for {behind} at {state.show(dates[overdue].max())}.{spelt}")
    if then.last is not None and now.last != then.last:
        gone = np.setdiff1d(
            then.held_series[then.rows.time == then.last],
            now.held_series[now.rows.time > then.last],
        )
        if len(gone) and now.rounds == then.rounds + 1:
            news.say(f"The new round lacks {series_listed([names[code] for code in gone])}.")
