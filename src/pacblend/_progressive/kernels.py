"""Compiled loops for large tables. Each has a NumPy twin where it is called, for small ones."""

import numpy as np
from numba import njit

from pacblend._types import Array, Floats, Ints

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF  # as integers, magnitudes keep their order, and NaN is greatest


@njit(cache=True, nogil=True)
def _residual(prediction: float, target: float, low: float, high: float) -> float:
    """NaN if the prediction is not finite, even where clipping would hide that."""
    p = np.float64(prediction)
    return (low if p < low else high if p > high else p) - target + (p - p)


@njit(cache=True, nogil=True)
def residuals_by_row(
    predictions: Array, y: Floats, low: float, high: float, places: Ints, out: Floats, peaks: Floats
) -> None:
    """Write row i's residuals to ``out[places[i]]``, and their largest size to ``peaks`` there."""
    bits, peak_bits = out.view(np.int64), peaks.view(np.int64)
    for i in range(len(places)):
        k, target = places[i], y[i]
        for j in range(out.shape[1]):
            out[k, j] = _residual(predictions[i, j], target, low, high)
        peak = 0
        for j in range(out.shape[1]):
            peak = max(peak, bits[k, j] & _MAGNITUDE)
        peak_bits[k] = peak


@njit(cache=True, nogil=True)
def residuals_by_column(
    columns: Array, y: Floats, low: float, high: float, rows: Ints, out: Floats, peaks: Floats
) -> None:
    """Write the residuals of ``columns[j, rows]`` to ``out[j]``, and raise ``peaks`` to match.

    ``y`` is already in the order of ``rows``.
    """
    peak_bits = peaks.view(np.int64)
    for j in range(len(columns)):
        column, own = columns[j], out[j]
        bits = own.view(np.int64)
        for k in range(len(rows)):
            own[k] = column[np.uint64(rows[k])]
        for k in range(len(rows)):
            own[k] = _residual(own[k], y[k], low, high)
        for k in range(len(rows)):
            peak_bits[k] = max(peak_bits[k], bits[k] & _MAGNITUDE)


@njit(cache=True, nogil=True)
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


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def power_means(values: Floats, weights: Floats, out: Floats) -> None:
    """``out[i, p]`` = Σⱼ weights[j]·values[i, j]^(p + 1), four powers at a time."""
    carried = np.empty_like(weights)
    for i in range(len(values)):
        for j in range(len(weights)):
            carried[j] = weights[j]
        for p in range(0, out.shape[1], 4):
            first = second = third = fourth = 0.0
            for j in range(len(weights)):
                x = values[i, j]
                square = x * x
                half = carried[j] * square
                first += carried[j] * x
                second += half
                third += half * x
                carried[j] = half * square
                fourth += carried[j]
            out[i, p], out[i, p + 1], out[i, p + 2], out[i, p + 3] = first, second, third, fourth
