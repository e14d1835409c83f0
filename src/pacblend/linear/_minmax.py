"""The min–max truncated estimator over a short list of refits, drawn back to least squares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pacblend._types import Floats, Ints
from pacblend.linear._design import EPS, Design
from pacblend.linear._gross_rows import MOST_DROPPED, gross_rows

_CAPS = (0.8, 0.2)  # on a row's influence, in units of scale·√(n/(d + 3))
_LEVEL_CAP = 0.8  # the same for the one direction that is refitted alone, where d = 1
_ORDINARY = 2.0  # a residual within this many robust standard deviations is never capped
_ALPHA = 6.0  # the criterion's α, in units of 1/scale²
_MOST_STEPS = 1000


class CappedFit(NamedTuple):
    shift: Floats
    weights: Floats
    unsettled: float  # the length of the last step, or 0 if that was negligible


class Candidate(NamedTuple):
    shift: Floats  # of the solution, from least squares on the kept rows
    moves: Floats  # the same for each row's prediction
    weights: Floats
    chance: float = 1.0  # the share of the squared move that is chance, as opposed to bias
    unsettled: float = 0.0  # as a root mean square of the predictions


@dataclass(frozen=True)
class MinMaxFit:
    solution: Floats  # the coefficients, then the intercept
    least_squares: Floats
    weights: Floats
    influence: Floats
    rank: int
    unsettled: float


def soft_truncation(x: Floats) -> Floats:
    """The odd function ψ: −log(1 − x + x²/2) on [0, 1], and log 2 beyond."""
    size = np.minimum(np.abs(x), 1.0)
    return np.copysign(np.log1p(size * (size / 2 - 1)), x)


def criterion(residuals: Floats, one: Floats, other: Floats, alpha: float) -> float:
    """Σ ψ(α((residuals − one)² − (residuals − other)²)), factored so that nothing cancels."""
    with np.errstate(over="ignore"):
        return float(soft_truncation(alpha * (other - one) * (2 * residuals - one - other)).sum())


def fit_minmax(X: Floats, y: Floats, intercept: bool, penalty: float) -> MinMaxFit:
    """Build the candidates, and return the one whose worst comparison with another is best."""
    n = len(y)
    design = Design(X, intercept, n * penalty, standardised=True)
    plain, residuals = design.fit(y)
    reach, rank = _reach(design.leverages), design.basis.shape[1]
    budget = min(MOST_DROPPED, int(n - design.leverages.sum() + 1e-6) // 2)
    solution, kept = plain, np.arange(n)
    # Refit after each find: a row of 1e15 leaves rounding in the residuals that hides one of 1e3.
    while len(rows := gross_rows(design, residuals, _noise(y[kept]), budget - n + len(kept))):
        kept = np.delete(kept, rows)
        design = Design(X[kept], intercept, n * penalty, standardised=True)
        solution, residuals = design.fit(y[kept])
    errors = residuals[:n] if len(kept) == n else y - X @ solution[:-1] - solution[-1]

    best = Candidate(np.zeros(len(plain)), np.zeros(n), np.zeros(n))
    best.weights[kept] = 1.0
    if budget and np.abs(residuals[: len(kept)]).max() > _noise(y[kept]):
        candidates, scale = [best], _scale(design, residuals)
        if len(kept) < n:
            shift = plain - solution
            candidates.insert(0, Candidate(shift, X @ shift[:-1] + shift[-1], np.ones(n)))
        candidates += [_on_all_rows(fit, X, kept) for fit in _refits(design, residuals, scale)]
        best = _drawn_back(_least_worst(candidates, errors, solution, scale, penalty))
    return MinMaxFit(
        solution=plain if best.weights.min() == 1 else solution + best.shift,
        least_squares=plain,
        weights=best.weights,
        influence=np.abs(errors - best.moves) * reach,
        rank=rank,
        unsettled=best.unsettled,
    )


def _noise(y: Floats) -> float:
    """Residuals below this are rounding."""
    return 256 * EPS * float(np.abs(y).max())


def _reach(leverages: Floats) -> Floats:
    """√(n·leverage/d): how far a row moves the fit per unit of residual, next to an average row."""
    return np.sqrt(leverages / (leverages.mean() or 1.0))


def _room(design: Design) -> float:
    """√(n/(d + 3)): at this multiple of the scale, one row moves the fit as much as all others."""
    return math.sqrt(design.rows / (design.leverages.sum() + 3))


def _scale(design: Design, residuals: Floats) -> float:
    """The root mean square of the rows' influence, with no term allowed to dominate it."""
    unit = float(np.abs(residuals).max())
    squares = (residuals[: design.rows] / unit * _reach(design.leverages)) ** 2
    most, mean = max(_room(design), 3.0) ** 2, squares.mean()
    for _ in range(8):
        mean = np.minimum(squares, most * mean).mean()
    return unit * (math.sqrt(mean) or 1.0)


def _refits(design: Design, residuals: Floats, scale: float) -> Iterator[Candidate]:
    """A refit at each cap that bites."""
    n, basis, leverages, residuals = design.rows, design.basis, design.leverages, residuals / scale
    studentised = residuals[:n] / np.sqrt(np.maximum(1 - leverages, 1e-6))
    ordinary = _ORDINARY * 1.4826 * np.median(np.abs(studentised - np.median(studentised)))

    def caps(most: float, reach: Floats) -> Floats:
        return np.maximum(most / np.maximum(reach, 1e-100), ordinary)

    # Leverage never tightens a cap: such rows are all that is known of a feature's far values, and
    # without them the fit extrapolates worse than least squares. Gross ones are gone by now.
    reach = np.minimum(_reach(leverages), 1.0)

    for cap in _CAPS:
        most = cap * _room(design)
        fit = _capped_fit(basis, leverages, residuals, caps(most, reach))
        if fit.weights.min() == 1:
            continue
        # Capping skewed noise shifts the fit mainly in one direction: by more where the noise is
        # larger. That is one number, not d, so it can bear a far looser cap and is refitted alone.
        rest = residuals - basis @ fit.shift
        sizes = np.minimum(np.abs(rest[:n]), max(most, ordinary))
        direction = (sizes + sizes.mean()) @ basis[:n]
        direction /= np.linalg.norm(direction) or 1.0
        line, along = basis @ direction, fit.shift @ direction
        level_caps = caps(_LEVEL_CAP * math.sqrt(n / 4), _reach(line[:n] ** 2))
        level = _capped_fit(line[:, None], line[:n] ** 2, rest + along * line, level_caps)
        rise = level.shift[0] - along
        move, moves = fit.shift + rise * direction, (residuals - rest + rise * line)[:n]
        excess = (1 - fit.weights) * (residuals[:n] - moves)
        yield Candidate(
            scale * design.solution(move),
            scale * moves,
            fit.weights,
            _chance(move @ move, leverages @ excess**2),
            scale * max(fit.unsettled, level.unsettled) / math.sqrt(n),
        )


def _chance(total: float, part: float) -> float:
    """The share of a refit's squared move from least squares that would not recur in a new sample.

    The move is a sum of one term for each capped row. Its square is their squares (``part``), which
    estimate its variance, plus their products in pairs, which estimate its squared bias. So one
    wild row is all chance, while many rows that pull the same way are a skewed target's real tail.
    """
    return float(part / total) if total > part else 1.0


def _drawn_back(fit: Candidate) -> Candidate:
    """Keep only the share of the move that is chance, as James and Stein would."""
    if fit.chance == 1:
        return fit
    weights = np.where(fit.weights > 0, 1 - fit.chance * (1 - fit.weights), 0.0)
    return fit._replace(shift=fit.chance * fit.shift, moves=fit.chance * fit.moves, weights=weights)


def _on_all_rows(fit: Candidate, X: Floats, kept: Ints) -> Candidate:
    if len(kept) == len(X):
        return fit
    weights = np.zeros(len(X))
    weights[kept] = fit.weights
    return fit._replace(moves=X @ fit.shift[:-1] + fit.shift[-1], weights=weights)


def _capped_fit(basis: Floats, leverages: Floats, target: Floats, caps: Floats) -> CappedFit:
    """Huber's fit with one threshold per row, as coordinates in an orthonormal basis.

    Reweighted least squares, for a target that is a least-squares residual. A step looks only at
    the rows that the fit so far could have moved to their caps; the weighted Gram matrix is the
    identity less their share.
    """
    distances = (caps - np.abs(target[: len(caps)])) / np.sqrt(np.maximum(leverages, 1e-200))
    identity, coordinates = np.eye(basis.shape[1]), np.zeros(basis.shape[1])
    for _ in range(_MOST_STEPS):
        near = np.flatnonzero(distances <= math.sqrt(coordinates @ coordinates))
        rows, limits = basis[near], caps[near]
        shares = limits / np.maximum(np.abs(target[near] - rows @ coordinates), limits)
        lost = rows.T * (1 - shares)
        step = np.linalg.solve((1 + 1e-13) * identity - lost @ rows, -lost @ target[near])
        moved = step - coordinates
        coordinates += moved
        if (unsettled := math.sqrt(moved @ moved)) <= 1e-5 * limits.min(initial=math.inf):
            unsettled = 0.0
            break
    weights = np.ones(len(caps))
    weights[near] = shares
    return CappedFit(coordinates, weights, unsettled)


def _least_worst(
    candidates: list[Candidate], errors: Floats, solution: Floats, scale: float, penalty: float
) -> Candidate:
    """The candidate with the least worst criterion; ties go to the first."""
    table, errors = np.zeros((len(candidates), len(candidates))), errors / scale
    for (i, one), (j, other) in combinations(enumerate(candidates), 2):
        table[i, j] = criterion(errors, one.moves / scale, other.moves / scale, _ALPHA)
        if penalty:
            gap, total = one.shift - other.shift, 2 * solution + one.shift + other.shift
            table[i, j] += (
                len(errors) * _ALPHA * penalty * (gap / scale)[:-1] @ (total / scale)[:-1]
            )
    return candidates[(table - table.T).max(axis=1).argmin()]
