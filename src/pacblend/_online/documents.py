"""The state's file."""

import os
from typing import Any

from pacblend._codec import encoded
from pacblend._errors import InputError
from pacblend._online.record import Record, summary
from pacblend._online.state import OnlineState
from pacblend._saved import opened_document, write_document
from pacblend._text import counted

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


def check_replaceable(path: str, state: OnlineState, resumed: str | None) -> None:
    """Refuse to write over a state that has more history, as a forgotten --resume would."""
    if not os.path.isfile(path) or (resumed is not None and os.path.samefile(path, resumed)):
        return
    try:
        saved = read_state(path)
    except InputError:
        return
    if saved is None:
        return
    old, new = saved.points, state.points
    follows = saved.settings.timed and saved.clock == state.clock and new.first > old.last  # type: ignore[operator]
    if old.rounds > new.rounds or follows:
        raise InputError(
            f"{path} holds {counted(old.rounds, 'round')} that would be lost. To go on from them, "
            f"pass --resume {path}. To start anew, delete it."
        )


def read_state(path: str | os.PathLike[str]) -> OnlineState | None:
    """None if the file holds some other estimator."""
    with opened_document(path) as document:
        return from_document(document) if document["estimator"] == ESTIMATOR else None
