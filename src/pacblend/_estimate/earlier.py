"""The first rows of a table as a table of their own, whether it is in memory or streams."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._data.sources import ArraySource, Batch, S, Source
from pacblend._types import Ints


def earlier(data: Dataset, units: int) -> Dataset:
    if isinstance(data.source, ArraySource):
        return data.select(np.arange(data.rows.units) < units)
    return replace(data, source=_FirstRows(data.source, units))


class _FirstRows(Source):
    def __init__(self, whole: Source, units: int) -> None:
        super().__init__([], units, whole.cells)
        self.whole, self.end, self.threads = whole, units, whole.threads

    def reduce(self, start: Callable[[], S], models: Ints | None = None) -> S:
        return self.whole.reduce(partial(_until, start, self.end), models).summary


@dataclass
class _Until:
    summary: Any
    end: int

    def batch_rows(self, width: int) -> int:
        return self.summary.batch_rows(width)

    def add(self, batch: Batch) -> None:
        if batch.start + batch.units <= self.end:
            self.summary.add(batch)
        elif batch.start < self.end:
            early = np.arange(batch.units) < self.end - batch.start
            self.summary.add(replace(batch.select(early), start=batch.start))

    def merge(self, later: Self) -> Self:
        self.summary = self.summary.merge(later.summary)
        return self


def _until(start: Callable[[], Any], end: int) -> _Until:
    return _Until(start(), end)
