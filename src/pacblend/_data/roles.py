"""Each column's part in a table. Every command and every estimator finds them here."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pacblend._columns import Reason
from pacblend._data.header import Header, first_cells
from pacblend._errors import InputError, warn
from pacblend._text import listed

if TYPE_CHECKING:
    from pacblend._tables.choosing import Holds

_SINGLE = ("target", "id", "group", "fold", "time", "due", "horizon", "weight", "level")
_SEVERAL = ("series", "context", "others")
_BY_WHOLE_NUMBERS = (Reason.CODES, Reason.COUNTER, Reason.INCREASING)


@dataclass(frozen=True)
class Roles:
    """Names of columns. The user or a layout fills in some, and `find_roles` the rest."""

    target: str | None = None
    models: tuple[str, ...] = ()  # their columns, or a regression's features
    id: str | None = None
    group: str | None = None
    fold: str | None = None
    time: str | None = None  # when a prediction was made
    due: str | None = None  # when its outcome becomes known
    horizon: str | None = None
    series: tuple[str, ...] = ()
    weight: str | None = None
    level: str | None = None  # of a quantile, in a long table
    context: tuple[str, ...] = ()  # what the weights may depend on
    others: tuple[str, ...] = ()  # in use in some other way, as a further target is
    ignored: tuple[str, ...] = ()
    left_out: dict[str, Reason] = field(default_factory=dict)  # every column without a role
    named: bool = False  # whether the user listed the models

    @property
    def reserved(self) -> list[str]:
        """The columns with a role that rules out being a model."""
        single = [getattr(self, role) for role in _SINGLE if role != "id"]
        several = [name for role in _SEVERAL for name in getattr(self, role)]
        return [name for name in (*single, *several) if name is not None]

    @property
    def reasons(self) -> dict[str, str]:
        """``left_out``, in words. If the models were listed, that is reason enough."""
        return {
            name: str(Reason.UNNAMED if self.named and reason != Reason.IGNORED else reason)
            for name, reason in self.left_out.items()
        }

    def having(self, *reasons: Reason) -> list[str]:
        """The columns that are left out for one of these reasons."""
        return [name for name, reason in self.left_out.items() if reason in reasons]

    def require_models(self, table: str, flag: str | None = "--models") -> "Roles":
        """Refuse if there are none. ``flag`` is the way to name them, if there is one."""
        if self.models:
            return self
        why = _with_reasons(self.reasons)
        besides = f" besides {listed(self.reserved)}" if self.reserved else ""
        how = f" {flag} names the columns to use." if flag else ""
        hint = f" Left out: {why}.{how}" if why else ""
        raise InputError(f"{table} has no columns to use{besides}.{hint}")


def find_roles(
    table: Any,
    given: Roles,
    holds: "Holds" = "numbers",
    known: Collection[str] = (),
    y: Any = None,
) -> Roles:
    """The roles in a `Table` or a frame, under its own spelling of the names that are ``given``.

    The ``known`` columns are models whatever they look like, unless they are ignored. ``y`` holds
    the targets if the table does not.
    """
    from pacblend._tables.choosing import non_models

    header = Header.of(table)
    roles = spelled_roles(given, header)
    taken = set(roles.reserved)
    free = [name for name in header.names if name not in taken]
    left_out = dict.fromkeys(set(free) - set(roles.models or free), Reason.UNNAMED)
    targets = [header.first_cells[name] for name in (roles.target, *roles.others) if name]
    if y is not None:
        targets.insert(0, first_cells(y, len(header.names)))
    # Even beside named models, an id or a date tells how the rows were drawn.
    guessed = non_models(header, taken, {roles.id, *header.keys}, targets, holds)
    # Ranks or counts in a model's own file may look like codes or ids.
    in_files = [name for name in header.model_files if guessed.get(name) in _BY_WHOLE_NUMBERS]
    chosen = {*roles.models, *known, *in_files}
    left_out |= {name: reason for name, reason in guessed.items() if name not in chosen}
    left_out |= dict.fromkeys(roles.ignored, Reason.IGNORED)
    models = tuple(name for name in roles.models or free if name not in left_out)
    in_order = {name: left_out[name] for name in free if name in left_out}
    return replace(roles, models=models, left_out=in_order, named=bool(roles.models))


def warn_of_left_out(reasons: Mapping[str, str]) -> None:
    """In Python, where no verdict lists them."""
    if reasons:
        warn(f"Left out {_with_reasons(reasons)}.")


def _with_reasons(reasons: Mapping[str, str]) -> str:
    shown = "; ".join(f"{name!r} ({why})" for name, why in list(reasons.items())[:6])
    return shown + f"; and {len(reasons) - 6:,} more" * (len(reasons) > 6)


def spelled_roles(given: Roles, header: Header) -> Roles:
    """The same roles under the table's names. An unknown name, or a clash, is refused."""

    def columns(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for name in names for column in header.columns_of(name)))

    named = {role: getattr(given, role) for role in _SINGLE}
    found: dict[str, Any] = {
        r: header.column(name) for r, name in named.items() if name is not None
    }
    found |= {role: columns(getattr(given, role)) for role in (*_SEVERAL, "models", "ignored")}
    _refuse_clashes(roles := replace(given, **found), header.name)
    return roles


def _refuse_clashes(roles: Roles, table: str) -> None:
    """Context may also be a group, a series or a time, since reading it changes no other role."""
    names = replace(roles, context=()).reserved
    twice = {name for name in names if names.count(name) > 1}
    twice |= {name for name in roles.context if name in (roles.target, *roles.others)}
    if twice:
        raise InputError(f"{table}: {listed(sorted(twice))} cannot have two roles at once.")
    if clash := set(roles.reserved) & set(roles.models) - set(roles.ignored):
        raise InputError(f"{listed(sorted(clash))} has another role, so it cannot be in --models.")
