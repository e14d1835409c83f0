"""Checks of single parameters."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

from pacblend._errors import InputError
from pacblend._text import listed


def share(name: str, value: Any, up_to_one: bool = False) -> float:
    """A number strictly between 0 and 1."""
    if isinstance(value, Real) and (0 < value < 1 or (up_to_one and value == 1)):  # type: ignore[operator]
        return float(value)
    raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")


def one_of(name: str, value: Any, options: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in options:
        raise InputError(f"{name} must be one of {listed(options, 12)}, not {value!r}.")


def declared_range(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-140 < high - low < 1e144:
        raise InputError(
            f"The range must be two finite numbers, the lower one first, not {value!r}."
        )
    return low, high
