"""Telling a table of regression models from one of probabilities or of labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pacblend._data.checks import outside_unit
from pacblend._data.labels import label_key
from pacblend._data.schema import shares_labels, split_class_columns
from pacblend._errors import warn
from pacblend._missing import NULL_TEXTS
from pacblend._types import Array


class Glimpse(NamedTuple):
    """A table's first rows. Later rows that disagree with the guess are refused when read."""

    names: Sequence[str] | None  # of the models' columns
    labels: Array  # the targets as they are given
    y: Array | None  # the same as numbers, or None if they are text
    cells: Array | None  # rows × columns of predictions, or None if they are text


def default_loss(parameters: Mapping[str, Any], look: Callable[[], Glimpse]) -> str:
    """The loss where none is named: from the other parameters, or else from the table."""
    if "quantile" in parameters:
        return "pinball"
    if parameters.get("y_range") is not None:
        return "squared"
    found = _recognised(look())
    return "brier" if parameters.get("classes") is not None and found == "squared" else found


def is_number(label: str) -> bool:
    return label.lstrip("+-−.,($€£¥ ")[:1].isdigit()


def _recognised(glimpse: Glimpse) -> str:
    names, labels, y, cells = glimpse
    if y is not None and (y[np.isfinite(y)] % 1).any():
        return "squared"
    labels = np.unique(labels.astype(str))
    keys = set(map(label_key, labels)) - set(NULL_TEXTS)
    by_model = split_class_columns(names or [""], class_separator(names, lambda: glimpse))
    if (by_model and shares_labels(by_model, labels)) or getattr(cells, "ndim", 0) == 3:
        return "brier"
    if y is None and len(keys) > 2 and 2 * sum(map(is_number, keys)) > len(keys):
        return "squared"  # numbers with a bad cell, which reading will name
    if y is None:
        return "vote" if cells is None else "brier"
    if cells is None:
        return "brier" if keys == {"0", "1"} else "squared"
    shares = outside_unit(cells).mean(axis=0)
    if not shares.any():  # no regression on -1 and 1, or on 1 and 2, would stay within [0, 1]
        return "brier" if keys <= {"0", "1"} or keys in ({"-1", "1"}, {"1", "2"}) else "squared"
    if keys != {"0", "1"}:
        return "squared"
    if shares.max() > 0.25:  # margins, percentages, or a column that is no model
        return "brier"
    which = "some predictions" if names is None else f"some values of {names[shares.argmax()]!r}"
    warn(
        f"The target is only 0 or 1, but {which} lie outside [0, 1], so this is taken for a "
        "regression, as of a count. If they are meant as probabilities, --loss brier "
        "(loss='brier') names the row."
    )
    return "squared"


def class_separator(names: Sequence[str] | None, look: Callable[[], Glimpse]) -> str:
    """What parts model from class in the names: a colon, unless the cells bear another out.

    ``lgbm_0`` and ``lgbm_1`` may be two classes or two seeds, and only the former sum to 1.
    """
    if not names or split_class_columns(names):
        return ":"
    for separator in "_.- ":
        by_model = split_class_columns(names, separator)
        if by_model and len({frozenset(columns) for columns in by_model.values()}) == 1:
            glimpse = look()
            labels = np.unique(glimpse.labels.astype(str))
            if shares_labels(by_model, labels) and _sum_to_one(by_model, glimpse):
                return separator
    return ":"


def _sum_to_one(by_model: dict[str, dict[str, str]], glimpse: Glimpse) -> bool:
    names, cells = glimpse.names or (), glimpse.cells
    if cells is None or cells.shape[1] != len(names):
        return False
    place = {name: j for j, name in enumerate(names)}
    totals = cells[
        :, [[place[name] for name in columns.values()] for columns in by_model.values()]
    ].sum(2)
    known = totals[np.isfinite(totals)]
    return bool(known.size and np.mean(np.abs(known - 1) < 0.02) > 0.9)
