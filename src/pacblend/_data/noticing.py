"""Signs that a table is not what it was taken for. They are told, and change no fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._data.arrays import is_lazy
from pacblend._data.checks import outside_unit
from pacblend._data.dataset import Noticed
from pacblend._data.guessing import Glimpse, class_separator
from pacblend._data.labels import NULL_SPELLINGS
from pacblend._data.schema import split_class_columns
from pacblend._data.sources import ArraySource, Batch, Source
from pacblend._data.task import Task
from pacblend._errors import warn
from pacblend._spellings import look_alikes
from pacblend._text import listed
from pacblend._types import Array, Floats

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 500, 200_000, 20
_FAR = 2  # times a constant's mean absolute error
_MOST_LABELS = 20


def repeated_ids(columns: Mapping[str, Array]) -> tuple[str, ...]:
    """The doubt to record, if any of these columns of ids has one twice."""
    if not (names := [name for name, own in columns.items() if _repeats(own)]):
        return ()
    return (
        f"The ids in {listed(names)} repeat. Rows that share one are seldom independent, and the "
        "certificate then does not hold: name that column with --group (groups=).",
    )


def _repeats(ids: Array) -> bool:
    if ids.dtype.kind not in "OU":
        own = np.sort(ids)
        return bool((own[1:] == own[:-1]).any())
    texts = ids.tolist() if ids.dtype.kind == "U" else list(map(str, ids.tolist()))
    distinct = set(texts)
    return len(texts) - len(distinct) > sum(texts.count(t) - 1 for t in distinct & NULL_SPELLINGS)


def with_oddities(noticed: Noticed, source: Source, models: Sequence[str]) -> Noticed:
    """What a sample of a regression's rows shows: columns that are no models, or classes."""
    cells, y = _sample(source)
    if len(y) < 2:
        return noticed
    with np.errstate(all="ignore"):  # bad cells are refused later
        reach = _FAR * np.abs(y - np.median(y)).mean()
        far = (np.abs(cells - y[:, None]) > reach).mean(axis=0) > 0.5
        sign = _sign_of_classes(cells, y, models) if len(y) >= _FEWEST_ROWS else None
    if sign is not None:
        warn(sign)
        return replace(noticed, remarks=(*noticed.remarks, sign))
    return replace(noticed, far=tuple(models[j] for j in np.flatnonzero(far).tolist()))


def with_odd_votes(noticed: Noticed, source: Source, task: Task) -> Noticed:
    """Any text can be a vote, so a column of notes or a misspelt label is never refused."""
    cells, y = _sample(source)
    strangers = ~np.isin(cells, y).any(axis=0) & (len(y) >= _FEWEST_ROWS)
    signs = []
    if names := [task.names[j] for j in np.flatnonzero(strangers).tolist()]:
        signs.append(
            f"The labels in {listed(names)} are not the target's. What is no model's votes should "
            "be left out, with --ignore (in Python, drop it from X)."
        )
    if alike := look_alikes(task.labels, "classes"):
        signs.append(alike)
    for sign in signs:
        warn(sign)
    return replace(noticed, remarks=(*noticed.remarks, *signs))


def _sample(source: Source) -> tuple[Floats, Floats]:
    if isinstance(source, ArraySource):
        return _spaced(source.data)
    if not is_lazy(part := source.parts[0]):
        return _of_first_batch(part)
    import dask

    return dask.delayed(_of_first_batch)(part).compute()


def _of_first_batch(part: Any) -> tuple[Floats, Floats]:
    return next(map(_spaced, part()), (np.empty((0, 0)), np.empty(0)))


def _spaced(batch: Batch) -> tuple[Floats, Floats]:
    count = min(len(batch.y), _SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_CELLS // batch.width))
    rows = np.linspace(0, len(batch.y) - 1, count).astype(np.intp)
    return np.asarray(batch.predictions[rows], dtype=np.float64), batch.y[rows]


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
