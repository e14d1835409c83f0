"""Opening a saved estimator."""

import os
import sys
from typing import Any

from pacblend._saved import SAVEABLE, opened_document


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator written by its ``save`` method or by ``--out``."""
    with opened_document(path) as document:
        if document["estimator"] not in SAVEABLE:
            raise ValueError(f"{document['estimator']!r} is not an estimator that can be saved")
        return getattr(sys.modules["pacblend"], document["estimator"])._from_document(document)
