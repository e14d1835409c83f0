"""A chunk's cells as NumPy arrays, and which of them cannot be used."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._tables.arrays import flags_of, floats_of, is_text, text_array, values_of
from pacblend._tables.numbers import MISSING_LABELS, Notation, parse_numbers
from pacblend._tables.options import MAX_CELL_CHARACTERS
from pacblend._tables.source import Chunk, Request
from pacblend._types import Array

_STORED = (pa.float64(), pa.float32())
_FIXED_WIDTH = 64  # NumPy pads text to the longest cell, so longer text is kept as objects


def convert(
    chunk: Chunk, request: Request, edited: bool, thorough: bool
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The columns, and the positions of unusable cells in those that have any.

    Without ``thorough``, stored floats pass unread, NaN and infinity included.
    """
    inspect = thorough and not edited  # floats from text or a workbook are finite
    columns, faults = {}, {}
    for name, cells in chunk.numeric.items():
        columns[name], bad = _numbers(cells, chunk.notation, name in request.missing_ok, inspect)
        if bad is not None and bad.any():
            faults[name] = np.flatnonzero(bad)
    for name, cells in chunk.labels.items():
        columns[name], bad = _labels(cells, name in request.missing_ok, edited)
        if bad.any():
            faults[name] = np.flatnonzero(bad)
    return columns, faults


def _numbers(
    cells: pa.Array, notation: Notation, missing_ok: bool, thorough: bool
) -> tuple[Array, Array | None]:
    if is_text(cells.type):
        values, missing = parse_numbers(_without_nulls(cells), notation)
        return values, ~np.isfinite(values) & ~(missing & missing_ok)
    values = floats_of(cells if cells.type in _STORED else cells.cast(pa.float64(), safe=False))
    if not thorough and not cells.null_count:
        return values, None
    return values, np.isinf(values) if missing_ok else ~np.isfinite(values)


def _without_nulls(cells: pa.Array) -> pa.Array:
    return cells.fill_null(text_array([""]).cast(cells.type)[0]) if cells.null_count else cells


def _labels(cells: pa.Array, missing_ok: bool, edited: bool) -> tuple[Array, Array]:
    """Whole numbers or text, and which are unusable. Missing text comes out empty."""
    if pa.types.is_integer(cells.type) and not cells.null_count:
        values = values_of(cells.cast(pa.int64(), safe=False))
        if cells.type != pa.uint64() or values.min() >= 0:
            return values, np.zeros(len(cells), bool)
    coded = _as_text(cells).dictionary_encode()
    distinct, codes = coded.dictionary, values_of(coded.indices)
    missing = flags_of(
        pc.is_in(distinct, text_array(MISSING_LABELS if edited else [""]).cast(distinct.type))
    )
    lengths = values_of(pc.utf8_length(distinct))
    texts = np.array(distinct.to_pylist(), str if lengths.max() <= _FIXED_WIDTH else object)
    texts[missing] = ""
    bad = (lengths > MAX_CELL_CHARACTERS) | (missing & (not missing_ok))
    return texts[codes], bad[codes]


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):  # whole numbers that pandas stored as floats
        values = floats_of(cells if cells.type in _STORED else cells.cast(pa.float64()))
        distinct, codes = np.unique(values, return_inverse=True)
        texts = ["" if np.isnan(v) else str(int(v) if v.is_integer() else v) for v in distinct]
        return text_array(np.array(texts)[codes].tolist())
    text = cells if is_text(cells.type) else cells.cast(pa.string())
    return pc.utf8_trim_whitespace(_without_nulls(text))
