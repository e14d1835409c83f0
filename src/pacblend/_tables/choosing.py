"""Telling the models from the ids, indexes, dates and notes beside them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pacblend._columns import A_FOLD, AN_ID, AN_INDEX, DATES, NESTED, non_model_reason
from pacblend._spellings import folded
from pacblend._tables.numbers import is_date, is_meant_as_number, is_missing, wrapped_numbers
from pacblend._tables.source import Source

_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp)")
_INTEGER = re.compile(r"([0-9]{1,18})([.,]0+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_EPOCH = re.compile(r"[12]\d{9}(\d{3})?[.,]\d*")  # seconds or milliseconds since 1970
_FLAGS = "True or False, beside models that give numbers"
_BOOKKEEPING = (AN_ID, A_FOLD, AN_INDEX, DATES)

Cells = Sequence[str]


@dataclass(frozen=True)
class Choice:
    """The columns to use, in order, and the reason for leaving out each of the others."""

    used: list[str]
    left_out: dict[str, str]


def is_fractional(cells: Cells) -> bool:
    """Whether many of the cells are numbers with a fraction, as no id or fold is."""
    return 4 * sum(map(_is_fraction, cells)) > len(cells)


def _is_fraction(cell: str) -> bool:
    try:
        return float(cell.replace(",", ".")) % 1 > 0 and not _GROUPED.fullmatch(cell)
    except ValueError:
        return False


def bookkeeping_reason(source: Source, name: str) -> str | None:
    """What the column is, if its name or its stored type shows that it predicts nothing."""
    original, cells = source.originals.get(name, name), source.first_cells[name]
    by_name = non_model_reason(original) and non_model_reason(original, is_fractional(cells))
    return by_name or source.marked.get(name)


def may_be_key(source: Source, name: str) -> bool:
    """Whether the column holds dates, text or whole numbers."""
    cells = source.first_cells[name]
    is_list = source.marked.get(name) == NESTED or any(cell.startswith("[") for cell in cells[:1])
    return not is_list and not is_fractional(cells)


def left_out_columns(
    source: Source, taken: Collection[str], ids: Collection[object], text_ok: bool, features: bool
) -> dict[str, str]:
    """Why each column that has no role is no model, or with ``features`` no feature."""
    sample, originals = source.first_cells, source.originals
    targets = [sample[name] for name in taken]
    roles = {folded(originals.get(name, name)) for name in taken}
    reasons: dict[str, str | None] = {}
    for name in (name for name in source.names if name not in taken):
        original = originals.get(name, name)
        reason = bookkeeping_reason(source, name) or (AN_ID if name in ids else None)
        if name.endswith((f".{original}", f":{original}")) and folded(original) in roles:
            reason = f"another file's copy of {original!r}"
        reason = reason or reason_from_cells(original, sample[name], targets, text_ok, features)
        if name in source.beside and not features and reason not in _BOOKKEEPING:
            reason = source.beside[name]
        reasons[name] = reason
    if not any(not why and is_fractional(sample[name]) for name, why in reasons.items()):
        return {name: why for name, why in reasons.items() if why and why != _FLAGS}  # votes
    return {name: why for name, why in reasons.items() if why}


def reason_from_cells(
    name: str, cells: Cells, targets: Sequence[Cells], text_ok: bool, features: bool
) -> str | None:
    """Why a column with these first cells is no model, or None if it may be one.

    A column with no values at all counts as a model that failed, and one of wrapped numbers as a
    model that was saved badly. Both are refused when they are read.
    """
    present = cells if _are_floats(cells) else [cell for cell in cells if not is_missing(cell)]
    are_numbers = present is cells or _mostly(present, is_meant_as_number)
    if (date := _DATE_NAME.fullmatch(name)) and not (
        date[1] and are_numbers and _are_quantities(present, targets)
    ):
        return DATES
    if are_numbers:
        return _numbering(present, targets, features) if len(present) == len(cells) else None
    if _mostly(present, is_date):
        return DATES
    if _mostly(present, lambda cell: cell.lower() in ("true", "false")):
        return None if text_ok or features else _FLAGS
    if _mostly(present, lambda cell: cell.startswith("[") and "," in cell):
        return "lists, not numbers"
    if not text_ok:
        return None if _wrap_quantities(present, targets) else "text, not numbers"
    if len(present) >= 20 and len(set(present)) == len(present):
        return "an id (its text differs on every row)"
    return None


def _are_quantities(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether numbers under a name such as lgbm_up_to_date are something else than dates."""
    if is_fractional(cells):
        return not _mostly(cells, lambda cell: bool(_EPOCH.fullmatch(cell)))
    values = _integers(cells)
    return bool(values and any(_tracks(values, target) for target in targets))


def _wrap_quantities(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether text such as [1.5] or EUR 108 is a number in a wrapper, unlike "store 7" or v1.2."""
    numbers = wrapped_numbers(cells)
    if not numbers:
        return False
    varied = is_fractional(numbers) and len(set(numbers)) > max(10, len(numbers) / 2)
    bracketed = cells[0].endswith(("]", ")")) and is_fractional(numbers)
    return varied or bracketed or any(_tracks(list(map(float, numbers)), t) for t in targets)


def _are_floats(cells: Cells) -> bool:
    """The usual case, settled quickly."""
    try:
        return bool(list(map(float, cells)))
    except ValueError:
        return False


def _mostly(cells: Cells, test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, cells)) >= len(cells)


def _numbering(cells: Cells, targets: Sequence[Cells], features: bool) -> str | None:
    """Whether distinct whole numbers count the rows, rather than predict a target."""
    values = _integers(cells)
    if values is None or len(values) < 4 or len(set(values)) < len(values):
        return None
    if any(cell.startswith("0") and cell.isdigit() and len(cell) > 1 for cell in cells):
        return "an id (its numbers have leading zeros)"
    if any(_tracks(values, target) for target in targets) or (features and min(values) > 1):
        return None  # a year or a population may well be a feature
    steps = {after - before for before, after in pairwise(values)}
    if steps == {1} or (len(values) >= 10 and max(values) - min(values) + 1 == len(values)):
        return "a row counter"
    if len(values) >= 10 and min(steps) > 0 and not features:
        return "an id (whole numbers that only increase)"
    return None


def _integers(cells: Cells) -> list[int] | None:
    values = []
    for cell in cells:
        if not (match := _INTEGER.fullmatch(cell)):
            return None
        values.append(int(match[1]))
    return values


def _tracks(values: Sequence[float], target: Cells) -> bool:
    """Whether the values beat the target's mean, as a model's do in a table sorted by target."""
    try:
        y = np.array([float(cell.replace(",", ".")) for cell in target])
    except ValueError:
        return False
    with np.errstate(all="ignore"):
        return len(y) == len(values) and bool(0 < np.mean((y - values) ** 2) < y.var())
