"""Least squares that survives heavy tails, and the estimators that it is compared with."""

from pacblend.linear._classical import (
    LeastSquares,
    ProjectionRegression,
    RidgeRegression,
    TruncatedLeastSquares,
)
from pacblend.linear._functions import (
    effective_dimension,
    gaussian_gibbs,
    least_squares,
    minmax_criterion,
    projection_estimator,
    ridge,
    truncated_ols,
    truncation_posterior,
)
from pacblend.linear._posteriors import GaussianGibbsRegression, GibbsRegression
from pacblend.linear._regions import Box, L1Ball, L2Ball, Simplex
from pacblend.linear._robust import RobustLinearRegression
from pacblend.linear._transformed import AudibertCatoniRegression, LogTransformRegression

__all__ = [
    "AudibertCatoniRegression",
    "Box",
    "GaussianGibbsRegression",
    "GibbsRegression",
    "L1Ball",
    "L2Ball",
    "LeastSquares",
    "LogTransformRegression",
    "ProjectionRegression",
    "RidgeRegression",
    "RobustLinearRegression",
    "Simplex",
    "TruncatedLeastSquares",
    "effective_dimension",
    "gaussian_gibbs",
    "least_squares",
    "minmax_criterion",
    "projection_estimator",
    "ridge",
    "truncated_ols",
    "truncation_posterior",
]
