"""pacblend certify"""

from dataclasses import replace
from typing import TYPE_CHECKING

from pacblend._cli.flags import Task, TaskOptions
from pacblend._cli.output import check_outputs
from pacblend._cli.reading import Reading, ReadOptions
from pacblend._errors import InputError

if TYPE_CHECKING:
    from pacblend._cli.loading import Loaded
    from pacblend._estimators.blend_base import Blend


def certify(
    *tables: str,
    task: Task,
    weights: str,
    fresh: bool = False,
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
    baseline
        With --fresh, certify the gain over this model.
    out
        Save exactly the predictor that is certified here, as JSON.
    json
        Print the result as one JSON object.
    """
    from pacblend._cli.loading import Loaded
    from pacblend._cli.result import announce, deliver
    from pacblend._cli.weights_file import read_weights
    from pacblend._estimators.certify import certify_rows

    check_outputs([out], [*tables, weights])
    given, intercept = read_weights(weights), 0.0
    if isinstance(given, dict):
        loaded = Loaded(tables, task, reading)
        announce(loaded)
        given, intercept = _matched(given, loaded, fresh)
    else:
        loaded = Loaded(tables, _as_saved(task, given), reading)
    blend = loaded.blend()
    settings = blend._settings()
    with loaded.table.located():
        rows = loaded.rows(blend, settings, baseline, in_memory="Certifying given weights")
        certify_rows(blend, rows, settings, given, fresh, intercept)
    deliver(blend, loaded, out, json)


def _matched(
    weights: dict[str, float], loaded: "Loaded", fresh: bool
) -> tuple[dict[str, float], float]:
    """The weights under the table's own spelling of each name, and the intercept."""
    matched, intercept = {}, 0.0
    prefixes = {
        column[:k] for column in loaded.table.names for k, c in enumerate(column) if c == ":"
    }
    for name, weight in weights.items():
        if name.lower().strip("()") == "intercept" and name not in loaded.table.names:
            intercept = weight
        elif weight or not fresh:
            own = name if name in prefixes else loaded.table.resolve(name)
            if own in matched:
                raise InputError(f"The weights name the column {own!r} twice.")
            matched[own] = weight
    return matched, intercept


def _as_saved(task: TaskOptions, saved: "Blend") -> TaskOptions:
    """The flags, with what they leave open taken from the saved blend."""
    from pacblend._estimators.certify import predictor_parameters

    own = predictor_parameters(
        saved, task.parameters() | ({"loss": task.loss} if task.loss else {})
    )
    classes = own.get("classes")
    whole = saved.weights_ is None or saved.absent is not None  # such a blend needs its own columns
    return replace(
        task,
        loss=own["loss"],
        range=own.get("y_range"),
        quantile=own.get("quantile"),
        smoothing=own.get("smoothing"),
        classes=None if classes is None else list(classes),
        absent=own.get("absent"),
        models=list(saved._schema.columns) if whole else task.models,
    )
