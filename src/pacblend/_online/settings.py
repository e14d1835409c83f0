"""What is fixed before the first round, and may never change."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pacblend._arguments import share
from pacblend._errors import InputError
from pacblend._online.scoring import Scoring
from pacblend._types import Floats

MOST_MODELS = 500
MOST_DELAY = 100_000


@dataclass(frozen=True)
class OnlineSettings:
    scoring: Scoring
    delay: int = 1
    delta: float = 0.05
    baseline: str | None = None
    timed: bool = True  # or else each row is a round
    dated: bool = False  # each row has the date that it is about
    keyed: bool = False  # each row has a series
    reported_late: bool = False  # an outcome is usable only after its date, not on it

    def __post_init__(self) -> None:
        if not isinstance(self.delay, Integral) or not 1 <= self.delay <= MOST_DELAY:
            raise InputError(
                f"The delay must be a whole number of rounds from 1 to {MOST_DELAY:,}, not "
                f"{self.delay!r}. With 1, a round's outcomes are known when the next is forecast."
            )
        share("delta", self.delta)

    def check_unchanged(self, loss: Any, delay: Any, delta: Any, quantile: Any) -> None:
        """The record and its certificate hold for one choice of these. None is no change."""
        levels = None if quantile is None else tuple(np.ravel(quantile).tolist())
        for name, given, fixed in (
            ("loss", loss, self.scoring.name),
            ("delay", delay, self.delay),
            ("delta", delta, self.delta),
            ("quantile", levels, self.scoring.levels),
        ):
            if given not in (None, fixed):
                raise InputError(
                    f"The {name} has been {fixed!r} so far, and cannot become {given!r}. Start "
                    "anew to change it."
                )

    def usable_from(self, due: Floats) -> Floats:
        """The earliest time of a round that may use the outcomes for these dates."""
        return np.nextafter(due, np.inf) if self.reported_late else due
