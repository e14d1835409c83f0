"""Solves that stop at their limit, gathered so that a fit mentions them once."""

from pacblend._errors import warn
from pacblend._solvers.simplex import Solution
from pacblend._types import Floats


class Stalls:
    """One fit's record. Its threads may share it."""

    def __init__(self) -> None:
        self.gaps: list[float] = []

    def weights_of(self, solution: Solution, best_loss: float) -> Floats:
        """Note a solve that fell short. ``best_loss`` is the best model's, in the same units."""
        if not solution.converged:
            self.gaps.append(solution.gap / best_loss if best_loss > 0 else 0.0)
        return solution.weights

    def report(self) -> None:
        if self.gaps:
            times = "once" if len(self.gaps) == 1 else f"{len(self.gaps)} times"
            warn(
                f"The search for weights stopped at its limit of steps {times}, with a remaining "
                f"gap of at most {100 * max(self.gaps):.2g}% of the best model's loss. Better "
                "weights may exist; a certificate holds for these all the same."
            )
