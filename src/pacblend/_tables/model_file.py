"""A file that may hold one model's predictions: which columns those are, and their names."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from pacblend._spellings import columns_by_target, folded, respelled
from pacblend._tables.choosing import bookkeeping_reason, may_be_key
from pacblend._tables.classes import are_probabilities, columns_by_class
from pacblend._tables.file_names import model_names, says_predictions, stem_of, without_role
from pacblend._tables.source import TableSource

_GENERIC = re.compile(r"(y|oof|test|val)?score|output|forecast|value|p|0")


class ModelFile:
    """``keys`` are the columns that identify its rows. ``target`` names the true values."""

    def __init__(self, source: TableSource, keys: Collection[str] = (), target: str | None = None):
        self.source, self.keys, self.target = source, list(keys), target
        self.stems = model_names(source.path)
        self.by_class: dict[str, str] = {}  # each class's column, once the classes are known
        self.by_target: dict[str, str] = {}  # likewise, if there are several targets
        self.targets = [] if target is None else [target]  # the columns of true values

    @cached_property
    def values(self) -> list[str]:
        """The columns that are not bookkeeping."""
        source = self.source
        return [c for c in source.names if c not in self.keys and not bookkeeping_reason(source, c)]

    @cached_property
    def main(self) -> str | None:
        """The column that a file of one model stands for."""
        if len(self.values) == 1:
            return self.values[0]
        main = list(filter(self.is_generic, self.values))
        return main[0] if len(main) == 1 and main[0] != "0" else None

    def is_generic(self, column: str) -> bool:
        """Whether the name says only that this is a prediction, as pred and churn_oof do."""
        rest = folded(without_role(column))
        if rest != folded(column) and rest in self._subjects:
            return True
        return bool(_GENERIC.fullmatch(folded(column).replace(".", "")))

    @cached_property
    def _subjects(self) -> set[str]:
        return {"", *map(folded, [*self.stems, *self.values])}

    @property
    def says_predictions(self) -> bool:
        return bool(self.source.nameless) or says_predictions(self.source.path)

    @cached_property
    def shares(self) -> list[str]:
        """The columns that look like one model's probabilities of several classes, if any do."""
        columns = [c for c in self.values if folded(c) != folded(self.target or "")]
        if len(columns) < 2 or any(":" in column for column in columns):
            return []
        cells = self.source.first_cells
        for candidates in columns, [column for column in columns if column != self.main]:
            if are_probabilities([cells[column] for column in candidates]):
                return candidates
        return []

    @property
    def may_have_classes(self) -> bool:
        return len(self.values) > 1 and bool(self.source.nameless or self.shares)

    def name_classes(self, labels: Sequence[str]) -> None:
        """An array with a column for each class is taken for probabilities, and checked later."""
        fits = self.source.nameless and len(self.values) == len(labels)
        if fits and (self.shares or len(labels) > 2):
            self.by_class = dict(zip(labels, self.values, strict=True))
        elif self.shares:
            self.by_class = columns_by_class(self.shares, labels) or {}

    def name_targets(self, targets: Sequence[str], holds_them: bool) -> None:
        """Find one model's column for each target, unless this file ``holds_them`` itself."""
        if holds_them:
            self.targets = respelled(targets, self.source.names)
        elif self.source.nameless:
            fits = len(self.values) == len(targets)
            self.by_target = dict(zip(targets, self.values, strict=True)) if fits else {}
        else:
            found = columns_by_target(self.values, targets)
            for target, columns in found.items():  # beside price_pred, price is the true value
                found[target] = [c for c in columns if folded(c) != folded(target)] or columns
            if all(len(columns) == 1 for columns in found.values()):
                self.by_target = {target: columns[0] for target, columns in found.items()}

    @property
    def by_position(self) -> bool:
        """Whether only their order says which class each column is."""
        named = all(folded(label) in folded(column) for label, column in self.by_class.items())
        return bool(self.by_class and (self.source.nameless or not named))

    def aliases(self) -> dict[str, str]:
        """Every name that joining could give to this file's columns, and the column it means.

        They depend on this file alone. A blend fitted on many files therefore finds its models
        again among fewer files, in any order.
        """
        columns = [column for column in self.source.names if column not in self.keys]
        names = {f"{s}{mark}{c}": c for s in self.stems for mark in ":." for c in columns}
        parts = self.by_class | self.by_target
        names |= {f"{s}:{label}": c for s in self.stems for label, c in parts.items()}
        main = list(self.by_class.values())[1] if len(self.by_class) == 2 else self.main
        main = main or self._beside_keys()
        return names if main is None else names | dict.fromkeys(self.stems, main)

    def _beside_keys(self) -> str | None:
        """In test_lgbm.csv, the one column of fractions. Alone, a file shares no key to go by."""
        stem = stem_of(self.source.path)
        if without_role(stem) in ("", stem):
            return None
        measured = [column for column in self.values if not may_be_key(self.source, column)]
        return measured[0] if len(measured) == 1 else None


def aliases_of(
    source: TableSource, keys: Collection[str], classes: Sequence[str]
) -> dict[str, str]:
    """A join's aliases, or those that a file alone would have in one."""
    if source.aliases:
        return dict(source.aliases)
    file = ModelFile(source, keys)
    if classes:
        file.name_classes(classes)
    return file.aliases()
