"""Second moments of a table, and the quadratic programmes on them."""

from pacblend._errors import InputError, warn
from pacblend._solvers.simplex import Solution, minimise_quadratic
from pacblend._text import nearest
from pacblend._types import Floats, Ints
from pacblend.rules._base import Problem

MOST_MODELS = 5_000  # their matrix takes 200 MB


def check_models(method: str, d: int, most: int = MOST_MODELS) -> None:
    if d > most:
        raise InputError(
            f"The method {method!r} forms a matrix of all pairs of models, so it takes at most "
            f"{most:,} models, and there are {d:,}. Use fewer, or 'star' or 'mirror-descent'."
        )


def error_gram(problem: Problem, rows: Ints | None = None, models: Ints | None = None) -> Floats:
    """E such that θᵀEθ is the mean loss of convex weights θ, under a quadratic loss."""
    if rows is None and (models is None or len(models) == problem.d):
        return problem._errors
    columns = slice(None) if models is None else models
    return problem._mean_gram(lambda batch: problem._terms(batch)[:, :, columns], rows)


def solve(matrix: Floats, linear: Floats | None = None) -> Solution:
    """The minimiser on the simplex, with a warning if the solver stopped short of it."""
    solution = minimise_quadratic(matrix, linear)
    if not solution.converged:
        warn_unsolved(solution.gap)
    return solution


def warn_unsolved(gap: float) -> None:
    warn(
        f"The solver ran out of iterations up to {nearest(gap)} above the least objective. "
        "The weights are feasible, and any certificate is for them as they are."
    )
