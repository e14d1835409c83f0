"""Writing a table batch by batch."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pacblend._atomic import atomic_write
from pacblend._errors import InputError
from pacblend._tables.options import (
    CODECS,
    FEATHER_SUFFIXES,
    PARQUET_SUFFIXES,
    TAB_SUFFIXES,
    suffixes_of,
)
from pacblend._tables.spelling import as_text, is_text, texts
from pacblend._text import printable
from pacblend._types import Array

_FORMULA = r"^(\s*[-=+@＝＋－＠]|[\t\r\n])"
_SIGNED_NUMBER = r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_TEXT_SUFFIXES = ("", ".csv", ".txt", ".dat", ".out", *TAB_SUFFIXES)

Rows = Mapping[str, Array | pa.Array]


def check_writable(path: str | Path | None) -> None:
    """Refuse a name that promises a format which is not written."""
    suffix, packing = suffixes_of(path or "")
    is_text_name = suffix in _TEXT_SUFFIXES or not suffix[1:2].isalpha()  # as in run.1
    if not (is_text_name and packing in ("", *CODECS)) and (
        packing or suffix not in (*PARQUET_SUFFIXES, *FEATHER_SUFFIXES)
    ):
        raise InputError(f"Cannot write {path}: use .csv, .tsv, .csv.gz, .parquet or .feather.")


def write_table(path: str | Path | None, batches: Iterable[Rows], verbatim: bool = False) -> None:
    """Write the format that the suffix names, or CSV to standard output for None or "-".

    The file appears only when complete. Floats read back exactly. In CSV and TSV, text that a
    spreadsheet would run as a formula gets an apostrophe in front, unless it must be ``verbatim``.
    """
    check_writable(path)
    tables = (pa.table({name: _cells(a) for name, a in batch.items()}) for batch in batches)
    if path is None or str(path) == "-":
        for data in _delimited(tables, ",", verbatim):
            _print(data)
        return
    suffix, packing = suffixes_of(path)
    with atomic_write(path) as file:
        if suffix in (*PARQUET_SUFFIXES, *FEATHER_SUFFIXES):
            _write_typed(file, tables, suffix)
            return
        for data in _delimited(tables, "\t" if suffix in TAB_SUFFIXES else ",", verbatim):
            file.write(_compressed(data, CODECS[packing]) if packing else data)


def _compressed(data: bytes, codec: str) -> bytes:
    """One frame. A compressed file may be any number of them, end to end."""
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(data)
    return bytes(sink.getvalue())


def _print(data: bytes) -> None:
    if sys.stdout.isatty():
        print("\n".join(map(printable, data.decode().split("\n"))), end="")
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:  # a notebook's output takes only text
        sys.stdout.write(data.decode())


def _cells(values: Array | pa.Array) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if values.dtype.kind in "fiu":
        return pa.array(values)
    return pa.array([str(value) for value in values.tolist()], pa.string())


def _write_typed(file: Any, tables: Iterator[pa.Table], suffix: str) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    kind = ParquetWriter if suffix in PARQUET_SUFFIXES else pa.ipc.new_file
    with kind(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _delimited(tables: Iterator[pa.Table], separator: str, verbatim: bool) -> Iterator[bytes]:
    safe = (lambda cells: cells) if verbatim else _defused
    for number, table in enumerate(tables):
        if number == 0:
            header = io.StringIO()
            names = safe(texts(table.column_names)).to_pylist()
            csv.writer(header, delimiter=separator).writerow(names)
            yield header.getvalue().removesuffix("\r\n").encode() + b"\n"
        columns = [_spelled(column.combine_chunks()) for column in table.columns]
        columns = [safe(column) if is_text(column.type) else column for column in columns]
        words = (column for column in columns if is_text(column.type))
        special = any(pc.any(pc.match_substring_regex(t, '[",;\t\r\n]')).as_py() for t in words)
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if special else "none"
        )
        sink = io.BytesIO()
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), sink, options)
        yield sink.getvalue()


def _spelled(cells: pa.Array) -> pa.Array:
    """Numbers or text. A key that is stored as a float is written in full, not as 1e+10."""
    if pa.types.is_nested(getattr(cells.type, "storage_type", cells.type)):
        return texts([None if v is None else json.dumps(v, default=str) for v in cells.to_pylist()])
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float32()) if cells.type == pa.float16() else cells
        whole = pc.all(pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 1e18)))
        return as_text(cells) if whole.as_py() else cells
    return cells if pa.types.is_integer(cells.type) else as_text(cells)


def _defused(cells: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
