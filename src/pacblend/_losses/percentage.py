"""The absolute error over the absolute target, whose mean is the MAPE."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacblend._errors import InputError
from pacblend._formula import Term, clipped
from pacblend._losses.pinball import Absolute
from pacblend._types import Array, Floats


@dataclass(frozen=True)
class Percentage(Absolute):
    """A share, as in scikit-learn: 0.1 is 10%."""

    name = "percentage"
    measure = "MAPE"

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        loss = super().of(parameters)
        if loss.y_range is not None and loss.y_range[0] <= 0 <= loss.y_range[1]:
            raise InputError("A range that holds 0 does not bound the MAPE. Narrow it, or drop it.")
        return loss

    @property
    def largest(self) -> float | None:
        if self.y_range is None:
            return None
        return (self.y_range[1] - self.y_range[0]) / min(map(abs, self.y_range))

    @property
    def clip(self) -> None:  # type: ignore[override]
        return None

    @property
    def steepest(self) -> None:
        return None

    def bad_targets(self, y: Array) -> Iterator[tuple[str, Array]]:
        yield "the target is {}, and MAPE divides by it. Judge by MAE or RMSLE instead", y == 0
        yield from super().bad_targets(y)

    def finish(self, blend: Floats) -> Floats:
        return self.prepare(blend)

    def prepare_formula(self, cells: list[Term]) -> list[Term]:
        return list(map(self.finish_formula, cells))

    def finish_formula(self, blend: Term) -> Term:
        return clipped(blend, self.y_range)

    def compare(self, prepared: Array, y: Array) -> Floats:
        return super().compare(prepared, y) / np.abs(y)[:, None, None]

    def gradient(self, blend: Floats, y: Array) -> Floats:
        return super().gradient(blend, y) / np.abs(y)

    def best_constant(self, y: Floats, weights: Floats) -> float:
        return super().best_constant(y, weights / np.abs(y))
