"""Telling a table of regression models from one of probabilities or of labels."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from pacblend._columns import A_FOLD, AN_ID
from pacblend._data.schema import label_key, labels_like, shares_labels, split_class_columns
from pacblend._errors import InputError
from pacblend._tables import Table
from pacblend._text import listed
from pacblend._types import Array

MOST_CLASSES = 1000


def _first_rows(table: Table, numeric: list[str], labels: list[str]) -> dict[str, Array]:
    with closing(table.batches(numeric, labels, [*numeric, *labels])) as batches:  # type: ignore[type-var]
        return next(batches).columns


def _numbers(table: Table, names: list[str]) -> Array | None:
    """The first values of these columns, or None if they hold text."""
    try:
        values = np.concatenate(list(_first_rows(table, names, []).values()))
    except InputError:
        return None
    return values[np.isfinite(values)]


def _is_number(label: str) -> bool:
    return label.lstrip("+-−.,($€£¥ ")[:1].isdigit()


def recognise(table: Table, target: str, columns: list[str]) -> str:
    """The default loss, from the first rows. Later rows that disagree are refused when read."""
    y = _numbers(table, [target])
    by_model = split_class_columns(columns)
    if y is not None and (y % 1).any():
        return "squared"
    labels = np.unique(_first_rows(table, [], [target])[target])
    keys = set(map(label_key, labels)) - {""}
    if by_model is not None and shares_labels(by_model, labels):
        return "brier"
    if y is None and len(keys) > 2 and 2 * sum(map(_is_number, keys)) > len(keys):
        return "squared"  # numbers with a bad cell, which reading will name
    if y is None and _numbers(table, columns[:1]) is None:
        return "vote"
    if y is None or keys == {"0", "1"}:
        return "brier"
    scores = _numbers(table, columns) if keys < {"0", "1"} else None
    return "brier" if scores is not None and ((scores >= 0) & (scores <= 1)).all() else "squared"


def dependence_hints(table: Table, left_out: dict[str, str], grouped: bool) -> Iterator[str]:
    """Columns that suggest that the rows are not what a certificate assumes."""
    ids = [name for name, reason in left_out.items() if reason == AN_ID]
    first = _first_rows(table, [], ids) if ids and not grouped else {}
    if repeated := [name for name, values in first.items() if len(np.unique(values)) < len(values)]:
        yield (
            f"The ids in {listed(repeated)} repeat. Rows that share one are seldom independent, "
            "and the certificate then does not hold: name that column with --group."
        )
    if folds := [name for name, reason in left_out.items() if reason == A_FOLD]:
        yield (
            f"The table has the fold column {listed(folds)}. If the predictions come from "
            "cross-validation, the certificate does not hold: pass --out-of-fold."
        )


def distinct_labels(table: Table, columns: list[str]) -> Array:
    """Every label in these columns, sorted; as integers if they all are."""
    spellings: dict[str, str] = {}
    for batch in table.batches([], columns):
        for name, values in batch.columns.items():
            spellings = {label_key(label): str(label) for label in np.unique(values)} | spellings
            if len(spellings) > MOST_CLASSES:
                raise InputError(
                    f"{table.name}: column {name!r} has more than {MOST_CLASSES:,} distinct "
                    "values, so it is not a column of class labels. For numbers, pass --loss "
                    "squared."
                )
    whole = all(
        _is_number(text) and key.lstrip("-").isdigit() and key == str(int(key))
        for key, text in spellings.items()
    )
    return labels_like(np.array([0] if whole else list(spellings.values())), list(spellings))
