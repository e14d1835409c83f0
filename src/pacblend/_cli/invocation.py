"""The running command as it was given, so that a report can say how to repeat it."""

from contextvars import ContextVar

ARGUMENTS: ContextVar[tuple[str, ...]] = ContextVar("arguments")
