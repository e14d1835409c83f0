"""The metrics that people report, by scikit-learn's functions, with a paired bootstrap."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pacblend._errors import InputError
from pacblend._estimate.paired import critical
from pacblend._estimate.thresholds import FEWEST_OF_A_CLASS
from pacblend._losses import Loss
from pacblend._statements import FEWEST
from pacblend._text import listed
from pacblend._types import Array, Floats, Ints

_RESAMPLES = 200
_RESAMPLED_ROWS = 10_000  # a larger table's resamples are smaller than it, and scaled to suit
_RESAMPLED_OF_A_CLASS = 200


@dataclass(frozen=True)
class Metric:
    """One metric of the blend and of its rival, on the same rows.

    Attributes
    ----------
    name : str
    blend, rival : float or None
        None where the metric is not defined, as AUC is not on rows of one class.
    low, high : float or None
        An approximate 95% interval for ``blend - rival``; None when there are too few rows.
    """

    name: str
    blend: float | None
    rival: float | None
    low: float | None = None
    high: float | None = None


class Guesses(NamedTuple):
    values: Array  # numbers, or probabilities: of the second class, or (rows, classes)
    classes: Array | None = None


class _Kind(NamedTuple):
    label: str
    needs: str  # "numbers", "probabilities" or "classes"
    function: str
    higher_is_better: bool = True


KINDS = {
    "mae": _Kind("MAE", "numbers", "mean_absolute_error", False),
    "rmse": _Kind("RMSE", "numbers", "root_mean_squared_error", False),
    "r2": _Kind("R²", "numbers", "r2_score"),
    "auc": _Kind("AUC", "probabilities", "roc_auc_score"),
    "average-precision": _Kind("average precision", "probabilities", "average_precision_score"),
    "log-loss": _Kind("log loss", "probabilities", "log_loss", False),
    "accuracy": _Kind("accuracy", "classes", "accuracy_score"),
    "f1": _Kind("F1", "classes", "f1_score"),
}
_ALIASES = {"roc-auc": "auc", "ap": "average-precision", "logloss": "log-loss", "r²": "r2"}


def metric_name(given: object) -> str:
    """Case does not matter, and scikit-learn's spellings serve too."""
    name = str(given).strip().lower().replace("_", "-").replace(" ", "-")
    return _ALIASES.get(name, name)


def checked_metrics(given: str | Iterable[str], loss: Loss) -> tuple[str, ...]:
    needs = ["classes"] if loss.classifies else ["numbers"]
    needs += ["probabilities"] * loss.probabilities
    offered = [name for name, kind in KINDS.items() if kind.needs in needs]
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for name in names:
        if metric_name(name) not in offered:
            raise InputError(
                f"There is no metric {name!r} for the {loss.name} loss. Choose from "
                f"{listed(offered)}."
            )
    return tuple(dict.fromkeys(map(metric_name, names)))


def paired_metric(
    name: str,
    y: Array,
    guesses: tuple[Guesses, Guesses],
    weights: Floats,
    parts: Ints,
    classes: int,
    seed: int = 0,
) -> Metric:
    """The blend's ``guesses`` against the rival's. Rows of one part are resampled together.

    ``classes`` is how many there are, or 0 for a numeric target.
    """

    def scores(rows: Any, masses: Floats) -> list[float | None]:
        return [_score(name, y[rows], _input(name, own)[rows], masses, classes) for own in guesses]

    blend, rival = scores(slice(None), weights)
    numbers, parts = np.unique(parts, return_inverse=True)
    rarest = _rarest(y, parts) if classes else len(numbers)
    if blend is None or rival is None or len(numbers) < FEWEST or rarest < FEWEST_OF_A_CLASS:
        return Metric(name, blend, rival)
    share = min(1.0, max(_RESAMPLED_ROWS / len(y), _RESAMPLED_OF_A_CLASS / rarest))
    drawn, rng = math.ceil(share * len(numbers)), np.random.default_rng([seed, 2])
    differences = []
    for _ in range(_RESAMPLES):
        times = np.bincount(rng.integers(len(numbers), size=drawn), minlength=len(numbers))[parts]
        rows = np.flatnonzero(times)
        ours, theirs = scores(rows, weights[rows] * times[rows])
        if ours is not None and theirs is not None:
            differences.append(ours - theirs)
    reach = critical(len(numbers)) * _deviation(differences) * math.sqrt(drawn / len(numbers))
    return Metric(name, blend, rival, blend - rival - reach, blend - rival + reach)


def _deviation(values: list[float]) -> float:
    size = max(map(abs, values)) or 1.0
    return size * float(np.std(np.divide(values, size), ddof=1))


def _rarest(y: Array, parts: Ints) -> int:
    """In how many parts the rarer of the two commonest classes occurs."""
    counts = sorted(len(np.unique(parts[y == label])) for label in np.unique(y))
    return counts[-2] if len(counts) > 1 else 0


def _input(name: str, guesses: Guesses) -> Any:
    return guesses.classes if KINDS[name].needs == "classes" else guesses.values


def _score(name: str, y: Array, guess: Array, weights: Floats, classes: int) -> float | None:
    """Beyond two classes, AUC, average precision and F1 are means over the classes that occur."""
    from sklearn import metrics

    function: Callable[..., float] = getattr(metrics, KINDS[name].function)
    options: dict[str, Any] = {}
    if name in ("r2", "auc", "average-precision") and y.min() == y.max():
        return None
    if name == "f1":
        options = {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    elif name == "log-loss":
        options, guess = {"labels": np.arange(classes)}, guess.clip(0, 1)
    elif KINDS[name].needs == "probabilities" and guess.ndim == 2:
        present = np.unique(y).astype(np.intp)
        y, guess = y[:, None] == present, guess[:, present]
    return float(function(y, guess, sample_weight=weights, **options))
