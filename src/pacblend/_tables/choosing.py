"""Telling the models from the ids, indexes, dates and notes beside them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pacblend._tables.numbers import is_date, is_meant_as_number, is_missing

_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp)")
_INTEGER = re.compile(r"([0-9]{1,18})([.,]0+)?")


@dataclass(frozen=True)
class Choice:
    """The columns to use, in order, and the reason for leaving out each of the others."""

    used: list[str]
    left_out: dict[str, str]


def reason_from_cells(
    name: str, cells: Sequence[str], targets: Sequence[Sequence[str]], text_ok: bool
) -> str | None:
    """Why a column with these first cells is no model, or None if it may be one.

    A column with no values at all counts as a model that failed, and is refused when it is read.
    """
    if _DATE_NAME.fullmatch(name):
        return "dates or times"
    if _are_floats(cells):
        return _numbering(cells, targets)
    present = [cell for cell in cells if not is_missing(cell)]
    if not present:
        return None
    if _mostly(present, is_meant_as_number):
        return _numbering(present, targets) if len(present) == len(cells) else None
    if _mostly(present, is_date):
        return "dates or times"
    if not text_ok:
        return "text, not numbers"
    if len(present) >= 20 and len(set(present)) == len(present):
        return "an id (its text differs on every row)"
    return None


def _are_floats(cells: Sequence[str]) -> bool:
    """The usual case, settled quickly."""
    try:
        return bool(list(map(float, cells)))
    except ValueError:
        return False


def _mostly(cells: Sequence[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, cells)) >= len(cells)


def _numbering(cells: Sequence[str], targets: Sequence[Sequence[str]]) -> str | None:
    """Whether distinct whole numbers count the rows, rather than predict a target."""
    values = _integers(cells)
    if values is None or len(values) < 4 or len(set(values)) < len(values):
        return None
    if any(cell.startswith("0") and cell.isdigit() and len(cell) > 1 for cell in cells):
        return "an id (its numbers have leading zeros)"
    if any(_tracks(values, target) for target in targets):
        return None
    steps = {after - before for before, after in pairwise(values)}
    if steps == {1} or (len(values) >= 10 and max(values) - min(values) + 1 == len(values)):
        return "a row counter"
    if len(values) >= 10 and min(steps) > 0:
        return "an id (whole numbers that only increase)"
    return None


def _integers(cells: Sequence[str]) -> list[int] | None:
    values = []
    for cell in cells:
        if not (match := _INTEGER.fullmatch(cell)):
            return None
        values.append(int(match[1]))
    return values


def _tracks(values: Sequence[int], target: Sequence[str]) -> bool:
    """Whether the values beat the target's mean, as a model's do in a table sorted by target."""
    try:
        y = np.array([float(cell.replace(",", ".")) for cell in target])
    except ValueError:
        return False
    with np.errstate(all="ignore"):
        return len(y) == len(values) and bool(0 < np.mean((y - values) ** 2) < y.var())
