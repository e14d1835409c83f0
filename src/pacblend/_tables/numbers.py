"""Numbers as people write them, and why a cell is not one."""

import re
from collections.abc import Iterable
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._missing import MISSING_NUMBERS, is_missing_number
from pacblend._tables.spelling import has_byte, texts, to_numpy
from pacblend._types import Array, Floats

_MINUS = "−–‒﹣－"
_GAPS = " \u00a0\u202f\u2009'’"  # between thousands
_SIGN = f"[-+{_MINUS}]?"
_POWER = f"([eE]{_SIGN}[0-9]+)?"


def _form(decimal: str, groupers: str) -> str:
    """A number with this decimal mark, its digits grouped in threes or as in India."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{groupers}][0-9]{{3}})+"
    whole += f"|[1-9][0-9]?([{groupers}][0-9]{{2}})+[{groupers}][0-9]{{3}})"
    if not decimal:
        return f"{_SIGN}{whole}{_POWER}"
    return f"{_SIGN}({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){_POWER}"


class Notation(Enum):
    """How a whole file writes its numbers. The value is the pattern of one number."""

    POINT = _form(".", "," + _GAPS)
    COMMA = _form(",", "." + _GAPS)
    # Where no cell settles the matter, 1,234 is refused.
    PLAIN = _form(".", _GAPS)
    # So is 1.234 between semicolons, which mostly come from lands of the decimal comma.
    WHOLE = _form("", _GAPS)

    @property
    def mark(self) -> str:
        return "," if self is Notation.COMMA else "."


MARKS = {".": Notation.POINT, ",": Notation.COMMA}
_SPREADSHEET_ERROR = re.compile(r"#[A-ZÄÖÜ/0]+[!?]|#NV|#+$|Err:\d+")
_POINT, _COMMA = re.compile(Notation.POINT.value), re.compile(Notation.COMMA.value)
_INFINITE = re.compile(f"(?i){_SIGN}(inf|infinity|∞)")
_DECORATED = re.compile(
    rf"\(?{_SIGN}[$€£¥₹]? ?{_SIGN}\d[\d,.{_GAPS}]*(\s?[%$€£¥₹]|\s[^\W\d]{{1,4}}|-)?\)?"
)
_WRAPPED = re.compile(
    r"([A-Za-z][\w.]*\(\[*|\D*?)([-+]?\d+(\.\d*)?([eE][-+]?\d+)?)(\D*|,\s*\w+=.*\))"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}-\d\d"
    r"|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}|\d\d?:\d\d(:[\d.]+)?)([T ].*)?"
)


def is_number(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return bool(is_missing_number(cell) or _SPREADSHEET_ERROR.match(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    """Whether the cell is a number, if perhaps one that cannot be used, such as 5% or inf."""
    if is_number(cell) or _INFINITE.fullmatch(cell):
        return True
    return bool(_DECORATED.fullmatch(cell)) and not is_date(cell)


def wrapped_numbers(cells: Iterable[str]) -> list[str]:
    """The numbers in cells that all wrap one alike, as "tensor(1.5)" or "EUR 2", or else none."""
    matches = list(map(_WRAPPED.fullmatch, cells))
    wrappers = {match and (match[1].rstrip(), match[5].lstrip()) for match in matches}
    return [match[2] for match in matches if match] if len(wrappers) == 1 else []


def settled_notation(columns: Iterable[pa.Array]) -> Notation | None:
    """The notation of most of the cells that have only one reading, if there are any."""
    points = commas = 0
    for cells in columns:
        cells = _trimmed(cells)
        point, comma = _fits(cells, Notation.POINT), _fits(cells, Notation.COMMA)
        points += int((point & ~comma).sum())
        commas += int((comma & ~point).sum())
    if points == commas == 0:
        return None
    return Notation.COMMA if commas > points else Notation.POINT


def parse_numbers(cells: pa.Array, notation: Notation) -> tuple[Floats, Array]:
    """Text without nulls as floats, NaN where unreadable, and which cells say they are missing."""
    if (values := _plain(cells, notation)) is not None:
        return values, np.zeros(len(cells), bool)
    cells = _trimmed(cells)
    missing = pc.is_in(pc.ascii_lower(cells), texts(map(str.lower, MISSING_NUMBERS)))
    gaps = to_numpy(missing)
    values = np.full(len(cells), np.nan)
    if (rest := _plain(cells.filter(pc.invert(missing)), notation)) is not None:
        values[~gaps] = rest
        return values, gaps
    fits = _fits(cells, notation)
    groupers = _GAPS + ("." if notation is Notation.COMMA else ",")
    good = pc.replace_substring_regex(cells.filter(fits), f"[{groupers}]", "")
    good = pc.replace_substring_regex(good, f"[{_MINUS}]", "-")
    values[fits] = to_numpy(pc.replace_substring(good, ",", ".").cast(pa.float64()))
    for word, value in (("true", 1.0), ("false", 0.0)):
        values[to_numpy(pc.match_substring_regex(cells, f"(?i)^{word}$"))] = value
    return values, gaps


def _plain(cells: pa.Array, notation: Notation) -> Floats | None:
    """The usual case, in which every cell is a finite number that Arrow can read."""
    if notation in (Notation.COMMA, Notation.WHOLE) and has_byte(cells, b"."):
        return None
    cells = pc.replace_substring(cells, ",", ".") if notation is Notation.COMMA else cells
    try:
        values = to_numpy(cells.cast(pa.float64()))
    except (pa.ArrowInvalid, UnicodeError):
        return None
    return values if np.isfinite(values).all() else None


def _trimmed(cells: pa.Array) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(cells)
    except pa.ArrowInvalid:  # bytes of another encoding, which are no number either way
        return pc.ascii_trim_whitespace(cells)


def _fits(cells: pa.Array, notation: Notation) -> Array:
    return to_numpy(pc.match_substring_regex(cells, f"^({notation.value})$"))


def why_not_a_number(cell: str, notation: Notation) -> str:
    """The cause, as the end of a sentence that begins with the cell."""
    if is_missing_number(cell):
        return "marks a missing value"
    if _SPREADSHEET_ERROR.match(cell):
        return "is a spreadsheet's error, not a number"
    if _INFINITE.fullmatch(cell) or re.fullmatch(notation.value, cell):
        return "is infinite, or too large to compute with"
    if is_number(cell) and notation in (Notation.PLAIN, Notation.WHOLE):
        return (
            "can be read in two ways; say which is the decimal mark with --decimal . or --decimal ,"
        )
    if is_number(cell):
        return f"does not fit the file's decimal mark, {notation.mark!r} (--decimal sets it)"
    if is_date(cell):
        return "is a date or a time, not a number"
    if _DECORATED.fullmatch(cell) or _WRAPPED.fullmatch(cell):
        return "is not a plain number; save it without units, brackets or other formatting"
    return "is not a number"
