"""δ, split into named parts that cannot add up to more."""

import math
from collections.abc import Mapping


class Budget:
    """The parts are fixed when it is made, and each can be spent once.

    So a statement whose share was forgotten, or is drawn twice, fails instead of being false.
    """

    def __init__(self, delta: float, shares: Mapping[str, float]) -> None:
        total = sum(shares.values())
        self._parts = {name: delta * share / total for name, share in shares.items()}
        self.spent: dict[str, float] = {}

    def level(self, part: str) -> float:
        """A part's size, to plan with."""
        return self._parts[part]

    def spend(self, part: str) -> float:
        """The probability with which this part's statement may fail."""
        if part in self.spent:
            raise RuntimeError(f"The part {part!r} of delta has been spent already.")
        self.spent[part] = self._parts[part]
        return self.spent[part]

    def spend_log(self, part: str, log_choices: float = 0.0) -> float:
        """The log of that, for each of exp(``log_choices``) predictors that could be shipped."""
        return math.log(self.spend(part)) - log_choices
