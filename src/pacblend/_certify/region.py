"""How δ is divided, how many units are set aside, and the coverage that the others then have."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from pacblend._certify.budget import Budget
from pacblend._certify.cuts import SINGLE_CUTS, Cuts
from pacblend._data.task import Task
from pacblend._engine.extremes import EXCESS, LOSS
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._statements import Certificate
from pacblend._text import counted, percent_down
from pacblend._types import Floats, Ints

COVERAGE_SHARE = 1 / 4  # of δ, spent on coverages below 1


@dataclass(frozen=True)
class Claim:
    """What is to be claimed, fixed before any row is read."""

    delta: float = 0.05
    coverage: float | None = None
    unit: str = "row"
    usual_coverage: float = 0.995  # with none asked for, only the first unit may cost more

    def shared_among(self, count: int) -> "Claim":
        """What each of this many fits may claim, if all their statements are to hold together."""
        return replace(self, delta=Budget(self.delta, {"one": 1, "rest": count - 1}).spend("one"))

    def sets_aside(self, loss: Loss) -> bool:
        """Whether the bound is on a share of the rows only."""
        return loss.largest is None or (self.coverage is not None and self.coverage < 1)

    def budget(self, coverages: tuple[str, ...], bounds: tuple[str, ...]) -> Budget:
        """δ in even parts for these coverages, and for these bounds."""
        shares = {name: COVERAGE_SHARE / len(coverages) for name in coverages}
        return Budget(
            self.delta, shares | dict.fromkeys(bounds, (1 - COVERAGE_SHARE) / len(bounds))
        )

    def aside(self, loss: Loss, units: int) -> int:
        """How many units a lone bound sets aside. A coverage that is out of reach is refused."""
        if not self.sets_aside(loss):
            return 0
        level = self.budget(("coverage",), ("risk",)).level("coverage")
        count = self._most(units, level)
        if self.coverage is not None and count == 0:
            needed = math.ceil(math.log(level) / math.log(self.coverage))
            most = percent_down(_covered(1, units, level))
            raise InputError(
                f"A coverage of {self.coverage} cannot be certified from "
                f"{counted(units, self.unit)}: the most is {most}. Ask for less, bring at least "
                f"{counted(needed, self.unit)}, or declare the target's range for full coverage."
            )
        return count

    def _most(self, units: int, level: float) -> int:
        """The most units that still reach the coverage asked for, or else the usual one."""
        wanted = self.coverage or self.usual_coverage
        counts = range(1, 1 + (units if self.coverage else min(units, SINGLE_CUTS)))
        count = bisect_left(counts, True, key=lambda k: not _reaches(wanted, k, units, level))
        return count if self.coverage else max(1, count)

    def everywhere(self, loss: Loss, units: int, *bounds: str) -> "Region":
        """All the rows, for a loss that has a largest value."""
        assert loss.largest is not None
        caps = np.array([loss.largest])
        return Region(self, loss, units, np.empty(0, int), caps, 1.0, self.budget((), bounds))

    def regions(
        self,
        loss: Loss,
        units: int,
        cut: Callable[[int, int], Cuts],
        *bounds: str,
        shared: bool = False,
    ) -> tuple["Region", "Region"]:
        """Where these bounds hold together: the risk's region, and the gain's.

        ``cut`` takes a side and a count. The gain's first cut may be the risk's, so its own region
        takes two. It has the risk's if ``shared``, or if the coverage asked for leaves no room.
        """
        if not self.sets_aside(loss):
            return (self.everywhere(loss, units, *bounds),) * 2

        def region(part: str, side: int, count: int) -> Region:
            covered = _covered(count, units, budget.spend(part))
            return Region(self, loss, units, *cut(side, count), covered, budget, side)

        if "gain" in bounds and units > 2 and not shared:
            budget = self.budget(("coverage", "gain's coverage"), bounds)
            count = self._most(units, budget.level("coverage"))
            if count > 1 or self.coverage is None:
                own = region("gain's coverage", EXCESS, max(2, count))
                return region("coverage", LOSS, count), own
        budget = self.budget(("coverage",), bounds)
        return (region("coverage", LOSS, self.aside(loss, units)),) * 2


def _reaches(share: float, aside: int, units: int, level: float) -> bool:
    return bool(betainc(units + 1 - aside, aside, share) <= level)


def _covered(aside: int, units: int, level: float) -> float:
    """By bisection from below: SciPy's inverse of this tail can be unsafe at large n."""
    steps = range(1, 2**52)
    found = bisect_left(steps, True, key=lambda k: not _reaches(k / 2**52, aside, units, level))
    return found / 2**52


@dataclass(frozen=True, eq=False)
class Region:
    """The rows that a statement is about: all of them, or those that rank below some cuts."""

    claim: Claim
    loss: Loss
    units: int
    aside: Ints  # the numbers of the units that made the cuts, sorted
    caps: Floats  # each model's largest value there, or one for all
    coverage: float
    budget: Budget  # with the bounds' parts still to spend
    side: int = LOSS  # what the caps are on

    @property
    def kept(self) -> int:
        return self.units - len(self.aside)

    def cap(self, weights: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """The largest value there of each blend in (..., columns) of simplex weights."""
        if self.caps.min() == self.caps.max():
            return np.full(weights.shape[:-1], self.caps[0])
        if self.loss.quadratic and self.side == LOSS:
            return np.square(weights @ np.sqrt(self.caps[columns]))
        return weights @ self.caps[columns]

    def certificate(
        self, upper: float, cap: float, basis: str, assumptions: tuple[str, ...]
    ) -> Certificate:
        """The statement for a bound on the mean loss of a predictor with this cap."""
        return Certificate(
            upper=min(cap, self.loss.blend_factor * upper),
            delta=self.claim.delta,
            coverage=self.coverage,
            loss=self.loss.name,
            trivial=cap,
            rows=self.units,
            basis=basis,
            assumptions=assumptions,
            unit=self.claim.unit,
        )


def assumptions(task: Task, unit: str, *more: str) -> tuple[str, ...]:
    stated = [
        f"The {unit}s are independent draws from the same population as new {unit}s, and no model "
        "was trained or tuned on them.",
        *more,
    ]
    if unit == "group":
        stated.append("A group's loss is the mean over its rows, so every group counts the same.")
    stated += task.loss.assumptions()
    if task.absent:
        stated.append(
            "An absent prediction is filled with the row's mean of the others, and models are "
            "absent on new rows in the same way as on these."
        )
    return tuple(stated)


def bounds_for(task: Task, *first: str) -> tuple[str, ...]:
    """These bounds and, if there is a baseline, the gain's."""
    return first if task.baseline_name is None else (*first, "gain")
