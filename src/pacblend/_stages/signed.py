"""Signed stages: a convex stage plus a ridge correction. See docs/default-stage.md."""

from collections.abc import Iterator, Sequence

import numpy as np

from pacblend._stages.schedule import Schedule
from pacblend._types import Array, Floats

Bucket = tuple[Array, Floats, Floats]  # prepared predictions, targets, each row's share of its unit

_PENALTIES = np.logspace(-2, 4, 13)  # on columns of unit size
_TEMPERATURE = 6  # in units of one row's squared error
_NO_CORRECTION = 3  # its prior mass, against 1 for each penalty
_RELAXED = 0.4  # averaging the stages shrinks too, so each applies less penalty than it chose
_BLOCK_CELLS = 2_000_000


def signed_stages(
    buckets: Sequence[Bucket], convex: Floats, schedule: Schedule
) -> tuple[Floats, Floats]:
    """Coefficients (orders, refits, models) and intercepts (orders, refits) of every stage."""
    coefficients, intercepts = convex.copy(), np.zeros(convex.shape[:2])
    for m, order in enumerate(schedule.orders):
        predictions, y, shares = map(np.concatenate, zip(*(buckets[f] for f in order), strict=True))
        ends = np.cumsum([len(buckets[f][1]) for f in order])[schedule.refits - 1]
        for s, end in enumerate(ends):
            rows = predictions[:end], y[:end], shares[:end]
            if shares[:end].sum() > 2:
                coefficients[m, s], intercepts[m, s] = _corrected(rows, convex[m, s])
    return coefficients, intercepts


class _Design:
    """Each model minus the blend, the centred blend, and a constant; all of about unit size."""

    def __init__(self, rows: Bucket, weights: Floats) -> None:
        self.predictions, y, self.shares = rows
        self.units, self.blend = self.shares.sum(), self.predictions @ weights
        self.errors, self.level = y - self.blend, self.shares @ self.blend / self.units
        self.sizes = np.ones(len(weights) + 2)
        squares = sum(self.shares[at] @ np.square(part) for at, part in self.blocks()) / self.units
        # Without the last term, a column of rounding errors would be scaled up like a signal.
        floor = np.median(squares[:-2]) / 100 + 1e-24 * np.square(self.blend).max()
        self.sizes[:-1] = np.sqrt(squares[:-1] + (floor or 1))

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        step = max(len(self.sizes), _BLOCK_CELLS // len(self.sizes))
        for start in range(0, len(self.blend), step):
            at = slice(start, start + step)
            blend = self.blend[at, None]
            parts = [self.predictions[at] - blend, blend - self.level, np.ones_like(blend)]
            yield at, np.hstack(parts) / self.sizes


def _corrected(rows: Bucket, weights: Floats) -> tuple[Floats, float]:
    """Average the ridge fits to the blend's errors, each weighted by its leave-one-out error."""
    design = _Design(rows, weights)
    errors, shares = design.errors, design.shares
    scale = np.sqrt(shares @ np.square(errors) / design.units)
    if scale == 0:
        return weights, 0.0
    errors = errors / scale
    factor, cross = np.empty((0, len(design.sizes))), np.zeros(len(design.sizes))
    for at, part in design.blocks():
        stacked = np.vstack([factor, part * np.sqrt(shares[at, None])])
        factor = np.asarray(np.linalg.qr(stacked, mode="r"))
        cross += (shares[at] * errors[at]) @ part
    _, singular, axes = np.linalg.svd(factor, full_matrices=False)
    spectrum, cross = np.square(singular)[:, None], axes @ cross
    inverses = 1 / (spectrum + _PENALTIES)

    scores = np.append(np.zeros(len(_PENALTIES)), design.units)
    for at, part in design.blocks():
        turned = part @ axes.T
        misses = errors[at, None] - turned @ (cross[:, None] * inverses)
        # A row's leverage is taken at its unit's whole weight, as if its group were left out.
        room = np.maximum(1 - np.square(turned) @ inverses, 1e-6)
        scores[:-1] += shares[at] @ np.square(misses / room)
    trust = np.exp((1 - scores / (scores.min() or 1)) * design.units / _TEMPERATURE)
    trust[-1] *= _NO_CORRECTION
    shrinkage = (1 / (spectrum + _RELAXED * _PENALTIES)) @ trust[:-1] / trust.sum()
    found = scale * ((cross * shrinkage) @ axes) / design.sizes
    moves, slope, shift = found[:-2], found[-2], found[-1]
    return weights * (1 - moves.sum() + slope) + moves, float(shift - slope * design.level)
