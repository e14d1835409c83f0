"""pacblend predict"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pacblend._cli.output import check_outputs, say_note
from pacblend._cli.progress import progress
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._tables import Table
    from pacblend._types import Array


def predict(
    blend: str,
    /,
    *tables: str,
    id: str | None = None,
    out: str | None = None,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Apply a saved blend or regression to new rows.

    Parameters
    ----------
    blend
        The file that --out saved.
    tables
        The new rows. Only the columns that carry weight are needed.
    id
        The column on which several files are joined. It is carried to the output.
    out
        Write CSV, TSV or Parquet here. By default CSV goes to standard output.
    """
    from pacblend._estimators.loading import load
    from pacblend._tables import open_table, write_table

    if not tables:
        raise InputError("Name the table of new rows after the saved blend.")
    check_outputs([out], [blend, *tables])
    model, table = load(blend), open_table(tables, reading, id)
    with progress(table.rows, out is not None) as advance:
        write_table(out, _batches(model, table, advance))


def _batches(
    model: Any, table: "Table", advance: Callable[[int, int], None] | None
) -> Iterator[dict[str, "Array"]]:
    from pacblend._result.result import HoldsResult, result_of

    blend = result_of(model) if isinstance(model, HoldsResult) else None
    if blend is None:
        everything = wanted = list(
            getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
        )
    else:
        everything, wanted = list(blend.schema.columns), blend.schema.columns_of(blend.needed)
    columns = _find(table, wanted, everything, hasattr(model, "feature_names_in_"))
    carried = [table.id_column] if table.id_column and table.id_column not in columns else []
    read = columns or (
        [] if carried else table.names[:1]
    )  # a constant still needs the rows counted
    votes = not columns or (blend is not None and blend.schema.votes)
    missing_ok = [*carried, *(read if not columns or (blend is not None and blend.absent) else [])]
    numeric, labels = ([], [*read, *carried]) if votes else (read, carried)
    with table.located():
        for batch in table.batches(numeric, labels, missing_ok):
            rows = len(next(iter(batch.columns.values())))
            found = _outputs(
                blend or model, [batch.columns[name] for name in columns], rows, batch.start
            )
            yield {name: batch.columns[name] for name in carried} | found
            if advance is not None:
                advance(1, rows)


def _find(table: "Table", wanted: list[str], everything: list[str], named: bool) -> list[str]:
    """The table's columns for those that a model wants."""
    if named or set(wanted) <= set(table.names):
        try:
            return [table.resolve(name) for name in wanted]
        except InputError as error:
            raise InputError(f"A column that the saved model needs is missing. {error}") from error
    present = table.choose([], text_ok=True).used
    if len(present) != len(everything):
        raise InputError(
            f"The blend was fitted on {len(everything):,} columns without names, and {table.name} "
            f"has {len(present):,}. Give just those, in order, or name them x0, x1 and so on."
        )
    say_note("The blend was fitted on columns without names, so they are matched by position.")
    by_name = dict(zip(everything, present, strict=True))
    return [by_name[name] for name in wanted]


def _outputs(model: Any, columns: list["Array"], rows: int, start: int) -> dict[str, "Array"]:
    import numpy as np

    from pacblend._errors import RowError
    from pacblend._result.applying import apply_to_cells, predictions, probabilities
    from pacblend._result.result import Result

    cells = np.array(columns).T if columns else np.empty((rows, 0))
    if not isinstance(model, Result):
        try:
            return {"prediction": model.predict(cells)}
        except RowError as error:
            raise RowError(error.cause, start + error.row, error.column) from None
    found = {"prediction": apply_to_cells(model, predictions, cells, start)}
    if model.schema.classes is not None:
        shares = apply_to_cells(model, probabilities, cells, start)
        found |= {
            f"probability:{label}": column
            for label, column in zip(model.schema.classes, shares.T, strict=True)
        }
    return found
