"""From a histogram of losses to a bound, and from the units set aside to a coverage."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

from scipy.special import betainc

from pacblend._certify.budget import Budget
from pacblend._data.task import Task
from pacblend._engine.bucketed import Rank
from pacblend._engine.histogram import Histogram
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._statements import Certificate, Gain
from pacblend._text import counted, percent_down
from pacblend._types import Floats
from pacblend.bounds._wealth import default_stakes, log_growth, wealth_bound

COVERAGE_SHARE = 1 / 5  # of δ, spent on the coverage when it is below 1
_MOST_ROWS = 1e15


@dataclass(frozen=True)
class Claim:
    """What is to be claimed, fixed before any row is read."""

    delta: float = 0.05
    coverage: float | None = None
    unit: str = "row"

    def shared_among(self, count: int) -> "Claim":
        """What each of this many fits may claim, if all their statements are to hold together."""
        return replace(self, delta=Budget(self.delta, {"one": 1, "rest": count - 1}).spend("one"))

    def sets_aside(self, loss: Loss) -> bool:
        """Whether the bound is on a share of the rows only."""
        return loss.largest is None or (self.coverage is not None and self.coverage < 1)

    def budget(self, loss: Loss, *bounds: str) -> Budget:
        """δ for the coverage, if it is below 1, and evenly for these bounds."""
        if not self.sets_aside(loss):
            return Budget(self.delta, dict.fromkeys(bounds, 1.0))
        each = (1 - COVERAGE_SHARE) / len(bounds)
        return Budget(self.delta, {"coverage": COVERAGE_SHARE} | dict.fromkeys(bounds, each))

    def aside(self, loss: Loss, units: int) -> int:
        """How many units to set aside: the most that still reach the coverage asked for."""
        if not self.sets_aside(loss):
            return 0
        wanted = self.coverage
        if wanted is None:
            return 1
        level = self.budget(loss, "risk").level("coverage")
        count = bisect_left(
            range(1, units + 1), True, key=lambda k: not _reaches(wanted, k, units, level)
        )
        if count == 0:
            needed = math.ceil(math.log(level) / math.log(wanted))
            raise InputError(
                f"A coverage of {wanted} cannot be certified from {counted(units, self.unit)}: the "
                f"most is {percent_down(_covered(1, units, level))}. Ask for less, bring at least "
                f"{counted(needed, self.unit)}, or declare the target's range for full coverage."
            )
        return count

    def region(self, loss: Loss, units: int, cut: Rank | None, *bounds: str) -> "Region":
        """Where these bounds will hold together."""
        budget = self.budget(loss, *bounds)
        if cut is None:
            assert loss.largest is not None
            return Region(self, loss, units, None, units, loss.largest, 1.0, budget)
        aside = self.aside(loss, units)
        covered = _covered(aside, units, budget.spend("coverage"))
        return Region(self, loss, units, cut, units - aside, cut.score, covered, budget)


def _reaches(share: float, aside: int, units: int, level: float) -> bool:
    return bool(betainc(units + 1 - aside, aside, share) <= level)


def _covered(aside: int, units: int, level: float) -> float:
    """By bisection from below: SciPy's inverse of this tail can be unsafe at large n."""
    steps = range(1, 2**52)
    found = bisect_left(steps, True, key=lambda k: not _reaches(k / 2**52, aside, units, level))
    return found / 2**52


@dataclass(frozen=True)
class Region:
    """The rows that a statement is about: all of them, or those that rank below ``cut``."""

    claim: Claim
    loss: Loss
    units: int
    cut: Rank | None
    kept: int
    scale: float  # the largest loss there
    coverage: float
    budget: Budget  # with the bounds' parts still to spend

    def certificate(self, upper: float, basis: str, assumptions: tuple[str, ...]) -> Certificate:
        """The statement for a bound on the scaled loss."""
        return Certificate(
            upper=min(1.0, self.loss.blend_factor * upper) * self.scale,
            delta=self.claim.delta,
            coverage=self.coverage,
            loss=self.loss.name,
            trivial=self.scale,
            rows=self.units,
            basis=basis,
            assumptions=assumptions,
            unit=self.claim.unit,
        )

    def gain(
        self, task: Task, differences: Histogram, pairs: float, orders: int, log_delta: float
    ) -> Gain:
        """The certified drop in risk, from the blend's losses minus the baseline's."""
        values, masses = differences.atoms()
        margin = self.loss.handicap

        def lower(times: float) -> float:
            rows = times * pairs / orders
            excess = bet(values, masses * times / orders, rows, log_delta, low=-1.0)
            return -excess * self.scale - margin

        estimate = float(-values @ masses) * self.scale / (pairs or 1)
        certified, needed = lower(1), None
        if certified <= 0 and estimate > margin:
            times = 1.25
            while times * self.units < _MOST_ROWS and lower(times) <= 0:
                times *= 1.25 if times < 100 else 2
            needed = int(float(f"{times * self.units + 1:.2g}")) if lower(times) > 0 else None
        return Gain(
            certified,
            estimate,
            str(task.baseline_name),
            needed,
            self.claim.delta,
            self.coverage,
            self.loss.name,
            self.claim.unit,
        )


def bet(values: Floats, masses: Floats, n: float, log_delta: float, low: float = 0.0) -> float:
    """The betting bound on the mean of ``n`` values in [low, 1], given as atoms."""
    if n <= 0:
        return 1.0
    stakes, prior = default_stakes(n, math.exp(max(log_delta, -700)))
    return wealth_bound(log_growth(values, masses, stakes), n, stakes, prior, -log_delta, low)


def histogram_bound(losses: Histogram, pairs: float, orders: int, log_delta: float) -> float:
    """The bound on the scaled risk, from ``pairs`` scored (order, unit) pairs over ``orders``."""
    values, masses = losses.atoms()
    return bet(values, masses / orders, pairs / orders, log_delta)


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
