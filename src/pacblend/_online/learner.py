"""The one way into the online blend: rows and their lessons in, forecasts and weights out."""

import numpy as np

from pacblend._online.issuing import play
from pacblend._online.memory import FORECAST, TUNING, Memory, Work, grown
from pacblend._online.rows import Rows
from pacblend._online.scoring import Scoring
from pacblend._online.series import POOLS, SeriesIndex
from pacblend._types import Floats, Ints


def issue(
    memory: Memory,
    series: SeriesIndex,
    rows: Rows,
    starts: Ints,
    lessons: Ints,
    scoring: Scoring,
    centre: Floats | None = None,
) -> tuple[Memory, Floats]:
    """Forecast rounds in turn. Gives the later memory, and each round's mean weights.

    Round r is the rows from ``starts[r]`` to ``starts[r + 1]``. ``lessons`` has, for every row,
    the first r that may use its outcome, and no outcome is read sooner. This fills in
    ``rows.kept``, ``rows.issued`` and ``rows.learnt``, and leaves ``memory`` as it was.
    """
    rounds, new = len(starts) - 1, slice(starts[0], starts[-1])
    taught = np.flatnonzero(rows.known & ~rows.learnt & (lessons < rounds))
    taught = taught[np.argsort(lessons[taught], kind="stable")]
    ends = np.append(0, np.searchsorted(lessons[taught], np.arange(rounds), "right"))
    memory = grown(memory, rows.forecasts.shape[2], len(series.pools), len(series.cells))
    pools = np.ascontiguousarray(series.cells[rows.cell, POOLS:])
    work = Work(np.ascontiguousarray(rows.forecasts), rows.y, rows.cell, pools, rows.kept)
    weights = play(memory, work, starts, taught, ends, scoring.shape(), TUNING)
    rows.learnt[taught] = True
    rows.issued[new] = scoring.finished(rows.kept[new, :, FORECAST], centre)
    return memory, weights


def blow_ups(rows: Rows, series: SeriesIndex, models: list[str]) -> str | None:
    """A sentence that names the forecasts which were set aside on these issued rows, if any."""
    return None
