"""The estimator to reach for."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from pacblend._codec import decoded
from pacblend._errors import warn
from pacblend._saved import Saveable
from pacblend._statements import Theorem
from pacblend._text import counted, nearest
from pacblend._types import Floats
from pacblend._views.notebook import Summarised
from pacblend._views.verdict import Verdict
from pacblend.linear._base import LinearModel
from pacblend.linear._checks import positive
from pacblend.linear._minmax import MinMaxFit, fit_minmax
from pacblend.linear._promises import IID
from pacblend.linear._verdict import regression_verdict

_THEOREM = Theorem(
    "rate",
    "For a suitable scale and from some unknown n on, the exact min–max truncated estimator has an "
    "excess risk of order (d + log(1/δ))/n. This fit searches a short list of refits for it, and "
    "carries no guarantee of its own.",
    assumptions=(IID, "The features and the residuals have bounded kurtosis."),
)


@dataclass(eq=False, repr=False)
class RobustLinearRegression(Summarised, Saveable, LinearModel):
    """The least-squares fit, without its bad days under heavy tails.

    It estimates the same coefficients as least squares, also when the noise is skewed. A row is
    weighed down only if it alone would move the fit about as much as chance does, and that limit
    rises with n. Least squares and a few such refits are compared by `minmax_criterion`, and the
    one whose worst comparison is best is taken. As far as the rows that it weighs down agree with
    each other, it is drawn back towards least squares. There is nothing to tune.

    It guards against heavy tails and against up to 10 gross rows. It does not look for a clean
    majority among many wrong rows.

    Parameters
    ----------
    fit_intercept : bool
    penalty : float
        Adds ``penalty``·‖coef‖² to the mean squared error; scikit-learn's ``alpha`` is n times
        this. At 0, the fit follows any change of units, and with an intercept any offset.

    Attributes
    ----------
    coef_, least_squares_coef_ : ndarray of shape (n_features,)
        This fit, and least squares with the same penalty. Collinear columns share their effect
        equally in standard units, and with an intercept a constant column gets 0.
    intercept_, least_squares_intercept_ : float
    downweighted_ : ndarray of int
        The positions of the rows with a weight below 1, the lowest weight first.
    row_weights_ : ndarray of shape (n_samples,)
        From 0 for a dropped row to 1 for an ordinary one.
    influence_ : ndarray of shape (n_samples,)
        Each row's |residual|·√(n·leverage/d) before weighting, in the target's units. It is not
        saved, so a loaded estimator lacks it.
    rank_ : int
        The number of independent columns, counting the intercept.
    theorem_ : Theorem
        A rate.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [5], [6]]
    >>> model = RobustLinearRegression().fit(X, [1, 3, 5, 7, 900, 11, 13])
    >>> model.coef_.round(9), model.downweighted_
    (array([2.]), array([4]))
    """

    _: KW_ONLY
    fit_intercept: bool = True
    penalty: float = 0.0

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to an array or frame X of shape (n_samples, n_features) and a target y."""
        penalty = positive("penalty", self.penalty, zero_ok=True)
        X, y = self._read(X, y)
        fit = fit_minmax(X, y, bool(self.fit_intercept), penalty)
        self._keep(fit.solution, fit.least_squares, fit.weights)
        self.influence_, self.rank_, self.theorem_ = fit.influence, fit.rank, _THEOREM
        _warn_about(fit, y, penalty)
        return self

    def _keep(self, solution: Floats, plain: Floats, weights: Floats) -> None:
        self._store(solution)
        self.least_squares_coef_, self.least_squares_intercept_ = (
            plain[:-1].copy(),
            float(plain[-1]),
        )
        low = np.flatnonzero(weights < 1)
        self.row_weights_, self.downweighted_ = (
            weights,
            low[np.argsort(weights[low], kind="stable")],
        )

    def _verdict(self) -> Verdict:
        return regression_verdict(self)

    def _to_document(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "parameters": {"fit_intercept": self.fit_intercept, "penalty": self.penalty},
            "feature_names": getattr(self, "feature_names_in_", None),
            "coef": self.coef_,
            "intercept": self.intercept_,
            "least_squares": {
                "coef": self.least_squares_coef_,
                "intercept": self.least_squares_intercept_,
            },
            "rows": len(self.row_weights_),
            "rank": self.rank_,
            "downweighted": {
                "rows": self.downweighted_,
                "weights": self.row_weights_[self.downweighted_],
            },
            "theorem": self.theorem_,
        }

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        model = cls(**document["parameters"])
        solution, plain = (
            np.array([*part["coef"], part["intercept"]], float)
            for part in (document, document["least_squares"])
        )
        model.n_features_in_, model.rank_ = len(solution) - 1, document["rank"]
        if (names := document["feature_names"]) is not None:
            model.feature_names_in_ = np.array(names, dtype=object)
        weights, low = np.ones(document["rows"]), document["downweighted"]
        weights[np.array(low["rows"], np.intp)] = low["weights"]
        model._keep(solution, plain, weights)
        model.theorem_ = decoded(Theorem, document["theorem"]) or _THEOREM
        return model


def _warn_about(fit: MinMaxFit, y: Floats, penalty: float) -> None:
    if fit.unsettled:
        warn(
            "The refit ran out of iterations, so the result is approximate: its last step still "
            f"moved the predictions by {nearest(fit.unsettled)}.",
            ConvergenceWarning,
        )
    dropped = int(np.count_nonzero(fit.weights == 0))
    if fit.rank >= len(y) and not penalty:
        warn(
            f"With only {counted(len(y), 'row')}, the fit passes through every one and cannot tell "
            "an outlier. Use more rows, fewer columns or a penalty."
        )
    elif dropped and np.ptp(y[fit.weights > 0]) == 0:
        warn(
            f"The target is constant but for {counted(dropped, 'row')}, left out of the fit. "
            "If those are the rare events that you want to predict, use least squares."
        )
