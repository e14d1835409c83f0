"""What a table brought besides new rounds and awaited outcomes, so that nothing passes unsaid."""

from collections import Counter, defaultdict
from enum import Enum

import numpy as np

from pacblend._keys import JOINT
from pacblend._online.sheet import Sheet
from pacblend._text import counted, listed
from pacblend._types import Array


class Event(Enum):
    """The noun that is counted, and the sentence. ``where`` names the series or the first row."""

    REPEATED = "row", "Skipped {count} that had already been counted."
    UNCHECKED = (
        "row",
        "Skipped {count} of rounds too old for the state to tell whether they have changed.",
    )
    REVISED = "revised outcome", "Used {count} ({where})."
    REVISED_LATE = (
        "revised outcome",
        "{count} came too late ({where}): the blend has learnt from the first values.",
    )
    REISSUED = "row", "Blended {count} of the last round again, with other forecasts ({where})."
    CHANGED = (
        "row",
        "Kept the forecasts first given for {count} that now came with others ({where}).",
    )
    MODELS_LATE = (
        "row",
        "More models came for {count} of past rounds, too late to be blended there. To join two "
        "backtests, start anew with both files in one command.",
    )
    BEHIND = "row", "Blended {count} with today's weights, though made earlier ({where})."
    STALE = (
        "row",
        "Left out {count} that came after their round had passed, when the blend may have seen "
        "their outcomes ({where}).",
    )
    FAILED = "row", "No model has a forecast for {count} ({where}), so the blend has none."


class News:
    """Gathered while one command or call feeds a state."""

    def __init__(self) -> None:
        self.counts = Counter[Event]()
        self.outcomes_apart = 0  # in tables of outcomes alone
        self.reported: dict[str, None] = {}  # the series that such tables had
        self._series: dict[Event, dict[str, None]] = defaultdict(dict)
        self._first: dict[Event, str] = {}
        self._remarks: dict[str, None] = {}

    def add(self, event: Event, sheet: Sheet, marked: Array) -> None:
        if not marked.any():
            return
        self.counts[event] += int(marked.sum())
        self._first.setdefault(event, sheet.key(sheet.first(marked)))
        if sheet.series is not None:
            codes = np.unique(sheet.series.codes[marked]).tolist()
            self._series[event] |= dict.fromkeys(sheet.series.names[code] for code in codes)

    def say(self, sentence: str) -> None:
        self._remarks[sentence] = None

    @property
    def sentences(self) -> list[str]:
        found = [self._sentence(event) for event in Event if self.counts[event]]
        return [*self._remarks, *found]

    def _sentence(self, event: Event) -> str:
        noun, sentence = event.value
        first = f"{'first ' * (self.counts[event] > 1)}at {self._first[event]}"
        where = series_listed(self._series[event]) if self._series[event] else first
        return sentence.format(count=counted(self.counts[event], noun), where=where)


def series_listed(names: dict[str, None] | list[str]) -> str:
    return f"series {listed((name.replace(JOINT, ', ') for name in names), 4)}"
