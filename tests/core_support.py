"""Tables and populations for the tests of the core."""

import csv

import numpy as np


def table(n=600, d=5, seed=0, noise=0.1):
    """A target in [0, 1], and models whose errors share a factor and differ in size."""
    rng = np.random.default_rng(seed)
    y = rng.uniform(size=n)
    errors = rng.normal(size=(n, 1)) * rng.normal(0, 0.5, d) + rng.normal(size=(n, d))
    return y[:, None] + noise * errors * np.linspace(1, 2, d), y


def class_table(n=600, d=4, classes=3, seed=0):
    """Probabilities of shape (n, d, classes), and class numbers."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n, 1, classes))
    y = (logits[:, 0] + rng.gumbel(size=(n, classes))).argmax(axis=1)
    odds = np.exp(logits + rng.normal(size=(n, d, classes)) * np.linspace(0.5, 1.5, d)[:, None])
    return odds / odds.sum(axis=2, keepdims=True), y


def named(predictions):
    return {f"m{j}": column for j, column in enumerate(predictions.T)}


def write_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True))
    return path


def covered_mean(losses, coverage):
    """The mean loss on the best share of a finite population, splitting the row at the edge."""
    masses = np.clip(coverage * len(losses) - np.arange(len(losses)), 0, 1)
    return np.sort(losses) @ masses / masses.sum()
