"""What the linear estimators share: reading frames, and predicting."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from pacblend._columns import Reason
from pacblend._data.arrays import aligned, column_names, is_numbered, plain, with_text_names
from pacblend._data.header import is_frame
from pacblend._data.roles import Roles, find_roles, warn_of_left_out
from pacblend._data.schema import one_column_each
from pacblend._errors import InputError
from pacblend._pickles import Portable
from pacblend._statements import Theorem
from pacblend._text import counted, listed
from pacblend._types import Floats
from pacblend.linear import _checks


class LinearModel(Portable, RegressorMixin, BaseEstimator):
    """A predictor ``X @ coef_ + intercept_``."""

    fit_intercept: bool
    theorem_: Theorem

    def _read(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}.")
        X, (y,) = plain(X), aligned(X, y=y)
        X = X if is_numbered(X) else with_text_names(X)
        names = None if column_names(X) is None else _features(X, y)
        features = _checks.matrix(X if names is None else _select(X, names), "X", names)
        target = _checks.target(y, len(features))
        self.n_features_in_ = features.shape[1]
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return features, target

    def _read_with_ones(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """For estimators whose intercept is just one more coefficient, the last."""
        X, y = self._read(X, y)
        return np.column_stack([X, np.ones(len(X))]) if self.fit_intercept else X, y

    def _store(self, solution: Floats) -> None:
        """Keep the coefficients, which the intercept may follow."""
        if not np.isfinite(solution).all():
            raise InputError("The coefficients overflow floating point. Rescale the columns.")
        self.coef_ = solution[: self.n_features_in_]
        self.intercept_ = float(solution[self.n_features_in_ :].sum())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def predict(self, X: Any) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            If the estimator was fitted on a frame, a frame's columns are matched by name and any
            others are ignored. An array's columns are taken in the order of the fit.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        X, names = plain(X), None
        if is_frame(X):
            X, names = self._columns_of(X)
        features = _checks.matrix(X, "X", names)
        if features.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {features.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return features @ self.coef_ + self.intercept_

    def _columns_of(self, frame: Any) -> tuple[Any, list[str]]:
        """The features in the order of the fit, and their names."""
        schema = one_column_each(getattr(self, "feature_names_in_", None), self.n_features_in_)
        X = with_text_names(frame)
        names = column_names(X) or []
        by_name = schema.named and (not is_numbered(frame) or set(schema.columns) <= set(names))
        if by_name or len(names) == self.n_features_in_:
            found = schema.bind(frame, required=False).columns
            if missing := [name for name in schema.columns if name not in found]:
                raise InputError(f"X lacks {counted(len(missing), 'column')}: {listed(missing)}.")
            names = list(found.values())
        return _select(X, names), names

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², with a pandas target or weights matched to X's rows by their index."""
        y, weights = map(plain, aligned(X, y=y, sample_weight=sample_weight))
        return float(super().score(X, y, weights))


def _features(frame: Any, y: Any) -> list[str]:
    """Those that ``pacblend regress`` takes, and any count of the rows, which may be a trend."""
    roles = find_roles(frame, Roles(), "features", y=y)
    roles = find_roles(frame, Roles(), "features", roles.having(Reason.COUNTER), y)
    names = list(roles.require_models("X", None).models)
    warn_of_left_out(roles.reasons)
    return names


def _select(table: Any, names: Sequence[str]) -> Any:
    frame = nw.from_native(table, eager_only=True)
    kinds = frame.schema
    others = (nw.Boolean, nw.Object)
    if text := [name for name in names if not (kinds[name].is_numeric() or kinds[name] in others)]:
        raise InputError(
            f"X has columns that are not numeric: {listed(text)}. Encode or drop them."
        )
    return table if list(names) == frame.columns else frame[list(names)].to_native()
