"""Several files as one table, matched on their ids or else by position."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from pacblend._errors import InputError, warn
from pacblend._tables.agreement import check_same_folds, check_same_order, check_same_target
from pacblend._tables.classes import sorted_labels
from pacblend._tables.file_names import says_predictions, stem_of, without_role
from pacblend._tables.join_names import lay_out
from pacblend._tables.matching import Keys, check_lengths, find_keys, order_by_keys
from pacblend._tables.model_file import ModelFile
from pacblend._tables.names import Names
from pacblend._tables.numbers import Notation
from pacblend._tables.source import Chunk, Request, TableSource
from pacblend._tables.spelling import is_text
from pacblend._tables.table import Table, TableBatch
from pacblend._text import counted, listed
from pacblend._types import Array

_MOST_CLASSES = 1000


class JoinedSource(TableSource):
    """The rows of the leading file, in its order. Whole columns are read once and kept."""

    edited, streams = False, False  # each file is checked on its own

    def __init__(
        self,
        sources: Sequence[TableSource],
        id: str | None,
        target: str | None,
        classes: Sequence[str],
        targets: Sequence[str] = (),
    ) -> None:
        """With several ``targets``, a model's file has a column for each."""
        self.name = f"the join of {listed(source.path for source in sources)}"
        self.files = [file for source in sources for file in source.files]
        self._sources, target = _leader_first(sources, target)
        self._tables = [Table(source, classes=classes) for source in self._sources]
        self._read: dict[tuple[str, bool], tuple[Array, bool]] = {}
        self.remarks: list[str] = []
        self.labels_are_text = False
        first, *others = self._sources
        keys = [find_keys(first, other, id, target) for other in others]
        self.keys = list(dict.fromkeys(name for shared in keys for name in shared.values()))
        self.keys = self.keys if id is None else [Names(first).spelled(id)]
        files = [
            ModelFile(source, shared, target)
            for source, shared in zip(self._sources, [self.keys, *keys], strict=True)
        ]
        for file in files if len(targets) > 1 else ():
            file.name_targets(targets, holds_them=file is files[0] and target is not None)
        self._match(keys, id is not None)
        if target is not None:
            self._check_agreement(files, target, id is not None)
        if len(targets) < 2:
            self._name_classes(files, target, classes)
        layout = lay_out(files, id is not None)
        self._homes, self.names = layout.homes, list(layout.homes)
        self.aliases, self.rivals, self.beside = layout.aliases, layout.rivals, layout.beside
        self.model_files = layout.models
        self.originals = {
            name: name if column in files[k].by_target.values() else column
            for name, (k, column) in self._homes.items()
        }
        self.marked = {
            name: self._sources[k].marked[column]
            for name, (k, column) in self._homes.items()
            if column in self._sources[k].marked
        }

    def _match(self, keys: Sequence[dict[str, str]], id_given: bool) -> None:
        """Find, for each file, the position there of each row of the first."""
        first = self._tables[0]
        keys_of_first = cache(lambda *names: Keys(first, names))
        self._orders: list[Array | None] = [None] * len(self._tables)
        self._in_step = [0]  # the files that are matched by position
        for k, shared in enumerate(keys, 1):
            if shared:
                ours = keys_of_first(*shared.values())
                theirs = Keys(self._tables[k], list(shared))
                self._orders[k] = order_by_keys(ours.checked if id_given else ours, theirs)
            if not shared or not ours.are_distinct:
                self._in_step.append(k)
        headed = [k for k in self._in_step[1:] if not self._sources[k].nameless]
        self.rows = self._count(sure=bool(headed))
        for k in headed:
            for earlier in {0, headed[0]} - {k}:
                check_same_order(self._sources[earlier], self._sources[k])
        paths = listed((self._sources[k].path for k in self._in_step[1:]), 3)
        on_keys = [self._sources[k].path for k in range(1, len(keys) + 1) if k not in self._in_step]
        if on_keys and not id_given:
            which = listed(on_keys, 3) if self._in_step[1:] else "The files"
            verb = "is" if self._in_step[1:] and len(on_keys) == 1 else "are"
            self.remarks.append(f"{which} {verb} joined on {listed(self.keys)}.")
        if self._in_step[1:]:
            self.remarks.append(
                f"The rows of {paths} are matched to {first.name} by position, so they must be in "
                "its order."
            )

    def _check_agreement(self, files: Sequence[ModelFile], target: str, id_given: bool) -> None:
        first = self._sources[0]
        for k, file in enumerate(files[1:], 1):
            if says_predictions(file.source.path) and not file.values:
                names = listed(file.source.names)
                raise InputError(f"{file.source.name} has only {names}, and no predictions.")
            if k in self._in_step or not id_given:
                check_same_target(first, file, target, self._orders[k])
            if not file.source.nameless:
                check_same_folds(first, file.source, self._orders[k])

    def _count(self, sure: bool) -> int:
        """Unless it must be ``sure``, a text file's length is checked only when it is read."""
        tables = [self._tables[k] for k in self._in_step]
        known = {table.rows for table in tables} - {None}
        return (len(known) == 1 and not sure and known.pop()) or check_lengths(tables)

    def _name_classes(
        self, files: Sequence[ModelFile], target: str | None, classes: Sequence[str]
    ) -> None:
        several = [file for file in files if file.may_have_classes]
        if several and target is not None and not classes:
            in_names = [column for file in several for column in file.shares]
            self._tables[0].declare([*in_names, *(re.split(r"[_.:]", c)[-1] for c in in_names)])
            classes = sorted_labels(np.unique(self._tables[0].read([], [target])[target]))
            # Stored as text, they reached the models as text, and scikit-learn sorts them so.
            stored = not self._sources[0].edited and sorted(classes) != classes
            if stored and is_text(self._tables[0].cells([target])[target].type):
                classes, self.labels_are_text = sorted(classes), True
        if not 2 <= len(classes) <= _MOST_CLASSES:
            return
        for file in several:
            file.name_classes(classes)
            if file.source.nameless and file.shares and not file.by_class:
                raise InputError(
                    f"{file.source.name} has the probabilities of {len(file.shares):,} classes, "
                    f"but there are {counted(len(classes), 'label')}: {listed(classes)}. Name "
                    "the classes in the order of its columns with --classes."
                )
        plain = (file for file in files[1:] if file.main and not file.by_class)
        single = next((file for file in plain if says_predictions(file.source.path)), None)
        if single and any(len(file.by_class) > 2 for file in several):
            raise InputError(
                f"{single.source.name} has one column of predictions, but other files have one for "
                f"each of the classes {listed(classes)}. Save its probabilities too."
            )
        if unnamed := [file for file in several if file.by_position]:
            said = (
                f"The columns of {listed((file.source.path for file in unnamed), 3)} are taken for "
                f"the classes {listed(unnamed[0].by_class, 12)}, in that order."
            )
            if self.labels_are_text:
                warn(f"{said} The labels are stored as text; --classes gives another order.")
            else:
                self.remarks.append(said)

    def sample(self) -> dict[str, list[str]]:
        return {name: self._sources[k].first_cells[c] for name, (k, c) in self._homes.items()}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        """Unless all its rows are wanted at once, the first file streams, so a glance is cheap."""
        streamed = {} if request.at_once else self._by_file(request.names).get(0, {})
        numeric, labels, kept = (
            [name for name in names if self._homes[name][0] or not streamed]
            for names in (request.numeric, request.labels, request.kept)
        )
        columns = self._gathered(numeric, request, True) | self._gathered(labels, request, False)
        cells = {
            joined[column]: self._in_order(k, whole)
            for k, joined in self._by_file(kept).items()
            for column, whole in self._tables[k].cells(joined).items()
        }
        for rows, batch in self._runs(request, streamed):
            yield Chunk(
                rows.start,
                rows.stop - rows.start,
                {name: whole[rows] for name, whole in cells.items()} | batch.kept,
                Notation.PLAIN,
                {name: whole[rows] for name, whole in columns.items()} | batch.columns,
            )

    def _runs(self, request: Request, joined: dict[str, str]) -> Iterator[tuple[slice, TableBatch]]:
        """Each run of rows, with the first file's columns under their ``joined`` names."""
        assert self.rows is not None
        if not joined:
            yield from ((rows, TableBatch(rows.start, {})) for rows in request.runs(self.rows))
            return
        first, end = self._tables[0], 0
        first.declare(request.declared)
        roles = map(set, (request.numeric, request.labels, request.missing_ok, request.kept))
        for batch in first.batches(*([c for c in joined if joined[c] in role] for role in roles)):
            end = batch.start + batch.rows
            self._check_length(max(end, self.rows))
            renamed = (
                {joined[c]: a for c, a in part.items()} for part in (batch.columns, batch.kept)
            )
            yield slice(batch.start, end), TableBatch(batch.start, *renamed)
        self._check_length(end)

    def _by_file(self, names: Sequence[str]) -> dict[int, dict[str, str]]:
        wanted: dict[int, dict[str, str]] = {}
        for name in names:
            k, column = self._homes[name]
            wanted.setdefault(k, {})[column] = name
        return wanted

    def _gathered(self, names: Sequence[str], request: Request, numeric: bool) -> dict[str, Array]:
        """These columns from their files. One with gaps is read anew, since they may be refused."""
        unread = [name for name in names if not self._read.get((name, numeric), (0, False))[1]]
        for k, joined in self._by_file(unread).items():
            missing_ok = [column for column, name in joined.items() if name in request.missing_ok]
            roles = (list(joined), []) if numeric else ([], list(joined))
            self._tables[k].declare(request.declared)
            for column, values in self._tables[k].read(*roles, missing_ok).items():
                complete = column not in missing_ok or not _has_gaps(values)
                self._read[joined[column], numeric] = self._in_order(k, values), complete
        return {name: self._read[name, numeric][0] for name in names}

    def _in_order(self, k: int, column: Array | pa.Array) -> Array | pa.Array:
        self._check_length(len(column))
        order = self._orders[k]
        return column if order is None else column.take(order)

    def _check_length(self, rows: int) -> None:
        if rows != self.rows:
            check_lengths([self._tables[k] for k in self._in_step])

    def place(self, row: int) -> str:
        return self._tables[0].place(row)

    def place_of_cell(self, row: int, column: str) -> str:
        k, _ = self._homes[column]
        order = self._orders[k]
        return self._tables[k].place(row if order is None else int(order[row]))

    def check_unchanged(self) -> None:
        for source in self._sources:
            source.check_unchanged()


def _leader_first(
    sources: Sequence[TableSource], target: str | None
) -> tuple[list[TableSource], str | None]:
    """Put first the file with the target that is least like one model's, and spell its target."""
    tables = [Table(source) for source in sources]
    holders = [k for k, table in enumerate(tables) if target and table.find(target)]

    def likeness(k: int) -> tuple[bool, bool]:
        file, stem = ModelFile(sources[k]), stem_of(sources[k].path)
        says_model = without_role(stem) not in ("", stem)
        if not holders or not target:
            return bool(file.source.nameless), says_model and bool(file.main or file.shares)
        if not k and file.main not in (None, tables[k].column(target)):
            return False, False  # it was put first, and has the target beside its predictions
        return file.says_predictions, says_model

    leader = min(holders or range(len(sources)), key=likeness)
    spelled = tables[leader].column(target) if holders and target else None
    return [sources[leader], *sources[:leader], *sources[leader + 1 :]], spelled


def _has_gaps(values: Array) -> bool:
    return bool((np.isnan(values) if values.dtype.kind in "fi" else values == "").any())
