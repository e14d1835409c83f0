"""The name of each column when several files become one table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pacblend._columns import Reason
from pacblend._errors import InputError
from pacblend._spellings import folded
from pacblend._tables.file_names import stem_of, without_role
from pacblend._tables.model_file import ModelFile


@dataclass
class JoinedNames:
    homes: dict[str, tuple[int, str]] = field(default_factory=dict)  # a file, and its column
    aliases: dict[str, str] = field(default_factory=dict)
    rivals: dict[str, list[str]] = field(default_factory=dict)  # the files that share an alias
    beside: dict[str, Reason] = field(default_factory=dict)  # why a column is no model
    models: list[str] = field(default_factory=list)  # those that are named after their file


def lay_out(files: Sequence[ModelFile], id_given: bool) -> JoinedNames:
    """The first file brings the rows, and keeps its names where it can."""
    layout, names = JoinedNames(), _Namer(files, id_given)
    offers: dict[str, list[str]] = {}
    for k, file in enumerate(files):
        renamed = names.of(k)
        for column, name in renamed.items():
            if name in layout.homes:
                raise InputError(
                    f"{files[layout.homes[name][0]].source.path} and {file.source.path} would both "
                    f"give a column {name!r}. Name each file once, or rename a file or a column."
                )
            layout.homes[name] = (k, column)
            if reason := names.why_no_model(k, column):
                layout.beside[name] = reason
            elif names.is_model(k, column):
                layout.models.append(name)
        for alias, column in ({column: column for column in renamed} | file.aliases()).items():
            layout.aliases.setdefault(alias, renamed[column])
            offers.setdefault(alias, []).append(file.source.path)
    layout.rivals = {
        alias: paths
        for alias, paths in offers.items()
        if len(paths) > 1 and alias not in layout.homes
    }
    return layout


class _Namer:
    def __init__(self, files: Sequence[ModelFile], id_given: bool) -> None:
        self._files = files
        self._uses = Counter(folded(c) for file in files for c in file.source.names)
        self._stem_uses = Counter(folded(stem) for file in files for stem in file.stems)
        self._models = [self._model_columns(file) for file in files]
        theirs = {folded(column) for columns in self._models[1:] for column in columns}
        first, others = files[0], files[1:]
        # Files with an id and any name may just be more columns of the first file's table.
        apart = any(f.says_predictions for f in others) or (not id_given and all(self._models[1:]))
        same_kind = first.says_predictions or theirs.intersection(map(folded, self._models[0]))
        self._has_features = bool(apart and not same_kind)
        if self._has_features:
            self._models[0] = []
        binary = [file for file in files if len(file.by_class) == 2]
        self._one_column = any(file.source.nameless for file in binary) or any(
            len(columns) == 1 for columns in self._models
        )
        self._taken = {
            folded(self._stem(files[k])) for k, columns in enumerate(self._models) if columns
        }

    def _is_shared(self, column: str) -> bool:
        return self._uses[folded(column)] > 1

    def _is_target(self, file: ModelFile, column: str) -> bool:
        return file is self._files[0] and column in file.targets

    def _stem(self, file: ModelFile) -> str:
        return next((s for s in file.stems if self._stem_uses[folded(s)] == 1), file.stems[-1])

    def _model_columns(self, file: ModelFile) -> list[str]:
        """The columns that are named after their file."""
        if file.by_class or file.by_target:
            return list((file.by_class or file.by_target).values())
        main, stem = file.main, stem_of(file.source.path)
        if main is None:
            values = [column for column in file.values if not self._is_target(file, column)]
            are_classes = not file.source.nameless and all(map(self._is_shared, file.values))
            return values if are_classes else []
        says_model = file.says_predictions or without_role(stem) != stem
        by_file = self._is_shared(main) or file.is_generic(main)
        by_file = by_file or (says_model and bool(without_role(stem)))
        return [main] if by_file and not self._is_target(file, main) else []

    def of(self, k: int) -> dict[str, str]:
        """Each column's name in the joined table. Only the first file keeps its keys."""
        file, model = self._files[k], self._models[k]
        stem = self._stem(file)
        names = {
            c: self._plain(k, c, stem) for c in file.source.names if not k or c not in file.keys
        }
        if model and file.by_target:
            return names | {column: f"{stem}:{target}" for target, column in file.by_target.items()}
        if model and file.by_class:
            names |= {column: f"{stem}:{label}" for label, column in file.by_class.items()}
            return names | ({model[1]: stem} if len(model) == 2 and self._one_column else {})
        if model == [file.main]:
            return names | {model[0]: stem}
        return names | {column: f"{stem}:{column}" for column in model}

    def _plain(self, k: int, column: str, stem: str) -> str:
        file = self._files[k]
        if not k and (column in file.keys or column in file.targets):
            return column
        if not k and self._has_features and folded(column) not in self._taken:
            return column
        clashes = self._is_shared(column) or folded(column) in self._taken
        return f"{stem}.{column}" if clashes else column

    def is_model(self, k: int, column: str) -> bool:
        return column in self._models[k]

    def why_no_model(self, k: int, column: str) -> Reason | None:
        file, model = self._files[k], self._models[k]
        if not k and self._has_features:
            return Reason.FEATURES
        if column in model:
            halved = len(file.by_class) == 2 and self._one_column and column == model[0]
            return Reason.OTHER_CLASS if halved else None
        if model and (file.by_class or (file.says_predictions and self._is_shared(column))):
            return Reason.BESIDE
        return None
