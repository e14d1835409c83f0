"""Matching the names that users type to a table's columns."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Protocol

from pacblend._errors import InputError
from pacblend._spellings import by_spelling, folded
from pacblend._text import listed


class Described(Protocol):
    """What a file's source and a frame both tell of their columns before the rows are read."""

    @property
    def name(self) -> str: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def first_cells(self) -> Mapping[str, Sequence[str]]: ...
    @property
    def marked(self) -> Mapping[str, str]: ...
    @property
    def originals(self) -> Mapping[str, str]: ...
    @property
    def beside(self) -> Mapping[str, str]: ...
    @property
    def nameless(self) -> str | None: ...


def not_found(owner: str, kind: str, name: str, known: Sequence[str]) -> InputError:
    by_key = {folded(other): other for other in known}
    near = difflib.get_close_matches(folded(name), by_key, 1, 0.5)
    hint = f" Did you mean {by_key[near[0]]!r}?" if near else ""
    return InputError(f"{owner} has no {kind} {name!r}.{hint} Its {kind}s are {listed(known, 12)}.")


class Names:
    """A source's columns, by their own names and by ``aliases``, which are made only if needed."""

    def __init__(self, source: Described, aliases: Callable[[], Mapping[str, str]] = dict) -> None:
        self._source, self._make_aliases = source, aliases

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self._source.names)

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        return self._make_aliases()

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        return by_spelling(self._source.names)

    @cached_property
    def _aliases_by_key(self) -> dict[str, str]:
        return {folded(alias): alias for alias in reversed(list(self.aliases))}

    def find(self, name: str) -> str | None:
        """The name or alias that differs at most in case, spaces or underscores, if any does."""
        if name in self.known or folded(name) in self._by_key:
            return self.spelled(name)
        return name if name in self.aliases else self._aliases_by_key.get(folded(name))

    def resolve(self, name: str) -> str:
        return self.find(name) or self.spelled(name)

    def spelled(self, name: str) -> str:
        """The same, without aliases."""
        source = self._source
        matches = [name] if name in self.known else self._by_key.get(folded(name))
        if not matches:
            error = not_found(source.name, "column", name, source.names)
            raise InputError(f"{source.nameless} {error}") if source.nameless else error
        if len(matches) > 1:
            raise InputError(
                f"{source.name}: {name!r} could be {listed(matches)}. Spell it exactly."
            )
        return matches[0]

    def column(self, name: str) -> str:
        """The source's own name for the column."""
        name = self.resolve(name)
        return name if name in self.known else self.aliases[name]
