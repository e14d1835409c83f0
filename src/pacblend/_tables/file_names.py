"""The model that a file's name stands for: oof_lgbm.npy and lgbm-test.csv are both lgbm."""

import re
from pathlib import Path, PurePath

_SUFFIXES = re.compile(
    r"(?i)(\.(csv|tsv|tab|txt|parquet|parq|pq|feather|ftr|arrow|ipc|jsonl?|ndjson|npy|xls[xmb]?|ods"
    r"|gz|bz2|zst|lz4|xz|zip))+$"
)
_PREDICTIONS = (
    r"(oof|test|val|train)?(y[-_]?)?(oofs?|preds?|predictions?|predicted|hat|probs?|probas?"
    r"|probabilit(y|ies))|out[-_ ]of[-_ ]folds?|subs?|submissions?"
)
_MOST_FOLDERS = 5  # how far up two files may differ
_ROWS = r"train|test|val|valid|validation|holdout"


def _words(words: str) -> re.Pattern[str]:
    """These as whole words, in snake_case or camelCase, with one separator beside them."""
    word = rf"((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{words})(?![a-z])((?<![A-Z])|(?![A-Z]))"
    return re.compile(rf"{word}[-_. ]?")


_SAYS_PREDICTIONS, _SAYS_ROWS, _CV = _words(_PREDICTIONS), _words(_ROWS), _words("cv")


def without_role(name: str) -> str:
    """A name without the words that say which rows were predicted, or just that they were."""
    bare = _SAYS_ROWS.sub("", _SAYS_PREDICTIONS.sub("", name))
    if bare == name and name.lower().startswith("cv"):  # but ridge_cv is a model
        bare = _CV.sub("", name)
    return name if bare == name else bare.strip("-_. ")


def stem_of(path: str) -> str:
    return _SUFFIXES.sub("", Path(path).absolute().name)


def role_and_name(path: str) -> str:
    """The file's name, after its folder's if that says only which rows these are: oof/lgbm.npy."""
    folder, name = PurePath(path).parent.name, PurePath(path).name
    return f"{folder}/{name}" if folder and not without_role(folder) else name


def says_predictions(path: str) -> bool:
    """Whether the file, or its folder, is called oof, preds or the like. train.csv is not."""
    return bool(_SAYS_PREDICTIONS.search(role_and_name(path)))


def model_names(path: str) -> list[str]:
    """The names that the file's model answers to, shortest first. They depend on no other file."""
    stem, folder = stem_of(path), Path(path).absolute().parent.name
    short = [without_role(stem)]
    if short[0]:
        short.append(f"{without_role(folder) or folder}/{short[0]}")
    elif PurePath(path).parent.name == folder:  # lgbm/oof.npy
        short = [without_role(folder)]
    steps = list(filter(None, map(without_role, [*Path(path).absolute().parent.parts[1:], stem])))
    longer = ["/".join(steps[-count:]) for count in range(2, _MOST_FOLDERS + 2)]
    return list(dict.fromkeys(filter(None, [*short, stem, f"{folder}/{stem}", *longer])))
