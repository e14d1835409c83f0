"""What a metric knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pacblend._types import Array, Floats

Reads = Literal["numbers", "probabilities", "labels"]
Score = Callable[[Array, Array, Floats], float | None]


@dataclass(frozen=True)
class Metric:
    """What a user judges predictions by.

    ``score(y, predictions, weights)`` is None where the metric is not defined, as AUC is not on
    rows of one class. Targets and labels are class numbers. Probabilities are those of the second
    of two classes, or (rows, classes).
    """

    name: str  # as it is typed
    label: str  # as it is shown
    reads: Reads
    loss: str  # the convex loss that a blend is fitted and certified under
    score: Score
    exact: bool = False  # whether it ranks predictors just as that loss's mean does
    higher_is_better: bool = False
    perfect: float = 0.0  # its value where every prediction is right
    # For labels: the same score from confusion matrices, (..., true class, predicted class).
    of_confusion: Callable[[Floats], Floats] | None = None
    ordinal: bool = False  # its labels are ordered grades, which numbers can be cut into
    takes_weights: bool = True

    def shortfall(self, score: float) -> float:
        """How far a score is from perfect, so that less is better."""
        return self.perfect - score if self.higher_is_better else score - self.perfect
