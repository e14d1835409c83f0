"""How a blend's output becomes a label, where a metric has tuned more than a threshold."""

from dataclasses import dataclass

import numpy as np

from pacblend._pickles import Portable
from pacblend._types import Floats, Ints


@dataclass(frozen=True)
class LabelRule(Portable):
    """Either ``cuts`` or ``factors``.

    With cuts, the label's number is how many of them lie strictly below the prediction or, for
    probabilities, below the expected class number. With factors, it is the first class whose
    probability times its factor is greatest.
    """

    cuts: tuple[float, ...] = ()  # rising
    factors: tuple[float, ...] = ()
    grades: tuple[float, ...] = ()  # a numeric target's values, which are then the labels

    def numbers(self, blend: Floats) -> Ints:
        if self.factors:
            return (blend * np.array(self.factors)).argmax(axis=1)
        return np.searchsorted(self.cuts, expected_grade(blend))


def expected_grade(blend: Floats) -> Floats:
    return blend if blend.ndim == 1 else blend @ np.arange(blend.shape[1], dtype=np.float64)
