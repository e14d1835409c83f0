"""A verdict as text for a terminal."""

from pacblend._cli.output import say, say_table
from pacblend._views.verdict import Listing, Verdict


def say_verdict(verdict: Verdict) -> None:
    """All but its warnings, which have gone to standard error."""
    say(verdict.context if verdict.lead else f"{verdict.headline}. {verdict.context}")
    for line in verdict.reading:
        say(line)
    if verdict.lead:
        say()
    for line in verdict.lead:
        say(line)
    say_listing(verdict.recipe)
    say()
    for tile in verdict.tiles:
        if tile.tone == "plain":  # the statements say the others in full
            say(f"{tile.label}: {tile.value}, {tile.scope}.")
    for listing in verdict.tables:
        say_listing(listing)
    if verdict.lead or verdict.tables:
        say()
    for statement in verdict.statements:
        say(statement)
    if verdict.assumptions:
        say(f"Assumes: {' '.join(verdict.assumptions)}")
    for note in verdict.notes:
        say()
        say(f"Note: {note}")


def say_listing(listing: Listing) -> None:
    say()
    say_table(listing.rows, "<" + ">" * (len(listing.rows[0]) - 1))
    for remark in listing.remarks:
        say(remark, indent=2)
