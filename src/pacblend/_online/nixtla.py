"""Nixtla's frames, and backtests like them, say what a round is and when an outcome is known."""

from dataclasses import replace

from pacblend._data.header import Header
from pacblend._online.layout import Layout

_DATES = ("ds", "target_date", "timestamp", "date")


def recognised(layout: Layout, header: Header) -> Layout:
    """With the roles that ``unique_id``, ``ds`` and ``cutoff`` have, unless others are named."""
    series, cutoff = header.find("unique_id"), header.find("cutoff")
    dates = [found for name in _DATES[: None if cutoff else 1] if (found := header.find(name))]
    time, due = (name and (header.find(name) or name) for name in (layout.time, layout.due))
    date = due or next(iter(dates), None)
    if date is None or not (series or cutoff) or time not in (None, date, cutoff):
        return layout
    keys = layout.series or tuple(filter(None, [series]))
    if cutoff is None:
        return layout if due else replace(layout, time=date, series=keys)
    return replace(layout, time=cutoff, due=date, series=keys)
