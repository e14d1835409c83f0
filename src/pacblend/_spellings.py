"""Names and labels that differ only in how they are typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from pacblend._text import listed


def folded(name: str) -> str:
    """A name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def by_spelling(names: Iterable[str], key: Callable[[str], str] = folded) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def respelled(names: Collection[str], known: Collection[str]) -> list[str]:
    """Each name as ``known`` spells it, where just one of each folds to the same."""
    ours, theirs = by_spelling(names), by_spelling(known)
    pairs = ((own, theirs.get(key, [])) for key, own in ours.items())
    spellings = {own[0]: other[0] for own, other in pairs if len(own) == len(other) == 1}
    return [spellings.get(name, name) for name in names]


def look_alikes(labels: Iterable[str], noun: str) -> str | None:
    """What to say of cells that may be one label spelt two ways. Only the user can tell."""
    groups = by_spelling(labels, lambda label: folded(label).rstrip("."))
    if not (alike := [label for own in groups.values() if len(own) > 1 for label in own]):
        return None
    return f"{listed(alike)} count as different {noun}. If any are the same, spell them alike."
