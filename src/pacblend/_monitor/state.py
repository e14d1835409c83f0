"""All that a watch carries from one batch to the next, and its file."""

import os
from copy import deepcopy
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from pacblend._codec import encoded
from pacblend._errors import InputError
from pacblend._monitor.alarms import Alarms
from pacblend._monitor.bets import BINS, Alarm, Bets
from pacblend._monitor.counted import Counted
from pacblend._monitor.course import Course, Totals
from pacblend._monitor.history import History
from pacblend._monitor.keys import Key
from pacblend._monitor.watched import identity, loss_scale
from pacblend._pickles import Stored
from pacblend._result.result import Result
from pacblend._saved import opened_document, write_document
from pacblend._tables.times import Clock
from pacblend._types import Floats, Ints

COARSE = 64  # bins to one of `State.shape`
_NAME = "Monitor"


@dataclass(eq=False)
class LastBatch:
    """What became of its rows."""

    sums: Floats | None = None  # of the units that were counted, as one span
    repeated: int = 0  # rows that had been counted
    too_old: int = 0  # rows from before the earliest key that is kept
    waiting: int = 0  # rows with no label yet, and the rest of their groups
    outside: int = 0  # rows whose target broke the declared range
    strays: dict[str, str] = field(default_factory=dict)  # models that are out of line, and how
    unlabelled_strays: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # how it was read


@dataclass(eq=False)
class State(Stored):
    """The latest times are kept ``open``, and stepped through afresh whenever they are asked for.

    So rows may still join them, and the answer does not depend on which batch brought which.
    """

    stored_kind = "monitor"
    blend: str  # its identity
    alpha: float
    course: Course  # up to the open times
    open: Totals | None = None
    alarms: dict[str, Alarm] = field(default_factory=dict)  # all that have ever been raised
    key: Key = field(default_factory=Key)
    counted: Counted = field(default_factory=Counted)
    last: LastBatch = field(default_factory=LastBatch)
    shape: Floats = field(default_factory=lambda: np.zeros(-(-BINS // COARSE)))  # of the losses
    batches: int = 0
    untimed: int = 0  # how many of the batches had no times
    declared: int = 1  # the most units that one time was said to hold
    clock: Clock | None = None
    last_time: float | None = None
    late: int = 0  # units that came after a later time had been counted
    outside: int = 0  # rows whose target broke the declared range

    @classmethod
    def fresh(cls, result: Result, alpha: float) -> "State":
        kinds = Alarms.of(result, alpha).kinds.items()
        bets = {name: Bets.empty(kind.lines.stop - kind.lines.start) for name, kind in kinds}
        return cls(identity(result), alpha, Course(bets, History.empty(len(models_read(result)))))

    @property
    def units(self) -> int:
        return self.course.units + (0 if self.open is None else int(self.open.sizes.sum()))

    def current(self, result: Result) -> Course:
        """With the open times. The newest is no step yet, since more of its rows may come."""
        if self.open is None:
            return self.course
        course, scale = deepcopy(self.course), loss_scale(result)
        alarms = Alarms.of(result, self.alpha)
        course.advance(alarms, self.open.take(slice(-1)), self.declared, scale)
        course.record(self.open.take(slice(-1, None)), scale)
        return course

    def expecting(self, rows_per_time: Any) -> "State":
        """Ready for so many units at one time, if a number is given."""
        if rows_per_time is None:
            return self
        if not (isinstance(rows_per_time, Integral) and 0 < int(rows_per_time) < 10**12):
            raise InputError(
                "--rows-per-time (rows_per_time=) must be a positive whole number, not "
                f"{rows_per_time!r}."
            )
        return replace(self, declared=max(self.declared, int(rows_per_time)))


def models_read(result: Result) -> Ints:
    """Those that the blend needs. A constant needs none, and one is read to count the rows by."""
    return result.needed if len(result.needed) else np.zeros(1, np.intp)


def save_state(state: State, path: str | os.PathLike[str]) -> None:
    write_document(path, _NAME, {"state": encoded(state)})


def load_state(path: str | os.PathLike[str], result: Result, alpha: float | None) -> State:
    """The state of this blend's watch. ``alpha`` must be the one that it began with."""
    try:
        with opened_document(path) as saved:
            ours = saved["estimator"] == _NAME
            state = State.from_fields(saved["state"], saved["format"]) if ours else None
    except InputError as error:
        if "newer pacblend" in str(error):
            raise
        raise InputError(
            f"{path} is damaged, or is not a monitor's state. Restore it, or start a new watch "
            "under another name."
        ) from error
    if state is None:
        raise InputError(f"{path} is a saved model, and not a monitor's state. Name another file.")
    if state.blend != identity(result):
        raise InputError(
            f"{path} is the state of another blend, or of another certificate. Each needs its own."
        )
    if alpha not in (None, state.alpha):
        raise InputError(
            f"{path} began with --alpha {state.alpha}, which cannot change once rows have been "
            "seen. Leave the flag out."
        )
    return state
