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
def residuals_by_column(
    columns: Array, y: Floats, low: float, high: float, rows: Ints, out: Floats, marks: Ints
) -> None:
    """Write the residuals of ``rows``, whose targets are ``y``, to the rows of ``out``.

    Their bits raise ``marks[0]`` to their size, and are added to ``marks[1]``.
    """
    peaks, sums = marks[0], marks[1]
    near = np.empty(columns.shape[1])
    for j in range(len(columns)):
        column, own = columns[j], out[j]
        for i in range(len(near)):  # in order, which memory serves far faster than picks
            near[i] = column[i]
        for k in range(len(rows)):
            own[k] = near[np.uint64(rows[k])]
        for k in range(len(rows)):
            own[k] = _residual(own[k], y[k], low, high)
        bits = own.view(np.int64)
        for k in range(len(rows)):
            peaks[k] = max(peaks[k], bits[k] & _MAGNITUDE)
            sums[k] += bits[k]


@compiled()
def reaching(
    residuals: Floats, scores: Floats, rival: Floats, floors: Floats, start: int, end: int
) -> Ints:
    """The rows on which a squared residual reaches ``floors[0]``, or its excess ``floors[1]``."""
    found = np.zeros(end, dtype=np.bool_)
    for side in range(len(floors)):
        own, least = floors[side], floors[side].min()
        for i in range(start, end):
            offset, count = rival[i] if side else 0.0, 0
            if scores[i] - offset >= least:
                for j in range(len(own)):
                    count += residuals[i, j] * residuals[i, j] - offset >= own[j]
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
