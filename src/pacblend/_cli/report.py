"""The --report flag, for every command that has it."""

from dataclasses import replace

from pacblend._atomic import atomic_write
from pacblend._cli.invocation import RUNNING
from pacblend._cli.output import say_note
from pacblend._tables import Table
from pacblend._views.html import document
from pacblend._views.verdict import Origin, Page


def write_report(path: str, page: Page, table: Table, seed: int | None) -> None:
    """The page's reader never saw the terminal, so it repeats every warning given there."""
    running = RUNNING.get()
    warnings = list(dict.fromkeys([*page.verdict.warnings, *running.warnings]))
    page = replace(page, verdict=replace(page.verdict, warnings=warnings))
    html = document(page, Origin(running.arguments, table.name, table.digest(), seed))
    with atomic_write(path) as file:
        file.write(html.encode())
    say_note(f"Wrote {path}.")
