"""Predictions in the shape of a competition's sample submission."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from pacblend._columns import Reason, non_model_reason
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._tables.choosing import bookkeeping_reason
from pacblend._tables.classes import columns_by_class, label_key, label_text
from pacblend._tables.matching import Keys, check_lengths, order_by_keys
from pacblend._tables.numbers import is_number
from pacblend._tables.opening import open_table
from pacblend._tables.options import WORKBOOK_SUFFIXES, ReadOptions, suffixes_of
from pacblend._tables.spelling import as_text
from pacblend._tables.table import Table
from pacblend._text import listed
from pacblend._types import Array


class Submission:
    """A sample's columns, ids and order. ``classes`` is empty for a regression."""

    def __init__(
        self, path: str, options: ReadOptions, target: str, classes: Sequence[object]
    ) -> None:
        is_workbook = suffixes_of(path)[0] in WORKBOOK_SUFFIXES
        self._sample = open_table([path], options if is_workbook else replace(options, sheet=None))
        if self._sample.source.nameless:
            raise InputError(self._sample.source.nameless)
        self._labels, self.remarks = list(map(label_text, classes)), list[str]()
        self._cells = self._sample.cells(self._sample.names)
        self._order: Array | None = None
        self._by_class = self._class_columns()  # those that take probabilities
        self._answer = None if self._by_class else self._answer_column(target)
        if self._answer is not None and self._labels:
            self._choose_form(self._answer)

    def _free(self) -> list[str]:
        source = self._sample.source
        return [name for name in source.names if not bookkeeping_reason(source, name)]

    def _class_columns(self) -> dict[str, str]:
        count, free = len(self._labels), self._free()
        if not count or len(free) < count:
            return {}
        found = columns_by_class(free, self._labels) or columns_by_class(
            free[-count:], self._labels
        )
        if found and (unknown := [label for label in found if label not in self._labels]):
            raise InputError(
                f"{self._sample.name} asks for the class {listed(unknown)}, which the blend does "
                f"not know. Its classes are {listed(self._labels)}."
            )
        return found or {}

    def _answer_column(self, target: str) -> str:
        """The one that is named as the target was, or the only one that identifies no row."""
        free, sample = self._free(), self._sample.sample
        named = [name for name in free if folded(name) == folded(target)]
        rest = [name for name in free[:-1] if len(set(sample[name])) == 1 < len(sample[name])]
        if named or (free and not rest and len(free) <= 3):
            return (named or free)[-1]
        wanted = f"one for each of {listed(self._labels)}, or " if self._labels else ""
        raise InputError(
            f"Cannot tell which column of {self._sample.name} takes the predictions: it has "
            f"{listed(self._sample.names)}. Besides its ids it needs {wanted}just one."
        )

    def _choose_form(self, column: str) -> None:
        """Labels if the sample holds labels, and a probability if it holds other numbers."""
        keys = {label_key(label): label for label in self._labels}
        seen = {cell.strip() for cell in _distinct(self._cells[column])} - {""}
        is_placeholder = len(seen) == 1 and self._sample.sample[column][0].startswith(("0.", "0,"))
        are_numbers = bool(seen) and all(map(is_number, seen))
        are_labels = all(label_key(cell) in keys for cell in seen)
        if are_numbers and len(keys) == 2 and (not are_labels or is_placeholder):
            label = keys.get(label_key(column), self._labels[1])
            self._answer, self._by_class = None, {label: column}
            self.remarks.append(f"{column!r} holds the probability of {label!r}.")
        elif not are_labels:
            odd = sorted(cell for cell in seen if label_key(cell) not in keys)
            raise InputError(
                f"{self._sample.name}, column {column!r}: it holds {listed(odd, 3)}, but the "
                f"blend's classes are {listed(self._labels)}. Spell the sample's labels as the "
                "target's, or give it a column for each class."
            )
        else:
            self._labels = _spelled_as(seen, self._labels)
            how = " For probabilities, put 0.5 in the sample." if len(keys) == 2 else ""
            self.remarks.append(f"{column!r} holds labels, as in {self._sample.name}.{how}")

    def match(self, table: Table, models: Collection[str]) -> None:
        """Find each of the sample's rows in the table, by its id or else by position."""
        sample, answers = self._sample, {self._answer, *self._by_class.values()}
        ids = [n for n in sample.names if n not in answers and non_model_reason(n) != Reason.INDEX]
        shared = {name: own for name in ids if (own := table.find(name)) and own not in models}
        theirs = table.keys or [name for name in table.names if _is_id(table, name)][:1]
        if not shared and len(ids) == len(theirs) == 1:
            shared = {ids[0]: theirs[0]}
        if shared:
            self._order = order_by_keys(Keys(sample, list(shared)), Keys(table, [*shared.values()]))
            return
        check_lengths([sample, table])
        self.remarks.append(
            f"The predictions have no id, so they are matched to {sample.name} by position. They "
            "must be in the same order."
        )

    @property
    def needs_probabilities(self) -> bool:
        return bool(self._by_class)

    def filled(self, predictions: Array) -> dict[str, Array | pa.Array]:
        """The sample with these predictions: values, class numbers, or rows × classes."""
        ordered = predictions if self._order is None else predictions[self._order]
        answers = {c: ordered[:, self._labels.index(k)] for k, c in self._by_class.items()}
        if self._answer is not None:
            answers[self._answer] = self._as_labels(ordered) if self._labels else ordered
        cells = self._cells | answers
        return {"" if name == "Unnamed: 0" else name: column for name, column in cells.items()}

    def _as_labels(self, numbers: Array) -> pa.Array:
        assert self._answer is not None
        labels, kind = pa.array(self._labels), self._cells[self._answer].type
        typed = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_floating(kind)
        return (labels.cast(kind) if typed else labels).take(numbers)


def _is_id(table: Table, name: str) -> bool:
    return bookkeeping_reason(table.source, name) == Reason.ID


def _distinct(cells: pa.Array) -> list[str]:
    return as_text(cells.unique()).drop_null().to_pylist()


def _spelled_as(seen: Collection[str], labels: list[str]) -> list[str]:
    """The labels as the sample writes them: False for 0, say, and then True for 1."""
    spellings = {label_key(cell): cell for cell in seen}
    for word in set(seen) & {"True", "False", "true", "false", "TRUE", "FALSE"}:
        case = str.lower if word.islower() else str.upper if word.isupper() else str.title
        spellings |= {"0": case("false"), "1": case("true")}
    if any(cell in ("0", "1") for cell in seen):
        spellings |= {"0": "0", "1": "1"}
    return [spellings.get(label_key(label), label) for label in labels]
