"""From a table's header to its layout and models, for a file and a frame alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pacblend._columns import Reason, key_reason
from pacblend._data.header import Header
from pacblend._data.labels import label_key
from pacblend._data.roles import Roles, find_roles
from pacblend._data.schema import classification_schema, one_column_each, split_class_columns
from pacblend._errors import InputError
from pacblend._missing import MISSING_LABELS, is_missing_number
from pacblend._online import keying, nixtla
from pacblend._online.keying import KeyCells
from pacblend._online.layout import Layout
from pacblend._online.models import Models, band_columns, stems, term_columns, with_bands
from pacblend._online.state import OnlineState
from pacblend._tables.choosing import follows
from pacblend._tables.numbers import is_meant_as_number
from pacblend._text import counted, listed

PREDICTION = "prediction"
FOR_PROBABILITIES = ("brier", "log")
UNTRACKED = "not among the models that have been tracked"
BESIDE_OUTCOMES = "this is a table of outcomes; --models names any that are forecasts"
_ODD_BAND = "a band that the other models lack, or one of too few"
_NAMED = ("target", "time", "due", "level", "weight", "id", "horizon")


@dataclass(frozen=True)
class TableColumns:
    """A table's columns, in its spelling. It has only outcomes if there are no models."""

    layout: Layout
    models: Models = field(default_factory=Models)
    baseline: Sequence[str] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # with a `Reason`, or other words
    remarks: Sequence[str] = ()
    assumed: Sequence[str] = ()  # what was taken from the table in place of a flag
    delay: int = 1  # these two are settled by the first table
    loss: str | None = None


def first_columns(
    table: Any,
    cells: KeyCells,
    layout: Layout,
    loss: str | None,
    delay: int | None,
    elsewhere: Collection[str] = (),
    y: Any = None,
) -> TableColumns:
    """Of a new blend's first table. The roles named in ``elsewhere`` need not be in it."""
    header, remarks, assumed = Header.of(table), [], []
    if (known := nixtla.recognised(layout, header)) != layout:
        remarks.append(f"Read as a Nixtla frame: {known.time!r} makes the rounds.")
    layout = _spelt(known, header, lambda name: name not in elsewhere)
    layout.check()
    roles = _roles(header, layout, (), loss == "pinball", y)
    keying.refuse_unused_dates(layout, roles, header.name)
    if not layout.long:
        roles.require_models(header.name)
    keyed = keying.with_keys(layout, roles, header, cells)
    if keyed.keys != layout.keys:
        found = [name for name in keyed.keys if name not in layout.keys]
        assumed.append(f"Took {listed(found)} to tell the rows apart.")
    horizons = [name for name in header.names if _is_horizon(name, layout, roles)]
    # A frame of forecasts alone, with its outcomes and keys passed beside it, is like an array.
    like_an_array = y is not None and not horizons and set(keyed.keys) <= set(elsewhere)
    if delay is None and layout.due is None and not like_an_array:
        keyed, delay = keying.implied_delay(keyed, horizons, cells)
        wait = counted(delay, "round")
        assumed.append(f"Going by {keyed.horizon!r}, outcomes are used after {wait}; see --delay.")
    if loss is None and (layout.classes or _has_labels(header, layout, roles)):
        loss = "brier"
    if loss in FOR_PROBABILITIES:
        seen = cells.distinct(layout.target) if y is not None or header.find(layout.target) else []
        names = list(layout.long[1:] or roles.models)
        keyed = replace(keyed, classes=classes_of(names, (0, len(names)), seen, layout.classes))
    columns = _columns(header, keyed, roles, {}, ())
    return replace(
        columns, remarks=remarks, assumed=assumed, delay=1 if delay is None else delay, loss=loss
    )


def later_columns(
    table: Any,
    cells: KeyCells,
    layout: Layout,
    state: OnlineState,
    tracked: Sequence[str],
    predicting: bool = False,
    elsewhere: Collection[str] = (),
) -> TableColumns:
    """Of any other table, which may lack forecasts or outcomes. ``tracked`` are the models."""
    header, timed = Header.of(table), state.settings.timed
    dates = [layout.due or layout.time] if timed else []
    needed = [layout.due] if predicting else [*layout.series, *dates]
    layout = _spelt(layout, header, lambda name: name in needed and name not in elsewhere)
    wanted = [*tracked, *(f"{model}:{label}" for model in tracked for label in layout.classes)]
    known = one_column_each(wanted, 0).bind(table, required=False).columns if wanted else {}
    roles = _roles(header, layout, known.values(), bool(state.settings.scoring.levels))
    if not timed:
        layout = replace(layout, time=_among(layout.time, header, elsewhere))
        layout = replace(layout, id=_among(layout.id, header, elsewhere))
        layout = layout if layout.time or predicting else keying.with_id(layout, roles, cells)
    new = [name for name in roles.models if name not in known.values()]
    if predicting:
        roles = _without(roles, new, UNTRACKED)
    elif not (known or layout.models) and _has_only_outcomes(header, layout, new, state):
        roles = _without(roles, new, BESIDE_OUTCOMES)
    else:
        written = [name for name in new if name.removeprefix("blend_") == PREDICTION]
        roles = _without(roles, written, "the blend's forecast")
    renamed = {column: name for name, column in known.items()}
    columns = _columns(header, layout, roles, renamed, state.band_levels)
    if not columns.models.names:
        if predicting:
            raise InputError(f"{header.name} has no columns of {listed(tracked)}.")
        if _among(layout.target, header, elsewhere) is None:
            raise InputError(
                f"{header.name} has neither forecasts nor the target {layout.target!r}."
            )
    elif not predicting:
        keying.refuse_unused_dates(layout, roles, header.name)
        _check_horizon(layout, header, cells, state.settings.delay)
    return columns


def classes_of(
    names: list[str] | None, shape: Sequence[int], seen: Sequence[str], given: Sequence[str] = ()
) -> tuple[str, ...]:
    """In the order of an array's last axis, and for one probability with its class last."""
    labels = [label for label in seen if label in given or label not in MISSING_LABELS]
    keys = np.array(list(dict.fromkeys(map(label_key, labels))), str)
    whole = all(key.lstrip("-").isdecimal() for key in keys)
    distinct = np.unique(keys.astype(int) if whole else keys)
    classes = classification_schema(names, shape, distinct, list(given) or None, False).classes
    assert classes is not None
    return tuple(map(label_key, classes))


def predicts(header: Header, target: str) -> bool:
    """Whether a table has no outcomes yet, or a column that follows them as a forecast would."""
    if (found := header.find(target)) is None or not _is_filled(header, found):
        return True
    others = (cells for name, cells in header.first_cells.items() if name != found)
    return any(follows(cells, [header.first_cells[found]]) for cells in others)


def _among(name: str | None, header: Header, elsewhere: Collection[str] = ()) -> str | None:
    return name if name in header.names or name in elsewhere else None


def _spelt(layout: Layout, header: Header, required: Callable[[str], bool]) -> Layout:
    """With the table's spelling of each name that it has."""

    def spelt(name: str) -> str:
        return header.column(name) if required(name) or header.find(name) else name

    named: dict[str, Any] = {role: getattr(layout, role) for role in _NAMED}
    named = {role: spelt(name) for role, name in named.items() if name is not None}
    named |= {role: tuple(map(spelt, getattr(layout, role))) for role in ("series", "long")}
    chosen = [*layout.models, *layout.ignored, *filter(None, [layout.baseline])]
    for name in filter(required, () if layout.long else chosen):
        header.columns_of(name)
    return replace(layout, **named)


def _has_model(header: Header, name: str) -> bool:
    return bool(header.find(name)) or any(column.startswith(f"{name}:") for column in header.names)


def _roles(
    header: Header, layout: Layout, known: Collection[str], quantiles: bool, y: Any = None
) -> Roles:
    """Those of the layout's roles that the table has, and the part of every other column."""
    named: dict[str, Any] = {role: _among(getattr(layout, role), header) for role in _NAMED}
    named["horizon"] = None  # it may also be a series
    models, ignored = (
        tuple(name for name in names if _has_model(header, name))
        for names in (() if layout.long else layout.models, layout.ignored)
    )
    series, long = (
        tuple(n for n in names if n in header.names) for names in (layout.series, layout.long)
    )
    given = Roles(**named, series=series, others=long, ignored=ignored)
    if models or (layout.models and not layout.long):
        given = replace(given, models=tuple(dict.fromkeys([*models, *known])))
    y = None if given.target else y
    roles = find_roles(header, given, "quantiles" if quantiles else "numbers", known, y)
    unnamed = layout.long or (layout.models and not given.models)
    return _without(roles, roles.models, Reason.UNNAMED) if unnamed else roles


def _without(roles: Roles, names: Collection[str], why: Any) -> Roles:
    models = tuple(name for name in roles.models if name not in names)
    return replace(roles, models=models, left_out=roles.left_out | dict.fromkeys(names, why))


def _columns(
    header: Header, layout: Layout, roles: Roles, renamed: dict[str, str], levels: tuple[float, ...]
) -> TableColumns:
    """``renamed`` has the state's name for each column that it knows."""
    left_out: dict[str, str] = {n: why for n, why in roles.left_out.items() if n not in layout.keys}
    if layout.long:
        whole = set(layout.long) <= set(header.names)
        return TableColumns(
            layout, Models({layout.long[1]: [layout.long[1]]} if whole else {}), (), left_out
        )
    bands = band_columns(
        [*roles.models, *(n for n, why in left_out.items() if why != Reason.IGNORED)]
    )
    in_bands = {name for columns in bands.values() for name in columns.values()}
    points = term_columns([name for name in roles.models if name not in in_bands], layout.classes)
    dropped = stems([name for name in left_out if name not in in_bands]) - stems(points)
    wanted = stems(points) if layout.models or (renamed and not points) else set(bands) - dropped
    bands = {model: columns for model, columns in bands.items() if model in wanted and points}
    points = {renamed.get(model, model): columns for model, columns in points.items()}
    models = with_bands(points, bands, levels)
    unused = [name for name in roles.models if name not in in_bands and ":" not in name]
    left_out |= dict.fromkeys(unused, "not named as a class's probability is")
    left_out |= {name: _ODD_BAND for columns in bands.values() for name in columns.values()}
    used, baseline = set(models.columns), []
    if points and layout.baseline is not None and _has_model(header, layout.baseline):
        baseline, *_ = term_columns(header.columns_of(layout.baseline), layout.classes).values()
    return TableColumns(
        layout, models, baseline, {n: why for n, why in left_out.items() if n not in used}
    )


def _is_horizon(name: str, layout: Layout, roles: Roles) -> bool:
    if name in layout.series:
        return key_reason(name) is Reason.HORIZON
    return roles.left_out.get(name) is Reason.HORIZON


def _check_horizon(layout: Layout, header: Header, cells: KeyCells, delay: int) -> None:
    if layout.horizon is None or layout.horizon not in header.names:
        return
    if (longest := keying.longest_horizon(layout.horizon, cells)) > delay:
        raise InputError(
            f"{header.name}: {layout.horizon!r} now reaches {longest:,} rounds ahead, and the "
            f"blend waits only {delay:,} for outcomes. Start anew."
        )


def _is_filled(header: Header, name: str) -> bool:
    return not all(map(is_missing_number, header.first_cells[name]))


def _has_labels(header: Header, layout: Layout, roles: Roles) -> bool:
    """Whether the outcomes are words, or the columns are named for classes."""
    cells = header.first_cells.get(layout.target, ())
    present = [cell for cell in cells if not is_missing_number(cell)]
    if present and not any(map(is_meant_as_number, present)):
        return True
    by_model = split_class_columns(roles.models) or {}
    return bool(by_model) and all(set(map(label_key, present)) <= set(c) for c in by_model.values())


def _has_only_outcomes(header: Header, layout: Layout, new: list[str], state: OnlineState) -> bool:
    """Whether columns that are none of the known models are prices and the like, not new models."""
    if layout.target not in header.names or not _is_filled(header, layout.target):
        return False
    has_cutoff = layout.due is not None and layout.time in header.names
    target, starting = [header.first_cells[layout.target]], not state.points.rounds
    if has_cutoff and starting:
        return False
    may_forecast = has_cutoff or (starting and layout.due is None)
    return not (may_forecast and any(follows(header.first_cells[name], target) for name in new))
