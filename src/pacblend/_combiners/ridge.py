"""A ridge correction under any smooth loss, averaged over penalties by leave-one-out error.

A row has one or more *scores*, which the correction moves from 0. Arrays are (rows, scores, ...),
and their last axis, where there is one more, runs over the penalties.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import eigh

from pacblend._engine.sample import Sample
from pacblend._types import Floats, Ints

PENALTIES = np.logspace(-1.8, 4.8, 12)  # on features of unit size, in rows
TEMPERATURE = 3.0  # in units of what fitting one coefficient to noise gains
RELAXED = 0.7  # averaging the stages shrinks too, so each takes a penalty this many steps lower
NONE_MASS = 3.0  # the prior mass of no correction, against 1 for each design and penalty
_LEAST_TRUST = 0.05
STEPS = 4  # of conjugate gradients
WINDOW, BELOW = 5, 2  # the penalties that are tried, and how many lie below the most promising


class ScoreLoss(ABC):
    """A row's loss as a function of its scores."""

    quadratic: ClassVar[bool] = False
    traces: Floats  # of each row's curvature at 0

    @abstractmethod
    def whiten(self, values: Floats) -> Floats:
        """R times each row's values, where RᵀR is its curvature at 0."""

    @abstractmethod
    def value(self, scores: Floats) -> Floats:
        """(rows, penalties)"""

    @abstractmethod
    def slope(self, scores: Floats) -> Floats: ...


class _Path(NamedTuple):
    coefficients: Floats  # (features, penalties), each at a somewhat lower penalty than its own
    losses: Floats  # the total with each unit left out
    noise: float  # what fitting one coefficient to noise gains, times 2


def ridge_correction(
    features: Floats, designs: Sequence[Ints], curve: ScoreLoss, rows: Sample
) -> Floats:
    """A coefficient for each of (rows, scores, features). A design lists some of the features."""
    weights = rows.weights * (rows.weights.sum() / (rows.weights @ rows.weights))
    whitened = curve.whiten(features)
    whitened = _flat(
        whitened if (weights == 1).all() else whitened * np.sqrt(weights)[:, None, None]
    )
    problem = _Ridge(curve, weights, rows, np.average(curve.traces, weights=weights) * PENALTIES)
    hessian = whitened.T @ whitened
    paths = [problem.path(features, hessian, design) for design in designs]

    untouched = weights @ curve.value(np.zeros((*features.shape[:2], 1)))
    losses = np.concatenate([untouched, *(path.losses for path in paths)])
    losses[~np.isfinite(losses)] = np.inf
    noise = max(np.median([path.noise for path in paths]), 1e-300)
    with np.errstate(over="ignore"):
        trust = np.exp((losses.min() - losses) / (TEMPERATURE * noise))
    trust[0] *= NONE_MASS
    for part in np.split(trust[1:], np.cumsum([len(path.losses) for path in paths])):
        part *= part.sum() >= _LEAST_TRUST * trust.sum()  # so its features need not be shipped
    return np.hstack([path.coefficients for path in paths]) @ trust[1:] / trust.sum()


class _Ridge:
    def __init__(self, curve: ScoreLoss, weights: Floats, rows: Sample, penalties: Floats) -> None:
        self.curve, self.weights, self.penalties = curve, weights, penalties
        self.starts = rows.starts

    def path(self, features: Floats, hessian: Floats, used: Ints) -> _Path:
        """The fit at every penalty, along the Hessian's axes, where each is a division."""
        spectrum, axes = eigh(hessian[np.ix_(used, used)], driver="evd", check_finite=False)
        turned = _times(features if len(used) == len(hessian) else features[:, :, used], axes)
        spectrum = np.maximum(spectrum, 0)
        penalties = self.penalties if self.curve.quadratic else self._promising(turned, spectrum)
        inverses = 1 / (spectrum[:, None] + penalties)
        found, scores = self._solve(turned, penalties, inverses)
        single = turned.shape[1] == 1 and len(self.starts) == len(turned)
        without = self._without_rows if single else self._without_units
        moves, chance = without(turned, inverses, self._slopes(scores))
        losses = self.weights @ self.curve.value(scores + moves)
        found[:, 1:] += RELAXED * (found[:, :-1] - found[:, 1:])
        coefficients = np.zeros((len(hessian), len(penalties)))
        coefficients[used] = axes @ found
        best = np.argmin(losses)
        freedom = spectrum @ inverses[:, best]
        return _Path(coefficients, losses, float(chance[best] / freedom) if freedom else 0.0)

    def _promising(self, turned: Floats, spectrum: Floats) -> Floats:
        """The penalties near the one that would be best if the loss were a parabola.

        Much lower ones can separate the classes, which one step of leaving out does not notice.
        """
        pulls = (self._slopes(np.zeros((*turned.shape[:2], 1))).mT @ turned)[:, 0]
        if len(self.starts) < len(pulls):
            pulls = np.add.reduceat(pulls, self.starts)
        inverses = 1 / (spectrum[:, None] + self.penalties)
        gains = np.square(pulls.sum(axis=0)) @ (inverses * (1 - spectrum[:, None] * inverses / 2))
        noise = np.einsum("uf,uf->f", pulls, pulls) @ inverses
        freedom = spectrum @ inverses  # an exact fit leaves no pull, so it is charged the usual
        best = int(np.argmin(np.maximum(noise, freedom * _ratio(noise, freedom)[-1]) - gains))
        first = min(max(best - BELOW, 0), len(self.penalties) - WINDOW)
        return self.penalties[first : first + WINDOW]

    def _slopes(self, scores: Floats) -> Floats:
        return self.weights[:, None, None] * self.curve.slope(scores)

    def _solve(self, turned: Floats, penalties: Floats, inverses: Floats) -> tuple[Floats, Floats]:
        """Conjugate gradients, whose first step is Newton's and is exact for a quadratic."""
        found, scores = np.zeros(inverses.shape), np.zeros((*turned.shape[:2], 1))

        def gradient_now() -> Floats:
            return (_flat(self._slopes(scores)).T @ _flat(turned)).T + penalties * found

        gradient = gradient_now()
        way = -inverses * gradient
        if self.curve.quadratic:
            return way, _times(turned, way)
        size = np.ones(len(penalties))
        for _ in range(STEPS):
            moves, fall = _times(turned, way), _dots(gradient, way)
            ahead = self.curve.slope(scores + size * moves)
            after = self.weights @ np.einsum("rop,rop->rp", ahead, moves)
            after += penalties * _dots(found + size * way, way)
            # The secant through the two slopes finds the least loss along the way.
            size *= np.clip(_ratio(fall, fall - after), 0.02, 4)
            found, scores = found + size * way, scores + size * moves
            before, gradient = gradient, gradient_now()
            turn = _dots(gradient - before, inverses * gradient)
            turn = np.maximum(_ratio(turn, _dots(before, inverses * before)), 0)
            way = turn * way - inverses * gradient
            uphill = _dots(gradient, way) >= 0
            way[:, uphill] = -(inverses * gradient)[:, uphill]
            size = np.clip(size, 0.1, 10)
        return found, scores

    def _without_rows(
        self, turned: Floats, inverses: Floats, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """How each row's score would move if it were left out, and what rows gain by being in."""
        reach = _times(np.square(turned), inverses)
        pull = reach * slopes
        moves = pull / np.maximum(
            1 - (self.weights * self.curve.traces)[:, None, None] * reach, 1e-6
        )
        return moves, (moves * slopes).sum(axis=(0, 1))

    def _without_units(
        self, turned: Floats, inverses: Floats, slopes: Floats
    ) -> tuple[Floats, Floats]:
        """The same for groups, or several scores: a Newton step along the unit's own pull."""
        sizes = np.diff(self.starts, append=len(turned))
        pulls = slopes.mT @ turned  # (rows, penalties, features)
        if grouped := len(sizes) < len(turned):
            pulls = np.add.reduceat(pulls, self.starts)
        steps = pulls * inverses.T
        gains = np.vecdot(steps, pulls)
        moves = turned @ (steps.repeat(sizes, axis=0) if grouped else steps).mT
        bent = self.curve.whiten(moves)
        bends = self.weights[:, None] * np.einsum("rop,rop->rp", bent, bent)
        bends = np.add.reduceat(bends, self.starts)
        stretch = 1 / np.maximum(1 - _ratio(bends, gains), 1e-6)
        return moves * stretch.repeat(sizes, axis=0)[:, None], (gains * stretch).sum(axis=0)


def _dots(one: Floats, other: Floats) -> Floats:
    """Of matching columns."""
    return (one * other).sum(axis=0)


def _flat(values: Floats) -> Floats:
    return values.reshape(-1, values.shape[2])


def _times(values: Floats, matrix: Floats) -> Floats:
    return (_flat(values) @ matrix).reshape(*values.shape[:2], -1)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(above.shape), where=below != 0)
