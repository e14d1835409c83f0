"""The squared error of log(1 + ·), whose root is the RMSLE. Models are blended on that scale."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacblend._errors import InputError
from pacblend._formula import Term, clipped, exp, log
from pacblend._losses.base import Range
from pacblend._losses.squared import Squared
from pacblend._types import Array, Floats

_LARGEST = 1e300  # a prediction whose logarithm can be undone


@dataclass(frozen=True)
class SquaredLog(Squared):
    """A prediction below 0 counts as 0."""

    name = "squared-log"
    measure = "mean squared log error"
    root = "RMSLE"
    suspect = "Check that the predictions are in the target's units, and not their logarithms"
    lighter = None  # type: ignore[assignment]
    squared_residual = False

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        loss = super().of(parameters)
        if loss.limits[0] < 0:
            raise InputError(
                "RMSLE is for targets of 0 or more, so the range cannot start below 0."
            )
        return loss

    @property
    def limits(self) -> Range:
        return self.y_range or (0.0, _LARGEST)

    @property
    def linked_limits(self) -> Range:
        return math.log1p(self.limits[0]), math.log1p(self.limits[1])

    @property
    def largest(self) -> float | None:
        low, high = self.linked_limits
        return None if self.y_range is None else (high - low) ** 2

    @property
    def clip(self) -> None:  # type: ignore[override]
        return None

    def bad_targets(self, y: Array) -> Iterator[tuple[str, Array]]:
        yield "the target {} is negative, which RMSLE does not allow", y < 0
        yield from super().bad_targets(y)

    def linked(self, values: Array) -> Floats:
        """NaN below 0, which is how a pass notices a bad target."""
        return np.log1p(np.where(values < 0, np.nan, values))

    def prepare(self, predictions: Array) -> Floats:
        return np.log1p(np.clip(np.asarray(predictions, dtype=np.float64), *self.limits))

    def finish(self, blend: Floats) -> Floats:
        return np.clip(np.expm1(np.clip(blend, *self.linked_limits)), *self.limits)

    def prepare_formula(self, cells: list[Term]) -> list[Term]:
        return [log(1 + clipped(cell, self.y_range or (0, math.inf))) for cell in cells]

    def finish_formula(self, blend: Term) -> Term:
        return exp(clipped(blend, self.linked_limits)) - 1

    def compare(self, prepared: Array, y: Array) -> Floats:
        return super().compare(prepared, self.linked(y))

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """On the log scale, which is where `constant_risk` takes them."""
        return Squared().condensed(self.linked(y), weights)

    def constant_risk(self, y: Floats, weights: Floats) -> float:
        return Squared().constant_risk(y, weights)
