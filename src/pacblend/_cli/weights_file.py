"""Weights or costs as other tools write them: names and numbers, in JSON or a table."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from pacblend._columns import Reason
from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._estimators.blend_base import Blend
from pacblend._estimators.loading import load
from pacblend._estimators.several import place_of, results_of
from pacblend._fitting.origin import Origin
from pacblend._result.result import Result
from pacblend._tables import ReadOptions, open_table
from pacblend._text import listed

_NUMBERS = {
    "weight": re.compile(r"(?i)(.*[ _.])?(w|weights?|coefs?|coefficients?|value|x)"),
    "cost": re.compile(r"(?i)(.*[ _.])?(costs?|latency|price|value)([ _.].*)?"),
}
_NAME = re.compile(r"(?i)(name|model|learner|estimator)s?([ _.]?name)?")

Pairs = list[tuple[str, Any]]


def _forms(noun: str) -> str:
    return f'Give {{"model": {noun}, ...}} as JSON, or a table with the header name,{noun}.'


def read_costs(path: str) -> dict[str, float]:
    is_json = path.lower().endswith(".json")
    pairs = _pairs(_json(path), path, "cost") if is_json else _from_table(path, "cost")
    return _checked(pairs, path, "cost")


def read_blend(path: str) -> Blend:
    if not isinstance(saved := load(path), Blend):
        raise InputError(f"{path} holds a {type(saved).__name__}, not a fixed blend.")
    return saved


def _json(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes(), object_pairs_hook=_Object)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error


def read_weights(path: str, target: str) -> tuple[Result | dict[str, float], Origin | None]:
    """The weights and, if pacblend fitted them, what else it recorded."""
    if not path.lower().endswith(".json"):
        return _checked(_from_table(path), path), None
    content = _json(path)
    keys = set(content) if isinstance(content, dict) else set()
    if {"format", "estimator"} <= keys:
        results = results_of(read_blend(path))
        return (saved := results[place_of(target, results)]), Origin.of(saved)
    origin = _printed(content, path) if {"estimate_basis", "risks", "weights"} <= keys else None
    return _checked(_from_json(content, path), path), origin


def _printed(content: dict[str, Any], path: str) -> Origin:
    if content["weights"] is None:
        raise InputError(
            f"{path} describes a blend that is not a weighted sum. Pass the file that --out saves."
        )
    try:
        return Origin.printed(content)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not as --json printed it ({error!r}).") from error


def _checked(found: Pairs, path: str, noun: str = "weight") -> dict[str, float]:
    if repeated := [
        name for name, count in Counter(name for name, _ in found).items() if count > 1
    ]:
        raise InputError(f"{path} gives {listed(repeated)} more than one {noun}.")
    if odd := [name for name, weight in found if type(weight) not in (int, float)]:
        raise InputError(f"{path}: the {noun} of {listed(odd)} is not a number. {_forms(noun)}")
    if not found:
        raise InputError(f"{path} holds no {noun}s. {_forms(noun)}")
    return dict(found)


class _Object(dict[str, Any]):
    """A JSON object that remembers repeated keys."""

    def __init__(self, pairs: Pairs) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _from_json(content: Any, path: str) -> Pairs:
    if isinstance(content, dict) and not isinstance(content.get("weights", 0), int | float):
        intercept = [("(intercept)", content["intercept"])] if content.get("intercept") else []
        return _pairs(content["weights"], path) + intercept
    return _pairs(content, path)


def _pairs(content: Any, path: str, noun: str = "weight") -> Pairs:
    if isinstance(content, _Object):
        return content.pairs
    pairs = []
    for entry in content if isinstance(content, list) else [None]:
        values = list(entry.values()) if isinstance(entry, dict) else entry
        if not isinstance(values, list) or sorted(isinstance(v, str) for v in values) != [
            False,
            True,
        ]:
            raise InputError(f"{path} does not pair names with {noun}s. {_forms(noun)}")
        name, weight = sorted(values, key=lambda value: not isinstance(value, str))
        pairs.append((name, weight))
    return pairs


def _from_table(path: str, noun: str = "weight") -> Pairs:
    table = open_table([path], ReadOptions())
    roles = find_roles(table, Roles(), "features").require_models(table.name, None)
    numbers, names = list(roles.models), roles.having(Reason.TEXT)
    names = list(filter(_NAME.fullmatch, table.names)) or names
    if len(table.names) == 2 and len(numbers) == 1:
        names = [name for name in table.names if name not in numbers]
    if not names:
        row = table.read(numbers)
        if len(row[numbers[0]]) == 1:
            return [(name, float(values[0])) for name, values in row.items()]
    weights = numbers if len(numbers) == 1 else list(filter(_NUMBERS[noun].fullmatch, numbers))
    if len(names) != 1 or len(weights) != 1:
        raise InputError(f"{path} has the columns {listed(table.names)}. {_forms(noun)}")
    if re.fullmatch(r"[-+\d.,eE]*\d", weights[0]) and weights[0] != "0":
        raise InputError(f"{path} has no header. Put the line name,{noun} above its first row.")
    columns = table.read(weights, names)
    return list(zip(map(str, columns[names[0]]), columns[weights[0]].tolist(), strict=True))
