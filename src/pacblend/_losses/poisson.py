"""The Poisson deviance, for counts and for rates with an exposure as the row's weight."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from pacblend._errors import InputError
from pacblend._losses.base import ResidualLoss
from pacblend._losses.objective import Evidence, Objective, noise_ratio, penalised
from pacblend._solvers.smooth import Problem
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Poisson(ResidualLoss):
    """2·(y·log(y/μ) − y + μ). A row's two terms are μ and y, which every model shares."""

    name = "poisson"
    measure = "mean Poisson deviance"
    suspect = "Check that the predictions are means, in the target's units and not their logarithms"
    positive = True

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        if parameters.get("y_range") is not None:
            raise InputError(
                "A range for the target does not bound the Poisson deviance, which grows without "
                "limit as a prediction nears 0. Declare none."
            )
        return super().of(parameters)

    @property
    def clip(self) -> None:  # type: ignore[override]
        return None

    def bad_targets(self, y: Array) -> Iterator[tuple[str, Array]]:
        yield "the target {} is negative, which the poisson loss does not allow", y < 0

    def compare(self, prepared: Array, y: Array) -> Floats:
        return self.with_target(prepared, y)

    def with_target(self, first: Floats, y: Floats) -> Floats:
        return np.stack([first, np.broadcast_to(y, first.T.shape).T], axis=1)

    def value(self, terms: Floats) -> Floats:
        """NaN or infinite unless μ > 0 and y ≥ 0, which is how a pass notices a bad cell."""
        mean, y = terms[:, 0], terms[:, 1]
        return np.maximum(2 * (xlogy(y, y) - y * np.log(mean) + (mean - y)), 0)

    def slope(self, terms: Floats) -> Floats:
        """Weights that sum to 1 cannot move the second term, so its slope is left at 0."""
        return np.stack([2 - 2 * terms[:, 1] / terms[:, 0], np.zeros_like(terms[:, 1])], axis=1)

    def errors(self, terms: Floats) -> Floats:
        return terms[:, :1] - terms[:, 1:]

    def constant_risk(self, y: Floats, weights: Floats) -> float:
        return super().constant_risk(y, weights) if weights @ y > 0 else 0.0

    def objective(self) -> Objective:
        return PoissonObjective(self)


class PoissonObjective(Objective):
    """The log loss's objective, in units of the counts' dispersion."""

    def _disagreement(self, low: Floats, high: Floats) -> Floats:
        return 2 * (high - low) ** 2 / (high + low)

    def problem(self, rows: Evidence, previous: Floats) -> Problem:
        blend = rows.terms @ previous
        dispersion = float(rows.masses @ (blend - rows.y) ** 2 / (rows.masses @ blend))
        noise = dispersion * rows.masses.sum()
        ratio = noise_ratio(math.sqrt(rows.disagreement / noise) if noise else math.inf)
        curve = _DevianceRows(rows.y)
        return penalised(curve, rows, pull=2.2 * ratio, ridge=10 * dispersion, unit=dispersion)


@dataclass(frozen=True, eq=False)
class _DevianceRows:
    """Without the part that no prediction changes."""

    y: Floats

    def value(self, blend: Floats) -> Floats:
        return 2 * (blend - self.y * np.log(blend))

    def derivatives(self, blend: Floats) -> tuple[Floats, Floats]:
        ratio = self.y / blend
        return 2 - 2 * ratio, 2 * ratio / blend
