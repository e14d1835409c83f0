"""All that goes from one day to the next: the blend, that of any bands, and how tables are read."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._keys import matches
from pacblend._metrics import listed_metrics
from pacblend._online import arrivals, outcomes, timing
from pacblend._online.issued import Issued
from pacblend._online.layout import Layout
from pacblend._online.metrics import metrics_for
from pacblend._online.news import Event, News
from pacblend._online.numbering import no_numbers, numbered
from pacblend._online.scoring import Scoring
from pacblend._online.series_checks import name_gaps, respelled_series
from pacblend._online.settings import OnlineSettings
from pacblend._online.sheet import Sheet, by_level, rows_at_once
from pacblend._online.tracker import Tracker
from pacblend._pickles import Stored
from pacblend._seen import Seen
from pacblend._spellings import respelled
from pacblend._tables.times import Clock
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True)
class OnlineState(Stored):
    stored_kind = "online"
    layout: Layout
    points: Tracker
    bands: Tracker | None = None
    clock: Clock | None = None
    reported: Seen = field(default_factory=outcomes.no_outcomes)
    numbers: Seen = field(default_factory=no_numbers)  # of the rounds, if they have no times
    metrics: tuple[str, ...] = ()  # they only judge the record, and so may change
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

    def judged_by(self, metrics: Any) -> "OnlineState":
        """From None, a metric's name or several."""
        metrics_for(metrics, self.settings.scoring)
        return replace(self, metrics=tuple(listed_metrics(metrics)))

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
        reported, sheet = outcomes.completed(state.reported, sheet, state.points.reached)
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
        if self.settings.keyed and (then.rounds or news.outcomes_apart):
            name_gaps(now, then, self.show, news)
        if self.before_leap is not None and now.last != then.last:
            news.say(
                f"Round {self.show(now.reached)} comes long after the one before it, "
                f"{self.show(self.before_leap.points.reached)}. If its time is mistyped, send its "
                "rows with the right one, and they take its place."
            )
        return self._trimmed()

    def _trimmed(self) -> "OnlineState":
        return replace(self, reported=outcomes.trimmed(self.reported, self.points))

    def _as_known(self, sheet: Sheet, news: News) -> Sheet:
        """A model's name may change its case between tables, and a series' its leading zeros."""
        if sheet.series is not None:
            sheet = replace(
                sheet, series=respelled_series(sheet.series, self.points.series.series, news)
            )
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
        """Withdraw a last round that lies far ahead, if its series go on from before it."""
        before, points = self.before_leap, self.points
        if before is None or sheet.time is None:
            return self
        earlier = before.points
        keys = arrivals.sheet_keys(sheet, earlier.series, np.zeros(len(sheet), np.intp))
        held = matches(keys[:3], arrivals.row_keys(earlier.rows, earlier.series)[:3]) >= 0
        leaping = points.held_series[points.rows.time == points.reached]
        between = (sheet.time >= earlier.reached) & (sheet.time < points.reached) & ~held
        if not np.isin(points.series.codes(sheet.series, len(sheet))[between], leaping).any():
            return self
        news.say(
            f"Withdrew round {self.show(points.reached)}, since earlier rounds have come after "
            "it. If its time was right, send its rows again."
        )
        return replace(
            before,
            layout=self.layout,
            clock=self.clock,
            reported=self.reported,
            metrics=self.metrics,
        )

    def _fed(self, sheet: Sheet, news: News) -> tuple["OnlineState", Issued]:
        """Whole rounds. The state before a last round that leaps ahead is kept up to date too."""
        assert sheet.time is not None
        last = self.points.reached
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
            state, issued = self.fed(replace(sheet, weight=weight), news)
            state.points.name_blow_ups(np.asarray(sheet.time).min(), news)
        else:
            sheet, places = self._wide(sheet)
            issued = self._next(sheet, news)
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
        rows, last = self.points.rows, self.points.reached
        over = (sheet.time <= last) & ~np.isin(sheet.time, rows.time[~rows.known])
        if self.before_leap is not None:
            over &= sheet.time <= self.before_leap.points.reached
        if over.any():
            warn(
                f"Round {sheet.show(sheet.time[sheet.first(over)])} is past, so all the rows "
                "are blended with today's weights, which have seen its outcomes."
            )
        return not over.any() and (sheet.series is not None) == self.settings.keyed

    def _next(self, sheet: Sheet, news: News) -> Issued:
        issued = Issued.blank(sheet)
        size = rows_at_once(sheet.forecasts[:1].size) if sheet.due is None else len(sheet)
        for start in range(0, len(sheet), size):
            rows = slice(start, start + size)
            issued.forecasts[rows] = self.points.next_round(part := sheet.take(rows), news)
            banded, marked = _bands_of(part, issued.forecasts[rows])
            if banded is not None:
                tracker = self._band_tracker(part, self.bands)
                issued.bands[rows][marked] = tracker.next_round(banded, News())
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
