"""The files of --test: each model's mean over its folds, or its prediction from each fold."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa

from pacblend._data.dataset import Dataset
from pacblend._data.schema import Schema
from pacblend._data.unlabelled import checked, with_copies
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._tables import ReadOptions, Table
from pacblend._tables.file_names import without_role
from pacblend._tables.stored import HeldSource
from pacblend._text import listed
from pacblend._types import Array, Floats

_FOLD = re.compile(r"(?i)(?:(?<![a-z])|(?<=[a-z])(?=F))fold[-_ =]?(\d+)")
_COLUMN = re.compile(r"[:.]x?(\d+)$")  # of an array that has one for each fold


class TestFiles:
    """The folds are told by names such as lgbm_fold0, by an array's columns, or by a column."""

    def __init__(self, table: Table, reading: ReadOptions) -> None:
        self.table, self._reading = table, reading
        self._means: dict[str, Floats] = {}
        self._rows: Array | slice = slice(None)  # those of one fold, if they come one after another
        self._taken: set[str] = set()

    def added_to(self, data: Dataset, fold: str | None) -> Dataset:
        """``fold`` names the table's column of folds, which the test rows may have too."""
        schema, table = data.schema, self.table
        by_fold = _columns_by_fold(schema, table, _FOLD)
        if not by_fold and len(schema.bind(table, required=False).columns) < len(schema.columns):
            by_fold = _columns_by_fold(schema, table, _COLUMN)
        by_fold = by_fold or [list(schema.bind(table).columns.values())]
        names = [name for columns in by_fold for name in columns]
        columns = table.read(names, (), names if data.task.absent else ())
        copies = [np.column_stack([columns[name] for name in one]) for one in by_fold]
        self._taken.update(names)
        if len(copies) == 1 and fold is not None and table.find(fold):
            copies = self._split(copies[0], table.column(fold))
        with table.located():
            data = with_copies(data, [checked(data, cells) for cells in copies])
        if len(copies) > 1:
            self._means |= zip(schema.columns, np.mean(copies, axis=0).T, strict=True)
        return data

    def _split(self, cells: Floats, fold: str) -> list[Floats]:
        labels = self.table.read([], [fold])[fold]
        parts = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        if (id := self.table.id_column) is not None:
            ids = self.table.read([], [id])[id]
            parts = [rows[np.argsort(ids[rows], kind="stable")] for rows in parts]
            if any(not np.array_equal(ids[rows], ids[parts[0]]) for rows in parts):
                raise InputError(
                    f"{self.table.name}: each value of {fold!r} must have the same ids in {id!r}. "
                    "If these are the models' means, drop that column."
                )
        self._rows = parts[0]
        self._taken.add(fold)
        return [cells[rows] for rows in parts]

    def averaged(self) -> Table:
        """The table that the blend is to predict."""
        if not self._means:
            return self.table
        table, taken = self.table, self._taken | set(self._means)
        others = [name for name in table.names if name not in taken]
        cells = table.cells(others) if others else {}
        if not isinstance(self._rows, slice):
            cells = {name: column.take(self._rows) for name, column in cells.items()}
        held = HeldSource(table.source.files[0], pa.table(cells | self._means), self._reading)
        return Table(held, table.id_column if table.id_column in cells else None)


def _columns_by_fold(schema: Schema, table: Table, pattern: re.Pattern[str]) -> list[list[str]]:
    """For each fold, the table's name for each of the schema's columns. Empty if none is named."""
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for name in (*table.names, *table.aliases):
        if match := pattern.search(name):
            found[int(match[1])].setdefault(_key(pattern.sub("", name)), table.column(name))
    keys = list(map(_key, schema.columns))
    if not any(key in columns for columns in found.values() for key in keys):
        return []
    for fold, columns in sorted(found.items()):
        if missing := [name for name in schema.columns if _key(name) not in columns]:
            raise InputError(
                f"--test has fold {fold} of some models, but not of {listed(missing)}. Give every "
                "model's folds, or every model's mean."
            )
    return [[columns[key] for key in keys] for _, columns in sorted(found.items())]


def _key(name: str) -> str:
    """Without what is left of a file's name once its fold and "test" are gone."""
    parts = (without_role(part) for part in re.split("[:/]", name))
    return ":".join(filter(None, (folded(part).strip("-.") for part in parts)))
