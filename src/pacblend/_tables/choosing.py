"""Telling the models from the ids, indexes, dates and notes beside them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from pacblend._columns import Reason, key_reason, non_model_reason, words_of
from pacblend._spellings import folded
from pacblend._tables.names import Described
from pacblend._tables.numbers import is_meant_as_number, is_missing, wrapped_numbers
from pacblend._tables.times import are_dates
from pacblend._types import Floats

_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp)")
_INTEGER = re.compile(r"([0-9]{1,18})([.,]0+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_EPOCH = re.compile(r"[12]\d{9}(\d{3})?[.,]\d*")  # seconds or milliseconds since 1970
_BAND = re.compile(r".+(-(lo|hi)-\d{1,2}(\.\d+)?|_ql0?\.(?!50*$)\d+|-q-(?!50$)[\d.]+)")
_END = re.compile(r"(?i)(.+)[-_ ](lo|hi)[-_ ](\d{1,2}(?:\.\d+)?)")  # a band only if it has both
_PARAMETER = re.compile(r"(.+)-(scale|df|total_count|logits|alpha|rho|(std|lambda|weight)-\d+)")
_CENTRE = re.compile(r"-(median|loc|mean|mu)$")
_BOOKKEEPING = (Reason.ID, Reason.FOLD, Reason.REPEAT, Reason.INDEX, Reason.DATES)
_FEWEST_ROWS = 20  # on which to judge by what the cells have in common

Cells = Sequence[str]
#: What the wanted columns hold: point predictions, quantiles, votes, or a regression's features.
Holds = Literal["numbers", "quantiles", "labels", "features"]


def is_fractional(cells: Cells) -> bool:
    """Whether many of the cells are numbers with a fraction, as no id or fold is."""
    return 4 * sum(map(_is_fraction, cells)) > len(cells)


def _is_fraction(cell: str) -> bool:
    try:
        return float(cell.replace(",", ".")) % 1 > 0 and not _GROUPED.fullmatch(cell)
    except ValueError:
        return False


def bookkeeping_reason(header: Described, name: str) -> Reason | None:
    """What the column is, if its name or its stored type shows that it predicts nothing."""
    original, cells = header.originals.get(name, name), header.first_cells[name]
    by_name = non_model_reason(original) and non_model_reason(original, is_fractional(cells))
    return by_name or (Reason(header.marked[name]) if name in header.marked else None)


def may_be_key(header: Described, name: str) -> bool:
    """Whether the column holds dates, text or whole numbers."""
    cells = header.first_cells[name]
    is_list = header.marked.get(name) == Reason.NESTED or any(c.startswith("[") for c in cells[:1])
    return not is_list and not is_fractional(cells)


def non_models(
    header: Described,
    taken: Collection[str],
    ids: Collection[object],
    targets: Sequence[Cells],
    holds: Holds,
) -> dict[str, Reason]:
    """The columns, of those not ``taken`` by a role, that are no models (or no features)."""
    sample, originals = header.first_cells, header.originals
    roles = {folded(originals.get(name, name)) for name in taken}
    reasons: dict[str, Reason | None] = {}
    for name in (name for name in header.names if name not in taken):
        original, cells = originals.get(name, name), sample[name]
        reason = bookkeeping_reason(header, name) or (Reason.ID if name in ids else None)
        if name.endswith((f".{original}", f":{original}")) and folded(original) in roles:
            reason = Reason.COPY
        reason = reason or _named_key(original, cells, targets, holds)
        reason = reason or reason_from_cells(original, cells, targets, holds)
        if name in header.beside and holds != "features" and reason not in _BOOKKEEPING:
            reason = Reason(header.beside[name])
        reasons[name] = reason
    models = [name for name, why in reasons.items() if why is None]
    if not any(is_fractional(sample[name]) for name in models):  # perhaps votes
        return {name: why for name, why in reasons.items() if why and why is not Reason.FLAGS}
    if holds in ("numbers", "quantiles"):
        reasons |= {name: Reason.CODES for name in models if _are_codes(sample[name], targets)}
        reasons |= _companions(models, sample, targets, holds)
    return {name: why for name, why in reasons.items() if why}


def _named_key(name: str, cells: Cells, targets: Sequence[Cells], holds: Holds) -> Reason | None:
    """A name such as ``store`` or ``sample_weight`` counts, unless the cells are a model's."""
    reason = key_reason(name)
    if reason is None or (holds == "features" and not words_of(name).startswith("sample")):
        return None  # a year, a store or a body's weight may well be a feature
    fractions_fit = reason is Reason.WEIGHTS or words_of(name) in ("level", "quantile")
    if is_fractional(cells) and not fractions_fit:
        return None
    if reason in (Reason.TIME_KEY, Reason.HORIZON) and are_dates(cells, name):
        return Reason.DATES
    votes = holds == "labels" or len(name) == 1  # models are often called a, b, ... h
    if votes and _are_votes(cells, targets):
        return None
    return None if follows(cells, targets) else reason


def reason_from_cells(
    name: str, cells: Cells, targets: Sequence[Cells], holds: Holds
) -> Reason | None:
    """Why a column with these first cells is no model, or None if it may be one.

    A column with no values at all counts as a model that failed, and one of wrapped numbers as a
    model that was saved badly. Both are refused when they are read.
    """
    present = cells if _are_floats(cells) else [cell for cell in cells if not is_missing(cell)]
    are_numbers = present is cells or _mostly(present, is_meant_as_number)
    if (date := _DATE_NAME.fullmatch(name)) and not (
        date[1] and are_numbers and _are_quantities(present, targets)
    ):
        return Reason.DATES
    if are_numbers:
        if _integers(present) and are_dates(present, name) and not follows(cells, targets):
            return Reason.DATES
        whole = len(present) == len(cells)
        return _numbering(present, targets, holds == "features") if whole else None
    if not _are_votes(present, targets) and are_dates(present, name):
        return Reason.DATES
    if _mostly(present, lambda cell: cell.lower() in ("true", "false")):
        return None if holds in ("labels", "features") else Reason.FLAGS
    if _mostly(present, lambda cell: cell.startswith("[") and "," in cell):
        return Reason.LISTS
    if holds != "labels":
        return None if _wrap_quantities(present, targets) else Reason.TEXT
    return Reason.DISTINCT if len(set(present)) == len(present) >= _FEWEST_ROWS else None


def _are_votes(cells: Cells, targets: Sequence[Cells]) -> bool:
    return any(set(cells) - {""} <= set(target) for target in targets)


def _are_codes(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether whole numbers that repeat name things, such as stores, and predict nothing.

    Naive forecasts of counts, and votes, also repeat and may have no skill. But they lie among
    the target's own values, and do not go round in a fixed cycle.
    """
    whole = _integers(cells)
    y = _numbers(targets[0]) if whole and targets else None
    if whole is None or y is None or not len(y) == len(whole) >= _FEWEST_ROWS or not any(whole):
        return False
    values, known = np.array(whole, dtype=np.float64), y[np.isfinite(y)]
    if not len(known) or follows(cells, targets):
        return False
    distinct = len(set(whole))
    if 1 < distinct <= len(whole) / 3 and whole[distinct:] == whole[:-distinct]:
        return True
    if np.mean((values < known.min()) | (values > known.max())) > 0.5:
        return _correlation(values, y) < 0.5  # more is a model in other units
    return bool(
        (known % 1).any() and 1 < distinct <= len(whole) / 2 and _correlation(values, y) < 0.3
    )


def _correlation(values: Floats, y: Floats) -> float:
    known = np.isfinite(y)
    with np.errstate(all="ignore"):
        a, b = values[known] - values[known].mean(), y[known] - y[known].mean()
        return float(np.nan_to_num(a @ b / np.sqrt((a @ a) * (b @ b))))


def _companions(
    models: Sequence[str], sample: Mapping[str, Cells], targets: Sequence[Cells], holds: Holds
) -> dict[str, Reason]:
    """What forecasting libraries write beside a point forecast: Net-lo-80, Net_ql0.1, Net-scale."""
    found = {}
    if holds == "numbers":
        ends = {
            (end[1], end[2].lower(), end[3]): end[0]
            for end in filter(None, map(_END.fullmatch, models))
        }
        pairs = [
            name
            for (m, _, width), name in ends.items()
            if {(m, "lo", width), (m, "hi", width)} <= ends.keys()
        ]
        bands = {*pairs, *filter(_BAND.fullmatch, models)}
        found = dict.fromkeys(bands if len(bands) < len(models) else (), Reason.BAND)
    stems = {_CENTRE.sub("", name) for name in models}
    for parts in filter(None, map(_PARAMETER.fullmatch, models)):
        if parts[1] in stems and not follows(sample[parts[0]], targets):
            found[parts[0]] = Reason.PARAMETER
    return found


def _are_quantities(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether numbers under a name such as lgbm_up_to_date are something else than dates."""
    if is_fractional(cells):
        return not _mostly(cells, lambda cell: bool(_EPOCH.fullmatch(cell)))
    return bool(_integers(cells)) and follows(cells, targets)


def _wrap_quantities(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether text such as [1.5] or EUR 108 is a number in a wrapper, unlike "store 7" or v1.2."""
    numbers = wrapped_numbers(cells)
    if not numbers:
        return False
    varied = is_fractional(numbers) and len(set(numbers)) > max(10, len(numbers) / 2)
    bracketed = cells[0].endswith(("]", ")")) and is_fractional(numbers)
    return varied or bracketed or follows(numbers, targets)


def _are_floats(cells: Cells) -> bool:
    """The usual case, settled quickly."""
    try:
        return bool(list(map(float, cells)))
    except ValueError:
        return False


def _mostly(cells: Cells, test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, cells)) >= len(cells)


def _numbering(cells: Cells, targets: Sequence[Cells], features: bool) -> Reason | None:
    """Whether distinct whole numbers count the rows, rather than predict a target."""
    values = _integers(cells)
    if values is None or len(values) < 4 or len(set(values)) < len(values):
        return None
    if any(cell.startswith("0") and cell.isdigit() and len(cell) > 1 for cell in cells):
        return Reason.PADDED
    if follows(cells, targets) or (features and min(values) > 1):
        return None  # a year or a population may well be a feature
    steps = {after - before for before, after in pairwise(values)}
    if steps == {1} or (len(values) >= 10 and max(values) - min(values) + 1 == len(values)):
        return Reason.COUNTER
    if len(values) >= 10 and min(steps) > 0 and not features:
        return Reason.INCREASING
    return None


def _integers(cells: Cells) -> list[int] | None:
    values = []
    for cell in cells:
        if not (match := _INTEGER.fullmatch(cell)):
            return None
        values.append(int(match[1]))
    return values


def _numbers(cells: Cells) -> Floats | None:
    try:
        return np.array([float(c.replace(",", ".") or "nan") for c in cells])
    except ValueError:
        return None


def follows(cells: Cells, targets: Sequence[Cells]) -> bool:
    """Whether the cells beat a target's mean, as a model's do even in a table sorted by target."""
    values = _numbers(cells)
    for y in map(_numbers, targets):
        if values is None or y is None or len(y) != len(values):
            continue
        known = np.isfinite(y) & np.isfinite(values)
        with np.errstate(all="ignore"):
            if known.any() and 0 < np.mean((y - values)[known] ** 2) < y[known].var():
                return True
    return False
