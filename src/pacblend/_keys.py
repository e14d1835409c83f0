"""The labels and combinations that tell rows apart, as numbers and as hashes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pacblend._errors import RowError
from pacblend._missing import NULL_TEXTS
from pacblend._types import Array, Ints

JOINT = "\x1f"  # between the parts of a series that several columns name


class Labels(NamedTuple):
    """Row i has the label ``names[codes[i]]``."""

    names: list[str]
    codes: Ints

    def take(self, rows: Array | slice) -> "Labels":
        return Labels(self.names, self.codes[rows])

    def ranks(self) -> Ints:
        """Each row's place in the order of the names, which no order of the rows can change."""
        return np.argsort(np.argsort(np.array(self.names, object), kind="stable"))[self.codes]


def _text(label: Any) -> str:
    if label is None:
        return ""
    whole = isinstance(label, float) and label.is_integer()
    return str(int(label) if whole else label)


def labelled(values: Array | Labels, column: str | None) -> Labels:
    """A key as text, so that 7, 7.0 and "7" are one, whichever way a later table stores it.

    A missing value is refused in the name of ``column``, if there is one.
    """
    if isinstance(values, Labels):
        found, codes = values
    elif values.dtype.kind in "iufbM":
        distinct, codes = np.unique(values, return_inverse=True)
        found = distinct.astype(str).tolist() if values.dtype.kind == "M" else distinct.tolist()
    else:
        cells = values.tolist()
        places = {label: code for code, label in enumerate(dict.fromkeys(cells))}
        found, codes = list(places), np.array([places[cell] for cell in cells], np.intp)
    names: dict[str, int] = {}
    merged = [names.setdefault(_text(label), len(names)) for label in found]
    codes = np.array(merged, np.intp)[codes]
    if column is not None and (missing := [names[name] for name in NULL_TEXTS if name in names]):
        raise RowError("the value is missing.", int(np.isin(codes, missing).argmax()), column)
    return Labels(list(names), codes)


def joined(parts: Sequence[Labels]) -> Labels | None:
    """One label for each combination."""
    if len(parts) < 2:
        return parts[0] if parts else None
    codes, firsts = combinations(*(part.codes for part in parts))
    columns = [[part.names[code] for code in part.codes[firsts].tolist()] for part in parts]
    return Labels([JOINT.join(names) for names in zip(*columns, strict=True)], codes)


def shown(series: str) -> str:
    return ", ".join(map(repr, series.split(JOINT)))


def combinations(*columns: Array) -> tuple[Ints, Ints]:
    """Each row's number among the distinct rows, in sorted order, and the first row of each."""
    order = np.lexsort(columns[::-1])
    starts = changes(*(column[order] for column in columns))
    codes = np.empty(len(order), np.intp)
    codes[order] = np.cumsum(starts) - 1
    return codes, order[starts]


def changes(*columns: Array) -> Array:
    """Which rows differ from the row before."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return starts


def places_in_runs(starts: Array) -> Ints:
    """0, 1, 2 and so on, from each start."""
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(np.where(starts, rows, 0))


def matches(wanted: Sequence[Array], among: Sequence[Array]) -> Ints:
    """For each wanted key, the first row among the others that has it, or -1."""
    size = len(among[0])
    codes, firsts = combinations(*map(np.concatenate, zip(among, wanted, strict=True)))
    found = firsts[codes[size:]]
    return np.where(found < size, found, -1)


def bare(names: Sequence[str] | Array) -> Array:
    """Labels without what a round trip may change.

    A spreadsheet drops the zeros of 007 and capitalises true, and our own files put an apostrophe
    before text that looks like a formula.
    """
    text = np.strings.lstrip(np.strings.strip(np.asarray(names, str)), "'")
    digits = np.strings.lstrip(text, "0")
    text = np.where(np.strings.isdecimal(text), np.where(digits == "", "0", digits), text)
    for word in "true", "false":
        text[(text == word.upper()) | (text == word.title())] = word
    return text


def hashed(*columns: Array | Labels) -> Ints:
    """A 64-bit hash of each row's keys. 7, 7.0, "7" and "007" are one key.

    Saved states hold these, so the function must never change.
    """
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        mixed = _scrambled(mixed + _bits(column))
    return mixed.view(np.int64)


def _bits(column: Array | Labels) -> Array:
    """A whole number is itself, however it is stored."""
    if not isinstance(column, Labels) and column.dtype.kind in "iu":
        return column.astype(np.uint64)
    if not isinstance(column, Labels) and column.dtype.kind == "f":
        values = column.astype(np.float64)
        whole = (np.abs(values) < 2.0**63) & (values == np.round(values))
        as_integers = np.where(whole, values, 0).astype(np.int64)
        return np.where(whole, as_integers, values.view(np.int64)).view(np.uint64)
    names, codes = labelled(column, "")
    text = bare(names)
    bits = np.zeros(len(text), np.uint64)
    for letters in text.view(np.uint32).reshape(len(text), text.itemsize // 4).T:
        bits = np.where(letters > 0, _scrambled(bits + letters), bits)
    signed = np.strings.lstrip(text, "-")
    whole = np.strings.isdecimal(signed) & (np.strings.str_len(signed) < 20)
    whole &= ~np.strings.startswith(text, "--")
    bits[whole] = [int(number) % 2**64 for number in text[whole].tolist()]
    return bits[codes]


def _scrambled(bits: Array) -> Array:
    """The last step of the SplitMix64 generator."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
