"""What a row can carry besides its predictions and target: a group, a fold and a weight."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pacblend._columns import Reason
from pacblend._data.arrays import gather_groups, group_codes, is_missing, numbers
from pacblend._data.checks import refuse_bad_cells
from pacblend._data.dataset import Dataset
from pacblend._data.roles import Roles
from pacblend._data.schema import label_key
from pacblend._errors import InputError, RowError
from pacblend._spellings import alike_key, look_alikes, spelt_alike
from pacblend._text import counted, listed
from pacblend._types import Array, Floats

GROUPS, FOLDS, WEIGHTS = "groups", "folds", "sample_weight"
MOST_FOLDS = 100
_OOF = re.compile(r"(?i:(?<![a-z])(oofs?|out.?of.?fold)(?![a-z]))|(?<=[a-z])(Oof|OOF)(?![a-z])")


def with_per_row(data: Dataset, given: Mapping[str, Array], columns: Mapping[str, str]) -> Dataset:
    """With any weights and folds. ``columns`` names where each came from, for messages."""
    if WEIGHTS in given:
        weights = checked_weights(given[WEIGHTS], columns.get(WEIGHTS, WEIGHTS))
        sampling = replace(data.sampling, weighted=True)
        data = replace(data.with_rows(replace(data.rows, weights=weights)), sampling=sampling)
    if FOLDS in given:
        data = _with_folds(data, given[FOLDS], columns.get(FOLDS, FOLDS))
    return data


def checked_weights(values: Array, name: str = WEIGHTS) -> Floats:
    weights = numbers(values, f"The weights in {name!r}")
    if (bad := ~((weights >= 0) & (weights < 1e100))).any():
        row = int(bad.argmax())
        cause = (
            f"the weight {weights[row]:g} is negative, missing or too large. It affects "
            f"{counted(int(bad.sum()), 'row')}."
        )
        raise RowError(cause, row, name)
    if not weights.any():
        raise InputError(f"The weights in {name!r} are all zero, so no row counts.")
    return weights


def _with_folds(data: Dataset, labels: Array, name: str) -> Dataset:
    if (missing := is_missing(labels)).any():
        cause = f"the fold is missing. It affects {counted(int(missing.sum()), 'row')}."
        raise RowError(cause, int(missing.argmax()), name)
    labels = labels.astype(str) if labels.dtype == object else labels
    spelled = np.unique(labels)
    if len(spelled) > MOST_FOLDS:
        raise InputError(
            f"{name!r} has {len(spelled):,} distinct values, and there can be at most {MOST_FOLDS} "
            "folds. For customers or the like, use --group (groups=)."
        )
    keys = list(map(label_key, spelled))
    folds = sorted(set(keys), key=lambda key: (len(key), key))
    if len(folds) < 2:
        raise InputError(
            f"{name!r} holds only the fold {listed(folds)}. Give the rows of every fold or, if no "
            "model was trained on these, treat them as held out: --ignore the column."
        )
    codes = np.array([folds.index(key) for key in keys], dtype=np.uint8)[
        spelled.searchsorted(labels)
    ]
    sampling = replace(data.sampling, out_of_fold=True, folds=tuple(folds))
    if alike := look_alikes(folds, "folds"):  # a fold that is counted twice voids a certificate
        raise InputError(f"In {name!r}, {alike}")
    return replace(data.with_rows(replace(data.rows, folds=codes)), sampling=sampling)


def with_groups(data: Dataset, groups: Array | None) -> Dataset:
    """With each group's rows side by side."""
    if groups is None:
        return data
    order, sizes = gather_groups(groups)
    distinct = groups[order[sizes.cumsum() - 1]]
    if distinct.dtype.kind in "OU" and (alike := spelt_alike(map(str, distinct))):
        order, sizes = gather_groups(merged_spellings(groups))
        said = (
            f"{listed(alike)} differ only in spelling, so those that are alike count as one group."
        )
        data = replace(data, noticed=replace(data.noticed, assumed=(*data.noticed.assumed, said)))
    # While the rows still have their own numbers, for the message.
    refuse_bad_cells(data.source, data.task)
    data = replace(data, sampling=replace(data.sampling, unit="group"), order=order)
    return data.with_rows(replace(data.rows.rows(order), sizes=sizes))


def merged_spellings(groups: Array) -> Array:
    """A group that is counted twice voids a certificate, while two that count as one do not."""
    if groups.dtype.kind not in "OU":
        return groups
    _, first, rows = np.unique(group_codes(groups), return_index=True, return_inverse=True)
    keys = [alike_key(str(group)) for group in groups[first]]
    return np.unique(keys, return_inverse=True)[1][rows]


def sign_of_folds(roles: Roles, names: Iterable[str]) -> str | None:
    """What suggests cross-validation, among a table's unused columns and its other names."""
    if columns := roles.having(Reason.FOLD):
        return f"the table has the fold column {listed(columns)}"
    if marked := list(filter(_OOF.search, names)):
        return f"{listed(marked, 2)} is named as out of fold"
    return None
