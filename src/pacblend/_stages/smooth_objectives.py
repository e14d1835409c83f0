"""What a stage minimises under log loss and under pinball loss. docs/losses.md has the reasons.

On the m rows so far, the objective is

    the blend's summed loss + (pull/√m)·Σ θⱼ·(model j's summed loss) + ridge·‖θ‖².

The second term favours models that are good alone. It should outweigh chance patterns and not
the real gain from blending, so ``pull`` is the ratio of the noise to the models' disagreement.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pacblend._losses import Loss, Pinball
from pacblend._solvers.smooth import Curve, Problem
from pacblend._types import Floats

_NOISE_RATIOS = 0.5, 8.0  # so that neither copies nor a wild model can set the scale


class Evidence(NamedTuple):
    """Some rows' terms, with sums over them that add across buckets."""

    terms: Floats  # (rows, models)
    masses: Floats
    totals: Floats  # each model's loss
    disagreement: float


class Objective(ABC):
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def rows(self, terms: Floats, masses: Floats | None) -> Evidence:
        masses = np.ones(len(terms)) if masses is None else masses
        ordered, quartile = np.sort(terms, axis=1), terms.shape[1] // 4
        disagreement = self._disagreement(ordered[:, quartile], ordered[:, -1 - quartile])
        totals = masses @ self.loss.value(terms[:, None, :])
        return Evidence(terms, masses, totals, float(masses @ disagreement))

    @abstractmethod
    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        """From the quartiles of the models' terms on each row."""

    @abstractmethod
    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        """The stage's problem, given the weights before it. No model may be perfect."""


class LogObjective(Objective):
    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        return np.log(high / low) ** 2

    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        ratio = _noise_ratio(math.sqrt(rows.disagreement / rows.masses.sum()))
        return _penalised(_Log(), rows, pull=2.2 * ratio, ridge=5.0, unit=1.0)


class PinballObjective(Objective):
    """The kink is rounded, on each row, in proportion to how far the blended models differ there.

    That steadies the weights, and leaves the loss nearly exact when one model wins outright.
    """

    loss: Pinball

    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        return high - low

    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        (below, above), count = self.loss.slopes, rows.masses.sum()
        noise = rows.totals.min() / math.sqrt(-below * above)
        ratio = _noise_ratio(rows.disagreement / noise)
        unit = noise / ratio / count

        used = np.flatnonzero(previous)
        deviations = rows.terms.take(used, axis=1)
        deviations -= (deviations @ previous[used])[:, None]
        spread = np.abs(deviations, out=deviations) @ previous[used]
        widths = (4 * spread + 0.1 * unit) / math.cbrt(count)
        height = (above - below) / 2
        curve = _RoundedKink(above - height, height, widths)
        return _penalised(
            curve, rows, pull=3 * ratio, ridge=0.1 * height * unit, unit=height * unit
        )


def objective_for(loss: Loss) -> Objective:
    return PinballObjective(loss) if isinstance(loss, Pinball) else LogObjective(loss)


def _noise_ratio(relative_disagreement: float) -> float:
    least, most = _NOISE_RATIOS
    return max(least, 1 / max(relative_disagreement, 1 / most))


def _penalised(curve: Curve, rows: Evidence, pull: float, ridge: float, unit: float) -> Problem:
    """``unit`` is about what fitting one weight to noise gains; a tenth of it is close enough."""
    linear = pull / math.sqrt(rows.masses.sum()) * (rows.totals - rows.totals.min())
    return Problem(curve, rows.terms, rows.masses, linear, ridge, tolerance=unit / 10)


class _Log:
    def value(self, blend: Floats) -> Floats:
        return -np.log(blend)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        first = -1 / blend
        return first, first * first


@dataclass(frozen=True, eq=False)
class _RoundedKink:
    """tilt·r + height·√(r² + width²), arranged so that no unit of measure overflows."""

    tilt: float
    height: float
    widths: Floats

    def value(self, blend: Floats) -> Floats:
        scaled = blend / self.widths
        return self.tilt * blend + self.height * self.widths * np.sqrt(1 + scaled * scaled)

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        scaled = blend / self.widths
        squares = 1 + scaled * scaled
        factor = self.height / np.sqrt(squares)
        return self.tilt + factor * scaled, factor / squares / self.widths
