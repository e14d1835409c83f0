"""A solver that stops at its limit says so, with the gap that remains."""

from functools import partial

import numpy as np
import pytest
from core_support import table

from pacblend import BlendRegressor, PacblendWarning
from pacblend._losses import Absolute
from pacblend._solvers import smooth as solver
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._stages import quadratic

PREDICTIONS, Y = table(800, 8)
ERRORS = PREDICTIONS - Y[:, None]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_solves_that_finish_say_nothing(loss):
    assert BlendRegressor(loss=loss).fit(PREDICTIONS, Y).certificate_


@pytest.mark.parametrize(
    ("loss", "module", "name", "limit"),
    [
        ("squared", quadratic, "minimise_quadratic", partial(minimise_quadratic, max_iterations=0)),
        ("absolute", solver, "_MOST_STEPS", 1),
    ],
)
def test_many_stalls_make_one_warning(monkeypatch, loss, module, name, limit):
    monkeypatch.setattr(module, name, limit)
    with pytest.warns(PacblendWarning, match=r"\d times, with a remaining gap of") as caught:
        BlendRegressor(loss=loss).fit(PREDICTIONS, Y)
    assert len(caught) == 1


def test_the_gap_bounds_what_more_steps_would_gain(monkeypatch):
    objective, start = Absolute().objective(), np.eye(8)[-1]
    problem = objective.problem(objective.rows(ERRORS, Y, np.ones(len(Y))), np.full(8, 1 / 8))
    finished = solver.minimise_smooth(problem, start)
    monkeypatch.setattr(solver, "_MOST_STEPS", 2)
    stopped = solver.minimise_smooth(problem, start)
    least, reached = (problem.value(s.weights, ERRORS @ s.weights) for s in (finished, stopped))
    assert finished.converged
    assert not stopped.converged
    assert 0 < reached - least <= stopped.gap
