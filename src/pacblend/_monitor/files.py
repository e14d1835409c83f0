"""New rows from a table in files, streamed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from pacblend._data.files import Reader
from pacblend._errors import InputError
from pacblend._monitor.arrivals import Arrivals, Piece, narrowed, pieces_of, times_from
from pacblend._online.times import Clock
from pacblend._result.result import Result
from pacblend._tables import Table
from pacblend._tables.new_rows import model_columns
from pacblend._tables.spelling import as_text
from pacblend._text import listed
from pacblend._types import Floats


def in_files(
    result: Result, table: Table, target: str, time: str | None, group: str | None
) -> Arrivals:
    """Names are as the user typed them, and are matched to the table's own."""
    target = table.column(target)
    time, group = (name and table.column(name) for name in (time, group))
    roles = list(filter(None, [target, time, group]))
    columns, remarks = _columns(result, table, roles)
    if twice := next((name for name in roles if [*columns, *roles].count(name) > 1), None):
        raise InputError(f"{table.name}: {twice!r} cannot have two roles at once.")
    schema = replace(narrowed(result), columns=tuple(columns), target=target)
    if schema.per_model == 1:
        schema = replace(schema, models=schema.columns)
    reader = Reader(table, schema, (), result.absent)

    def read(clock: Clock | None) -> Iterator[Piece]:
        numeric, labels, missing_ok = reader.request()
        labels = [*labels, *filter(None, [group])]
        for batch in table.batches(numeric, labels, missing_ok, [time] if time else []):
            times = None
            if time is not None:
                times, clock = _times(batch.kept[time], batch.start, time, clock)
            for piece, span in pieces_of(reader.batch(batch.start, batch.columns)):
                groups = None if group is None else batch.columns[group][span]
                yield Piece(piece, None if times is None else times[span], clock, groups)

    return Arrivals(schema, read, time is not None, group is not None, (*table.remarks, *remarks))


def _columns(result: Result, table: Table, roles: list[str]) -> tuple[list[str], list[str]]:
    """The table's columns for the models that are read, and any remark on finding them."""
    known, wanted = result.schema.columns, narrowed(result).columns
    if result.schema.named or set(wanted) <= set(table.names):
        return model_columns(table, wanted, known), []
    present = table.choose(roles, text_ok=result.loss.votes).used
    if len(present) != len(known):
        raise InputError(
            f"The blend was fitted on {len(known):,} columns without names, and {table.name} has "
            f"{len(present):,} besides {listed(roles)}. Give just those, in order, or name them "
            "x0, x1 and so on."
        )
    remark = "The blend was fitted on columns without names, so they are matched by position."
    return [present[known.index(name)] for name in wanted], [remark]


def _times(cells: pa.Array, start: int, column: str, clock: Clock | None) -> tuple[Floats, Clock]:
    """Arrow reads numbers and ISO dates at once. Other spellings are read one by one."""
    typed = _typed(cells)
    zoned = typed is not None and getattr(typed.type, "tz", None) is not None
    if typed is None or (clock is not None and zoned != (clock.kind == "zoned")):
        texts = as_text(cells).fill_null("").to_numpy(zero_copy_only=False)
        return times_from(texts, start, column, clock)
    values = typed.to_numpy(zero_copy_only=False)
    if zoned:
        return times_from(values, start, column, None)[0], clock or Clock("zoned")
    return times_from(values, start, column, clock)


def _typed(cells: pa.Array) -> pa.Array | None:
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_integer(kind):
        return cells
    for wanted in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells[:1].cast(wanted)  # a cast that fails on every cell is slow
            return cells.cast(wanted)
    return None
