"""pacblend regress"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pacblend._cli.flags import Names
from pacblend._cli.output import check_outputs, say, say_json, say_table
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError
from pacblend._text import counted, listed, nearest

if TYPE_CHECKING:
    from pacblend._tables import Table
    from pacblend._types import Floats
    from pacblend.linear import RobustLinearRegression

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Regression:
    """A fit, with what is needed to speak of it in the table's own terms."""

    model: "RobustLinearRegression"
    table: "Table"
    target: str
    left_out: dict[str, str]
    y: "Floats"
    fitted: "Floats"

    def weighed_down(self, most: int | None = None) -> list[dict[str, Any]]:
        return [
            {
                "row": row,
                "place": self.table.place(row),
                "target": self.y[row],
                "fitted": self.fitted[row],
                "weight": self.model.row_weights_[row],
                "influence": self.model.influence_[row],
            }
            for row in self.model.downweighted_[:most].tolist()
        ]


def regress(
    *tables: str,
    target: str,
    features: Names = None,
    ignore: Names = None,
    id: str | None = None,
    penalty: float = 0.0,
    no_intercept: bool = False,
    out: str | None = None,
    plot: str | None = None,
    report: str | None = None,
    json: bool = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Fit least squares that survives heavy tails, and list the rows it weighed down.

    Parameters
    ----------
    tables
        The table, a folder of Parquet files, several files to join, or - for standard input.
    target
        The column to predict.
    features
        Use only these columns. By default, every numeric one that is not an id or a row counter.
    ignore
        Leave out these columns.
    id
        The column on which several files are joined.
    penalty
        Ridge: add this times the sum of squared coefficients to the mean squared error.
    no_intercept
        Fit through the origin.
    out
        Save the model as JSON, for pacblend predict.
    plot
        Draw each row's influence in this .png, .svg or .pdf file.
    report
        Write the result here as one HTML page, to share.
    json
        Print the result as one JSON object.
    """
    from pacblend._tables import open_table
    from pacblend.linear import RobustLinearRegression

    check_outputs([out, plot, report], tables)
    model = RobustLinearRegression(fit_intercept=not no_intercept, penalty=penalty)
    result = _fit(
        model, open_table(tables, reading, id, target=target), target, features, ignore or []
    )
    if plot is not None:
        from pacblend._report.influence import plot_influence
        from pacblend._views.figure import save_plot

        save_plot(plot, partial(plot_influence, model, label=partial(_line, result.table)))
    if out is not None:
        model.save(out)
    if json:
        say_json(_as_json(result))
    else:
        _say_verdict(result)
        _say_rows(result)
    if report is not None:
        from pacblend._cli.report import write_report
        from pacblend._report.regression_page import regression_page

        line, left_out = partial(_line, result.table), result.left_out
        page = regression_page(model, result.target, result.y, result.fitted, line, left_out)
        write_report(report, page, result.table, seed=None)


def _fit(
    model: "RobustLinearRegression",
    table: "Table",
    target: str,
    features: list[str] | None,
    ignore: list[str],
) -> Regression:
    import numpy as np

    from pacblend._data.roles import Roles, find_roles

    given = Roles(target, tuple(features or ()), ignored=tuple(ignore))
    try:
        roles = find_roles(table, given, "features").require_models(table.name)
    except InputError as error:
        raise InputError(str(error).replace("--models", "--features")) from error
    target = str(roles.target)
    columns = table.read([target, *roles.models])
    y = columns.pop(target).astype(float)
    X = np.array([columns.pop(name) for name in roles.models], dtype=float).T
    fitted = model.fit(X, y).predict(X)
    model.feature_names_in_ = np.array(roles.models, dtype=object)
    left_out = {name: why.replace("--models", "--features") for name, why in roles.reasons.items()}
    return Regression(model, table, target, left_out, y, fitted)


def _line(table: "Table", row: int) -> str:
    return table.place(row).removeprefix(f"{table.name}, ")


def _as_json(result: Regression) -> dict[str, Any]:
    model, names = result.model, result.model.feature_names_in_
    return {
        "target": result.target,
        "rows": len(result.y),
        "rank": model.rank_,
        "penalty": model.penalty,
        "coefficients": dict(zip(names, model.coef_, strict=True)),
        "intercept": model.intercept_,
        "least_squares": {
            "coefficients": dict(zip(names, model.least_squares_coef_, strict=True)),
            "intercept": model.least_squares_intercept_,
        },
        "downweighted": result.weighed_down(),
        "left_out": result.left_out,
        **({"notes": result.table.remarks} if result.table.remarks else {}),
        "theorem": model.theorem_,
    }


def _say_verdict(result: Regression) -> None:
    from pacblend._cli.verdict import say_verdict
    from pacblend.linear._verdict import coefficients, regression_verdict

    verdict, reading = regression_verdict(result.model, result.target), list(result.table.remarks)
    for reason in dict.fromkeys(result.left_out.values()):
        names = [name for name, why in result.left_out.items() if why == reason]
        reading.append(f"Left out {listed(names)}: {reason}.")
    every_term = replace(verdict.recipe, rows=coefficients(result.model), remarks=())
    say_verdict(replace(verdict, recipe=every_term, reading=reading))


def _say_rows(result: Regression) -> None:
    count = len(result.model.downweighted_)
    if not count:
        return
    say()
    say(f"Weighed down {counted(count, 'row')}:")
    say()
    cells = [
        (row["place"], nearest(row["target"], 6), nearest(row["fitted"]), _weight(row["weight"]))
        for row in result.weighed_down(_ROWS_SHOWN)
    ]
    say_table([("place", result.target, "fitted", "weight"), *cells], "<>>>")
    if count > _ROWS_SHOWN:
        say(f"and {count - _ROWS_SHOWN:,} more, which --json lists.", indent=2)


def _weight(weight: float) -> str:
    return f"{min(weight, 0.99):.2f}" if weight else "dropped"
