"""A progress bar for passes over a large table, on a terminal only."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(rows: int | None, wanted: bool = True) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function to tell the pass's number and the rows just read, or None."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.completed:,.0f} rows", TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        task, done = bars.add_task("Reading", total=rows), Counter[int]()

        def advance(number: int, more: int) -> None:
            done[number] += more
            bars.update(task, description=f"Pass {number}", completed=done[number])

        yield advance
