"""Opening a saved estimator."""

import os
import sys
from typing import Any

from pacblend._saved import SAVEABLE, opened_document


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that its ``save`` method, or ``--out``, wrote to ``path``."""
    with opened_document(path) as document:
        if document["estimator"] not in SAVEABLE:
            raise ValueError(f"{document['estimator']!r} is not an estimator that can be saved")
        return getattr(sys.modules["pacblend"], document["estimator"])._from_document(document)
