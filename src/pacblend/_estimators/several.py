"""Several targets in one table: a blend for each, whose statements share δ."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._data.arrays import column_names, is_lazy, is_numbered, plain, with_text_names
from pacblend._data.header import is_frame
from pacblend._errors import InputError
from pacblend._result import document
from pacblend._result.result import Result, result_of
from pacblend._spellings import columns_by_target, folded
from pacblend._text import counted, listed, nearest


def has_several_targets(y: Any) -> bool:
    shape = getattr(y, "shape", None)
    if shape is None and isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple):
        shape = len(y), len(y[0])
    return shape is not None and len(shape) == 2 and shape[1] > 1


def results_of(fitted: Any) -> list[Result]:
    """A fitted blend's result for each of its targets."""
    several = hasattr(fitted, "targets_")
    return list(map(result_of, fitted.blends_ if several else [fitted]))


def place_of(target: str, results: Sequence[Result]) -> int:
    """Which of an earlier blend's results is for this target. A single one is for any."""
    targets = [result.schema.target for result in results]
    if len(targets) > 1 and target not in targets:
        raise InputError(f"The saved blend predicts {listed(targets)}, and not {target!r}.")
    return targets.index(target) if len(targets) > 1 else 0


def to_document(results: Sequence[Result], delta: float) -> dict[str, Any]:
    """``delta`` is that of all the statements together."""
    return {"delta": delta, "blends": list(map(document.to_document, results))}


def shared_delta(delta: float, targets: int) -> str:
    return (
        f"The {targets} targets share delta, so all their certificates hold together with "
        f"{nearest(100 * (1 - delta), 8)}% confidence."
    )


def split_targets(X: Any, y: Any) -> dict[str, Any]:
    """Each target's values, by its name: y's own, or else that which ends X's columns."""
    if is_frame(y) and not is_numbered(y):
        y = with_text_names(y)
        return {name: y[name] for name in column_names(y) or []}
    count = np.shape(y)[1] if not is_lazy(y) else y.shape[1]
    with_colons = [name for name in _names(X) or () if ":" in name]
    names = list(dict.fromkeys(name.split(":")[1] for name in with_colons))
    names = names if len(names) == count else [f"y{k}" for k in range(count)]
    if is_frame(y):
        return {name: y[k] for k, name in enumerate(names)}
    y = y if is_lazy(y) else np.asarray(plain(y))
    return {name: y[:, k] for k, name in enumerate(names)}


def part_for(X: Any, target: str, targets: Sequence[str]) -> Any:
    """One target's predictions: a slice of rows × models × targets, or a frame's columns.

    A column that is named after no target is a model for all of them.
    """
    if (names := _names(X)) is not None:
        elsewhere = other_targets_columns(names, target, targets)
        wanted, X = [name for name in names if name not in elsewhere], with_text_names(X)
        return X[wanted] if hasattr(X, "iloc") else nw.from_native(X)[:, wanted].to_native()
    X = X if hasattr(X, "shape") else np.asarray(X)
    if len(X.shape) < 3:
        return X
    if X.shape[2] != len(targets):
        raise InputError(
            f"There are {counted(len(targets), 'target')}, so X must be rows × models × "
            f"{len(targets)}, but its shape is {X.shape}."
        )
    return X[:, :, list(targets).index(target)]


def other_targets_columns(columns: Sequence[str], target: str, targets: Sequence[str]) -> list[str]:
    found = columns_by_target(columns, targets)
    return [name for other, names in found.items() if other != target for name in names]


def model_for(model: str, columns: Sequence[str], target: str) -> str:
    """What a model's predictions of one target are called: lgbm may be lgbm:price or price_lgbm."""
    mark = re.compile(rf"(?i)[\W_]{re.escape(target)}$|^{re.escape(target)}[\W_]")
    fitting = [c for c in columns if mark.search(c) and folded(mark.sub("", c, 1)) == folded(model)]
    if len(fitting) == 1:
        return fitting[0]
    by_class = f"{model}:{target}"
    return by_class if any(column.startswith(f"{by_class}:") for column in columns) else model


def arguments_for(
    arguments: Mapping[str, Any], X: Any, target: str, targets: Sequence[str]
) -> dict[str, Any]:
    """Those of ``fit``, for one target."""
    found, baseline = dict(arguments), arguments["baseline"]
    if isinstance(baseline, str):
        found["baseline"] = model_for(baseline, _names(X) or (), target)
    elif hasattr(baseline, "targets_"):
        found["baseline"] = baseline.blends_[place_of(target, results_of(baseline))]
    elif has_several_targets(baseline):
        columns = split_targets(X, baseline)
        if len(columns) != len(targets):
            raise InputError(f"The baseline needs a column for each of {listed(targets)}.")
        by_place = list(columns.values())[list(targets).index(target)]
        found["baseline"] = columns[target] if set(columns) == set(targets) else by_place
    elif np.ndim(baseline):
        raise InputError(f"The baseline needs a column for each of {listed(targets)}.")
    if isinstance(costs := arguments.get("costs"), Mapping):
        found["costs"] = {model_for(m, _names(X) or (), target): c for m, c in costs.items()}
    if (test := arguments.get("test")) is not None:
        by_fold = isinstance(test, list | tuple) and np.ndim(test[0]) >= 2
        parts = [part_for(one, target, targets) for one in (test if by_fold else [test])]
        found["test"] = parts if by_fold else parts[0]
    return found


def for_target(result: Result, target: str, sliced: bool) -> Result:
    """Under its target's name. A slice's columns get that name too, so that files can tell them."""
    schema = replace(result.schema, target=target)
    if sliced:
        columns = (re.sub(r"^[^:]+", lambda m: f"{m[0]}:{target}", c) for c in schema.columns)
        schema = replace(schema, columns=tuple(columns), named=True)
    return replace(result, schema=schema)


def _names(X: Any) -> list[str] | None:
    return None if is_numbered(X) else column_names(with_text_names(X))
