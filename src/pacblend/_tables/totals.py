"""Recognising rows of totals or means, which would pass for data."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from pacblend._errors import RowError
from pacblend._tables.numbers import is_number
from pacblend._types import Array, Floats

LAST_ROWS = 4  # how many rows at the end of a table may be summaries
_TOTAL = "totals?|sums?|summe|gesamt|totale|totaal|somme|suma|合计|合計|итого"
_MEAN = "means?|averages?|avg|median|overall|mittelwert|moyenne|promedio|平均"
_WORD = re.compile(
    rf"(?i)((grand|sub|overall|column)[- ]?)?((?P<total>{_TOTAL})|{_MEAN})( \(.*\))?[:.]?"
)
_CHANCE = 1e-6


def is_summary_word(cell: str) -> bool:
    return bool(_WORD.fullmatch(cell))


def summary_cause(word: str) -> str:
    return f"{word!r} marks a row of totals or means, which is not data. Remove the row."


def summary_label(row: Sequence[str], sample: Sequence[Sequence[str]]) -> str | None:
    """The word that labels this row as a summary. Among categories, "average" is just a value."""
    j, cell = next(((j, cell) for j, cell in enumerate(row) if cell), (0, ""))
    if not (word := _WORD.fullmatch(cell)):
        return None
    column = [other[j] for other in sample if j < len(other) and other[j]]
    others = [other for other in column if not is_summary_word(other)]
    if others and all(map(is_number, others)):
        return cell
    are_ids = len(others) >= 5 and len(set(others)) == len(others)
    return cell if are_ids or (word["total"] and column.count(cell) <= 1) else None


class RunningTotals:
    """Tells, at the end of a pass, whether the last rows are the sums or means of the others."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._rows = names, 0
        self._sums = np.zeros(len(names))
        self._first = self._last = np.empty((0, len(names)))

    def add(self, columns: Mapping[str, Array]) -> None:
        if not self._names:
            return
        values = [columns[name] for name in self._names]
        if not self._rows:
            self._first = np.array([column[:200] for column in values]).T
        last = np.array([column[-LAST_ROWS:] for column in values]).T
        self._last = np.vstack([self._last, last])[-LAST_ROWS:]
        with np.errstate(all="ignore"):
            self._sums += [column.sum() for column in values]
        self._rows += len(values[0])

    def check(self) -> None:
        for back in range(len(self._last), 0, -1):
            above = self._rows - back
            if above >= 3 and self._summarises(self._last[-back:], above):
                raise RowError(
                    "this row holds the totals or means of the rows above it, so it is not data. "
                    "Remove the row.",
                    above,
                )

    def _summarises(self, last: Floats, above: int) -> bool:
        """Whether ``last[0]`` matches in every column, too closely for chance."""
        row = last[0]
        with np.errstate(all="ignore"):
            sums = self._sums - last.sum(axis=0)
            means, spread = sums / above, self._first[:above].std(axis=0)
            rounding = np.array([_half_unit(value) for value in row.tolist()])
            tolerance = rounding + 1e-9 * (np.abs(row) + spread)
            is_sum, is_mean = np.abs(row - sums) <= tolerance, np.abs(row - means) <= tolerance
            room = np.where(is_mean, spread, np.maximum(spread, np.abs(sums - means)))
            chances = np.where(spread > 0, np.minimum(1, 2 * tolerance / room), 1)
        # Models agree with each other, so further columns add little evidence.
        return bool((is_sum | is_mean).all() and np.sort(chances)[:3].prod() < _CHANCE)


def _half_unit(value: float) -> float:
    """Half a unit in the last decimal place that is written."""
    if not math.isfinite(value) or value.is_integer():
        return 0.5
    return 0.5 * 10.0 ** int(Decimal(repr(value)).as_tuple().exponent)
