"""Whether a theorem may be claimed: its constants were promised, and the data allow them."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp

from pacblend._errors import warn
from pacblend._statements import Theorem
from pacblend._text import nearest
from pacblend._types import Floats
from pacblend.linear._checks import positive

IID = "The rows are independent draws from the population that new rows come from."
ROUNDING = 1 + 1e-12  # a promise met exactly is not refuted by rounding


class Promises:
    """Constants that the user states about the population, before seeing the data."""

    def __init__(self, values: Mapping[str, float | None]) -> None:
        self._given = {
            name: positive(name, value) for name, value in values.items() if value is not None
        }
        self._faults = [f"{name} was not given" for name in values if name not in self._given]

    def bound(self, name: str, observed: float, what: str) -> float:
        """The promised bound on a quantity that reaches ``observed``; else that value."""
        if observed > self._given.get(name, math.inf) * ROUNDING:
            self.refute(
                f"{name}={nearest(self._given[name])}", f"{what} reaches {nearest(observed)}"
            )
        return self._given.get(name, observed)

    def sigma(self, residuals: Floats) -> float:
        """The promised bound on the root mean square of the residuals; else their own."""
        observed = math.sqrt(np.mean(residuals**2))
        sigma = self._given.get("sigma")
        if sigma is not None and mean_exceeds(residuals**2, sigma**2):
            self.refute(f"sigma={nearest(sigma)}", f"the residuals' RMS is {nearest(observed)}")
        return observed if sigma is None else sigma

    def refute(self, promise: str, evidence: str) -> None:
        self._faults.append(f"the data contradict {promise}")
        warn(f"The data contradict {promise}: {evidence}. No bound is claimed.")

    def withhold(self, reason: str) -> None:
        self._faults.append(reason)

    def claim(self, theorem: Theorem, rate: str) -> Theorem:
        """The theorem if every promise stands; otherwise its order alone, with the reason."""
        if not self._faults:
            return theorem
        reasons = " and ".join(self._faults)
        return Theorem(
            "rate", f"No bound is claimed, because {reasons}. {rate}", assumptions=(IID,)
        )


def mean_exceeds(values: Floats, limit: float) -> bool:
    """Whether non-negative values refute a mean of at most ``limit``, at the level 0.001.

    Under that mean, Π(1 − s + s·value/limit) has expectation at most 1 for any stake s, whatever
    the tails, so one large value alone refutes nothing unless it is very large.
    """
    ratios = values / limit
    stakes = 0.5 ** np.arange(1, 11)
    wealth = [np.log1p(stake * (ratios - 1)).sum() for stake in stakes]
    return bool(logsumexp(wealth) > math.log(1000 * len(stakes)))
