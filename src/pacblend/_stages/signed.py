"""Signed stages: a convex stage plus a ridge correction. See docs/theory/stages.md."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pacblend._stages.effective import mass_sums, to_effective
from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats

Bucket = tuple[Array, Floats, Floats]  # prepared predictions, targets, the rows' weights

_PENALTIES = np.logspace(-2, 4, 13)  # on columns of unit size
_TEMPERATURE = 6  # in units of one row's squared error
_NO_CORRECTION = 3  # its prior mass, against 1 for each penalty
_RELAXED = 0.4  # averaging the stages shrinks too, so each applies less penalty than it chose
_BLOCK_CELLS = 2_000_000  # a design up to this size is built once, and a larger one for each use
_BLOCK_ROWS = 2048  # their misses at every penalty stay in the cache


def signed_stages(
    buckets: Sequence[Bucket], counts: Floats, convex: Floats, schedule: Schedule
) -> tuple[Floats, Floats]:
    """Coefficients (orders, refits, models) and intercepts (orders, refits) of every stage."""
    coefficients, intercepts = convex.copy(), np.zeros(convex.shape[:2])
    for m, order in enumerate(schedule.orders):
        predictions, y, shares = map(np.concatenate, zip(*(buckets[f] for f in order), strict=True))
        ends = np.cumsum([len(buckets[f][1]) for f in order])[schedule.refits - 1]
        for s, (end, refit) in enumerate(zip(ends, schedule.refits, strict=True)):
            factor = to_effective(counts[order[:refit]].sum(), mass_sums(shares[:end]))
            rows = predictions[:end], y[:end], factor * shares[:end]
            if rows[2].sum() > 2.5:
                coefficients[m, s], intercepts[m, s] = _corrected(rows, convex[m, s])
    return coefficients, intercepts


class _Design:
    """Each model minus the blend, the centred blend, and a constant, as the rows of its blocks."""

    def __init__(self, rows: Bucket, weights: Floats) -> None:
        self.predictions, y, self.shares = rows
        self.units, self.blend = self.shares.sum(), self.predictions @ weights
        self.errors, self.level = y - self.blend, self.shares @ self.blend / self.units
        self._kept = list(self._build()) if self.predictions.size <= _BLOCK_CELLS else None
        squares = sum(np.square(part) @ self.shares[at] for at, part in self.blocks()) / self.units
        # Without the last term, a column of rounding errors would be scaled up like a signal.
        floor = np.median(squares[:-2]) / 100 + 1e-24 * np.square(self.blend).max()
        self.sizes = np.append(np.sqrt(squares[:-1] + (floor or 1)), 1.0)

    def blocks(self) -> Iterable[tuple[slice, Floats]]:
        return self._kept or self._build()

    def _build(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.blend), _BLOCK_ROWS):
            at = slice(start, start + _BLOCK_ROWS)
            blend = self.blend[at]
            part = np.ones((self.predictions.shape[1] + 2, len(blend)))
            np.subtract(self.predictions[at].T, blend, out=part[:-2])
            part[-2] = blend - self.level
            yield at, part

    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues and axes of its Gram matrix, once its terms are of about unit size."""
        roots, sizes = np.sqrt(self.shares), self.sizes[:, None]
        scaled = (part * roots[at] / sizes for at, part in self.blocks())
        if len(roots) < len(sizes):
            axes, singular, _ = np.linalg.svd(np.hstack(list(scaled)), full_matrices=False)
            return np.square(singular), axes.T
        values, axes = np.linalg.eigh(sum(part @ part.T for part in scaled))
        return np.maximum(values, 0), axes.T


def _corrected(rows: Bucket, weights: Floats) -> tuple[Floats, float]:
    """Average the ridge fits to the blend's errors, each weighted by its leave-one-out error."""
    design = _Design(rows, weights)
    errors, shares = design.errors, design.shares
    scale = np.sqrt(shares @ np.square(errors) / design.units)
    if scale == 0:
        return weights, 0.0
    errors = errors / scale
    spectrum, axes = design.spectrum()
    axes = axes / design.sizes
    cross = axes @ sum(part @ (shares[at] * errors[at]) for at, part in design.blocks())
    inverses = 1 / (spectrum + _PENALTIES[:, None])

    scores = np.append(np.zeros(len(_PENALTIES)), design.units)
    for at, part in design.blocks():
        turned = axes @ part
        misses = errors[at] - (cross * inverses) @ turned
        # A row's leverage is taken at its unit's whole weight, as if its group were left out.
        leverages = inverses @ np.square(turned) * np.maximum(shares[at], 1)
        misses /= np.maximum(1 - leverages, 1e-6)
        scores[:-1] += np.square(misses, out=misses) @ shares[at]
    trust = np.exp((1 - scores / (scores.min() or 1)) * design.units / _TEMPERATURE)
    trust[-1] *= _NO_CORRECTION
    shrinkage = (1 / (spectrum[:, None] + _RELAXED * _PENALTIES)) @ trust[:-1] / trust.sum()
    found = scale * ((cross * shrinkage) @ axes)
    moves, slope, shift = found[:-2], found[-2], found[-1]
    return weights * (1 - moves.sum() + slope) + moves, float(shift - slope * design.level)
