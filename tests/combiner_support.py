"""Tables on which a correction pays, one for each combiner and loss."""

import numpy as np
from scipy.special import expit, softmax

from pacblend._certify.progressive import fit_and_score
from pacblend._certify.region import Claim
from pacblend._certify.staged import Recipe
from pacblend._combiners import METHODS
from pacblend._data.sources import ArraySource, Batch
from pacblend._data.task import Task


def numbers(n=500, d=5, seed=0):
    """Positive targets. Every model has more or less of one shared error, which can be undone."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(5, 15, n)
    shared = rng.uniform(-1, 1, (n, 1)) * np.linspace(1, 2, d)
    predictions = 1.5 + 0.8 * truth[:, None] + shared + 0.1 * rng.normal(size=(n, d))
    return predictions, truth + 0.3 * rng.normal(size=n)


def counts(n=500, d=5, seed=0):
    """Every other model is right on low counts, and the rest on high ones."""
    rng = np.random.default_rng(seed)
    logs = rng.uniform(2, 5, n)
    wrong = (logs[:, None] > 3.5) == (np.arange(d) % 2 == 0)
    errors = np.where(wrong, 0.5, 0.03) * rng.normal(size=(n, d))
    return np.exp(logs[:, None] + errors), 1.0 * rng.poisson(np.exp(logs))


def chances(n=500, d=4, seed=0):
    """Of the second of two classes. Each model sees its own part of the evidence."""
    rng = np.random.default_rng(seed)
    parts = 1.2 * rng.normal(size=(n, d))
    return expit(0.7 * parts), 1.0 * (rng.random(n) < expit(parts.sum(axis=1)))


def cubes(n=500, d=3, seed=0, classes=3):
    rng = np.random.default_rng(seed)
    parts = rng.normal(size=(n, d, classes))
    y = (parts.sum(axis=1) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    return softmax(0.7 * parts, axis=2), 1.0 * y


def task_of(loss, rows, **more):
    shape = rows.predictions.shape
    classes = tuple(map(str, range(shape[2]))) if len(shape) == 3 else ()
    if loss.probabilities and rows.predictions.max() > 1:
        more["scores"] = (0, 1)
    if rows.context is not None:
        more["categorical"] = (True, False)[: rows.context.shape[1]]
    return Task(loss, tuple(map(str, range(shape[1]))), classes=classes, **more)


def scored(loss, rows: Batch, claim=None, limit=None, source=None, **more):
    recipe = Recipe(METHODS["auto"], limit)
    task = task_of(loss, rows, **more)
    return fit_and_score(source or ArraySource(rows), task, claim or Claim(), recipe)
