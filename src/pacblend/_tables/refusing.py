"""The message for unusable cells: the first of them, its cause, and the count in its column."""

from collections import Counter

import numpy as np
import pyarrow as pa

from pacblend._errors import InputError, RowError
from pacblend._missing import MISSING_LABELS
from pacblend._tables.cells import convert
from pacblend._tables.files import changed
from pacblend._tables.numbers import (
    is_meant_as_number,
    is_missing,
    why_not_a_number,
)
from pacblend._tables.options import MAX_CELL_CHARACTERS
from pacblend._tables.source import Chunk, Request, TableSource
from pacblend._tables.spelling import is_text
from pacblend._tables.totals import is_summary_word, summary_cause
from pacblend._text import counted


def refusal(source: TableSource, request: Request) -> InputError:
    """Read the whole table, so that the message does not depend on who met which cell first."""
    found: list[tuple[Chunk, str, int]] = []
    counts: Counter[str] = Counter()
    rows = 0
    for chunk in source.chunks(request):
        _, faults = convert(chunk, request, source.edited, thorough=True)
        if faults and not found:
            name = min(faults, key=lambda name: faults[name][0])
            found.append((chunk, name, int(faults[name][0])))
        counts.update({name: len(positions) for name, positions in faults.items()})
        rows += chunk.rows
    source.check_unchanged()
    if not found:  # a piece met a bad cell, and the file was corrected since
        return changed(source.name)
    chunk, name, at = found[0]
    row = chunk.start + at
    if source.edited and (cause := _row_cause(chunk, request, name, at, counts[name] < rows)):
        return InputError(f"{source.place(row)}: {cause}")
    cause = (
        f"{_cell_cause(chunk, name, at) or source.empty_cell}. The column has "
        f"{counted(counts[name], 'unusable cell')} in {counted(rows, 'row')}. "
        "Nothing is dropped or filled in: correct the file, or leave the column out."
    )
    if name in request.labels and _shown(chunk.cells[name], at) in MISSING_LABELS[1:]:
        cause += " If it is the name of a class, list the classes with --classes."
    return InputError(RowError(cause, row, name).at(source.place(row)))


def unfinite_refusal(source: TableSource, row: int, column: str) -> InputError | None:
    """The refusal of a stored NaN or infinity that a caller found, if that is what is there."""
    for chunk in source.chunks(Request([], kept=[column])):
        if row < chunk.start + chunk.rows:
            value = chunk.cells[column][row - chunk.start].as_py()
            if not isinstance(value, float) or np.isfinite(value):
                break
            allowed = [] if np.isnan(value) else [column]  # the caller may have accepted NaN
            return refusal(source, Request([column], (), frozenset(allowed)))
    return None


def _row_cause(chunk: Chunk, request: Request, name: str, at: int, alone: bool) -> str | None:
    """What the row is, if it is no row of data at all."""
    if name not in request.numeric or not alone:
        return None
    cell = _shown(chunk.cells[name], at)
    if is_summary_word(cell):
        return summary_cause(cell)
    if cell == name:
        return "the header is repeated here. Remove the row."
    if cell.startswith("#") and not is_missing(cell):
        return "a row that starts with # is not a comment. Remove it."
    words = [c for n in request.numeric if not is_missing(c := _shown(chunk.cells[n], at))]
    if (
        chunk.start + at == 0
        and len(request.numeric) > 1
        and words
        and not any(map(is_meant_as_number, words))
    ):
        return f"this looks like a row of units or a second header ({words[0][:40]!r}). Remove it."
    return None


def _cell_cause(chunk: Chunk, name: str, at: int) -> str | None:
    cell = _shown(chunk.cells[name], at)
    if not cell:
        return None
    if len(cell) > MAX_CELL_CHARACTERS:
        return f"the cell is over the limit of {MAX_CELL_CHARACTERS:,} characters"
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "…")
    return f"{shown} {why_not_a_number(cell, chunk.notation)}"


def _shown(cells: pa.Array, at: int) -> str:
    if is_text(cells.type):  # perhaps not valid UTF-8
        return (cells[at].cast(pa.large_binary()).as_py() or b"").decode(errors="replace").strip()
    value = cells[at].as_py()
    return "" if value is None else str(value).strip()
