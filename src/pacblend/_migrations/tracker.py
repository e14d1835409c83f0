"""From format 2: an online blend's layout and rows."""

from typing import Any

import numpy as np


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """It kept no keys of the rows that it had done with, and of the outcomes only the last date."""
    fields["layout"]["ignored"] = fields["layout"].pop("ignore")
    fields["layout"]["classes"] = list(
        map(str, range(fields["points"]["settings"]["scoring"]["classes"]))
    )
    for tracker in filter(None, (fields["points"], fields["bands"])):
        tracker["done"] = {"forgotten": float(np.nextafter(tracker["last"], -np.inf))}
        tracker["known_until"] = tracker["last"]
    del fields["nearest"], fields["digest"]
    if (latest := fields.pop("latest")) is not None:
        unknown = {"keys": np.zeros(1, np.intp), "values": np.full((1, 2), np.nan)}
        fields["reported"] = unknown | {"times": np.array([latest])}
    return fields
