"""What a sample of the rows shows: scores, ranks, rows in time, and signs of a mistake."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pacblend._data.arrays import is_lazy
from pacblend._data.checks import outside_unit
from pacblend._data.dataset import Dataset
from pacblend._data.dependence import dated_obstacle, ranks_obstacle
from pacblend._data.guessing import Glimpse, class_separator
from pacblend._data.schema import split_class_columns
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._errors import InputError, warn
from pacblend._spellings import look_alikes
from pacblend._text import listed
from pacblend._types import Floats

if TYPE_CHECKING:
    from pacblend._data.inputs import Input, Intent

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 500, 200_000, 20
_DATED_CELLS = 2_000_000
_FAR = 2  # times a constant's mean absolute error
_MOST_LABELS = 20
_SCORES = 0.02  # of a column's values; fewer outside [0, 1] are faulty probabilities


def inspected(data: Dataset, inputs: "Input", intent: "Intent", grouped: bool) -> Dataset:
    """The table with what its sample shows. Bad cells are passed over here, and refused later."""
    schema, roles = data.schema, inputs.roles(intent.holds)
    cells, y = spaced_rows(data.source)
    if len(y) < 2:
        return data
    obstacle = None
    with np.errstate(all="ignore"):
        if schema.classes is None:
            data = _with_oddities(data, cells, y)
        elif schema.votes:
            data = _with_odd_votes(data, cells, y)
        elif schema.class_axis:
            _check_class_order(schema.class_axis, schema.models, cells, y)
        else:
            if intent.corrects and not intent.absent:
                data = _with_scores(data, cells, inputs.named_models(roles))
            obstacle = ranks_obstacle(data, cells)
        in_doubt = data.sampling.kind in ("independent", "folds") and not schema.votes
        dates = inputs.dates(roles) if in_doubt and not grouped else []
        for name in dates[:3]:
            rows = _sample(data.source, _leading)
            obstacle = obstacle or dated_obstacle(name, inputs.first_rows(name), *rows)
    return replace(data, sampling=replace(data.sampling, obstacle=obstacle))


def _remarking(data: Dataset, signs: Sequence[str]) -> Dataset:
    for sign in signs:
        warn(sign)
    return replace(data, noticed=replace(data.noticed, remarks=(*data.noticed.remarks, *signs)))


def _with_oddities(data: Dataset, cells: Floats, y: Floats) -> Dataset:
    """Of a regression: columns that are no models, or targets that are classes."""
    models = data.schema.models
    if len(y) >= _FEWEST_ROWS and (sign := _sign_of_classes(cells, y, models)):
        return _remarking(data, [sign])
    reach = _FAR * np.abs(y - np.median(y)).mean()
    far = np.flatnonzero((np.abs(cells - y[:, None]) > reach).mean(axis=0) > 0.5)
    return replace(data, noticed=replace(data.noticed, far=tuple(models[j] for j in far.tolist())))


def _with_odd_votes(data: Dataset, cells: Floats, y: Floats) -> Dataset:
    """Any text can be a vote, so a column of notes or a misspelt label is never refused."""
    strangers = ~np.isin(cells, y).any(axis=0) & (len(y) >= _FEWEST_ROWS)
    signs = []
    if names := [data.task.names[j] for j in np.flatnonzero(strangers).tolist()]:
        signs.append(
            f"The labels in {listed(names)} are not the target's. What is no model's votes should "
            "be left out, with --ignore (in Python, drop it from X)."
        )
    if alike := look_alikes(data.task.labels, "classes"):
        signs.append(alike)
    return _remarking(data, signs)


def _with_scores(data: Dataset, cells: Floats, named: Sequence[str] | None) -> Dataset:
    """This only lifts a refusal. Each stage decides from its own rows what to calibrate."""
    schema = data.schema
    outside = (np.isfinite(cells) & outside_unit(cells)).sum(axis=0)
    found = np.flatnonzero(outside > max(1, _SCORES * len(cells))).tolist()
    scores = tuple(j for j in found if named is None or schema.columns[j] in named)
    if not scores or schema.per_model > 1:
        return data
    if data.task.baseline in scores:
        raise InputError(
            f"The baseline {data.task.baseline_name!r} gives scores outside [0, 1], so it has no "
            f"{data.task.loss.measure} to beat. Name a model that gives probabilities."
        )
    said = f"{listed(schema.models[j] for j in scores)} gives scores, which are calibrated."
    return replace(
        data,
        schema=replace(schema, scores=scores),
        task=replace(data.task, scores=scores),
        noticed=replace(data.noticed, remarks=(*data.noticed.remarks, said)),
    )


def _check_class_order(
    classes: Sequence[str], models: Sequence[str], cube: Floats, y: Floats
) -> None:
    """Labels 0 to 11 sort in one way as numbers and in another as text, and arrays do not say."""
    are_numbers = all(re.fullmatch(r"-?\d+", label) for label in classes)
    if not are_numbers or sorted(classes) == sorted(classes, key=int):
        return
    for order in sorted(classes), sorted(classes, key=int):
        places = np.array([order.index(label) for label in classes])[y.astype(np.intp)]
        moved = np.flatnonzero(places != y)
        if len(moved) < _FEWEST_ROWS // 2:
            continue
        lead = cube[moved, :, places[moved]] - cube[moved, :, y[moved].astype(np.intp)]
        clear = lead.mean(axis=0) > 4 * lead.std(axis=0) / np.sqrt(len(moved))
        if names := [models[j] for j in np.flatnonzero(clear).tolist()]:
            raise InputError(
                f"The probabilities of {listed(names)} fit the target far better with the classes "
                f"in another order. If that is theirs, say so: --classes {' '.join(order)} "
                "(classes=). All the models must have the same order."
            )


def spaced_rows(source: Source) -> tuple[Floats, Floats]:
    """The predictions and targets of a few hundred rows."""
    return _sample(source, _spaced)


def _sample(source: Source, pick: Any) -> tuple[Floats, Floats]:
    """The predictions and targets of the rows that ``pick`` takes from the first batch."""
    if isinstance(source, ArraySource):
        return _picked(lambda: [source.data], pick)
    if not is_lazy(part := source.parts[0]):
        return _picked(part, pick)
    import dask

    return dask.delayed(_picked)(part, pick).compute()  # type: ignore[no-any-return]


def _picked(part: Any, pick: Any) -> tuple[Floats, Floats]:
    for batch in part():
        rows = pick(batch)
        return np.asarray(batch.predictions[rows], dtype=np.float64), batch.y[rows]
    return np.empty((0, 0)), np.empty(0)


def _spaced(batch: Batch) -> Any:
    count = min(len(batch.y), _SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_CELLS // batch.width))
    return np.linspace(0, len(batch.y) - 1, count).astype(np.intp)


def _leading(batch: Batch) -> Any:
    return slice(min(50_000, max(_SAMPLE_ROWS, _DATED_CELLS // batch.width)))


def _sign_of_classes(cells: Floats, y: Floats, models: Sequence[str]) -> str | None:
    labels, cast = np.unique(y), cells[np.isfinite(cells)]
    if (labels % 1).any() or not 2 <= len(labels) <= _MOST_LABELS or not cast.size:
        return None
    separator = class_separator(models, lambda: Glimpse(models, y, y, cells))
    per_class = separator != ":" or (split_class_columns(models) and not outside_unit(cast).any())
    loss, shown = "brier", ", ".join(f"{label:.15g}" for label in labels)
    if per_class:
        seen = "the columns look like each model's probability of each class"
    elif labels.tolist() == [0, 1]:  # the squared error is then the Brier score
        return None
    elif np.isin(cast, labels).all():
        seen, loss = "the predictions are those same numbers, as votes would be", "vote"
    elif len(labels) == 2 and not outside_unit(cast).any():
        seen = "the predictions lie in [0, 1], as probabilities would"
    else:
        return None
    return (
        f"This is a regression, but the target looks like the labels {shown}, and {seen}. If they "
        f"are classes, use --loss {loss} (BlendClassifier with loss={loss!r})."
    )
