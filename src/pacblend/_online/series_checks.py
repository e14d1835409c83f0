"""Series whose names have changed between tables, and series that have fallen behind."""

from collections.abc import Callable

import numpy as np

from pacblend._errors import InputError
from pacblend._keys import JOINT, Labels, bare
from pacblend._online.news import News, series_listed
from pacblend._online.tracker import Tracker
from pacblend._spellings import look_alikes


def respelled_series(series: Labels, known: list[str], news: News) -> Labels:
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


def name_gaps(now: Tracker, then: Tracker, show: Callable[[float], str], news: News) -> None:
    """Say which series have missed an outcome or a round since ``then``."""
    names, known = now.series.series, set(now.series.series)
    strangers = [name for name in news.reported if name not in known]
    if strangers and len(strangers) == len(news.reported):
        raise InputError(
            f"The outcomes are for {series_listed(strangers)}, and the forecasts for "
            f"{series_listed(names)}. Spell them alike."
        )
    dates, earlier = (t.rows.due if now.settings.dated else t.rows.time for t in (now, then))
    since = earlier[then.rows.known].max(initial=-np.inf)
    until = dates[now.rows.known].max(initial=since)
    if (overdue := ~now.rows.known & (dates > since) & (dates <= until)).any():
        behind = series_listed([names[code] for code in np.unique(now.held_series[overdue])])
        spelt = f" There is one for {series_listed(strangers)}, with no forecast." * bool(strangers)
        news.say(f"No outcome came for {behind} at {show(dates[overdue].max())}.{spelt}")
    if now.rounds == then.rounds + 1:
        last, new = then.rows.time == then.reached, now.rows.time > then.reached
        if len(gone := np.setdiff1d(then.held_series[last], now.held_series[new])):
            news.say(f"The new round lacks {series_listed([names[code] for code in gone])}.")
