"""Finding a fitted model's columns in a table of new rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pacblend._data.arrays import column_names, is_numbered, with_text_names
from pacblend._data.header import FRAME, Header, is_frame
from pacblend._data.roles import Roles, find_roles
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._text import counted, listed

if TYPE_CHECKING:
    from pacblend._data.schema import Schema

_BY_POSITION = "The fit saw columns without names, so they are matched by position."


@dataclass(frozen=True)
class Binding:
    columns: dict[str, str]  # the table's name for each wanted column, in the schema's order
    models: tuple[str, ...] = ()  # all the table's columns of predictions, if matched by position
    remarks: tuple[str, ...] = ()


def bind(
    schema: "Schema", table: Any, wanted: Sequence[str], reserved: Sequence[str], required: bool
) -> Binding:
    """By name if both sides have names, and else by position."""
    names = (column_names(with_text_names(table)) or []) if is_frame(table) else table.names
    counting = is_numbered(table) if is_frame(table) else bool(table.source.nameless)
    if set(wanted) <= set(names) and (schema.named or is_frame(table) or not counting):
        return Binding({name: name for name in wanted})
    header = Header.of(table)
    if schema.named and not (counting and is_frame(table)):
        return Binding(_by_name(header, wanted, schema.columns, required))
    present = list(names) if counting else _predictions(schema, table, header, reserved)
    if len(present) != len(schema.columns):
        raise wrong_width(schema, header.name, len(present))
    by_name = dict(zip(schema.columns, present, strict=True))
    return Binding({name: by_name[name] for name in wanted}, tuple(present), (_BY_POSITION,))


def wrong_width(schema: "Schema", table: str, columns: int) -> InputError:
    if table != FRAME:
        return InputError(
            f"The fit saw {len(schema.columns):,} columns without names, and {table} has "
            f"{columns:,}. Give just those, in order, or name them x0, x1 and so on."
        )
    return InputError(  # it begins as scikit-learn's checks ask
        f"X has {columns} features, but {schema.estimator} is expecting {len(schema.columns)} "
        f"features as input: the predictions of {counted(len(schema.models), 'model')}, in the "
        "order that fit saw."
    )


def _predictions(
    schema: "Schema", table: Any, header: Header, reserved: Sequence[str]
) -> list[str]:
    """The columns that stand for those of a fit that saw no names."""
    numbers = list(map(str, range(len(schema.columns))))
    if is_frame(table):
        named_by_text = column_names(table) is not None
        if schema.numbered and (not named_by_text or set(header.names) >= set(numbers)):
            return numbers
        if not named_by_text and set(header.names) == set(numbers):
            raise InputError(
                f"The columns are numbered {listed(header.names)}, out of order, and the fit saw "
                "no names. Put them in the order that fit saw, and pass an array."
            )
        if len(header.names) == len(numbers) and not (reserved or schema.context):
            return list(header.names)
    context = [name for variable in schema.context if (name := header.find(variable.name))]
    given = Roles(others=tuple(dict.fromkeys([*reserved, *context])))
    return list(find_roles(header, given, "labels" if schema.votes else "quantiles").models)


def _by_name(
    header: Header, wanted: Sequence[str], known: Collection[str], required: bool
) -> dict[str, str]:
    """Case, spaces and underscores may differ, and what was oof_lgbm may be test_lgbm now."""
    found = {name: header.find(name) for name in wanted}
    if not all(found.values()):
        others = _by_model(header, known)
        found = {
            name: match or _only(others.get(_model_key(name))) for name, match in found.items()
        }
    if required and (absent := [name for name, match in found.items() if match is None]):
        raise _missing(header, absent)
    models: dict[str, str] = {}
    for name, match in found.items():
        if match is None:
            continue
        if paths := header.rivals.get(match):
            raise InputError(f"The model {name!r} could be in {listed(paths)}. Give only its own.")
        if (other := models.setdefault(header.column(match), name)) != name:
            raise InputError(f"{header.name}: {match!r} could be the model {other!r} or {name!r}.")
    return {name: column for column, name in models.items()}


def _missing(header: Header, names: Sequence[str]) -> InputError:
    from pacblend._tables.names import not_found

    if header.name == FRAME:
        return InputError(f"The predictions lack {counted(len(names), 'column')}: {listed(names)}.")
    name = names[0]
    if header.originals or header.nameless:
        return InputError(
            f"The saved model needs {name!r}, and no file gives it. There is only "
            f"{listed(header.names, 12)}, from {header.name}."
        )
    cause = not_found(header.name, "column", name, header.names)
    return InputError(f"A column that the saved model needs is missing. {cause}")


def _model_key(name: str) -> str:
    from pacblend._tables.file_names import without_role

    model, colon, label = name.partition(":")
    return folded(without_role(model) or model) + colon + label


def _by_model(header: Header, known: Collection[str]) -> dict[str, dict[str, str]]:
    """The columns that are none of the ``known``, each with a name for it, by their model."""
    taken = {header.column(match) for name in known if (match := header.find(name))}
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for name in (*header.names, *header.aliases):
        if header.column(name) not in taken:
            by_key[_model_key(name)].setdefault(header.column(name), name)
    return by_key


def _only(names: dict[str, str] | None) -> str | None:
    return next(iter(names.values())) if names and len(names) == 1 else None
