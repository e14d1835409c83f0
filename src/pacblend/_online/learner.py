"""The one way into the online blend: rows and their lessons in, forecasts and weights out."""

from dataclasses import replace

import numpy as np

from pacblend._keys import JOINT
from pacblend._online.guarding import median, were_set_aside
from pacblend._online.issuing import play
from pacblend._online.ledger import blown_up
from pacblend._online.memory import (
    FIRST_MODEL,
    FORECAST,
    HIGHEST,
    LOOPS,
    LOWEST,
    MEDIAN,
    SHORTLIST,
    TUNING,
    UNIT,
    Memory,
    Work,
    grown,
)
from pacblend._online.rows import HeldRows
from pacblend._online.scoring import Scoring
from pacblend._online.series import POOLS, SERIES, SeriesIndex
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

_SAMPLE = 200


def issue(
    memory: Memory,
    series: SeriesIndex,
    rows: HeldRows,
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
    terms, models = rows.forecasts.shape[1:]
    memory = grown(memory, models, len(series.pools), len(series.series), len(series.cells))
    work = _work(series, rows, new)
    seconds = _plain_seconds(rounds, len(rows), terms, models)
    weights = LOOPS.run(play, seconds, memory, work, starts, taught, ends, scoring.shape(), TUNING)
    rows.learnt[taught] = True
    rows.issued[new] = scoring.finished(rows.kept[new, :, FORECAST], centre)
    return memory, weights


def next_weights(memory: Memory, series: SeriesIndex, present: Array, scoring: Scoring) -> Floats:
    """The mean weights of a next round with these models, on a fixed sample of the cells."""
    cells = np.sort(np.random.default_rng(0).permutation(len(series.cells))[:_SAMPLE])
    forecasts = np.where(present, np.full((len(cells), scoring.terms, 1), 0.5), np.nan)
    rows = replace(HeldRows.blank(len(cells), scoring.terms), cell=cells, forecasts=forecasts)
    weights: Floats = issue(memory, series, rows, np.array([0, len(rows)]), 1 + 0 * cells, scoring)[
        1
    ][0]
    return weights


def _work(series: SeriesIndex, rows: HeldRows, new: slice) -> Work:
    given, kept, cells = np.ascontiguousarray(rows.forecasts), rows.kept, series.cells[rows.cell]
    kept[new] = 0.0
    kept[new, :, LOWEST], kept[new, :, HIGHEST] = -np.inf, np.inf
    kept[new, :, MEDIAN] = median(given[new])
    kept[new, :, UNIT] = median(np.abs(given[new] - kept[new, :, MEDIAN, None]))
    forecasts = np.where(were_set_aside(given, kept)[:, None], np.nan, given)
    codes, pools = cells[:, SERIES].copy(), cells[:, POOLS:].copy()
    return Work(given, forecasts, rows.y, rows.weight, codes, rows.cell, pools, kept)


def _plain_seconds(rounds: int, rows: int, terms: int, models: int) -> float:
    """Roughly how long the loops take if they are not compiled."""
    columns = min(models, SHORTLIST) + FIRST_MODEL
    return 2e-6 * (rounds * (columns**3 + 300) + rows * terms * (columns**2 + 20 * models))


def blow_ups(rows: HeldRows, series: SeriesIndex, models: list[str]) -> str | None:
    """A sentence that names the forecasts which were set aside on these issued rows, if any."""
    return set_aside_sentence(blown_up(rows, series), series, models)


def set_aside_sentence(blown: Ints, series: SeriesIndex, models: list[str]) -> str | None:
    """From the rounds, series and models of `blown_up`."""
    if not len(blown):
        return None
    culprits = listed((models[j] for j in np.unique(blown[:, 2])), 4)
    names = [series.series[code].replace(JOINT, ", ") for code in np.unique(blown[:, 1])]
    where = f" in series {listed(names, 4)}" if any(names) else ""
    return (
        f"Check {culprits}: forecasts{where} lay very far from the other models', and were left "
        "out of the blend."
    )
