"""Names and labels that differ only in how they are typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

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
    pairs = ((group, theirs.get(key, [])) for key, group in ours.items())
    spellings = {group[0]: other[0] for group, other in pairs if len(group) == len(other) == 1}
    return [spellings.get(name, name) for name in names]


def alike_key(label: str) -> str:
    return folded(label).rstrip(".")


def spelt_alike(labels: Iterable[str]) -> list[str]:
    """The cells that may be one label spelt in several ways."""
    groups = by_spelling(labels, alike_key).values()
    return [label for group in groups if len(group) > 1 for label in group]


def look_alikes(labels: Iterable[str], noun: str) -> str | None:
    """What to say of them, where only the user can tell."""
    if not (alike := spelt_alike(labels)):
        return None
    return f"{listed(alike)} count as different {noun}. If any are the same, spell them alike."


def columns_by_target(columns: Iterable[str], targets: Sequence[str]) -> dict[str, list[str]]:
    """The columns that have each target's name in theirs, as lgbm:price and price_lgbm do.

    Where several names fit, as price and log_price do, the longest wins.
    """
    found: dict[str, list[str]] = {target: [] for target in targets}
    forms = {
        target: re.compile(rf"(?i)(?<![^\W_]){re.escape(target)}(?![^\W_])")
        for target in sorted(targets, key=len, reverse=True)
    }
    for column in columns:
        fitting = [target for target, form in forms.items() if form.search(column)]
        last = [target for target in fitting if column.endswith(f":{target}")]
        if fitting:
            found[(last or fitting)[0]].append(column)
    return found
