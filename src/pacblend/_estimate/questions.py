"""What a user may ask of the estimate, beyond the risk and the improvement."""

from dataclasses import dataclass, replace
from typing import Self

from pacblend._predictors import EVEN
from pacblend._types import Array, Ints

MOST_SEGMENTS = 200


@dataclass(frozen=True, eq=False)
class Segments:
    column: str
    names: tuple[str, ...]
    of_rows: Ints  # a place in ``names`` for each row of the table


@dataclass(frozen=True, eq=False)
class Questions:
    metrics: tuple[str, ...] = ()
    segments: Segments | None = None
    thresholds: tuple[float, float] = (EVEN, EVEN)  # of the blend and of its rival
    tune: str | None = None  # a metric that is to choose them instead

    def for_rows(self, rows: Array | None) -> Self:
        """For a table of these rows, given by place or as a mask."""
        if self.segments is None or rows is None:
            return self
        return replace(self, segments=replace(self.segments, of_rows=self.segments.of_rows[rows]))
