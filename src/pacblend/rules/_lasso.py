"""The Lasso, from scikit-learn."""

import warnings
from dataclasses import dataclass

import numpy as np

from pacblend._errors import warn
from pacblend._predictors import Weighted
from pacblend._text import nearest
from pacblend._types import Floats, Ints
from pacblend.linear._checks import positive
from pacblend.rules._base import Problem, Rule, RuleFit
from pacblend.rules._scale import declared_range

_FOLDS = 5
_PENALTIES = np.geomspace(1, 1e-4, 33)  # as shares of the least penalty that keeps no model
_MOST_STEPS = 50_000


@dataclass(frozen=True)
class Lasso(Rule):
    """Least squares with an intercept and an ℓ1 penalty, clipped to the range if one is declared.

    It minimises half the mean squared error plus alpha·Σ|θⱼ|. There is no theorem.

    Parameters
    ----------
    alpha : float, optional
        The penalty, in units of y². By default five-fold cross-validation chooses it.
    """

    name = "lasso"
    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            positive("alpha", self.alpha)

    def is_slow(self, n: int, d: int) -> bool:
        return d * min(n, d) > 500_000

    def fit(self, problem: Problem) -> RuleFit:
        order = problem.order()
        values, y = problem.loss.prepare(problem.predictions[order]), problem.y[order]
        means, middle, spread = values.mean(axis=0), float(y.mean()), float(y.std()) or 1.0
        values -= means
        values /= spread
        alpha = None if self.alpha is None else self.alpha / spread**2
        weights, alpha, gap, solved = _solve(values, (y - middle) / spread, alpha)
        if not solved:
            warn(
                f"The Lasso ran out of iterations up to {nearest(gap * spread**2)} above its least "
                "objective. A larger alpha converges sooner."
            )
        limits = declared_range(problem)
        intercept = middle - float(means @ weights)
        predictor = Weighted(
            weights, intercept, None if limits is None else np.array(limits, float)
        )
        return RuleFit(predictor, None, {"alpha": alpha * spread**2, "gap": gap * spread**2})


def _folds(n: int) -> list[Ints]:
    return np.array_split(np.arange(n), min(_FOLDS, n))


def _held_out(values: Floats, y: Floats, held: Ints, penalties: Floats) -> Floats:
    """Each penalty's mean squared error on one fold. LassoCV checks its input at every penalty."""
    from sklearn.linear_model import lasso_path

    table, target = np.asfortranarray(np.delete(values, held, axis=0)), np.delete(y, held)
    means, middle = table.mean(axis=0), target.mean()
    table -= means
    target -= middle
    gram = table.T @ table if len(table) > len(means) else False
    path = lasso_path(
        table, target, alphas=penalties, precompute=gram, Xy=target @ table, check_input=False
    )[1]
    return np.square((values[held] - means) @ path + (middle - y[held, None])).mean(axis=0)


def _solve(values: Floats, y: Floats, alpha: float | None) -> tuple[Floats, float, float, bool]:
    """The coefficients, the penalty, the duality gap and whether it is closed, on centred data."""
    from sklearn import linear_model
    from sklearn.exceptions import ConvergenceWarning

    n, d = values.shape
    largest = float(np.abs(y @ values).max()) / n
    if largest == 0:
        return np.zeros(d), alpha or 0.0, 0.0, True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the caller words it
        if alpha is None:
            penalties = largest * (_PENALTIES if n > d else _PENALTIES[_PENALTIES >= 1e-2])
            errors = sum(_held_out(values, y, held, penalties) for held in _folds(n))
            alpha = float(penalties[np.argmin(errors)])
        model = linear_model.Lasso(
            alpha, fit_intercept=False, precompute=n > d, max_iter=_MOST_STEPS
        )
        model.fit(values, y)
    return model.coef_ + 0.0, alpha, float(model.dual_gap_), model.n_iter_ < _MOST_STEPS
