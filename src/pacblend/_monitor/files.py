"""New rows from a table in files, streamed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pacblend._data.files import ContextColumns
from pacblend._data.roles import Roles
from pacblend._data.sources import Batch, Columns
from pacblend._errors import InputError
from pacblend._monitor.arrivals import Arrivals, baseline_columns, batch_of, piece_rows
from pacblend._monitor.keys import key_columns
from pacblend._monitor.state import models_read
from pacblend._result.result import Result
from pacblend._tables import Table
from pacblend._tables.spelling import as_text, to_numpy
from pacblend._types import Array


def in_files(result: Result, table: Table, given: Roles) -> Arrivals:
    """``given`` has names as the user typed them. With no target, no row has a label yet."""
    target = given.target and table.column(given.target)
    context, models = ContextColumns.of(result.schema, table), models_read(result)
    named = [table.column(name) for name in (given.time, given.group) if name]
    reserved = [*filter(None, [target]), *named, *context.names]
    binding = result.schema.bind(table, models, list(dict.fromkeys(reserved)))
    columns, rival = list(binding.columns.values()), baseline_columns(result, table)
    if twice := next((name for name in reserved if name in columns), None):
        raise InputError(f"{table.name}: {twice!r} cannot have two roles at once.")
    known = [*columns, *rival, *binding.models, *set(result.schema.columns) & set(table.names)]
    keys = key_columns(result, table, given, known)
    schema = result.schema.narrowed(models).renamed(binding.columns)
    schema = replace(schema, target=target or schema.target)

    def read() -> Iterator[Batch]:
        numeric, labels = list(context.numeric), list[str]()
        (labels if schema.votes else numeric).extend([*columns, *rival])
        (numeric if schema.classes is None else labels).extend(filter(None, [target]))
        required = [] if result.absent else columns
        optional = [name for name in (*numeric, *labels) if name not in required]
        for batch in table.batches(numeric, labels, optional, context.kept):
            cells = batch.columns
            yield from batch_of(
                result,
                schema,
                batch.start,
                Columns([cells[name] for name in columns]),
                cells[target] if target else np.full(batch.rows, np.nan),
                Columns([cells[name] for name in rival]) if rival else None,
                context.encoded(batch),
            ).pieces(piece_rows(schema))

    def column(name: str) -> Array | None:
        found = table.find(name)
        return None if found is None else _as_written(table.cells([found])[found])

    times = None if keys.time is None else table.cells([keys.time])[keys.time]
    groups = None if keys.group is None else table.read([], [keys.group], [keys.group])[keys.group]
    remarks = (*table.remarks, *binding.remarks, *keys.remarks)
    return Arrivals(schema, read, keys, column, times, groups, bool(rival), remarks)


def _as_written(cells: pa.Array) -> Array:
    whole = pa.types.is_integer(cells.type) and not cells.null_count
    return to_numpy(cells if whole else as_text(cells).fill_null(""))
