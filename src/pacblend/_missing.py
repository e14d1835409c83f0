"""How a missing value is spelled. Each list extends the one before it."""

#: What a null becomes when its column is made text. These are never a label or a key.
NULL_TEXTS = ("", "nan", "<NA>", "NaT")
#: Also what people and their tools write in a file. A label or key, if declared as one.
MISSING_LABELS = (*NULL_TEXTS, "NaN", "NA", "N/A", "#N/A", "NULL")
#: Also words that are real labels, but can only mean a gap among numbers. Case does not matter.
MISSING_NUMBERS = (*MISSING_LABELS, "None", "missing", "n.a.", "-nan", "+nan", "\\N", *"-–—.?")

_LOWER_CASE = frozenset(map(str.lower, MISSING_NUMBERS))


def is_missing_number(cell: str) -> bool:
    return cell.lower() in _LOWER_CASE
