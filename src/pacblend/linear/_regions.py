"""The convex sets that coefficients can be confined to."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pacblend._errors import InputError
from pacblend._pickles import Portable
from pacblend._text import counted
from pacblend._types import Floats


class ConvexSet(Portable, ABC):
    """A closed convex set of coefficient vectors, in any number of dimensions."""

    @abstractmethod
    def _limits(self, d: int) -> tuple[Floats, Floats]:
        """The least and the greatest value of each coordinate."""

    @abstractmethod
    def _support(self, rows: Floats) -> Floats:
        """For each row x, the greatest ⟨θ, x⟩ on the set."""

    @abstractmethod
    def _uniform(self, count: int, d: int, rng: np.random.Generator) -> Floats:
        """Independent uniform points, one to a row."""

    def _dimension(self, d: int) -> int:
        return d

    def _check_bounded(self, d: int) -> None:
        if not np.isfinite(self._limits(d)).all():
            raise InputError(f"A uniform prior needs a bounded region; give {self} finite limits.")


@dataclass(frozen=True)
class Box(ConvexSet):
    """The coefficients with ``low <= coef <= high``.

    Parameters
    ----------
    low, high : float or sequence of float
        One limit for all coefficients, or one for each. The sampled estimators need finite ones.
    """

    low: float | Sequence[float] = -1.0
    high: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        try:
            low, high = np.asarray(self.low, float), np.asarray(self.high, float)
            ordered = max(low.ndim, high.ndim) <= 1 and (low < high).all()
        except (TypeError, ValueError):
            ordered = False
        if not ordered:
            raise InputError(
                "A Box needs low < high, each a number or one number per coefficient; "
                f"got low={self.low!r} and high={self.high!r}."
            )
        for name, limit in (("low", low), ("high", high)):
            object.__setattr__(self, name, tuple(limit.tolist()) if limit.ndim else float(limit))

    def _limits(self, d: int) -> tuple[Floats, Floats]:
        for limit in (self.low, self.high):
            if isinstance(limit, tuple) and len(limit) != d:
                raise InputError(
                    f"The Box has {counted(len(limit), 'limit')} on a side, but the model has "
                    f"{counted(d, 'coefficient')}. Give one for each, or a single number."
                )
        return np.full(d, self.low), np.full(d, self.high)

    def _support(self, rows: Floats) -> Floats:
        low, high = self._limits(rows.shape[1])
        return np.maximum(rows * low, rows * high).sum(axis=1)

    def _uniform(self, count: int, d: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(*self._limits(d), size=(count, d))


@dataclass(frozen=True)
class Ball(ConvexSet):
    radius: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.radius, Real) and 0 < float(self.radius) < math.inf):
            raise InputError(f"radius must be a positive, finite number; got {self.radius!r}.")
        object.__setattr__(self, "radius", float(self.radius))

    def _limits(self, d: int) -> tuple[Floats, Floats]:
        return np.full(d, -self.radius), np.full(d, self.radius)


class L1Ball(Ball):
    """The coefficients whose absolute values sum to at most ``radius``.

    Parameters
    ----------
    radius : float
    """

    def _support(self, rows: Floats) -> Floats:
        return self.radius * np.abs(rows).max(axis=1)

    def _uniform(self, count: int, d: int, rng: np.random.Generator) -> Floats:
        sizes = rng.dirichlet(np.ones(d + 1), count)[:, :d]
        return self.radius * sizes * rng.choice([-1.0, 1.0], (count, d))


class L2Ball(Ball):
    """The coefficients whose Euclidean norm is at most ``radius``.

    Parameters
    ----------
    radius : float
    """

    def _support(self, rows: Floats) -> Floats:
        return self.radius * np.linalg.norm(rows, axis=1)

    def _uniform(self, count: int, d: int, rng: np.random.Generator) -> Floats:
        sphere = rng.standard_normal((count, d + 2))  # its shadow on d axes is uniform
        return self.radius * sphere[:, :d] / np.linalg.norm(sphere, axis=1, keepdims=True)


@dataclass(frozen=True)
class Simplex(ConvexSet):
    """The coefficients that are non-negative and sum to 1."""

    def _limits(self, d: int) -> tuple[Floats, Floats]:
        return np.zeros(d), np.ones(d)

    def _support(self, rows: Floats) -> Floats:
        return rows.max(axis=1)

    def _uniform(self, count: int, d: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(np.ones(d), count)

    def _dimension(self, d: int) -> int:
        return d - 1
