"""A program as one SELECT.

Every output stands under a CASE that checks all the row's cells, so no NULL or NaN ever reaches
LEAST or GREATEST. A small program is written flat. A larger one computes its shared terms once, in
layers of subqueries whose columns the result never shows.
"""

import csv
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import groupby

from sqlglot import exp

from pacblend._errors import InputError, warn
from pacblend._export.program import Program
from pacblend._export.sql_terms import ENGINES, Engine, Speller, bare_name, case_of, quoted
from pacblend._formula import Term, combined, shared_terms
from pacblend._text import listed

MOST_TERMS = 300_000  # some megabytes of SQL
_MOST_FLAT = 1000  # terms
_CHEAP = 3  # terms, which are repeated and not held


def to_sql(program: Program, dialect: str, table: str) -> str:
    engine = ENGINES[dialect]
    outputs = {"prediction": program.prediction}
    outputs |= {f"probability:{label}": term for label, term in program.probabilities.items()}
    _check_names(program.columns, list(outputs), engine)
    checks = [check for check, _ in program.conditions]
    valid, terms = combined("and", checks) if checks else None, list(outputs.values())
    layers = _layers(terms, engine) if sum(map(_sizer(engine), terms)) > _MOST_FLAT else []
    _check_size(terms, layers, engine)
    if layers and valid is not None and engine.drops_columns:
        query = _over_layers(outputs, valid, layers, engine, _table(table))
    else:
        columns = []
        for name, term in outputs.items():
            value = _in_subquery(term, _layers([term], engine) if layers else [], engine)
            if valid is not None:
                value = case_of([(Speller(engine).spell(valid), value)])
            columns.append(exp.Alias(this=value, alias=quoted(name)))
        query = _select([_star("t"), *columns], _table(table))
    return query.sql(dialect, copy=False, pretty=True, max_text_width=100) + "\n"


def _sizer(engine: Engine, held: Collection[Term] = ()) -> Callable[[Term], int]:
    """A function that counts the operations in a term's SQL, with these terms held in columns."""

    @cache
    def size(term: Term) -> int:
        inner = sum(1 if part in held else size(part) for part in term.parts)
        if term.operation == "mean":
            return inner + term.fact.size if engine.joins_values else inner * len(term.fact)
        return 1 + inner * (2 if term.operation == "winner" else 1)

    return size


def _layers(roots: Sequence[Term], engine: Engine) -> list[list[Term]]:
    """The terms that are worth holding, each in a later layer than those that it needs."""
    size = _sizer(engine)
    worth = dict.fromkeys(term for term in shared_terms(roots) if size(term) > _CHEAP)

    @cache
    def depth(term: Term) -> int:
        return (term in worth) + max(map(depth, term.parts), default=0)

    return [list(layer) for _, layer in groupby(sorted(worth, key=depth), depth)]


def _hold(layer: Sequence[Term], held: dict[Term, str], values: list[exp.Expr]) -> list[exp.Expr]:
    """The layer's columns, which ``held`` now names."""
    for term in layer:
        held[term] = f"pacblend_{len(held)}"
    pairs = zip(layer, values, strict=True)
    return [exp.Alias(this=value, alias=bare_name(held[term])) for term, value in pairs]


def _over_layers(
    outputs: Mapping[str, Term],
    valid: Term,
    layers: Sequence[Sequence[Term]],
    engine: Engine,
    source: exp.Expr,
) -> exp.Select:
    """Each layer adds its columns to the table, and the last SELECT drops them all."""
    held: dict[Term, str] = {}
    speller = Speller(engine, held)

    def guarded(term: Term) -> exp.Expr:
        value = speller.spell(term)
        return value if term is valid else case_of([(speller.spell(valid), value)])

    for layer in ([valid], *layers):
        columns = _hold(layer, held, list(map(guarded, layer)))
        source = _named(_select([_star("t"), *columns], source), "t")
    star = exp.Star(except_=[exp.Column(this=bare_name(name)) for name in held.values()])
    columns = [exp.Alias(this=guarded(term), alias=quoted(name)) for name, term in outputs.items()]
    return _select([star, *columns], source)


def _in_subquery(term: Term, layers: Sequence[Sequence[Term]], engine: Engine) -> exp.Expr:
    """A value from layers of one row each, which refer to the table's current row."""
    held: dict[Term, str] = {}
    speller, source = Speller(engine, held, "v"), None
    for layer in layers:
        columns = _hold(layer, held, list(map(speller.spell, layer)))
        inner = _select(columns if source is None else [_star("v"), *columns], source)
        # The limit and offset stop a planner from writing the layers flat again.
        source = _named(inner.limit(1, copy=False).offset(0, copy=False), "v")
    value = speller.spell(term)
    return value if source is None else exp.Subquery(this=_select([value], source))


def _select(columns: list[exp.Expr], source: exp.Expr | None) -> exp.Select:
    query = exp.Select(expressions=columns)
    return query if source is None else query.from_(source, copy=False)


def _named(query: exp.Select, name: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=bare_name(name)))


def _star(table: str) -> exp.Column:
    return exp.Column(this=exp.Star(), table=bare_name(table))


def _check_names(columns: Sequence[str], outputs: Sequence[str], engine: Engine) -> None:
    if unwritable := [name for name in (*columns, *outputs) if not name or "\0" in name]:
        raise InputError(f"SQL cannot name the column {listed(unwritable)}. Rename it, and refit.")

    def key(name: str) -> bytes:
        own = name.encode()[: engine.longest_name]
        return own.lower() if engine.folds_case else own

    for names in columns, outputs:
        first = {key(name): name for name in reversed(names)}
        if twin := next((name for name in names if first[key(name)] != name), None):
            raise InputError(
                f"{engine.title} takes {first[key(twin)]!r} and {twin!r} for the same column. "
                "Rename one and refit, or use --to python."
            )
    added = set(map(key, outputs))
    if taken := [name for name in columns if key(name) in added]:
        warn(f"A model's column is named {listed(taken)} too. The query's own comes after it.")


def _check_size(outputs: Sequence[Term], layers: Sequence[Sequence[Term]], engine: Engine) -> None:
    held = {term for layer in layers for term in layer}
    size = _sizer(engine, held)
    copies = 1 if engine.drops_columns else len(outputs)
    if (total := sum(map(size, outputs)) + copies * sum(map(size, held))) > MOST_TERMS:
        raise InputError(
            f"In {engine.title}, this predictor takes about {total:,} terms, and the limit is "
            f"{MOST_TERMS:,}. Use --to python, or refit with fewer models (--max-models)."
        )


def _table(name: str) -> exp.Table:
    """Dots part a schema from its table, but for those in double quotes."""
    parts = next(csv.reader([name], delimiter="."), []) if "." in name else [name]
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise InputError(
            f"--table {name!r} is no table, schema.table or catalog.schema.table. Put a name that "
            "has dots of its own in double quotes."
        )
    places = dict(zip(("this", "db", "catalog"), map(quoted, reversed(parts)), strict=False))
    return exp.Table(**places, alias=exp.TableAlias(this=bare_name("t")))
