"""A chunk's cells as NumPy arrays, and which of them cannot be used."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._errors import RowError
from pacblend._missing import MISSING_LABELS
from pacblend._tables.numbers import Notation, parse_numbers
from pacblend._tables.options import MAX_CELL_CHARACTERS
from pacblend._tables.source import Chunk, Request
from pacblend._tables.spelling import as_text, is_text, texts, to_numpy
from pacblend._types import Array

_STORED = (pa.float64(), pa.float32())
_FIXED_WIDTH = 64  # NumPy pads text to the longest cell, so longer text is kept as objects


def convert(
    chunk: Chunk, request: Request, edited: bool, thorough: bool
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The columns, and the positions of unusable cells in those that have any.

    Without ``thorough``, stored floats pass unread, NaN and infinity included.
    """
    if chunk.checked is not None:
        return chunk.checked, {}
    inspect = thorough and not edited  # floats from text or a workbook are finite
    markers = [word for word in MISSING_LABELS if edited and word not in request.declared]
    columns, faults = {}, {}
    numeric = set(request.numeric)
    for name in (*request.numeric, *request.labels):
        cells, missing_ok = chunk.cells[name], name in request.missing_ok
        try:
            if name in numeric:
                columns[name], bad = _numbers(cells, chunk.notation, missing_ok, inspect)
            else:
                columns[name], bad = _labels(cells, missing_ok, markers)
        except pa.ArrowNotImplementedError:
            cause = f"it holds {cells.type}, not numbers or text."
            raise RowError(cause, chunk.start, name) from None
        if bad is not None and bad.any():
            faults[name] = np.flatnonzero(bad)
    return columns, faults


def _numbers(
    cells: pa.Array, notation: Notation, missing_ok: bool, thorough: bool
) -> tuple[Array, Array | None]:
    if cells.type not in _STORED and not is_text(cells.type):
        cells, thorough = _floats_or_text(cells), True
    if is_text(cells.type):
        values, missing = parse_numbers(
            cells.fill_null("") if cells.null_count else cells, notation
        )
        return values, ~np.isfinite(values) & ~(missing & missing_ok)
    values = to_numpy(cells)
    if not thorough and not cells.null_count:
        return values, None
    finite = np.isfinite(values)
    return values, None if finite.all() else np.isinf(values) if missing_ok else ~finite


def _floats_or_text(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_decimal(kind):  # by way of its digits, which rounds correctly
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return cells.cast(pa.float64(), safe=False)
    return as_text(cells)


def _labels(cells: pa.Array, missing_ok: bool, markers: list[str]) -> tuple[Array, Array | None]:
    """Whole numbers or text, and which are unusable. Missing text comes out empty."""
    if pa.types.is_integer(cells.type) and not cells.null_count:
        values = to_numpy(cells.cast(pa.int64(), safe=False))
        if cells.type != pa.uint64() or values.min() >= 0:
            return values, None
    coded = as_text(cells).fill_null("").dictionary_encode()
    distinct, codes = pc.utf8_trim_whitespace(coded.dictionary), to_numpy(coded.indices)
    missing = to_numpy(pc.is_in(distinct, texts(["", *markers])))
    lengths = to_numpy(pc.utf8_length(distinct))
    longest = max(1, lengths.max())
    labels = to_numpy(distinct).astype(f"U{longest}" if longest <= _FIXED_WIDTH else object)
    labels[missing] = ""
    bad = (lengths > MAX_CELL_CHARACTERS) | (missing & (not missing_ok))
    return labels[codes], bad[codes] if bad.any() else None
