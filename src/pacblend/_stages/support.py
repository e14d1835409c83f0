"""Which models to keep when only so many may be shipped. This choice may use all the rows."""

import numpy as np

from pacblend._solvers.simplex import minimise_quadratic
from pacblend._stages.quadratic import Objective, objective
from pacblend._types import Floats, Ints


def choose_support(gram: Floats, rows: float, size: int) -> Ints:
    """Exactly ``size`` models, sorted: the better of adding models one by one, and of pruning."""
    problem = objective(gram, rows, 1.0, np.zeros(len(gram)))

    def value(columns: Ints) -> float:
        part, weights = _solve(problem, columns)
        return float(weights @ (part.matrix @ weights + part.linear))

    return np.sort(min(_grown(problem, size), _pruned(problem, size), key=value))


def _solve(problem: Objective, columns: Ints) -> tuple[Objective, Floats]:
    part = Objective(problem.matrix[np.ix_(columns, columns)], problem.linear[columns])
    return part, minimise_quadratic(*part).weights


def _grown(problem: Objective, size: int) -> Ints:
    """Add the model along whose segment the objective falls furthest, or else rises least."""
    matrix, linear = problem
    columns = np.argmin(matrix.diagonal() + linear, keepdims=True)
    while len(columns) < size:
        weights = _solve(problem, columns)[1]
        product = weights @ matrix[columns]
        own = product[columns] @ weights
        slopes = 2 * (product - own) + linear - linear[columns] @ weights
        curvatures = np.maximum(matrix.diagonal() - 2 * product + own, -slopes / 2)
        steps = np.divide(-slopes / 2, curvatures, out=np.zeros(len(slopes)), where=slopes < 0)
        changes = np.where(slopes < 0, steps * slopes, slopes)
        changes[columns] = np.inf
        joining = min(1 + len(columns) // 8, size - len(columns))
        columns = np.append(columns, np.argsort(changes, kind="stable")[:joining])
    return columns


def _pruned(problem: Objective, size: int) -> Ints:
    """Drop the lighter half of the surplus in each round."""
    columns = np.arange(len(problem.linear))
    while len(columns) > size:
        part, weights = _solve(problem, columns)
        ranks = np.lexsort((part.matrix @ weights + part.linear / 2, -weights))
        columns = columns[ranks[: (len(columns) + size) // 2]]
    return columns
