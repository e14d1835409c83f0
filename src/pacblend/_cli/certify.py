"""pacblend certify"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pacblend._cli.flags import TableFlags, TableOptions
from pacblend._cli.output import check_outputs
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._result.result import Result
    from pacblend._tables import Table


def certify(
    *tables: str,
    flags: TableFlags,
    weights: str,
    fresh: bool = False,
    trust_folds: bool = False,
    baseline: str | None = None,
    out: str | None = None,
    json: bool = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Certify weights from any tool, on the rows that chose them or on new ones.

    Parameters
    ----------
    tables
        The predictions. Without --fresh, they must include every model that could have been chosen.
    weights
        A JSON or CSV file of names and weights, or a saved blend.
    fresh
        These rows played no part in choosing the weights.
    trust_folds
        With --fold: confirm what a certificate for the fold-averaged models assumes. Without this
        flag, the output lists it.
    baseline
        With --fresh, certify the gain over this model.
    out
        Save exactly the predictor that is certified here, as JSON.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.blending import deliver, open_supply, settings_for
    from pacblend._cli.weights_file import read_weights
    from pacblend._data.door import admit
    from pacblend._fitting.given import certify_given
    from pacblend._result.result import result_of

    check_outputs([out], [*tables, weights])
    given: Any = read_weights(weights)
    if not isinstance(given, dict):
        given = result_of(given)
        flags = _as_saved(flags, given)
    supply = open_supply(tables, flags, reading, baseline=baseline)
    settings, intercept = settings_for(supply, flags), 0.0
    if isinstance(given, dict):
        given, intercept = _matched(given, supply.table, fresh)
    with supply.table.located():
        data = admit(
            supply, settings.intent(in_memory="Certifying given weights"), trust_folds=trust_folds
        )
        result = certify_given(data, settings, given, fresh, intercept)
    deliver(result, out, json)


def _matched(
    weights: dict[str, float], table: "Table", fresh: bool
) -> tuple[dict[str, float], float]:
    """The weights under the table's own spelling of each name, and the intercept."""
    matched, intercept = {}, 0.0
    prefixes = {column[:k] for column in table.names for k, c in enumerate(column) if c == ":"}
    for name, weight in weights.items():
        if name.lower().strip("()") == "intercept" and name not in table.names:
            intercept = weight
        elif weight or not fresh:
            own = name if name in prefixes else table.resolve(name)
            if own in matched:
                raise InputError(f"The weights name the column {own!r} twice.")
            matched[own] = weight
    return matched, intercept


def _as_saved(flags: TableOptions, saved: "Result") -> TableOptions:
    """The flags, with what they leave open taken from the saved blend."""
    from pacblend._fitting.given import predictor_parameters

    own = predictor_parameters(
        saved, flags.parameters() | ({"loss": flags.loss} if flags.loss else {})
    )
    classes = own.get("classes")
    whole = not saved.weighted or saved.absent  # such a blend needs its own columns
    return replace(
        flags,
        loss=own["loss"],
        range=own.get("y_range"),
        quantile=own.get("quantile"),
        smoothing=own.get("smoothing"),
        classes=None if classes is None else list(classes),
        absent=own.get("absent"),
        models=list(saved.schema.columns) if whole else flags.models,
    )
