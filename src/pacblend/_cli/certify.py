"""pacblend certify"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pacblend._cli.flags import (
    MOST,
    OUTPUT,
    ROWS,
    TableFlags,
    TableOptions,
)
from pacblend._cli.output import check_outputs
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._fitting.origin import Origin
    from pacblend._result.result import Result
    from pacblend._tables import Table


def certify(
    *tables: str,
    flags: TableFlags,
    weights: Annotated[str, MOST],
    fresh: Annotated[bool, MOST] = False,
    trust_folds: Annotated[bool, ROWS] = False,
    baseline: Annotated[str | None, MOST] = None,
    out: Annotated[str | None, MOST] = None,
    details: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    reading: Reading = ReadOptions(),  # noqa: B008
) -> None:
    """Certify weights from any tool, on the rows that chose them or on new ones.

    Parameters
    ----------
    tables
        The predictions. Without --fresh, they must include every model that could have been chosen.
    weights
        A JSON or CSV file of names and weights, a saved blend, or what fit --json printed.
    fresh
        These rows played no part in choosing the weights.
    trust_folds
        With --fold: confirm what a certificate for the fold-averaged models assumes. Without this
        flag, the output lists it.
    baseline
        With --fresh, certify the gain over this model.
    out
        Save exactly the predictor that is certified here, as JSON.
    details
        Print every figure, assumption and note.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.blending import deliver, open_inputs, settings_for
    from pacblend._cli.weights_file import read_weights
    from pacblend._data.files import InFiles
    from pacblend._data.inputs import make_dataset
    from pacblend._fitting.given import certify_given
    from pacblend._predictors import Weighted

    check_outputs([out], [*tables, weights])
    given, origin = read_weights(weights, flags.target)
    metric = None
    if origin is not None:
        metric = origin.completing({"loss": flags.loss} if flags.loss else {}).get("metric")
        flags = _as_saved(flags, origin)
    (inputs,) = open_inputs(tables, flags, reading, baseline=baseline)
    table, roles, fitted = inputs.table, inputs.given, None
    if origin is not None and not roles.group and (column := origin.sampling.group):
        roles = replace(roles, group=table.find(column))
    if isinstance(given, dict):
        needed = origin.models if origin is not None and origin.parameters.get("absent") else None
        given, intercept = _matched(given, table, fresh)
    else:
        given, intercept = _respelled(given, table), 0.0
        plain = isinstance(given.predictor, Weighted) and not given.absent
        needed = None if plain else given.schema.columns
        context = given.schema.context if given.predictor.reads_context else ()
        fitted = replace(given.schema, context=context)
    if needed is not None:  # the predictor reads every one of its models, and no other
        if flags.models and set(flags.models) != set(needed):
            raise InputError("This blend needs exactly its own models, so leave out --models.")
        roles = replace(roles, models=tuple(needed))
    inputs = InFiles(table, roles, inputs.baseline)
    settings = settings_for(inputs, flags, metric=metric)
    with inputs.table.located():
        data = make_dataset(
            inputs,
            settings.intent(in_memory="Certifying given weights"),
            trust_folds=trust_folds,
            fitted=fitted,
        )
        result = certify_given(data, settings, given, fresh, intercept, origin=origin)
    deliver([result], flags.delta, out, json, details)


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
            column = name if name in prefixes else table.column(name)
            if column in matched:
                raise InputError(f"The weights name the column {column!r} twice.")
            matched[column] = weight
    return matched, intercept


def _respelled(saved: "Result", table: "Table") -> "Result":
    """The same blend, with its columns named as the table names them."""
    schema = saved.schema
    if not schema.named:
        return saved
    spelling = schema.bind(table, required=False).columns | schema.bind(table, saved.needed).columns
    return replace(saved, schema=schema.renamed(spelling))


def _as_saved(flags: TableOptions, origin: "Origin") -> TableOptions:
    """The flags, with what they leave open taken from the earlier fit."""
    saved = origin.completing(flags.parameters() | ({"loss": flags.loss} if flags.loss else {}))
    classes = saved.get("classes")
    return replace(
        flags,
        loss=saved["loss"],
        range=saved.get("y_range"),
        quantile=saved.get("quantile"),
        smoothing=saved.get("smoothing"),
        classes=None if classes is None else list(classes),
        absent=saved.get("absent"),
    )
