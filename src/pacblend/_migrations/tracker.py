"""From format 2: an online blend's layout and rows."""

from typing import Any


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields
