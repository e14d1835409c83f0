"""The rows that have been forecast, kept until they have been both learnt from and scored."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from pacblend._online.memory import KEPT, padded
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True)
class HeldRows:
    """In order of round, and within one in an order that their table's does not affect."""

    number: Ints  # of the round, from 0
    time: Floats
    due: Floats  # minus infinity if only the delay says when the outcome may be used
    slot: Ints  # tells apart a round's rows if no series does: an id's hash, or else a place
    cell: Ints
    y: Floats
    forecasts: Floats  # (rows, terms, models)
    baseline: Floats  # (rows, terms)
    kept: Floats  # (rows, terms, KEPT)
    issued: Floats  # (rows, terms)
    learnt: Array
    scored: Array
    weight: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if len(self.weight) != len(self.y):
            object.__setattr__(self, "weight", np.ones(len(self.y)))

    @classmethod
    def blank(cls, rows: int, terms: int) -> "HeldRows":
        return cls(
            number=np.zeros(rows, np.intp),
            time=np.zeros(rows),
            due=np.full(rows, -np.inf),
            slot=np.zeros(rows, np.intp),
            cell=np.zeros(rows, np.intp),
            y=np.full(rows, np.nan),
            forecasts=np.zeros((rows, terms, 0)),
            baseline=np.full((rows, terms), np.nan),
            kept=np.zeros((rows, terms, KEPT)),
            issued=np.zeros((rows, terms)),
            learnt=np.zeros(rows, bool),
            scored=np.zeros(rows, bool),
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def known(self) -> Array:
        return ~np.isnan(self.y)

    def _arrays(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def take(self, rows: Array | slice) -> "HeldRows":
        return HeldRows(**{name: array[rows] for name, array in self._arrays().items()})

    def widened(self, models: int) -> "HeldRows":
        shape = (*self.forecasts.shape[:2], models)
        return replace(self, forecasts=padded(self.forecasts, *shape, fill=np.nan))

    def followed_by(self, later: "HeldRows") -> "HeldRows":
        others = later._arrays()
        return HeldRows(**{k: np.concatenate([v, others[k]]) for k, v in self._arrays().items()})
