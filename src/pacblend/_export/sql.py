"""Programs as one SELECT.

Every output stands under a CASE that checks all the row's cells, so no NULL or NaN ever reaches
LEAST or GREATEST. A small program is written flat. A larger one computes its shared terms once, in
layers of columns that the result never shows.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import groupby

from sqlglot import exp

from pacblend._errors import InputError
from pacblend._export.program import Program
from pacblend._export.sql_names import output_names, table_named
from pacblend._export.sql_terms import (
    ENGINES,
    Engine,
    Speller,
    bare_name,
    case_of,
    quoted,
    without_underflow,
)
from pacblend._formula import LONGEST, Term, combined, shared_terms

MOST_TERMS = 300_000  # some megabytes of SQL
_MOST_HELD = 1600  # columns of one SELECT, in SQLite and PostgreSQL
_MOST_FLAT = 1000  # terms
_SAVINGS = (6, 20, 60, 200)  # terms that holding one must save: the first that leaves few enough


def to_sql(programs: Sequence[Program], dialect: str, table: str) -> str:
    engine = ENGINES[dialect]
    wanted = [name for program in programs for name in program.outputs]
    read = list(dict.fromkeys(name for program in programs for name in program.columns))
    names = output_names(wanted, read, engine)
    query = _Query(engine, table_named(table))
    values = [value for program in programs for value in query.values_of(program)]
    short = query.terms <= _MOST_FLAT  # indenting a long one would double its size
    return (
        query.select(names, values).sql(dialect, copy=False, pretty=short, max_text_width=100)
        + "\n"
    )


class _Query:
    """The FROM clause, which grows by the layers of each program."""

    def __init__(self, engine: Engine, table: exp.Table) -> None:
        self._engine, self.terms = engine, 0
        self._source: exp.Expr = table
        self._joins: list[exp.Join] = []
        self._hidden: list[str] = []  # columns that layers have added to the table

    def values_of(self, program: Program) -> list[exp.Expr]:
        engine, outputs = self._engine, list(program.outputs.values())
        if engine.refuses_underflow:
            outputs = without_underflow(outputs)
        checks = [check for check, _ in program.conditions]
        valid = combined("and", checks) if checks else None
        size = _sizer(engine)
        flat = valid is None or sum(size(term) + size(valid) for term in outputs) <= _MOST_FLAT
        layers = [] if flat else _layers(outputs, engine)
        self._check_size(outputs, layers)
        if valid is None or flat:
            return _guarded(outputs, valid, Speller(engine))
        add = self._add_to_table if engine.drops_columns else self._add_beside
        return add(outputs, valid, [[valid], *layers])

    def select(self, names: Sequence[str], values: Sequence[exp.Expr]) -> exp.Select:
        """An engine that renames the later of two columns with one name gets ours first."""
        pairs = zip(names, values, strict=True)
        added: list[exp.Expr] = [exp.Alias(this=value, alias=quoted(name)) for name, value in pairs]
        kept = _star("t")
        if self._hidden:
            kept = exp.Star(except_=[exp.Column(this=bare_name(name)) for name in self._hidden])
        if not self._engine.renames_twins:
            return _select([kept, *added], self._source, self._joins)
        query = _select([*added, kept], self._source, self._joins)
        return _select([exp.Star()], _named(query, "t"))  # it renames only in a subquery or a view

    def _add_to_table(
        self, outputs: Sequence[Term], valid: Term, layers: Sequence[Sequence[Term]]
    ) -> list[exp.Expr]:
        """Each layer adds its columns to the table, and the last SELECT drops them all."""
        speller = Speller(self._engine)
        for layer in layers:
            columns = _hold(layer, valid, speller, len(self._hidden))
            self._hidden += [speller.held[term] for term in layer]
            self._source = _named(_select([_star("t"), *columns], self._source), "t")
        return _guarded(outputs, valid, speller)

    def _add_beside(
        self, outputs: Sequence[Term], valid: Term, layers: Sequence[Sequence[Term]]
    ) -> list[exp.Expr]:
        """Layers of one row each, which refer to the table's current row and are joined to it."""
        speller, steps, below = Speller(self._engine, holder="v"), [], None
        for depth, layer in enumerate(layers):
            columns = _hold(layer, valid, speller, len(speller.held))
            step = _fenced(_select(columns if below is None else [_star("v"), *columns], below))
            name = f"pacblend_layer_{depth}"
            steps.append(exp.CTE(this=step, alias=_alias(name)))
            below = exp.Table(this=bare_name(name), alias=_alias("v"))
        values, name = _guarded(outputs, valid, speller), f"b{len(self._joins)}"
        if self._engine.typed:
            columns = [exp.Alias(this=v, alias=bare_name(f"o{k}")) for k, v in enumerate(values)]
            found = [_column(name, f"o{k}") for k in range(len(values))]
        else:
            columns, found = _through_json(outputs, values, name)
        row = _select(columns, below)
        row.set("with_", exp.With(expressions=steps))
        joined: exp.Expr = exp.Lateral(this=exp.Subquery(this=_fenced(row)), alias=_alias(name))
        if not self._engine.typed:
            each = _call("json_each", _call("json_array", exp.Subquery(this=row)))
            joined = exp.Table(this=each, alias=_alias(name))
        self._joins.append(exp.Join(this=joined, kind="CROSS"))
        return found

    def _check_size(self, outputs: Sequence[Term], layers: Sequence[Sequence[Term]]) -> None:
        engine, held = self._engine, {term for layer in layers for term in layer}
        self.terms += sum(map(_sizer(engine, held), [*outputs, *held]))
        if self.terms > MOST_TERMS:
            excess = f"about {self.terms:,} terms, and the limit is {MOST_TERMS:,}"
        elif len(held) > _MOST_HELD and not engine.drops_columns:
            excess = f"{len(held):,} columns, and the limit is {_MOST_HELD:,}"
        else:
            return
        raise InputError(
            f"In {engine.title}, this predictor takes {excess}. Use --to python, or refit with "
            "fewer models (--max-models)."
        )


def _through_json(
    outputs: Sequence[Term], values: Sequence[exp.Expr], table: str
) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """SQLite joins only a function to the current row, so the values pass as one JSON array.

    Returns that array, and each value taken from it. ``quote`` keeps all of a number's digits.
    """
    items = [
        value
        if term.operation == "winner" and not isinstance(term.fact[0], float)
        else _call("json", _call("lower", _call("quote", value)))
        for term, value in zip(outputs, values, strict=True)
    ]
    runs = [_call("json_array", *items[k : k + LONGEST]) for k in range(0, len(items), LONGEST)]
    paths = [exp.Literal.string(f"$[{k // LONGEST}][{k % LONGEST}]") for k in range(len(items))]
    found = [_call("json_extract", _column(table, "value"), path) for path in paths]
    return [_call("json_array", *runs)], found


def _sizer(engine: Engine, held: Collection[Term] = ()) -> Callable[[Term], int]:
    """A function that counts the operations in a term's SQL, with these terms held in columns."""

    @cache
    def size(term: Term) -> int:
        inner = sum(1 if part in held else size(part) for part in term.parts)
        if term.operation == "mean":
            return inner + term.fact.size if engine.joins_values else inner * len(term.fact)
        if term.operation == "lookup":
            return inner + 2 * len(term.fact[0])
        return 1 + (term.operation == "number") + inner * (2 if term.operation == "winner" else 1)

    return size


def _layers(roots: Sequence[Term], engine: Engine) -> list[list[Term]]:
    """The terms that are worth holding, each in a later layer than those that it needs."""
    shared = shared_terms(roots)
    for least in _SAVINGS:
        worth: dict[Term, None] = {}
        size = _sizer(engine, worth)  # parts come first, so whether they are held is settled
        for term, uses in shared.items():
            if (size(term) - 1) * (uses - 1) >= least:
                worth[term] = None
        if len(worth) <= _MOST_HELD:
            break

    @cache
    def depth(term: Term) -> int:
        return (term in worth) + max(map(depth, term.parts), default=0)

    return [list(layer) for _, layer in groupby(sorted(worth, key=depth), depth)]


def _guarded(terms: Sequence[Term], valid: Term | None, speller: Speller) -> list[exp.Expr]:
    return [
        speller.spell(term)
        if valid is None or term is valid
        else case_of([(speller.spell(valid), speller.spell(term))])
        for term in terms
    ]


def _hold(layer: Sequence[Term], valid: Term, speller: Speller, first: int) -> list[exp.Expr]:
    """The layer's columns, which the speller then refers to."""
    values = _guarded(layer, valid, speller)
    speller.held.update((term, f"pacblend_{k}") for k, term in enumerate(layer, first))
    pairs = zip(layer, values, strict=True)
    return [exp.Alias(this=value, alias=bare_name(speller.held[term])) for term, value in pairs]


def _fenced(query: exp.Select) -> exp.Select:
    """The limit and offset stop a planner from writing the layers flat again."""
    return query.limit(1, copy=False).offset(0, copy=False)


def _select(
    columns: list[exp.Expr], source: exp.Expr | None, joins: Sequence[exp.Join] = ()
) -> exp.Select:
    query = exp.Select(expressions=columns, joins=list(joins))
    return query if source is None else query.from_(source, copy=False)


def _call(function: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=bare_name(name))


def _named(query: exp.Select, name: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=_alias(name))


def _column(table: str, name: str) -> exp.Expr:
    return exp.Column(this=bare_name(name), table=bare_name(table))


def _star(table: str) -> exp.Expr:
    return exp.Column(this=exp.Star(), table=bare_name(table))
