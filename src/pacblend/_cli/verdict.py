"""A verdict as text for a terminal."""

from pacblend._cli.output import say, say_table
from pacblend._views.verdict import Listing, Verdict


def say_verdict(verdict: Verdict, details: bool = True) -> None:
    """One screen, or all of it. Its warnings have gone to standard error."""
    say(f"{verdict.headline}.")
    for line in verdict.lead:
        say(line)
    for listing in (verdict.recipe, *verdict.asked):
        say_listing(listing)
    say()
    if details:
        _say_details(verdict)
    else:
        for statement in [verdict.guarantee] if verdict.guarantee else verdict.statements:
            say(statement)
    for action in verdict.actions:
        say(action)
    for note in verdict.notes if details else ():
        say()
        say(f"Note: {note}")


def _say_details(verdict: Verdict) -> None:
    for line in (verdict.context, *verdict.reading):
        say(line)
    for tile in verdict.tiles:
        if tile.tone == "plain":  # the statements say the others in full
            say(f"{tile.label}: {tile.value}, {tile.scope}.")
    for listing in (*verdict.tables, *verdict.appendix):
        say_listing(listing)
    say()
    for statement in verdict.statements:
        say(statement)
    if verdict.assumptions:
        say(f"Assumes: {' '.join(verdict.assumptions)}")


def say_listing(listing: Listing) -> None:
    say()
    say_table(listing.rows, "<" + ">" * (len(listing.rows[0]) - 1))
    for remark in listing.remarks:
        say(remark, indent=2)
