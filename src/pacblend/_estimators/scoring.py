"""``score``, with the targets paired to the rows as ``fit`` pairs them."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from pacblend._data.arrays import aligned, is_lazy, numbers, vector
from pacblend._data.labels import is_null, label_key
from pacblend._errors import RowError


class PairedScore:
    """It goes before scikit-learn's mixin, whose ``score`` knows only positions."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for a regressor, and accuracy for a classifier."""
        given = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
        predict = self.predict  # type: ignore[attr-defined]
        if is_lazy(X):
            from pacblend._data.lazy import predicted_with

            predicted, *own = predicted_with(predict, X, **given)
        else:
            own = aligned(X, **given)
            predicted = predict(X)
        y, *weights = (vector(v, len(predicted), n) for n, v in zip(given, own, strict=True))
        sample_weight = numbers(weights[0], "The weights") if weights else None
        if not is_classifier(self):
            return float(r2_score(numbers(y, "The target"), predicted, sample_weight=sample_weight))
        if (missing := is_null(y)).any():
            raise RowError("the label is missing.", int(missing.argmax()), "y")
        return float(np.average(_keys(y) == _keys(predicted), weights=sample_weight))


def _keys(labels: Any) -> Any:
    """So that "1", 1 and 1.0 agree, as they do in ``fit``."""
    distinct, places = np.unique(labels.astype(str), return_inverse=True)
    return np.array(list(map(label_key, distinct)))[places]
