"""The --report flag, for every command that has it."""

from pacblend._atomic import atomic_write
from pacblend._cli.invocation import ARGUMENTS
from pacblend._cli.output import say_note
from pacblend._report.content import Origin, Page
from pacblend._report.page import document
from pacblend._tables import Table


def write_report(path: str, page: Page, table: Table, seed: int | None) -> None:
    html = document(page, Origin(ARGUMENTS.get(), table.name, table.digest(), seed))
    with atomic_write(path) as file:
        file.write(html.encode())
    say_note(f"Wrote {path}.")
