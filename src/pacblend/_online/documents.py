"""The state's file."""

import os
from typing import Any

from pacblend._codec import encoded
from pacblend._online.record import Record, summary
from pacblend._online.state import OnlineState
from pacblend._saved import opened_document, write_document

ESTIMATOR = "OnlineBlend"
_FOR_PEOPLE = ("loss", "rounds", "weights", "estimate", "improvement", "gain")


def to_document(state: OnlineState, record: Record) -> dict[str, Any]:
    """Only ``state`` is read back."""
    found = summary(record)
    return {name: found[name] for name in _FOR_PEOPLE} | {"state": encoded(state)}


def from_document(document: dict[str, Any]) -> OnlineState:
    return OnlineState.from_fields(document["state"], document["format"])


def write_state(path: str | os.PathLike[str], state: OnlineState, record: Record) -> None:
    write_document(path, ESTIMATOR, to_document(state, record))


def read_state(path: str | os.PathLike[str]) -> OnlineState | None:
    """None if the file holds some other estimator."""
    with opened_document(path) as document:
        return from_document(document) if document["estimator"] == ESTIMATOR else None
