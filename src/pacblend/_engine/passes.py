"""The base of every pass over the rows, and running one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np

from pacblend._data.checks import checks, refuse_bad_cells, target_checks
from pacblend._data.sources import GRAM_MODELS, Batch, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import BadCellsError, Bucketed, into_buckets
from pacblend._engine.residuals import Room, Wanted
from pacblend._errors import InputError
from pacblend._types import Floats, Ints


class Pass(ABC):
    """A mergeable summary of bucketed batches."""

    by_bucket: ClassVar[bool] = True
    validate = False  # set for the first pass
    verify = False  # set if the source could change between passes
    blends: Floats | None = None  # by bucket; set by a pass that needs no single model's terms
    models: Ints | None = None  # with blends: the only ones that it looks at, if not all

    def __init__(self, task: Task) -> None:
        self.task, self.units, self.room = task, 0, Room()
        self.checksums = np.zeros(len(task.names) + 2, np.uint64)

    def batch_rows(self, width: int) -> int:
        """Enough rows for BLAS to be busy on each bucket, and few enough to stay in cache."""
        if self.by_bucket and width <= GRAM_MODELS:
            return min(65_536, max(8_192, 1_600_000 // width))
        return max(1, min(16_000, 500_000 // width))

    def floors(self) -> Floats | None:
        """Each model's least loss that this pass wants to hear of, if a kernel may look out."""
        return None

    def add(self, batch: Batch) -> None:
        if self.validate:
            # Bucketing notices cells that are not finite, and plain numbers need no more.
            plain = not self.task.loss.probabilities and batch.baseline is None
            found = target_checks(self.task, batch.y) if plain else checks(self.task, batch)
            if any(check.failed.any() for check in found):
                raise BadCellsError
        wanted = Wanted(self.blends, self.models, self.floors(), self.verify)
        bucketed = into_buckets(self.task, batch, self.by_bucket, wanted, self.room)
        self.units += batch.units
        if self.verify:
            self.checksums += bucketed.checksums()
        self.take(bucketed)

    def merge(self, later: Self) -> Self:
        self.units += later.units
        self.checksums += later.checksums
        self.absorb(later)
        return self

    @abstractmethod
    def take(self, bucketed: Bucketed) -> None: ...

    @abstractmethod
    def absorb(self, later: Self) -> None: ...


P = TypeVar("P", bound=Pass)


def run_pass(
    source: Source, task: Task, start: Callable[[Task], P], models: Ints | None = None
) -> P:
    """Summarise all the rows, refusing bad cells and rows that differ from the first pass's.

    A later pass may name the only ``models`` that it looks at. The others may then be left unread.
    """
    first = source.checksums is None
    try:
        begin = partial(_begin, start, task, first, source.may_change, models)
        summary = source.reduce(begin, models)
    except BadCellsError:
        refuse_bad_cells(source, task)
        raise _changed() from None
    summary.room = Room()
    if source.checksums is None:
        source.units, source.checksums = summary.units, summary.checksums
    read = slice(None) if models is None else np.r_[models, -2, -1]
    if source.units != summary.units or (source.checksums != summary.checksums)[read].any():
        raise _changed()
    if not summary.units:
        raise InputError("The table has no rows.")
    return summary


def _begin(
    start: Callable[[Task], P], task: Task, validate: bool, verify: bool, models: Ints | None
) -> P:
    summary = start(task)
    summary.validate, summary.verify, summary.models = validate, verify, models
    return summary


def _changed() -> InputError:
    return InputError(
        "The rows changed between two passes over them, so nothing can be certified. Fit on a copy "
        "that stays the same each time it is read."
    )
