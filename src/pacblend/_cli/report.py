"""The --report flag, for every command that has it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pacblend._atomic import atomic_write
from pacblend._cli.invocation import RUNNING
from pacblend._cli.output import say_note
from pacblend._tables import Table
from pacblend._views.html import document
from pacblend._views.verdict import Page, Provenance


def write_report(path: str, page: Page, table: Table, seed: int | None) -> None:
    """The page's reader never saw the terminal, so it repeats every warning given there."""
    running = RUNNING.get()
    short, verdict = _without_folders(running.arguments), page.verdict
    verdict = replace(
        verdict,
        warnings=list(dict.fromkeys(map(short, [*verdict.warnings, *running.warnings]))),
        context=short(verdict.context),
        reading=list(map(short, verdict.reading)),
        actions=list(map(short, verdict.actions)),
        statements=list(map(short, verdict.statements)),
        notes=list(map(short, verdict.notes)),
    )
    arguments = list(map(short, running.arguments))
    provenance = Provenance(arguments, short(table.name), table.digest(), seed)
    html = document(replace(page, verdict=verdict), provenance)
    with atomic_write(path) as file:
        file.write(html.encode())
    say_note(f"Wrote {path}.")


def _without_folders(arguments: Sequence[str]) -> Callable[[str], str]:
    """A page is shared, so each file keeps only as much of its path as tells it from the others."""
    words = {word.partition("=")[2] if word.startswith("--") else word for word in arguments}
    paths = {word: Path(word).parts for word in words if _is_path(word)}

    def tail(parts: tuple[str, ...]) -> str:
        others = set(paths.values()) - {parts}
        lengths = (k for k in range(1, len(parts)) if all(o[-k:] != parts[-k:] for o in others))
        return str(Path(*parts[-next(lengths, len(parts)) :]))

    tails = {spelling: tail(parts) for w, parts in paths.items() for spelling in (w, str(Path(w)))}
    pattern = re.compile("|".join(map(re.escape, sorted(tails, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: tails[found[0]], text) if tails else text


def _is_path(word: str) -> bool:
    return len(Path(word).parts) > 1 and os.path.isdir(Path(word).parent)
