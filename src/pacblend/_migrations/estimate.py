"""From format 2: a blend's statements and estimate."""

from typing import Any


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields
