"""What every command does to its arguments: expand patterns, and refuse what would be misread."""

import glob
import os
import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from pathlib import PurePath

from cyclopts import App, ArgumentCollection

from pacblend._errors import InputError, warn

_PATH_LISTS = ("tables", "test")
_FORMATS = re.compile(
    r"\.([ct]sv|parquet|feather|xlsx|npy|pkl|pickle|joblib|ya?ml|gz|zip|pdf|png|svg|md|json|html)"
)


def check_arguments(_: App, commands: Sequence[str], arguments: ArgumentCollection) -> None:
    for argument in arguments:
        if argument.field_info.name in _PATH_LISTS:
            paths = [(token, path) for token in argument.tokens for path in expanded(token.value)]
            argument.tokens[:] = [token.evolve(value=path) for token, path in paths]
        for token in argument.tokens:
            if token.keyword is None or isinstance(token.implicit_value, bool):
                continue
            flag, value = token.keyword, token.value
            if not value:
                raise InputError(f"{flag} needs a value. Give one, or leave the flag out.")
            if value == "-" and flag != "--target":  # which takes the paths that follow it
                raise InputError(
                    "A lone - means standard input, so it cannot be an option's value."
                )
            if argument.hint in (int, int | None) and _is_fraction(value):
                raise InputError(f"{flag} must be a whole number, not {value}.")
            _check_suffix(commands, flag, value)


def expanded(path: str) -> list[str]:
    """Windows' shells pass oof_*.npy as it is. A file that really has such a name wins."""
    if os.path.lexists(path) or glob.escape(path) == path:
        return [path]
    if not (matches := sorted(glob.glob(path.replace("[", "[[]")) or glob.glob(path))):
        raise InputError(f"No file matches {path}.")
    return matches


def _is_fraction(text: str) -> bool:
    try:
        return Decimal(text) != Decimal(text).to_integral_value()
    except InvalidOperation:  # the parser has its right message
        return False


def _check_suffix(commands: Sequence[str], flag: str, path: str) -> None:
    """Pages and saved results have one format each, whatever they are called."""
    saves_json = flag == "--out" and not {"predict", "export"}.intersection(commands)
    right = ".html" if flag == "--report" else ".json" if saves_json else None
    suffix = PurePath(path).suffix.lower()
    if right and suffix != right and _FORMATS.fullmatch(suffix):
        warn(
            f"{flag} writes {right[1:].upper()}, whatever the name {path} says. End it in {right}."
        )
