"""What the online blend remembers, and its constants. docs/theory/online.md explains each.

A *lesson* is all the outcomes that become usable at one round. A *cell* is one series at one step
ahead.
"""

from typing import NamedTuple

import numpy as np

from pacblend._compiled import Loops
from pacblend._types import Array, Floats, Ints

LOOPS = Loops(patience=10.0)

SQUARED, PINBALL, LOG, POISSON = range(4)

HALF_LIVES = (8.0, 64.0, np.inf)  # in lessons
SPANS = len(HALF_LIVES)
SHORTLIST = 50  # the most models that the Gram matrices follow

# What is kept of each forecast. First the candidates, of which those before CORRECTED are convex.
MEAN, MEDIAN, POLYNOMIAL, BY_SERIES, BY_STEP, FITTED, CONVEX = range(7)
CORRECTED = CONVEX + SPANS
CANDIDATES = CORRECTED + SPANS
# Then the signals that may correct them.
SIGNALS = 4
SIZE, RECENT_BIAS, LASTING_BIAS, STRETCH = range(CANDIDATES, CANDIDATES + SIGNALS)
# Then the blend that stands in for an absent model, and what was issued. Then the usual distance
# between models, the range of the forecasts that were not set aside, and the lessons taken by then.
ANCHOR, FORECAST, UNIT, LOWEST, HIGHEST, TAUGHT, KEPT = range(STRETCH + 1, STRETCH + 8)

# A Gram matrix has the signals first, then the anchor, then the shortlisted models.
STAND_IN = SIGNALS
FIRST_MODEL = STAND_IN + 1
POOLED = SPANS  # the last Gram matrix, in which each series has been scaled by its best model

# The entries of `Memory.counts` that follow those of the spans.
TOP_COUNT, LESSONS, SERIES_COUNT, CELL_COUNT = range(SPANS, SPANS + 4)
# The columns of `Memory.scales`. Each running mean is a discounted sum and its discounted count.
SEEN_AT, COUNT, TRACE, MISS, RECENT_COUNT, LASTING_COUNT, LEAST, GREATEST = range(8)
# The rows of `Memory.standing`.
EVIDENCE, REACH, RECENT_LOSS = range(3)
# The columns of `Memory.series_counts`, after SEEN_AT: its rows' weight, its lessons, the sums of
# the anchor's errors and of an average model's squared errors, and the range of its outcomes.
MASS, SERIES_LESSONS, ANCHOR_ERROR, USUAL_SQUARE, LEAST_OUTCOME, GREATEST_OUTCOME = range(1, 7)


class Tuning(NamedTuple):
    rows_power: float = 0.25  # a lesson of n rows counts as n to this power
    scale_life: float = 8.0
    recent_life: float = 4.0
    lasting_life: float = 32.0
    series_life: float = 32.0
    top_life: float = 256.0
    row_cap: float = 100.0  # times the usual squared error
    lesson_cap: float = 10.0
    ridge: float = 0.5
    spread: float = 2.0
    top_ridge: float = 5.0
    top_spread: float = 0.5
    model_penalty: float = 100.0
    signal_penalty: float = 20.0
    pool_doubt: float = 4.0  # lessons until a pool's weights count as much as the common ones
    series_doubt: float = 3.0  # the same for the weights fitted to a series
    series_spread: float = 0.3
    overshoot: float = 0.05  # of their step from the plain mean, which shrinkage leaves too short
    many_series: float = 10.0  # with this many, the weights fitted to each start with half
    single_row: float = 0.3  # the factor on that where a series has one row in a round
    hold: float = 0.5  # the lead, over the lessons so far, that it takes to move the top from them
    mean_share: float = 0.5  # what the plain mean starts with, for quantiles
    leash: float = 0.15  # how far quantiles may lie from it at first, in the cell's usual errors
    leash_life: float = 30.0  # lessons until that has doubled
    probation: float = 4.0  # the evidence at which a late model is half trusted
    margin: float = 12.0  # usual distances from the median, beyond which a forecast has blown up
    quantile_margin: float = 30.0


TUNING = Tuning()


class LoopLoss(NamedTuple):
    """A loss, as the loops need it."""

    kind: int
    probabilities: bool
    quantiles: bool  # several of them
    levels: Floats
    densities: Floats  # of an error of mean size 1, at each level's quantile


class Memory(NamedTuple):
    """All that has been learnt. Its size follows the models and series, not the rounds."""

    grams: Floats  # (spans + 1, columns, columns)
    shortlist: Ints  # the model in each of their last columns
    top: Floats  # (candidates, candidates)
    counts: Floats
    standing: Floats  # (3, models)
    regrets: Floats  # (pools, 3, models): sum, sum of squares, largest square
    lessons: Floats  # (pools,)
    scales: Floats  # (cells, 8)
    biases: Floats  # (cells, 3, terms): recent, lasting, and the outcomes' level
    series_errors: (
        Floats  # (series, 2, models): each model's sums, less the anchor's and the average
    )
    series_counts: Floats  # (series, 7)


class Work(NamedTuple):
    """Rows as the loops see them."""

    given: Floats  # (rows, terms, models), NaN where a model is absent
    forecasts: Floats  # the same, and NaN too where one has been set aside
    y: Floats
    weight: Floats
    series: Ints
    cells: Ints
    pools: Ints  # (rows, 3): all rows, the row's series, the row's step
    kept: Floats  # (rows, terms, KEPT)


def blank(terms: int) -> Memory:
    """The memory of no models and no series."""
    return Memory(
        grams=np.zeros((SPANS + 1, FIRST_MODEL, FIRST_MODEL)),
        shortlist=np.zeros(0, np.intp),
        top=np.zeros((CANDIDATES, CANDIDATES)),
        counts=np.zeros(CELL_COUNT + 1),
        standing=np.zeros((3, 0)),
        regrets=np.zeros((0, 3, 0)),
        lessons=np.zeros(0),
        scales=np.zeros((0, 8)),
        biases=np.zeros((0, 3, terms)),
        series_errors=np.zeros((0, 2, 0)),
        series_counts=np.zeros((0, 7)),
    )


def padded(array: Array, *shape: int, fill: float = 0) -> Array:
    """A copy whose leading axes have grown to this shape."""
    larger = np.full((*shape, *array.shape[len(shape) :]), fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def grown(memory: Memory, models: int, pools: int, series: int, cells: int) -> Memory:
    """A copy with room for more. A new model's past is that of one that was always absent."""
    known = memory.standing.shape[1]
    shortlist = np.append(memory.shortlist, np.arange(known, min(models, SHORTLIST)))
    columns = np.arange(FIRST_MODEL + len(shortlist))
    columns[memory.grams.shape[1] :] = STAND_IN
    return Memory(
        grams=np.ascontiguousarray(memory.grams[:, columns][:, :, columns]),
        shortlist=shortlist,
        top=memory.top.copy(),
        counts=memory.counts.copy(),
        standing=padded(memory.standing, 3, models),
        regrets=padded(memory.regrets, pools, 3, models),
        lessons=padded(memory.lessons, pools),
        scales=padded(memory.scales, cells),
        biases=padded(memory.biases, cells),
        series_errors=padded(memory.series_errors, series, 2, models),
        series_counts=padded(memory.series_counts, series),
    )
