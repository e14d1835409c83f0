"""The columns that identify a row, in a table of new rows."""

import re
from collections.abc import Collection
from contextlib import closing

import pyarrow as pa

from pacblend._columns import Reason, non_model_reason
from pacblend._tables.choosing import bookkeeping_reason, may_be_key, reason_from_cells
from pacblend._tables.spelling import as_text
from pacblend._tables.table import Table

_TIME_NAME = re.compile(r"(?i)ds|cutoff|time|period|year|month|week|day|hour")
_MOST_CANDIDATES = 8
_ROWS_TRIED = 1_000_000


def identifying_columns(table: Table, others: Collection[str]) -> list[str]:
    """Ids and dates, and any further columns that it takes to tell the rows apart.

    ``others`` are the models and the target, which identify nothing.
    """
    source = table.source
    taken = {table.column(match) for name in others if (match := table.find(name))}
    free = [name for name in table.names if source.originals.get(name, name) == name]
    free = [] if source.nameless else [name for name in free if name not in taken]
    sure = [name for name in free if name in table.keys or _is_key(table, name)]
    maybe = [
        name
        for name in free
        if name not in sure and may_be_key(source, name) and non_model_reason(name) != Reason.FOLD
    ]
    chosen = {*sure, *_completing(table, sure, maybe[:_MOST_CANDIDATES])}
    return [name for name in free if name in chosen]


def _is_key(table: Table, name: str) -> bool:
    reason = bookkeeping_reason(table.source, name)
    if reason == Reason.INDEX:
        return non_model_reason(name) != Reason.INDEX  # one that somebody named
    if _TIME_NAME.fullmatch(name) and may_be_key(table.source, name):
        return True
    reason = reason or reason_from_cells(name, table.sample[name], [], "features")
    return reason in (Reason.ID, Reason.DATES, Reason.PARTITION)


def _completing(table: Table, sure: list[str], maybe: list[str]) -> list[str]:
    """Each column that makes the ``sure`` ones unique, or else the first few that do together."""
    if not maybe:
        return []
    rows = _first_rows(table, [*sure, *maybe])

    def are_unique(*more: str) -> bool:
        names = [*sure, *more]
        return bool(names) and rows.group_by(names).aggregate([]).num_rows == rows.num_rows

    if are_unique():
        return []
    leading = (maybe[:count] for count in range(2, len(maybe)))
    return list(filter(are_unique, maybe)) or next((n for n in leading if are_unique(*n)), maybe)


def _first_rows(table: Table, names: list[str]) -> pa.Table:
    pieces = []
    with closing(table.batches([], kept=names)) as batches:  # type: ignore[type-var]
        for batch in batches:
            pieces.append(pa.table({name: as_text(cells) for name, cells in batch.kept.items()}))
            if batch.start + batch.rows >= _ROWS_TRIED:
                break
    return pa.concat_tables(pieces)
