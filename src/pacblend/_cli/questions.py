"""From --threshold and --by to what the estimate is asked."""

from typing import Any

from pacblend._estimate.questions import Questions, Segments
from pacblend._tables import Table


def threshold_for(given: str | None) -> dict[str, Any]:
    """The estimator's parameter, if the flag is there."""
    try:
        return {} if given is None else {"threshold": float(given)}
    except ValueError:
        return {"threshold": given}


def questions_by(table: Table, by: str | None) -> Questions:
    if by is None:
        return Questions()
    column = table.resolve(by)
    cells = (batch.kept[column] for batch in table.batches([], [], [], kept=[column]))
    encoded = (piece.dictionary_encode(null_encoding="encode") for piece in cells)
    pieces = ((piece.dictionary.to_pylist(), piece.indices.to_numpy()) for piece in encoded)
    return Questions(segments=(Segments.of_pieces(column, pieces),))
