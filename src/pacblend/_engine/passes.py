"""The base of every pass over the rows, and running one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, TypeVar

from pacblend._data.checks import checks, refuse_bad_cells, target_checks
from pacblend._data.sources import GRAM_MODELS, Batch, Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import BadCellsError, Bucketed, Room, into_buckets
from pacblend._errors import InputError
from pacblend._types import Floats


class Pass(ABC):
    """A mergeable summary of bucketed batches."""

    by_bucket: ClassVar[bool] = True
    validate = False  # set for the first pass
    verify = False  # set if the source could change between passes
    blends: Floats | None = None  # by bucket; set by a pass that needs no single model's terms

    def __init__(self, task: Task) -> None:
        self.task, self.units, self.checksum = task, 0, 0
        self.room = Room()

    def batch_rows(self, width: int) -> int:
        """Enough rows for BLAS to be busy on each bucket, and few enough to stay in cache."""
        if self.by_bucket and width <= GRAM_MODELS:
            return min(16_000, max(8_192, 1_600_000 // width))
        return max(1, min(16_000, 500_000 // width))

    def floors(self) -> Floats | None:
        """Each model's least loss that this pass wants to hear of, if a kernel may look out."""
        return None

    def add(self, batch: Batch) -> None:
        if self.validate:
            # Bucketing notices cells that are not finite, and nothing else is asked of plain numbers.
            plain = not self.task.loss.probabilities and batch.baseline is None
            found = target_checks(self.task, batch.y) if plain else checks(self.task, batch)
            if any(check.failed.any() for check in found):
                raise BadCellsError
        bucketed = into_buckets(
            self.task,
            batch,
            self.by_bucket,
            None if self.verify else self.blends,
            self.room,
            self.floors(),
        )
        self.units += batch.units
        if self.verify:
            self.checksum += bucketed.checksum()
        self.take(bucketed)

    def merge(self, later: Self) -> Self:
        self.units += later.units
        self.checksum += later.checksum
        self.absorb(later)
        return self

    @abstractmethod
    def take(self, bucketed: Bucketed) -> None: ...

    @abstractmethod
    def absorb(self, later: Self) -> None: ...


P = TypeVar("P", bound=Pass)


def run_pass(source: Source, task: Task, start: Callable[[Task], P]) -> P:
    """Summarise all the rows, refusing bad cells and rows that differ from the first pass's."""
    first = source.checksum is None
    try:
        summary = source.reduce(partial(_begin, start, task, first, source.may_change))
    except BadCellsError:
        refuse_bad_cells(source, task)
        raise _changed() from None
    summary.room = Room()
    if first:
        source.units, source.checksum = summary.units, summary.checksum % 2**64
    if (source.units, source.checksum) != (summary.units, summary.checksum % 2**64):
        raise _changed()
    if not summary.units:
        raise InputError("The table has no rows.")
    return summary


def _begin(start: Callable[[Task], P], task: Task, validate: bool, verify: bool) -> P:
    summary = start(task)
    summary.validate, summary.verify = validate, verify
    return summary


def _changed() -> InputError:
    return InputError(
        "The rows changed between two passes over them, so nothing can be certified. Fit on a copy "
        "that stays the same each time it is read."
    )
