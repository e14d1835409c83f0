"""pacblend export"""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pacblend._cli.output import check_outputs, say_note
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._export.program import Program

_ALIASES = {"postgresql": "postgres"}


def export(
    blend: str,
    /,
    *,
    to: str,
    table: str | None = None,
    name: str | None = None,
    out: str | None = None,
) -> None:
    """Write a saved blend or regression as SQL, or as plain Python.

    Parameters
    ----------
    blend
        The file that --out saved.
    to
        sqlite, duckdb, postgres, bigquery, snowflake or spark for one SELECT; python for one
        function.
    table
        The table that the SELECT reads, such as scores or analytics.scores.
    name
        The column that the SELECT adds, in place of prediction.
    out
        Write the code here. By default it goes to standard output.
    """
    from pacblend._arguments import one_of
    from pacblend._estimators.loading import load
    from pacblend._export.python import to_python
    from pacblend._export.sql import to_sql
    from pacblend._export.sql_terms import ENGINES

    dialect = _ALIASES.get(to.lower(), to.lower())
    one_of("--to", dialect, [*ENGINES, "python"])
    if table is None and dialect != "python":
        raise InputError("Name the table that holds the models' predictions with --table.")
    if name is not None and dialect == "python":
        raise InputError("--name names a query's column, so leave it out with --to python.")
    check_outputs([out], [blend])
    model = load(blend)
    programs = _programs(model, blend)
    if name is not None:
        programs = [replace(program, name=name) for program in programs]
    if not hasattr(model, "feature_names_in_"):
        say_note("It was fitted on columns without names, so the code calls them x0, x1 and so on.")
    code = to_python(programs) if dialect == "python" else to_sql(programs, dialect, str(table))
    _write(code, out)


def _programs(model: Any, path: str) -> "list[Program]":
    """One for each target."""
    from pacblend._estimators.several import results_of
    from pacblend._export.program import blend_program, linear_program
    from pacblend._result.result import HoldsResult

    if isinstance(model, HoldsResult):
        if len(results := results_of(model)) == 1:
            return [blend_program(results[0])]
        return [replace(blend_program(one), target=one.schema.target) for one in results]
    if not hasattr(model, "coef_"):
        raise InputError(
            f"{path} holds an online blend, whose weights change with every round, so it has no "
            "fixed predictor to export. Use pacblend predict, or choose fixed weights with "
            "pacblend fit --time-ordered."
        )
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(model.coef_))])
    return [linear_program(list(names), model.coef_, model.intercept_)]


def _write(code: str, out: str | None) -> None:
    """Byte for byte, since a name that is spelled any other way is another column."""
    from pacblend._atomic import atomic_write

    if out is not None:
        with atomic_write(out) as file:
            file.write(code.encode())
        say_note(f"Wrote {out}.")
    elif sys.stdout.isatty() and not code.replace("\n", "").isprintable():
        raise InputError("A name holds characters that would drive the terminal. Pass --out.")
    else:
        sys.stdout.buffer.write(code.encode())
