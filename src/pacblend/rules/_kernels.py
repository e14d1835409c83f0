"""Exponential weights row by row: the loops that BLAS cannot express.

The rows of ``state`` are the weights, their sum over time, each expert's total loss, and the total
that the weights are exponential in: of losses, or of gradients. ``out`` gets a row for each row of
``errors``, and ends up with the weights after it.
"""

import math

import numpy as np

from pacblend._compiled import compiled
from pacblend._types import Array, Floats, Ints

_LEAST_LOG = -500.0  # from here down a weight is 0, which keeps slow subnormal numbers away
_NEGLIGIBLE = math.exp(_LEAST_LOG + 1e-9)

# Sums may be reordered. Infinities stay, for a prior of 0.
_loop = compiled(fastmath={"reassoc", "contract", "nsz", "nnan", "arcp"}, error_model="numpy")


@compiled()
def gathered_residuals(cells: Array, y: Floats, rows: Ints, low: float, high: float) -> Floats:
    """Of rows in a random order, without copying them first."""
    out = np.empty((len(rows), cells.shape[1]))
    for i, row in enumerate(rows):
        for j in range(cells.shape[1]):
            out[i, j] = min(max(np.float64(cells[row, j]), low), high) - y[i]
    return out


@_loop
def _blend_error(errors: Floats, i: int, state: Floats) -> float:
    error = 0.0
    for j in range(errors.shape[1]):
        error += state[0, j] * errors[i, j]
    return error


@_loop
def _write_logs(i: int, step: float, log_prior: Floats, state: Floats, out: Floats) -> None:
    """The logarithms of the next weights, with the greatest at 0."""
    top = -math.inf
    for j in range(len(log_prior)):
        log = out[i, j] = log_prior[j] - step * state[3, j]
        top = log if log > top else top
    for j in range(len(log_prior)):
        out[i, j] = max(out[i, j] - top, _LEAST_LOG)


@_loop
def _adopt(i: int, state: Floats, out: Floats) -> None:
    mass = 0.0
    for j in range(out.shape[1]):
        mass += out[i, j]
    for j in range(out.shape[1]):
        state[0, j] = out[i, j] = out[i, j] / mass if out[i, j] > _NEGLIGIBLE else 0.0
        state[1, j] += out[i, j]


@_loop
def logs_by_loss(
    errors: Floats, steps: Floats, log_prior: Floats, state: Floats, out: Floats
) -> None:
    """These do not depend on earlier weights, so NumPy can take all their exponentials at once."""
    for i in range(len(errors)):
        for j in range(len(log_prior)):
            state[2, j] = state[3, j] = state[3, j] + errors[i, j] * errors[i, j]
        _write_logs(i, steps[i], log_prior, state, out)


@_loop
def adopt_all(errors: Floats, state: Floats, out: Floats) -> float:
    """Make weights of those exponentials. Returns the running blend's total squared error."""
    incurred = 0.0
    for i in range(len(errors)):
        incurred += _blend_error(errors, i, state) ** 2
        _adopt(i, state, out)
    return incurred


@_loop
def weights_by_gradient(
    errors: Floats, steps: Floats, log_prior: Floats, state: Floats, out: Floats
) -> float:
    """Both steps at once, as each gradient needs the weights before it. Returns as `adopt_all`."""
    incurred = 0.0
    for i in range(len(errors)):
        error = _blend_error(errors, i, state)
        incurred += error**2
        for j in range(len(log_prior)):
            state[2, j] += errors[i, j] * errors[i, j]
            state[3, j] += 2 * error * errors[i, j]
        _write_logs(i, steps[i], log_prior, state, out)
        for j in range(len(log_prior)):
            out[i, j] = math.exp(out[i, j])
        _adopt(i, state, out)
    return incurred
