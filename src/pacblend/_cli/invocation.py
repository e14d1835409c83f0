"""The running command: how it was given, its warnings, and whether anyone reads its output."""

from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Invocation:
    arguments: tuple[str, ...]
    warnings: list[str] = field(default_factory=list)
    unread: bool = False  # the reader of a pipe has quit, as head does


RUNNING: ContextVar[Invocation] = ContextVar("running")
