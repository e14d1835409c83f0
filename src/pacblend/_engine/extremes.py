"""The units on which models do worst, kept in a space that does not grow with the table.

A *side* is what is measured on a unit, for each model: its loss, or its loss minus the baseline's.
Units are ranked by a value and then by a hash of their number, so no two of them tie.
"""

from typing import NamedTuple, Self

import numpy as np

from pacblend._data.sources import GRAM_MODELS
from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed
from pacblend._engine.hashing import tie_breaks
from pacblend._engine.passes import Pass
from pacblend._types import Floats, Ints

LOSS, EXCESS = 0, 1


class Step(NamedTuple):
    """The ``count`` highest units bar those ``taken``, by their largest value over its scale."""

    side: int
    scales: Floats  # one for each model
    count: int  # type: ignore[assignment]
    taken: Ints


class Found(NamedTuple):
    numbers: Ints
    score: float  # the least of theirs
    values: Floats  # (sides, models), if there is only one unit


class Leaders:
    """The units that are among the ``depth`` highest in any column of their keys."""

    def __init__(self, seed: int, depth: int, columns: int) -> None:
        self.seed, self.depth = seed, depth
        self.floors = np.full(columns, -np.inf)  # a unit below all of these cannot be one
        self.pieces: list[tuple[Ints, Floats, Floats]] = []
        self.room, self.settled = 0, False

    def add(self, numbers: Ints, keys: Floats, values: Floats) -> None:
        self.pieces.append((numbers, keys, values))
        self.room, self.settled = self.room - len(numbers), False
        if self.room < 0:
            self.settle()

    def merge(self, later: Self) -> None:
        for piece in later.pieces:
            self.add(*piece)

    def settle(self) -> tuple[Ints, Floats, Floats]:
        """Forget all but the leaders. They come with the highest tie-break first."""
        if self.settled:
            return self.pieces[0]
        numbers, keys, values = map(np.concatenate, zip(*self.pieces, strict=True))
        order = np.argsort(tie_breaks(self.seed, numbers))[::-1]
        if len(order) >= self.depth:
            ordered = keys[order]
            floors = np.partition(ordered.T.copy(), -self.depth, axis=1)[:, -self.depth]
            leading = ordered >= floors
            if np.count_nonzero(leading) > self.depth * len(floors):  # some tie at a floor
                level = ordered == floors
                places = self.depth - (ordered > floors).sum(axis=0)
                leading &= ~level | (level.cumsum(axis=0) <= places)
            order, self.floors = order[leading.any(axis=1)], np.maximum(self.floors, floors)
        self.pieces, self.room = [(numbers[order], keys[order], values[order])], len(order)
        self.settled = True
        return self.pieces[0]


class Extremes:
    """Enough units to answer any steps that take at most ``depth`` of them in all.

    A unit that a step takes is the highest that is left for some model, so it is among that model's
    ``depth`` highest. That may be depth × models units, so a wide table keeps only the highest.
    """

    def __init__(self, task: Task, depth: int) -> None:
        by_model = depth > 1 and len(task.names) <= GRAM_MODELS
        self.sides = 1 if task.baseline_name is None else 2
        self.depth, self.by_model = depth if by_model else 1, by_model
        columns = self.sides * len(task.names) if by_model else 1
        self.leaders = Leaders(task.seed, self.depth, columns)

    def add(self, bucketed: Bucketed) -> None:
        if not self.by_model:
            units = np.flatnonzero(bucketed.scores == bucketed.scores.max())
            keys = bucketed.scores[units, None]
            self.leaders.add(bucketed.numbers(units), keys, bucketed.values(units))
            return
        # Short runs first, so that there are floors to spare the later units a closer look.
        start, count = 0, len(bucketed.units)
        while start < count:
            known = self.leaders.floors[0] > -np.inf and not start
            end = count if known else min(count, max(32 * self.depth, 8 * start))
            floors = self.leaders.floors.reshape(self.sides, -1)
            if bucketed.reached is None or bucketed.weights is not None:
                units = bucketed.reaching(floors, start, end)
            else:
                units = np.flatnonzero(bucketed.reached)
            values = bucketed.values(units)
            keys = values.reshape(len(units), floors.size)
            self.leaders.add(bucketed.numbers(units), keys, values[:, :0])
            start = end

    def merge(self, later: Self) -> None:
        self.leaders.merge(later.leaders)

    def peaks(self, aside: Ints) -> Floats | None:
        """Losses that each model is known to reach on the units that are not set ``aside``."""
        if not self.by_model:
            return None
        numbers, keys, _ = self.leaders.settle()
        losses = keys.reshape(len(keys), self.sides, -1)[:, LOSS]
        return losses[~np.isin(numbers, aside)].max(axis=0, initial=0)

    def answer(self, step: Step) -> Found:
        numbers, keys, values = self.leaders.settle()
        if self.by_model:
            values = keys.reshape(len(keys), self.sides, -1)
        left = np.flatnonzero(~np.isin(numbers, step.taken))
        scores = (values[left, step.side] / step.scales).max(axis=1)
        best = np.argsort(-scores, kind="stable")[: step.count]
        return Found(numbers[left[best]], float(scores[best[-1]]), values[left[best[0]]])


class Highest(Pass):
    """A pass for a step that `Extremes` cannot answer."""

    by_bucket = False

    def __init__(self, task: Task, step: Step) -> None:
        super().__init__(task)
        self.step, self.leaders = step, Leaders(task.seed, step.count, 1)

    def take(self, bucketed: Bucketed) -> None:
        side, scales, count, taken = self.step
        floors = np.full((side + 1, len(scales)), np.inf)
        with np.errstate(over="ignore"):
            floors[side] = self.leaders.floors * scales
        floors[side] *= 1 - 1e-12 * np.sign(floors[side])  # lower than rounding can reach
        units = bucketed.reaching(floors, 0, len(bucketed.units))
        units = units[~np.isin(bucketed.numbers(units), taken)]
        values = bucketed.values(units)
        scores = (values[:, side] / scales).max(axis=1, keepdims=True)
        self.leaders.add(
            bucketed.numbers(units), scores, values if count == 1 else values[:, :0].copy()
        )

    def absorb(self, later: Self) -> None:
        self.leaders.merge(later.leaders)

    def answer(self) -> Found:
        numbers, scores, values = self.leaders.settle()
        return Found(numbers, float(scores.min()), values[0])
