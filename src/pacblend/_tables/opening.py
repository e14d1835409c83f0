"""Choosing the reader for each path."""

from collections.abc import Sequence
from pathlib import Path

from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.numbers import MARKS
from pacblend._tables.options import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, ReadOptions
from pacblend._tables.source import Source
from pacblend._tables.table import Table


def open_table(paths: Sequence[str], options: ReadOptions, id: str | None = None) -> Table:
    """Open one file, "-", a folder of Parquet files, or several of these joined on ``id``."""
    paths = [str(path) for path in paths]
    if not paths:
        raise InputError("Name the file that holds the table.")
    if options.decimal is not None and options.decimal not in MARKS:
        raise InputError(f'--decimal must be "." or ",", not {options.decimal!r}.')
    if options.sheet is not None and not any(_suffix(p) in WORKBOOK_SUFFIXES for p in paths):
        raise InputError(f"--sheet is for workbooks, and {paths[0]} is not one.")
    sources = [_open_source(path, options) for path in paths]
    if len(sources) == 1:
        return Table(sources[0], id)
    if id is None:
        raise InputError(
            "Several files are joined on a column that they share, never by the order of their "
            "rows. Name it with --id."
        )
    from pacblend._tables.joined import JoinedSource

    return Table(JoinedSource(sources, paths, id), id)


def _suffix(path: str) -> str:
    return Path(path).suffix.lower()


def _open_source(path: str, options: ReadOptions) -> Source:
    if _suffix(path) in PARQUET_SUFFIXES or (path != "-" and Path(path).is_dir()):
        from pacblend._tables.parquet import ParquetSource

        return ParquetSource(path, Path(path).absolute(), options)
    if _suffix(path) in WORKBOOK_SUFFIXES:
        from pacblend._tables.workbook import WorkbookSource

        return WorkbookSource(File.at(path), options)
    from pacblend._tables.delimited import DelimitedSource

    return DelimitedSource(File.at(path), options)
