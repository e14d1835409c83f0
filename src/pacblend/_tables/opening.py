"""Choosing the reader for each path."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pacblend._errors import InputError
from pacblend._tables.classes import label_text
from pacblend._tables.files import File
from pacblend._tables.folders import starts_as_parquet
from pacblend._tables.numbers import MARKS
from pacblend._tables.options import (
    FEATHER_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    ReadOptions,
    suffixes_of,
)
from pacblend._tables.source import TableSource
from pacblend._tables.table import Table

_PICKLE = "is a pickle, which could run code and is never loaded. Save it as Parquet or .npy."
_NOT_READ = {
    ".pkl": _PICKLE,
    ".pickle": _PICKLE,
    ".joblib": _PICKLE,
    ".npz": "is an archive of arrays. Save each with np.save, and name the .npy files.",
}


def open_table(
    paths: Sequence[str],
    options: ReadOptions,
    id: str | None = None,
    *,
    target: str | None = None,
    targets: Sequence[str] = (),
    classes: Iterable[object] | None = None,
) -> Table:
    """Open one file, "-", a folder of Parquet files, or several of these as one table.

    Among several, the one with the ``target`` brings the rows, and with several ``targets`` a
    model's file has a column for each. ``classes`` are real labels even if they look like missing
    values, and are the order of an array's columns of probabilities.
    """
    paths = [str(path) for path in paths]
    if not paths:
        raise InputError("Name the file that holds the table.")
    if options.decimal is not None and options.decimal not in MARKS:
        raise InputError(f'--decimal must be "." or ",", not {options.decimal!r}.')
    if options.sheet is not None and not any(suffixes_of(p)[0] in WORKBOOK_SUFFIXES for p in paths):
        raise InputError(f"--sheet is for workbooks, and {paths[0]} is not one.")
    sources = [_open_source(path, options) for path in paths]
    labels = [] if classes is None else list(map(label_text, classes))
    if len(sources) == 1:
        return Table(sources[0], id, labels)
    from pacblend._tables.joined import JoinedSource

    return Table(JoinedSource(sources, id, target, labels, targets), id, labels)


def _open_source(path: str, options: ReadOptions) -> TableSource:
    suffix, packing = suffixes_of(path)
    if path != "-" and (Path(path).is_dir() or _is_parquet(path)):
        from pacblend._tables.parquet import ParquetSource

        return ParquetSource(path, Path(path).absolute(), options)
    file = File.at(path)
    if suffix in _NOT_READ:
        raise InputError(f"{path} {_NOT_READ[suffix]}")
    if packing and suffix in (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *FEATHER_SUFFIXES, ".npy"):
        raise InputError(f"{path} is compressed, and only text is read so. Unpack it first.")
    if suffix in WORKBOOK_SUFFIXES:
        from pacblend._tables.workbook import WorkbookSource

        return WorkbookSource(file, options)
    if suffix == ".npy":
        from pacblend._tables.npy import NpySource

        return NpySource(file, options)
    if suffix in (*FEATHER_SUFFIXES, *JSON_SUFFIXES):
        from pacblend._tables.held import FeatherSource, JsonLinesSource

        return (JsonLinesSource if suffix in JSON_SUFFIXES else FeatherSource)(file, options)
    from pacblend._tables.delimited import DelimitedSource

    return DelimitedSource(file, options)


def _is_parquet(path: str) -> bool:
    """By its suffix, or by its first bytes: Hive writes 000001_0, and pandas t.parquet.gzip."""
    return Path(path).suffix.lower() in PARQUET_SUFFIXES or starts_as_parquet(Path(path))
