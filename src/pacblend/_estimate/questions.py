"""What a user may ask of the estimate, beyond the risk and the improvement."""

from dataclasses import dataclass, replace
from typing import Self

from pacblend._data.dataset import Dataset
from pacblend._predictors import EVEN
from pacblend._types import Array, Ints


@dataclass(frozen=True, eq=False)
class Segments:
    column: str
    names: tuple[str, ...]
    of_rows: Ints  # a place in ``names`` for each row of the table


@dataclass(frozen=True, eq=False)
class Questions:
    metrics: tuple[str, ...] = ()
    segments: tuple[Segments, ...] = ()
    thresholds: tuple[float, float] = (EVEN, EVEN)  # of the blend and of its rival
    tune: str | None = None  # a metric that is to choose them instead

    def for_rows(self, rows: Array) -> Self:
        """For a table of these rows, given by place or as a mask."""
        moved = (replace(own, of_rows=own.of_rows[rows]) for own in self.segments)
        return replace(self, segments=tuple(moved))

    def about(self, data: Dataset) -> Self:
        """For the rows as the door left them, with the folds as segments if they are known."""
        asked = self if data.order is None else self.for_rows(data.order)
        if not data.sampling.folds or any(own.column == "fold" for own in self.segments):
            return asked
        assert data.rows.folds is not None
        folds = Segments("fold", data.sampling.folds, data.rows.folds)
        return replace(asked, segments=(folds, *asked.segments))


NO_MORE = Questions()
