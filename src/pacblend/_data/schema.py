"""How a table's columns and labels map to the models and class numbers that the core works with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pacblend._data.arrays import numbers
from pacblend._data.binding import Binding, bind
from pacblend._data.checks import Audit, model_checks
from pacblend._data.context import Variable
from pacblend._data.labels import NULL_SPELLINGS, is_missing, is_null, label_key
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._errors import InputError, RowError
from pacblend._losses import Brier, Loss
from pacblend._text import counted, listed
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Schema:
    models: tuple[str, ...]
    columns: tuple[str, ...]  # one for each model, or for each model and class in that order
    named: bool  # whether columns are matched by name, not by position
    classes: Array | None = None
    votes: bool = False  # whether the cells are labels
    target: str = "y"
    numbered: bool = False  # whether it came from a frame with the columns 0, 1, 2 and so on
    context: tuple[Variable, ...] = ()
    scores: tuple[int, ...] = ()  # the models that give margins or ranks, not probabilities

    @property
    def per_model(self) -> int:
        return len(self.columns) // len(self.models) if self.models else 1

    @property
    def class_axis(self) -> tuple[str, ...]:
        """The classes, if the core sees a probability for each; of two, it sees the second's."""
        return (
            tuple(map(str, self.classes)) if self.classes is not None and self.per_model > 2 else ()
        )

    @property
    def estimator(self) -> str:
        """The name of the class that takes such a table."""
        return "BlendRegressor" if self.classes is None else "BlendClassifier"

    def sized(self, loss: Loss) -> Loss:
        """The loss, for this many classes."""
        return loss.for_classes(len(self.class_axis)) if self.class_axis else loss

    def columns_of(self, models: Ints) -> list[str]:
        return [self.columns[m * self.per_model + k] for m in models for k in range(self.per_model)]

    def narrowed(self, models: Ints) -> "Schema":
        """That of a table with only these models."""
        return replace(
            self,
            models=tuple(self.models[j] for j in models),
            columns=tuple(self.columns_of(models)),
            scores=tuple(k for k, j in enumerate(models) if j in self.scores),
        )

    def renamed(self, spellings: Mapping[str, str]) -> "Schema":
        """The same, with its columns and models named as another table names them."""
        columns = tuple(spellings.get(name, name) for name in self.columns)
        models = columns if self.per_model == 1 else tuple(split_class_columns(columns) or ())
        same = len(models) == len(self.models) and columns != self.columns
        return replace(self, columns=columns, models=models if same else self.models)

    def task_for(self, loss: Loss, models: Ints | None = None, absent: bool = False) -> Task:
        """What checks and scores the predictions of these models, or of all."""
        schema = self if models is None else self.narrowed(models)
        return Task(
            loss,
            schema.models,
            target=self.target,
            classes=self.class_axis,
            absent=absent,
            labels=() if self.classes is None else tuple(map(str, self.classes)),
            categorical=tuple(variable.levels is not None for variable in self.context),
            scores=schema.scores,
        )

    def bind(
        self,
        table: Any,
        models: Ints | None = None,
        reserved: Sequence[str] = (),
        required: bool = True,
    ) -> Binding:
        """Find the columns of these models, or of all, in a `Table` or a frame of new rows.

        The ``reserved`` columns have other roles, which matters if only positions can tell.
        """
        wanted = self.columns if models is None else self.columns_of(models)
        return bind(self, table, wanted, reserved, required)

    def batch(
        self,
        start: int,
        cells: Any,
        y: Array,
        rival: Any = None,
        absent: bool = False,
        context: Floats | None = None,
    ) -> Batch:
        """Rows as the core takes them. ``rival`` holds a baseline that is not among the models."""
        if rival is not None:
            rival = self.predictions(np.asarray(rival), ["baseline"], start)[:, 0]
        return Batch(
            start,
            self.predictions(cells, self.models, start, absent),
            self.targets(y, start),
            rival,
            context=context,
        )

    def predictions(
        self, cells: Any, models: Sequence[str], start: int = 0, absent: bool = False
    ) -> Any:
        """From the columns of these models to (rows, models) or (rows, models, classes)."""
        if self.votes:
            return self._codes(np.asarray(cells), models, start, absent)
        if self.per_model == 1:
            return cells
        cube = np.asarray(cells).reshape(-1, len(models), self.per_model)
        if self.class_axis:
            return cube
        assert self.classes is not None
        task = Task(Brier(), tuple(models), classes=tuple(map(str, self.classes)), absent=absent)
        Audit(task).record(model_checks(task, cube, models), start).refuse()
        return cube[:, :, 1]

    def targets(self, y: Array, start: int = 0) -> Floats:
        if self.classes is None:
            return numbers(y, "The target")
        return self._codes(y[:, None], [self.target], start)[:, 0]

    @cached_property
    def _class_numbers(self) -> dict[str, int]:
        assert self.classes is not None
        return {label_key(label): number for number, label in enumerate(self.classes)}

    def _codes(
        self, labels: Array, names: Sequence[str], start: int, absent: bool = False
    ) -> Floats:
        distinct, places = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )
        known = [self._class_numbers.get(label_key(label), np.nan) for label in distinct]
        codes = np.array(known, dtype=np.float64)[places].reshape(labels.shape)
        if not NULL_SPELLINGS.isdisjoint(self._class_numbers):  # a class such as "None"
            codes[is_null(labels)] = np.nan
        unknown = np.isnan(codes)
        if absent and unknown.any():  # abstentions stay NaN
            unknown &= ~is_missing(labels)
        if unknown.any():
            row, column = divmod(int(unknown.argmax()), labels.shape[1])
            cause = f"no model knows the label {str(labels[row, column])!r}"
            if is_missing(labels[row, [column]]).all():
                cause = "the label is missing (NaN), and rows are never dropped unasked"
            classes = listed(self.classes)  # type: ignore[arg-type]
            raise RowError(f"{cause}. The classes are {classes}.", start + row, names[column])
        return codes


def one_column_each(names: Sequence[str] | None, width: int, **more: Any) -> Schema:
    models = tuple(f"x{j}" for j in range(width)) if names is None else tuple(names)
    return Schema(models, models, names is not None, **more)


def regression_schema(names: Sequence[str] | None, shape: Sequence[int]) -> Schema:
    if len(shape) != 2:
        raise InputError(
            "The predictions must be rows × models. For class probabilities, use BlendClassifier."
        )
    return one_column_each(names, shape[1])


def split_class_columns(
    names: Sequence[str], separator: str = ":"
) -> dict[str, dict[str, str]] | None:
    """For columns named "model:class", each model's column for each class; None for other names.

    Either name may hold colons of its own, so the split is the one that the columns agree on.
    """
    if not all(separator in name for name in names):
        return None
    found = []
    for split in (str.rpartition, str.partition):
        models: dict[str, dict[str, str]] = {}
        for name in names:
            model, _, label = split(name, separator)
            models.setdefault(model, {})[label_key(label)] = name
        labels = {label for columns in models.values() for label in columns}
        if len(labels) > 1 and len(models) < len(names):
            found.append((len(labels) * len(models) - len(names), models))
    return min(found, key=lambda option: option[0])[1] if found else None


def classification_schema(
    names: Sequence[str] | None,
    shape: Sequence[int],
    seen: Array,
    given: Any,
    votes: bool,
    separator: str = ":",
) -> Schema:
    """The schema of a classifier's table, from the distinct labels ``seen`` in its target."""
    classes = None if given is None else np.asarray(given)
    if classes is not None and (
        classes.ndim != 1 or len(set(map(label_key, classes))) < max(2, len(classes))
    ):
        raise InputError(f"classes must list two or more distinct labels, not {given!r}.")
    if votes:
        return one_column_each(
            names, shape[1], classes=seen if classes is None else classes, votes=True
        )
    by_model = None if names is None else split_class_columns(names, separator)
    if by_model is not None and (
        classes is not None or len(seen) != 2 or shares_labels(by_model, seen)
    ):
        return _per_class_schema(
            _respelled(by_model, seen if classes is None else classes), seen, classes
        )
    count = 2 if len(shape) == 2 else shape[2]
    classes = _classes_from_labels(seen, count, len(shape)) if classes is None else classes
    if len(classes) != count or count < 2:
        raise InputError(
            f"The probabilities are for {count} classes, but the classes are {listed(classes)}."
        )
    if len(shape) == 2:
        return one_column_each(names, shape[1], classes=classes)
    models = tuple(f"x{j}" for j in range(shape[1]))
    return Schema(models, tuple(f"{m}:{c}" for m in models for c in classes), False, classes)


def shares_labels(by_model: dict[str, dict[str, str]], seen: Array) -> bool:
    named = {key.casefold() for columns in by_model.values() for key in columns}
    return any(label_key(label).casefold() in named for label in seen)


def _respelled(by_model: dict[str, dict[str, str]], labels: Array) -> dict[str, dict[str, str]]:
    """Classes in the labels' own letter case, unless case is what tells any two apart."""
    named, keys = (
        {key for columns in by_model.values() for key in columns},
        set(map(label_key, labels)),
    )
    if any(len({key.casefold() for key in group}) < len(group) for group in (named, keys)):
        return by_model
    spelling = {key.casefold(): key for key in keys}
    return {
        model: {spelling.get(key.casefold(), key): column for key, column in columns.items()}
        for model, columns in by_model.items()
    }


def _per_class_schema(
    by_model: dict[str, dict[str, str]], seen: Array, classes: Array | None
) -> Schema:
    keys = list(dict.fromkeys(key for columns in by_model.values() for key in columns))
    if classes is None:
        classes = labels_like(seen, keys)
    elif extra := set(keys) - set(map(label_key, classes)):
        raise InputError(
            f"The columns name the class {listed(sorted(extra))}, which classes lacks."
        )
    for model, columns in by_model.items():
        if missing := [label for label in classes if label_key(label) not in columns]:
            raise InputError(
                f"The model {model!r} has no column for the class {listed(missing)}. If it never "
                f"predicts that class, add the column '{model}:{missing[0]}' with zeros."
            )
    ordered = tuple(columns[label_key(label)] for columns in by_model.values() for label in classes)
    return Schema(tuple(by_model), ordered, True, classes)


def labels_like(seen: Array, keys: Sequence[str]) -> Array:
    """The classes that these keys spell, sorted, as labels of the target's own type."""
    original = {label_key(label): label for label in seen}
    kind = np.asarray(seen.tolist()).dtype.kind
    if kind in "iufb" and all(re.fullmatch(r"-?\d+", key) for key in keys):
        return np.unique(
            np.array([int(key) for key in keys]).astype(np.asarray(seen.tolist()).dtype)
        )
    return np.unique([str(original.get(key, key)) for key in keys])


def _classes_from_labels(seen: Array, count: int, ndim: int) -> Array:
    if len(seen) == count:
        return seen
    numbered = [str(number) for number in range(count)]
    if set(map(label_key, seen)) < set(numbered):
        return labels_like(seen, numbered)
    found = f"the target has {counted(len(seen), 'label')}: {listed(seen)}"
    if len(seen) < count:
        raise InputError(
            f"The probabilities are for {count} classes, but {found}. With only one class, or "
            "some, in view, name them all with classes= (--classes)."
        )
    if ndim == 2:
        raise InputError(
            f"Only binary classification is supported with one column for each model, but {found}. "
            'Pass rows × models × classes, or name the columns "model:class". If the target is a '
            "count, use --loss squared (BlendRegressor)."
        )
    raise InputError(
        f"The probabilities are for {count} classes, but {found}. No model knows the rest."
    )
