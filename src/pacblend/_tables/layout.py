"""Finding the header below any titles, and naming the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from pacblend._errors import InputError
from pacblend._tables.classes import are_probabilities
from pacblend._tables.file_names import model_names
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


def fit_header(header: list[str], body: list[list[str]], starts_quoted: bool) -> list[str]:
    """The header with one name for each cell of a usual row, where the difference is harmless."""
    width = Counter(map(len, body)).most_common(1)[0][0]
    usual = [row for row in body if len(row) == width]
    if width <= len(header):
        return header if any(header[width:]) else header[:width]
    if not any(any(row[len(header) :]) for row in usual):  # a separator ends each row
        return header + [""] * (width - len(header))
    first = [row[0] for row in usual]
    counts = len(first) >= 3 and first == [str(i + 1) for i in range(len(first))]
    if width == len(header) + 1 and (counts or (starts_quoted and len(set(first)) == len(first))):
        return ["", *header]  # R's write.table gives its row names no header
    return header


def without_comment_mark(header: list[str], row: Row) -> list[str]:
    """np.savetxt puts "# " before its header. A column called "# of rooms" keeps its name."""
    if header[0] == "#" and len(header) == len(row) + 1:
        return header[1:]
    if row and re.fullmatch(r"-?\d\.\d{18}e[-+]\d+", row[0]):
        return [header[0].removeprefix("# "), *header[1:]]
    return header


def name_columns(header: Row, body: Sequence[Row], place: str) -> dict[str, int]:
    """Each column's position by name. A column with neither a name nor cells is left out."""
    check_width(len(header), place)
    if not names_columns(header, body):
        raise InputError(no_header(place))
    names = [unicodedata.normalize("NFC", cell) or f"Unnamed: {j}" for j, cell in enumerate(header)]
    check_distinct(names, place)
    return {
        name: j
        for j, name in enumerate(names)
        if header[j] or any(row[j] for row in body if j < len(row))
    }


def names_columns(row: Row, body: Sequence[Row]) -> bool:
    """Numbers do so only as pandas' 0, 1, 2, …, or as the classes above their probabilities."""
    named = [j for j, cell in enumerate(row) if cell]
    names = [row[j] for j in named]
    if not all(map(is_number, names)) or names == [str(j) for j in range(len(names))]:
        return True
    columns = [[cells[j] for cells in body if len(cells) == len(row)] for j in named]
    return are_probabilities(columns) and not are_probabilities([[name] for name in names])


def is_first_row(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row of numbers is plainly data, as np.savetxt writes it."""
    if names_columns(row, body) or not all(row):
        return False
    below = (cell for cells in body for cell in cells)
    return not all(map(str.isdigit, row)) or all(cell.lstrip("-").isdigit() for cell in below)


def no_header(place: str) -> str:
    return (
        f"{place}: the first row holds numbers, not names. Add a header that names each column, "
        "or check --separator."
    )


def unnamed_columns(path: str, count: int) -> list[str]:
    """Names as an array's columns get them in Python. A single one is named after its file."""
    return model_names(path)[:1] if count == 1 else [f"x{j}" for j in range(count)]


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
