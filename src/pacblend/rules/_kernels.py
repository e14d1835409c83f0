"""The row-by-row loop of exponential weights, which BLAS cannot express."""

import math
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from pacblend._types import Floats

_REORDER = {"reassoc", "contract", "nsz", "nnan", "arcp"}  # a prior of 0 needs infinities kept
_NEGLIGIBLE = -500.0  # below this a weight is 0, which also keeps slow subnormal numbers away
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@intrinsic
def _from_bits(_context: Any, _bits: Any) -> Any:
    def cast(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), cast


@njit(cache=True, nogil=True, fastmath=_REORDER, inline="always")
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, in arithmetic that the compiler can vectorise, unlike the C library's."""
    cut = max(x, _NEGLIGIBLE)
    twos = np.floor(cut * (1 / math.log(2)) + 0.5)
    rest = cut - twos * math.log(2)
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power: float = _from_bits((np.int64(np.int32(twos)) + 1023) << 52)  # type: ignore[call-arg]
    return series * power if x > _NEGLIGIBLE else 0.0


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def advance(
    errors: Floats,
    steps: Floats,
    by_gradient: bool,
    log_prior: Floats,
    state: Floats,
    incurred: float,
    history: Floats,
    wait: int,
    stride: int,
) -> float:
    """Take rows of prediction − y, and return the running blend's new total squared error.

    The rows of ``state`` are the weights, their sum over time, each expert's total loss, and the
    total that the weights are exponential in: of losses, or of gradients. After ``wait`` rows, and
    then after every ``stride``, the weights are copied to ``history``.
    """
    weights, summed, losses, totals = state[0], state[1], state[2], state[3]
    experts, kept = len(weights), 0
    for i in range(len(errors)):
        row, step = errors[i], steps[i]
        error = 0.0
        for j in range(experts):
            error += weights[j] * row[j]
            losses[j] += row[j] * row[j]
        incurred += error * error
        for j in range(experts):
            totals[j] += row[j] * (2 * error if by_gradient else row[j])
            weights[j] = log_prior[j] - step * totals[j]
        top = weights[0]
        for j in range(experts):
            top = np.maximum(top, weights[j])
        mass = 0.0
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
