"""Terms as SQL expressions, and the ways in which engines differ over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import Any, NamedTuple

from sqlglot import exp

from pacblend._formula import LARGEST_POWER, Term, combined, greatest


class Engine(NamedTuple):
    title: str
    skips_nulls: bool  # in LEAST and GREATEST; sqlglot would spell out the other behaviour
    folds_case: bool  # of quoted names
    typed: bool = True  # whether a column of numbers can hold only numbers and NaN
    joins_values: bool = True  # whether an aggregate over VALUES may refer to the outer row
    drops_columns: bool = True  # whether * can leave some out
    renames_twins: bool = False  # whether it renames a column whose name is taken, unasked
    refuses_underflow: bool = False
    longest_name: int | None = None  # in bytes; the rest is ignored
    forbidden: str | None = None  # a pattern for the characters that no column's name may hold


ENGINES = {
    "sqlite": Engine(
        "SQLite",
        skips_nulls=False,
        folds_case=True,
        typed=False,
        drops_columns=False,
        renames_twins=True,
    ),
    "duckdb": Engine("DuckDB", skips_nulls=True, folds_case=True, renames_twins=True),
    "postgres": Engine(
        "PostgreSQL",
        skips_nulls=True,
        folds_case=False,
        drops_columns=False,
        refuses_underflow=True,
        longest_name=63,
    ),
    "bigquery": Engine(
        "BigQuery", skips_nulls=False, folds_case=True, forbidden=r"[^\w &%=+:'<>#|-]"
    ),
    "snowflake": Engine("Snowflake", skips_nulls=False, folds_case=False, joins_values=False),
    "spark": Engine("Spark", skips_nulls=True, folds_case=True, joins_values=False),
}
_CHAINS: dict[str, type[exp.Binary]] = {
    "+": exp.Add,
    "-": exp.Sub,
    "*": exp.Mul,
    ">": exp.GT,
    "and": exp.And,
    "or": exp.Or,
}
_CALLS: dict[str, type[exp.Func]] = {"exp": exp.Exp, "ln": exp.Ln, "sqrt": exp.Sqrt, "abs": exp.Abs}
_SMALL = 1e-130  # adding and subtracting it leaves 0, or a number whose square does not underflow


def without_underflow(roots: Sequence[Term]) -> list[Term]:
    """The same terms, but that a factor below about 1e-146 becomes 0."""

    @cache
    def factor(term: Term) -> Term:
        fixed = term.operation in ("constant", "entry")
        return term if fixed else safe(term) + _SMALL - _SMALL

    @cache
    def safe(term: Term) -> Term:
        parts = list(map(factor if term.operation == "*" else safe, term.parts))
        if term.operation == "/":
            parts[0] = factor(term.parts[0])
        elif term.operation == "exp":
            parts[0] = greatest(parts[0], -LARGEST_POWER)
        elif term.operation == "ln":  # of what may now be 0
            parts[0] = greatest(parts[0], 1e-300)
        return replace(term, parts=tuple(parts))

    return list(map(safe, roots))


def quoted(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def bare_name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=False)


def _cell(name: str) -> exp.Column:
    """With its table, or else SQLite would take a column that is not there for a string."""
    return exp.Column(this=quoted(name), table=bare_name("t"))


def _number(value: float) -> exp.Expr:
    """With an exponent, which makes it a double and not a decimal, where engines allow that."""
    text = repr(abs(float(value)))
    literal = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _cast(value: exp.Expr, kind: str) -> exp.Cast:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[kind]))


def case_of(
    branches: Sequence[tuple[exp.Expr, exp.Expr]], default: Any = None, subject: Any = None
) -> exp.Case:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=subject, ifs=ifs, default=default)


@dataclass(frozen=True)
class Speller:
    engine: Engine
    held: dict[Term, str] = field(default_factory=dict)  # columns that hold a term already
    holder: str = "t"  # their table
    line: Sequence[float] | None = None  # of a mean that is written out in full

    def spell(self, term: Term) -> exp.Expr:
        if term in self.held:
            return exp.Column(this=bare_name(self.held[term]), table=bare_name(self.holder))
        fact = term.fact
        match term.operation:
            case "constant":
                return _number(fact)
            case "number":
                return _cast(_cell(fact), "DOUBLE")
            case "text":
                text = exp.Trim(this=_cast(_cell(fact), "TEXT"))
                return exp.Coalesce(this=text, expressions=[exp.Literal.string("")])
            case "entry" if self.line is not None:
                return _number(self.line[fact])
            case "entry":
                return exp.Column(this=bare_name(f"column{fact + 1}"), table=bare_name("w"))
            case "absent":
                return self._absent(term.parts[0])
            case "within":
                return self._within(term.parts[0], *fact)
            case "winner":
                return self._winner(term.parts, fact)
            case "mean":
                return self._mean(term.parts[0], fact.tolist())
            case "among":
                texts = list(map(exp.Literal.string, fact))
                return exp.In(this=self.spell(term.parts[0]), expressions=texts)
            case "lookup":
                pairs = [(exp.convert(key), _number(value)) for key, value in fact[0].items()]
                return _cast(case_of(pairs, _number(fact[1]), self.spell(term.parts[0])), "DOUBLE")
            case "/":
                top, bottom = map(self._operand, term.parts)
                return exp.Div(this=top, expression=bottom, typed=True)
            case name if name in _CHAINS:
                parts = (self._operand(part, name) for part in term.parts)
                return reduce(lambda a, b: _CHAINS[name](this=a, expression=b), parts)
        first, *rest = map(self.spell, term.parts)
        if term.operation == "if":  # a double, since PostgreSQL would add up decimals exactly
            chosen = case_of([(first, rest[0])], rest[1])
            return _cast(chosen, "DOUBLE") if term.parts[2].operation == "constant" else chosen
        if term.operation in ("least", "greatest"):
            call = exp.Least if term.operation == "least" else exp.Greatest
            return call(this=first, expressions=rest, ignore_nulls=self.engine.skips_nulls)
        return _CALLS[term.operation](this=first)

    def _operand(self, term: Term, of: str = "") -> exp.Expr:
        value = self.spell(term)
        tighter = (of, term.operation) == ("+", "*") or (of, term.operation) == ("and", "within")
        bare = tighter or not isinstance(value, exp.Binary)
        return value if bare else exp.Paren(this=value)

    def _absent(self, number: Term) -> exp.Expr:
        null = exp.Is(this=_cell(number.fact), expression=exp.Null())
        if not self.engine.typed:  # SQLite stores NaN as NULL
            return null
        text = exp.Lower(this=_cast(_cell(number.fact), "TEXT"))
        nan = exp.In(this=text, expressions=list(map(exp.Literal.string, ("nan", "-nan"))))
        return exp.Paren(this=exp.Or(this=null, expression=nan))

    def _within(self, term: Term, low: float, high: float) -> exp.Expr:
        inside = exp.Between(this=self._operand(term), low=_number(low), high=_number(high))
        if self.engine.typed or term.operation != "number":
            return inside
        # SQLite casts '' or 'NA' to 0, but only the text of a number equals its own cast.
        numeric = exp.EQ(this=self.spell(term), expression=_cell(term.fact))
        return exp.And(this=numeric, expression=inside)

    def _winner(self, scores: Sequence[Term], labels: Sequence[Any]) -> exp.Expr:
        *others, last = (_number(x) if isinstance(x, float) else exp.convert(x) for x in labels)
        if len(scores) == 2:
            first, second = map(self._operand, scores)
            return case_of([(exp.GT(this=second, expression=first), last)], others[0])
        branches = list(zip(map(self.spell, scores[:-1]), others, strict=True))
        return case_of(branches, last, self.spell(combined("greatest", scores)))

    def _mean(self, term: Term, lines: list[list[float]]) -> exp.Expr:
        if not self.engine.joins_values:
            each = [replace(self, line=line).spell(term) for line in lines]
            return exp.Paren(this=exp.Div(this=_sum(each), expression=_number(len(lines))))
        names = [bare_name(f"column{j + 1}") for j in range(len(lines[0]))]  # SQLite's own for them
        values = exp.Values(
            expressions=[exp.Tuple(expressions=list(map(_number, line))) for line in lines],
            alias=exp.TableAlias(this=bare_name("w"), columns=names if self.engine.typed else None),
        )
        mean = exp.Select(expressions=[exp.Avg(this=self.spell(term))])
        return exp.Subquery(this=mean.from_(values, copy=False))


def _sum(values: Sequence[exp.Expr]) -> exp.Expr:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return exp.Paren(this=exp.Add(this=_sum(values[:half]), expression=_sum(values[half:])))
