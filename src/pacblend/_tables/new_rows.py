"""In a table of new rows: the columns of a saved model, and those that identify a row."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing

import pyarrow as pa

from pacblend._columns import Reason, non_model_reason
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._tables.choosing import bookkeeping_reason, may_be_key, reason_from_cells
from pacblend._tables.file_names import without_role
from pacblend._tables.names import not_found
from pacblend._tables.spelling import as_text
from pacblend._tables.table import Table
from pacblend._text import listed

_TIME_NAME = re.compile(r"(?i)ds|cutoff|time|period|year|month|week|day|hour")
_MOST_CANDIDATES = 8
_ROWS_TRIED = 1_000_000


def model_columns(table: Table, wanted: Sequence[str], known: Collection[str]) -> list[str]:
    """The table's name for each wanted column, of a saved model that has the ``known`` ones.

    A column that was oof_lgbm at the fit may be test_lgbm now.
    """
    found = {name: table.find(name) for name in wanted}
    if not all(found.values()):
        respelled = _by_model(table, known)
        found = {
            name: match or _only(respelled.get(_model_key(name))) for name, match in found.items()
        }
    columns: dict[str, str] = {}
    for name, match in found.items():
        if match is None:
            raise _missing(table, name)
        if paths := table.source.rivals.get(match):
            raise InputError(f"The model {name!r} could be in {listed(paths)}. Give only its own.")
        if (other := columns.setdefault(table.column(match), name)) != name:
            raise InputError(f"{table.name}: {match!r} could be the model {other!r} or {name!r}.")
    return list(columns)


def _missing(table: Table, name: str) -> InputError:
    if table.source.aliases or table.source.nameless:
        return InputError(
            f"The saved model needs {name!r}, and no file gives it. There is only "
            f"{listed(table.names, 12)}, from {listed(file.name for file in table.source.files)}."
        )
    cause = not_found(table.name, "column", name, table.names)
    return InputError(f"A column that the saved model needs is missing. {cause}")


def _model_key(name: str) -> str:
    model, colon, label = name.partition(":")
    return folded(without_role(model) or model) + colon + label


def _by_model(table: Table, known: Collection[str]) -> dict[str, dict[str, str]]:
    """The columns that are none of the ``known``, each with a name for it, by their model."""
    taken = {table.column(match) for name in known if (match := table.find(name))}
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for name in (*table.names, *table.aliases):
        if table.column(name) not in taken:
            by_key[_model_key(name)].setdefault(table.column(name), name)
    return by_key


def _only(names: dict[str, str] | None) -> str | None:
    return next(iter(names.values())) if names and len(names) == 1 else None


def identifying_columns(table: Table, others: Collection[str]) -> list[str]:
    """Ids and dates, and any further columns that it takes to tell the rows apart.

    ``others`` are the models and the target, which identify nothing.
    """
    source, taken = (
        table.source,
        {table.column(match) for name in others if (match := table.find(name))},
    )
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
