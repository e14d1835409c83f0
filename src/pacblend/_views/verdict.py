"""What a result says, as plain text. The templates alone turn it into markup."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Tile:
    """One headline number, with what it does and does not mean."""

    label: str
    value: str
    scope: str
    tone: Literal["plain", "certified", "unproven"] = "plain"
    qualifier: str = ""  # "at most" or "at least"


@dataclass(frozen=True)
class Listing:
    """A table whose first column holds names, and whose first row is the header."""

    title: str
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()
    marked: Sequence[int] = ()  # the rows that should stand out, counted below the header


def left_out_listing(left_out: Mapping[str, str]) -> list[Listing]:
    """The columns that were not used, each with the reason, if there are any."""
    rows = [("column", "reason"), *left_out.items()]
    return [Listing("Columns left out", rows)] if left_out else []


@dataclass(frozen=True)
class Verdict:
    """What the terminal prints, a notebook shows, and a page begins with.

    By default the terminal prints the headline, ``lead``, ``recipe``, ``asked``, ``guarantee`` and
    ``actions``, in that order. The other parts are details. Warnings go to standard error.
    """

    headline: str  # the decision, with no full stop
    context: str
    tiles: Sequence[Tile]
    statements: Sequence[str]
    recipe: Listing
    assumptions: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    lead: Sequence[str] = ()  # the estimated gain with its interval; never the headline again
    tables: Sequence[Listing] = ()  # more estimates
    reading: Sequence[str] = ()  # how the table was read
    asked: Sequence[Listing] = ()  # tables that the user asked for
    guarantee: str = ""  # ``statements`` in a sentence, with the main assumption; or why none
    actions: Sequence[str] = ()  # what the user must know or do about this table; not in ``notes``
    appendix: Sequence[Listing] = ()  # long tables, which a page folds away


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    draw: "Callable[[Axes], object]"
    height: float  # in inches


@dataclass(frozen=True)
class Page:
    verdict: Verdict
    pictures: Sequence[Picture]
    listings: Sequence[Listing]


@dataclass(frozen=True)
class Provenance:
    """What is needed to repeat a run."""

    arguments: Sequence[str]
    table: str
    digest: str
    seed: int | None
