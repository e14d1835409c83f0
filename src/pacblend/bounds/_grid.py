"""Choosing λ from the data, and paying for it with a union bound."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import Value, plain
from pacblend.bounds._result import Arguments, Bound


class Domain(NamedTuple):
    """The open interval of λ that a bound allows on n examples."""

    n: Value
    above: Value = 0.0
    below: Value = math.inf
    limit: str = ""  # the one binding end, in words
    unit: Value = 1.0  # the size of a loss, which the grid is divided by

    def checked(self, lam: ArrayLike, name: str = "lam") -> Floats:
        values, above, below = np.broadcast_arrays(check.positive(name, lam), *self[1:3])
        for outside, end in ((values <= above, above), (values >= below, below)):
            if outside.any():
                raise InputError(
                    f"{name} must be {self.limit}, which is {end[outside][0]:.12g} here, but it is "
                    f"{values[outside][0]:.12g}. Leave it out to choose it from a valid grid."
                )
        return values

    def grid(self) -> tuple[Floats, Value]:
        """The default grid along a new first axis, and how many values each position has.

        Positions with fewer values repeat one of theirs, so that the array is full.
        """
        n, above, below, unit = np.broadcast_arrays(self.n, self.above, self.below, self.unit)
        last = np.ceil(np.log2(n) / 2) + 3
        steps = np.arange(last.max(initial=0) + 1).reshape(-1, *[1] * n.ndim)
        lams = 2.0**steps * np.sqrt(n) / unit
        allowed = (steps <= last) & (above < lams) & (lams < below)
        inside = np.where(np.isinf(below), 2 * above, below / 2)
        filler = np.where(allowed.any(axis=0), np.where(allowed, lams, 0).max(axis=0), inside)
        return np.where(allowed, lams, filler), np.maximum(allowed.sum(axis=0), 1)

    def values(self) -> Floats:
        """The default grid for one n."""
        return np.unique(self.grid()[0])

    def least(
        self, formula: Callable[[Floats, Floats], Floats], lam: ArrayLike | None, delta: Floats
    ) -> tuple[Floats, Floats]:
        """``formula(λ, log(1/δ))`` and λ: at the given λ, or the best of the grid at δ/N each."""
        lams, count = self.grid() if lam is None else (self.checked(lam)[None], 1)
        cost = np.log(count) - np.log(delta)
        best, chosen = np.asarray(math.inf), lams[0]
        with np.errstate(over="ignore"):
            for candidate in lams:
                value = formula(candidate, cost)
                best, chosen = np.minimum(best, value), np.where(value < best, candidate, chosen)
        return best, chosen


def tempered(
    s: Arguments, formula: Callable[[Floats, Floats], Floats], lam: ArrayLike | None, domain: Domain
) -> Bound:
    """The bound ``formula(a, b)``, where a = λ/n and b = risk + (KL + log(1/δ))/λ."""
    raw, lam = domain.least(
        lambda lam, cost: formula(lam / s.n, s.risk + (s.kl + cost) / lam), lam, s.delta
    )
    return s.scale.bound(raw, s.delta, lam=lam)


def lambda_grid(n: int) -> Floats:
    """The default inverse temperatures: λₖ = 2ᵏ√n for k = 0, …, ⌈log₂√n⌉ + 3.

    Between its ends, the nearest of them widens a bound's deviation term by about 6% at most.

    Parameters
    ----------
    n : int

    Returns
    -------
    ndarray
    """
    return Domain(check.single("n", check.whole("n", n))).values()


def on_grid(
    bound: Callable[..., Bound], lams: ArrayLike, *, delta: ArrayLike = 0.05, **arguments: Any
) -> Bound:
    """The least value of a bound over your own N values of λ, each taken at δ/N.

    Parameters
    ----------
    bound : callable
        A bound of this module that takes ``lam``.
    lams : array_like of shape (N,)
        Fixed before the data are seen: they may depend on n and δ, never on the risk or the KL.
    delta : float or array_like, default=0.05
        The failure probability of the result.
    **arguments
        The bound's other arguments.

    Returns
    -------
    Bound
    """
    values = check.filled("lams", check.positive("lams", lams), (1,), "a non-empty vector")
    delta = check.level(delta)
    results = [bound(lam=lam, delta=delta / len(values), **arguments) for lam in values]
    best = np.argmin([result.raw for result in results], axis=0)

    def chosen(name: str) -> Value:
        stack = [np.broadcast_to(getattr(result, name), best.shape) for result in results]
        return plain(np.take_along_axis(np.array(stack), best[None], axis=0)[0])

    names = [n for n in ("upper", "raw", "lam", "proxy") if getattr(results[0], n) is not None]
    return replace(results[0], delta=plain(delta), **{name: chosen(name) for name in names})
