"""Write reference/api.md from the docstrings: ``python docs/make_api.py``."""

import inspect
import re
from pathlib import Path

import docstring_parser
from docstring_parser import DocstringParam, DocstringStyle

import pacblend

PAGE = Path(__file__).parent / "reference" / "api.md"
MODULES = [pacblend, pacblend.rules, pacblend.bounds, pacblend.linear, pacblend.plots]
OPENING = """# The Python API

This page is made from the docstrings by `python docs/make_api.py`; `help()` also shows their
examples. A name that starts with an underscore is private. [Inputs in Python](python-inputs.md)
says what `X` may be. `n_features_in_`, `feature_names_in_` and `score`'s `sample_weight` are as in
scikit-learn. In messages, rows count from 0 in Python, and a file's lines from 1.
"""


def public(module):
    """Its classes and functions by name, bar those that an earlier module lists."""
    earlier = [getattr(m, name) for m in MODULES[: MODULES.index(module)] for name in m.__all__]
    found = {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in found.items()
        if callable(value) and not any(value is other for other in earlier)
    }


def methods(cls):
    """Those that pacblend wrote. scikit-learn documents the rest."""
    return {
        name: member
        for name, member in inspect.getmembers(cls, callable)
        if name[0] != "_" and getattr(member, "__module__", "").startswith("pacblend")
        if not inspect.isclass(member)
    }


def properties(cls):
    members = inspect.getmembers(cls, lambda member: isinstance(member, property))
    return {
        name: member
        for name, member in members
        if name[0] != "_" and member.fget.__module__.startswith("pacblend")
    }


def parameters(value):
    if inspect.isclass(value) and issubclass(value, BaseException):
        return []
    return [p for p in inspect.signature(value).parameters.values() if p.name != "self"]


def parsed(value):
    return docstring_parser.parse(inspect.getdoc(value) or "", DocstringStyle.NUMPYDOC)


def described(value):
    """The parameters and attributes that its docstring has an entry for."""
    entries = (entry for entry in parsed(value).meta if isinstance(entry, DocstringParam))
    return {name.strip(" *") for entry in entries for name in entry.arg_name.split(",")}


def signature(name, value):
    plain = [p.replace(annotation=p.empty) for p in parameters(value)]
    return re.sub(r"<[^<>]* at 0x\w+>", "...", f"{name}{inspect.Signature(plain)}")


def markdown(text):
    return re.sub("``(.+?)``", r"`\1`", text or "", flags=re.S)


def cell(text):
    return " ".join(markdown(text).split()).replace("|", r"\|")


def table(heading, rows):
    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return ["\n".join([f"| {heading} | Type | |", "|---|---|---|", *lines])] if lines else []


def section(title, value):
    doc = parsed(value)
    parts = [title, markdown(doc.description).strip()]
    for kind, heading in (("param", "Parameter"), ("attribute", "Attribute")):
        entries = [entry for entry in doc.params if entry.args[0] == kind]
        rows = [(f"`{e.arg_name}`", e.type_name, e.description) for e in entries]
        if kind == "attribute" and inspect.isclass(value):
            more = {n: p for n, p in properties(value).items() if n not in described(value)}
            rows += [(f"`{name}`", "", inspect.getdoc(member)) for name, member in more.items()]
        parts += table(heading, rows)
    return parts + table(
        "Returns", [(r.return_name, r.type_name, r.description) for r in doc.many_returns]
    )


def page():
    parts, shown = [OPENING.strip()], {}
    for module in MODULES:
        parts.append(f"## `{module.__name__}`")
        for name, value in public(module).items():
            parts += section(f"### `{name}`\n\n`{signature(name, value)}`", value)
            inherited = {}
            for method, member in methods(value).items() if inspect.isclass(value) else ():
                first = shown.setdefault((method, inspect.getdoc(member)), name)
                if first == name:
                    parts += section(f"#### `{signature(f'{name}.{method}', member)}`", member)
                else:
                    inherited.setdefault(first, []).append(f"`{method}`")
            parts += [f"{', '.join(names)}: as in `{first}`." for first, names in inherited.items()]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
