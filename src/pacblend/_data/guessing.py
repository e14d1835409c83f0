"""Telling a table of regression models from one of probabilities or of labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pacblend._data.schema import label_key, shares_labels, split_class_columns
from pacblend._types import Array


class Glimpse(NamedTuple):
    """A table's first rows. Later rows that disagree with the guess are refused when read."""

    names: Sequence[str] | None  # of the models' columns
    labels: Array  # the targets as they are given
    y: Array | None  # the same as numbers, or None if they are text
    cells: Array | None  # the predictions as numbers, or None if they are text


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
    keys = set(map(label_key, labels)) - {"", "nan"}
    by_model = None if names is None else split_class_columns(names)
    if (by_model and shares_labels(by_model, labels)) or getattr(cells, "ndim", 0) == 3:
        return "brier"
    if y is None and len(keys) > 2 and 2 * sum(map(is_number, keys)) > len(keys):
        return "squared"  # numbers with a bad cell, which reading will name
    if y is None and cells is None:
        return "vote"
    if y is None or keys == {"0", "1"}:
        return "brier"
    scores = cells is not None and not ((cells < 0) | (cells > 1)).any()
    return "brier" if keys < {"0", "1"} and scores else "squared"
