"""How a blend's output becomes a label, where a metric has tuned more than a threshold."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pacblend._types import Floats, Ints

EVEN = 0.5


@dataclass(frozen=True)
class LabelRule:
    """Either ``cuts`` or ``factors``.

    With cuts, the label's number is how many of them lie strictly below the prediction or, for
    probabilities, below the expected class number. With factors, it is the first class whose
    probability times its factor is greatest.
    """

    cuts: tuple[float, ...] = ()  # rising
    factors: tuple[float, ...] = ()
    grades: tuple[float, ...] = ()  # a numeric target's values, which are then the labels

    @classmethod
    def untuned(cls, blend: Floats, threshold: float, grades: tuple[float, ...]) -> Self:
        """The nearest grade, the likeliest class, or the second of two above a threshold."""
        if grades:
            return cls(cuts=tuple((a + b) / 2 for a, b in pairwise(grades)), grades=grades)
        return cls(cuts=(threshold,)) if blend.ndim == 1 else cls(factors=(1.0,) * blend.shape[1])

    def numbers(self, blend: Floats) -> Ints:
        if self.factors:
            return (blend * np.array(self.factors)).argmax(axis=1)
        return np.searchsorted(self.cuts, expected_grade(blend))


def expected_grade(blend: Floats) -> Floats:
    return blend if blend.ndim == 1 else blend @ np.arange(blend.shape[1], dtype=np.float64)
