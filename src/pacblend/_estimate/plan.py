"""Which block each row is in, and what predicts it without having seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from pacblend._certify.staged import Staged
from pacblend._combiners.calibration import judged_alone
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import BUCKETS
from pacblend._engine.passes import Pass
from pacblend._engine.summaries import GramsAndRisks
from pacblend._predictors import Predictor
from pacblend._stages.fitted import Stages
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Blocks:
    """A block for each unit: by its bucket or, failing that, by its number in the table."""

    count: int
    by_bucket: Ints | None = None
    by_number: Callable[[Ints], Ints] | None = None

    @classmethod
    def at_random(cls, count: int) -> Self:
        return cls(count, by_bucket=np.arange(BUCKETS) % count)

    @classmethod
    def in_time(cls, starts: Ints) -> Self:
        """Runs of units; all but the first begin at ``starts``."""
        period: Any = partial(np.searchsorted, starts, side="right")
        return cls(len(starts) + 1, by_number=period)

    def of_units(self, numbers: Ints, buckets: Array) -> Ints:
        if self.by_bucket is not None:
            return self.by_bucket.take(buckets)
        assert self.by_number is not None
        return self.by_number(numbers)

    def of_rows(self, bucketed: Bucketed) -> Ints:
        """In the order of the batch."""
        batch, blocks = bucketed.batch, np.empty_like(bucketed.units)
        blocks[bucketed.units] = self.of_units(batch.start + bucketed.units, bucketed.buckets)
        return blocks if batch.sizes is None else blocks.repeat(batch.sizes)


@dataclass(frozen=True, eq=False)
class Plan:
    blocks: Blocks
    predictors: Sequence[Predictor]  # for each block
    picks: Ints  # for each block, the best single model on the rows that its predictor saw
    best: int  # the model that a user would ship instead
    risks: Floats  # of each model, on the units that count
    first: int = 0  # earlier units do not count: nothing came before them to predict from
    forward: bool = False  # a block's predictor saw the earlier blocks only
    plain_total: float | None = None  # the plain mean's loss, where Gram matrices give it


def row_weights(batch: Batch) -> Floats:
    """What each row counts for in a risk: its own weight, times its share of its group."""
    weights = np.ones(len(batch.y)) if batch.weights is None else batch.weights.copy()
    return weights if batch.sizes is None else weights / batch.sizes.repeat(batch.sizes)


def plan_of_stages(staged: Staged) -> Plan:
    """A block is the buckets that come last in one order, whose earlier stages then predict it."""
    fitter, risks, totals = staged.fitter, staged.risks(), staged.totals()
    last_in = staged.candidates[0].schedule.last_in()
    orders, by_bucket = np.unique(last_in, return_inverse=True)
    rivals: dict[int, Stages | None] = {}  # by order of theirs; each spans one or more blocks
    predictors, picks = [], []
    for order in orders:
        hidden, unseen = last_in == order, None
        if len(staged.eligible) > 1:
            wider = staged.candidates[1].schedule.last_in()
            if (theirs := int(wider[hidden][0])) not in rivals:
                rivals[theirs] = staged.other_than_first(wider == theirs, theirs)
            unseen = rivals[theirs]
        predictors.append((unseen or staged.blind_to(hidden, order, 0)).predictor(fitter.counts))
        picks.append(totals[~hidden].sum(axis=0).argmin())
    blocks, plain = Blocks(len(orders), by_bucket), None
    by_gram = staged.task.loss.squared_residual and not staged.task.scores
    if by_gram and isinstance(staged.measured, GramsAndRisks):
        plain = max(0.0, float(staged.measured.complete().sum(axis=0).mean()))
    return Plan(blocks, predictors, np.array(picks), int(risks.argmin()), risks, plain_total=plain)


class BlockTotals(Pass):
    """Each model's total loss in each block, and the blocks' weights."""

    def __init__(self, task: Task, blocks: Blocks) -> None:
        super().__init__(task)
        self.blocks = blocks
        self.totals, self.masses = np.zeros((blocks.count, len(task.names))), np.zeros(blocks.count)

    def take(self, bucketed: Bucketed) -> None:
        inside = (
            np.arange(self.blocks.count)[:, None] == self.blocks.of_rows(bucketed)[bucketed.rows]
        )
        shares = inside * row_weights(bucketed.batch)[bucketed.rows]
        terms = bucketed.terms
        if self.task.scores:
            cells = judged_alone(self.task, bucketed.batch.predictions)[bucketed.rows]
            terms = self.task.loss.terms(cells, bucketed.y)
        self.totals += shares @ self.task.loss.value(terms)
        self.masses += shares.sum(axis=1)

    def absorb(self, later: Self) -> None:
        self.totals += later.totals
        self.masses += later.masses
