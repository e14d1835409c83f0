"""Arguments in, as float arrays that are known to lie in their domains."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._types import Array, Floats

Value: TypeAlias = Any  # a float, or an array where the arguments were arrays

_ROUNDING = 1e-12


def plain(value: ArrayLike) -> Value:
    """A float for a scalar, else the array."""
    array = np.asarray(value, dtype=np.float64)
    return float(array) if array.ndim == 0 else array


def numbers(name: str, value: ArrayLike | None) -> Floats:
    if value is None:
        raise InputError(f"{name} is needed.")
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked cells. Fill them in, or leave them out.")
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a number or an array of numbers: {error}.") from error


def require(name: str, values: Floats, allowed: Array, rule: str, remedy: str = "") -> Floats:
    """The values, unless one breaks the rule; NaN fails every comparison and so every rule."""
    if not allowed.all():
        place = np.unravel_index(allowed.argmin(), allowed.shape)
        which = f"{name}[{', '.join(map(str, place))}]" if np.ndim(values) else "it"
        found = np.broadcast_to(values, allowed.shape)[place]
        raise InputError(f"{name} must be {rule}, but {which} is {found:.15g}. {remedy}".strip())
    return values


def finite(name: str, value: ArrayLike | None) -> Floats:
    values = numbers(name, value)
    return require(name, values, np.isfinite(values), "finite")


def positive(name: str, value: ArrayLike) -> Floats:
    values = finite(name, value)
    return require(name, values, values > 0, "above 0")


def nonnegative(name: str, value: ArrayLike) -> Floats:
    """At least 0, and possibly infinite."""
    values = numbers(name, value)
    return require(name, values, values >= 0, "at least 0")


def divergence(name: str, value: ArrayLike) -> Floats:
    """A KL divergence, which rounding may have left just below 0."""
    values = numbers(name, value)
    return np.maximum(require(name, values, values >= -_ROUNDING, "at least 0"), 0)


def within(name: str, value: ArrayLike, low: float, high: float, remedy: str = "") -> Floats:
    """In [low, high]. A mean of such values may have rounded just outside, and is moved back."""
    values, slack = numbers(name, value), _ROUNDING * (high - low)
    allowed = (values >= low - slack) & (values <= high + slack)
    require(name, values, allowed, f"between {low:.15g} and {high:.15g}", remedy)
    return np.clip(values, low, high)


def whole(name: str, value: ArrayLike, least: int = 1) -> Floats:
    values = finite(name, value)
    allowed = (values >= least) & (values <= 1e18) & (values == np.floor(values))
    return require(name, values, allowed, f"a whole number from {least} to 1e18")


def level(delta: ArrayLike) -> Floats:
    values = numbers("delta", delta)
    remedy = "It is the chance that the bound fails: 0.05 gives 95% confidence."
    return require("delta", values, (values > 0) & (values < 1), "above 0 and below 1", remedy)


def single(name: str, values: Floats) -> float:
    if values.ndim:
        raise InputError(f"{name} must be one number here, but it has shape {values.shape}.")
    return float(values)


def filled(name: str, values: Floats, dimensions: tuple[int, ...], what: str) -> Floats:
    """An array with at least one entry and one of these numbers of dimensions."""
    if values.ndim not in dimensions or not values.size:
        raise InputError(f"{name} must be {what}, but it has shape {values.shape}.")
    return values


def distribution(name: str, value: ArrayLike | None, size: int | None = None) -> Floats:
    """Probabilities along the last axis; uniform for None. Given a size, exactly one vector."""
    if value is None and size is not None:
        return np.full(size, 1 / size)
    values = nonnegative(name, np.atleast_1d(finite(name, value)))
    if size is not None and values.shape != (size,):
        raise InputError(
            f"{name} must have one value for each of the {size} hypotheses, but it has shape "
            f"{values.shape}."
        )
    total = values.sum(axis=-1)
    require(f"The sum of {name}", total, abs(total - 1) <= 1e-5, "1", "Divide it by its sum.")
    return values / total[..., None]


def common_shape(**arguments: Any) -> tuple[int, ...]:
    shapes = {name: np.shape(value) for name, value in arguments.items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"These shapes do not broadcast together: {listing}.") from None
