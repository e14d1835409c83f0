"""Predictions in the shape of a competition's sample submission."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from pacblend._columns import Reason, non_model_reason
from pacblend._errors import InputError
from pacblend._spellings import columns_by_target, folded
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


class Answer(NamedTuple):
    """What is predicted of one target."""

    target: str
    classes: Sequence[object]  # none for a regression
    scored: str | None = None  # what the metric reads, such as "labels" or "probabilities"


class Submission:
    """A sample's columns, ids and order."""

    def __init__(self, path: str, options: ReadOptions, answers: Sequence[Answer]) -> None:
        is_workbook = suffixes_of(path)[0] in WORKBOOK_SUFFIXES
        self._sample = open_table([path], options if is_workbook else replace(options, sheet=None))
        if self._sample.source.nameless:
            raise InputError(self._sample.source.nameless)
        self._cells = self._sample.cells(self._sample.names)
        self._order: Array | None = None
        source = self._sample.source
        free = [name for name in source.names if not bookkeeping_reason(source, name)]
        shares = [free] if len(answers) == 1 else self._by_target(free, answers)
        self._forms = [
            _Form(self._sample, self._cells, columns, answer)
            for columns, answer in zip(shares, answers, strict=True)
        ]
        self.remarks = [remark for form in self._forms for remark in form.remarks]

    def _by_target(self, free: Sequence[str], answers: Sequence[Answer]) -> list[list[str]]:
        """Each target's columns: the one of its name, or those that have its name in theirs."""
        targets = [answer.target for answer in answers]
        found = columns_by_target(free, targets)
        if absent := [target for target in targets if not found[target]]:
            raise InputError(
                f"{self._sample.name} has no column for the target {listed(absent)}. Its columns "
                f"are {listed(self._sample.names, 12)}."
            )
        return list(found.values())

    def match(self, table: Table, models: Collection[str]) -> None:
        """Find each of the sample's rows in the table, by its id or else by position."""
        sample, answers = self._sample, {name for form in self._forms for name in form.columns}
        ids = [n for n in sample.names if n not in answers and non_model_reason(n) != Reason.INDEX]
        shared = {n: match for n in ids if (match := table.find(n)) and match not in models}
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
    def needs_probabilities(self) -> list[bool]:
        """For each target."""
        return [bool(form.by_class) for form in self._forms]

    def filled(self, predictions: Sequence[Array]) -> dict[str, Array | pa.Array]:
        """The sample with each target's predictions: values, class numbers, or rows × classes."""
        cells = dict(self._cells)
        for form, values in zip(self._forms, predictions, strict=True):
            cells |= form.filled(values if self._order is None else values[self._order])
        return {"" if name == "Unnamed: 0" else name: column for name, column in cells.items()}


class _Form:
    """Which of the ``free`` columns take one target's predictions, and in what form."""

    def __init__(
        self, sample: Table, cells: dict[str, pa.Array], free: list[str], answer: Answer
    ) -> None:
        self._sample, self._cells, self.remarks = sample, cells, list[str]()
        self._labels = list(map(label_text, answer.classes))
        self.by_class = self._class_columns(free)  # those that take probabilities
        self._answer = None if self.by_class else self._answer_column(free, answer.target)
        if self._answer is not None and self._labels:
            self._choose_form(self._answer, answer.scored)

    @property
    def columns(self) -> list[str]:
        return list(self.by_class.values()) if self._answer is None else [self._answer]

    def _class_columns(self, free: list[str]) -> dict[str, str]:
        count = len(self._labels)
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

    def _answer_column(self, free: list[str], target: str) -> str:
        """The one that is named as the target was, or the only one that identifies no row."""
        sample = self._sample.sample
        named = [name for name in free if folded(name) == folded(target)]
        rest = [name for name in free[:-1] if len(set(sample[name])) == 1 < len(sample[name])]
        if named or (free and not rest and len(free) <= 3):
            return (named or free)[-1]
        wanted = f"one for each of {listed(self._labels)}, or " if self._labels else ""
        raise InputError(
            f"Cannot tell which column of {self._sample.name} takes the predictions: it has "
            f"{listed(self._sample.names)}. Besides its ids it needs {wanted}just one."
        )

    def _choose_form(self, column: str, scored: str | None) -> None:
        """What the metric scores. With none, labels if the sample holds labels."""
        keys = {label_key(label): label for label in self._labels}
        seen = {cell.strip() for cell in _distinct(self._cells[column])} - {""}
        is_placeholder = len(seen) == 1 and self._sample.sample[column][0].startswith(("0.", "0,"))
        are_numbers = bool(seen) and all(map(is_number, seen))
        are_labels = all(label_key(cell) in keys for cell in seen)
        as_probability = are_numbers and len(keys) == 2 and (not are_labels or is_placeholder)
        if scored == "probabilities" and len(keys) > 2:
            raise InputError(
                f"The blend's metric scores probabilities, so {self._sample.name} needs a column "
                f"for each of {listed(self._labels)}, and it has only {column!r}."
            )
        if scored == "probabilities" or (scored is None and as_probability):
            label = keys.get(label_key(column), self._labels[1])
            self._answer, self.by_class = None, {label: column}
            self.remarks.append(f"{column!r} holds the probability of {label!r}.")
        elif are_labels:
            self._labels = _spelled_as(seen, self._labels)
            how = " For probabilities, put 0.5 in the sample." * (len(keys) == 2 and not scored)
            self.remarks.append(f"{column!r} holds labels, as in {self._sample.name}.{how}")
        elif scored and are_numbers and len(seen) == 1:
            self._cells = {column: pa.array([], pa.string())}  # a placeholder's type says nothing
            self.remarks.append(f"{column!r} holds labels, which the blend's metric scores.")
        else:
            odd = sorted(cell for cell in seen if label_key(cell) not in keys)
            raise InputError(
                f"{self._sample.name}, column {column!r}: it holds {listed(odd, 3)}, but the "
                f"blend's classes are {listed(self._labels)}. Spell the sample's labels as the "
                "target's, or give it a column for each class."
            )

    def filled(self, predictions: Array) -> dict[str, Array | pa.Array]:
        if self._answer is None:
            return {c: predictions[:, self._labels.index(k)] for k, c in self.by_class.items()}
        return {self._answer: self._as_labels(predictions) if self._labels else predictions}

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
