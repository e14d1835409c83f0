"""From format 2: what an online blend has learnt."""

from typing import Any


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    return fields
