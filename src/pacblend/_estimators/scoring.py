"""``score``, with the targets paired to the rows as ``fit`` pairs them."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from pacblend._data.arrays import aligned, is_lazy, numbers, vector
from pacblend._data.labels import is_null, label_key
from pacblend._errors import RowError
from pacblend._estimators.several import has_several_targets, part_for, split_targets


class PairedScore:
    """It goes before scikit-learn's mixin, whose ``score`` knows only positions."""

    def score(self, X: Any, y: Any, sample_weight: Any = None, context: Any = None) -> float:
        """R² for a regressor, and accuracy for a classifier. For several targets, their mean.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        if (targets := list(getattr(self, "targets_", ()))) and has_several_targets(y):
            columns = split_targets(X, y)
            ys = map(columns.get, targets) if set(columns) == set(targets) else columns.values()
            scores = [
                blend.score(part_for(X, name, targets), values, sample_weight, context)
                for blend, name, values in zip(self.blends_, targets, ys, strict=True)  # type: ignore[attr-defined]
            ]
            return float(np.mean(scores))
        given = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
        more = {} if context is None else {"context": context}  # a subclass may take none
        predict = partial(self.predict, **more)  # type: ignore[attr-defined]
        if is_lazy(X):
            from pacblend._data.lazy import predicted_with

            predicted, *paired = predicted_with(predict, X, **given)
        else:
            paired = aligned(X, **given)
            predicted = predict(X)
        y, *weights = (vector(v, len(predicted), n) for n, v in zip(given, paired, strict=True))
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
