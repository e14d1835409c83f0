"""Writing a table batch by batch."""

import csv
import io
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
from pacblend._tables.arrays import flags_of, is_text, number_array, text_array
from pacblend._tables.options import CODECS, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from pacblend._text import printable
from pacblend._types import Array

_FORMULA = r"^(\s*[-=+@＝＋－＠]|[\t\r\n])"
_SIGNED_NUMBER = r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def write_table(path: str | Path | None, batches: Iterable[Mapping[str, Array]]) -> None:
    """Write CSV, TSV or Parquet as the suffix says, or CSV to standard output for None or "-".

    The file appears only when complete. Floats read back exactly. In CSV and TSV, text that a
    spreadsheet would run as a formula gets an apostrophe in front.
    """
    tables = (pa.table({name: _cells(a) for name, a in batch.items()}) for batch in batches)
    if path is None or str(path) == "-":
        for data in _delimited(tables, ","):
            _print(data)
        return
    suffixes = ["", "", *Path(path).name.lower().split(".")[1:]]
    last, inner = f".{suffixes[-1]}", f".{suffixes[-2]}"
    if last in (*WORKBOOK_SUFFIXES, ".zip", ".xz", ".json"):
        raise InputError(f"Cannot write {path}: use .csv, .tsv, .csv.gz or .parquet.")
    with atomic_write(path) as file:
        if last in PARQUET_SUFFIXES:
            _write_parquet(file, tables)
            return
        for data in _delimited(tables, "\t" if ".tsv" in (last, inner) else ","):
            if last in CODECS:
                data = _compressed(data, CODECS[last])
            file.write(data)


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


def _cells(values: Array) -> pa.Array:
    if values.dtype.kind in "fiu":
        return number_array(values)
    return text_array([str(value) for value in values.tolist()]).cast(pa.string())


def _write_parquet(file: Any, tables: Iterator[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _delimited(tables: Iterator[pa.Table], separator: str) -> Iterator[bytes]:
    for number, table in enumerate(tables):
        if number == 0:
            header = io.StringIO()
            names = _defused(text_array(table.column_names)).to_pylist()
            csv.writer(header, delimiter=separator).writerow(names)
            yield header.getvalue().removesuffix("\r\n").encode() + b"\n"
        columns = [_defused(c.chunk(0)) if is_text(c.type) else c for c in table.columns]
        texts = (column for column in columns if is_text(column.type))
        special = any(pc.any(pc.match_substring_regex(t, '[",;\t\r\n]')).as_py() for t in texts)
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="needed" if special else "none"
        )
        sink = io.BytesIO()
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), sink, options)
        yield sink.getvalue()


def _defused(texts: pa.Array) -> pa.Array:
    risky = flags_of(pc.match_substring_regex(texts, _FORMULA))
    if not risky.any():
        return texts
    risky = risky & ~flags_of(pc.match_substring_regex(texts, _SIGNED_NUMBER))
    return text_array(["'" + t if r else t for t, r in zip(texts.to_pylist(), risky, strict=True)])
