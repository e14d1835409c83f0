"""The loops that BLAS cannot express: gathering residuals, and exponential weights row by row."""

import math

import numpy as np
from numba import njit

from pacblend._intrinsics import AHEAD, from_bits, prefetch, prefetch_row, to_bits
from pacblend._losses import Range
from pacblend._types import Array, Floats, Ints

_REORDER = {"reassoc", "contract", "nsz", "nnan", "arcp"}  # a prior of 0 needs infinities kept
_NEGLIGIBLE = -500.0  # below this a weight is 0, which also keeps slow subnormal numbers away
_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@njit(cache=True, nogil=True, inline="always")
def _read_row(table: Array, y: Floats, rows: Ints, i: int, limits: Range, out: Floats) -> None:
    """The i-th chosen row's residuals. A later row is fetched meanwhile, as it may be anywhere."""
    later = rows[min(i + AHEAD, len(rows) - 1)]
    prefetch_row(table, later)
    prefetch(np.int64(y.ctypes.data) + later * y.strides[0])
    row, target = rows[i], y[rows[i]]
    for j in range(len(out)):
        out[j] = min(max(table[row, j], limits[0]), limits[1]) - target


@njit(cache=True, nogil=True)
def residuals(table: Array, y: Floats, rows: Ints, limits: Range) -> Floats:
    """Clipped predictions minus y on these rows, in one pass."""
    errors = np.empty((len(rows), table.shape[1]))
    if table.strides[0] < table.strides[1]:
        targets = y[rows]
        for j in range(table.shape[1]):
            for i in range(len(rows)):
                errors[i, j] = min(max(table[rows[i], j], limits[0]), limits[1]) - targets[i]
    else:
        for i in range(len(rows)):
            _read_row(table, y, rows, i, limits, errors[i])
    return errors


@njit(cache=True, nogil=True, fastmath=_REORDER, inline="always")
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, in arithmetic that the compiler can vectorise, unlike the C library's."""
    cut = max(x, _NEGLIGIBLE)
    twos = np.floor(cut * (1 / math.log(2)) + 0.5)
    rest = cut - twos * math.log(2)
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power: float = from_bits((np.int64(np.int32(twos)) + 1023) << 52)
    return series * power if x > _NEGLIGIBLE else 0.0


@njit(cache=True, nogil=True, inline="always")
def _ordered(bits: int) -> int:
    """A float's bits as an integer that sorts as the floats do, and back again."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@njit(cache=True, nogil=True, inline="always")
def _greatest(values: Floats) -> float:
    """The maximum, taken over integers because the compiler vectorises only that."""
    key = _ordered(to_bits(values[0]))
    for j in range(len(values)):
        key = max(key, _ordered(to_bits(values[j])))
    return from_bits(_ordered(key))


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def advance(
    table: Array,
    y: Floats,
    rows: Ints,
    limits: Range,
    steps: Floats,
    by_gradient: bool,
    log_prior: Floats,
    state: Floats,
    incurred: float,
    history: Floats,
    wait: int,
    stride: int,
) -> float:
    """Take these rows of the table, and return the running blend's new total squared error.

    The rows of ``state`` are the weights, their sum over time, each expert's total loss, and the
    total that the weights are exponential in: of losses, or of gradients. After ``wait`` rows, and
    then after every ``stride``, the weights are copied to ``history``.
    """
    weights, summed, losses, totals = state[0], state[1], state[2], state[3]
    experts, kept = len(weights), 0
    row = np.empty(experts)
    for i in range(len(rows)):
        _read_row(table, y, rows, i, limits, row)
        error, step = 0.0, steps[i]
        for j in range(experts):
            error += weights[j] * row[j]
            losses[j] += row[j] * row[j]
        incurred += error * error
        for j in range(experts):
            totals[j] += row[j] * (2 * error if by_gradient else row[j])
            weights[j] = log_prior[j] - step * totals[j]
        top, mass = _greatest(weights), 0.0
        for j in range(experts):
            weights[j] = _exp(weights[j] - top)
            mass += weights[j]
        for j in range(experts):
            weights[j] /= mass
            summed[j] += weights[j]
        wait -= 1
        if wait == 0:
            for j in range(experts):
                history[kept, j] = weights[j]
            kept, wait = kept + 1, stride
    return incurred
