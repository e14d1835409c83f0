"""What a bound returns, and the map between a loss's own units and [0, 1]."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._pickles import Portable
from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value, plain

Range = tuple[float, float]
UNIT: Range = (0.0, 1.0)

_OUTWARD = 8 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False, kw_only=True)
class Bound(Portable):
    """A bound that holds with probability at least ``1 - delta``, in the loss's own units.

    Each figure is a float, or an array if the arguments were arrays.

    Attributes
    ----------
    upper : float or ndarray
        The upper bound: ``raw``, capped at ``trivial``.
    lower : float, ndarray or None
        The lower bound; None if the inequality is one-sided.
    raw : float or ndarray
        The formula's value before the cap.
    delta : float or ndarray
        The probability that the statement is false, with every choice paid for.
    trivial : float
        What is true without any data: the largest loss, or infinity if there is none.
    lam : float, ndarray or None
        The inverse temperature λ that was used, if there is one.
    proxy : float, ndarray or None
        The transformed empirical risk, for the bounds that transform the loss.
    """

    upper: Value
    lower: Value = None
    raw: Value
    delta: Value
    trivial: float
    lam: Value = None
    proxy: Value = None

    @property
    def vacuous(self) -> Value:
        """Whether the upper bound says no more than the trivial one."""
        return self.upper >= self.trivial


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(Bound):
    """The posterior that minimises a bound. Its further attributes are those of `Bound`.

    Attributes
    ----------
    weights : ndarray of shape (d,)
        The posterior ρ.
    risk : float
        The empirical risk that entered the bound.
    kl : float
        KL(ρ‖prior).
    beta : float or None
        The inverse temperature of the localised prior, for the localised bound.
    """

    weights: Floats
    risk: float
    kl: float
    beta: float | None = None


def capped(raw: ArrayLike, delta: ArrayLike, trivial: float, **more: ArrayLike | None) -> Bound:
    """A bound from a formula's value, moved up by a few units of rounding."""
    raw = np.asarray(raw)
    with np.errstate(over="ignore"):
        raw = raw + _OUTWARD * abs(raw)
    others = {name: None if value is None else plain(value) for name, value in more.items()}
    upper = plain(np.minimum(raw, trivial))
    return Bound(upper=upper, raw=plain(raw), delta=plain(delta), trivial=trivial, **others)


class LossRange(NamedTuple):
    """The range that every loss in the population is promised to lie in."""

    low: float
    high: float

    @classmethod
    def of(cls, loss_range: ArrayLike) -> Self:
        ends = check.numbers("loss_range", loss_range)
        if ends.shape != (2,) or not 0 < float(ends[1]) - float(ends[0]) < math.inf:
            raise InputError(
                f"The loss range must be two finite numbers, the lower first, not {loss_range!r}."
            )
        return cls(*ends.tolist())

    @property
    def width(self) -> float:
        return self.high - self.low

    def checked(self, name: str, value: ArrayLike) -> Floats:
        remedy = "Declare a loss range that holds for every possible example, seen or not."
        return check.within(name, value, *self, remedy)

    def to_unit(self, name: str, value: ArrayLike) -> Floats:
        return (self.checked(name, value) - self.low) / self.width

    def from_unit(self, value: Value) -> Value:
        return self.low + self.width * value

    def variance_to_unit(self, name: str, value: ArrayLike) -> Floats:
        return check.nonnegative(name, value) / self.width / self.width

    def bound(
        self, raw: Floats, delta: ArrayLike, lower: Floats | None = None, lam: Value = None
    ) -> Bound:
        """A bound from its values on [0, 1]."""
        rounding = _OUTWARD * abs(self.low)
        if lower is not None:
            lower = np.maximum(self.from_unit(lower * (1 - _OUTWARD)) - rounding, self.low)
        with np.errstate(over="ignore"):
            return capped(self.from_unit(raw) + rounding, delta, self.high, lower=lower, lam=lam)


class Arguments(NamedTuple):
    """The checked arguments that most bounds share, with the risk mapped to [0, 1]."""

    risk: Floats
    kl: Floats
    n: Floats
    delta: Floats
    scale: LossRange

    @classmethod
    def of(
        cls,
        risk: ArrayLike,
        kl: ArrayLike,
        n: ArrayLike,
        delta: ArrayLike,
        loss_range: ArrayLike,
        **others: ArrayLike | None,
    ) -> Self:
        """``others`` are the bound's further arguments, which must broadcast with these."""
        scale = LossRange.of(loss_range)
        checked = {
            "risk": scale.to_unit("risk", risk),
            "kl": check.divergence("kl", kl),
            "n": check.whole("n", n),
            "delta": check.level(delta),
        }
        check.common_shape(**checked, **others)
        return cls(**checked, scale=scale)
