"""What the online blend remembers, and its constants. docs/theory/online.md explains each.

A *lesson* is all the outcomes that become usable at one round.
"""

from typing import NamedTuple

import numpy as np

from pacblend._types import Array, Floats, Ints

SQUARED, PINBALL, LOG = range(3)

HALF_LIVES = (8.0, 64.0, np.inf)  # in lessons
SPANS = len(HALF_LIVES)

# What is kept of each forecast: the candidates, then the signals that may correct them.
MEAN, POLYNOMIAL, BY_SERIES, BY_STEP, CONVEX = range(5)
CORRECTED = CONVEX + SPANS
CANDIDATES = CORRECTED + SPANS
SIZE, RECENT_BIAS, LASTING_BIAS, STRETCH = range(CANDIDATES, CANDIDATES + 4)
SIGNALS = 4
ANCHOR, FORECAST = STRETCH + 1, STRETCH + 2
KEPT = FORECAST + 1

# A Gram matrix has the signals first, then the anchor, which stands in for an absent model.
STAND_IN = SIGNALS
FIRST_MODEL = STAND_IN + 1

# The columns of `Memory.scales`. Each running mean is a discounted sum and its discounted count.
SEEN_AT, COUNT, TRACE, MISS, RECENT_COUNT, LASTING_COUNT, LEAST, GREATEST = range(8)


class Tuning(NamedTuple):
    rows_power: float = 0.25  # a lesson of n rows counts as n to this power
    scale_life: float = 8.0
    recent_life: float = 4.0
    lasting_life: float = 32.0
    top_life: float = 256.0
    row_cap: float = 100.0  # times the usual squared error
    lesson_cap: float = 10.0
    ridge: float = 0.5
    spread: float = 2.0
    top_ridge: float = 5.0
    top_spread: float = 0.5
    model_penalty: float = 100.0
    signal_penalty: float = 25.0
    pool_doubt: float = 4.0  # lessons until a series' own weights count as much as the common ones


TUNING = Tuning()


class Shape(NamedTuple):
    """A loss, as the compiled loops need it."""

    kind: int
    probabilities: bool
    levels: Floats
    densities: Floats  # of an error of mean size 1, at each level's quantile


class Memory(NamedTuple):
    """All that has been learnt. Its size follows the models and series, not the rounds."""

    grams: Floats  # (spans, columns, columns)
    top: Floats  # (candidates, candidates)
    counts: Floats  # discounted, for each span and then the top; last, the lessons so far
    regrets: Floats  # (pools, 3, models): sum, sum of squares, largest square
    lessons: Floats  # (pools,)
    scales: Floats  # (cells, 8)
    biases: Floats  # (cells, 3, terms): recent, lasting, and the outcomes' level


class Work(NamedTuple):
    """Rows as the loops see them. A cell is one series at one step ahead."""

    forecasts: Floats  # (rows, terms, models), NaN where a model is absent
    y: Floats
    cells: Ints
    pools: Ints  # (rows, 3): all rows, the row's series, the row's step
    kept: Floats  # (rows, terms, KEPT)


def blank(terms: int) -> Memory:
    """The memory of no models and no series."""
    return Memory(
        np.zeros((SPANS, FIRST_MODEL, FIRST_MODEL)),
        np.zeros((CANDIDATES, CANDIDATES)),
        np.zeros(SPANS + 2),
        np.zeros((0, 3, 0)),
        np.zeros(0),
        np.zeros((0, 8)),
        np.zeros((0, 3, terms)),
    )


def padded(array: Array, *shape: int, fill: float = 0) -> Array:
    """A copy whose leading axes have grown to this shape."""
    larger = np.full((*shape, *array.shape[len(shape) :]), fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def grown(memory: Memory, models: int, pools: int, cells: int) -> Memory:
    """A copy with room for more. A new model's past is that of one that was always absent."""
    columns = np.arange(FIRST_MODEL + models)
    columns[memory.grams.shape[1] :] = STAND_IN
    return Memory(
        np.ascontiguousarray(memory.grams[:, columns][:, :, columns]),
        memory.top.copy(),
        memory.counts.copy(),
        padded(memory.regrets, pools, 3, models),
        padded(memory.lessons, pools),
        padded(memory.scales, cells),
        padded(memory.biases, cells),
    )
