"""One spelling for each class or group, whatever type a frame or a file stores it in."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real

import numpy as np

from pacblend._missing import NULL_TEXTS
from pacblend._types import Array

_WHOLE = re.compile(r"(-?(0|[1-9]\d*))[.,]0*")
_NUMBER = re.compile(r"-?\d+(\.\d+(e[-+]\d{1,2})?|e[-+]\d{1,2})", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
NULL_SPELLINGS = frozenset([*NULL_TEXTS, "None", "NaN"])


def label_key(label: object) -> str:
    """One spelling for a label, so that 1, 1.0, "1" and True agree: files and frames mix them."""
    text = str(label).strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else {"true": "1", "false": "0"}.get(text.lower(), text)


def group_key(group: object) -> str:
    """The same for a group, which may also be a long number, a moment or bytes."""
    if isinstance(group, bytes):
        group = group.decode(errors="backslashreplace")
    if isinstance(group, Real | Decimal) and group % 1 == 0:
        return str(int(group))  # type: ignore[arg-type]
    text = label_key(group)
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
        return str(int(number))
    if isinstance(group, date) or _DATE.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return str(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)
    return text


def is_null(values: Array) -> Array:
    """Which values are no value at all: None, NaN, NaT or pandas' NA, but no text."""
    if values.dtype.kind in "fmM":
        return ~np.isfinite(values)
    if values.dtype != object:
        return np.zeros(values.shape, dtype=bool)
    null = np.isin(values.astype(str), list(NULL_SPELLINGS))
    null[null] = [not isinstance(value, str) for value in values[null]]
    return null


def is_missing(values: Array) -> Array:
    """Which labels are null, empty, or a null that was made text."""
    if values.dtype.kind in "iubfmM":
        return is_null(values)
    return np.isin(values.astype(str), NULL_TEXTS) | is_null(values)
