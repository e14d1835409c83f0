"""What a report needs to know of the running command: how it was given, and its warnings."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from pacblend._cli.output import say_warning


@dataclass
class Invocation:
    arguments: tuple[str, ...]
    warnings: list[str] = field(default_factory=list)

    def show_warning(self, message: object, *_: object, **__: object) -> None:
        self.warnings.append(str(message))
        say_warning(str(message))


RUNNING: ContextVar[Invocation] = ContextVar("running")
