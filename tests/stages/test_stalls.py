"""A solver that stops at its limit says so, with the gap that remains."""

from functools import partial

import numpy as np
import pytest
from core_support import table

from pacblend import PacblendWarning
from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._losses import Absolute
from pacblend._solvers import smooth as solver
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._solvers.stalls import Stalls
from pacblend._stages import quadratic
from pacblend._stages.schedule import rotations
from pacblend._stages.smooth import smooth_stages

PREDICTIONS, Y = table(3200, 8)
ERRORS = PREDICTIONS - Y[:, None]


def run_stages(stalls):
    buckets, schedule = np.split(ERRORS, BUCKETS), rotations(2, [16, 24])
    grams = np.zeros((ASIDE + 1, 8, 8))
    grams[:ASIDE] = [bucket.T @ bucket for bucket in buckets]
    quadratic.gram_stages(grams, np.full(BUCKETS, 100.0), schedule, stalls=stalls)
    smooth_stages(Absolute(), buckets, None, schedule, stalls)
    return stalls


def test_solves_that_finish_say_nothing():
    assert run_stages(Stalls()).gaps == []


@pytest.mark.parametrize(
    ("module", "name", "limit"),
    [
        (quadratic, "minimise_quadratic", partial(minimise_quadratic, max_iterations=0)),
        (solver, "_MOST_STEPS", 1),
    ],
)
def test_many_stalls_make_one_warning(monkeypatch, module, name, limit):
    monkeypatch.setattr(module, name, limit)
    with pytest.warns(PacblendWarning, match=r"\d times, with a remaining gap of") as caught:
        run_stages(Stalls()).report()
    assert len(caught) == 1


def test_the_gap_bounds_what_more_steps_would_gain(monkeypatch):
    objective, start = Absolute().objective(), np.eye(8)[-1]
    problem = objective.problem(objective.rows(ERRORS, None), np.full(8, 1 / 8))
    finished = solver.minimise_smooth(problem, start)
    monkeypatch.setattr(solver, "_MOST_STEPS", 2)
    stopped = solver.minimise_smooth(problem, start)
    least, reached = (problem.value(s.weights, ERRORS @ s.weights) for s in (finished, stopped))
    assert finished.converged
    assert not stopped.converged
    assert 0 < reached - least <= stopped.gap
