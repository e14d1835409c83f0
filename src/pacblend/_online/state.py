"""All that goes from one day to the next: the blend, that of any bands, and how tables are read."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._keys import JOINT
from pacblend._online.layout import Layout
from pacblend._online.scoring import Scoring
from pacblend._online.settings import Settings
from pacblend._online.sheet import Sheet, by_level, rows_at_once
from pacblend._online.tracker import Tracker
from pacblend._pickles import Stored
from pacblend._spellings import look_alikes, respelled
from pacblend._tables.times import Clock
from pacblend._text import listed
from pacblend._types import Floats


class Issued(NamedTuple):
    """The blend's forecasts for a sheet's rows."""

    forecasts: Floats  # (rows, terms)
    bands: Floats  # (rows, levels); NaN where no model has a band


@dataclass(frozen=True)
class OnlineState(Stored):
    stored_kind = "online"
    layout: Layout
    points: Tracker
    bands: Tracker | None = None
    clock: Clock | None = None
    latest: float | None = None  # the last date whose outcome has been given
    nearest: float | None = None  # the first date that the last round is about
    digest: str = ""  # of the last table, if it had no times to tell it by

    @classmethod
    def start(cls, layout: Layout, scoring: Scoring, delay: int, delta: float) -> "OnlineState":
        layout.check()
        kinds = layout.time is not None, layout.due is not None, bool(layout.series), layout.hub
        return cls(layout, Tracker.blank(Settings(scoring, delay, delta, layout.baseline, *kinds)))

    @property
    def settings(self) -> Settings:
        return self.points.settings

    @property
    def band_levels(self) -> tuple[float, ...]:
        return () if self.bands is None else self.bands.settings.scoring.levels

    def fed(self, sheet: Sheet) -> tuple["OnlineState", Issued]:
        """Take rounds or outcomes. This state stays as it was."""
        return self._after(self._as_known(sheet))

    def _as_known(self, sheet: Sheet) -> Sheet:
        """A model's name may change its case between tables. A series' name is data, and stays."""
        known = self.points.roster.series
        if sheet.series is not None and (new := set(sheet.series.names).difference(known)):
            names = (name.replace(JOINT, ", ") for name in (*known, *sorted(new)))
            if alike := look_alikes(names, "series"):
                warn(alike)
        if (bands := sheet.bands) is not None and self.bands is not None:
            bands = bands._replace(models=respelled(bands.models, self.bands.models))
        return replace(sheet, models=respelled(sheet.models, self.points.models), bands=bands)

    def _after(self, sheet: Sheet) -> tuple["OnlineState", Issued]:
        if not sheet.models:
            return self._told(sheet), Issued(np.empty((0, 1)), np.empty((0, 0)))
        self._check_keys(sheet)
        state = replace(self, clock=sheet.clock or self.clock)
        if not self.settings.timed:
            state, sheet = state._numbered(sheet)
        elif sheet.time is None:
            sheet = replace(sheet, time=np.full(len(sheet), self._cutoff(sheet)))
        places = None
        if sheet.level is not None:
            sheet, places = by_level(sheet, self.settings.scoring.levels)
        forecasts = np.empty((len(sheet), self.settings.scoring.terms))
        bands = np.full((len(sheet), len(sheet.bands.levels) if sheet.bands else 0), np.nan)
        for rows in sheet.pieces():
            state, forecasts[rows], bands[rows] = state._fed(sheet.take(rows))
        if places is not None:
            forecasts, bands = forecasts[places][:, None], bands[places[0]]
        return state, Issued(forecasts, bands)

    def _fed(self, sheet: Sheet) -> tuple["OnlineState", Floats, Floats]:
        points, forecasts = self.points.fed(sheet)
        state, (banded, rows, issued) = replace(self, points=points), _bands_of(sheet, forecasts)
        tracker = self.bands
        if tracker is not None and not rows.all():
            tracker = tracker.told(sheet.take(~rows))
        if banded is not None:
            tracker, issued[rows] = self._band_tracker(sheet, tracker).fed(banded)
        state = replace(state._dated(sheet), bands=tracker)
        if sheet.due is not None and points.last != self.points.last:
            state = replace(state, nearest=float(sheet.due[sheet.time == points.last].min()))
        return state, forecasts, issued

    def _band_tracker(self, sheet: Sheet, known: Tracker | None) -> Tracker:
        assert sheet.bands is not None
        scoring = Scoring("pinball", sheet.bands.levels)
        return known or Tracker.blank(replace(self.settings, scoring=scoring, baseline=None))

    def _told(self, sheet: Sheet) -> "OnlineState":
        if not self.points.rounds:
            raise InputError("There are no forecasts to blend.")
        if self.settings.keyed and sheet.series is None:
            raise InputError("The blend follows several series, so name each outcome's series.")
        bands = None if self.bands is None else self.bands.told(sheet)
        return replace(self._dated(sheet), points=self.points.told(sheet), bands=bands)

    def _dated(self, sheet: Sheet) -> "OnlineState":
        dates = sheet.time if sheet.due is None else sheet.due
        if not self.settings.dated or dates is None or np.isnan(sheet.y).all():
            return self
        latest = float(dates[~np.isnan(sheet.y)].max())
        return replace(self, latest=latest if self.latest is None else max(latest, self.latest))

    def _check_keys(self, sheet: Sheet) -> None:
        settings = self.settings
        for what, wanted, given in (
            ("a time", settings.timed, sheet.time is not None or sheet.due is not None),
            ("the date that it is about", settings.dated, sheet.due is not None),
            ("a series", settings.keyed, sheet.series is not None),
        ):
            if wanted and not given:
                raise InputError(f"Each row so far came with {what}, so these need one too.")
            if given and not wanted:
                raise InputError(f"No row so far came with {what}, so these cannot. Start anew.")

    def _numbered(self, sheet: Sheet) -> tuple["OnlineState", Sheet]:
        """With no times, each row is the next round, unless it repeats one that is waiting."""
        cells = np.nan_to_num(np.append(sheet.forecasts, sheet.y))
        digest = hashlib.sha256(cells.tobytes()).hexdigest()
        if digest == self.digest and len(sheet) > 1:
            raise InputError(
                f"These rows have already been fed, as the rounds up to {self.points.rounds - 1:,}."
                " Give only later rounds."
            )
        again = self.points.repeated_by(sheet)
        time = np.append(again, self.points.rounds + np.arange(len(sheet) - len(again)))
        return replace(self, digest=digest), replace(sheet, time=time.astype(np.float64))

    def _cutoff(self, sheet: Sheet) -> float:
        """A frame of forecasts alone was made on the latest outcome, or is the last round again."""
        assert sheet.due is not None
        first, last = sheet.due.min(), self.points.last
        if first == self.nearest and last is not None:
            return last
        if last is None or self.latest is None or not last < self.latest < first:
            raise InputError(
                f"These forecasts start at {sheet.show(first)}, and do not say when they were "
                f"made. Add the column {self.layout.time!r}, or first give the outcomes up to then."
            )
        return self.latest

    def check_later_than(self, earlier: "OnlineState") -> None:
        """Refuse a table that brought nothing."""
        now, then = self.points, earlier.points
        if now.last is None or (now.rounds, now.outcomes) != (then.rounds, then.outcomes):
            return
        if self.latest == earlier.latest:
            raise InputError(
                f"Round {self.show(now.last)} has already been fed, and here is no later round, "
                "nor any outcome that was awaited."
            )

    def show(self, time: float) -> str:
        return (self.clock or Clock("number")).show(time)

    def predict(self, sheet: Sheet) -> Issued:
        """What `fed` would issue, knowing no more outcomes. With no time, it is the next round."""
        if not sheet.models:
            raise InputError(f"There is no forecast of any of {listed(self.points.models)}.")
        sheet = self._as_known(sheet)
        if absent := [name for name in self.points.present if name not in sheet.models]:
            warn(f"There are no forecasts of {listed(absent)}, so the others share the weight.")
        series = sheet.series if self.settings.keyed else None
        sheet = replace(sheet, y=np.full(len(sheet), np.nan), series=series)
        if sheet.time is not None and self.settings.timed:
            rows, last = self.points.rows, self.points.last
            assert last is not None
            over = (sheet.time <= last) & ~np.isin(sheet.time, rows.time[~rows.known])
            if not over.any() and (sheet.series is not None) == self.settings.keyed:
                return self._after(sheet)[1]
            if over.any():
                warn(
                    f"Round {sheet.show(sheet.time[sheet.first(over)])} is past, so all the rows "
                    "are blended with today's weights, which have seen its outcomes."
                )
        places = None
        if sheet.level is not None:
            sheet, places = by_level(sheet, self.settings.scoring.levels)
        size = rows_at_once(sheet.forecasts[:1].size) if sheet.due is None else len(sheet)
        parts = [self._next(sheet.take(slice(at, at + size))) for at in range(0, len(sheet), size)]
        forecasts, bands = map(np.concatenate, zip(*parts, strict=True))
        if places is not None:
            forecasts, bands = forecasts[places][:, None], bands[places[0]]
        return Issued(forecasts, bands)

    def _next(self, sheet: Sheet) -> Issued:
        forecasts = self.points.next_round(sheet)[0]
        banded, rows, issued = _bands_of(sheet, forecasts)
        if banded is not None:
            issued[rows] = self._band_tracker(sheet, self.bands).next_round(banded)[0]
        return Issued(forecasts, issued)


def _bands_of(sheet: Sheet, forecasts: Floats) -> tuple[Sheet | None, Any, Floats]:
    """The sheet of the rows that have a band, which rows those are, and room for every row's."""
    if sheet.bands is None:
        return None, np.zeros(len(sheet), bool), np.empty((len(sheet), 0))
    models, levels, quantiles = sheet.bands
    rows = np.any(~np.any(np.isnan(quantiles), axis=1), axis=1)
    centre = forecasts[:, forecasts.shape[1] // 2]
    banded = replace(sheet, models=models, forecasts=quantiles, baseline=None, centre=centre)
    return (
        banded.take(rows) if rows.any() else None,
        rows,
        np.full((len(sheet), len(levels)), np.nan),
    )
