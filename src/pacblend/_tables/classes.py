"""Which of a file's columns holds each class's probability."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product, takewhile

import numpy as np

from pacblend._spellings import folded

_WHOLE = re.compile(r"(-?(0|[1-9]\d*))([.,]0*)?")


def label_text(label: object) -> str:
    """A label as a column's name spells it, so that 1.0 is 1."""
    text = str(label).strip()
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def label_key(label: str) -> str:
    """One spelling for a label in a header or a sample, so that 1, 1.0 and TRUE agree."""
    return {"true": "1", "false": "0"}.get(folded(label), folded(label_text(label)))


def sorted_labels(labels: Iterable[object]) -> list[str]:
    """The distinct labels in the order of scikit-learn's ``classes_``."""
    distinct = set(map(label_text, labels)) - {""}
    return sorted(distinct, key=int) if all(map(_WHOLE.fullmatch, distinct)) else sorted(distinct)


def are_probabilities(columns: Sequence[Sequence[str]]) -> bool:
    """Whether these first cells lie in [0, 1], and add up to about 1 in each row that is filled."""
    try:
        values = np.array(
            [[float(c.replace(",", ".") or "nan") for c in cells] for cells in columns]
        )
    except ValueError:
        return False
    values = values[:, ~np.isnan(values).any(axis=0)] if len(columns) > 1 else np.empty(0)
    return bool(values.size and values.min() >= 0 and np.allclose(values.sum(axis=0), 1, atol=0.02))


def columns_by_class(columns: Sequence[str], labels: Sequence[str]) -> dict[str, str] | None:
    """Each class's column, in the labels' order, or None if the names do not settle it.

    The names may share a prefix or a suffix, as in Status_C and Status_CL. Names that count from
    0 and are not the labels themselves stand for the labels in order.
    """
    if set(labels) == set(columns):  # perhaps apart only in letter case
        return {label: label for label in labels}
    prefix, suffix = _shared_start(columns), _shared_start([name[::-1] for name in columns])
    trims = sorted(product(range(prefix + 1), range(suffix + 1)), key=sum)
    cores = [{c[a : len(c) - b].strip("_ "): c for c in columns} for a, b in trims]
    for core in cores:
        if found := _named(core, labels):
            return found if len(found) == len(columns) else _with_unseen(core, found)
    numbers = [str(k) for k in range(len(labels))]
    for core in cores:
        if sorted(core) == sorted(numbers):
            return {label: core[number] for label, number in zip(labels, numbers, strict=True)}
    return None


def _shared_start(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _named(core: Mapping[str, str], labels: Sequence[str]) -> dict[str, str] | None:
    by_key = {label_key(name): column for name, column in core.items()}
    keys = list(map(label_key, labels))
    if len(by_key) < len(core) or len(set(keys)) < len(keys) or not set(keys) <= set(by_key):
        return None
    return {label: by_key[key] for label, key in zip(labels, keys, strict=True)}


def _with_unseen(core: Mapping[str, str], found: dict[str, str]) -> dict[str, str]:
    """A model may know a class that no row has."""
    unseen = {label_text(name): c for name, c in core.items() if c not in found.values()}
    every = found | unseen
    return {label: every[label] for label in sorted_labels(every)}
