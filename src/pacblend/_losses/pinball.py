"""The pinball loss of a quantile forecast, and the absolute error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacblend._arguments import declared_range, share
from pacblend._losses.base import ResidualLoss
from pacblend._losses.objective import Evidence, Objective, noise_ratio, penalised
from pacblend._solvers.smooth import Problem
from pacblend._types import Floats


@dataclass(frozen=True)
class Pinball(ResidualLoss):
    name = "pinball"
    measure = "mean pinball loss"
    suspect = "Check that the models forecast this quantile"
    kinked = True
    quantile: float = 0.5

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        level = share("quantile", parameters.get("quantile", cls.quantile))
        return cls(declared_range(parameters.get("y_range")), level)

    @property
    def slopes(self) -> tuple[float, float]:
        """The slopes for a prediction below and above y."""
        return -self.quantile, 1 - self.quantile

    @property
    def steepest(self) -> float | None:
        return max(map(abs, self.slopes))

    def value(self, terms: Floats) -> Floats:
        below, above = self.slopes
        return np.maximum(below * terms[:, 0], above * terms[:, 0])

    def slope(self, terms: Floats) -> Floats:
        return np.where(terms < 0, *self.slopes)

    def best_constant(self, y: Floats, weights: Floats) -> float:
        return float(np.quantile(y, self.quantile, weights=weights, method="inverted_cdf"))

    def objective(self) -> Objective:
        return PinballObjective(self)


@dataclass(frozen=True)
class Absolute(Pinball):
    name = "absolute"
    measure = "mean absolute error"
    suspect = ResidualLoss.suspect

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        return super(Pinball, cls).of(parameters)

    @property
    def slopes(self) -> tuple[float, float]:
        return -1.0, 1.0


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
        ratio = noise_ratio(rows.disagreement / noise)
        unit = noise / ratio / count

        used = np.flatnonzero(previous)
        deviations = rows.terms.take(used, axis=1)
        deviations -= (deviations @ previous[used])[:, None]
        spread = np.abs(deviations, out=deviations) @ previous[used]
        widths = (3 * spread + 0.1 * unit) / math.cbrt(count)
        height = (above - below) / 2
        curve = _PinballRows(above - height, height, widths)
        return penalised(
            curve, rows, pull=2.4 * ratio, ridge=0.1 * height * unit, unit=height * unit
        )


@dataclass(frozen=True, eq=False)
class _PinballRows:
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
