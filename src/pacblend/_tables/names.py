"""Matching the names that users type, and naming the columns of one file per model."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pacblend._columns import non_model_reason
from pacblend._errors import InputError
from pacblend._text import listed

_SUFFIXES = re.compile(
    r"(?i)(\.(csv|tsv|txt|parquet|parq|pq|xls[xmb]?|ods|gz|bz2|zst|lz4|xz|zip))+$"
)
_GENERIC = re.compile(
    r"(y|oof|test|val)?(pred|preds|predictions?|predicted|hat|prob|probs|proba|probability|score)"
    r"|oof|output|forecast|value|p|0"
)


def folded(name: str) -> str:
    """A name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def not_found(owner: str, kind: str, name: str, known: Sequence[str]) -> InputError:
    by_key = {folded(other): other for other in known}
    near = difflib.get_close_matches(folded(name), by_key, 1, 0.5)
    hint = f" Did you mean {by_key[near[0]]!r}?" if near else ""
    return InputError(f"{owner} has no {kind} {name!r}.{hint} Its {kind}s are {listed(known, 12)}.")


def stems(path: str) -> tuple[str, str]:
    """The file's name without suffixes, alone and after its folder's."""
    full = Path(path).absolute()
    stem = _SUFFIXES.sub("", full.name)
    return stem, f"{full.parent.name}/{stem}"


def _values(columns: Sequence[str]) -> list[str]:
    return [column for column in columns if not non_model_reason(column)]


def _is_generic(column: str) -> bool:
    return bool(_GENERIC.fullmatch(folded(column).replace(".", "")))


def _main_column(columns: Sequence[str]) -> str | None:
    """The column that a file of one model stands for."""
    values = _values(columns)
    main = values if len(values) == 1 else list(filter(_is_generic, values))
    return main[0] if len(main) == 1 and (len(values) == 1 or main[0] != "0") else None


def qualified_names(path: str, columns: Sequence[str]) -> dict[str, str]:
    """Every name that joining could give to this file's columns, and the column it stands for.

    They depend on this file alone. A blend fitted on many files therefore finds its models again
    among fewer files, in any order.
    """
    names = {f"{s}{mark}{c}": c for s in stems(path) for mark in ":." for c in columns}
    main = _main_column(columns)
    return names if main is None else names | dict.fromkeys(stems(path), main)


def joined_names(files: Sequence[tuple[str, Sequence[str]]]) -> list[dict[str, str]]:
    """For each path and its columns (without the id), each column's name in the joined table."""
    uses = Counter(folded(column) for _, columns in files for column in set(columns))
    stem_uses = Counter(stems(path)[0] for path, _ in files)
    result = []
    for path, columns in files:
        short, long = stems(path)
        stem = short if stem_uses[short] == 1 else long
        shared = {column for column in columns if uses[folded(column)] > 1}
        main = _main_column(columns)
        classes = set(_values(columns)) if main is None and shared >= set(_values(columns)) else ()
        names = {
            c: f"{stem}{':' if c in classes else '.'}{c}" if c in shared else c for c in columns
        }
        if main is not None and (main in shared or _is_generic(main)):
            names[main] = stem
        result.append(names)
    return result
