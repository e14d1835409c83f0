"""Column names that mark bookkeeping rather than a model."""

import re

AN_ID = "an id"
A_FOLD = "a fold number"
AN_INDEX = "a saved row index"
DATES = "dates or times"
NESTED = "neither numbers nor text"
PARTITION = "a partition of the folder"
FEATURES = "features of"  # the table that brings the target to files of predictions

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_REASONS = {
    AN_INDEX: re.compile(
        r"|unnamed \d+( (level )?\d+)?|index level \d+|level 0|index( col)?|idx|null dask index"
        r"|row ?(names?|index|idx|n[or]|num|number)?"
    ),
    A_FOLD: re.compile(
        r"((cv|k|skf|outer|inner) ?)?(fold|split)s?( ?(id|idx|index|n[or]|num|number))?"
    ),
    AN_ID: re.compile(r"(.+ )?(id|ids|uid|uuid|guid|identifier)|(row|obs|user|sample)id|id [^\d]+"),
}


def non_model_reason(name: str, fractional: bool = False) -> str | None:
    """Say what a column is if its name marks an id, a fold or a saved index, else None.

    Whole words decide, so ``PassengerId`` and ``cv_fold`` are marked, while ``hybrid``,
    ``id3_tree``, ``lgbm_fold1`` and the class column ``forest:id`` are not. Rows are not
    numbered in fractions, so a ``fractional`` column called ``index`` or ``kfold`` is not marked.
    """
    if ":" in name and not name.casefold().startswith("unnamed"):
        return None
    if re.fullmatch(r"\.\.\.\d+", name):  # what R's readr calls a column without a name
        return AN_INDEX
    words = " ".join(_WORD_BREAK.sub(" ", name).casefold().split())
    if fractional and not re.fullmatch(r"|id|unnamed .*|index level \d+", words):
        return None
    return next((reason for reason, form in _REASONS.items() if form.fullmatch(words)), None)
