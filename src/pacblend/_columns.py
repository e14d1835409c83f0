"""Why a column is no model, and what its name alone says of that."""

import re
from enum import StrEnum


class Reason(StrEnum):
    """Why a column is left out. Code asks for the member, and users read its text."""

    IGNORED = "named in --ignore"
    UNNAMED = "not named in --models"
    ID = "an id"
    COUNTER = "a row counter"
    PADDED = "an id (its numbers have leading zeros)"
    INCREASING = "an id (whole numbers that only increase)"
    DISTINCT = "an id (its text differs on every row)"
    INDEX = "a saved row index"
    FOLD = "a fold number"
    REPEAT = "the number of a repeat of cross-validation"
    DATES = "dates or times"
    TIME_KEY = "a time, going by its name"
    HORIZON = "a horizon, going by its name"
    KEY = "a key, going by its name"
    CODES = "whole numbers that do not follow the target, as a store's number would not"
    WEIGHTS = "row weights, going by its name"
    BAND = "a quantile or the end of a band, not a point forecast"
    PARAMETER = "a parameter of a model's distribution, not a point forecast"
    TEXT = "text, not numbers"
    FLAGS = "True or False, beside models that give numbers"
    LISTS = "lists, not numbers"
    BYTES = "bytes, not numbers"
    NESTED = "neither numbers nor text"
    PARTITION = "a partition of the folder"
    COPY = "another file's copy of a column in use"
    FEATURES = "features of the table that has the target; --models can name them"
    OTHER_CLASS = "the other class's probability"
    BESIDE = "beside the predictions in a model's file"


_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_BOOKKEEPING = {
    Reason.INDEX: re.compile(
        r"|unnamed \d+( (level )?\d+)?|index level \d+|level 0|index( col)?|idx|null dask index"
        r"|row ?(names?|index|idx|n[or]|num|number)?"
    ),
    Reason.FOLD: re.compile(
        r"((cv|k|skf|outer|inner) ?)?(fold|split)s?( ?(id|idx|index|n[or]|num|number))?"
    ),
    Reason.ID: re.compile(
        r"(.+ )?(id|ids|uid|uuid|guid|identifier)|(row|obs|user|sample)id|id [^\d]+"
    ),
}
_NUMBERED = "( ?(no|nr|nbr|num|number|code|key|name))?"
_KEYS = {
    Reason.ID: re.compile(
        f"(customer|cust|client|user|patient|subject|participant|person|member|account){_NUMBERED}"
    ),
    Reason.REPEAT: re.compile(f"(cv ?)?(repeat|repetition|rep){_NUMBERED}"),
    Reason.TIME_KEY: re.compile(
        "ds|cutoff|time|hour|day|week|month|quarter|year|period|round|weekday|day ?of ?week"
    ),
    Reason.HORIZON: re.compile("h|(forecast ?)?(horizon|step)|lead( ?time)?|(steps?|days) ?ahead"),
    Reason.KEY: re.compile(
        "level|quantile|(series|store|shop|site|branch|item|product|sku|dept|department|region"
        f"|location|zip|group|segment|category){_NUMBERED}"
    ),
    Reason.WEIGHTS: re.compile("((sample|row|case|obs) ?)?(weights?|wt|wgt)|exposure"),
}


def non_model_reason(name: str, fractional: bool = False) -> Reason | None:
    """Say what a column is if its name marks an id, a fold or a saved index, else None.

    Whole words decide, so ``PassengerId`` and ``cv_fold`` are marked, while ``hybrid``,
    ``id3_tree``, ``lgbm_fold1`` and the class column ``forest:id`` are not. Rows are not
    numbered in fractions, so a ``fractional`` column called ``index`` or ``kfold`` is not marked.
    """
    if ":" in name and not name.casefold().startswith("unnamed"):
        return None
    if re.fullmatch(r"\.\.\.\d+", name):  # what R's readr calls a column without a name
        return Reason.INDEX
    words = words_of(name)
    if fractional and not re.fullmatch(r"|id|unnamed .*|index level \d+", words):
        return None
    return next((why for why, form in _BOOKKEEPING.items() if form.fullmatch(words)), None)


def key_reason(name: str) -> Reason | None:
    """What a name such as ``store`` or ``horizon`` suggests. The cells must bear it out."""
    words = "" if ":" in name else words_of(name)
    return next((why for why, form in _KEYS.items() if form.fullmatch(words)), None)


def words_of(name: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", name).casefold().split())
