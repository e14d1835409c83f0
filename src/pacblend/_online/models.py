"""A table's columns of forecasts: each model's point forecast, classes and bands."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from pacblend._data.schema import classification_schema, split_class_columns
from pacblend._errors import InputError
from pacblend._text import listed

_BAND = re.compile(r"(?i)(.+)[-_ ](lo|hi)[-_ ](\d{1,2}(?:\.\d+)?)")
_CENTRE = re.compile(r"(?i)[-_ ](median|loc|mean)$")


def band_name(model: str, level: float) -> str:
    return f"{model}-{'lo' if level < 0.5 else 'hi'}-{round(abs(200 * level - 100), 6):g}"


@dataclass(frozen=True)
class Models:
    points: dict[str, list[str]] = field(default_factory=dict)  # a model's column for each term
    bands: dict[str, list[str]] = field(default_factory=dict)  # and for each of the levels
    levels: tuple[float, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.points)

    @property
    def columns(self) -> list[str]:
        return [name for names in (*self.points.values(), *self.bands.values()) for name in names]


def term_columns(columns: Sequence[str], classes: Sequence[str]) -> dict[str, list[str]]:
    """Each model's column, or those named "model:class". Of two classes, the second's will do."""
    named = [name for name in columns if ":" in name]
    if not classes or not split_class_columns(named):
        if len(classes) > 2 and columns:
            raise InputError(
                f'There are {len(classes)} classes, so name the columns "model:class".'
            )
        return {name: [name] for name in columns}
    labels = np.array(classes)
    schema = classification_schema(named, (0, len(named)), labels, labels, False)
    kept = slice(1 if len(classes) == 2 else 0, None)
    return {name: schema.columns_of(np.array([j]))[kept] for j, name in enumerate(schema.models)}


def band_columns(columns: Collection[str]) -> dict[str, dict[float, str]]:
    """Each model's columns such as Theta-lo-80, by level. Spelt otherwise, it takes both ends."""
    found = {}
    for parts in filter(None, map(_BAND.fullmatch, columns)):
        found[parts[0]] = parts[1], float(parts[3]) * (-1 if parts[2].lower() == "lo" else 1)
    ends, by_model = set(found.values()), defaultdict[str, dict[float, str]](dict)
    for name, (model, width) in found.items():
        if (model, -width) in ends or name.startswith((f"{model}-lo-", f"{model}-hi-")):
            by_model[model][round(0.5 + width / 200, 9)] = name
    return by_model


def stems(models: Collection[str]) -> set[str]:
    """The names that these models' bands may go by: Net-lo-80 belongs to Net-median."""
    return {*models, *(_CENTRE.sub("", name) for name in models)}


def with_bands(
    points: dict[str, list[str]], bands: dict[str, dict[float, str]], levels: tuple[float, ...]
) -> Models:
    """``levels`` are those of the bands so far; by default, those that most models have."""
    if bands and not points:
        names = (name for columns in bands.values() for name in columns.values())
        raise InputError(f"{listed(names)} are bands, and no column has a point forecast.")
    if bands and not levels:
        levels = Counter(tuple(sorted(columns)) for columns in bands.values()).most_common(1)[0][0]
    whole = {name: columns for name, columns in bands.items() if set(levels) <= set(columns)}
    return Models(
        points, {name: [whole[name][level] for level in levels] for name in whole}, levels
    )
