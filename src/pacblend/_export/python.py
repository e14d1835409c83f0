"""A program as one Python function, which needs only the standard library."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from pacblend._export.program import Program
from pacblend._formula import Term, shared_terms
from pacblend._version import __version__

_CALLS = {"least": "min", "greatest": "max", "exp": "math.exp", "ln": "math.log"}
_CALLS |= {"sqrt": "math.sqrt", "abs": "abs"}
_INDENT = "    "


def to_python(programs: Sequence[Program]) -> str:
    """``predict(row)``. The text is ASCII, and a user's names appear in it only as literals."""
    if programs[0].target is None:
        return _function("predict", programs[0])
    more = ", probabilities" * bool(programs[0].probabilities)
    calls = (f"{p.target!a}: target{k}(row{more})" for k, p in enumerate(programs))
    lines = [
        '"""Predict for one row, which maps each column to its value. Return a dict by target."""',
        *(_function(f"target{k}", program) for k, program in enumerate(programs)),
        f"return {{{', '.join(calls)}}}",
    ]
    head = f"def predict(row{more and f'{more}=False'}):\n"
    return head + textwrap.indent("\n".join(lines), _INDENT) + "\n"


def _function(name: str, program: Program) -> str:
    checks = [check for check, _ in program.conditions]
    body = _Body([*checks, program.prediction, *program.probabilities.values()])
    for check, fault in program.conditions:
        body.lines.append(f"if not {body.spell(check)}:")
        body.lines.append(f"{_INDENT}raise ValueError({fault!a})")
    arguments, usage = "row", "Predict for one row, which maps each column's name to its value."
    if program.probabilities:
        arguments += ", probabilities=False"
        usage += " With probabilities=True, give each class's probability."
        pairs = [f"{label!a}: {body.spell(term)}" for label, term in program.probabilities.items()]
        body.lines += ["if probabilities:", f"{_INDENT}return {{{', '.join(pairs)}}}"]
    body.lines.append(f"return {body.spell(program.prediction)}")
    about = ascii(f"Exported by pacblend {__version__}. {program.remark}")[1:-1]
    comment = [f"# {line}" for line in textwrap.wrap(about, 82)]
    lines = [*textwrap.wrap(f'"""{usage}"""', 84), *comment, "import math", "", *body.lines]
    return f"def {name}({arguments}):\n" + textwrap.indent("\n".join(lines), _INDENT) + "\n"


class _Body:
    """The function's lines. A term that is used twice is computed once, in a variable."""

    def __init__(self, roots: Iterable[Term]) -> None:
        self.lines: list[str] = []
        self._names: dict[Term, str] = {}
        self._shared = set(shared_terms(roots))

    def spell(self, term: Term) -> str:
        if term in self._names:
            return self._names[term]
        text = self._expression(term)
        if term not in self._shared and term.operation != "number":
            return text
        name = self._names[term] = f"v{len(self._names) + 1}"
        self.lines.append(f"{name} = {text}")
        return name

    def _expression(self, term: Term) -> str:
        fact: Any = term.fact
        parts = list(map(self.spell, term.parts))
        match term.operation:
            case "constant":
                return repr(fact)
            case "entry":
                return f"line[{fact}]"
            case "number":
                return f"math.nan if row[{fact!a}] is None else float(row[{fact!a}])"
            case "text":
                return f"('' if row[{fact!a}] is None else str(row[{fact!a}]).strip())"
            case "mean":
                rows = (f"{_INDENT}{tuple(line)!r}," for line in fact.tolist())
                self.lines += ["weights = (", *rows, ")"]
                return f"(math.fsum({parts[0]} for line in weights) / len(weights))"
            case "absent":
                return f"math.isnan({parts[0]})"
            case "within":
                return f"({fact[0]!r} <= {parts[0]} <= {fact[1]!r})"
            case "among":
                return f"({parts[0]} in {tuple(fact)!a})"
            case "lookup":
                return f"{fact[0]!a}.get({parts[0]}, {fact[1]!r})"
            case "if":
                return f"({parts[1]} if {parts[0]} else {parts[2]})"
            case "winner":
                return f"max(zip([{', '.join(parts)}], {fact!a}), key=lambda pair: pair[0])[1]"
            case name if name in _CALLS:
                return f"{_CALLS[name]}({', '.join(parts)})"
        return "(" + f" {term.operation} ".join(parts) + ")"
