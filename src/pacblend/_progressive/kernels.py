"""Compiled loops for large tables. Each has a NumPy twin where it is called, for small ones."""

import numpy as np
from numba import njit

from pacblend._types import Array, Floats, Ints

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF  # as integers, magnitudes keep their order, and NaN is greatest


@njit(cache=True, nogil=True)
def residuals(
    predictions: Array, y: Floats, low: float, high: float, rows: Ints, out: Floats, peaks: Floats
) -> None:
    """Write the clipped residuals of ``rows`` to ``out``, and each row's largest size to ``peaks``.

    The input is read in its own order. A prediction that is not finite makes its row's peak NaN.
    """
    places = np.empty_like(rows)
    for k in range(len(rows)):
        places[rows[k]] = k
    bits, peak_bits = out.view(np.int64), peaks.view(np.int64)
    for i in range(len(rows)):
        k, target = places[i], y[i]
        for j in range(out.shape[1]):
            p = np.float64(predictions[i, j])
            out[k, j] = (low if p < low else high if p > high else p) - target + (p - p)
        peak = 0
        for j in range(out.shape[1]):
            peak = max(peak, bits[k, j] & _MAGNITUDE)
        peak_bits[k] = peak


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
