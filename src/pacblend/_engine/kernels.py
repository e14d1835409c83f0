"""Compiled loops for large tables. Each has a NumPy twin where it is called, for small ones."""

import numpy as np

from pacblend._compiled import compiled
from pacblend._types import Array, Floats, Ints

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF  # as integers, magnitudes keep their order, and NaN is greatest
_NEGLIGIBLE = 1e-7


@compiled()
def _residual(prediction: float, target: float, low: float, high: float) -> float:
    """NaN if the prediction is not finite, even where clipping would hide that."""
    p = np.float64(prediction)
    return (low if p < low else high if p > high else p) - target + (p - p)


@compiled()
def residuals_by_row(
    predictions: Array,
    y: Floats,
    low: float,
    high: float,
    places: Ints,
    floors: Floats,
    out: Floats,
    peaks: Floats,
    reached: Array,
) -> None:
    """Write row i's residuals to ``out[places[i]]``, and their largest size to ``peaks`` there.

    ``reached`` there says whether the square of any is at its model's floor.
    """
    bits, peak_bits = out.view(np.int64), peaks.view(np.int64)
    for i in range(len(places)):
        k, target = places[i], y[i]
        for j in range(out.shape[1]):
            out[k, j] = _residual(predictions[i, j], target, low, high)
        peak = count = 0
        for j in range(out.shape[1]):
            peak = max(peak, bits[k, j] & _MAGNITUDE)
        for j in range(len(floors)):
            count += out[k, j] * out[k, j] >= floors[j]
        peak_bits[k], reached[k] = peak, count > 0


@compiled()
def residuals_of_column(
    column: Array,
    y: Floats,
    low: float,
    high: float,
    start: int,
    rows: Ints,
    floor: float,
    near: Floats,
    out: Floats,
    peaks: Floats,
    reached: Array,
) -> np.uint64:
    """Write the residuals of ``rows`` to ``out``, by way of ``near``, and return their checksum.

    In the column's own order, they raise ``peaks`` to their size, and mark ``reached`` where their
    square is at the ``floor``.
    """
    peak_bits, largest, checksum = peaks.view(np.int64), 0, np.uint64(0)
    for i in range(len(near)):  # in order, which memory serves far faster than picks
        near[i] = residual = np.float64(_residual(column[i], y[i], low, high))
        bits, size = residual.view(np.uint64), int(residual.view(np.int64)) & _MAGNITUDE
        peak_bits[i], largest = max(peak_bits[i], size), max(largest, size)
        checksum += (bits ^ (bits >> np.uint64(32))) * np.uint64(2 * (start + i) + 1)
    for k in range(len(rows)):
        out[k] = near[np.uint64(rows[k])]
    if np.square(np.int64(largest).view(np.float64)) >= floor:
        for i in range(len(near)):
            reached[i] |= near[i] * near[i] >= floor
    return checksum


@compiled()
def reaching(
    residuals: Floats, scores: Floats, rival: Floats, floors: Floats, start: int, end: int
) -> Ints:
    """The rows on which a squared residual reaches ``floors[0]``, or its excess ``floors[1]``."""
    found = np.zeros(end, dtype=np.bool_)
    for side in range(len(floors)):
        floor, least = floors[side], floors[side].min()
        for i in range(start, end):
            offset, count = rival[i] if side else 0.0, 0
            if scores[i] - offset >= least:
                for j in range(len(floor)):
                    count += residuals[i, j] * residuals[i, j] - offset >= floor[j]
                found[i] |= count > 0
    return np.flatnonzero(found)


@compiled(fastmath={"reassoc", "contract"})
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for j in range(len(one)):
        total += one[j] * other[j]
    return total


@compiled()
def blends_by_row(
    predictions: Array,
    y: Floats,
    low: float,
    high: float,
    places: Ints,
    buckets: Array,
    weights: Floats,
    out: Floats,
    peaks: Floats,
) -> None:
    """`residuals_by_row`, keeping only each row's products with ``weights[buckets[i]]``."""
    row = np.empty(predictions.shape[1])
    bits, peak_bits = row.view(np.int64), peaks.view(np.int64)
    for i in range(len(places)):
        k, target, peak = places[i], y[i], 0
        for j in range(len(row)):
            row[j] = _residual(predictions[i, j], target, low, high)
        for j in range(len(row)):
            peak = max(peak, bits[j] & _MAGNITUDE)
        peak_bits[k] = peak
        for order in range(out.shape[1]):
            out[k, order] = _dot(row, weights[buckets[i], order])


@compiled()
def tally(values: Floats, scale: float, shift: int, base: int, bins: Floats) -> None:
    """Add each value's size over ``scale`` to ``bins[sign, bin]``, as a count and a sum."""
    sizes = np.empty(1024)
    bits = sizes.view(np.int64)
    for start in range(0, len(values), len(sizes)):
        block = values[start : start + len(sizes)]
        for i in range(len(block)):
            sizes[i] = min(abs(block[i]) / scale, 1.0)
        for i in range(len(block)):
            side, k = np.uint64(block[i] < 0), np.uint64(max((bits[i] >> shift) - base, 0))
            bins[side, k, 0] += 1.0
            bins[side, k, 1] += sizes[i]


@compiled(fastmath={"reassoc", "contract"})
def power_means(values: Floats, factor: float, weights: Floats, out: Floats) -> None:
    """``out[i, p]`` = Σⱼ weights[j]·(factor·values[i, j])^(p + 1), four powers at a time.

    Once an even power is negligible it stands for the later ones, none of which is larger.
    """
    carried = np.empty_like(weights)
    for i in range(len(values)):
        for j in range(len(weights)):
            carried[j] = weights[j]
        for p in range(0, out.shape[1], 4):
            first = second = third = fourth = 0.0
            for j in range(len(weights)):
                x = factor * values[i, j]
                square = x * x
                half = carried[j] * square
                first += carried[j] * x
                second += half
                third += half * x
                carried[j] = half * square
                fourth += carried[j]
            out[i, p], out[i, p + 1], out[i, p + 2], out[i, p + 3] = first, second, third, fourth
            if fourth <= _NEGLIGIBLE * out[i, 1]:
                out[i, p + 4 :] = fourth
                break
