"""Setting units aside one at a time, so that each model has a cap of its own on the others.

Each cut is chosen from the units set aside before it and from nothing else, which is all that the
proof in docs/theory/certificates.md asks of it.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.bucketed import Rank
from pacblend._engine.extremes import EXCESS, LOSS, Extremes, Found, Highest, Step
from pacblend._engine.hashing import BUCKETS, bucket_labels, tie_breaks
from pacblend._engine.passes import run_pass
from pacblend._types import Floats, Ints

SINGLE_CUTS = 8  # any further units are set aside together, in one more pass
_SHRINKAGE, _PRIOR_UNITS = 0.6, 4  # keep a model that was lucky from deciding the next cut
_WIDEST = 1e60  # of one scale to another, so that no score underflows
_LEAST_EXCESS = 1e-3  # of the usual excess: a cap below this would only misplace the stakes


class Cuts(NamedTuple):
    numbers: Ints  # of the units set aside, sorted
    caps: Floats  # each model's largest value on any unit that ranks below every cut
    losses: Floats  # and its largest loss there


@dataclass(frozen=True, eq=False)
class Cutter:
    """Makes a table's cuts. The first is by the largest loss of any model, on either side."""

    source: Source
    task: Task
    extremes: Extremes | None  # None if nothing is set aside
    by_model: bool = True  # False gives every model the same cap
    both_sides: bool = False  # whether the cuts on the excess are to lower the caps on the loss too

    @property
    def seed(self) -> int:
        return self.task.seed

    @property
    def weights(self) -> Floats | None:
        return self.source.unit_weights

    @cached_property
    def _first(self) -> Found:
        assert self.extremes is not None
        return self.extremes.answer(Step(LOSS, np.ones(len(self.task.names)), 1, np.empty(0, int)))

    @property
    def first(self) -> Rank | None:
        """The only cut that stages may see."""
        if self.extremes is None:
            return None
        return Rank(self._first.score, int(tie_breaks(self.seed, self._first.numbers)[0]))

    @property
    def first_unit(self) -> Ints:
        """Its number, if there is one."""
        return np.empty(0, dtype=np.intp) if self.extremes is None else self._first.numbers

    def later(self, numbers: Ints) -> Floats:
        """How many of these units each bucket has, leaving out the first cut's."""
        others = numbers[numbers != self._first.numbers[0]] if len(numbers) else numbers
        return np.bincount(bucket_labels(self.seed, others), minlength=BUCKETS).astype(np.float64)

    def __call__(self, side: int, count: int) -> Cuts:
        taken, seen = self._first.numbers, [self._first.values]
        caps = losses = np.full(len(self.task.names), self._first.score)  # excess ≤ loss
        on_loss = count if side == LOSS else (count + 3) // 3 * self.both_sides
        while len(taken) < count:
            scales = scales_from(np.array(seen)[:, LOSS]) if self.by_model else np.ones(len(caps))
            singly = self.by_model and len(taken) < SINGLE_CUTS
            cut, end = (LOSS, on_loss) if len(taken) < on_loss else (side, count)
            found = self._answer(Step(cut, scales, 1 if singly else end - len(taken), taken))
            with np.errstate(over="ignore"):
                caps = np.minimum(caps, found.score * scales)
            losses = caps if cut == LOSS else losses
            taken = np.append(taken, found.numbers)
            seen += [found.values] * singly
        if side == EXCESS:
            caps = excess_caps(caps, np.array(seen)[:, EXCESS])
        return Cuts(np.sort(taken), caps, losses)

    def _answer(self, step: Step) -> Found:
        if self.extremes and len(step.taken) + step.count <= self.extremes.depth:
            return self.extremes.answer(step)
        return run_pass(self.source, self.task, partial(Highest, step=step)).answer()


def scales_from(losses: Floats) -> Floats:
    """How large each model's losses tend to be, from (units, models) of them. The least is 1.

    Each unit has the same say, so one blow-up does not excuse a model from all later cuts.
    """
    totals = losses.sum(axis=1, keepdims=True)
    shares = (losses / np.where(totals > 0, totals, 1)).sum(axis=0)
    if not shares.any():
        return np.ones(len(shares))
    usual = np.quantile(shares[shares > 0], 0.25, method="lower")
    shares += (_SHRINKAGE + _PRIOR_UNITS / len(losses)) * usual
    shares = np.maximum(shares, shares.max() / _WIDEST)
    return shares / shares.min()


def excess_caps(caps: Floats, seen: Floats) -> Floats:
    """Caps on an excess can be 0 or below, and stakes need a scale. Raising a cap is safe."""
    sizes = np.abs(seen[seen != 0])
    usual = np.quantile(sizes, 0.5, method="lower") if len(sizes) else 0.0
    return np.maximum(caps, _LEAST_EXCESS * usual)


@dataclass(frozen=True, eq=False)
class SingleCutter:
    """The cuts for one predictor, by its own values."""

    seed: int
    sides: Floats  # (sides, units)
    weights: Floats | None = None

    def __call__(self, side: int, count: int) -> Cuts:
        values = self.sides[side]
        numbers = np.lexsort((tie_breaks(self.seed, np.arange(len(values))), values))[-count:]
        caps = values[numbers[:1]]
        if side == EXCESS:
            caps = excess_caps(caps, values[numbers])
        return Cuts(np.sort(numbers), caps, caps if side == LOSS else np.full(1, np.inf))


Cutting = Cutter | SingleCutter
