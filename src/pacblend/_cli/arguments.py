"""What the parser would let through, in any command: a flag that is empty or would be rounded."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from pathlib import PurePath

from cyclopts import App, ArgumentCollection

from pacblend._errors import InputError, warn

_FORMATS = re.compile(
    r"\.([ct]sv|parquet|feather|xlsx|npy|pkl|pickle|joblib|ya?ml|gz|zip|pdf|png|svg|md|json|html)"
)


def check_arguments(_: App, commands: Sequence[str], arguments: ArgumentCollection) -> None:
    for argument in arguments:
        for token in argument.tokens:
            if token.keyword is None or isinstance(token.implicit_value, bool):
                continue
            flag, value = token.keyword, token.value
            if not value:
                raise InputError(f"{flag} needs a value. Give one, or leave the flag out.")
            if value == "-":
                raise InputError(
                    "A lone - means standard input, so it cannot be an option's value."
                )
            if argument.hint in (int, int | None) and _is_fraction(value):
                raise InputError(f"{flag} must be a whole number, not {value}.")
            _check_suffix(commands, flag, value)


def _is_fraction(text: str) -> bool:
    try:
        return Decimal(text) != Decimal(text).to_integral_value()
    except InvalidOperation:  # the parser has its own message
        return False


def _check_suffix(commands: Sequence[str], flag: str, path: str) -> None:
    """Pages and saved results have one format each, whatever they are called."""
    saves_json = flag == "--out" and not {"predict", "export"}.intersection(commands)
    own = ".html" if flag == "--report" else ".json" if saves_json else None
    suffix = PurePath(path).suffix.lower()
    if own and suffix != own and _FORMATS.fullmatch(suffix):
        warn(f"{flag} writes {own[1:].upper()}, whatever the name {path} says. End it in {own}.")
