"""All that a watch carries from one batch to the next, and its file. Its size is bounded."""

import os
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from pacblend._codec import encoded
from pacblend._errors import InputError
from pacblend._monitor.bets import BINS, Odds, Purse
from pacblend._monitor.history import History
from pacblend._monitor.repeats import Marks
from pacblend._monitor.watched import certificate_of, identity
from pacblend._online.times import Clock
from pacblend._pickles import Stored
from pacblend._result.result import Result
from pacblend._saved import opened_document, write_document
from pacblend._types import Floats, Ints

COARSE = 64  # bins to one of a state's own
_NAME = "Monitor"


@dataclass(frozen=True, eq=False)
class Alarm:
    """Places are counts of the units before them."""

    raised: int
    raised_time: float | None
    evidence: float
    onset: int
    onset_time: float | None
    by_order: bool = False  # whether the onset rests on the order of rows that have no times


@dataclass(eq=False)
class State(Stored):
    stored_kind = "monitor"
    blend: str  # its identity
    alpha: float
    purse: Purse
    history: History
    latest: Floats  # the last batch's sums, as one span
    marks: Marks = field(default_factory=Marks)
    shape: Floats = field(default_factory=lambda: np.zeros(-(-BINS // COARSE)))  # of the losses
    units: int = 0
    steps: int = 0
    batches: int = 0
    untimed: int = 0  # how many of the batches had no times
    filled: float = 0.0  # the draws, each as a share of the largest
    widest: int = 1  # the most units that one time has held, or was said to hold
    clock: Clock | None = None
    last_time: float | None = None
    outside: int = 0  # rows whose target broke the declared range
    doubtful: bool = False  # whether the last batch may have been a repeat
    alarm: Alarm | None = None

    @classmethod
    def fresh(cls, result: Result, alpha: float) -> "State":
        history = History.empty(len(models_read(result)))
        purse = Purse.empty(Odds.against(certificate_of(result)))
        return cls(identity(result), alpha, purse, history, history.sums)

    def expecting(self, rows_per_time: Any) -> "State":
        """Ready for so many units at one time, if a number is given."""
        if rows_per_time is None:
            return self
        if not (isinstance(rows_per_time, Integral) and 0 < int(rows_per_time) < 10**12):
            raise InputError(
                "--rows-per-time (rows_per_time=) must be a positive whole number, not "
                f"{rows_per_time!r}."
            )
        return replace(self, widest=max(self.widest, int(rows_per_time)))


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
