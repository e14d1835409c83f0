"""How δ is divided, how many units are set aside, and the coverage that the others then have."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from pacblend._certify.budget import Budget
from pacblend._certify.cuts import SINGLE_CUTS, Cuts, Cutting
from pacblend._certify.row_weights import WEIGHTS_ASSUMED, greatest_mean, least_mean, with_heaviest
from pacblend._data.sources import Source
from pacblend._data.task import Task
from pacblend._engine.extremes import EXCESS, LOSS
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._stages.caps import Caps
from pacblend._statements import Certificate
from pacblend._text import counted, percent_down
from pacblend._types import Floats, Ints

COVERAGE_SHARE = 1 / 4  # of δ, spent on coverages below 1
_WEIGHT_SHARE = 1 / 4  # of what a bound on a loss gets, for one on the mean weight
_LEAST, _GAIN_LEAST, _GAIN_MOST = "weight", "gain's least weight", "gain's most weight"


@dataclass(frozen=True)
class Claim:
    """What is to be claimed, fixed before any row is read."""

    delta: float = 0.05
    coverage: float | None = None
    unit: str = "row"
    usual_coverage: float = 0.995  # with none asked for, only the first unit may cost more
    weighted: bool = False  # no weight is known to be the largest, so neither is any weighted loss
    cap_weights: bool = False  # whether the risk's last cut is to be on the rows' weights

    def on(self, source: Source) -> "Claim":
        """The claim for these rows, which may carry weights."""
        weighted = source.unit_weights is not None
        if weighted and self.coverage == 1:
            raise InputError(
                "No bound on a weighted loss covers every row, since a new row may weigh more than "
                "any of these. Leave the coverage unset, or ask for one below 1."
            )
        return replace(self, weighted=weighted)

    def shared_among(self, count: int) -> "Claim":
        """What each of this many fits may claim, if all their statements are to hold together."""
        return replace(self, delta=Budget(self.delta, {"one": 1, "rest": count - 1}).spend("one"))

    def sets_aside(self, loss: Loss) -> bool:
        """Whether the bound is on a share of the rows only."""
        unbounded = self.weighted or loss.largest is None
        return unbounded or (self.coverage is not None and self.coverage < 1)

    def budget(self, coverages: tuple[str, ...], bounds: tuple[str, ...]) -> Budget:
        """δ in even parts for these coverages, and for these bounds."""
        sizes = dict.fromkeys(bounds, 1.0)
        if self.weighted:
            parts = [_LEAST, _GAIN_LEAST, _GAIN_MOST][: 1 if len(coverages) < 2 else 3]
            sizes |= dict.fromkeys(parts, _WEIGHT_SHARE)
        each = (1 - COVERAGE_SHARE) / sum(sizes.values())
        shares = {name: COVERAGE_SHARE / len(coverages) for name in coverages}
        return Budget(self.delta, shares | {name: each * size for name, size in sizes.items()})

    def aside(self, loss: Loss, units: int) -> int:
        """How many units a lone bound sets aside. A coverage that is out of reach is refused."""
        if not self.sets_aside(loss):
            return 0
        level = self.budget(("coverage",), ("risk",)).level("coverage")
        count = self._most(units, level)
        if self.coverage is not None and count == 0:
            needed = math.ceil(math.log(level) / math.log(self.coverage))
            most = percent_down(_covered(1, units, level))
            more = f"bring at least {counted(needed, self.unit)}"
            ranged = loss.clip is not None and loss.largest is None and not self.weighted
            raise InputError(
                f"A coverage of {self.coverage} cannot be certified from "
                f"{counted(units, self.unit)}: the most is {most}. Ask for less, "
                + (
                    f"{more}, or declare the target's range for full coverage."
                    if ranged
                    else f"or {more}."
                )
            )
        return count

    def spares_a_cut(self, units: int) -> bool:
        """Whether a second unit can be set aside, at any coverage that was asked for."""
        level = self.budget(("coverage",), ("risk",)).level("coverage")
        return units > 2 and (self.coverage is None or self._most(units, level) > 1)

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
        return Region(self, loss, units, np.empty(0, int), caps, caps, 1.0, self.budget((), bounds))

    def regions(
        self, loss: Loss, units: int, cut: Cutting, *bounds: str, shared: bool = False
    ) -> tuple["Region", "Region"]:
        """Where these bounds hold together: the risk's region, and the gain's.

        The gain's first cut may be the risk's, so its own region takes two, and one more for row
        weights. It has the risk's if ``shared``, or if the coverage asked for leaves no room.
        """
        if not self.sets_aside(loss):
            return (self.everywhere(loss, units, *bounds),) * 2
        budget = self.budget(("coverage", "gain's coverage"), bounds)
        count, fewest = self._most(units, budget.level("coverage")), 2 + self.weighted
        apart = "gain" in bounds and units > fewest and (count > 1 or self.coverage is None)
        if shared or not apart:
            budget, count = self.budget(("coverage",), bounds), self.aside(loss, units)

        def region(
            part: str, side: int, cuts: Cuts, least: str, heaviest: float = math.inf
        ) -> Region:
            covered = _covered(len(cuts.numbers), units, budget.spend(part))
            found = Region(self, loss, units, *cuts, covered, budget, side)
            if cut.weights is None:
                return found
            kept = np.delete(cut.weights, cuts.numbers)
            weight = (least_mean(kept, budget.spend_log(least)), math.inf)
            return replace(found, weight=weight, heaviest=heaviest)

        if self.cap_weights:
            cuts, heaviest = with_heaviest(cut, LOSS, max(2, count))
            first = region("coverage", LOSS, cuts, _LEAST, heaviest)
        else:
            first = region("coverage", LOSS, cut(LOSS, count), _LEAST)
        if shared or not apart:
            return first, first
        count = count if self.coverage else max(fewest, count)
        if cut.weights is None:
            return first, region("gain's coverage", EXCESS, cut(EXCESS, count), _GAIN_LEAST)
        cuts, heaviest = with_heaviest(cut, EXCESS, count)
        second = region("gain's coverage", EXCESS, cuts, _GAIN_LEAST, heaviest)
        kept = np.delete(cut.weights, cuts.numbers)
        most = greatest_mean(kept, heaviest, budget.spend_log(_GAIN_MOST))
        return first, replace(second, weight=(second.weight[0], most))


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
    losses: Floats  # and its largest loss
    coverage: float
    budget: Budget  # with the bounds' parts still to spend
    side: int = LOSS  # what the caps are on
    weight: tuple[float, float] = (1.0, 1.0)  # the least and the most that its mean weight can be
    heaviest: float = 1.0  # no unit there weighs more

    @property
    def kept(self) -> int:
        return self.units - len(self.aside)

    @property
    def limits(self) -> Caps:
        return Caps(self.loss, self.caps, self.losses, self.side == EXCESS, self.heaviest)

    def certificate(
        self, upper: float, cap: float, basis: str, assumptions: tuple[str, ...]
    ) -> Certificate:
        """The statement for a bound on the mean loss of a predictor with this cap."""
        factor = (self.loss.blend_factor if basis != "fresh" else 1) / self.weight[0]
        cap = min(factor * cap, self.loss.largest or math.inf)
        return Certificate(
            upper=min(cap, factor * upper),
            delta=self.claim.delta,
            coverage=self.coverage,
            loss=self.loss.name,
            trivial=cap,
            rows=self.units,
            basis=basis,
            assumptions=assumptions,
            unit=self.claim.unit,
            weighted=self.claim.weighted,
        )


def assumptions(task: Task, claim: Claim, *more: str) -> tuple[str, ...]:
    unit = claim.unit
    stated = [
        f"The {unit}s are independent draws from the same population as new {unit}s, and no model "
        "was trained or tuned on them.",
        *more,
    ]
    if unit == "group":
        counts = "by its mean weight" if claim.weighted else "the same"
        stated.append(f"A group's loss is the mean over its rows, so every group counts {counts}.")
    stated += [WEIGHTS_ASSUMED] * claim.weighted
    stated += task.assumptions()
    return tuple(stated)


def bounds_for(task: Task, *first: str) -> tuple[str, ...]:
    """These bounds and, if there is a baseline, the gain's."""
    return first if task.baseline_name is None else (*first, "gain")
