"""The base of every pass over the rows, and running one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, TypeVar

from pacblend._errors import InputError
from pacblend._progressive.audit import Audit, checks, target_checks
from pacblend._progressive.job import BadCellsError, Folded, Job
from pacblend._progressive.sources import Batch, Source
from pacblend._types import Floats

GRAM_MODELS = 512  # up to here each fold keeps a whole Gram matrix: 67 MB in all


class Pass(ABC):
    """A mergeable summary of folded batches."""

    by_fold: ClassVar[bool] = True
    validate = False  # set for the first pass
    verify = False  # set if the source could change between passes
    blends: Floats | None = None  # by fold; set by a pass that needs no single model's terms

    def __init__(self, job: Job) -> None:
        self.job, self.units, self.checksum = job, 0, 0

    def batch_rows(self, width: int) -> int:
        """Enough rows for BLAS to be busy on each fold, and few enough to stay in cache."""
        if self.by_fold and width <= GRAM_MODELS:
            return min(16_384, max(8_192, 1_600_000 // width))
        return max(1, min(16_384, 500_000 // width))

    def add(self, batch: Batch) -> None:
        if self.validate:
            # Folding notices cells that are not finite, and nothing else is asked of plain numbers.
            plain = not self.job.loss.probabilities and batch.baseline is None
            found = target_checks(self.job, batch.y) if plain else checks(self.job, batch)
            if any(check.failed.any() for check in found):
                raise BadCellsError
        folded = self.job.fold(batch, self.by_fold, None if self.verify else self.blends)
        self.units += batch.units
        if self.verify:
            self.checksum += folded.checksum()
        self.take(folded)

    def merge(self, later: Self) -> Self:
        self.units += later.units
        self.checksum += later.checksum
        self.absorb(later)
        return self

    @abstractmethod
    def take(self, folded: Folded) -> None: ...

    @abstractmethod
    def absorb(self, later: Self) -> None: ...


P = TypeVar("P", bound=Pass)


def run_pass(source: Source, job: Job, start: Callable[[Job], P]) -> P:
    """Summarise all the rows, refusing bad cells and rows that differ from the first pass's."""
    first = source.checksum is None
    try:
        summary = source.reduce(partial(_begin, start, job, first, source.may_change))
    except BadCellsError:
        refuse_bad_cells(source, job)
        raise _changed() from None
    if first:
        source.units, source.checksum = summary.units, summary.checksum % 2**64
    if (source.units, source.checksum) != (summary.units, summary.checksum % 2**64):
        raise _changed()
    if not summary.units:
        raise InputError("The table has no rows.")
    return summary


def refuse_bad_cells(source: Source, job: Job) -> None:
    source.reduce(partial(Audit, job)).refuse()


def _begin(start: Callable[[Job], P], job: Job, validate: bool, verify: bool) -> P:
    summary = start(job)
    summary.validate, summary.verify = validate, verify
    return summary


def _changed() -> InputError:
    return InputError(
        "The rows changed between two passes over them, so nothing can be certified. Fit on a copy "
        "that stays the same each time it is read."
    )
