"""A number for each model, such as its weight or its cost, as a user gives them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._data.arrays import as_text, plain
from pacblend._data.dataset import Dataset
from pacblend._data.schema import Schema
from pacblend._errors import InputError
from pacblend._spellings import respelled
from pacblend._text import counted, listed


def by_model(values: Any, schema: Schema, what: str) -> Any:
    """A mapping by the models' names, if a mapping or a Series has labels. Otherwise as it is."""
    if not hasattr(values, "items"):
        return plain(values)
    labels, numbers = [label for label, _ in values.items()], [value for _, value in values.items()]
    names = list(map(as_text, labels))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{listed(repeated)} occurs more than once in the {what}.")
    if not set(names) <= set(schema.models):
        if not isinstance(values, Mapping) and labels == list(range(len(labels))):
            return numbers  # a Series that nobody labelled
        if not schema.named:
            by_number = {str(j): model for j, model in enumerate(schema.models)}
            names = [by_number.get(name, name) for name in names]
    return dict(zip(names, numbers, strict=True))


def with_costs(data: Dataset, costs: Any) -> Dataset:
    """``costs`` is a mapping or Series by the models' names, or has a number for each in order."""
    if costs is None:
        return data
    models, costs = data.schema.models, by_model(costs, data.schema, "costs")
    if isinstance(costs, dict):
        costs = dict(zip(respelled(list(costs), models), costs.values(), strict=True))
        if missing := [name for name in models if name not in costs]:
            raise InputError(
                f"The costs name {listed(costs)}, but not the model {listed(missing)}."
            )
        costs = [costs[name] for name in models]
    try:
        values = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The costs must be numbers ({error}).") from error
    if values.shape != (len(models),):
        raise InputError(
            f"There are {counted(values.size, 'cost')} for {counted(len(models), 'model')}."
        )
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise InputError(
            f"The cost of {models[bad.argmax()]!r} is {values[bad.argmax()]:g}, but must be a "
            "finite number of at least 0."
        )
    return replace(data, costs=values)
