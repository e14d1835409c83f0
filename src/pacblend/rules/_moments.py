"""Second moments of a table, and the quadratic programmes on them."""

from collections.abc import Iterable

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._solvers.simplex import Solution, minimise_quadratic
from pacblend._text import nearest
from pacblend._types import Floats, Ints
from pacblend.rules._base import Problem

MOST_MODELS = 5_000  # their matrix takes 200 MB
_LEAST_ROWS = 512  # in one product, or adding the products costs more than forming them


def check_models(method: str, d: int, most: int = MOST_MODELS) -> None:
    if d > most:
        raise InputError(
            f"The method {method!r} forms a matrix of all pairs of models, so it takes at most "
            f"{most:,} models, and there are {d:,}. Use fewer, or 'star' or 'mirror-descent'."
        )


def gram(blocks: Iterable[Floats]) -> Floats:
    """The sum of blockᵀ·block."""
    total, waiting, rows = np.zeros((1, 1)), [], 0
    for block in blocks:
        waiting.append(block)
        rows += len(block)
        if rows >= _LEAST_ROWS:
            total, waiting, rows = total + _square(waiting), [], 0
    return total + _square(waiting) if waiting else total


def _square(blocks: list[Floats]) -> Floats:
    stacked = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    return stacked.T @ stacked


def error_gram(problem: Problem, rows: Ints | None = None, models: Ints | None = None) -> Floats:
    """E such that θᵀEθ is the mean loss of convex weights θ, under a quadratic loss."""
    blocks = (terms.reshape(-1, problem.d) for terms in problem.terms(rows))
    total = gram(blocks if models is None else (block[:, models] for block in blocks))
    return total / (problem.n if rows is None else len(rows))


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
