"""The names of a query's table and columns, and those that an engine would get wrong."""

import csv
import re
from collections.abc import Sequence

from sqlglot import exp

from pacblend._errors import InputError, warn
from pacblend._export.sql_terms import Engine, bare_name, quoted
from pacblend._text import listed


def output_names(wanted: Sequence[str], columns: Sequence[str], engine: Engine) -> list[str]:
    """The names of the added columns, as the engine allows them. ``columns`` are those read."""
    if unwritable := [name for name in (*columns, *wanted) if not name or "\0" in name]:
        raise InputError(f"SQL cannot name the column {listed(unwritable)}. Rename it, and refit.")
    outputs = list(wanted)
    if engine.forbidden is not None:
        outputs = [re.sub(engine.forbidden, "_", name) for name in wanted]
        if changed := [name for name in outputs if name not in wanted]:
            warn(f"To suit {engine.title}, the query adds its columns as {listed(changed)}.")
        if impossible := [name for name in columns if re.search(engine.forbidden, name)]:
            warn(
                f"The query reads {listed(impossible)}, and {engine.title} allows no such name "
                "for a column. Rename it as in your table, and refit."
            )

    def key(name: str) -> bytes:
        kept = name.encode()[: engine.longest_name]
        return kept.lower() if engine.folds_case else kept

    for spelt, meant in (columns, columns), (outputs, wanted):
        first: dict[bytes, str] = {}
        for name, original in zip(spelt, meant, strict=True):
            if (twin := first.setdefault(key(name), original)) != original:
                raise InputError(
                    f"{engine.title} takes {twin!r} and {original!r} for the same column. "
                    "Rename one and refit, or use --to python."
                )
    added = set(map(key, outputs))
    if taken := [name for name in columns if key(name) in added]:
        warn(f"A model's column is named {listed(taken)} too. --name renames the query's own.")
    return outputs


def table_named(name: str) -> exp.Table:
    """Dots part a schema from its table, but for those in double quotes."""
    parts = next(csv.reader([name], delimiter="."), []) if "." in name else [name]
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise InputError(
            f"--table {name!r} is no table, schema.table or catalog.schema.table. Put a name that "
            "has dots of its own in double quotes."
        )
    places = dict(zip(("this", "db", "catalog"), map(quoted, reversed(parts)), strict=False))
    return exp.Table(**places, alias=exp.TableAlias(this=bare_name("t")))
