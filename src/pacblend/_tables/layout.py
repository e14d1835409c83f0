"""Finding the header below any titles, and naming the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from pacblend._errors import InputError
from pacblend._tables.numbers import is_meant_as_number, is_missing, is_number
from pacblend._tables.options import MAX_COLUMNS
from pacblend._text import listed

Row = Sequence[str]


def find_header(rows: Sequence[Row]) -> int:
    """The position of the header among a file's first rows, of which at least one has a cell.

    Titles and notes leave some of the table's columns empty, so the header is the first row that
    fills them all, bar perhaps a saved index. If that row holds numbers as the next one does, it
    is data, and the header is the incomplete row above it.
    """
    filled = {
        i: {j for j, cell in enumerate(row) if cell} for i, row in enumerate(rows) if any(row)
    }
    order = list(filled)
    body = order[len(order) // 2 :]
    counts = Counter(j for i in body for j in filled[i])
    columns = sorted(j for j, count in counts.items() if 2 * count > len(body))
    needed = set(columns[1:] or columns)
    k = next((k for k, i in enumerate(order) if needed <= filled[i]), 0)
    if len(columns) <= 3 and (later := _header_after_gap(rows, order[k:])):
        return later
    following = rows[order[min(k + 1, len(order) - 1)]]
    if k and _numbers(rows[order[k]]) >= max(1, _numbers(following)):
        above = order[k - 1]
        if 2 * len(filled[above]) >= len(columns):
            return above
    return order[k]


def _header_after_gap(rows: Sequence[Row], order: Sequence[int]) -> int | None:
    """Above a narrow table, notes such as "Author,Ann" fill every column too. A gap ends them."""
    for above, here, below in zip(order[:20], order[1:], order[2:], strict=False):
        if _numbers(rows[above]) >= 2:
            break
        names = [cell for cell in rows[here] if cell]
        are_names = len(names) >= 2 and not _numbers(names) and not any(map(is_missing, names))
        if here > above + 1 and are_names and _numbers(rows[below]):
            return here
    return None


def _numbers(row: Row) -> int:
    return sum(map(is_meant_as_number, row[:200]))


def name_columns(header: Row, body: Sequence[Row], place: str) -> dict[str, int]:
    """Each column's position by name. A column with neither a name nor cells is left out."""
    check_width(len(header), place)
    named = [cell for cell in header if cell]
    if all(map(is_number, named)) and not _are_class_numbers(named):
        raise InputError(
            f"{place}: the first row holds numbers, not names. Add a header that names each "
            "column, or check --separator."
        )
    names = [tidy_name(cell) or f"Unnamed: {j}" for j, cell in enumerate(header)]
    check_distinct(names, place)
    return {
        name: j
        for j, name in enumerate(names)
        if header[j] or any(row[j] for row in body if j < len(row))
    }


def _are_class_numbers(names: Row) -> bool:
    """Whether these are the names 0, 1, 2, … that pandas gives to an array's columns."""
    return list(names) == [str(j) for j in range(len(names))]


def tidy_name(cell: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\s*[\r\n]\s*", " ", cell.strip()))


def check_width(columns: int, place: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: {columns:,} columns is over the limit of {MAX_COLUMNS:,}.")


def check_distinct(names: Sequence[str], place: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        first, second = [j + 1 for j, name in enumerate(names) if name == repeated[0]][:2]
        raise InputError(
            f"{place}: repeated column name {listed(repeated)} (first in columns {first} and "
            f"{second}). Give each column its own name."
        )
