"""From format 2: a monitor's state."""

from typing import Any


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields
